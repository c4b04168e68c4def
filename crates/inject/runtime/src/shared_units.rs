//! Asks eaves to read the per-socket counters when the first thread enters a region and when the
//! last one leaves it.
//!
//! Memory traffic and energy are therefore counted once, however many threads are in the region.

use core::cell::Cell;

use eaves_shared_counts::SharedCounts;
use eaves_shared_counts::broker::BrokerRequest;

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

    /// Records a thread's outermost start or stop. Other threads wait until the counters have been
    /// read.
    #[cold]
    pub fn enter_or_leave(
        &self,
        shared_counts: SharedCounts<'_>,
        name: Name<'_>,
        ask: BrokerRequest,
    ) {
        self.0.with(|regions| {
            let region =
                regions.find(name.hash(), |region| region.name == name.bytes()).or_else(|| {
                    let region =
                        Occupancy { name: arena::copy_of(name.bytes())?, threads: Cell::new(0) };
                    let region = &*arena::leak(region)?;
                    regions.insert(name.hash(), region).map(|_| region)
                })?;
            let before = region.threads.get();
            let after =
                if ask == BrokerRequest::Enter { before + 1 } else { before.checked_sub(1)? };
            region.threads.set(after);
            (before == 0 || after == 0).then(|| notify(shared_counts, ask, false, name))
        });
    }
}

/// Sends the request to eaves. If it is lost, eaves reports that the region has no such counts.
pub fn notify(
    shared_counts: SharedCounts<'_>,
    ask: BrokerRequest,
    process_wide: bool,
    name: Name<'_>,
) {
    if shared_counts.header().shared_units.get() != 0 {
        let length = 1 + name.bytes().len() as u32;
        broker::ask(shared_counts, ask, length, [&[process_wide.into()], name.bytes()]);
    }
}
