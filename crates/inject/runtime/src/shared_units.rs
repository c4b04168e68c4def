//! Has eaves read the counters of sockets when a region gets its first thread and loses its last.
//! However many threads are in it, the memory traffic and energy are so counted once.

use core::cell::Cell;

use eaves_shared_counts::SharedCounts;
use eaves_shared_counts::broker::Ask;

use crate::lock::Lock;
use crate::name::Name;
use crate::table::Table;
use crate::{arena, broker};

struct Occupancy {
    name: &'static [u8],
    threads: Cell<u64>,
}

pub struct SharedUnits(Lock<Table<&'static Occupancy>>);

impl SharedUnits {
    pub const fn new() -> Self {
        Self(Lock::new(Table::new()))
    }

    /// For a thread's outermost start or stop. The others wait until the counters have been read.
    #[cold]
    pub fn pass(&self, shared_counts: SharedCounts<'_>, name: Name<'_>, ask: Ask) {
        self.0.with(|regions| {
            let region =
                regions.find(name.hash(), |region| region.name == name.bytes()).or_else(|| {
                    let region =
                        Occupancy { name: arena::copy_of(name.bytes())?, threads: Cell::new(0) };
                    let region = &*arena::leak(region)?;
                    regions.insert(name.hash(), region).map(|_| region)
                })?;
            let before = region.threads.get();
            let after = if ask == Ask::Enter { before + 1 } else { before.checked_sub(1)? };
            region.threads.set(after);
            (before == 0 || after == 0).then(|| tell(shared_counts, ask, false, name))
        });
    }
}

/// If eaves does not hear it, it has no counts for the region, and says so.
pub fn tell(shared_counts: SharedCounts<'_>, ask: Ask, process_wide: bool, name: Name<'_>) {
    if shared_counts.header().shared_units.get() != 0 {
        let length = 1 + name.bytes().len() as u32;
        broker::ask(shared_counts, ask, length, [&[process_wide.into()], name.bytes()]);
    }
}
