//! Puts a report together, and checks that its two runs did the same.

use std::io;

use eaves_count::Measurement;
use eaves_machine::MachineFile;
use eaves_result::Problem;
use eaves_sample::{Method, Samples};
use eaves_topo::Machine;

use crate::coverage::Coverage;
use crate::loops::Setting;
use crate::pieces::Pieces;
use crate::{Ceilings, CpuUse, Document, Timing, regions};

/// More of the native run's time than this, in code that the other run never reached or with no
/// time for what that run did there, shows that they differ.
const DIFFERENT_SHARE: f64 = 0.1;
const DIFFERENT_SECONDS: f64 = 0.02;
/// Instrumented code is never that much quicker than native, even on a busy host.
const MOST_SPEEDUP: f64 = 3.0;
/// Less time than this is not worth a warning, in seconds.
const NOTABLE_SECONDS: f64 = 0.2;
/// Where the kernel has dropped more of the samples, the rest may not stand for them.
const LOST_SHARE: f64 = 0.1;
/// No core retires more.
const MOST_INSTRUCTIONS_PER_SECOND: f64 = 5e10;

static RUNS_DIFFER: Problem = Problem::fixed(
    "the program behaved differently in its second run, so the counts do not belong to the times",
    "make it repeatable: the same input and files, and no work that depends on the clock",
);
static SAMPLES_LOST: Problem = Problem::fixed(
    "the kernel dropped many samples, because eaves could not collect them in time",
    "leave some CPU time to eaves, and do not suspend it",
);
static INTERRUPTED: Problem =
    Problem::fixed("one of the two runs was interrupted", "let both finish");
static NO_PROFILE: Problem = Problem::fixed(
    "the instrumented run gave no profile",
    "see the warnings, and what `eaves stat -g MEM -- true` says",
);
static OVERFLOW: Problem = Problem::fixed(
    "the program ran more code or more threads at once than the profile has room for",
    "raise `ulimit -v` and `ulimit -f`, or report on a smaller part of it",
);

pub struct Runs<'a> {
    pub command: Vec<String>,
    /// With [`crate::group`], replayed, and with a profile.
    pub measurement: &'a Measurement,
    /// Of the native run.
    pub samples: &'a io::Result<Samples>,
    /// The CPU time that the instrumented run spent in its copy of the program's code, if known.
    pub second_run_seconds: Option<f64>,
    pub topology: Option<&'a Machine>,
    pub machine: Option<MachineFile>,
    pub with_source: bool,
}

pub fn assemble(runs: Runs<'_>) -> Document {
    let (measurement, samples) = (runs.measurement, runs.samples.as_ref().ok());
    let engine = measurement.engine.as_ref();
    let mut document = heading(runs.command, measurement, samples);
    let ceilings = runs.machine.map(|machine| Ceilings::new(machine, document.simulation.as_ref()));

    let mut pieces = Pieces::new();
    let uncounted = ["flops_dp", "simulated_mem_bytes"].iter().find_map(|&name| {
        let column = measurement.columns.iter().position(|column| column.name == name)?;
        measurement.regions[0].total[column]
            .cause()
            .filter(|_| measurement.columns[column].source.is_none())
    });
    let hierarchy =
        match engine.and_then(|engine| engine.shared_profile().zip(engine.caches.as_ref())) {
            Some((shared_profile, _)) if shared_profile.header().overflowed.get() != 0 => {
                Err(&OVERFLOW)
            }
            Some((shared_profile, caches)) => {
                pieces.add_profile(shared_profile).map(|()| caches.hierarchy).ok_or(&NO_PROFILE)
            }
            None if measurement.is_cut_short => Err(&INTERRUPTED),
            None => Err(uncounted.unwrap_or(&NO_PROFILE)),
        };
    if hierarchy.is_err() {
        pieces = Pieces::new();
    }
    samples.inspect(|samples| pieces.add_samples(samples));
    let difference = samples
        .filter(|_| hierarchy.is_ok())
        .and_then(|samples| difference(&pieces, samples, runs.second_run_seconds));
    let same_work = measurement.same_work && difference.is_none();
    if measurement.is_cut_short {
        document
            .warnings
            .insert(0, "eaves was interrupted, so there are times and no counts".into());
    } else if !same_work {
        let how = difference.map_or(String::new(), |how| format!(" ({how})"));
        let warning = format!(
            "the program's second run behaved differently{how}, so no rates or verdicts are given"
        );
        document.warnings.insert(0, warning);
    }
    if let Some(exit) = document
        .exit
        .filter(|exit| !(exit.is_success() || exit.was_stopped() && measurement.is_cut_short))
    {
        document.warnings.insert(
            0,
            format!("the program failed ({exit}); the report covers what it did until then"),
        );
    }
    document.same_work = Some(same_work);

    let mismatch =
        (!same_work).then_some(if measurement.is_cut_short { &INTERRUPTED } else { &RUNS_DIFFER });
    let running = samples.map(|it| it.busy_seconds);
    let cores = running.map(|it| pieces.cpu_seconds() / it).filter(|it| it.is_finite());
    regions::add_measured(measurement, cores, mismatch, ceilings.as_ref(), &mut document);
    document.warnings.extend(time_outside_loops(measurement, samples));
    let no_samples = runs.samples.as_ref().err().map(|error| {
        let remedy = "allow one: `sudo sysctl kernel.perf_event_paranoid=2`, or `kernel.yama.ptrace_scope=1`";
        Problem::new(format!("the kernel refuses both perf_event_open and ptrace: {error}"), remedy).intern()
    });
    let is_lossy = samples.is_some_and(|it| it.lost_seconds > LOST_SHARE * pieces.cpu_seconds());
    let setting = Setting {
        hierarchy,
        no_samples: no_samples.or(is_lossy.then_some(&SAMPLES_LOST)),
        coverage: samples.map(|it| Coverage::of(it, &pieces)).unwrap_or_default(),
        mismatch,
        ceilings: ceilings.as_ref(),
        kernel_seconds: measurement.usage.system.as_secs_f64(),
        page_faults: measurement.usage.minor_faults as f64,
        with_source: runs.with_source,
    };
    setting.add_rows(&pieces, &mut document);
    ceilings.inspect(|ceilings| ceilings.describe(&mut document));
    document.placement = runs.topology.zip(samples).map(placement).unwrap_or_default();
    document
}

