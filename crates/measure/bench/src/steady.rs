//! Times one long run in which every thread makes the same number of passes, as `likwid-bench` does.
//! The work is then known exactly, and one time covers all of it.

use std::sync::Arc;

use eaves_kernel::{BuildOptions, Kernel, Target};

use crate::check::{check, shortened};
use crate::estimate::{Estimate, Sample, calibrate};
use crate::foreign::{Foreign, ForeignArrays};
use crate::{Arrays, BenchError, Disturbance, Host, Routine, Storage, Workgroup, team};

/// The calibration run that finds the number of passes takes about this long.
const TRIAL_SECONDS: f64 = 0.04;

/// The code to run.
pub enum Loop {
    /// A generated loop without tuning, as a compiler would write it.
    Generated {
        kernel: Arc<Kernel>,
        target: Target,
        non_temporal: bool,
        fused: bool,
    },
    Foreign(Foreign),
}

/// How long the run lasts.
#[derive(Debug, Clone, Copy)]
pub enum Length {
    Passes(u64),
    Seconds { about: f64, min_passes: u64 },
}

/// A workgroup with the length of its loop.
pub struct SizedGroup {
    pub group: Workgroup,
    /// The iterations of one thread in one pass.
    pub iterations: usize,
}

/// The request for one run.
pub struct Run<'a> {
    pub code: &'a Loop,
    pub groups: &'a [SizedGroup],
    pub length: Length,
    /// Each thread runs its timed passes, and no others, inside this wrapper, which can set markers.
    pub around: &'a (dyn Fn(&mut dyn FnMut()) + Sync),
}

/// The result of a run.
#[derive(Debug)]
pub struct RunResult {
    pub passes: u64,
    /// The time from the first thread's start to the last thread's end.
    pub seconds: f64,
    pub clock_hertz: f64,
    pub disturbed: Vec<Disturbance>,
}

#[derive(Clone, Copy)]
struct Task {
    passes: u64,
    is_trial: bool,
}

type Passes<'a> = Box<dyn FnMut(u64) + 'a>;

impl Loop {
    /// Generates and checks the code for one workgroup. Returns `None` for a foreign loop.
    pub fn routine(
        &self,
        group: &Workgroup,
        iterations: usize,
    ) -> Result<Option<Routine>, BenchError> {
        let &Self::Generated { ref kernel, target, non_temporal, fused } = self else {
            return Ok(None);
        };
        let variant = eaves_kernel::Variant { fused, ..kernel.default_variant() };
        let shifts = storage(group).shifts(kernel);
        let build = BuildOptions { target, variant, non_temporal, iterations, shifts };
        check(kernel, &shortened(kernel, build.clone()))?;
        Routine::new(kernel, &build).map(Some)
    }

    fn bytes(&self, group: &Workgroup, iterations: usize) -> u64 {
        let each = match self {
            Self::Generated { kernel, .. } => storage(group).bytes(kernel, iterations),
            Self::Foreign(foreign) => foreign.bytes(iterations),
        };
        (each as u64).saturating_mul(group.cpus.len() as u64)
    }

    /// Allocates the arrays, whose first touch is by the calling thread.
    fn prepare<'a>(
        &'a self,
        routine: Option<&'a Routine>,
        group: &Workgroup,
        iterations: usize,
    ) -> Result<Passes<'a>, BenchError> {
        Ok(match self {
            Self::Generated { kernel, .. } => {
                let routine = routine.expect("generated code has a routine");
                let mut arrays = Arrays::new(kernel, iterations, &storage(group))?;
                let mut frame = routine.code.frame();
                Box::new(move |passes| routine.run(&mut frame, Some(&mut arrays), passes))
            }
            Self::Foreign(foreign) => {
                let mut streams = ForeignArrays::new(foreign, iterations, &group.placements)?;
                Box::new(move |passes| streams.run(passes))
            }
        })
    }
}

fn storage(group: &Workgroup) -> Storage {
    Storage { placements: group.placements.clone(), ..Storage::default() }
}

impl Run<'_> {
    pub fn measure(&self, host: &Host) -> Result<RunResult, BenchError> {
        let groups = || self.groups.iter().map(|sized| (&sized.group, sized.iterations));
        // The requested size is checked first, because an absurd one would overflow in the layout.
        host.check_memory(groups().map(|(group, _)| group.bytes).fold(0, u64::saturating_add))?;
        host.check_memory(
            groups().map(|(group, n)| self.code.bytes(group, n)).fold(0, u64::saturating_add),
        )?;
        let routines = groups().map(|(group, iterations)| self.code.routine(group, iterations));
        let routines = routines.collect::<Result<Vec<_>, _>>()?;
        let (cpus, group_of): (Vec<u32>, Vec<usize>) = (groups().enumerate())
            .flat_map(|(number, (group, _))| group.cpus.iter().map(move |&cpu| (cpu, number)))
            .unzip();
        let prepare = |rank: usize| {
            let SizedGroup { group, iterations } = &self.groups[group_of[rank]];
            let mut run =
                self.code.prepare(routines[group_of[rank]].as_ref(), group, *iterations)?;
            Ok(move |&Task { passes, is_trial }: &Task| match is_trial {
                true => run(passes),
                false => (self.around)(&mut || run(passes)),
            })
        };
        team::run(&cpus, prepare, |team| {
            let mut time = |passes, is_trial| Sample::new(&team.time(Task { passes, is_trial }), 1);
            let passes = match self.length {
                Length::Passes(passes) => passes,
                Length::Seconds { about, min_passes } => {
                    let trial = calibrate(TRIAL_SECONDS, |passes| time(passes, true).seconds);
                    let each = time(trial, true).seconds / trial as f64;
                    ((about / each).ceil() as u64).max(min_passes)
                }
            };
            let mut whole = Estimate::of(&[time(passes, false)]);
            whole.flag_if_brief(1);
            let Estimate { median: seconds, clock_hertz, quality, .. } = whole;
            Ok(RunResult { passes, seconds, clock_hertz, disturbed: quality.disturbed })
        })
    }
}
