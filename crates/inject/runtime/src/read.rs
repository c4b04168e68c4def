//! `eaves_read`: a program's view of its own regions.

use eaves_shared_counts::{Reading, Region, Slots};
use eaves_sys::clock;

use crate::instance::Instance;
use crate::name::Name;
use crate::thread::Marks;

/// The codes in `eaves.h`.
#[derive(Clone, Copy)]
pub enum Refusal {
    NoRegion = 2,
    Unavailable = 3,
}

pub fn quantity(marks: &Marks, name: Name<'_>, quantity: &[u8]) -> Result<f64, Refusal> {
    let instance = marks.instance;
    if let Some(region) = marks.find(name) {
        return of_part(instance, region, quantity).ok_or(Refusal::Unavailable);
    }
    // As in the report: calls and time are the largest of the threads', and counts add up.
    let is_count = !matches!(quantity, b"calls" | b"seconds" | b"active_seconds" | b"call_seconds");
    let mut total = (!is_count || instance.process.knows_all_threads.get() != 0).then_some(0.0f64);
    let add = |part: Region<'_>| {
        let both = total
            .filter(|_| !is_count || part.head.others_work.get() == 0)
            .zip(of_part(instance, part, quantity));
        total = both.map(|(total, value)| if is_count { total + value } else { total.max(value) });
    };
    instance.process_wide.for_each_part(name, add).ok_or(Refusal::NoRegion)?;
    total.ok_or(Refusal::Unavailable)
}

fn of_part(instance: &Instance, region: Region<'_>, quantity: &[u8]) -> Option<f64> {
    let (header, totals) = (instance.shared_counts.header(), region.totals()?);
    match quantity {
        b"calls" => Some(totals.calls as f64),
        b"seconds" | b"active_seconds" | b"call_seconds" => {
            let tick = clock::seconds_per_tick(
                header.fast_clock.get() != 0,
                header.epoch.each_ref().map(|word| word.get()),
            );
            Some(totals.counts[Slots::TICKS] as f64 * tick)
        }
        _ => {
            let (unread, events) =
                (region.head.unread.get(), instance.shared_counts.slots().pmu_range());
            if let Some(recipe) = header.event_recipe(quantity) {
                let layout = instance
                    .shared_counts
                    .events()
                    .filter(|_| unread & Slots::set_of(events.clone()) == 0)?;
                return recipe.apply(&layout, &totals.counts[events]);
            }
            match header.recipe(quantity)?.apply(&totals.counts, unread) {
                Reading::Whole(value) => Some(value),
                Reading::Spoiled | Reading::Unread => None,
            }
        }
    }
}
