//! Reads a thread's groups of PMU events.
//!
//! eaves opens the events and passes their descriptors to the thread. It keeps its own copies, so
//! the thread's counts outlast an `exec`, a crash or `kill -9`.

use eaves_shared_counts::broker::{BrokerRequest, FIRST_DESCRIPTOR};
use eaves_shared_counts::events::{
    Layout, MAX_EVENT_SLOTS, MAX_SET_EVENTS, MAX_SETS, TIME_SLOTS, fill_from_read,
};
use eaves_shared_counts::{SharedCounts, Thread, Word};
use eaves_sys::sys::{self, Fd};
use syscalls::{Sysno, syscall};

use crate::broker;
use crate::context::FirstSeen;
use crate::user_page::UserPage;

/// The length of a mapping, which the kernel rounds up to one page.
const PAGE: usize = 1;

pub struct Events {
    layout: Layout,
    leaders: [Option<Fd>; MAX_SETS],
    /// Each event's mapped page, by slot. If the kernel refused one, its set is read by a system
    /// call.
    pages: [Option<*const UserPage>; MAX_EVENT_SLOTS],
}

impl Events {
    /// Asks eaves to count the calling thread. The descriptors come back only if markers need them.
    pub fn request(
        shared_counts: SharedCounts<'_>,
        record: &Thread,
        first_seen: FirstSeen,
    ) -> Option<Self> {
        let layout = shared_counts.events()?;
        let startup_ns = sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)
            .filter(|_| first_seen == FirstSeen::Cloned);
        let startup_ns = startup_ns.and_then(|time| time.try_into().ok()).unwrap_or(0);
        let mut received = broker::ask(shared_counts, BrokerRequest::Events, startup_ns, [&[]; 2])?
            .into_iter()
            .flatten();
        let mut events =
            Self { layout, leaders: [const { None }; MAX_SETS], pages: [None; MAX_EVENT_SLOTS] };
        for ((set, slots), leader) in layout.sets().zip(&mut events.leaders) {
            for page in &mut events.pages[slots][TIME_SLOTS..] {
                let descriptor = received.next()?;
                if set.user_reads {
                    *page = sys::map(PAGE, libc::PROT_READ, libc::MAP_SHARED, descriptor.0)
                        .map(|page| page.cast_const().cast());
                }
                leader.get_or_insert_with(|| move_to_high_number(descriptor));
            }
        }
        for (word, leader) in record.pmu_leaders.iter().zip(events.leaders.iter().flatten()) {
            word.publish(leader.0 as u64 + 1);
        }
        Some(events)
    }

    /// Fills the events' slots, or returns `None` if some could not be read.
    #[inline(always)]
    pub fn read(&self, sample: &[Word]) -> Option<()> {
        for ((_, slots), leader) in self.layout.sets().zip(&self.leaders) {
            let (pages, sample) = (&self.pages[slots.clone()][TIME_SLOTS..], &sample[slots]);
            read_in_user_space(pages, sample)
                .or_else(|| read_from_kernel(leader.as_ref()?.0, sample))?;
        }
        Some(())
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        for &page in self.pages.iter().flatten() {
            // SAFETY: `request` mapped the page, and nothing uses it after this.
            let _ = unsafe { syscall!(Sysno::munmap, page, PAGE) };
        }
    }
}

fn move_to_high_number(descriptor: Fd) -> Fd {
    // SAFETY: the descriptor is open, and the call takes no pointer.
    let moved =
        unsafe { syscall!(Sysno::fcntl, descriptor.0, libc::F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR) };
    moved.map_or(descriptor, |moved| Fd(moved as i32))
}

/// Returns `None` unless the set is scheduled on the PMU at this moment.
#[inline(always)]
fn read_in_user_space(pages: &[Option<*const UserPage>], sample: &[Word]) -> Option<()> {
    for (event, page) in pages.iter().enumerate() {
        // SAFETY: `request` mapped the page on this thread, and it stays mapped until the drop.
        let (count, times) = unsafe { UserPage::read((*page)?, event == 0) }?;
        if event == 0 {
            sample.iter().zip(times).for_each(|(slot, time)| slot.set(time));
        }
        sample[TIME_SLOTS + event].set(count);
    }
    Some(())
}

fn read_from_kernel(leader: i32, sample: &[Word]) -> Option<()> {
    let (mut words, mut slots) = ([0u64; 3 + MAX_SET_EVENTS], [0; TIME_SLOTS + MAX_SET_EVENTS]);
    // SAFETY: the kernel writes at most the buffer's size.
    let bytes =
        unsafe { syscall!(Sysno::read, leader, words.as_mut_ptr(), size_of_val(&words)) }.ok()?;
    fill_from_read(&words[..bytes / 8], &mut slots[..sample.len()])?;
    sample.iter().zip(slots).for_each(|(slot, count)| slot.set(count));
    Some(())
}

/// The descriptor of each set's group leader.
pub fn descriptors(thread: &Thread) -> impl Iterator<Item = i32> {
    thread.pmu_leaders.iter().map_while(|word| Some(word.acquire().checked_sub(1)? as i32))
}

/// Does what [`Events::read`] does, for any thread of this process.
pub fn read_other(shared_counts: SharedCounts<'_>, thread: &Thread, sample: &[Word]) -> Option<()> {
    let (layout, mut leaders) = (shared_counts.events()?, descriptors(thread));
    layout.sets().try_for_each(|(_, slots)| read_from_kernel(leaders.next()?, &sample[slots]))
}
