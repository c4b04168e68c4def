//! Runs a program twice for a report: natively with sampling, and then under instrumentation.

use std::io;

use eaves_cache::{Hierarchy, Level};
use eaves_count::{Plan, Source, pmu};
use eaves_exact::{Caches, Settings};
use eaves_launch::Program;
use eaves_machine::MachineFile;
use eaves_profile::Profile;
use eaves_profiler::{ProfileBuilder, Runs};
use eaves_report::{Document, Row};
use eaves_topo::{Machine, Root};

use super::observer::Observer;
use crate::placement::Placement;

/// The machine is probed again if a region, or a loop with this percentage of the time, reaches over
/// `ABOVE_CEILING_PERCENT` of a ceiling.
const HOT_PERCENT: f64 = 5.0;
const ABOVE_CEILING_PERCENT: f64 = 115.0;

/// The program to report on, and how to run it.
pub struct Request {
    pub program: Program,
    /// The command line as the report shows it.
    pub command: Vec<String>,
    pub pinning: Option<eaves_pin::Plan>,
    /// The machine file for the ceilings. Without one, this host's is used.
    pub machine: Option<MachineFile>,
    /// The caches to simulate. Without them, this host's are used.
    pub caches: Option<Caches>,
    /// Whether the report quotes the source of its loops.
    pub with_source: bool,
}

/// What a report needs from its front end.
#[derive(Clone, Copy)]
pub struct Hooks<'a> {
    /// Returns this host's machine file, with current ceilings for up to this many cores.
    pub host_machine: &'a dyn Fn(u32) -> anyhow::Result<MachineFile>,
    /// Probes this many cores again, and returns the host's machine file if any ceiling has risen.
    pub raised_machine: &'a dyn Fn(u32) -> anyhow::Result<Option<MachineFile>>,
    /// Adjusts the program before it starts, once it is known what will be counted.
    pub prepare: &'a dyn Fn(&mut Program, &Plan) -> anyhow::Result<()>,
    /// Receives a line of progress before each run.
    pub progress: &'a dyn Fn(&str),
}

pub struct Outcome {
    pub document: Document,
    /// The profile that the document was computed from.
    pub profile: Profile,
    /// The exit status for eaves, which is the native run's unless a signal interrupted the report.
    pub status: u8,
}

/// Profiles a program, and analyses the profile.
pub fn run(request: Request, hooks: Hooks<'_>) -> anyhow::Result<Outcome> {
    let Request { mut program, command, pinning, mut machine, caches, with_source } = request;
    let (uses_host_machine, mut warnings) = (machine.is_none(), Vec::new());
    if uses_host_machine && eaves_exact::SIMULATES {
        // A program that the engine cannot run is refused before the machine is measured.
        eaves_exact::unpack_for(&program)?;
        let cores = pinning.as_ref().map_or(u32::MAX, |plan| plan.cpus().len() as u32);
        match (hooks.host_machine)(cores) {
            Ok(file) => machine = Some(file),
            Err(error) => warnings.push(format!("there are no ceilings: {error:#}")),
        }
    }
    warnings.extend(machine.as_ref().and_then(eaves_bench::characterise::busy_note).cloned());
    let plan = plan(caches.or_else(|| host_caches(machine.as_ref())))?;
    (hooks.prepare)(&mut program, &plan)?;

    let topology = Machine::read(&Root::live()).ok();
    let online_cpus = topology.iter().flat_map(|it| it.limits.online.iter()).collect();
    let mut observer = Observer::new(Placement::new(pinning), online_cpus, hooks.progress);
    if plan.uses(Source::Exact) {
        (hooks.progress)(
            "the program will run twice: natively for times, then instrumented for counts",
        );
    }
    let measurement = eaves_count::measure(&plan, &program, &mut observer)?;
    let (user, kernel) = (measurement.usage.user, measurement.usage.system);
    let raw = observer.native_samples.unwrap_or(Err(io::ErrorKind::NotFound.into()));
    let runs = Runs {
        command,
        measurement: &measurement,
        samples: &raw.map(|raw| raw.reconcile(user.as_secs_f64(), kernel.as_secs_f64())),
        instrumented_seconds: observer.instrumented_seconds,
        topology: topology.as_ref(),
    };
    let profile = build_profile(runs, with_source);

    let mut document = eaves_report::analyse(&profile, machine.as_ref());
    // The host may have been busier during the probe than during the run. If probing again fails,
    // the report is still worth having.
    if uses_host_machine
        && let Some(cores) = cores_above_a_ceiling(&document)
        && let Ok(Some(raised)) = (hooks.raised_machine)(cores)
    {
        document = eaves_report::analyse(&profile, Some(&raised));
    }
    document.warnings.append(&mut warnings);
    Ok(Outcome { document, profile, status: measurement.status() })
}

/// Builds the profile of two runs, with source locations for all that a report lists.
pub fn build_profile(runs: Runs<'_>, with_source: bool) -> Profile {
    let mut builder = ProfileBuilder::new(runs);
    let selection = eaves_report::select(builder.profile());
    selection.code.into_iter().for_each(|index| builder.locate_code(index, with_source));
    selection.functions.into_iter().for_each(|index| builder.locate_function(index));
    builder.finish()
}

fn plan(caches: Option<Caches>) -> anyhow::Result<Plan> {
    let request = eaves_count::Request {
        groups: vec![eaves_profiler::group()],
        markers: true,
        replay: true,
        engine: Settings { caches, skip_waiting: eaves_exact::SIMULATES, profile: true },
        ..eaves_count::Request::default()
    };
    Ok(Plan::new(request, pmu::probe)?)
}

/// This host's caches, with the last level reduced to the size that was measured.
///
/// A virtual machine may report a last-level cache of which other guests take most. That level's
/// ceiling was measured within the part that is left, so that part is what must be simulated.
fn host_caches(machine: Option<&MachineFile>) -> Option<Caches> {
    let mut caches = Caches::of_host().ok()?;
    let mut levels: Vec<Level> = caches.hierarchy.levels().to_vec();
    let measured = machine.and_then(|machine| machine.caches.get(levels.len() - 1)?.measured_bytes);
    if let (Some(last), Some(measured)) = (levels.last_mut(), measured)
        && last.cores > 1
        && measured * 2 <= last.bytes
    {
        // It shrinks by whole powers of two, so that noise in the measurement seldom changes it.
        last.bytes >>= (last.bytes / measured).ilog2();
        caches.hierarchy =
            Hierarchy::new(caches.hierarchy.line_bytes(), &levels).unwrap_or(caches.hierarchy);
    }
    Some(caches)
}

/// The largest number of cores on which a hot loop or a region clearly exceeded a ceiling.
fn cores_above_a_ceiling(document: &Document) -> Option<u32> {
    let hot = document.loops.iter().filter(|row| row.value("time_share") >= Some(HOT_PERCENT));
    let is_above =
        |row: &&Row| row.ceilings.first().is_some_and(|it| it.reached > ABOVE_CEILING_PERCENT);
    let above = document.regions.iter().chain(hot).filter(is_above);
    above.map(|row| row.value("cores").map_or(1, |cores| cores.round() as u32)).max()
}
