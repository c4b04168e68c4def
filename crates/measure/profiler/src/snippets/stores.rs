//! Finds the recent store that a load reads from.

use std::collections::VecDeque;
use std::ops::Range;

/// A core's store buffer has about this many entries.
const STORES: usize = 64;

#[derive(Default)]
pub struct StoreBuffer(VecDeque<(Range<u64>, usize)>);

impl StoreBuffer {
    pub fn store(&mut self, bytes: Range<u64>, step: usize) {
        self.0.truncate(STORES - 1);
        self.0.push_front((bytes, step));
    }

    /// Returns the step of the newest store to any of the bytes, and whether it lacks some of them.
    pub fn load(&self, bytes: &Range<u64>) -> Option<(usize, bool)> {
        let (stored, step) =
            self.0.iter().find(|(it, _)| it.start < bytes.end && bytes.start < it.end)?;
        Some((*step, bytes.start < stored.start || bytes.end > stored.end))
    }
}

#[test]
fn a_store_forwards_only_bytes_that_it_has_alone() {
    let mut buffer = StoreBuffer::default();
    buffer.store(0..16, 1);
    buffer.store(8..16, 2);
    let loads = [0..8, 12..16, 0..16, 16..24].map(|bytes| buffer.load(&bytes));
    assert_eq!(loads, [Some((1, false)), Some((2, false)), Some((2, true)), None]);
}
