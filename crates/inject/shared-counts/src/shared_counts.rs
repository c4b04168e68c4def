//! Allocating, linking and finding records.

use core::ffi::CStr;
use core::sync::atomic::AtomicU64;

use crate::events::Layout;
use crate::records::{Link, Record};
use crate::{
    Header, Incident, MAX_NAME_BYTES, Process, Region, RegionHead, Slots, Thread, Word, segments,
};
use eaves_sys::sys;

/// "eaves" and the layout's version. Both sides come from one build, so this only has to refuse.
const MAGIC: u64 = u64::from_le_bytes(*b"eaves\0\0\x01");

const LINE_WORDS: u64 = 8;
const PAGE_WORDS: u64 = 512;

const fn words_of<T>() -> usize {
    size_of::<T>() / size_of::<Word>()
}

static SEGMENTS: segments::Segments = segments::Segments::unmapped();

#[derive(Clone, Copy)]
pub struct SharedCounts<'a> {
    /// All of it for eaves, and the first of its [`segments`] for the program.
    words: &'a [Word],
    capacity: u64,
    /// Kept here, so that damage to the header cannot change the size of records.
    slots: Slots,
}

impl SharedCounts<'static> {
    /// Maps the shared counts at `address`, which is its token in hexadecimal, a colon, and its path.
    pub fn attach(address: &CStr) -> Option<Self> {
        let file = sys::open_identified(address, MAGIC)?;
        // So eaves can tell that a process is left, even one that has not run since its `fork`.
        file.lock_shared();
        let capacity = file.bytes()? / size_of::<Word>();
        let first = file.map(segments::FIRST_WORDS as usize * size_of::<Word>())?;
        let first = Self::over(&first[..capacity.min(first.len())], Slots::default())?;
        SEGMENTS.adopt(first.words, capacity as u64);
        Some(Self { capacity: capacity as u64, slots: first.header().slots(), ..first })
    }

    /// # Safety
    /// The shared counts is from [`Self::attach`], and neither it nor its records are used any more.
    pub unsafe fn detach(self) {
        // SAFETY: as promised.
        unsafe { SEGMENTS.unmap_all() };
    }
}

impl<'a> SharedCounts<'a> {
    /// Starts a shared counts in zeroed memory. `None` if that is too small for the header.
    pub fn create(memory: &'a [AtomicU64], token: u64, slots: Slots) -> Option<Self> {
        let shared_counts = Self::over(memory, slots)?;
        let header = shared_counts.header();
        header.token.set(token);
        header.slots.set(slots.encode());
        header.used.set(words_of::<Header>() as u64);
        header.magic.publish(MAGIC);
        Some(shared_counts)
    }

    fn over(memory: &'a [AtomicU64], slots: Slots) -> Option<Self> {
        let words = Word::slice(memory);
        let capacity = words.len() as u64;
        (words.len() >= words_of::<Header>()).then_some(Self { words, capacity, slots })
    }

    pub fn header(&self) -> &'a Header {
        // SAFETY: the header is all words, and `over` checked that it fits.
        unsafe { &*self.words.as_ptr().cast() }
    }

    /// `None` if the run counts no events, or the header is damaged.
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

    /// Gives the offset of so many new words, if they end before `limit`.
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

    /// For what a run can do without. Half of the shared counts is kept for records.
    pub(crate) fn allocate_spare(&self, words: usize) -> Option<u64> {
        self.allocate(words, LINE_WORDS, self.capacity / 2)
    }

    fn view<T: Record>(&self, offset: u64) -> Option<(&'a Link, &'a T)> {
        let start = self.span(offset, words_of::<T>())?.as_ptr();
        // SAFETY: a record is all words and begins with its link, and `span` checked that it fits.
        Some(unsafe { (&*start.cast(), &*start.cast()) })
    }

    /// `None` unless a record of this kind is there.
    pub fn get<T: Record>(&self, offset: u64) -> Option<&'a T> {
        self.view(offset)
            .filter(|(link, _)| link.tag.get() == T::KIND ^ offset)
            .map(|(_, record)| record)
    }

    /// Adds a record to a list, once `fill` has completed it.
    fn append<T: Record>(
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

    /// The newest record first. A damaged list ends in one `None`.
    fn walk<T: Record + 'a>(
        &self,
        list: &Word,
    ) -> impl Iterator<Item = Option<&'a T>> + use<'a, T> {
        let (shared_counts, mut offset) = (*self, list.acquire());
        // Brent's test for a list that bites its own tail.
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

    pub fn add_region(
        &self,
        thread: &Thread,
        name: &[u8],
        process_wide: bool,
    ) -> Option<Region<'a>> {
        let (slots, name_words) = (self.slots.count(), name.len() / 8 + 1);
        // SAFETY: `append` has made room for the tail.
        let region = |head| unsafe { Region::from_head(head, slots) };
        let fill = |head: &'a RegionHead| {
            head.thread.set(self.offset_of(thread));
            head.process_wide.set(process_wide.into());
            head.name_words.set(name_words as u64);
            region(head).set_name(name);
        };
        self.append(&self.header().regions, Region::tail_words(slots, name_words), LINE_WORDS, fill)
            .map(region)
    }

    /// Each region with its name. A damaged one is `None`.
    pub fn regions(
        &self,
    ) -> impl Iterator<Item = Option<(Region<'a>, impl Iterator<Item = u8> + 'a)>> {
        self.walk::<RegionHead>(&self.header().regions).map(|head| {
            let (head, slots) = (head?, self.slots.count());
            let name_words = usize::try_from(head.name_words.get())
                .ok()
                .filter(|&words| words <= MAX_NAME_BYTES / 8 + 1)?;
            let before_name = words_of::<RegionHead>() + Region::tail_words(slots, 0);
            let name = &self.span(self.offset_of(head), before_name + name_words)?[before_name..];
            // SAFETY: `span` checked the tail, and readers take the name from here.
            Some((unsafe { Region::from_head(head, slots) }, Region::name_in(name)))
        })
    }
}
