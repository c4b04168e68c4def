//! Takes what each access site adds to its tally during one buffer, together with one of its addresses.

use eaves_instrument::remote::Records;
use eaves_shared_counts::Word;
use eaves_shared_profile::SiteTally;
use rustc_hash::FxHashMap;

use crate::storage::{SiteUse, UseKey};

struct Seen {
    sites: usize,
    executions: u64,
    /// The position in the path of a random execution's addresses.
    position: usize,
    /// The counts of its sites before the buffer was simulated.
    before: Vec<u64>,
}

pub struct BufferSample {
    path: Vec<u64>,
    blocks: FxHashMap<u64, Seen>,
}

fn sites(words: &[Word], count: usize) -> impl Iterator<Item = &SiteTally> {
    SiteTally::over(&words[1..]).iter().take(count)
}

impl BufferSample {
    /// Both functions take the place of a block. They return its number of sites, and its tallies.
    pub fn before_simulation<'a>(
        records: Records<'_>,
        sites_of: impl Fn(u64) -> Option<usize>,
        tallies: impl Fn(u64) -> Option<&'a [Word]>,
    ) -> Option<Self> {
        let (mut path, mut blocks, mut position) = (Vec::new(), FxHashMap::default(), 0);
        records.unpack_into(&mut path);
        while let Some(&place) = path.get(position) {
            let seen = match blocks.get_mut(&place) {
                Some(seen) => seen,
                None => {
                    let count = sites_of(place)?;
                    let known = tallies(place).into_iter().flat_map(|it| sites(it, count));
                    let before = known.flat_map(SiteTally::counts).map(Word::get).collect();
                    let new = Seen { sites: count, executions: 0, position, before };
                    blocks.entry(place).or_insert(new)
                }
            };
            seen.executions += 1;
            if fastrand::u64(..seen.executions) == 0 {
                seen.position = position + 1;
            }
            position += 1 + seen.sites;
        }
        (position == path.len()).then_some(Self { path, blocks })
    }

    /// The buffer counts `weight` times.
    pub fn after_simulation<'a>(
        self,
        tallies: impl Fn(u64) -> Option<&'a [Word]>,
        weight: u64,
        is_cold: bool,
    ) -> Vec<(UseKey<u64>, SiteUse)> {
        let mut uses = Vec::new();
        for (place, Seen { sites: count, executions, position, before }) in self.blocks {
            let mut before = before.into_iter();
            let now = tallies(place).into_iter().flat_map(|it| sites(it, count));
            for (site, (now, &target)) in now.zip(&self.path[position..]).enumerate() {
                let own = SiteUse::new(weight * executions);
                own.tally().stride.set(now.stride.get());
                for (added, now) in own.tally().counts().zip(now.counts()) {
                    added.set(weight * now.get().saturating_sub(before.next().unwrap_or(0)));
                }
                uses.push((UseKey { place, site, is_cold, target }, own));
            }
        }
        uses
    }
}
