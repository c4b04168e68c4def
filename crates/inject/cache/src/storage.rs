//! Heap memory for the simulated caches, for callers that generate their own addresses.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;

use crate::core_caches::Core;
use crate::hierarchy::Hierarchy;

/// The contents of all caches of a number of cores. They start empty.
pub struct Storage {
    hierarchy: Hierarchy,
    /// For each level, its instances one after another.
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

    /// Returns a core's caches. Neighbouring cores share a cache. Panics if there is no such core.
    pub fn core(&self, number: usize) -> Core<'_> {
        Core::new(&self.hierarchy, |index| {
            let instance = number / self.hierarchy.levels()[index].cores as usize;
            &self.levels[index][instance * self.hierarchy.words(index)..]
        })
    }
}
