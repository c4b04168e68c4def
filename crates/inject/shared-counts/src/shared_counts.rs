//! Allocates, links and finds the records in the shared counts.

use core::ffi::CStr;
use core::sync::atomic::AtomicU64;

use eaves_sys::sys;

use crate::events::Layout;
use crate::records::{Link, Record};
use crate::{Header, Incident, Process, Slots, Thread, Word, segments};

/// "eaves" and the layout's version. Both sides come from one build, so a mismatch is simply
/// refused.
const MAGIC: u64 = u64::from_le_bytes(*b"eaves\0\0\x01");

pub(crate) const LINE_WORDS: u64 = 8;
const PAGE_WORDS: u64 = 512;

pub(crate) const fn words_of<T>() -> usize {
    size_of::<T>() / size_of::<Word>()
}

static SEGMENTS: segments::Segments = segments::Segments::unmapped();

/// A handle to the shared memory that holds a run's counts.
#[derive(Clone, Copy)]
pub struct SharedCounts<'a> {
    /// In eaves this is all of the memory, and in the program the first of its [`segments`].
    words: &'a [Word],
    capacity: u64,
    /// A private copy, so that damage to the header cannot change the size of records.
    slots: Slots,
}

impl SharedCounts<'static> {
    /// Maps the shared counts at `address`, which is its token in hexadecimal, a colon, and its path.
    pub fn attach(address: &CStr) -> Option<Self> {
        let file = sys::open_identified(address, MAGIC)?;
        // The lock lets eaves see that a process is left, even one that has not run since its
        // `fork`.
        file.lock_shared();
        let capacity = file.bytes()? / size_of::<Word>();
        let first = file.map(segments::FIRST_WORDS as usize * size_of::<Word>())?;
        let first = Self::over(&first[..capacity.min(first.len())], Slots::default())?;
        SEGMENTS.adopt(first.words, capacity as u64);
        Some(Self { capacity: capacity as u64, slots: first.header().slots(), ..first })
    }

    /// # Safety
    /// This handle is from [`Self::attach`], and neither it nor its records are used any more.
    pub unsafe fn detach(self) {
        // SAFETY: the caller guarantees that nothing refers to the memory.
        unsafe { SEGMENTS.unmap_all() };
    }
}

impl<'a> SharedCounts<'a> {
    /// Writes the header into zeroed memory, or returns `None` if that is too small.
    pub fn create(memory: &'a [AtomicU64], token: u64, slots: Slots) -> Option<Self> {
        let shared_counts = Self::over(memory, slots)?;
        let header = shared_counts.header();
        header.token.set(token);
        header.slots.set(slots.encode());
        header.used.set(words_of::<Header>() as u64);
        header.magic.publish(MAGIC);
        Some(shared_counts)
    }

    /// Views memory that already holds shared counts, or returns `None` if it is too small.
    pub fn over(memory: &'a [AtomicU64], slots: Slots) -> Option<Self> {
        let words = Word::slice(memory);
        let capacity = words.len() as u64;
        (words.len() >= words_of::<Header>()).then_some(Self { words, capacity, slots })
    }

