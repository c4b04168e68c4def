//! The layer conditions that matter: what each needs, where it breaks, and what restores it.

use std::collections::HashMap;

use eaves_result::Level;
use eaves_source::Nest;
use serde::Serialize;

use super::analytic::Reuse;
use super::crowding::Sets;
use super::footprint::Shape;
use crate::Processor;

/// A condition that saves less of the traffic than this is not worth a line.
const LEAST_GAIN: f64 = 0.03;
const LARGEST_SIZE: i64 = 1 << 40;
/// How many of a nest's sizes are varied.
const MAX_VARIED: usize = 4;

#[derive(Debug, Clone, Serialize)]
pub struct Condition {
    /// The variable of the loop along which data is used again. `None` for the whole data set.
    pub along: Option<String>,
    /// After how many iterations of that loop.
    pub distance: Option<u64>,
    /// Loaded and written back where it holds.
    pub lines: f64,
    pub levels: Vec<InLevel>,
}

#[derive(Debug, Clone, Serialize)]
pub struct InLevel {
    pub level: Level,
    pub holds: bool,
    /// It holds by its size, but a stride reaches so few sets that lines are lost.
    pub is_crowded: bool,
    /// Of all the threads that share the cache.
    pub needed_bytes: f64,
    pub capacity_bytes: f64,
    /// For each size, the largest value at which it holds while the others stay as they are.
    pub holds_up_to: Vec<Limit>,
    /// Where it is broken, the largest block of a loop with which it would hold.
    pub block: Option<Limit>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Limit {
    pub name: String,
    pub value: i64,
}

/// Gives the nest with one size changed.
pub type Rebuild<'a> = &'a dyn Fn(&str, i64) -> Option<Nest>;

/// `sizes` are those worth varying.
pub fn conditions(
    nest: &Nest,
    processor: &Processor,
    cores: u32,
    unit: u32,
    sizes: &[(String, i64)],
    rebuild: Rebuild,
) -> Vec<Condition> {
    let shape_of = |nest: &Nest| Shape::of(nest, processor.line_bytes).shared_by(cores);
    let (shape, mut rebuilt) = (shape_of(nest), HashMap::new());
    let lines = |reuse| shape.moved(reuse, 1, true).0.iter().sum::<f64>() * f64::from(unit);
    let reuses = shape.reuses();
    let (mut found, mut so_far) = (Vec::new(), lines(reuses[0]));
    for &reuse in &reuses[1..] {
        if lines(reuse) > so_far * (1.0 - LEAST_GAIN) {
            continue;
        }
        so_far = lines(reuse);
        let in_level = |index: usize| {
            let (sharers, capacity_bytes) =
                (processor.sharers(index, cores), processor.capacity(index, cores));
            let needed_bytes = shape.needs(reuse, sharers);
            let limit = |(name, value): &(String, i64)| {
                let needs = |value: i64| {
                    let build = || {
                        rebuild(name, value)
                            .filter(|it| it.loops.len() == nest.loops.len())
                            .map(|it| shape_of(&it))
                    };
                    Some(
                        rebuilt
                            .entry((name.clone(), value))
                            .or_insert_with(build)
                            .as_ref()?
                            .needs(reuse, sharers),
                    )
                };
                Some(Limit {
                    name: name.clone(),
                    value: largest_fitting((*value, needed_bytes), capacity_bytes, needs)?,
                })
            };
            let holds = needed_bytes <= capacity_bytes;
            InLevel {
                level: processor.level(index),
                holds,
                is_crowded: holds
                    && processor.caches[index].ways.is_some_and(|ways| {
                        let sets = Sets { capacity: capacity_bytes, ways, sharers };
                        shape.crowding(reuse, sets).iter().any(|&lost| lost > LEAST_GAIN)
                    }),
                needed_bytes,
                capacity_bytes,
                holds_up_to: sizes.iter().take(MAX_VARIED).filter_map(limit).collect(),
                block: if holds {
                    None
                } else {
                    block(nest, &shape, reuse, sharers, capacity_bytes)
                },
            }
        };
        let window = if let Reuse::Along(window) = reuse { Some(window) } else { None };
        found.push(Condition {
            along: window.map(|window| nest.loops[window.depth].variable.clone()),
            distance: window.map(|window| window.trips as u64),
            lines: so_far,
            levels: (0..processor.caches.len()).map(in_level).collect(),
        });
    }
    found
}

/// The outermost loop within the reuse's own that can be cut short enough.
fn block(nest: &Nest, shape: &Shape, reuse: Reuse, sharers: u32, capacity: f64) -> Option<Limit> {
    let Reuse::Along(window) = reuse else { return None };
    let is_over_blocks = |depth: usize| {
        nest.loops[depth].step.abs() > 1
            && nest.loops[depth + 1..].iter().any(|it| it.depends_on(depth))
    };
    (window.depth + 1..shape.trips.len()).filter(|&depth| !is_over_blocks(depth)).find_map(
        |depth| {
            let mut blocked = shape.clone();
            // A block may start anywhere in a line, and so reach into one more.
            let strides =
                shape.groups.iter().map(|group| group.strides[depth]).filter(|&stride| stride > 0);
            let spill = (shape.line - 1) / strides.min().unwrap_or(shape.line);
            let needs = |trips: i64| {
                blocked.trips[depth] = (trips + spill) as f64;
                Some(blocked.needs(reuse, sharers))
            };
            let now = (shape.trips[depth].ceil() as i64, shape.needs(reuse, sharers));
            let trips = largest_fitting(now, capacity, needs).filter(|&trips| trips >= 4)?;
            Some(Limit {
                name: nest.loops[depth].variable.clone(),
                value: trips.saturating_mul(nest.loops[depth].step.abs()),
            })
        },
    )
}

/// The largest value whose need is within the capacity. Needs grow about like a power of the value,
/// so a few secant steps on their logarithms find it. `None` if the value makes no difference.
fn largest_fitting(
    now: (i64, f64),
    capacity: f64,
    mut needs: impl FnMut(i64) -> Option<f64>,
) -> Option<i64> {
    let (mut fits, mut fails, mut fits_truly) = (0, LARGEST_SIZE, false);
    let (mut earlier, mut latest, mut tried) = (now, now, (now.0, Some(now.1)));
    for round in 0.. {
        // Where there is no such nest, the value is too small for its loops to run, or too large.
        match tried {
            (value, Some(need)) if need <= capacity => (fits, fits_truly) = (value.max(fits), true),
            (value, None) if value < now.0 => (fits, fits_truly) = (value, false),
            (value, None) if fails == LARGEST_SIZE && value > 1 << 20 => return None,
            (value, _) => fails = value.min(fails),
        }
        if fails - fits <= 1 {
            break;
        }
        let power = (latest.1 / earlier.1).ln() / (latest.0 as f64 / earlier.0 as f64).ln();
        let guess = match round {
            0 if fits_truly => 2.0 * now.0 as f64,
            0 => now.0 as f64 / 2.0,
            1 if tried.1.is_some() && power < 0.01 && fits_truly => return None,
            1..12 if tried.1.is_some() && power > 0.01 => {
                latest.0 as f64 * (capacity / latest.1).powf(1.0 / power)
            }
            _ => (fits.max(1) as f64 * fails as f64).sqrt(),
        };
        let value = (guess as i64).clamp(fits + 1, fails - 1);
        tried = (value, needs(value));
        if let Some(need) = tried.1 {
            (earlier, latest) = (latest, (value, need));
        }
    }
    (fits_truly && fails < LARGEST_SIZE && needs(fails).is_some()).then_some(fits)
}
