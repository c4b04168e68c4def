//! Times pointer chasing on a set of pinned threads.

use std::sync::Mutex;

use eaves_topo::IdSet;

use super::chain::Chain;
use crate::estimate::Estimate;
use crate::system::pages::{self, PageSize};
use crate::team::{self, lock};
use crate::{BenchError, Budget, Host};

/// A longer warm-up would change little, as building the chain has filled the caches.
const MAX_WARM_UP_STEPS: usize = 200_000;

/// A pointer chase, in which each thread follows a chain of its own.
pub(crate) struct Chase<'a> {
    pub cpus: &'a [u32],
    /// The size of all threads' chains together.
    pub bytes: u64,
    pub page_size: PageSize,
    /// The NUMA node to allocate on. The default is first touch.
    pub node: Option<&'a IdSet>,
}

pub(crate) struct ChaseResult {
    /// The time of one load.
    pub step: Estimate,
    pub got_huge_pages: bool,
    /// The NUMA nodes that hold the first thread's chain.
    pub nodes: Option<IdSet>,
}

impl Chase<'_> {
    /// Returns the number of cache lines in one thread's chain, or fails if memory is too short.
    pub fn lines(&self, host: &Host) -> Result<u32, BenchError> {
        let threads = self.cpus.len() as u64;
        host.check_memory(self.bytes + self.bytes / 8 + threads * self.page_size.granule() as u64)?;
        let lines = u32::try_from(self.bytes / threads / host.line_bytes() as u64).ok();
        let limits = || {
            BenchError::Request(
                "a pointer chain must have from 2 to 4,294,967,295 cache lines".into(),
            )
        };
        lines.filter(|&lines| lines >= 2).ok_or_else(limits)
    }

    /// Builds one thread's chain and warms it up.
    pub fn chain(&self, host: &Host) -> Result<Chain, BenchError> {
        let mut chain =
            Chain::new(self.lines(host)?, host.line_bytes(), self.page_size, self.node)?;
        chain.walk((2 * chain.lines).min(MAX_WARM_UP_STEPS) as u64);
        Ok(chain)
    }

    pub fn measure(&self, host: &Host, budget: Budget) -> Result<ChaseResult, BenchError> {
        self.lines(host)?;
        let (huge_before, nodes) = (pages::huge_bytes(), Mutex::new(None));
        let prepare = |rank| {
            let mut chain = self.chain(host)?;
            if rank == 0 {
                *lock(&nodes) = chain.nodes();
            }
            Ok(move |&steps: &u64| chain.walk(steps))
        };
        team::run(self.cpus, prepare, |team| {
            let huge = pages::huge_bytes()
                .zip(huge_before)
                .map(|(now, before)| now.saturating_sub(before));
            Ok(ChaseResult {
                got_huge_pages: huge.is_some_and(|huge| huge >= self.bytes / 10 * 9),
                step: budget.per_repeat(|steps| team.time(steps)),
                nodes: lock(&nodes).take(),
            })
        })
    }
}
