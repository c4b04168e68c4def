//! Decodes the records of a trace buffer, and feeds their accesses to the cache simulator.

use eaves_cache::{Observer, PackedAccess, Pipeline, Simd, Stream, Traffic, Workload};

use super::descriptor::{Descriptor, LoopCounter};
use super::layout::{AccessKind, AccessSite};

/// The id of an access in a long-form record has this bit, then the record's index, and the site's
/// index in the low bits. The id of a packed word is its index.
const LONG_FORM: u32 = 1 << 31;
const SITE_BITS: u32 = 16;

/// Receives a batch's traffic and execution counts. By default the counts are ignored.
pub trait BatchObserver: Observer {
    /// Counts one execution for each block that these packed words come from.
    fn add_blocks(&mut self, _words: &[u64]) {}
    fn add_executions(&mut self, _tally_offset: u64, _executions: u64) {}
    /// Counts a site's active lanes or string iterations.
    fn add_units(&mut self, _tally_offset: u64, _site: usize, _units: u64) {}
}

impl BatchObserver for Traffic {}

/// What is known of an access for finding its stride: its address, or the stride itself.
#[derive(Clone, Copy)]
pub enum AddressPattern {
    At(u64),
    Striding(i64),
}

/// Where an access comes from.
pub struct AccessLocation {
    pub tally_offset: u64,
    /// The index of the site in its block.
    pub site: usize,
    pub pattern: AddressPattern,
}

/// A sequence of trace records.
#[derive(Clone, Copy)]
pub struct Batch<'a>(&'a [u64]);

impl<'a> Batch<'a> {
    /// # Safety
    /// `words` must be whole records, as the inserted code writes them. The last record's padding
    /// may be cut short.
    pub unsafe fn new(words: &'a [u64]) -> Self {
        Self(words)
    }

    /// Finds the block and the site that an access comes from, in a run that has a profile.
    ///
    /// # Safety
    /// The id must be one that this batch has passed to the simulator.
    #[inline(always)]
    pub unsafe fn locate(self, access_id: u32) -> AccessLocation {
        if access_id & LONG_FORM == 0 {
            let (tally_offset, site) =
                super::packing::tally_offset_and_site(&self.0[..=access_id as usize]);
            let pattern = AddressPattern::At(PackedAccess(self.0[access_id as usize]).address());
            return AccessLocation { tally_offset, site, pattern };
        }
        let record = &self.0[((access_id & !LONG_FORM) >> SITE_BITS) as usize..];
        // SAFETY: the id holds the index of a long-form record.
        let descriptor = unsafe { Descriptor::of(record[0]) };
        let index = access_id as usize % (1 << SITE_BITS);
        let pattern = match descriptor.counter {
            Some(_) => AddressPattern::Striding(descriptor.sites[index].stride.into()),
            None => AddressPattern::At(descriptor.sites[index].address(record)),
        };
        AccessLocation { tally_offset: descriptor.tally_offset, site: index, pattern }
    }
}

impl<B: BatchObserver> Workload<B> for Batch<'_> {
    #[inline(always)]
    fn run<V: Simd>(self, pipeline: &mut Pipeline<'_, V, B>) {
        let (words, mut at) = (self.0, 0);
        while let Some(&first) = words.get(at) {
            if !PackedAccess(first).is_escape() {
                let packed = pipeline.replay(&words[at..], at as u32);
                pipeline.observer.add_blocks(&words[at..][..packed]);
                at += packed;
                continue;
            }
            // SAFETY: an escape word begins a long-form record.
            let descriptor = unsafe { Descriptor::of(first) };
            let access_id = LONG_FORM | (at as u32) << SITE_BITS;
            descriptor.simulate(pipeline, &words[at..][..descriptor.words], access_id);
            at += descriptor.words;
            if descriptor.is_padded {
                at = at.saturating_add(1).saturating_add(words[at] as usize);
            }
        }
    }
}

