//! The time of a load that depends on the one before.

pub(crate) mod chain;
pub mod loaded;
pub mod numa;

use std::sync::Mutex;

use chain::Chain;
use eaves_result::Level;
use eaves_topo::IdSet;
use serde::Serialize;

use crate::estimate::Estimate;
use crate::system::pages::{self, PageSize};
use crate::team::{self, lock};
use crate::{BenchError, Budget, Host, Quality};

/// A longer warm-up would change little, as building the chain has filled the caches.
const MOST_WARM_UP_STEPS: usize = 200_000;

/// Threads that each walk a chain of their own.
pub(crate) struct Chase<'a> {
    pub cpus: &'a [u32],
    /// Of all threads together.
    pub bytes: u64,
    pub page_size: PageSize,
    pub node: Option<&'a IdSet>,
}

pub(crate) struct Chased {
    pub step: Estimate,
    pub got_huge_pages: bool,
    /// Where the first thread's chain lies.
    pub nodes: Option<IdSet>,
}

impl Chase<'_> {
    /// The lines of one thread, if there is room for them.
    fn lines(&self, host: &Host) -> Result<u32, BenchError> {
        let threads = self.cpus.len() as u64;
        host.afford(self.bytes + self.bytes / 8 + threads * self.page_size.granule() as u64)?;
        let lines = u32::try_from(self.bytes / threads / host.line_bytes() as u64).ok();
        let limits =
            || BenchError::Request("a chain has from 2 to 4,294,967,295 cache lines".into());
        lines.filter(|&lines| lines >= 2).ok_or_else(limits)
    }

    fn chain(&self, host: &Host) -> Result<Chain, BenchError> {
        let mut chain =
            Chain::new(self.lines(host)?, host.line_bytes(), self.page_size, self.node)?;
        chain.walk((2 * chain.lines).min(MOST_WARM_UP_STEPS) as u64);
        Ok(chain)
    }

    pub fn measure(&self, host: &Host, budget: Budget) -> Result<Chased, BenchError> {
        self.lines(host)?;
        let (huge_before, nodes) = (pages::huge_bytes(), Mutex::new(None));
        let hire = |rank| {
            let mut chain = self.chain(host)?;
            if rank == 0 {
                *lock(&nodes) = chain.nodes();
            }
            Ok(move |&steps: &u64| chain.walk(steps))
        };
        team::run(self.cpus, hire, |team| {
            let huge = pages::huge_bytes()
                .zip(huge_before)
                .map(|(now, before)| now.saturating_sub(before));
            Ok(Chased {
                got_huge_pages: huge.is_some_and(|huge| huge >= self.bytes / 10 * 9),
                step: budget.per_repeat(|steps| team.time(steps)),
                nodes: lock(&nodes).take(),
            })
        })
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub bytes: u64,
    /// With small pages.
    pub seconds: f64,
    pub best_seconds: f64,
    pub cycles: f64,
    /// `None` if the kernel gave no huge pages.
    pub huge_page_seconds: Option<f64>,
    /// What huge pages save. Noise can make it slightly negative.
    pub tlb_seconds: Option<f64>,
    pub level: Option<Level>,
    #[serde(flatten)]
    pub quality: Quality,
}

/// Refuses a size that cannot be measured. It allocates nothing.
pub fn validate(host: &Host, bytes: u64) -> Result<(), BenchError> {
    Chase { cpus: &[0], bytes, page_size: PageSize::Huge, node: None }.lines(host).map(drop)
}

pub fn measure(host: &Host, cpu: u32, bytes: u64, budget: Budget) -> Result<Point, BenchError> {
    let bytes = bytes - bytes % host.line_bytes() as u64;
    let chase =
        |page_size| Chase { cpus: &[cpu], bytes, page_size, node: None }.measure(host, budget);
    let Estimate { median, best, clock_hertz, mut quality, .. } = chase(PageSize::Small)?.step;
    let huge = pages::huge_page_bytes().map(|_| chase(PageSize::Huge)).transpose()?;
    let huge = huge.filter(|chased| chased.got_huge_pages).map(|chased| chased.step);
    if let Some(huge) = huge.as_ref().filter(|_| quality.disturbed.is_empty()) {
        quality.disturbed.clone_from(&huge.quality.disturbed);
    }
    Ok(Point {
        bytes,
        seconds: median,
        best_seconds: best,
        cycles: median * clock_hertz,
        huge_page_seconds: huge.as_ref().map(|huge| huge.median),
        tlb_seconds: huge.map(|huge| median - huge.median),
        level: host.level_of(&[cpu], bytes),
        quality,
    })
}
