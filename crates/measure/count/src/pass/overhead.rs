//! Takes what instrumentation has cost out of a region's times.
//!
//! Each thread has a least and a greatest delay. A time loses the middle of that range, and is
//! unavailable if the range is too wide.

use std::ops::Add;

use eaves_result::stat::Scope;
use eaves_result::{Figure, Origin};
use eaves_shared_counts::{Counter, SharedCounts, Slots};

use super::add_time::ADD_SECONDS;
use super::raw_counts::RawCounts;
use crate::cause;
use crate::measurement::{Region, Thread};
use crate::plan::{PassPlan, Plan};

/// The processor overlaps most of the added work with the program's own. This range holds the share that
/// is left in the programs of `benchmarks/stat_cost.py`.
const EXPOSED_SHARE: Delay = Delay { least: 0.12, most: 0.52 };
/// Counting loads and stores adds several stores to a block, and those can saturate a tight loop's ports.
const EXPOSED_SHARE_WITH_ACCESSES: Delay = Delay { most: 0.8, ..EXPOSED_SHARE };
/// Entering the engine, and refilling the caches after it, take up to this share of the time in it.
const AFTERMATH_SHARE: f64 = 0.2;
/// A marker reads its clock and its counters apart, and the code between them may need translating.
const MARKER_SECONDS: f64 = 30e-6;
/// Translated code is aligned differently, which may make it faster or slower.
const LAYOUT_ERROR: f64 = 0.05;
const MAX_ERROR: f64 = 0.1;

/// By how many seconds instrumentation has lengthened a time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Delay {
    least: f64,
    most: f64,
}

/// A thread's own delay within its measured seconds.
#[derive(Debug, Clone, Copy)]
struct Slowed {
    seconds: f64,
    in_engine: Delay,
    in_code: Delay,
}

impl Add for Delay {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { least: self.least + other.least, most: self.most + other.most }
    }
}

impl Delay {
    fn middle(self) -> f64 {
        self.least.midpoint(self.most)
    }

    fn scaled(self, factor: f64) -> Self {
        Self { least: factor * self.least, most: factor * self.most }
    }

    fn taken_from(self, time: Figure) -> Figure {
        let Some(measured) = time.value() else { return time };
        let seconds = measured - self.middle();
        let error = ((self.most - self.least) / 2.0 / seconds).hypot(LAYOUT_ERROR);
        match seconds > 0.0 && error <= MAX_ERROR {
            true => Figure::new(seconds, Origin::Estimated).with_error(error),
            false => Figure::Unavailable(&cause::ENGINE_SLOWS),
        }
    }
}

impl Slowed {
    /// Returns `None` if the thread's overhead was not counted.
    fn of(raw: &RawCounts, slots: Slots, seconds_per_tick: f64) -> Option<Self> {
        let [ticks, work] = Counter::OVERHEAD.map(|counter| {
            let slot = slots.of_counter(counter)?;
            raw.why_missing(1 << slot).is_none().then_some(raw.counts[slot] as f64)
        });
        let (engine, added) = (ticks? * seconds_per_tick, work? * *ADD_SECONDS);
        let exposed = match slots.of_counter(Counter::Stores) {
            Some(_) => EXPOSED_SHARE_WITH_ACCESSES,
            None => EXPOSED_SHARE,
        };
        let misread = engine.min(MARKER_SECONDS);
        Some(Self {
            seconds: raw.counts[Slots::TICKS] as f64 * seconds_per_tick,
            in_engine: Delay {
                least: engine - misread,
                most: (1.0 + AFTERMATH_SHARE) * engine + misread,
            },
            in_code: exposed.scaled(added),
        })
    }

    fn delay(&self) -> Delay {
        self.in_engine + self.in_code
    }
}

/// How long one thread can have been held up by others, which each have seconds and a delay within them.
struct Waits(Vec<(f64, f64)>);

impl Waits {
    fn of(threads: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let mut threads = Vec::from_iter(threads);
        threads.sort_by(|(a, delay_a), (b, delay_b)| (delay_b / b).total_cmp(&(delay_a / a)));
        let sums = threads.into_iter().scan((0.0, 0.0), |sums, (seconds, delay)| {
            *sums = (sums.0 + seconds, sums.1 + delay);
            Some(*sums)
        });
        Self(std::iter::once((0.0, 0.0)).chain(sums).collect())
    }

    /// The delay of a span that was spent waiting for the most slowed threads, one after another.
    fn within(&self, seconds: f64) -> f64 {
        let next = self.0.partition_point(|&(sum, _)| sum <= seconds).max(1);
        let (start, delay) = self.0[next - 1];
        let rest = |&(end, all): &(f64, f64)| (all - delay) * (seconds - start) / (end - start);
        delay + self.0.get(next).map_or(0.0, rest)
    }
}

