//! Starts and stops the regions of one thread. This is the hot path of the markers.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::{Ordering, compiler_fence};

use eaves_shared_counts::broker::BrokerRequest;
use eaves_shared_counts::{Incident, MAX_NAME_BYTES, MAX_SLOTS, Region, RegionHead, Thread, Word};
use eaves_sys::sys;

use crate::context::FirstSeen;
use crate::instance::Instance;
use crate::name::Name;
use crate::sampler::{Sampler, note_unread};
use crate::table::Table;
use crate::{shared_units, unmarked_work};

/// What a run counts besides time. Each mode has its own hot path. It is not an enum, because it is
/// a const generic parameter.
pub type Mode = u8;
/// The run counts only time.
pub const TIME: Mode = 0;
/// The run counts time and the instrumented counters.
pub const EXACT: Mode = 1;
/// The run counts any other combination.
pub const ANY: Mode = 2;

/// A start adds `OPENED` to [`Thread::marks`], and a stop adds `CLOSED`. Both count as one call.
const ONE_CALL: u64 = 1 << 32;
const OPENED: u64 = ONE_CALL + 1;
const CLOSED: u64 = ONE_CALL - 1;

/// A thread's state, guarded against a signal handler that calls a marker inside a marker.
pub struct ThreadState {
    busy: Cell<bool>,
    /// `None` if there was no room for the thread in the shared counts.
    regions: UnsafeCell<Option<ThreadRegions>>,
}

impl ThreadState {
    pub fn new(regions: Option<ThreadRegions>) -> Self {
        Self { busy: Cell::new(false), regions: UnsafeCell::new(regions) }
    }

    #[inline(always)]
    fn exclusively<T>(
        &self,
        action: impl FnOnce(&mut Option<ThreadRegions>) -> Option<T>,
    ) -> Option<T> {
        if self.busy.replace(true) {
            Instance::get()?.context.shared_counts.report(Incident::Reentered);
            return None;
        }
        compiler_fence(Ordering::SeqCst);
        // SAFETY: only the owning thread reaches this state, and `busy` keeps its signal handlers
        // out.
        let result = action(unsafe { &mut *self.regions.get() });
        compiler_fence(Ordering::SeqCst);
        self.busy.set(false);
        result
    }

    #[inline(always)]
    pub fn with_regions<T>(&self, action: impl FnOnce(&mut ThreadRegions) -> T) -> Option<T> {
        self.exclusively(|regions| regions.as_mut().map(action))
    }

    /// Installs new state after `fork`. The old state is not dropped, because what it refers to is
    /// the parent's.
    pub fn replace(&self, new: Option<ThreadRegions>) {
        self.exclusively(|regions| {
            Some(core::mem::ManuallyDrop::new(core::mem::replace(regions, new)))
        });
    }
}

pub struct ThreadRegions {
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

impl ThreadRegions {
    pub fn new(
        instance: &'static Instance,
        record: &'static Thread,
        first_seen: FirstSeen,
    ) -> Self {
        let (sampler, slots) = (
            Sampler::new(&instance.context, record, first_seen),
            instance.context.shared_counts.slots().count(),
        );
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
    fn region_of(&self, head: &'static RegionHead) -> Region<'static> {
        // SAFETY: the head is one that `create` got from `add_region` and kept in private memory.
        unsafe { Region::from_head(head, self.slots) }
    }

    #[inline(always)]
    pub fn find(&self, name: Name<'_>) -> Option<Region<'static>> {
        self.regions
            .find(name.hash(), |head| name.is(self.region_of(head).name_words()))
            .map(|head| self.region_of(head))
    }

    #[inline(always)]
    fn find_or_create(&mut self, name: Name<'_>) -> Option<Region<'static>> {
        self.find(name).or_else(|| self.create(name))
    }

    #[cold]
    #[inline(never)]
    fn create(&mut self, name: Name<'_>) -> Option<Region<'static>> {
        let shared_counts = self.instance.context.shared_counts;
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
            self.update_shared_units::<MODE>(name, BrokerRequest::Enter);
            self.begin_call::<MODE>(region);
        }
    }

    #[inline(always)]
    fn update_shared_units<const MODE: Mode>(&self, name: Name<'_>, ask: BrokerRequest) {
        if MODE == ANY
            && let Some(units) = &self.instance.shared_units
        {
            units.enter_or_leave(self.instance.context.shared_counts, name, ask);
        }
    }

    #[inline(always)]
    fn begin_call<const MODE: Mode>(&mut self, region: Region<'static>) {
        let start = region.start();
        if MODE != TIME && unmarked_work::is_due(&self.instance.context, region) {
            unmarked_work::begin(&self.instance.context, self.record, region);
        }
        match MODE {
            TIME => {}
            EXACT => self.sampler.read_counters(start),
            _ => note_unread(region, self.sampler.read_at_start(start)),
        }
        // The clock is read last here and first in `stop`, so that the time holds none of the
        // marker's work.
        start[0].set(self.sampler.ticks());
    }

    #[inline(always)]
    pub fn stop<const MODE: Mode>(&mut self, name: Name<'_>) {
        let ticks = self.sampler.ticks();
        let mut unread = 0;
        match MODE {
            TIME => {}
            EXACT => self.sampler.read_counters(&self.at_stop),
            _ => unread = self.sampler.read_at_stop(&self.at_stop),
        }
        let Some(region) = self.close(name) else { return };
        if MODE != TIME && unmarked_work::is_due(&self.instance.context, region) {
            unmarked_work::end(&self.instance.context, self.record, region);
        }
        self.update_shared_units::<MODE>(name, BrokerRequest::Leave);
        note_unread(region, unread);
        let counts = if MODE == TIME { &[][..] } else { &self.at_stop[1..] };
        region.commit(
            &self.instance.context.shared_counts,
            take_calls(region),
            ticks,
            counts.iter().map(Word::get),
        );
    }

    /// Returns the region if this stop ends its outermost call.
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
            return self.instance.process_wide.reset(&self.instance.context, name);
        };
        region.clear();
        region.head.unread.set(0);
        shared_units::notify(
            self.instance.context.shared_counts,
            BrokerRequest::Reset,
            false,
            name,
        );
        if region.head.depth.get() != 0 {
            self.begin_call::<ANY>(region);
        }
    }

    pub fn start_process(&mut self, name: Name<'_>) {
        self.record.marks.add(OPENED);
        self.instance.process_wide.start(&self.instance.context, name);
    }

    pub fn stop_process(&mut self, name: Name<'_>) {
        self.instance.process_wide.stop(&self.instance.context, self.record, name);
        self.record.marks.add(CLOSED);
    }

    /// Returns whether this is the first round of the thread's key destructors.
    pub fn begin_ending(&mut self) -> bool {
        !core::mem::replace(&mut self.is_ending, true)
    }

    pub fn end(&mut self) {
        // The lock ensures that no process-wide marker is reading a descriptor that this closes.
        self.instance.process_wide.while_locked(|| {
            self.instance.keep_last_sample(self.record);
            self.record.seen_on(sys::current_cpu());
            self.record.end_ticks.publish(self.instance.context.shared_counts.header().ticks());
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
