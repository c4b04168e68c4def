//! Implements `eaves_read`, with which a program reads the totals of its own regions.

use eaves_shared_counts::{Counter, Reading, Region, Slots};
use eaves_sys::clock;

use crate::instance::Instance;
use crate::name::Name;
use crate::thread_regions::ThreadRegions;

/// The error codes of `eaves.h`.
#[derive(Clone, Copy)]
pub enum ReadError {
    NoRegion = 2,
    Unavailable = 3,
}

pub fn quantity(
    regions: &ThreadRegions,
    name: Name<'_>,
    quantity: &[u8],
) -> Result<f64, ReadError> {
    let instance = regions.instance;
    if let Some(region) = regions.find(name) {
        return value_in(instance, region, quantity).ok_or(ReadError::Unavailable);
    }
    // As in the report, calls and time are the maximum over the threads, and counts are summed.
    let is_count = !matches!(quantity, b"calls" | b"seconds" | b"active_seconds" | b"call_seconds");
    let mut total =
        (!is_count || instance.context.process.knows_all_threads.get() != 0).then_some(0.0f64);
    let add = |part: Region<'_>| {
        let both = total
            .filter(|_| !is_count || part.head.others_work.get() == 0)
            .zip(value_in(instance, part, quantity));
        total = both.map(|(total, value)| if is_count { total + value } else { total.max(value) });
    };
    instance.process_wide.for_each_part(name, add).ok_or(ReadError::NoRegion)?;
    total.ok_or(ReadError::Unavailable)
}

fn value_in(instance: &Instance, region: Region<'_>, quantity: &[u8]) -> Option<f64> {
    let (header, totals) = (instance.context.shared_counts.header(), region.totals()?);
    match quantity {
        b"calls" => Some(totals.calls as f64),
        b"seconds" | b"active_seconds" | b"call_seconds" => {
            let tick = clock::seconds_per_tick(
                header.fast_clock.get() != 0,
                header.epoch.each_ref().map(|word| word.get()),
            );
            let in_engine = instance.context.shared_counts.slots().of_counter(Counter::EngineTicks);
            let in_engine = in_engine.map_or(0, |slot| totals.counts[slot]);
            Some(totals.counts[Slots::TICKS].saturating_sub(in_engine) as f64 * tick)
        }
        _ => {
            let (unread, events) =
                (region.head.unread.get(), instance.context.shared_counts.slots().pmu_range());
            if let Some(recipe) = header.event_recipe(quantity) {
                let layout = instance
                    .context
                    .shared_counts
                    .events()
                    .filter(|_| unread & Slots::set_of(events.clone()) == 0)?;
                return recipe.apply(&layout, &totals.counts[events]);
            }
            match header.recipe(quantity)?.apply(&totals.counts, unread) {
                Reading::Complete(value) => Some(value),
                Reading::Incomplete | Reading::Unread => None,
            }
        }
    }
}