/// The likely CPU time by which all translated code was slower than the original.
pub fn added_seconds(shared_counts: SharedCounts<'_>, slots: Slots) -> f64 {
    let Some(position) = slots.exact.position(Counter::AddedWork) else { return 0.0 };
    let threads = shared_counts.processes().flatten().flat_map(|it| shared_counts.threads(it));
    let work: f64 = threads.flatten().map(|thread| thread.counters[position].get() as f64).sum();
    EXPOSED_SHARE.middle() * work * *ADD_SECONDS
}

/// `raws` has the counts of the region's threads, in their order.
pub fn take_out<'a>(
    pass: &PassPlan<'_>,
    seconds_per_tick: f64,
    raws: impl Iterator<Item = &'a RawCounts>,
    region: &mut Region,
) {
    if !pass.is_instrumented() {
        return;
    }
    let plan = pass.plan;
    let threads = raws.map(|raw| Slowed::of(raw, pass.slots, seconds_per_tick));
    match threads.collect::<Option<Vec<_>>>() {
        Some(threads) => correct(plan, &threads, region),
        None => {
            let cause =
                if plan.simulates() { &cause::SIMULATION_SLOWS } else { &cause::ENGINE_SLOWS };
            let rows = region.threads.iter_mut().map(|thread| &mut thread.figures);
            for figures in rows.chain([&mut region.total]) {
                plan.time_columns().for_each(|column| figures[column] = Figure::Unavailable(cause));
            }
            region.presence = None;
        }
    }
}

fn correct(plan: &Plan, threads: &[Slowed], region: &mut Region) {
    // Main threads often sleep while another thread or process starts, so their time in the engine adds up.
    let is_main = |row: &Thread| row.pid == row.tid && region.scope != Scope::Thread;
    let rows = || region.threads.iter().zip(threads);
    let in_turn: f64 =
        rows().filter(|(row, _)| is_main(row)).map(|(_, it)| it.in_engine.most).sum();
    let waits = Waits::of(rows().map(|(row, it)| {
        (it.seconds, if is_main(row) { it.in_code.most } else { it.delay().most })
    }));
    let with_waiting = |Delay { least, most }, seconds| Delay {
        least,
        most: most.max(in_turn + waits.within(seconds)),
    };
    let elapsed: Vec<Delay> =
        threads.iter().map(|it| with_waiting(it.delay(), it.seconds)).collect();
    for (index, row) in region.threads.iter_mut().enumerate() {
        for column in plan.time_columns() {
            let delay = if plan.is_time(column) { elapsed[index] } else { threads[index].delay() };
            row.figures[column] = delay.taken_from(row.figures[column]);
        }
    }

    let own = || threads.iter().map(Slowed::delay);
    let left = |index: usize| threads[index].seconds - elapsed[index].middle();
    let slowest = (0..threads.len()).max_by(|&a, &b| left(a).total_cmp(&left(b))).unwrap_or(0);
    let all_seconds: f64 = threads.iter().map(|thread| thread.seconds).sum();
    for column in plan.time_columns() {
        let total = region.total[column];
        let Some(seconds) = total.value() else { continue };
        region.total[column] = match (plan.is_time(column), region.scope) {
            (false, _) => own().fold(Delay::default(), Delay::add).taken_from(total),
            (true, Scope::Thread) if column == Plan::SECONDS => {
                region.threads[slowest].figures[column]
            }
            (true, Scope::Thread) => {
                let sum = elapsed.iter().copied().fold(Delay::default(), Delay::add);
                sum.scaled(seconds / all_seconds).taken_from(total).max(region.total[Plan::SECONDS])
            }
            (true, _) => {
                let least = own().map(|it| it.least).fold(0.0, f64::max);
                with_waiting(Delay { least, most: 0.0 }, seconds).taken_from(total)
            }
        };
    }
    let active = region.total[plan.rate_time()].value();
    region.presence = region.presence.take().zip(active).map(|(mut presence, active)| {
        presence.time = active;
        presence
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(seconds: f64) -> Figure {
        Figure::new(seconds, Origin::Perturbed)
    }

    #[test]
    fn a_time_loses_the_middle_of_its_delay_unless_that_is_too_uncertain() {
        let time = Delay { least: 3.5, most: 4.5 }.taken_from(measured(14.0));
        assert_eq!((time.value(), time.origin()), (Some(10.0), Origin::Estimated));
        assert!((time.error().unwrap() - 0.05 * 2f64.sqrt()).abs() < 1e-6);
        for delay in [Delay { least: 3.0, most: 5.0 }, Delay { least: 15.0, most: 15.0 }] {
            assert_eq!(delay.taken_from(measured(14.0)).cause(), Some(&cause::ENGINE_SLOWS));
        }
    }

    #[test]
    fn delays_add_up_for_threads_in_turn_and_not_for_threads_at_once() {
        assert_eq!(Waits::of([(8.0, 0.5); 64]).within(8.0), 0.5);
        assert_eq!(Waits::of([(2.0, 0.5); 4]).within(9.0), 2.0);
        // A brief thread that was mostly translated holds the others up for no longer than it lives.
        assert_eq!(Waits::of([(8.0, 1.0), (1.0, 0.75)]).within(5.0), 0.75 + 0.5);
    }
}
