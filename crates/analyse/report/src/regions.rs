//! The rows of the whole run and of marked regions, from a measurement or from a saved `eaves stat`.

use eaves_count::{ACTIVE_SECONDS, Group, Measurement, Source};
use eaves_result::{Figure, Origin, Problem};
use eaves_shared_counts::Width;
use indexmap::IndexMap;

use crate::counts::{self, Arithmetic, Mix};
use crate::roofs::{NO_MACHINE, Work};
use crate::sheet::{Sheet, exact};
use crate::verdict::Evidence;
use crate::{Ceilings, Document, FigureNote, Row};

const PRECISIONS: [&str; 2] = ["dp", "sp"];
const TRAFFIC: [&str; 3] = ["l2_bytes", "l3_bytes", "mem_bytes"];
/// The part of each level's traffic that goes towards the core.
const INWARDS: [(&str, &str); 3] =
    [("l2", "l2_load_bytes"), ("l3", "l3_load_bytes"), ("mem", "mem_read_bytes")];

static PERTURBED: Problem = Problem::fixed(
    "the time was taken under instrumentation, so a rate would mislead",
    "run `eaves stat` with --replay, or use `eaves report -- COMMAND`",
);
static NO_TRAFFIC: Problem =
    Problem::fixed("the result has no memory traffic", "count the group MEM_DP or MEM_SP");

/// The quantities of the FLOPs and the instructions of each precision and width.
fn by_width() -> impl Iterator<Item = (usize, Width, [String; 2])> {
    (0..PRECISIONS.len()).flat_map(|precision| {
        Width::ALL.map(|width| {
            let name =
                |stem| format!("{stem}_{}_{}", PRECISIONS[precision], counts::width_name(width));
            (precision, width, [name("flops"), name("instructions")])
        })
    })
}

/// What a report's runs count.
pub fn group() -> Group {
    let fixed =
        ["flops_dp", "flops_sp", "flops_x87", "load_bytes", "store_bytes"].map(String::from);
    let traffic = TRAFFIC.iter().flat_map(|&name| [name.into(), format!("simulated_{name}")]);
    let traffic = traffic.chain(INWARDS.map(|(_, name)| name.into()));
    let names: Vec<String> =
        fixed.into_iter().chain(traffic).chain(by_width().flat_map(|(.., names)| names)).collect();
    Group::parse("REPORT", None, format!("show = {names:?}").as_bytes())
        .expect("those quantities exist")
}

/// `whole_run_cores` are the threads that were busy at once.
pub fn add_measured(
    measurement: &Measurement,
    whole_run_cores: Option<f64>,
    mismatch: Option<&'static Problem>,
    ceilings: Option<&Ceilings>,
    document: &mut Document,
) {
    let depth = document.simulation.as_ref().map_or(0, |simulation| simulation.caches.len());
    for (index, region) in measurement.regions.iter().enumerate() {
        let mut sheet = Sheet::default();
        for (column, &figure) in measurement.columns.iter().zip(&region.total) {
            // The remedies of `eaves stat` name options that a report does not have.
            let is_of_replay = figure.cause().is_some_and(|it| it.remedy.contains("--replay"));
            let figure = mismatch.filter(|_| is_of_replay).map_or(figure, Figure::Unavailable);
            match column.name.strip_prefix("simulated_") {
                Some("l2_bytes") if depth == 1 => {}
                Some("l3_bytes") if (1..3).contains(&depth) => {}
                Some(name) => sheet.put(name, figure),
                None if !TRAFFIC.contains(&column.name.as_str()) => sheet.put(&column.name, figure),
                None if column.source == Some(Source::Pmu) => {
                    sheet.put(&format!("measured_{}", column.name), figure)
                }
                None => {}
            }
        }
        // The time of a process-wide region is every thread's, also of one that sleeps throughout.
        let loads = measurement.columns.iter().position(|column| column.name == "load_bytes");
        let work =
            |thread: &eaves_count::Thread| loads.and_then(|column| thread.figures[column].value());
        let most = region.threads.iter().filter_map(work).fold(0.0, f64::max);
        let working =
            region.threads.iter().filter(|it| work(it).is_none_or(|own| own >= most / 20.0));
        let cores = if index == 0 { whole_run_cores } else { None }
            .unwrap_or_else(|| threads_at_once(&sheet, working.map(|it| it.figures[1].value())));
        sheet.put("cores", Figure::new(cores, Origin::Measured));
        let mut row =
            Row { name: region.name.clone(), scope: region.scope.name().into(), ..Row::default() };
        complete(&mut sheet, &mut row, mismatch, ceilings);
        let parts = by_width()
            .flat_map(|(.., names)| names)
            .chain(["flops_x87", "load_bytes", "store_bytes"].map(String::from))
            .chain(INWARDS.map(|(_, name)| name.into()));
        parts.for_each(|name| _ = sheet.take(&name));
        sheet.finish(&mut row, &mut document.figures);
        document.regions.push(row);
    }
}

impl Document {
    /// Whether it is a result of `eaves stat`.
    pub fn has_counts_only(&self) -> bool {
        self.timing.is_none()
    }

