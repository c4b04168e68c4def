//! The ranks whose documents have been added, which must all be from one run of one job.

use std::collections::BTreeMap;

use eaves_result::stat::RankIdentity;
use indexmap::IndexMap;

use crate::error::{Flaw, MAX_RANKS, MergeError};

#[derive(Default)]
pub struct Roster {
    first: Option<RankIdentity>,
    /// The name of each rank's document.
    origins: BTreeMap<u32, String>,
    /// The ranks that gave each warning.
    warnings: IndexMap<String, Vec<u32>>,
}

impl Roster {
    /// Adds a rank, unless it does not belong. `difference` is how its document is at odds with the others.
    pub fn add(
        &mut self,
        origin: &str,
        identity: &RankIdentity,
        difference: Option<String>,
    ) -> Result<(), MergeError> {
        let &RankIdentity { rank, size, ref job, ref step, .. } = identity;
        if rank >= size || size > MAX_RANKS {
            return Err(Flaw::RankOutOfRange { rank, size }.in_document(origin));
        }
        let first = self.first.get_or_insert_with(|| identity.clone());
        let conflict = if first.size != size {
            Some((first.rank, format!("are from jobs of {} and of {size} ranks", first.size)))
        } else if (&first.job, &first.step) != (job, step) {
            Some((first.rank, "are from different jobs or job steps".into()))
        } else if self.origins.contains_key(&rank) {
            Some((rank, format!("are both rank {rank}")))
        } else {
            difference.map(|difference| (first.rank, difference))
        };
        if let Some((other, difference)) = conflict {
            let first = self.origins[&other].clone();
            return Err(MergeError::Mismatch { first, second: origin.into(), difference });
        }
        self.origins.insert(rank, origin.into());
        Ok(())
    }

    pub fn add_warnings(&mut self, rank: u32, warnings: Vec<String>) {
        warnings.into_iter().for_each(|it| self.warnings.entry(it).or_default().push(rank));
    }

    /// The rank that was added first.
    pub fn first(&self) -> Option<&RankIdentity> {
        self.first.as_ref()
    }

    pub fn missing(&self) -> impl Iterator<Item = u32> {
        (0..self.first().map_or(0, |it| it.size)).filter(|rank| !self.origins.contains_key(rank))
    }

    /// Each warning with its ranks, in the order of their lowest ranks.
    pub fn into_warnings(mut self) -> IndexMap<String, Vec<u32>> {
        self.warnings.values_mut().for_each(|ranks| ranks.sort_unstable());
        self.warnings.sort_by(|_, a, _, b| a[0].cmp(&b[0]));
        self.warnings
    }
}
