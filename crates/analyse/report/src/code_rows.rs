//! Computes the rows of loops and functions: their times, counts and rates.

use eaves_profile::{Code, CodeKind, Counts, Measure, Profile, region};
use eaves_result::{Figure, Level, Origin, Precision, Problem, Width};

use crate::ceilings::Ceilings;
use crate::coverage::Coverage;
use crate::data::Arrays;
use crate::document::{AssemblyLine, Document, Row};
use crate::figures::{Figures, NO_REMEDY};
use crate::kinds::{Scope, VectorWidth, VerdictKind, level_figure};
use crate::prediction::Predictor;
use crate::totals::{FunctionTotal, Time, Totals};
use crate::{excerpt, place};

/// This many samples give a rate to about 20%.
const MIN_RATE_SAMPLES: u64 = 25;
/// If the kernel dropped a larger share of the samples, the rest may not be representative.
const MAX_LOST_SHARE: f64 = 0.1;

static FEW_SAMPLES: Problem =
    Problem::fixed("too few timer samples fell in this code", "let the program run for longer");
static SAMPLES_LOST: Problem = Problem::fixed(
    "the kernel dropped many samples, because eaves could not collect them in time",
    "leave some CPU time to eaves, and do not suspend it",
);
static UNCLASSIFIED: Problem = Problem::fixed(
    "the code has instructions whose FLOPs or memory accesses eaves cannot count",
    "none is known; `eaves stat` names the first such instruction",
);
static NOT_SIMULATED: Problem = Problem::fixed(
    "the profile has no simulated caches",
    "run `eaves report` on the program again",
);

static TOO_SHORT: Problem = Problem::fixed(
    "the loop, or one inside it, is too short for samples to tell it from the code around it, so only its nest has ceilings",
    NO_REMEDY,
);

/// What a row's ceilings and verdicts are about.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub counts: &'a Counts,
    pub time: &'a Time,
    /// The code with most of its time, and whether the row is a loop. A line has none.
    pub code: Option<(&'a Code, bool)>,
    /// All its code, each with its instructions in the row.
    pub parts: &'a [(usize, f64)],
}

/// What the rows of one profile have in common.
pub struct CodeRows<'a> {
    pub profile: &'a Profile,
    pub totals: &'a Totals,
    pub ceilings: Option<&'a Ceilings<'a>>,
    /// The simulated caches, or why there are no counts.
    pub caches: Result<Caches, &'static Problem>,
    /// Why there are no times.
    pub no_samples: Option<&'static Problem>,
    /// Why the counts do not match the times.
    mismatch: Option<&'static Problem>,
    coverage: Coverage,
    pub arrays: Arrays,
    /// Only windows give the snippets that it needs.
    pub predictor: Option<Result<Predictor<'a>, &'static Problem>>,
}

#[derive(Clone, Copy)]
pub struct Caches {
    pub levels: usize,
    pub line_bytes: f64,
}

impl Caches {
    /// The level that each cache loads its lines from, starting with L1's.
    pub fn next_levels(self) -> impl Iterator<Item = Level> {
        (2..=self.levels as u32).map(Level::Cache).chain([Level::Memory])
    }
}

impl<'a> CodeRows<'a> {
    pub fn new(
        profile: &'a Profile,
        totals: &'a Totals,
        mismatch: Option<&'static Problem>,
        ceilings: Option<&'a Ceilings<'a>>,
    ) -> Self {
        let caches = match (&profile.missing_counts, &profile.simulation) {
            (Some(problem), _) => Err(problem.clone().intern()),
            (None, None) => Err(&NOT_SIMULATED),
            (None, Some(it)) => {
                Ok(Caches { levels: it.caches.len(), line_bytes: it.line_bytes.into() })
            }
        };
        let no_samples = match &profile.sampling {
            Ok(it) => {
                (it.lost_seconds > MAX_LOST_SHARE * totals.cpu_seconds).then_some(&SAMPLES_LOST)
            }
            Err(problem) => Some(problem.clone().intern()),
        };
        let coverage = Coverage::of(profile, totals);
        let machine = ceilings
            .filter(|_| profile.windows.is_some() && caches.is_ok())
            .map(|it| it.roofline.file());
        let predictor = machine.map(|it| Predictor::new(profile, it));
        Self {
            profile,
            totals,
            ceilings,
            caches,
            no_samples,
            mismatch,
            coverage,
            arrays: Arrays::new(profile),
            predictor,
        }
    }

