//! Notices a per-thread region during which other threads did work that no region of theirs holds,
//! as when one thread marks a call into a threaded library.

use eaves_shared_counts::{Region, Thread};
use eaves_sys::sys;

use crate::instance::Instance;

/// Each look visits every thread that the process has had.
const MAX_THREADS: u64 = 2048;
const OPEN_REGIONS: u64 = u32::MAX as u64;

/// Native runs watch only the first call, because a look takes system calls. Instrumented runs
/// watch calls 1, 2, 4, 8 and so on.
#[inline(always)]
pub fn is_due(instance: &Instance, region: Region<'_>) -> bool {
    let calls = region.calls();
    calls == 0
        || calls & calls.wrapping_add(1) == 0 && !instance.shared_counts.slots().exact.is_empty()
}

fn others<'a>(instance: &Instance, own: &'a Thread) -> impl Iterator<Item = &'static Thread> + 'a {
    instance
        .shared_counts
        .threads(instance.process)
        .flatten()
        .filter(move |&thread| !core::ptr::eq(thread, own))
}

fn others_marks(instance: &Instance, own: &Thread) -> Option<u64> {
    let marks = others(instance, own).map(|thread| thread.marks.acquire());
    (instance.process.thread_count.get() <= MAX_THREADS).then(|| marks.fold(0, u64::wrapping_add))
}

/// This thread's work, and the others'.
fn work(instance: &Instance, own: &Thread) -> Option<[u64; 2]> {
    if instance.shared_counts.slots().exact.is_empty() {
        let own = sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)?;
        return Some([own, sys::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID)?.saturating_sub(own)]);
    }
    let wanted = instance.shared_counts.header().work.get();
    let of = |thread: &Thread| {
        let counters =
            thread.counters.iter().enumerate().filter(|(position, _)| wanted >> position & 1 != 0);
        counters.map(|(_, counter)| counter.acquire()).fold(0, u64::wrapping_add)
    };
    Some([
        of(own),
        others(instance, own)
            .filter(|thread| thread.marks.get() & OPEN_REGIONS == 0)
            .map(of)
            .fold(0, u64::wrapping_add),
    ])
}

#[cold]
pub fn begin(instance: &Instance, own: &Thread, region: Region<'_>) {
    // The marks are read before the work here, and after it in `end`, so that they enclose it.
    let look = others_marks(instance, own)
        .and_then(|marks| work(instance, own).map(|[own, others]| [own, others, marks]));
    region
        .head
        .watch
        .iter()
        .zip(look.unwrap_or([u64::MAX; 3]))
        .for_each(|(word, value)| word.set(value));
}

#[cold]
pub fn end(instance: &Instance, own: &Thread, region: Region<'_>) {
    let [own_before, others_before, marks] = region.head.watch.each_ref().map(|word| word.get());
    // If another thread was marking meanwhile, its work may well be in a region of its own.
    // Natively, neither can the work of one with an open region be told from the rest.
    let comparable = marks & OPEN_REGIONS == 0
        || marks != u64::MAX && !instance.shared_counts.slots().exact.is_empty();
    if comparable
        && let Some([own_now, others_now]) = work(instance, own)
        && others_marks(instance, own) == Some(marks)
    {
        region.head.own_work.add(own_now.saturating_sub(own_before));
        region.head.others_work.add(others_now.saturating_sub(others_before));
    }
}
