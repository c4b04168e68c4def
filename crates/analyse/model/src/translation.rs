//! Predicts the time for translating addresses, which limits a loop whose strides cross small pages.

use eaves_ecm::Processor;
use eaves_source::Nest;

use crate::traffic::AccessPattern;

const PAGE_BYTES: u64 = 4096;
/// The first-level TLBs of x86-64 servers have 64 to 96 entries.
const FIRST_TLB_ENTRIES: f64 = 96.0;

/// The cycles per unit of work, if the machine file has the TLB's figures.
pub fn cycles(nest: &Nest, processor: &Processor, cores: u32, unit: u32) -> Option<f64> {
    let (pipeline, pages) = (processor.file.pipeline?, AccessPattern::of(nest, PAGE_BYTES));
    let misses = |entries: f64| f64::from(unit) * pages.misses(entries * PAGE_BYTES as f64, cores);
    let walks = misses(pipeline.tlb_entries);
    Some(
        (misses(FIRST_TLB_ENTRIES) - walks).max(0.0) / pipeline.tlb_refills
            + walks / pipeline.strided_walks,
    )
}