/// Says so if much of the run belongs to no loop.
fn time_outside_loops(
    measurement: &Measurement,
    samples: Option<&Samples>,
) -> impl Iterator<Item = String> {
    let usage = measurement.usage;
    let (user, kernel) = (usage.user.as_secs_f64(), usage.system.as_secs_f64());
    let in_kernel = (kernel >= NOTABLE_SECONDS.max(user / 2.0)).then(|| {
        format!(
            "{kernel:.2} s of the {:.2} s of CPU time went to the kernel, for system calls and {} page faults; that time belongs to no loop",
            user + kernel,
            usage.minor_faults + usage.major_faults
        )
    });
    let column = measurement.columns.iter().position(|column| column.name == "seconds");
    let elapsed = column.and_then(|column| measurement.regions[0].total[column].value());
    let unplaced = samples.map(|it| it.unplaced_seconds);
    let unplaced = unplaced.filter(|&it| it >= (NOTABLE_SECONDS / 4.0).max(user / 10.0)).map(|it| {
        format!(
            "{it:.2} s of the {user:.2} s in user space went to threads or processes that ended before their first sample; that time belongs to no loop"
        )
    });
    let running = samples.map(|it| it.busy_seconds + it.unplaced_seconds);
    let idle = elapsed.zip(running).and_then(|(elapsed, running)| {
        let idle = Some(elapsed - running - kernel).filter(|&it| it >= NOTABLE_SECONDS.max(elapsed / 3.0))?;
        Some(format!(
            "for about {idle:.1} s of its {elapsed:.1} s the program slept, or waited for input or a CPU; that counts against the rates of regions, but not of loops"
        ))
    });
    in_kernel.into_iter().chain(unplaced).chain(idle)
}

fn heading(command: Vec<String>, measurement: &Measurement, samples: Option<&Samples>) -> Document {
    let timing = Timing {
        method: samples
            .map(|it| if it.method == Method::Timer { "timer" } else { "ptrace" }.into()),
        samples: samples.map_or(0, |it| it.hits.values().map(|hit| hit.samples).sum()),
        user_seconds: measurement.usage.user.as_secs_f64(),
        kernel_seconds: measurement.usage.system.as_secs_f64(),
    };
    // A report always asks for markers, and most programs have none.
    let warnings = measurement
        .warnings
        .iter()
        .filter(|it| !it.starts_with("-m found no markers"))
        .cloned()
        .collect();
    Document {
        command,
        exit: Some(measurement.exit.into()),
        warnings,
        incomplete: Some(measurement.omissions.clone()),
        skips_waiting: eaves_exact::SIMULATES,
        simulation: measurement.engine.as_ref().and_then(|engine| engine.simulation()),
        timing: Some(timing),
        ..Document::default()
    }
}

/// How the code that the two runs went through shows them to differ, if it does.
fn difference(
    pieces: &Pieces,
    samples: &Samples,
    second_run_seconds: Option<f64>,
) -> Option<&'static str> {
    let sampled: f64 = pieces.cpu_seconds();
    let too_much = (DIFFERENT_SHARE * sampled).max(DIFFERENT_SECONDS);
    let impossible = pieces.pieces.iter().map(|piece| {
        (piece.counts.instructions / MOST_INSTRUCTIONS_PER_SECOND
            - 2.0 * piece.time.sum.cpu_seconds)
            .max(0.0)
    });
    // Threads that fight for memory or for a line are quicker when the simulation keeps them apart.
    let is_serial = sampled < 1.2 * samples.busy_seconds;
    let is_too_quick =
        |seconds| pieces.seconds_without_waiting() > MOST_SPEEDUP * (seconds + DIFFERENT_SECONDS);
    match () {
        () if pieces.unreached_seconds > too_much => {
            Some("it never reached code in which the first spent much time")
        }
        () if impossible.sum::<f64>()
            > too_much + samples.unplaced_seconds + samples.lost_seconds =>
        {
            Some("it did work for which the first had no time")
        }
        () if is_serial && second_run_seconds.is_some_and(is_too_quick) => {
            Some("it spent far less time in the program's code, though instrumented")
        }
        () => None,
    }
}

fn placement((topology, samples): (&Machine, &Samples)) -> Vec<CpuUse> {
    let cpu_use = |cpu: &eaves_topo::Cpu| {
        let threads = samples.threads.values().enumerate();
        let threads = threads
            .filter_map(|(number, it)| Some((number, *it.seconds_by_cpu.get(&cpu.id)?)))
            .collect();
        let eaves_topo::Cpu { id, socket, numa, llc, core, allowed, .. } = *cpu;
        CpuUse { id, socket, numa, llc, core, allowed, threads }
    };
    topology.cpus.iter().map(cpu_use).collect()
}
