//! Computes the rows of the whole run and of marked regions, from a profile or a result of `eaves stat`.

use eaves_machine::MachineFile;
use eaves_overlap::ACTIVE_SECONDS;
use eaves_profile::{Arithmetic, InstructionMix, Region, RegionThread, region};
use eaves_result::{Figure, Level, Origin, Precision, Problem, Width};
use indexmap::IndexMap;

use crate::ceilings::{Ceilings, NO_MACHINE, Work};
use crate::document::{Document, FigureNote, Row};
use crate::figures::{Figures, exact};
use crate::kinds::{Scope, VectorWidth};
use crate::roofs;
use crate::verdicts::Evidence;

/// The quantity that has the reads among each level's traffic.
const READ_BYTES: [(Level, &str); 3] = [
    (Level::Cache(2), "l2_load_bytes"),
    (Level::Cache(3), "l3_load_bytes"),
    (Level::Memory, "mem_read_bytes"),
];
/// A thread is idle if the busiest one loads over this many times as much.
const IDLE_RATIO: f64 = 20.0;

static PERTURBED: Problem = Problem::fixed(
    "the time was taken under instrumentation, so a rate would mislead",
    "run `eaves stat` with --replay, or use `eaves report -- COMMAND`",
);
static NO_TRAFFIC: Problem =
    Problem::fixed("the result has no memory traffic", "count the group MEM_DP or MEM_SP");

/// Adds a row for each region. `whole_run_cores` is the mean number of threads that ran at once, and
/// `mismatch` says why the counts do not match the times.
pub fn add_rows(
    regions: &[Region],
    whole_run_cores: Option<f64>,
    mismatch: Option<&'static Problem>,
    ceilings: Option<&Ceilings>,
    document: &mut Document,
) {
    for (index, region) in regions.iter().enumerate() {
        let mut figures = Figures::default();
        for (name, &figure) in &region.figures {
            // The remedies of `eaves stat` name an option that a report does not have.
            let names_replay = figure.cause().is_some_and(|it| it.remedy.contains("--replay"));
            figures
                .put(name, mismatch.filter(|_| names_replay).map_or(figure, Figure::Unavailable));
        }
        let cores = whole_run_cores.filter(|_| index == 0).unwrap_or_else(|| {
            concurrent_threads(&figures, working(&region.threads).map(|thread| thread.seconds))
        });
        figures.put("cores", Figure::new(cores, Origin::Measured));
        let scope = Scope::Region(region.scope).into();
        let mut row = Row { name: region.name.clone(), scope, ..Row::default() };
        derive_figures(&mut figures, &mut row, mismatch, ceilings);
        // These were counted only as inputs.
        region::mix_names().for_each(|name| figures.remove(&name));
        READ_BYTES.into_iter().for_each(|(_, name)| figures.remove(name));
        ["flops_x87", "load_bytes", "store_bytes"]
            .into_iter()
            .for_each(|name| figures.remove(name));
        figures.finish(&mut row, &mut document.figures);
        document.regions.push(row);
    }
}

/// Adds rates, intensities and, with a machine file, ceilings to the regions of a result of `eaves stat`.
pub fn complete_stat_result(document: &mut Document, machine: Option<&MachineFile>) {
    let ceilings = machine.map(|machine| Ceilings::new(machine, document.simulation.as_ref()));
    let problems: IndexMap<String, _> =
        document.figures.iter().map(|(name, note)| (name.clone(), why_null(note))).collect();
    let unexplained = why_null(&FigureNote::default());
    for row in &mut document.regions {
        let mut figures = Figures::default();
        for (name, value) in &row.total.values {
            let missing =
                || Figure::Unavailable(problems.get(name).copied().unwrap_or(unexplained));
            figures.put(
                name,
                value.map_or_else(missing, |value| {
                    Figure::new(value, row.origin(name)).with_error(row.error(name).unwrap_or(0.0))
                }),
            );
        }
        let cores = concurrent_threads(&figures, row.threads.iter().map(|thread| thread.seconds));
        figures.put("cores", Figure::new(cores, Origin::Measured));
        let is_perturbed =
            figures.get("seconds").is_some_and(|it| it.origin() == Origin::Perturbed);
        derive_figures(&mut figures, row, is_perturbed.then_some(&PERTURBED), ceilings.as_ref());
        figures.finish(row, &mut document.figures);
    }
    if let Some(ceilings) = &ceilings {
        roofs::add(ceilings, document);
    }
}

fn why_null(note: &FigureNote) -> &'static Problem {
    let unexplained = Problem::fixed("it is null in the saved result", "");
    let mut problem = note.problem().cloned().unwrap_or(unexplained);
    if problem.remedy.is_empty() {
        problem.remedy = "count again".into();
    }
    problem.intern()
}

