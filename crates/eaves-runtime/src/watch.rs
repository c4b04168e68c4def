//! Notices a per-thread region during which other threads did work that no region of theirs holds,
//! as when one thread marks a call into a threaded library.

use eaves_ledger::{Region, Thread, sys};

use crate::instance::Instance;

/// Each look visits every thread that the process has had.
const MAX_THREADS: u64 = 2048;
const OPEN_REGIONS: u64 = u32::MAX as u64;

/// Native runs watch only the first call, because a look takes system calls. Instrumented runs
/// watch calls 1, 2, 4, 8 and so on.
#[inline(always)]
pub fn is_due(instance: &Instance, region: Region<'_>) -> bool {
    let calls = region.calls();
    calls == 0 || calls & calls.wrapping_add(1) == 0 && !instance.ledger.slots().exact.is_empty()
}

/// This thread's work, the others' work, and the others' marks.
fn look(instance: &Instance, own: &Thread) -> Option<[u64; 3]> {
    if instance.process.thread_count.get() > MAX_THREADS {
        return None;
    }
    let others = || {
        instance
            .ledger
            .threads(instance.process)
            .flatten()
            .filter(|&thread| !core::ptr::eq(thread, own))
    };
    let marks = others().map(|thread| thread.marks.get()).fold(0, u64::wrapping_add);
    if instance.ledger.slots().exact.is_empty() {
        let own = sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)?;
        return Some([
            own,
            sys::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID)?.saturating_sub(own),
            marks,
        ]);
    }
    let wanted = instance.ledger.header().work.get();
    let work = |thread: &Thread| {
        let counters =
            thread.counters.iter().enumerate().filter(|(position, _)| wanted >> position & 1 != 0);
        counters.map(|(_, counter)| counter.get()).fold(0, u64::wrapping_add)
    };
    Some([work(own), others().map(work).fold(0, u64::wrapping_add), marks])
}

#[cold]
pub fn begin(instance: &Instance, own: &Thread, region: Region<'_>) {
    let seen = look(instance, own).unwrap_or([u64::MAX; 3]);
    region.head.watch.iter().zip(seen).for_each(|(word, value)| word.set(value));
}

#[cold]
pub fn end(instance: &Instance, own: &Thread, region: Region<'_>) {
    let [own_before, others_before, marks_before] =
        region.head.watch.each_ref().map(|word| word.get());
    // If another thread was marking meanwhile, its work may well be in a region of its own.
    if let Some([own, others, marks]) = look(instance, own)
        && marks == marks_before
        && marks & OPEN_REGIONS == 0
    {
        region.head.own_work.add(own.saturating_sub(own_before));
        region.head.others_work.add(others.saturating_sub(others_before));
    }
}