    /// Returns the code of each row in `loops`. `untimed` marks the code that gets no ceilings.
    pub fn add_to(&self, untimed: &[bool], document: &mut Document) -> Vec<usize> {
        let selection = self.totals.select(self.profile);
        for &index in &selection.code {
            let (code, time) = (&self.profile.code[index], &self.totals.code[index]);
            let (mut row, counts) = (place::code_row(self.profile, code), &code.counts);
            row.scope = self.scope(code).into();
            let mut figures = self.times(counts, time);
            if let CodeKind::Loop { iterations, .. } = code.kind {
                figures.put("iterations", counts.figure(iterations, Measure::Instructions));
                trip_count(code).into_iter().for_each(|trips| figures.put("trip_count", trips));
            }
            if code.kind != CodeKind::Waiting {
                self.add_counts(counts, time, &mut figures, &mut row);
                let parts = [(index, counts.instructions)];
                self.diagnose(
                    Subject {
                        counts,
                        time,
                        code: Some((code, code.kind.is_loop())),
                        parts: if untimed[index] { &[] } else { &parts },
                    },
                    &mut figures,
                    &mut row,
                );
            }
            if untimed[index] && !row.ceilings.is_empty() {
                row.ceilings.clear();
                row.verdicts.retain(|verdict| verdict.kind == VerdictKind::Remainder);
                figures.put("speedup_left", Figure::Unavailable(&TOO_SHORT));
            }
            figures.finish(&mut row, &mut document.figures);
            code.source.iter().for_each(|it| {
                excerpt::add(self.profile, it, &it.lines, excerpt::MAX_LOOP_LINES, &mut row)
            });
            row.place.iter_mut().for_each(|place| place.assembly = assembly(code));
            document.loops.push(row);
        }
        for index in selection.functions {
            let FunctionTotal { counts, time } = &self.totals.functions[index];
            let mut row = place::function_row(self.profile, index);
            row.scope = Scope::Function.into();
            let mut figures = self.times(counts, time);
            self.add_counts(counts, time, &mut figures, &mut row);
            figures.finish(&mut row, &mut document.figures);
            document.functions.push(row);
        }
        selection.code
    }

    pub fn scope(&self, code: &Code) -> Scope {
        let has_known_loops = |function: usize| self.profile.functions[function].was_instrumented;
        match code.kind {
            CodeKind::Loop { .. } => Scope::Loop,
            CodeKind::OutsideLoops if code.function.is_some_and(has_known_loops) => {
                Scope::OutsideLoops
            }
            CodeKind::OutsideLoops => Scope::Function,
            CodeKind::Waiting => Scope::Waiting,
            CodeKind::Generated => Scope::Generated,
        }
    }

    /// The user CPU time of the whole run, which time shares refer to.
    pub fn all_seconds(&self) -> f64 {
        self.totals.cpu_seconds + self.coverage.unattributed_seconds
    }

    pub fn times(&self, counts: &Counts, time: &Time) -> Figures {
        let missing =
            self.no_samples
                .or(self.coverage.problem(counts, time))
                .or((time.sum.cpu_seconds == 0.0).then_some(&FEW_SAMPLES));
        let mut figures = Figures::default();
        for (name, value) in [
            ("seconds", time.seconds()),
            ("cpu_seconds", time.sum.cpu_seconds),
            ("time_share", 100.0 * time.sum.cpu_seconds / self.all_seconds()),
            ("cores", time.sum.cpu_seconds / time.seconds()),
        ] {
            figures.put(
                name,
                missing.map_or(Figure::new(value, Origin::Measured), Figure::Unavailable),
            );
        }
        let samples = Figure::new(time.sum.samples as f64, Origin::Measured);
        figures.put("samples", self.no_samples.map_or(samples, Figure::Unavailable));
        figures
    }

    /// The time that rates are divided by. It is unavailable if it is imprecise, or is not that of the counts.
    pub fn rate_seconds(&self, counts: &Counts, time: &Time) -> Figure {
        self.mismatch
            .or(self.no_samples)
            .or(self.coverage.problem(counts, time))
            .or((time.sum.samples < MIN_RATE_SAMPLES).then_some(&FEW_SAMPLES))
            .map_or(
                Figure::new(time.seconds(), Origin::Measured).with_error(counts.time_error),
                Figure::Unavailable,
            )
    }