    pub fn header(&self) -> &'a Header {
        // SAFETY: the header is all words, and `over` checked that it fits.
        unsafe { &*self.words.as_ptr().cast() }
    }

    /// The layout of the hardware events, or `None` if the run counts none or the header is
    /// damaged.
    pub fn events(&self) -> Option<Layout> {
        let layout = (self.slots.pmu != 0).then(|| Layout::load(&self.header().events));
        layout.filter(|layout| layout.slots() == self.slots.pmu)
    }

    pub fn slots(&self) -> Slots {
        self.slots
    }

    /// Whether the header still says what it was created with.
    pub fn is_intact(&self, token: u64) -> bool {
        let header = self.header();
        header.magic.get() == MAGIC && header.token() == token && header.slots() == self.slots
    }

    pub fn report(&self, incident: Incident) {
        self.header().incident(incident).add_shared(1);
    }

    fn is_in_segments(&self) -> bool {
        self.capacity > self.words.len() as u64
    }

    pub fn offset_of<T>(&self, record: &T) -> u64 {
        let address = core::ptr::from_ref(record).addr();
        match self.is_in_segments() {
            true => SEGMENTS.offset_of(address).unwrap_or(0),
            false => ((address - self.words.as_ptr().addr()) / size_of::<Word>()) as u64,
        }
    }

    pub(crate) fn span(&self, offset: u64, words: usize) -> Option<&'a [Word]> {
        let mapped = self.words.get(offset as usize..).and_then(|rest| rest.get(..words));
        mapped.or_else(|| self.is_in_segments().then(|| SEGMENTS.span(offset, words))?)
    }

    /// Allocates `words` words that end before `limit`, and returns their offset.
    fn allocate(&self, words: usize, align: u64, limit: u64) -> Option<u64> {
        let (used, size) = (&self.header().used, (words as u64).next_multiple_of(align));
        loop {
            let before = used.get();
            let offset = segments::fit(before.checked_next_multiple_of(align)?, size)?;
            (offset + size <= limit).then(|| self.span(offset, size as usize))??;
            if used.replace(before, offset + size) {
                return Some(offset);
            }
        }
    }

    /// Allocates optional data, such as call logs. The second half of the memory is kept for
    /// records.
    pub(crate) fn allocate_spare(&self, words: usize) -> Option<u64> {
        self.allocate(words, LINE_WORDS, self.capacity / 2)
    }

    fn view<T: Record>(&self, offset: u64) -> Option<(&'a Link, &'a T)> {
        let start = self.span(offset, words_of::<T>())?.as_ptr();
        // SAFETY: a record is all words and begins with its link, and `span` checked that it fits.
        Some(unsafe { (&*start.cast(), &*start.cast()) })
    }

    /// Returns the record at `offset`, or `None` unless one of this kind is there.
    pub fn get<T: Record>(&self, offset: u64) -> Option<&'a T> {
        self.view(offset)
            .filter(|(link, _)| link.tag.get() == T::KIND ^ offset)
            .map(|(_, record)| record)
    }

    /// Adds a record to a list, once `fill` has completed it.
    pub(crate) fn append<T: Record>(
        &self,
        list: &Word,
        tail_words: usize,
        align: u64,
        fill: impl FnOnce(&'a T),
    ) -> Option<&'a T> {
        let Some(offset) = self.allocate(words_of::<T>() + tail_words, align, self.capacity) else {
            self.report(Incident::SharedCountsFull);
            return None;
        };
        let (link, record) = self.view(offset)?;
        fill(record);
        link.tag.set(T::KIND ^ offset);
        loop {
            link.next.set(list.acquire());
            if list.replace(link.next.get(), offset) {
                return Some(record);
            }
        }
    }

    /// Walks a list from its newest record. A damaged list ends in one `None`.
    pub(crate) fn walk<T: Record + 'a>(
        &self,
        list: &Word,
    ) -> impl Iterator<Item = Option<&'a T>> + use<'a, T> {
        let (shared_counts, mut offset) = (*self, list.acquire());
        // Brent's algorithm detects a cycle in the list.
        let (mut landmark, mut steps) = (0, 0u64);
        core::iter::from_fn(move || {
            if offset == 0 {
                return None;
            }
            let record = shared_counts.get::<T>(offset).filter(|_| offset != landmark);
            steps += 1;
            if steps.is_power_of_two() {
                landmark = offset;
            }
            offset =
                record.and(shared_counts.view::<T>(offset)).map_or(0, |(link, _)| link.next.get());
            Some(record)
        })
    }

    fn process_list(&self, pid: u32) -> &'a Word {
        let lists = &self.header().processes;
        &lists[pid as usize % lists.len()]
    }

    pub fn add_process(&self, pid: u32) -> Option<&'a Process> {
        self.append(self.process_list(pid), 0, LINE_WORDS, |process: &Process| {
            process.pid.set(pid.into())
        })
    }

    pub fn newest_process(&self, pid: u32) -> Option<&'a Process> {
        self.walk::<Process>(self.process_list(pid))
            .flatten()
            .find(|process| process.pid.get() == pid.into())
    }

    pub fn processes(&self) -> impl Iterator<Item = Option<&'a Process>> {
        self.header().processes.iter().flat_map(|list| self.walk(list))
    }

    pub fn add_thread(&self, process: &Process, tid: u32, begin_ticks: u64) -> Option<&'a Thread> {
        let align = if self.slots.exact.is_empty() { LINE_WORDS } else { PAGE_WORDS };
        process.thread_count.add_shared(1);
        self.append(&process.threads, 0, align, |thread: &Thread| {
            thread.pid.set(process.pid.get());
            thread.tid.set(tid.into());
            thread.begin_ticks.set(begin_ticks);
            thread.seen_on(sys::current_cpu());
        })
    }

    pub fn threads(&self, process: &Process) -> impl Iterator<Item = Option<&'a Thread>> + use<'a> {
        self.walk(&process.threads)
    }
}
