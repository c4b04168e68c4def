//! Caches on the heap, for a user that makes its own stream of addresses.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;

use crate::{Core, Hierarchy};

/// The contents of all caches of some cores. They start empty.
pub struct Storage {
    hierarchy: Hierarchy,
    /// By level: its instances, one after another.
    levels: Vec<Vec<AtomicU32>>,
}

impl Storage {
    pub fn new(hierarchy: Hierarchy, cores: usize) -> Self {
        let levels = hierarchy.levels().iter().enumerate().map(|(index, level)| {
            let entries = cores.div_ceil(level.cores as usize) * hierarchy.words(index);
            (0..entries).map(|_| AtomicU32::new(0)).collect()
        });
        Self { hierarchy, levels: levels.collect() }
    }

    /// Neighbouring numbers share a cache. Panics if there is no such core.
    pub fn core(&self, number: usize) -> Core<'_> {
        Core::new(&self.hierarchy, |index| {
            let instance = number / self.hierarchy.levels()[index].cores as usize;
            &self.levels[index][instance * self.hierarchy.words(index)..]
        })
    }
}
