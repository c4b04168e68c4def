//! A row's figures while they are worked out, and what each figure means.

use eaves_result::{Figure, Origin, Problem};
use indexmap::IndexMap;

use crate::{FigureNote, LEVELS, Row};

#[rustfmt::skip]
const MEANINGS: &[(&str, &str, &str)] = &[
    ("calls", "", "completed calls of the region"),
    ("seconds", "s", "wall-clock time in the native run; for a loop or a function, from timer samples"),
    ("active_seconds", "s", "the time during which any thread was in the region, where seconds are the slowest thread's"),
    ("cpu_seconds", "s", "time in user space, of all threads together"),
    ("time_share", "%", "its part of all timer samples"),
    ("samples", "", "timer samples; n of them give a time to about 100/√n percent"),
    ("cores", "", "threads that worked at once, for which the ceilings are taken"),
    ("iterations", "", "times that the compiled loop's head was reached; one may do several of the source's, or only test for the end"),
    ("instructions", "", "retired instructions, without waiting"),
    ("flops", "FLOP", "floating-point operations of both precisions"),
    ("flops_dp", "FLOP", "double-precision operations"),
    ("flops_sp", "FLOP", "single-precision operations"),
    ("flop_rate", "FLOP/s", "flops over seconds, or a region's active_seconds"),
    ("vectorisation", "%", "the part of flops that vector instructions do"),
    ("l1_bytes", "B", "bytes that loads and stores move between registers and L1"),
    ("l2_bytes", "B", "traffic between L1 and L2"),
    ("l3_bytes", "B", "traffic between L2 and L3"),
    ("mem_bytes", "B", "traffic with memory"),
    ("measured_l2_bytes", "B", "l2_bytes by hardware counters, in the native run"),
    ("measured_l3_bytes", "B", "l3_bytes by hardware counters, in the native run"),
    ("measured_mem_bytes", "B", "mem_bytes by hardware counters, in the native run"),
    ("l1_intensity", "FLOP/B", "flops over l1_bytes"),
    ("l2_intensity", "FLOP/B", "flops over l2_bytes"),
    ("l3_intensity", "FLOP/B", "flops over l3_bytes"),
    ("mem_intensity", "FLOP/B", "flops over mem_bytes"),
    ("mem_bandwidth", "B/s", "mem_bytes over the same time"),
    ("speedup_left", "×", "its time over the least that its traffic, and its arithmetic on the widest vectors, would take"),
];

pub const NO_REMEDY: &str = "none is needed";

pub fn exact(value: f64) -> Figure {
    Figure::new(value, Origin::Exact)
}

#[derive(Default)]
pub struct Sheet(IndexMap<String, Figure>);

impl Sheet {
    pub fn put(&mut self, name: &str, figure: Figure) {
        self.0.insert(name.into(), figure);
    }

    pub fn get(&self, name: &str) -> Option<Figure> {
        self.0.get(name).copied()
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.get(name)?.value()
    }

    pub fn take(&mut self, name: &str) -> Option<Figure> {
        self.0.shift_remove(name)
    }

    /// Adds the sum of those of the parts that are there.
    pub fn put_sum(&mut self, name: &str, parts: [&str; 2]) {
        if let Some(sum) = parts.iter().filter_map(|part| self.get(part)).reduce(Figure::plus) {
            self.put(name, sum);
        }
    }

    /// Adds the rates and intensities whose counts are there. `seconds` is the time that the counts
    /// belong to.
    pub fn put_ratios(&mut self, seconds: Figure) {
        if let Some(flops) = self.get("flops") {
            self.put("flop_rate", flops.divide(seconds));
            for (level, _) in LEVELS {
                if let Some(bytes) = self.get(&format!("{level}_bytes")) {
                    self.put(&format!("{level}_intensity"), flops.divide(bytes));
                }
            }
        }
        if let Some(bytes) = self.get("mem_bytes") {
            self.put("mem_bandwidth", bytes.divide(seconds));
        }
    }

    /// Writes the figures into the row, and what is new about them into `notes`.
    pub fn finish(mut self, row: &mut Row, notes: &mut IndexMap<String, FigureNote>) {
        let rank =
            |name: &str| MEANINGS.iter().position(|known| known.0 == name).unwrap_or(usize::MAX);
        self.0.sort_by(|a, _, b, _| rank(a).cmp(&rank(b)));
        (row.total.calls, row.total.seconds) = (self.value("calls"), self.value("seconds"));
        row.total.values =
            self.0.iter().map(|(name, figure)| (name.clone(), figure.value())).collect();
        row.origin = self
            .0
            .iter()
            .map(|(name, figure)| (name.clone(), figure.origin().name().into()))
            .collect();
        let mut missing: IndexMap<&Problem, Vec<&str>> = IndexMap::new();
        for (name, figure) in &self.0 {
            let note = notes.entry(name.clone()).or_default();
            if let Some(&(_, unit, meaning)) = MEANINGS.get(rank(name)) {
                (note.unit, note.meaning) = (unit.into(), Some(meaning.into()));
            }
            if let Some(cause) = figure.cause() {
                missing.entry(cause).or_default().push(name);
                note.cause.get_or_insert_with(|| cause.cause.to_string());
                note.remedy.get_or_insert_with(|| cause.remedy.to_string());
            }
        }
        let serious = missing.iter().filter(|(cause, _)| !cause.is_harmless());
        row.notes = serious
            .map(|(it, names)| match &it.remedy[..] {
                NO_REMEDY => format!("{}: {}", names.join(", "), it.cause),
                remedy => format!("{}: {}; fix: {remedy}", names.join(", "), it.cause),
            })
            .collect();
        notes.sort_by(|a, _, b, _| rank(a).cmp(&rank(b)));
    }
}