impl Descriptor {
    #[inline(always)]
    fn simulate(
        &self,
        pipeline: &mut Pipeline<'_, impl Simd, impl BatchObserver>,
        record: &[u64],
        access_id: u32,
    ) {
        if let Some(LoopCounter { start, end, step }) = self.counter {
            let [start, end] = [start, end].map(|word| record[usize::from(word)]);
            // At a fault, the counter may be anywhere within an iteration.
            let iterations = (end.wrapping_sub(start) as i64 / step).max(0) as u64;
            pipeline.observer.add_executions(self.tally_offset, iterations);
            let stream = |index: usize| self.sites[index].stream(record);
            return pipeline.strided_loop(self.sites.len(), stream, iterations, access_id);
        }
        pipeline.observer.add_executions(self.tally_offset, 1);
        for (index, site) in self.sites.iter().enumerate() {
            let units = site.simulate(pipeline, record, access_id + index as u32);
            if site.kind.has_units() {
                pipeline.observer.add_units(self.tally_offset, index, units);
            }
        }
    }
}

impl AccessSite {
    #[inline(always)]
    pub(super) fn address(&self, record: &[u64]) -> u64 {
        // SAFETY: the site and the record's length come from the same layout.
        unsafe { record.get_unchecked(usize::from(self.word)) }.wrapping_add(self.offset)
    }

    #[inline(always)]
    fn stream(&self, record: &[u64]) -> Stream {
        let (bytes, stride) = (self.bytes.into(), self.stride.into());
        Stream { address: self.address(record), bytes, stride, access_type: self.access_type }
    }

    /// Simulates the site's accesses, and returns its active lanes or string iterations.
    #[inline(always)]
    fn simulate(
        &self,
        pipeline: &mut Pipeline<'_, impl Simd, impl BatchObserver>,
        record: &[u64],
        access_id: u32,
    ) -> u64 {
        let (address, mut units) = (self.address(record), 0);
        let (word, bytes) = (|number: u16| record[usize::from(number)], u64::from(self.bytes));
        let active = |mask, lanes: u8| word(mask) & u64::MAX >> (64 - lanes);
        // `visits` has a bit for each lane to access, and `length` is the size of each access.
        let (mut start, mut visits, mut length) = (address, 1, bytes);
        match self.kind {
            AccessKind::Plain | AccessKind::Special => {}
            AccessKind::Repeated { end } => {
                let moved = word(end).wrapping_sub(address) as i64;
                // When it runs backwards, the address ends one element below the last one that was
                // used.
                start = if moved < 0 { word(end).wrapping_add(bytes) } else { address };
                (visits, length) = (u64::from(moved != 0), moved.unsigned_abs());
                units = length / bytes;
            }
            AccessKind::Lanes { mask, lanes }
            | AccessKind::Masked { mask, lanes }
            | AccessKind::Gather { mask, lanes, .. } => {
                visits = active(mask, lanes);
                units = visits.count_ones().into();
            }
        }
        match self.kind {
            AccessKind::Lanes { .. } => return units,
            AccessKind::Masked { .. } if visits != 0 => {
                let (first, last) = (u64::from(visits.trailing_zeros()), u64::from(visits.ilog2()));
                (start, visits, length) =
                    (address.wrapping_add(first * bytes), 1, (last + 1 - first) * bytes);
            }
            _ => {}
        }
        while visits != 0 {
            let lane = visits.trailing_zeros() as u16;
            visits &= visits - 1;
            let offset = match self.kind {
                AccessKind::Gather { indices, index_bytes: 8, scale, .. } => {
                    word(indices + lane).wrapping_mul(scale.into())
                }
                AccessKind::Gather { indices, scale, .. } => {
                    let index = (word(indices + lane / 2) >> (32 * (lane % 2))) as i32;
                    (i64::from(index) * i64::from(scale)) as u64
                }
                _ => 0,
            };
            pipeline.access(start.wrapping_add(offset), length, self.access_type, access_id);
        }
        units
    }
}
