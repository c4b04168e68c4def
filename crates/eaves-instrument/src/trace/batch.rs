//! Runs a buffer of records through the simulated caches.

use eaves_cache::{Core, Hierarchy, Intent, Observer, Traffic};
use eaves_trace::{Board, CHUNK_WORDS, SiteTally};

use super::Descriptor;
use super::diagnosis::{History, SiteObserver};
use super::layout::{Shape, Site};

/// # Safety
/// `words` are whole records, as the inserted code writes them.
#[inline(always)]
unsafe fn records(mut words: &[u64]) -> impl Iterator<Item = (&'static Descriptor, &[u64])> {
    core::iter::from_fn(move || {
        // SAFETY: a record begins with the address of its descriptor, which has its length.
        unsafe {
            let descriptor: &Descriptor =
                &*core::ptr::with_exposed_provenance(*words.first()? as usize);
            let record;
            (record, words) = words.split_at_unchecked(descriptor.words);
            Some((descriptor, record))
        }
    })
}

/// # Safety
/// As for [`records`].
#[inline(never)]
pub unsafe fn simulate(core: &Core<'_>, words: &[u64]) -> Traffic {
    let mut traffic = Traffic::default();
    // SAFETY: as promised.
    for (descriptor, record) in unsafe { records(words) } {
        for site in &descriptor.sites {
            site.simulate(core, record, site.address(record), &mut traffic);
        }
    }
    traffic
}

/// Also counts by block and site.
///
/// # Safety
/// As for [`records`].
#[inline(never)]
pub unsafe fn profile(
    core: &Core<'_>,
    words: &[u64],
    board: Board<'_>,
    seat: usize,
    history: &mut History,
    hierarchy: &Hierarchy,
) -> Traffic {
    let mut traffic = Traffic::default();
    history.fit(hierarchy);
    // SAFETY: as promised.
    for (descriptor, record) in unsafe { records(words) } {
        let tallies = descriptor.place.and_then(|place| {
            let chunk = board.chunk(seat, place).or_else(|| board.add_chunk(seat, place))?;
            chunk[place as usize % CHUNK_WORDS..].split_first()
        });
        let Some((executions, tallies)) = tallies else {
            // The profile has no room, and is marked as spoiled. The totals stay right.
            for site in &descriptor.sites {
                site.simulate(core, record, site.address(record), &mut traffic);
            }
            continue;
        };
        executions.add(1);
        for (site, tally) in descriptor.sites.iter().zip(SiteTally::over(tallies)) {
            let address = site.address(record);
            let mut observer = SiteObserver { traffic: &mut traffic, history, tally, address };
            if let Some(units) = site.simulate(core, record, address, &mut observer) {
                tally.units.add(units);
            }
        }
    }
    traffic
}

impl Site {
    #[inline(always)]
    fn address(&self, record: &[u64]) -> u64 {
        // SAFETY: the layout that made the site gave the record its length.
        unsafe { record.get_unchecked(usize::from(self.word)) }.wrapping_add(self.offset)
    }

    /// Gives the active lanes or the repeats, if it has any such.
    #[inline(always)]
    fn simulate(
        &self,
        core: &Core<'_>,
        record: &[u64],
        address: u64,
        observer: &mut impl Observer,
    ) -> Option<u64> {
        if let Shape::Plain = self.shape {
            core.load_or_store(address, self.bytes.into(), self.intent != Intent::Load, observer);
            return None;
        }
        self.simulate_unusual(core, record, address, observer)
    }

    #[inline(never)]
    fn simulate_unusual(
        &self,
        core: &Core<'_>,
        record: &[u64],
        address: u64,
        observer: &mut impl Observer,
    ) -> Option<u64> {
        let (word, bytes) = (|number: u16| record[usize::from(number)], u64::from(self.bytes));
        let active = |mask, lanes: u8| word(mask) & u64::MAX >> (64 - lanes);
        let mut access = |address, bytes| core.access(address, bytes, self.intent, observer);
        let lanes = match self.shape {
            Shape::Plain | Shape::Special => {
                access(address, bytes);
                return None;
            }
            Shape::Repeated { end } => {
                let moved = word(end).wrapping_sub(address) as i64;
                if moved != 0 {
                    // Backwards, the address ends one element below the last that was used.
                    let lowest = if moved < 0 { word(end).wrapping_add(bytes) } else { address };
                    access(lowest, moved.unsigned_abs());
                }
                return Some(moved.unsigned_abs() / bytes);
            }
            Shape::Lanes { mask, lanes } => active(mask, lanes),
            Shape::Masked { mask, lanes } => {
                let active = active(mask, lanes);
                if active != 0 {
                    let (first, last) =
                        (u64::from(active.trailing_zeros()), u64::from(active.ilog2()));
                    access(address.wrapping_add(first * bytes), (last + 1 - first) * bytes);
                }
                active
            }
            Shape::Gather { mask, lanes, indices, index_bytes, scale } => {
                let active = active(mask, lanes);
                for lane in (0..u16::from(lanes)).filter(|lane| active >> lane & 1 != 0) {
                    let index = match index_bytes {
                        8 => word(indices + lane) as i64,
                        _ => ((word(indices + lane / 2) >> (32 * (lane % 2))) as i32).into(),
                    };
                    access(address.wrapping_add_signed(index.wrapping_mul(scale.into())), bytes);
                }
                active
            }
        };
        Some(lanes.count_ones().into())
    }
}
