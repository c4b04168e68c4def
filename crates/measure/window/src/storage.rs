//! Which data each access site used, in a sample of the trace.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use eaves_sample::Stack;
use eaves_shared_counts::Word;
use eaves_shared_profile::SiteTally;
use indexmap::IndexMap;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Storage {
    /// The large blocks that were allocated with this stack.
    Allocation(Stack),
    /// A global or static variable, with its file and its addresses there.
    Variable(PathBuf, Range<u64>),
    /// The rest of a mapped file, such as a library's constants.
    File(PathBuf),
    Stacks,
    /// The rest of the main heap.
    Heap,
    Other,
}

/// What is known of an allocation site's blocks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// The most that were seen live at once.
    pub bytes: u64,
    /// How many were seen to be freed.
    pub frees: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct UseKey<T> {
    /// The offset of a block's tallies, and the index of one of its sites.
    pub place: u64,
    pub site: usize,
    /// Whether the caches may still have held the lines of the window before.
    pub is_cold: bool,
    pub target: T,
}

pub struct SiteUse {
    pub executions: u64,
    /// How often the site came to this target: in a new window, or from another one.
    pub visits: usize,
    words: [Word; SiteTally::WORDS],
}

#[derive(Default)]
pub struct DataUses {
    pub storages: IndexMap<Storage, Extent>,
    /// A target is an index in `storages`.
    pub sites: HashMap<UseKey<usize>, SiteUse>,
}

impl<T> UseKey<T> {
    pub(crate) fn with_target<U>(self, target: U) -> UseKey<U> {
        UseKey { place: self.place, site: self.site, is_cold: self.is_cold, target }
    }
}

impl SiteUse {
    pub(crate) fn new(executions: u64) -> Self {
        Self { executions, visits: 0, words: Default::default() }
    }

    pub fn tally(&self) -> &SiteTally {
        &SiteTally::over(&self.words)[0]
    }
}

impl DataUses {
    pub(crate) fn index_of(&mut self, storage: Storage) -> usize {
        let entry = self.storages.entry(storage);
        (entry.index(), entry.or_default()).0
    }

    pub(crate) fn add(&mut self, key: UseKey<usize>, own: SiteUse, is_new_visit: bool) {
        let sum = self.sites.entry(key).or_insert_with(|| SiteUse::new(0));
        sum.executions += own.executions;
        sum.visits += usize::from(is_new_visit);
        own.tally().move_to(sum.tally());
    }
}
