//! The rows of loops and functions.

use std::collections::HashMap;

use eaves_cache::Hierarchy;
use eaves_result::{Figure, Origin, Problem};
use eaves_shared_counts::Width;

use crate::counts::{self, Counts};
use crate::coverage::Coverage;
use crate::pieces::{Kind, Piece, Pieces, Time};
use crate::roofs::{NO_MACHINE, Work};
use crate::sheet::{Sheet, exact};
use crate::verdict::{Detail, Evidence};
use crate::{Ceilings, Document, Row, locate};

/// A row needs this share of the time, the FLOPs or the traffic.
const LEAST_SHARE: f64 = 0.002;
/// In lines. Less is the start-up of any program.
const LEAST_COUNT: f64 = 20_000.0;
const MAX_LOOPS: usize = 100;
const MAX_FUNCTIONS: usize = 500;
/// For a rate to about 20%, and for a verdict.
const RATE_SAMPLES: u64 = 25;
const VERDICT_SAMPLES: u64 = 50;
const VERDICT_SHARE: f64 = 0.01;

static FEW_SAMPLES: Problem =
    Problem::fixed("too few timer samples fell in it", "let the program run for longer");
static UNCLASSIFIED: Problem = Problem::fixed(
    "it has instructions whose share in this eaves cannot tell",
    "none is known; `eaves stat` names the first such instruction",
);

pub struct Setting<'a> {
    /// Or why there are no counts.
    pub hierarchy: Result<Hierarchy, &'static Problem>,
    pub no_samples: Option<&'static Problem>,
    pub coverage: Coverage,
    /// Why the counts do not belong to the times.
    pub mismatch: Option<&'static Problem>,
    pub ceilings: Option<&'a Ceilings>,
    pub kernel_seconds: f64,
    pub page_faults: f64,
    pub with_source: bool,
}

/// For each cache, the name in figures of the level beyond it.
fn levels_beyond(hierarchy: &Hierarchy) -> impl Iterator<Item = String> + use<> {
    (2..=hierarchy.levels().len()).map(|level| format!("l{level}")).chain(["mem".into()])
}

/// By these, rows are picked and sorted.
fn weights(counts: &Counts, time: &Time) -> [f64; 4] {
    let notable = |amount: f64| if amount >= LEAST_COUNT { amount } else { 0.0 };
    [time.sum.cpu_seconds, counts.flops(), notable(counts.loaded[0]), notable(counts.loaded[2])]
}

/// The heaviest first.
fn pick<T>(items: Vec<T>, weights: impl Fn(&T) -> [f64; 4], most: usize) -> Vec<T> {
    let totals: [f64; 4] =
        std::array::from_fn(|index| items.iter().map(|it| weights(it)[index]).sum());
    let is_heavy =
        |it: &T| weights(it).into_iter().zip(totals).any(|(own, all)| own > LEAST_SHARE * all);
    let mut picked: Vec<T> = items.into_iter().filter(is_heavy).collect();
    picked.sort_by(|a, b| weights(b).partial_cmp(&weights(a)).unwrap_or(std::cmp::Ordering::Equal));
    picked.truncate(most);
    picked
}

