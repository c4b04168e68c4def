//! A thread's own regions: the markers' hot path.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::{Ordering, compiler_fence};

use eaves_shared_counts::broker::Ask;
use eaves_shared_counts::{Incident, MAX_NAME_BYTES, MAX_SLOTS, Region, RegionHead, Thread, Word};
use eaves_sys::sys;

use crate::instance::{Instance, Origin};
use crate::name::Name;
use crate::sampler::Sampler;
use crate::table::Table;
use crate::{shared_units, watch};

/// What a run counts beside time. Each mode gets its own hot path.
pub type Mode = u8;
pub const TIME: Mode = 0;
pub const EXACT: Mode = 1;
pub const ANY: Mode = 2;

/// What a start and a stop add to [`Thread::marks`].
const ONE_CALL: u64 = 1 << 32;
const OPENED: u64 = ONE_CALL + 1;
const CLOSED: u64 = ONE_CALL - 1;

/// A thread's state, guarded against a signal handler that calls a marker inside a marker.
pub struct Local {
    busy: Cell<bool>,
    /// `None` if the shared counts had no room for the thread.
    marks: UnsafeCell<Option<Marks>>,
}

impl Local {
    pub fn new(marks: Option<Marks>) -> Self {
        Self { busy: Cell::new(false), marks: UnsafeCell::new(marks) }
    }

    #[inline(always)]
    fn exclusively<T>(&self, action: impl FnOnce(&mut Option<Marks>) -> Option<T>) -> Option<T> {
        if self.busy.replace(true) {
            Instance::get()?.shared_counts.report(Incident::Reentered);
            return None;
        }
        compiler_fence(Ordering::SeqCst);
        // SAFETY: only this thread comes here, and `busy` keeps its signal handlers out.
        let result = action(unsafe { &mut *self.marks.get() });
        compiler_fence(Ordering::SeqCst);
        self.busy.set(false);
        result
    }

    #[inline(always)]
    pub fn with_marks<T>(&self, action: impl FnOnce(&mut Marks) -> T) -> Option<T> {
        self.exclusively(|marks| marks.as_mut().map(action))
    }

    /// After `fork`. The old state is not dropped: what it refers to was the parent's.
    pub fn replace(&self, new: Option<Marks>) {
        self.exclusively(|marks| {
            Some(core::mem::ManuallyDrop::new(core::mem::replace(marks, new)))
        });
    }
}

pub struct Marks {
    pub instance: &'static Instance,
    record: &'static Thread,
    sampler: Sampler,
    slots: usize,
    regions: Table<&'static RegionHead>,
    /// The region that was started last, and so is most likely to be stopped next.
    latest: Option<Region<'static>>,
    at_stop: [Word; MAX_SLOTS],
    is_ending: bool,
}

impl Marks {
    pub fn new(instance: &'static Instance, record: &'static Thread, origin: Origin) -> Self {
        let (sampler, slots) =
            (Sampler::new(instance, record, origin), instance.shared_counts.slots().count());
        Self {
            instance,
            record,
            sampler,
            slots,
            regions: Table::new(),
            latest: None,
            at_stop: core::array::from_fn(|_| Word::default()),
            is_ending: false,
        }
    }

