//! Profiles a program for a report, and analyses the profile.

use std::io;
use std::time::{Duration, Instant};

use eaves_cache::{Hierarchy, Level};
use eaves_count::{Estimating, Measurement, Plan, Source, pmu};
use eaves_exact::{Caches, Settings};
use eaves_launch::Program;
use eaves_machine::MachineFile;
use eaves_profile::Profile;
use eaves_profiler::{ProfileBuilder, Runs, SampledCode};
use eaves_report::{Document, Row};
use eaves_sample::JitSwitches;
use eaves_topo::{Machine, Root};
use eaves_window::Excerpt;

use super::replay::Observer;
use super::{attach, excerpt};
use crate::placement::Placement;
use crate::recorded::{Purpose, Recorded};
use crate::{machine, rank};

/// The machine is probed again if a region, or a loop with this percentage of the time, reaches over
/// `ABOVE_CEILING_PERCENT` of a ceiling.
const HOT_PERCENT: f64 = 5.0;
const ABOVE_CEILING_PERCENT: f64 = 105.0;
/// The compiler may take this long to explain scalar loops, and this share of the run's time.
const COMPILER_SECONDS: f64 = 2.0;
const COMPILER_SHARE: f64 = 0.02;

/// What to report on.
#[expect(clippy::large_enum_variant, reason = "a run has only one")]
pub enum Subject {
    Program {
        program: Program,
        /// The command line as the report shows it.
        command: Vec<String>,
        pinning: Option<eaves_pin::Plan>,
    },
    /// A process that is running already.
    Process(u32),
}

/// Where the counts come from.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub enum Method {
    /// Windows in the one native run. With `times_only` there are none, and so no counts.
    OneRun { excerpt: Excerpt, times_only: bool },
    /// A second, instrumented run.
    Replay,
}

pub struct Request {
    pub subject: Subject,
    pub method: Method,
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
    let Request { subject, method, mut machine, caches, with_source } = request;
    let (command, cores) = match &subject {
        Subject::Program { command, pinning, .. } => {
            (command.clone(), pinning.as_ref().map(|it| it.cpus().len() as u32))
        }
        Subject::Process(pid) => (attach::command_of(*pid)?, None),
    };
    if let (Subject::Program { program, .. }, Method::Replay) = (&subject, &method) {
        rank::refuse_second_run("--replay")?;
        // A program that the engine cannot run is refused before the machine is measured.
        eaves_exact::unpack_for(program)?;
    }
    let has_counts =
        eaves_exact::SIMULATES && !matches!(method, Method::OneRun { times_only: true, .. });
    let (uses_host_machine, mut warnings) = (machine.is_none() && has_counts, Vec::new());
    if uses_host_machine {
        let own = || (hooks.host_machine)(cores.unwrap_or(u32::MAX));
        match rank::among_several().map_or_else(own, |_| machine::of_rank()) {
            Ok(file) => machine = Some(file),
            Err(error) => warnings.push(format!("there are no ceilings: {error:#}")),
        }
    }
    warnings.extend(machine.as_ref().and_then(eaves_bench::characterise::busy_note).cloned());
    let mut caches = caches.or_else(|| host_caches(machine.as_ref()));
    if let Some(caches) = &mut caches {
        rank::share_caches(caches, hooks.progress)?;
    }
    let plan = plan(caches, &method)?;
    let is_attached = matches!(subject, Subject::Process(_));
    let (measurement, code) = profile(subject, method.clone(), &plan, hooks)?;
    if let Method::OneRun { excerpt: part, .. } = &method {
        warnings.extend(excerpt::warning(part, &measurement));
    }
    let topology = Machine::read(&Root::live()).ok();
    let runs = Runs { command, measurement: &measurement, topology: topology.as_ref() };
    let mut profile = build_profile(runs, code, with_source);
    profile.ranks_on_host =
        rank::among_several().and_then(|rank| rank.local_size).unwrap_or(1).into();
    if is_attached {
        profile.exit = Default::default();
    }

