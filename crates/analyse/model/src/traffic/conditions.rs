//! Lists a nest's layer conditions: the cache that each needs, the size at which it breaks, and the
//! block size that restores it.

use std::collections::HashMap;

use eaves_ecm::Processor;
use eaves_result::Level;
use eaves_source::Nest;
use schemars::JsonSchema;
use serde::Serialize;

use super::conflicts::CacheSets;
use super::footprint::{AccessPattern, Reuse};

/// A condition that saves a smaller fraction of the traffic than this is not reported.
const MIN_GAIN: f64 = 0.03;
const LARGEST_SIZE: i64 = 1 << 40;
/// The number of a nest's sizes for which a limit is searched.
const MAX_VARIED: usize = 4;

/// A reuse of data, and whether each cache is large enough for it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LayerCondition {
    /// The variable of the loop along which data is reused. It is absent for the whole data set.
    pub along: Option<String>,
    /// The reuse distance, in iterations of that loop.
    pub distance: Option<u64>,
    /// The cache lines that are loaded and written back per unit of work if the condition holds.
    pub lines: f64,
    pub levels: Vec<ConditionInLevel>,
}

/// The state of a layer condition in one cache.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ConditionInLevel {
    pub level: Level,
    pub holds: bool,
    /// Whether the data would fit, but a stride maps it to so few sets that it has conflict misses.
    pub is_crowded: bool,
    /// The bytes that all the threads that share the cache need together.
    pub needed_bytes: f64,
    pub capacity_bytes: f64,
    /// For each size, the largest value at which the condition holds if the other sizes stay the same.
    pub holds_up_to: Vec<SizeLimit>,
    /// If the condition is broken, the largest block size of a loop that would restore it.
    pub block: Option<SizeLimit>,
}

/// The largest value of a size, or of the block size of a loop variable.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SizeLimit {
    pub name: String,
    pub value: i64,
}

/// Returns the nest with one size changed.
pub type Rebuild<'a> = &'a dyn Fn(&str, i64) -> Option<Nest>;

/// The cache that a reuse needs at one value of a size.
#[derive(Clone, Copy)]
struct Requirement {
    value: i64,
    bytes: f64,
}

/// Lists the conditions that change the traffic noticeably. It searches for the limits of `sizes`.
pub fn conditions(
    nest: &Nest,
    processor: &Processor,
    cores: u32,
    unit: u32,
    sizes: &[(String, i64)],
    rebuild: Rebuild,
) -> Vec<LayerCondition> {
    let pattern_of = |nest: &Nest| AccessPattern::of(nest, processor.line_bytes).shared_by(cores);
    let (pattern, mut rebuilt) = (pattern_of(nest), HashMap::new());
    let lines = |reuse| {
        let (rates, _) = pattern.moved(reuse, 1, true);
        rates.total() * f64::from(unit)
    };
    let reuses = pattern.reuses();
    let (mut found, mut so_far) = (Vec::new(), lines(reuses[0]));
    for &reuse in &reuses[1..] {
        if lines(reuse) > so_far * (1.0 - MIN_GAIN) {
            continue;
        }
        so_far = lines(reuse);
        let in_level = |index: usize| {
            let (sharers, capacity_bytes) =
                (processor.sharers(index, cores), processor.capacity(index, cores));
            let needed_bytes = pattern.needs(reuse, sharers);
            let limit = |(name, value): &(String, i64)| {
                let needs = |value: i64| {
                    let build = || {
                        rebuild(name, value)
                            .filter(|it| it.loops.len() == nest.loops.len())
                            .map(|it| pattern_of(&it))
                    };
                    Some(
                        rebuilt
                            .entry((name.clone(), value))
                            .or_insert_with(build)
                            .as_ref()?
                            .needs(reuse, sharers),
                    )
                };
                Some(SizeLimit {
                    name: name.clone(),
                    value: largest_fitting(
                        Requirement { value: *value, bytes: needed_bytes },
                        capacity_bytes,
                        needs,
                    )?,
                })
            };
            let holds = needed_bytes <= capacity_bytes;
            ConditionInLevel {
                level: processor.level(index),
                holds,
                is_crowded: holds
                    && processor.caches[index].ways.is_some_and(|ways| {
                        let sets = CacheSets { capacity: capacity_bytes, ways, sharers };
                        pattern.conflict_fractions(reuse, sets).iter().any(|&lost| lost > MIN_GAIN)
                    }),
                needed_bytes,
                capacity_bytes,
                holds_up_to: sizes.iter().take(MAX_VARIED).filter_map(limit).collect(),
                block: if holds {
                    None
                } else {
                    block(nest, &pattern, reuse, sharers, capacity_bytes)
                },
            }
        };
        let window = if let Reuse::Along(window) = reuse { Some(window) } else { None };
        found.push(LayerCondition {
            along: window.map(|window| nest.loops[window.depth].variable.clone()),
            distance: window.map(|window| window.trips as u64),
            lines: so_far,
            levels: (0..processor.caches.len()).map(in_level).collect(),
        });
    }
    found
}

