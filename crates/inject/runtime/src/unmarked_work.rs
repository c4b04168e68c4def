//! Detects work that other threads do during a per-thread region, outside any region of their own.
//!
//! This happens when one thread marks a call into a threaded library.

use eaves_shared_counts::{Region, Thread};
use eaves_sys::sys;

use crate::context::Context;

/// Larger processes are not checked, because each check visits every thread that the process has
/// had.
const MAX_THREADS: u64 = 2048;
/// The half of [`Thread::marks`] that counts the thread's open regions.
const OPEN_REGIONS: u64 = u32::MAX as u64;

/// Whether to check this call. Native runs check only the first, because a check takes system
/// calls. Instrumented runs check calls 1, 2, 4, 8 and so on.
#[inline(always)]
pub fn is_due(context: &Context, region: Region<'_>) -> bool {
    let calls = region.calls();
    calls == 0
        || calls & calls.wrapping_add(1) == 0 && !context.shared_counts.slots().exact.is_empty()
}

fn others<'a>(context: &Context, own: &'a Thread) -> impl Iterator<Item = &'static Thread> + 'a {
    context
        .shared_counts
        .threads(context.process)
        .flatten()
        .filter(move |&thread| !core::ptr::eq(thread, own))
}

fn others_marks(context: &Context, own: &Thread) -> Option<u64> {
    let marks = others(context, own).map(|thread| thread.marks.acquire());
    (context.process.thread_count.get() <= MAX_THREADS).then(|| marks.fold(0, u64::wrapping_add))
}

/// Returns the work so far of this thread, and that of the others.
fn work(context: &Context, own: &Thread) -> Option<[u64; 2]> {
    if context.shared_counts.slots().exact.is_empty() {
        let own = sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)?;
        return Some([own, sys::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID)?.saturating_sub(own)]);
    }
    let wanted = context.shared_counts.header().work.get();
    let of = |thread: &Thread| {
        let counters =
            thread.counters.iter().enumerate().filter(|(position, _)| wanted >> position & 1 != 0);
        counters.map(|(_, counter)| counter.get()).fold(0, u64::wrapping_add)
    };
    Some([
        of(own),
        others(context, own)
            .filter(|thread| thread.marks.get() & OPEN_REGIONS == 0)
            .map(of)
            .fold(0, u64::wrapping_add),
    ])
}

#[cold]
pub fn begin(context: &Context, own: &Thread, region: Region<'_>) {
    // The marker calls are read before the work here, and after it in `end`, so that they enclose
    // it.
    let at_start = others_marks(context, own)
        .and_then(|marks| work(context, own).map(|[own, others]| [own, others, marks]));
    region
        .head
        .watch
        .iter()
        .zip(at_start.unwrap_or([u64::MAX; 3]))
        .for_each(|(word, value)| word.set(value));
}

#[cold]
pub fn end(context: &Context, own: &Thread, region: Region<'_>) {
    let [own_before, others_before, marks] = region.head.watch.each_ref().map(|word| word.get());
    // If another thread called a marker meanwhile, its work may be in a region of its own. A native
    // run also cannot separate the work of a thread that has a region open.
    let comparable = marks & OPEN_REGIONS == 0
        || marks != u64::MAX && !context.shared_counts.slots().exact.is_empty();
    if comparable
        && let Some([own_now, others_now]) = work(context, own)
        && others_marks(context, own) == Some(marks)
    {
        region.head.own_work.add(own_now.saturating_sub(own_before));
        region.head.others_work.add(others_now.saturating_sub(others_before));
    }
}
