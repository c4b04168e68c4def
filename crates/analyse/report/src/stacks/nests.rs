//! Computes the rows of loop nests.

use std::collections::BTreeMap;

use eaves_profile::{Code, LineWork, Measure, SourceRange, Work};
use eaves_result::{Figure, Origin};

use super::counted::{Counted, CountedPath};
use super::nesting::{NEARLY_ALL, Nesting};
use super::sum::Sum;
use crate::code_rows::{CodeRows, Subject};
use crate::document::{Document, Row};
use crate::frames::Frames;
use crate::kinds::{Scope, VerdictKind};
use crate::names::brief_name;
use crate::totals::{MAX_LOOPS, Totals, Weight, heaviest};
use crate::{excerpt, place};

/// A nest takes over the verdict `remainder` from a part with this share of its time.
const MIN_REMAINDER_SHARE: f64 = 0.25;

#[derive(Default)]
struct Nest {
    sum: Sum,
    lines: BTreeMap<u32, LineWork>,
}

pub struct Nests {
    /// The nests by their outermost code.
    all: BTreeMap<usize, Nest>,
    /// For each code, whether it is too short for ceilings of its own.
    pub untimed: Vec<bool>,
}

/// Whether some code's lines are those of the function that a nest was written in.
fn shares_lines(code: &Code, nest: &SourceRange) -> bool {
    code.source.as_ref().is_some_and(|own| own.file == nest.file && own.function == nest.function)
}

impl Nests {
    pub fn new(frames: &Frames<'_>, counted: &Counted, totals: &Totals) -> Self {
        let (profile, nesting) = (frames.profile, Nesting::new(frames, &counted.paths, totals));
        let mut all: BTreeMap<usize, Nest> = BTreeMap::new();
        let mut has_paths = vec![false; profile.code.len()];
        for CountedPath { path, seconds, activity } in &counted.paths {
            let Some(work) = path.work else { continue };
            has_paths[work.code] = true;
            if activity.is_some() || *seconds == 0.0 {
                continue;
            }
            let caller = nesting.calling_nest(frames, path.stack).filter(|_| work.stacks != 0);
            let root = caller.unwrap_or_else(|| nesting.root(work.code));
            let (nest, code) = (all.entry(root).or_default(), &profile.code[work.code]);
            nest.sum.add(path, work, caller.is_some());
            // What a nest calls or has inlined counts for the line of that call.
            if let Some(source) =
                profile.code[root].source.as_ref().filter(|it| !shares_lines(code, it))
            {
                let sources =
                    frames.stacks.frames_of(path.stack).map(|it| &frames.stacks.frames[it].source);
                let mut lines = sources
                    .filter(|it| it.file.as_ref() == Some(&source.file))
                    .filter_map(|it| it.line);
                let part = code.counts.part(work.shares);
                let own = LineWork {
                    cpu_seconds: *seconds,
                    flops: part.mix.flops(),
                    l1_misses: part.l1_misses(),
                };
                lines
                    .find(|it| source.span.contains(it))
                    .into_iter()
                    .for_each(|it| *nest.lines.entry(it).or_default() += own);
            }
        }
        for (code, time) in totals
            .code
            .iter()
            .enumerate()
            .filter(|&(code, _)| !has_paths[code] && profile.code[code].function.is_some())
        {
            let sum = &mut all.entry(nesting.root(code)).or_default().sum;
            sum.time.add_all(time);
            sum.add_work(
                Work {
                    code,
                    shares: [1.0; Measure::ALL.len()],
                    is_by_time: false,
                    stacks: 0,
                    changes: 0,
                },
                time.sum.cpu_seconds,
                false,
            );
        }
        let is_a_part = |code: usize| {
            let whole =
                all.get(&nesting.root(code)).map_or(0.0, |nest| nest.sum.time.sum.cpu_seconds);
            totals.code[code].sum.cpu_seconds < NEARLY_ALL * whole
        };
        let untimed = nesting
            .blurred()
            .into_iter()
            .enumerate()
            .map(|(code, it)| it && is_a_part(code))
            .collect();
        Self { all, untimed }
    }

