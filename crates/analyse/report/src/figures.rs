//! Collects a row's figures while they are computed, and defines what each figure means.

use eaves_overlap::ACTIVE_SECONDS;
use eaves_result::{Figure, Origin, Problem};
use indexmap::IndexMap;

use crate::document::{FigureNote, Row};
use crate::kinds::{LEVELS, level_figure};

struct Definition {
    name: &'static str,
    unit: &'static str,
    meaning: &'static str,
}

const fn define(name: &'static str, unit: &'static str, meaning: &'static str) -> Definition {
    Definition { name, unit, meaning }
}

/// The figures of a report, in the order in which rows list them.
#[rustfmt::skip]
const DEFINITIONS: &[Definition] = &[
    define("calls", "", "completed calls of the region"),
    define("seconds", "s", "wall-clock time in the native run; for a loop or a function, it comes from timer samples"),
    define(ACTIVE_SECONDS, "s", "the time during which any thread was in the region, whereas seconds is the slowest thread's time"),
    define("predicted_seconds", "s", "the time that the ECM model predicts from the traced instructions and the traffic"),
    define("cpu_seconds", "s", "CPU time in user space, summed over all threads"),
    define("time_share", "%", "the row's share of all threads' elapsed time; in loops and functions, of their time in user space"),
    define("own_share", "%", "the part of time_share in which this was the program's innermost own line, and a library or Python's interpreter did the work"),
    define("thread_seconds", "s", "elapsed time, summed over all threads"),
    define("kernel_seconds", "s", "CPU time in the kernel, summed over all threads"),
    define("waiting_seconds", "s", "time asleep or spinning, summed over all threads"),
    define("samples", "", "timer samples; n samples give a time to about 100/√n percent"),
    define("cores", "", "the mean number of threads that worked at once; the ceilings are those of as many cores"),
    define("iterations", "", "executions of the compiled loop's header; one may do several source iterations, or only test the exit condition"),
    define("trip_count", "", "iterations for each entry into the compiled loop"),
    define("instructions", "", "retired instructions, excluding spin-waiting"),
    define("flops", "FLOP", "floating-point operations of both precisions"),
    define("flops_dp", "FLOP", "double-precision operations"),
    define("flops_sp", "FLOP", "single-precision operations"),
    define("flop_rate", "FLOP/s", "flops divided by seconds, or by a region's active_seconds"),
    define("vectorisation", "%", "the share of flops that vector instructions do"),
    define("bytes", "B", "the size of a variable, or the most that an allocation site was seen to hold at once"),
    define("l1_bytes", "B", "bytes that loads and stores move between registers and L1"),
    define("l2_bytes", "B", "traffic between L1 and L2"),
    define("l3_bytes", "B", "traffic between L2 and L3"),
    define("mem_bytes", "B", "traffic between the last-level cache and memory"),
    define("measured_l2_bytes", "B", "l2_bytes from hardware counters, in the native run"),
    define("measured_l3_bytes", "B", "l3_bytes from hardware counters, in the native run"),
    define("measured_mem_bytes", "B", "mem_bytes from hardware counters, in the native run"),
    define("l1_intensity", "FLOP/B", "arithmetic intensity at L1: flops divided by l1_bytes"),
    define("l2_intensity", "FLOP/B", "arithmetic intensity at L2: flops divided by l2_bytes"),
    define("l3_intensity", "FLOP/B", "arithmetic intensity at L3: flops divided by l3_bytes"),
    define("mem_intensity", "FLOP/B", "arithmetic intensity at memory: flops divided by mem_bytes"),
    define("mem_bandwidth", "B/s", "mem_bytes divided by the same time as flop_rate"),
    define("speedup_left", "×", "an upper bound on the speed-up: the time divided by the minimum for the same traffic, and the same arithmetic on the widest vectors"),
];

/// The remedy of a problem that is only a fact about the code. Notes leave it out.
pub const NO_REMEDY: &str = "none is needed";

pub fn exact(value: f64) -> Figure {
    Figure::new(value, Origin::Exact)
}

/// The figures of one row.
#[derive(Default)]
pub struct Figures {
    by_name: IndexMap<String, Figure>,
}

impl Figures {
    pub fn put(&mut self, name: &str, figure: Figure) {
        self.by_name.insert(name.into(), figure);
    }

    pub fn get(&self, name: &str) -> Option<Figure> {
        self.by_name.get(name).copied()
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.get(name)?.value()
    }

    pub fn remove(&mut self, name: &str) {
        self.by_name.shift_remove(name);
    }

    /// Adds the sum of the parts that are present.
    pub fn put_sum(&mut self, name: &str, parts: [&str; 2]) {
        if let Some(sum) = parts.iter().filter_map(|part| self.get(part)).reduce(Figure::plus) {
            self.put(name, sum);
        }
    }

    /// Adds the rates and intensities whose counts are present. `seconds` is the time of those counts.
    pub fn put_ratios(&mut self, seconds: Figure) {
        if let Some(flops) = self.get("flops") {
            self.put("flop_rate", flops.divide(seconds));
            for level in LEVELS {
                if let Some(bytes) = self.get(&level_figure(level, "bytes")) {
                    self.put(&level_figure(level, "intensity"), flops.divide(bytes));
                }
            }
        }
        if let Some(bytes) = self.get("mem_bytes") {
            self.put("mem_bandwidth", bytes.divide(seconds));
        }
    }

    /// Writes the figures into the row, and adds their descriptions to `notes`.
    pub fn finish(mut self, row: &mut Row, notes: &mut IndexMap<String, FigureNote>) {
        let rank = |name: &str| {
            DEFINITIONS.iter().position(|known| known.name == name).unwrap_or(usize::MAX)
        };
        self.by_name.sort_by(|a, _, b, _| rank(a).cmp(&rank(b)));
        (row.total.calls, row.total.seconds) = (self.value("calls"), self.value("seconds"));
        row.total.values =
            self.by_name.iter().map(|(name, figure)| (name.clone(), figure.value())).collect();
        row.origin = self
            .by_name
            .iter()
            .map(|(name, figure)| (name.clone(), figure.origin().into()))
            .collect();
        row.error = self
            .by_name
            .iter()
            .filter_map(|(name, figure)| Some((name.clone(), figure.error()?)))
            .collect();
        let mut missing: IndexMap<&Problem, Vec<&str>> = IndexMap::new();
        for (name, figure) in &self.by_name {
            let note = notes.entry(name.clone()).or_default();
            if let Some(&Definition { unit, meaning, .. }) = DEFINITIONS.get(rank(name)) {
                (note.unit, note.meaning) = (unit.into(), Some(meaning.into()));
            }
            if let Some(cause) = figure.cause() {
                missing.entry(cause).or_default().push(name);
                if note.problem().is_none() {
                    note.problem = Some(cause.clone()).into();
                }
            }
        }
        let serious = missing.iter().filter(|(cause, _)| !cause.is_harmless());
        row.notes = serious
            .map(|(it, names)| match &it.remedy[..] {
                NO_REMEDY => format!("{}: {}", names.join(", "), it.cause),
                _ => format!("{}: {}", names.join(", "), it.on_one_line()),
            })
            .collect();
        notes.sort_by(|a, _, b, _| rank(a).cmp(&rank(b)));
    }
}