/// Finds the outermost loop inside the reuse loop whose blocking restores the condition.
fn block(
    nest: &Nest,
    pattern: &AccessPattern,
    reuse: Reuse,
    sharers: u32,
    capacity: f64,
) -> Option<SizeLimit> {
    let Reuse::Along(window) = reuse else { return None };
    let is_over_blocks = |depth: usize| {
        nest.loops[depth].step.abs() > 1
            && nest.loops[depth + 1..].iter().any(|it| it.depends_on(depth))
    };
    (window.depth + 1..pattern.trips.len()).filter(|&depth| !is_over_blocks(depth)).find_map(
        |depth| {
            let mut blocked = pattern.clone();
            // A block may start anywhere in a line, and so reach into one more.
            let strides = pattern
                .groups
                .iter()
                .map(|group| group.strides[depth])
                .filter(|&stride| stride > 0);
            let overhang = (pattern.line - 1) / strides.min().unwrap_or(pattern.line);
            let needs = |trips: i64| {
                blocked.trips[depth] = (trips + overhang) as f64;
                Some(blocked.needs(reuse, sharers))
            };
            let now = Requirement {
                value: pattern.trips[depth].ceil() as i64,
                bytes: pattern.needs(reuse, sharers),
            };
            let trips = largest_fitting(now, capacity, needs).filter(|&trips| trips >= 4)?;
            Some(SizeLimit {
                name: nest.loops[depth].variable.clone(),
                value: trips.saturating_mul(nest.loops[depth].step.abs()),
            })
        },
    )
}

/// Finds the largest value whose footprint fits the capacity. A footprint grows roughly as a power of
/// the value, so a few secant steps on the logarithms find it. Returns `None` if the value has no effect.
fn largest_fitting(
    now: Requirement,
    capacity: f64,
    mut needs: impl FnMut(i64) -> Option<f64>,
) -> Option<i64> {
    let (mut fits, mut fails, mut has_fit) = (0, LARGEST_SIZE, false);
    let (mut earlier, mut latest) = (now, now);
    let (mut tried, mut needed) = (now.value, Some(now.bytes));
    for round in 0.. {
        // If there is no nest for a value, the value is too small for its loops to run, or too large.
        match (tried, needed) {
            (value, Some(need)) if need <= capacity => (fits, has_fit) = (value.max(fits), true),
            (value, None) if value < now.value => (fits, has_fit) = (value, false),
            (value, None) if fails == LARGEST_SIZE && value > 1 << 20 => return None,
            (value, _) => fails = value.min(fails),
        }
        if fails - fits <= 1 {
            break;
        }
        let power =
            (latest.bytes / earlier.bytes).ln() / (latest.value as f64 / earlier.value as f64).ln();
        let guess = match round {
            0 if has_fit => 2.0 * now.value as f64,
            0 => now.value as f64 / 2.0,
            1 if needed.is_some() && power < 0.01 && has_fit => return None,
            1..12 if needed.is_some() && power > 0.01 => {
                latest.value as f64 * (capacity / latest.bytes).powf(1.0 / power)
            }
            _ => (fits.max(1) as f64 * fails as f64).sqrt(),
        };
        tried = (guess as i64).clamp(fits + 1, fails - 1);
        needed = needs(tried);
        if let Some(bytes) = needed {
            (earlier, latest) = (latest, Requirement { value: tried, bytes });
        }
    }
    (has_fit && fails < LARGEST_SIZE && needs(fails).is_some()).then_some(fits)
}
