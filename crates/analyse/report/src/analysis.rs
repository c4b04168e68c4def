//! Turns a profile into a report, after checking that a second run did the same work.

use eaves_machine::MachineFile;
use eaves_profile::{Cpu, INTERRUPTED, Profile, Sampling};
use eaves_result::Problem;

use crate::ceilings::Ceilings;
use crate::code_rows::CodeRows;
use crate::document::{CpuUse, Document, Timing, WindowTotal};
use crate::totals::Totals;
use crate::{finding, regions, roofs, stacks, warnings};

/// The runs differ if over this share of the native run's time has no counterpart in the other run.
const MAX_UNMATCHED_SHARE: f64 = 0.1;
/// Less unmatched time than this is noise.
const MAX_UNMATCHED_SECONDS: f64 = 0.02;
/// No core retires instructions faster than this.
const MAX_INSTRUCTIONS_PER_SECOND: f64 = 5e10;

static RUNS_DIFFER: Problem = Problem::fixed(
    "the program behaved differently in its second run, so the counts do not match the times",
    "make it repeatable: the same input and files, and no work that depends on the clock",
);

/// Computes the report for a profile. Without a machine file it has no ceilings and no verdicts.
pub fn analyse(profile: &Profile, machine: Option<&MachineFile>) -> Document {
    let (totals, sampling) = (Totals::of(profile), profile.sampling.as_ref().ok());
    let ceilings = machine.map(|machine| Ceilings {
        ranks: profile.ranks_on_host,
        ..Ceilings::new(machine, profile.simulation.as_ref())
    });
    let difference =
        profile.windows.is_none().then(|| difference_between_runs(profile, &totals)).flatten();
    let same_work = profile.same_work && difference.is_none();
    let mismatch =
        (!same_work).then_some(if profile.was_interrupted { &INTERRUPTED } else { &RUNS_DIFFER });
    let mut document = Document {
        command: profile.command.clone(),
        runs: Some(profile.runs),
        exit: Some(profile.exit).filter(|exit| exit.has_ended()),
        same_work: Some(same_work),
        warnings: warnings::of(profile, difference),
        incomplete: Some(profile.omissions.clone()),
        skips_waiting: profile.skips_waiting,
        simulation: profile.simulation.clone(),
        timing: Some(Timing {
            method: sampling.map(|sampling| sampling.method.into()),
            samples: totals.code.iter().map(|time| time.sum.samples).sum(),
            user_seconds: profile.usage.user_seconds,
            kernel_seconds: profile.usage.kernel_seconds,
            windows: profile.windows.map(|it| WindowTotal { count: it.count, seconds: it.seconds }),
        }),
        placement: sampling.map(|sampling| placement(&profile.cpus, sampling)).unwrap_or_default(),
        ..Document::default()
    };
    let cores = sampling.map(|it| totals.cpu_seconds / it.busy_seconds).filter(|it| it.is_finite());
    regions::add_rows(&profile.regions, cores, mismatch, ceilings.as_ref(), &mut document);
    let rows = CodeRows::new(profile, &totals, mismatch, ceilings.as_ref());
    stacks::add_rows(sampling.unwrap_or(&Sampling::default()), &totals, &rows, &mut document);
    finding::join_gains_of_flags(&mut document.nests);
    rows.arrays.add_to(|counts, figures| _ = rows.add_traffic(counts, figures), &mut document);
    if let Some(ceilings) = &ceilings {
        roofs::add(ceilings, &mut document);
    }
    document
}

/// Says how the second run differed from the first, if its code and its counts show that it did.
fn difference_between_runs(profile: &Profile, totals: &Totals) -> Option<&'static str> {
    let sampling = profile.sampling.as_ref().ok().filter(|_| profile.missing_counts.is_none())?;
    let tolerance = (MAX_UNMATCHED_SHARE * totals.cpu_seconds).max(MAX_UNMATCHED_SECONDS);
    if sampling.unreached_seconds > tolerance {
        return Some("it never reached code in which the first run spent much time");
    }
    let mut impossible_seconds = 0.0;
    for (code, time) in profile.code.iter().zip(&totals.code) {
        let min_seconds = code.counts.instructions / MAX_INSTRUCTIONS_PER_SECOND;
        impossible_seconds += (min_seconds - 2.0 * time.sum.cpu_seconds).max(0.0);
    }
    (impossible_seconds > tolerance + sampling.unattributed_seconds + sampling.lost_seconds)
        .then_some("it did more work than the first run had time for")
}

fn placement(cpus: &[Cpu], sampling: &Sampling) -> Vec<CpuUse> {
    let cpu_use = |&Cpu { id, socket, numa, llc, core, allowed }| {
        let threads = sampling.threads.values().enumerate();
        let threads = threads
            .filter_map(|(number, thread)| Some((number, *thread.seconds_by_cpu.get(&id)?)))
            .collect();
        CpuUse { id, socket, numa, llc, core, allowed, threads }
    };
    cpus.iter().map(cpu_use).collect()
}