impl Setting<'_> {
    pub fn add_rows(&self, pieces: &Pieces, document: &mut Document) {
        let all_seconds = pieces.cpu_seconds() + self.coverage.unplaced_seconds;
        let mut functions: HashMap<(usize, u64), (Counts, Time)> = HashMap::new();
        for piece in &pieces.pieces {
            let Some(function) = piece.function else { continue };
            let (counts, time) = functions.entry(function).or_default();
            counts.add_totals(&piece.counts);
            time.add_totals(&piece.time);
        }
        for piece in
            pick(pieces.pieces.iter().collect(), |it| weights(&it.counts, &it.time), MAX_LOOPS)
        {
            let vectorisation =
                piece.function.and_then(|it| counts::vectorisation(&functions[&it].0.mix));
            let (mut row, sheet) =
                self.loop_row(pieces, piece, all_seconds, vectorisation > Some(50.0));
            sheet.finish(&mut row, &mut document.figures);
            document.loops.push(row);
        }
        let mut functions: Vec<_> = functions.into_iter().collect();
        functions.sort_by_key(|&(function, _)| function);
        for ((module, start), (counts, time)) in
            pick(functions, |(_, it)| weights(&it.0, &it.1), MAX_FUNCTIONS)
        {
            let (name, place) = locate::function(&pieces.modules[module], start);
            let mut row =
                Row { name, scope: "function".into(), place: Some(place), ..Row::default() };
            let mut sheet = self.times(&counts, &time, all_seconds);
            self.add_counts(&counts, &time, &mut sheet, &mut row);
            sheet.finish(&mut row, &mut document.figures);
            document.functions.push(row);
        }
    }

    fn loop_row(
        &self,
        pieces: &Pieces,
        piece: &Piece,
        all_seconds: f64,
        is_beside_vectors: bool,
    ) -> (Row, Sheet) {
        let (counts, time) = (&piece.counts, &piece.time);
        let (scope, name) = match piece.kind {
            Kind::Loop { .. } => ("loop", ""),
            // Its loops are unknown, since no instrumented run went through it.
            Kind::OutsideLoops if pieces.is_unreached(piece) => ("function", ""),
            Kind::OutsideLoops => ("outside loops", ""),
            Kind::Waiting => ("waiting", "(waiting for other threads or ranks)"),
            Kind::Generated => ("generated", "(generated code)"),
        };
        let mut row = Row { name: name.into(), scope: scope.into(), ..Row::default() };
        if let Some((module, start)) = piece.function {
            let (name, place) =
                locate::piece(&pieces.modules[module], start, piece, self.with_source);
            (row.name, row.place) = (name, Some(place));
        }
        let mut sheet = self.times(counts, time, all_seconds);
        if piece.kind == Kind::Waiting {
            return (row, sheet);
        }
        if let Kind::Loop { .. } = piece.kind {
            sheet.put("iterations", exact(piece.iterations));
        }
        let seconds = self.add_counts(counts, time, &mut sheet, &mut row);
        let (Some(ceilings), Ok(hierarchy)) = (self.ceilings, self.hierarchy) else {
            sheet.put(
                "speedup_left",
                Figure::Unavailable(self.hierarchy.err().unwrap_or(&NO_MACHINE)),
            );
            return (row, sheet);
        };
        let cores = sheet.value("cores").unwrap_or(1.0);
        let line = f64::from(hierarchy.line_bytes());
        let inwards =
            levels_beyond(&hierarchy).zip(counts.loaded).map(|(name, lines)| (name, lines * line));
        let inwards = &inwards.collect::<Vec<_>>();
        let work = Work {
            mix: &counts.mix,
            accesses: Some([counts.loads, counts.stores]),
            links: counts.links,
            inwards,
            cores,
            seconds,
        };
        row.ceilings = ceilings.apply(&work, &mut sheet);
        let is_hot = time.sum.samples >= VERDICT_SAMPLES
            && time.sum.cpu_seconds >= VERDICT_SHARE * all_seconds;
        if is_hot && piece.kind != Kind::Generated {
            let detail = Some(Detail {
                counts,
                time,
                line_bytes: hierarchy.line_bytes().into(),
                last_level: hierarchy.levels().len() - 1,
                is_beside_vectors,
                is_loop: matches!(piece.kind, Kind::Loop { .. }),
                is_in_libm: piece.function.is_some_and(|it| pieces.modules[it.0].is_libm()),
                all_written: pieces.lines_written(&hierarchy),
                kernel_seconds: self.kernel_seconds,
                page_faults: self.page_faults,
                instructions_per_cycle: counts.instructions
                    / (time.sum.cpu_seconds * ceilings.clock_hertz()),
            });
            let (mix, widest) = (&counts.mix, ceilings.widest());
            row.verdicts = Evidence { ceilings: &row.ceilings, mix, widest, detail }.verdicts();
        }
        (row, sheet)
    }

    fn times(&self, counts: &Counts, time: &Time, all_seconds: f64) -> Sheet {
        let missing =
            self.no_samples
                .or(self.coverage.gap(counts, time))
                .or((time.sum.cpu_seconds == 0.0).then_some(&FEW_SAMPLES));
        let mut sheet = Sheet::default();
        for (name, value) in [
            ("seconds", time.seconds()),
            ("cpu_seconds", time.sum.cpu_seconds),
            ("time_share", 100.0 * time.sum.cpu_seconds / all_seconds),
            ("cores", time.sum.cpu_seconds / time.seconds()),
        ] {
            sheet.put(
                name,
                missing.map_or(Figure::new(value, Origin::Measured), Figure::Unavailable),
            );
        }
        let samples = Figure::new(time.sum.samples as f64, Origin::Measured);
        sheet.put("samples", self.no_samples.map_or(samples, Figure::Unavailable));
        sheet
    }

    /// Gives the time that the counts belong to.
    fn add_counts(&self, counts: &Counts, time: &Time, sheet: &mut Sheet, row: &mut Row) -> Figure {
        let figure = |value: f64, origin, is_hidden: bool| match self
            .hierarchy
            .err()
            .or(is_hidden.then_some(&UNCLASSIFIED))
        {
            Some(cause) => Figure::Unavailable(cause),
            None => Figure::new(value, origin),
        };
        sheet.put("instructions", figure(counts.instructions, Origin::Exact, false));
        for (name, widths) in ["flops_dp", "flops_sp"].into_iter().zip(&counts.mix) {
            sheet.put(
                name,
                figure(
                    widths.iter().map(|part| part.flops).sum(),
                    Origin::Exact,
                    counts.hides_flops,
                ),
            );
        }
        sheet.put_sum("flops", ["flops_dp", "flops_sp"]);
        if let Some(width) = counts::main_width(&counts.mix).filter(|_| !counts.hides_flops) {
            let is_x87 = width == Width::Scalar && counts.x87_flops > counts.flops() / 2.0;
            row.vector_width = Some(if is_x87 { "x87" } else { counts::width_name(width) }.into());
            counts::vectorisation(&counts.mix)
                .inspect(|&share| sheet.put("vectorisation", exact(share)));
        }
        sheet.put("l1_bytes", figure(counts.access_bytes, Origin::Exact, counts.hides_accesses));
        let levels = self.hierarchy.map_or(vec!["mem".into()], |it| levels_beyond(&it).collect());
        let line = self.hierarchy.map_or(0, |it| it.line_bytes());
        for (index, level) in levels.iter().enumerate() {
            let streamed = if level == "mem" { counts.streamed_bytes } else { 0.0 };
            let bytes = (counts.loaded[index] + counts.evicted[index]) * f64::from(line) + streamed;
            sheet.put(
                &format!("{level}_bytes"),
                figure(bytes, Origin::Simulated, counts.hides_accesses),
            );
        }
        let unfit = self.mismatch.or(self.no_samples).or(self.coverage.gap(counts, time)).or((time
            .sum
            .samples
            < RATE_SAMPLES)
            .then_some(&FEW_SAMPLES));
        let seconds =
            unfit.map_or(Figure::new(time.seconds(), Origin::Measured), Figure::Unavailable);
        sheet.put_ratios(seconds);
        seconds
    }
}