/// Leaves out idle threads, because a process-wide region gives its time to every thread.
fn working(threads: &[RegionThread]) -> impl Iterator<Item = &RegionThread> {
    let busiest = threads.iter().filter_map(|thread| thread.load_bytes).fold(0.0, f64::max);
    threads
        .iter()
        .filter(move |thread| thread.load_bytes.is_none_or(|own| own >= busiest / IDLE_RATIO))
}

/// Falls back to `seconds`, because not every saved result has the active time.
fn active_seconds(figures: &Figures) -> Option<Figure> {
    figures.get(ACTIVE_SECONDS).or(figures.get("seconds"))
}

/// The mean number of threads in a region while any was in it, from each thread's seconds.
fn concurrent_threads(figures: &Figures, threads: impl Iterator<Item = Option<f64>>) -> f64 {
    let active = active_seconds(figures).and_then(Figure::value);
    let share = |own: Option<f64>| own.zip(active).map_or(1.0, |(own, all)| (own / all).min(1.0));
    threads.map(share).sum::<f64>().max(1.0)
}

/// Adds the sums, rates, vector width, ceilings and verdicts that the region's counts allow.
fn derive_figures(
    figures: &mut Figures,
    row: &mut Row,
    mismatch: Option<&'static Problem>,
    ceilings: Option<&Ceilings>,
) {
    figures.put_sum("flops", ["flops_dp", "flops_sp"]);
    if figures.get("load_bytes").and(figures.get("store_bytes")).is_some() {
        figures.put_sum("l1_bytes", ["load_bytes", "store_bytes"]);
    }
    let Some(seconds) = mismatch.map(Figure::Unavailable).or(active_seconds(figures)) else {
        return;
    };
    figures.put_ratios(seconds);
    let (mix, flops) = (counted_mix(figures), figures.get("flops"));
    if let Some(mix) = &mix
        && let Some(width) = mix.main_width()
    {
        row.vector_width = Some(VectorWidth::Simd(width).into());
        mix.vectorisation().inspect(|&share| {
            figures.put("vectorisation", flops.map_or(exact(share), |it| it.map(|_| share)))
        });
    }
    if figures.get("flops").is_none() {
        return;
    }
    let ceilings = match (ceilings, figures.get("mem_bytes")) {
        (Some(ceilings), Some(_)) => ceilings,
        (None, _) => return figures.put("speedup_left", Figure::Unavailable(&NO_MACHINE)),
        (_, None) => return figures.put("speedup_left", Figure::Unavailable(&NO_TRAFFIC)),
    };
    let widest = ceilings.roofline.widest();
    let mix = &mix.unwrap_or_else(|| fastest_mix(figures, widest.unwrap_or(Width::Scalar)));
    let read_bytes =
        READ_BYTES.iter().filter_map(|&(level, name)| Some((level, figures.value(name)?)));
    let work = Work {
        mix,
        accesses: None,
        chained_instructions: 0.0,
        read_bytes: read_bytes.collect(),
        cores: figures.value("cores").unwrap_or(1.0),
        seconds,
    };
    row.ceilings = ceilings.apply(&work, figures);
    let findings = Evidence { ceilings: &row.ceilings, mix, widest, code: None }.verdicts();
    row.verdicts = findings.into_iter().map(|it| it.into_verdict(0.0)).collect();
}

/// Returns `None` unless every precision that was counted was also counted by width.
fn counted_mix(figures: &Figures) -> Option<InstructionMix> {
    let mut mix = InstructionMix::default();
    let is_counted = |&precision: &Precision| figures.get(&region::flops_name(precision)).is_some();
    for precision in Precision::BOTH.into_iter().filter(is_counted) {
        for width in Width::ALL {
            let includes_x87 = (precision, width) == (Precision::Double, Width::Scalar);
            let x87 = figures.value("flops_x87").filter(|_| includes_x87).unwrap_or(0.0);
            let flops = figures.value(&region::width_flops_name(precision, width))? + x87;
            let instructions =
                figures.value(&region::width_instructions_name(precision, width))? + x87;
            // Only an FMA does more than one FLOP per lane.
            let fmas = (flops / width.lanes(precision) - instructions).max(0.0);
            mix[(precision, width)] =
                Arithmetic { instructions, fmas, flops, ..Arithmetic::default() };
        }
    }
    Some(mix)
}

/// Assumes the fastest possible mix for FLOPs of which nothing more is known, so that the ceiling
/// stays an upper bound.
fn fastest_mix(figures: &Figures, width: Width) -> InstructionMix {
    let mut mix = InstructionMix::default();
    for precision in Precision::BOTH {
        let flops = figures.value(&region::flops_name(precision)).unwrap_or(0.0);
        let instructions = flops / (2.0 * width.lanes(precision));
        mix[(precision, width)] = Arithmetic { instructions, flops, ..Arithmetic::default() };
    }
    mix
}
