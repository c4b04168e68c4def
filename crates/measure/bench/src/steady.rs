//! One long run in which every thread makes the same number of passes, so that the work is known
//! and one time covers it all.

use std::sync::Arc;

use eaves_kernel::{Build, Kernel, Target};

use crate::check::{check, shortened};
use crate::estimate::{Estimate, Sample, calibrate};
use crate::foreign::{Foreign, Streams};
use crate::{Arrays, BenchError, Disturbance, Host, Routine, Storage, Workgroup, team};

/// The trial that finds the number of passes takes about this long.
const TRIAL_SECONDS: f64 = 0.04;

pub enum Loop {
    /// As a compiler would write it.
    Generated {
        kernel: Arc<Kernel>,
        target: Target,
        non_temporal: bool,
        fused: bool,
    },
    Foreign(Foreign),
}

#[derive(Debug, Clone, Copy)]
pub enum Length {
    Passes(u64),
    Seconds { about: f64, least_passes: u64 },
}

pub struct Run<'a> {
    pub code: &'a Loop,
    /// Each with the iterations of one thread in one pass.
    pub groups: &'a [(Workgroup, usize)],
    pub length: Length,
    /// Each thread does its timed passes, and no others, through this.
    pub around: &'a (dyn Fn(&mut dyn FnMut()) + Sync),
}

#[derive(Debug)]
pub struct Timed {
    pub passes: u64,
    /// From the first thread's start to the last one's end.
    pub seconds: f64,
    pub clock_hertz: f64,
    pub disturbed: Vec<Disturbance>,
}

#[derive(Clone, Copy)]
struct Order {
    passes: u64,
    is_trial: bool,
}

type Passes<'a> = Box<dyn FnMut(u64) + 'a>;

impl Loop {
    /// `None` for foreign code.
    pub fn routine(
        &self,
        group: &Workgroup,
        iterations: usize,
    ) -> Result<Option<Routine>, BenchError> {
        let &Self::Generated { ref kernel, target, non_temporal, fused } = self else {
            return Ok(None);
        };
        let variant = eaves_kernel::Variant { fused, ..kernel.plain_variant() };
        let shifts = storage(group).shifts(kernel);
        let build = Build { target, variant, non_temporal, iterations, shifts };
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

    /// The calling thread touches the arrays first.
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
                let mut streams = Streams::new(foreign, iterations, &group.placements)?;
                Box::new(move |passes| streams.run(passes))
            }
        })
    }
}

fn storage(group: &Workgroup) -> Storage {
    Storage { placements: group.placements.clone(), ..Storage::default() }
}

impl Run<'_> {
    pub fn measure(&self, host: &Host) -> Result<Timed, BenchError> {
        let groups = || self.groups.iter().map(|(group, iterations)| (group, *iterations));
        // First what was asked for: a size that no machine has would overflow in the layout.
        host.afford(groups().map(|(group, _)| group.bytes).fold(0, u64::saturating_add))?;
        host.afford(
            groups().map(|(group, n)| self.code.bytes(group, n)).fold(0, u64::saturating_add),
        )?;
        let routines = groups().map(|(group, iterations)| self.code.routine(group, iterations));
        let routines = routines.collect::<Result<Vec<_>, _>>()?;
        let (cpus, group_of): (Vec<u32>, Vec<usize>) = (groups().enumerate())
            .flat_map(|(number, (group, _))| group.cpus.iter().map(move |&cpu| (cpu, number)))
            .unzip();
        let hire = |rank: usize| {
            let (group, iterations) = &self.groups[group_of[rank]];
            let mut run =
                self.code.prepare(routines[group_of[rank]].as_ref(), group, *iterations)?;
            Ok(move |&Order { passes, is_trial }: &Order| match is_trial {
                true => run(passes),
                false => (self.around)(&mut || run(passes)),
            })
        };
        team::run(&cpus, hire, |team| {
            let mut time =
                |passes, is_trial| Sample::new(&team.time(Order { passes, is_trial }), 1);
            let passes = match self.length {
                Length::Passes(passes) => passes,
                Length::Seconds { about, least_passes } => {
                    let trial = calibrate(TRIAL_SECONDS, |passes| time(passes, true).seconds);
                    let each = time(trial, true).seconds / trial as f64;
                    ((about / each).ceil() as u64).max(least_passes)
                }
            };
            let mut whole = Estimate::of(&[time(passes, false)]);
            whole.note_if_brief(1);
            let Estimate { median: seconds, clock_hertz, quality, .. } = whole;
            Ok(Timed { passes, seconds, clock_hertz, disturbed: quality.disturbed })
        })
    }
}