    let mut document = eaves_report::analyse(&profile, machine.as_ref());
    // The host may have been busier during the probe than during the run. If probing again fails,
    // the report is still worth having.
    if uses_host_machine
        && rank::among_several().is_none()
        && let Some(cores) = cores_above_a_ceiling(&document)
        && let Ok(Some(raised)) = (hooks.raised_machine)(cores)
    {
        document = eaves_report::analyse(&profile, Some(&raised));
    }
    document.warnings.append(&mut warnings);
    Ok(Outcome { document, profile, status: measurement.status() })
}

fn profile(
    subject: Subject,
    method: Method,
    plan: &Plan,
    hooks: Hooks<'_>,
) -> anyhow::Result<(Measurement, SampledCode)> {
    let purpose = match method {
        Method::OneRun { excerpt, times_only } => Some(Purpose::Report { excerpt, times_only }),
        Method::Replay => None,
    };
    let (mut program, command, placement) = match (subject, &purpose) {
        (Subject::Program { program, pinning, command }, _) => {
            (program, command, Placement::new(pinning))
        }
        (Subject::Process(pid), Some(purpose)) => return Ok(attach::record(pid, plan, purpose)),
        (Subject::Process(_), None) => {
            anyhow::bail!("a running process cannot be run a second time")
        }
    };
    (hooks.prepare)(&mut program, plan)?;
    let switches = JitSwitches::set(&mut program, &command);
    let (measurement, code) = match purpose {
        Some(purpose) => {
            let mut recorded = Recorded::new(placement, purpose);
            let measurement = eaves_count::measure(plan, &program, &mut recorded)?;
            (measurement, recorded.code.expect("a report is always recorded"))
        }
        None => replay(&program, placement, plan, hooks.progress)?,
    };
    switches.remove_maps(code.runtimes.iter().copied());
    Ok((measurement, code))
}

fn replay(
    program: &Program,
    placement: Placement,
    plan: &Plan,
    progress: &dyn Fn(&str),
) -> anyhow::Result<(Measurement, SampledCode)> {
    let mut observer = Observer::new(placement, progress);
    if plan.uses(Source::Exact) {
        progress("the program will run twice: natively for times, then instrumented for counts");
    }
    let measurement = eaves_count::measure(plan, program, &mut observer)?;
    let (user, kernel) = (measurement.usage.user, measurement.usage.system);
    let raw = observer.native_samples.unwrap_or(Err(io::ErrorKind::NotFound.into()));
    let samples = raw.map(|raw| raw.reconcile(user.as_secs_f64(), kernel.as_secs_f64()));
    let code = SampledCode::replayed(&measurement, &samples);
    Ok((measurement, code))
}

/// Builds a profile, with source locations for all that a report lists.
pub fn build_profile(runs: Runs<'_>, code: SampledCode, with_source: bool) -> Profile {
    let mut builder = ProfileBuilder::new(runs, code);
    let needs = eaves_report::source_needs(builder.profile());
    builder.locate(&needs.functions);
    needs.arrays.into_iter().for_each(|array| builder.name_variable(array));
    if with_source {
        needs.assembly.into_iter().for_each(|code| builder.add_assembly(code));
        // The compilers of many ranks would compete for the CPUs.
        if rank::among_several().is_none() {
            let seconds = COMPILER_SECONDS
                + COMPILER_SHARE
                    * builder.profile().sampling.as_ref().map_or(0.0, |it| it.busy_seconds);
            builder.try_compiler(
                &needs.scalar_loops,
                Instant::now() + Duration::from_secs_f64(seconds),
            );
        }
        builder.add_sources(&needs.files);
    }
    builder.finish()
}

fn plan(caches: Option<Caches>, method: &Method) -> anyhow::Result<Plan> {
    let request = eaves_count::Request {
        groups: vec![eaves_profiler::group()],
        markers: true,
        replay: matches!(method, Method::Replay),
        estimate: Estimating::Always,
        // Without windows, nothing may instrument the one run.
        source: (!eaves_exact::SIMULATES && !matches!(method, Method::Replay))
            .then_some(Source::Pmu),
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
    let hot = document.nests.iter().filter(|row| row.value("time_share") >= Some(HOT_PERCENT));
    let is_above =
        |row: &&Row| row.ceilings.first().is_some_and(|it| it.reached > ABOVE_CEILING_PERCENT);
    let above = document.regions.iter().chain(hot).filter(is_above);
    above.map(|row| row.value("cores").map_or(1, |cores| cores.round() as u32)).max()
}