    #[inline(always)]
    fn at(&self, head: &'static RegionHead) -> Region<'static> {
        // SAFETY: `create` took the head from a region of this shared counts, into private memory.
        unsafe { Region::from_head(head, self.slots) }
    }

    #[inline(always)]
    pub fn find(&self, name: Name<'_>) -> Option<Region<'static>> {
        self.regions
            .find(name.hash(), |head| name.is(self.at(head).name_words()))
            .map(|head| self.at(head))
    }

    #[inline(always)]
    fn find_or_create(&mut self, name: Name<'_>) -> Option<Region<'static>> {
        self.find(name).or_else(|| self.create(name))
    }

    #[cold]
    #[inline(never)]
    fn create(&mut self, name: Name<'_>) -> Option<Region<'static>> {
        let shared_counts = self.instance.shared_counts;
        if name.bytes().len() > MAX_NAME_BYTES {
            shared_counts.report(Incident::BadName);
            return None;
        }
        let region = shared_counts.add_region(self.record, name.bytes(), false)?;
        self.regions.insert(name.hash(), region.head)?;
        self.record.seen_on(sys::current_cpu());
        Some(region)
    }

    pub fn register(&mut self, name: Name<'_>) {
        self.find_or_create(name);
    }

    #[inline(always)]
    pub fn start<const MODE: Mode>(&mut self, name: Name<'_>) {
        let Some(region) = self.find_or_create(name) else { return };
        self.latest = Some(region);
        let depth = region.head.depth.get();
        region.head.depth.set(depth.wrapping_add(1));
        if depth == 0 {
            self.record.marks.add(OPENED);
            self.pass_shared_units::<MODE>(name, Ask::Enter);
            self.begin_call::<MODE>(region);
        }
    }

    #[inline(always)]
    fn pass_shared_units<const MODE: Mode>(&self, name: Name<'_>, ask: Ask) {
        if MODE == ANY
            && let Some(units) = &self.instance.shared_units
        {
            units.pass(self.instance.shared_counts, name, ask);
        }
    }

    #[inline(always)]
    fn begin_call<const MODE: Mode>(&mut self, region: Region<'static>) {
        let start = region.start();
        if MODE != TIME && watch::is_due(self.instance, region) {
            watch::begin(self.instance, self.record, region);
        }
        match MODE {
            TIME => {}
            EXACT => start[1..]
                .iter()
                .zip(&self.record.counters)
                .for_each(|(slot, counter)| slot.set(counter.get())),
            _ => note_unread(region, self.sampler.read_inwards(start)),
        }
        // Last here and first in `stop`, so that the time holds none of the marker's work.
        start[0].set(self.sampler.ticks());
    }

    #[inline(always)]
    pub fn stop<const MODE: Mode>(&mut self, name: Name<'_>) {
        let ticks = self.sampler.ticks();
        let unread = if MODE == ANY { self.sampler.read_outwards(&self.at_stop) } else { 0 };
        let Some(region) = self.close(name) else { return };
        if MODE != TIME && watch::is_due(self.instance, region) {
            watch::end(self.instance, self.record, region);
        }
        self.pass_shared_units::<MODE>(name, Ask::Leave);
        note_unread(region, unread);
        let counts = match MODE {
            TIME => &[][..],
            // They need no copy, because they stand still while the run-time runs.
            EXACT => &self.record.counters,
            _ => &self.at_stop[1..],
        };
        region.commit(
            &self.instance.shared_counts,
            take_calls(region),
            ticks,
            counts.iter().map(Word::get),
        );
    }

    /// Gives the region if this stop ends its outermost call.
    #[inline(always)]
    fn close(&mut self, name: Name<'_>) -> Option<Region<'static>> {
        let latest = self.latest.filter(|latest| name.is(latest.name_words()));
        let region = latest.or_else(|| self.find_or_create(name))?;
        let depth = region.head.depth.get();
        region.head.depth.set(depth.saturating_sub(1));
        match depth {
            0 => region.head.stray_stops.add(1),
            1 => self.record.marks.add(CLOSED),
            _ => region.head.inner_calls.add(1),
        }
        (depth == 1).then_some(region)
    }

    pub fn reset(&mut self, name: Name<'_>) {
        let Some(region) = self.find(name) else {
            return self.instance.process_wide.reset(self.instance, name);
        };
        region.clear();
        region.head.unread.set(0);
        shared_units::tell(self.instance.shared_counts, Ask::Reset, false, name);
        if region.head.depth.get() != 0 {
            self.begin_call::<ANY>(region);
        }
    }

    pub fn start_process(&mut self, name: Name<'_>) {
        self.record.marks.add(OPENED);
        self.instance.process_wide.start(self.instance, name);
    }

    pub fn stop_process(&mut self, name: Name<'_>) {
        self.instance.process_wide.stop(self.instance, self.record, name);
        self.record.marks.add(CLOSED);
    }

    /// Whether this is the first round of the thread's key destructors.
    pub fn begin_ending(&mut self) -> bool {
        !core::mem::replace(&mut self.is_ending, true)
    }

    pub fn end(&mut self) {
        // Under the lock, so that no process-wide marker is reading the descriptor that this closes.
        self.instance.process_wide.excluded(|| {
            self.instance.keep_last_sample(self.record);
            self.record.seen_on(sys::current_cpu());
            self.record.end_ticks.publish(self.instance.shared_counts.header().ticks());
            self.sampler.close();
        });
    }
}

#[inline(always)]
fn take_calls(region: Region<'_>) -> u64 {
    let inner = region.head.inner_calls.get();
    region.head.inner_calls.set(0);
    inner.wrapping_add(1)
}

#[inline(always)]
pub fn note_unread(region: Region<'_>, unread: u64) {
    if unread != 0 {
        region.head.unread.set(region.head.unread.get() | unread);
    }
}