    fn or_missing(&self, figure: Figure, is_incomplete: bool) -> Figure {
        let missing = self.caches.err().or(is_incomplete.then_some(&UNCLASSIFIED));
        missing.map_or(figure, Figure::Unavailable)
    }

    /// Adds the bytes of each level, and returns them.
    pub fn add_traffic(
        &self,
        counts: &Counts,
        figures: &mut Figures,
    ) -> Vec<(Level, Measure, f64)> {
        // Without counts, the only traffic beyond L1 that is listed as missing is memory's.
        let caches = self.caches.unwrap_or(Caches { levels: 1, line_bytes: 0.0 });
        let beyond_l1 = caches.next_levels().enumerate().map(|(index, level)| {
            let streamed = if level == Level::Memory { counts.non_temporal_bytes } else { 0.0 };
            let measure = Measure::Lines(index);
            (level, measure, counts.amount(measure) * caches.line_bytes + streamed)
        });
        let traffic: Vec<_> = [(Level::Cache(1), Measure::Accesses, counts.access_bytes)]
            .into_iter()
            .chain(beyond_l1)
            .collect();
        for &(level, measure, bytes) in &traffic {
            figures.put(
                &level_figure(level, "bytes"),
                self.or_missing(counts.figure(bytes, measure), counts.has_unknown_accesses),
            );
        }
        traffic
    }

    pub fn add_counts(&self, counts: &Counts, time: &Time, figures: &mut Figures, row: &mut Row) {
        let or_missing = |figure, is_incomplete| self.or_missing(figure, is_incomplete);
        let figure = |value, measure, is_incomplete| {
            or_missing(counts.figure(value, measure), is_incomplete)
        };
        let mix = &counts.mix;
        figures.put("instructions", figure(counts.instructions, Measure::Instructions, false));
        for precision in Precision::BOTH {
            let flops = figure(mix.flops_of(precision), Measure::Flops, counts.has_unknown_flops);
            figures.put(&region::flops_name(precision), flops);
        }
        figures.put_sum("flops", ["flops_dp", "flops_sp"]);
        if let Some(width) = mix.main_width().filter(|_| !counts.has_unknown_flops) {
            let is_x87 = width == Width::Scalar && counts.x87_flops > mix.flops() / 2.0;
            row.vector_width =
                Some(if is_x87 { VectorWidth::X87 } else { VectorWidth::Simd(width) }.into());
            mix.vectorisation().inspect(|&share| {
                figures.put("vectorisation", counts.figure_per_instruction(share, Measure::Flops))
            });
        }
        let traffic = self.add_traffic(counts, figures);
        figures.put_ratios(self.rate_seconds(counts, time));
        // An intensity does not depend on how often the code ran, so it may be known where its counts are not.
        let flops = or_missing(
            counts.figure_per_instruction(mix.flops(), Measure::Flops),
            counts.has_unknown_flops,
        );
        for (level, measure, bytes) in traffic {
            let bytes = or_missing(
                counts.figure_per_instruction(bytes, measure),
                counts.has_unknown_accesses,
            );
            figures.put(&level_figure(level, "intensity"), flops.divide(bytes));
        }
    }
}

/// A window cuts the first and the last entry that it sees, so a few entries give no estimate.
fn trip_count(code: &Code) -> Option<Figure> {
    const MIN_SEEN: f64 = 10.0;
    let entry = code.entry?;
    match code.counts.error(Measure::Instructions) {
        None => Some(Figure::new(entry.trips, Origin::Exact)),
        Some(error) => (entry.seen >= MIN_SEEN && error.is_finite()).then(|| {
            Figure::new(entry.trips, Origin::Estimated).with_error(error.hypot(2.0 / entry.seen))
        }),
    }
}

fn assembly(code: &Code) -> Vec<AssemblyLine> {
    let all = code.assembly.iter().map(|it| it.cpu_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    let line = |it: &eaves_profile::AssemblyLine| AssemblyLine {
        address: it.address,
        text: it.text.clone(),
        time_share: 100.0 * it.cpu_seconds / all,
    };
    code.assembly.iter().map(line).collect()
}