    /// `listed` has the code of each row in the document's loops.
    pub fn add_to(
        self,
        rows: &CodeRows<'_>,
        listed: &[usize],
        all_seconds: f64,
        document: &mut Document,
    ) {
        let mut nests: Vec<_> = self
            .all
            .into_iter()
            .map(|(root, nest)| (root, nest.sum.counts(rows.profile), nest))
            .collect();
        let weights: Vec<Weight> =
            nests.iter().map(|(_, counts, nest)| Weight::of(counts, &nest.sum.time)).collect();
        for index in heaviest((0..nests.len()).collect(), &weights, MAX_LOOPS) {
            let (root, counts, Nest { sum, lines }) = &mut nests[index];
            let (code, time) = (&rows.profile.code[*root], &sum.time);
            let parts: BTreeMap<usize, f64> = sum.code().collect();
            let hottest =
                parts.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(*root, |(&it, _)| it);
            let mut row = place::code_row(rows.profile, code);
            row.scope = if code.kind.is_loop() { Scope::Nest } else { rows.scope(code) }.into();
            if row.place.as_ref().is_some_and(|place| place.function.is_some()) {
                row.name = brief_name(&row.name);
            }
            let mut figures = rows.times(counts, time);
            let share = Figure::new(100.0 * time.sum.cpu_seconds / all_seconds, Origin::Measured);
            figures.put(
                "time_share",
                figures.get("time_share").filter(|it| it.value().is_none()).unwrap_or(share),
            );
            rows.add_counts(counts, time, &mut figures, &mut row);
            let code_for_verdicts = Some((&rows.profile.code[hottest], code.kind.is_loop()));
            rows.diagnose(
                Subject {
                    counts,
                    time,
                    code: code_for_verdicts,
                    parts: &sum.instructions(rows.profile),
                },
                &mut figures,
                &mut row,
            );
            figures.finish(&mut row, &mut document.figures);
            row.parts = (0..listed.len()).filter(|&it| parts.contains_key(&listed[it])).collect();
            let weighty = row
                .parts
                .iter()
                .filter(|&&it| parts[&listed[it]] >= MIN_REMAINDER_SHARE * time.sum.cpu_seconds);
            add_remainder_verdict(weighty.map(|&part| &document.loops[part]).collect(), &mut row);
            if let Some(source) = &code.source {
                let direct = parts.iter().map(|(&it, &seconds)| (&rows.profile.code[it], seconds));
                direct
                    .filter(|(code, _)| shares_lines(code, source))
                    .for_each(|(code, seconds)| add_lines(code, seconds, lines));
                excerpt::add(rows.profile, source, lines, excerpt::MAX_NEST_LINES, &mut row);
            }
            document.nests.push(row);
        }
    }
}

/// Adds a part's lines, with their times scaled to the part's.
fn add_lines(part: &Code, seconds: f64, lines: &mut BTreeMap<u32, LineWork>) {
    let own = || part.source.iter().flat_map(|source| &source.lines);
    let factor = seconds
        / own().map(|(_, work)| work.cpu_seconds).sum::<f64>().max(f64::MIN_POSITIVE.sqrt());
    own().for_each(|(&line, &work)| {
        *lines.entry(line).or_default() +=
            LineWork { cpu_seconds: factor * work.cpu_seconds, ..work }
    });
}

fn add_remainder_verdict(parts: Vec<&Row>, nest: &mut Row) {
    let mut verdicts = parts.into_iter().flat_map(|part| &part.verdicts);
    if let Some(remainder) = verdicts.find(|verdict| verdict.kind == VerdictKind::Remainder) {
        nest.verdicts
            .retain(|it| it.kind != VerdictKind::Scalar && it.kind != VerdictKind::Remainder);
        nest.verdicts.push(remainder.clone());
    }
}
