//! Measures load latency by pointer chasing, where each load depends on the one before.

pub(crate) mod chain;
pub(crate) mod chase;
pub mod loaded;
pub mod numa;

use chase::Chase;
use eaves_result::Level;
use serde::Serialize;

use crate::estimate::Estimate;
use crate::system::pages::{self, PageSize};
use crate::{BenchError, Budget, Host, Quality};

/// The load latency for one working-set size.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct WorkingSetLatency {
    /// The size of the working set.
    pub bytes: u64,
    /// The median time of one load, with small pages.
    pub seconds: f64,
    /// The time of one load in the fastest sample.
    pub best_seconds: f64,
    /// The median time of one load, in core cycles.
    pub cycles: f64,
    /// The median time with huge pages. It is null if the kernel provided none.
    pub huge_page_seconds: Option<f64>,
    /// The time that huge pages save, which is the cost of TLB misses. Noise can make it slightly negative.
    pub tlb_seconds: Option<f64>,
    /// The level that the working set fits into, according to the reported cache sizes.
    pub level: Option<Level>,
    #[serde(flatten)]
    pub quality: Quality,
}

/// Fails for a size that cannot be measured. It allocates nothing.
pub fn validate(host: &Host, bytes: u64) -> Result<(), BenchError> {
    Chase { cpus: &[0], bytes, page_size: PageSize::Huge, node: None }.lines(host).map(drop)
}

/// Measures one size on one CPU, with small pages and then with huge pages.
pub fn measure(
    host: &Host,
    cpu: u32,
    bytes: u64,
    budget: Budget,
) -> Result<WorkingSetLatency, BenchError> {
    let bytes = bytes - bytes % host.line_bytes() as u64;
    let chase =
        |page_size| Chase { cpus: &[cpu], bytes, page_size, node: None }.measure(host, budget);
    let Estimate { median, best, clock_hertz, mut quality, .. } = chase(PageSize::Small)?.step;
    let huge = pages::huge_page_bytes().map(|_| chase(PageSize::Huge)).transpose()?;
    let huge = huge.filter(|chased| chased.got_huge_pages).map(|chased| chased.step);
    if let Some(huge) = huge.as_ref().filter(|_| quality.disturbed.is_empty()) {
        quality.disturbed.clone_from(&huge.quality.disturbed);
    }
    Ok(WorkingSetLatency {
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
