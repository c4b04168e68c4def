//! The two runs: a native one that is sampled, and an instrumented one that is profiled.

use std::io;
use std::time::{Duration, Instant};

use eaves_cache::{Hierarchy, Level};
use eaves_count::{Companion, Plan, Request, pmu};
use eaves_exact::{Caches, Settings};
use eaves_launch::{Program, Zombie};
use eaves_machine::MachineFile;
use eaves_report::{Document, Row, Runs};
use eaves_sample::{Sampled, Sampler};
use eaves_topo::{Machine, Root};

use super::Args;
use crate::commands::machine;
use crate::render::lossy;
use eaves_run::placement::Placement;

const HOT_PERCENT: f64 = 5.0;
const ABOVE_PERCENT: f64 = 115.0;

/// Gives the report, and the status of the first run.
pub fn twice(args: &Args) -> anyhow::Result<(Document, u8)> {
    if args.placement.is_audited() {
        anyhow::bail!(
            "a report shows the placement by itself\n  fix: for the audit, use `eaves pin --audit`"
        );
    }
    let pinning = args.placement.plan(&crate::output::print_warning)?;
    let cores = pinning.as_ref().map_or(u32::MAX, |plan| plan.cpus().len() as u32);
    let placement = Placement::new(pinning);
    let (mut program, given) = (Program::find(&args.command)?, args.caches.settings()?);
    let mut warnings = Vec::new();
    let given_file = args.caches.machine_file()?;
    let is_of_this_host = given_file.is_none();
    let machine = match given_file {
        Some(file) => Some(file),
        None if !eaves_exact::SIMULATES => None,
        None => {
            eaves_exact::unpack_for(&program)?;
            let measured = machine::for_this_host(cores, Duration::ZERO);
            measured
                .inspect_err(|error| warnings.push(format!("there are no ceilings: {error:#}")))
                .ok()
        }
    };
    warnings.extend(machine.as_ref().and_then(eaves_bench::characterise::busy_note).cloned());
    let caches = given
        .caches
        .clone()
        .or_else(|| Some(as_measured(Caches::of_host().ok()?, machine.as_ref())));
    let engine = Settings { caches, skip_waiting: eaves_exact::SIMULATES, profile: true };
    let request = Request {
        groups: vec![eaves_report::group()],
        markers: true,
        replay: true,
        engine,
        ..Request::default()
    };
    let plan = Plan::new(request, pmu::probe)?;
    eaves_likwid::library::adopt(&mut program, std::slice::from_ref(&plan))?;

    let topology = Machine::read(&Root::live()).ok();
    let cpus = topology.iter().flat_map(|it| it.limits.online.iter()).collect();
    let mut watcher = Watcher {
        placement,
        cpus,
        placement_due: Some(Instant::now()),
        sampler: None,
        samples: None,
        second_run_seconds: None,
    };
    if plan.uses(eaves_count::Source::Exact) {
        say("the program will run twice: natively for times, then instrumented for counts");
    }
    let measurement = eaves_count::measure(&plan, &program, &mut watcher)?;
    let (user, kernel) = (measurement.usage.user, measurement.usage.system);
    let sampled = watcher.samples.unwrap_or(Err(io::ErrorKind::NotFound.into()));
    let samples = sampled.map(|it| it.reconcile(user.as_secs_f64(), kernel.as_secs_f64()));
    let assemble = |machine| {
        eaves_report::assemble(Runs {
            command: lossy(&args.command),
            measurement: &measurement,
            samples: &samples,
            second_run_seconds: watcher.second_run_seconds,
            topology: topology.as_ref(),
            machine,
            with_source: !args.no_source,
        })
    };
    let mut document = assemble(machine);
    // The probe may have met a worse moment than the program did. Its failure must not cost the report.
    if is_of_this_host
        && let Some(cores) = cores_above_a_ceiling(&document)
        && let Ok(Some(risen)) = machine::after_rises(cores)
    {
        document = assemble(Some(risen));
    }
    document.warnings.append(&mut warnings);
    Ok((document, measurement.status()))
}

/// The most cores of a hot loop or a region that has clearly beaten a ceiling.
fn cores_above_a_ceiling(document: &Document) -> Option<u32> {
    let hot = document.loops.iter().filter(|row| row.value("time_share") >= Some(HOT_PERCENT));
    let is_above = |row: &&Row| row.ceilings.first().is_some_and(|it| it.reached > ABOVE_PERCENT);
    let above = document.regions.iter().chain(hot).filter(is_above);
    above.map(|row| row.value("cores").map_or(1, |cores| cores.round() as u32)).max()
}

fn say(message: &str) {
    crate::output::print_error(&format!("eaves: {message}\n"));
}

/// A virtual machine may claim a last level of which other guests take most. Its ceiling was
/// measured within the part that is left, so that part is what must be simulated.
fn as_measured(mut caches: Caches, machine: Option<&MachineFile>) -> Caches {
    let mut levels: Vec<Level> = caches.hierarchy.levels().to_vec();
    let seen = machine.and_then(|machine| machine.caches.get(levels.len() - 1)?.measured_bytes);
    if let Some((last, seen)) =
        levels.last_mut().zip(seen).filter(|(last, seen)| last.cores > 1 && seen * 2 <= last.bytes)
    {
        // By whole powers of two, so that noise in the measurement seldom changes the caches.
        last.bytes >>= (last.bytes / seen).ilog2();
        caches.hierarchy =
            Hierarchy::new(caches.hierarchy.line_bytes(), &levels).unwrap_or(caches.hierarchy);
    }
    caches
}

/// Places the threads in both runs, and samples them.
struct Watcher {
    placement: Placement,
    placement_due: Option<Instant>,
    cpus: Vec<u32>,
    sampler: Option<Sampler>,
    /// Of the first run.
    samples: Option<io::Result<Sampled>>,
    second_run_seconds: Option<f64>,
}

impl Companion for Watcher {
    type Error = anyhow::Error;

    fn prepare(&mut self, program: &mut Program) -> anyhow::Result<()> {
        if self.samples.is_some() {
            say("second run, which is several times slower");
        }
        self.placement.prepare(program)
    }

    fn attach(&mut self, pid: u32) {
        let cpus = self.cpus.iter().copied();
        self.sampler = match self.samples {
            None => Some(Sampler::attach(pid, cpus)),
            Some(_) => Sampler::attach_timer(pid, cpus),
        };
    }

    fn poll(&mut self, pid: u32) -> Option<Duration> {
        let now = Instant::now();
        if self.placement_due.is_some_and(|due| due <= now) {
            self.placement_due = self.placement.poll(pid).map(|pause| now + pause);
        }
        let placement = self.placement_due.map(|due| due - now);
        self.sampler.as_mut().map(Sampler::poll).into_iter().chain(placement).min()
    }

    fn finish(&mut self, zombie: &Zombie) -> Vec<String> {
        match (self.sampler.take().map(Sampler::finish), &self.samples) {
            (samples, None) => self.samples = samples,
            // The engine runs its own copy of the code, which lies in no file.
            (Some(Ok(samples)), _) => {
                self.second_run_seconds = Some(samples.most_generated_seconds())
            }
            _ => {}
        }
        self.placement.finish(zombie)
    }
}