    /// The figure that the regions' rates are over.
    pub fn region_time(&self) -> &'static str {
        if self.figures.contains_key(ACTIVE_SECONDS) { ACTIVE_SECONDS } else { "seconds" }
    }

    /// Gives the regions of a result of `eaves stat` their rates and intensities, and their ceilings.
    pub fn complete_regions(&mut self, ceilings: Option<&Ceilings>) {
        let cause = |note: &FigureNote| {
            Problem::new(
                note.cause.clone().unwrap_or("it is null in the saved result".into()),
                note.remedy.clone().unwrap_or("count again".into()),
            )
            .intern()
        };
        let causes: IndexMap<String, _> =
            self.figures.iter().map(|(name, note)| (name.clone(), cause(note))).collect();
        let unexplained = cause(&FigureNote::default());
        for row in &mut self.regions {
            let mut sheet = Sheet::default();
            for (name, value) in &row.total.values {
                let origin = row.origin(name);
                let missing =
                    || Figure::Unavailable(causes.get(name).copied().unwrap_or(unexplained));
                sheet.put(name, value.map_or_else(missing, |value| Figure::new(value, origin)));
            }
            let cores = threads_at_once(&sheet, row.threads.iter().map(|thread| thread.seconds));
            sheet.put("cores", Figure::new(cores, Origin::Measured));
            let is_perturbed =
                sheet.get("seconds").is_some_and(|it| it.origin() == Origin::Perturbed);
            complete(&mut sheet, row, is_perturbed.then_some(&PERTURBED), ceilings);
            sheet.finish(row, &mut self.figures);
        }
        ceilings.inspect(|ceilings| ceilings.describe(self));
    }
}

/// Not every saved result has it.
fn active_seconds(sheet: &Sheet) -> Option<Figure> {
    sheet.get(ACTIVE_SECONDS).or(sheet.get("seconds"))
}

/// The mean number of threads in a region while any was, from the seconds of each.
fn threads_at_once(sheet: &Sheet, threads: impl Iterator<Item = Option<f64>>) -> f64 {
    let active = active_seconds(sheet).and_then(Figure::value);
    let share = |own: Option<f64>| own.zip(active).map_or(1.0, |(own, all)| (own / all).min(1.0));
    threads.map(share).sum::<f64>().max(1.0)
}

/// `mismatch` says why the counts do not belong to the time.
fn complete(
    sheet: &mut Sheet,
    row: &mut Row,
    mismatch: Option<&'static Problem>,
    ceilings: Option<&Ceilings>,
) {
    sheet.put_sum("flops", ["flops_dp", "flops_sp"]);
    if sheet.get("load_bytes").and(sheet.get("store_bytes")).is_some() {
        sheet.put_sum("l1_bytes", ["load_bytes", "store_bytes"]);
    }
    let Some(seconds) = mismatch.map(Figure::Unavailable).or(active_seconds(sheet)) else { return };
    sheet.put_ratios(seconds);
    let mix = mix_of(sheet);
    if let Some(width) = mix.as_ref().and_then(counts::main_width) {
        row.vector_width = Some(counts::width_name(width).into());
        mix.as_ref()
            .and_then(counts::vectorisation)
            .inspect(|&share| sheet.put("vectorisation", exact(share)));
    }
    if sheet.get("flops").is_none() {
        return;
    }
    let ceilings = match (ceilings, sheet.get("mem_bytes")) {
        (Some(ceilings), Some(_)) => ceilings,
        (None, _) => return sheet.put("speedup_left", Figure::Unavailable(&NO_MACHINE)),
        (_, None) => return sheet.put("speedup_left", Figure::Unavailable(&NO_TRAFFIC)),
    };
    let mix = &mix.unwrap_or_else(|| best_mix(sheet, ceilings.widest().unwrap_or(Width::Scalar)));
    let inwards =
        INWARDS.iter().filter_map(|&(level, name)| Some((level.into(), sheet.value(name)?)));
    let work = Work {
        mix,
        accesses: None,
        links: 0.0,
        inwards: &inwards.collect::<Vec<_>>(),
        cores: sheet.value("cores").unwrap_or(1.0),
        seconds,
    };
    row.ceilings = ceilings.apply(&work, sheet);
    let widest = ceilings.widest();
    row.verdicts = Evidence { ceilings: &row.ceilings, mix, widest, detail: None }.verdicts();
}

/// `None` unless each precision that was counted was counted by width.
fn mix_of(sheet: &Sheet) -> Option<Mix> {
    let mut mix = Mix::default();
    for (precision, width, [flops, instructions]) in by_width() {
        if sheet.get(&format!("flops_{}", PRECISIONS[precision])).is_some() {
            let x87 = sheet
                .value("flops_x87")
                .filter(|_| (precision, width) == (0, Width::Scalar))
                .unwrap_or(0.0);
            let (flops, instructions) =
                (sheet.value(&flops)? + x87, sheet.value(&instructions)? + x87);
            // Only an FMA does more than one FLOP a lane.
            let fused = (flops / counts::lanes(precision, width) - instructions).max(0.0);
            mix[precision][width as usize] =
                Arithmetic { instructions, fused, flops, ..Arithmetic::default() };
        }
    }
    Some(mix)
}

/// The FLOPs as the mix that is fastest on any machine, since nothing more is known of them.
fn best_mix(sheet: &Sheet, width: Width) -> Mix {
    let mut mix = Mix::default();
    for (precision, name) in PRECISIONS.iter().enumerate() {
        let flops = sheet.value(&format!("flops_{name}")).unwrap_or(0.0);
        let instructions = flops / (2.0 * counts::lanes(precision, width));
        mix[precision][width as usize] =
            Arithmetic { instructions, flops, ..Arithmetic::default() };
    }
    mix
}
