//! Quotes the source of a row, with what it did on each line.

use std::collections::BTreeMap;

use eaves_profile::{LineWork, Profile, SourceRange};
use eaves_result::Level;

use crate::document::{Row, SourceLine};
use crate::kinds::level_figure;

const CONTEXT_LINES: u32 = 2;
pub const MAX_LOOP_LINES: u32 = 48;
pub const MAX_NEST_LINES: u32 = 160;

/// Quotes a span, or of a long one the part with most time. The row must have its figures.
pub fn add(
    profile: &Profile,
    source: &SourceRange,
    work: &BTreeMap<u32, LineWork>,
    limit: u32,
    row: &mut Row,
) {
    let (start, end) = (
        source.span.start().saturating_sub(CONTEXT_LINES),
        source.span.end().saturating_add(CONTEXT_LINES),
    );
    let within = |first: u32| {
        work.range(first..=first.saturating_add(limit)).map(|(_, it)| it.cpu_seconds).sum::<f64>()
    };
    let starts = work
        .keys()
        .map(|line| line.saturating_sub(CONTEXT_LINES).min(end.saturating_sub(limit)).max(start));
    let first = starts
        .rev()
        .chain([start])
        .max_by(|&a, &b| within(a).total_cmp(&within(b)))
        .unwrap_or(start);
    let all_seconds: f64 = work.values().map(|it| it.cpu_seconds).sum();
    let [has_flops, has_misses] =
        ["flops", &level_figure(Level::Cache(2), "bytes")].map(|it| row.value(it).is_some());
    let quote = |line: u32| {
        let own = work.get(&line).copied().unwrap_or_default();
        let count = |count: f64, is_known: bool| (is_known && count >= 0.5).then(|| count.round());
        Some(SourceLine {
            time_share: (own.cpu_seconds > 0.0).then(|| 100.0 * own.cpu_seconds / all_seconds),
            flops: count(own.flops, has_flops),
            l1_misses: count(own.l1_misses, has_misses),
            ..line_of(profile, &source.file, line)?
        })
    };
    let lines = (first..=end.min(first.saturating_add(limit))).filter_map(quote).collect();
    row.place.iter_mut().zip([lines]).for_each(|(place, lines)| place.source = lines);
}

pub fn line_of(profile: &Profile, file: &str, line: u32) -> Option<SourceLine> {
    let text = profile.sources.get(file)?.get((line as usize).checked_sub(1)?)?.clone();
    Some(SourceLine { line, text, time_share: None, flops: None, l1_misses: None })
}
