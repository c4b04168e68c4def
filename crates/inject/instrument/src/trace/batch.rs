//! Runs a buffer of records through the simulated caches.

use eaves_cache::{Job, Lanes, Observer, Packed, Port, Stream, Traffic};

use super::Descriptor;
use super::layout::{Shape, Site};

/// The origin of an access in a record of the long form has this bit, the record's index, and in
/// the low bits its site's. That of a packed word is its index.
const LONG_FORM: u32 = 1 << 31;
const SITE_BITS: u32 = 16;

/// Where a batch's results go. By default only the traffic counts.
pub trait Books: Observer {
    /// Counts the blocks that these packed words come from.
    fn add_blocks(&mut self, _words: &[u64]) {}
    fn add_executions(&mut self, _place: u64, _executions: u64) {}
    /// Active lanes or repeats.
    fn add_units(&mut self, _place: u64, _site: usize, _units: u64) {}
}

impl Books for Traffic {}

/// Where an access is, as far as its stride goes.
#[derive(Clone, Copy)]
pub enum Position {
    At(u64),
    Striding(i64),
}

#[derive(Clone, Copy)]
pub struct Batch<'a>(&'a [u64]);

impl<'a> Batch<'a> {
    /// # Safety
    /// `words` are whole records, as the inserted code writes them. The last gap may be cut short.
    pub unsafe fn new(words: &'a [u64]) -> Self {
        Self(words)
    }

    /// In a profile: the place of the block that an access comes from, and its site.
    ///
    /// # Safety
    /// The origin is one that this batch has given.
    #[inline(always)]
    pub unsafe fn trace_back(self, origin: u32) -> (u64, usize, Position) {
        if origin & LONG_FORM == 0 {
            let (place, site) = super::packing::place_and_site(&self.0[..=origin as usize]);
            return (place, site, Position::At(Packed(self.0[origin as usize]).address()));
        }
        let record = &self.0[((origin & !LONG_FORM) >> SITE_BITS) as usize..];
        // SAFETY: the origin has the index of a record.
        let descriptor = unsafe { Descriptor::of(record[0]) };
        let index = origin as usize % (1 << SITE_BITS);
        let position = match descriptor.counter {
            Some(_) => Position::Striding(descriptor.sites[index].stride.into()),
            None => Position::At(descriptor.sites[index].address(record)),
        };
        (descriptor.place, index, position)
    }
}

impl<B: Books> Job<B> for Batch<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self, port: &mut Port<'_, L, B>) {
        let (words, mut at) = (self.0, 0);
        while let Some(&first) = words.get(at) {
            if !Packed(first).is_foreign() {
                let packed = port.replay(&words[at..], at as u32);
                port.observer.add_blocks(&words[at..][..packed]);
                at += packed;
                continue;
            }
            // SAFETY: a word that is not packed begins a record in the long form.
            let descriptor = unsafe { Descriptor::of(first) };
            let origin = LONG_FORM | (at as u32) << SITE_BITS;
            descriptor.simulate(port, &words[at..][..descriptor.words], origin);
            at += descriptor.words;
            if descriptor.is_padded {
                at = at.saturating_add(1).saturating_add(words[at] as usize);
            }
        }
    }
}

impl Descriptor {
    #[inline(always)]
    fn simulate(&self, port: &mut Port<'_, impl Lanes, impl Books>, record: &[u64], origin: u32) {
        if let Some((ends, step)) = self.counter {
            let [start, end] = ends.map(|word| record[usize::from(word)]);
            // At a fault, the counter may be anywhere within an iteration.
            let iterations = (end.wrapping_sub(start) as i64 / step).max(0) as u64;
            port.observer.add_executions(self.place, iterations);
            let stream = |index: usize| self.sites[index].stream(record);
            return port.sweep(self.sites.len(), stream, iterations, origin);
        }
        port.observer.add_executions(self.place, 1);
        for (index, site) in self.sites.iter().enumerate() {
            let units = site.simulate(port, record, origin + index as u32);
            if site.shape.has_units() {
                port.observer.add_units(self.place, index, units);
            }
        }
    }
}

impl Site {
    #[inline(always)]
    fn address(&self, record: &[u64]) -> u64 {
        // SAFETY: the layout that made the site gave the record its length.
        unsafe { record.get_unchecked(usize::from(self.word)) }.wrapping_add(self.offset)
    }

    #[inline(always)]
    fn stream(&self, record: &[u64]) -> Stream {
        let (bytes, stride) = (self.bytes.into(), self.stride.into());
        Stream { address: self.address(record), bytes, stride, intent: self.intent }
    }

    /// Gives the active lanes or repeats.
    #[inline(always)]
    fn simulate(
        &self,
        port: &mut Port<'_, impl Lanes, impl Books>,
        record: &[u64],
        origin: u32,
    ) -> u64 {
        let (address, mut units) = (self.address(record), 0);
        let (word, bytes) = (|number: u16| record[usize::from(number)], u64::from(self.bytes));
        let active = |mask, lanes: u8| word(mask) & u64::MAX >> (64 - lanes);
        // The lanes to visit, and the bytes that each then touches.
        let (mut start, mut visits, mut length) = (address, 1, bytes);
        match self.shape {
            Shape::Plain | Shape::Special => {}
            Shape::Repeated { end } => {
                let moved = word(end).wrapping_sub(address) as i64;
                // Backwards, the address ends one element below the last that was used.
                start = if moved < 0 { word(end).wrapping_add(bytes) } else { address };
                (visits, length) = (u64::from(moved != 0), moved.unsigned_abs());
                units = length / bytes;
            }
            Shape::Lanes { mask, lanes }
            | Shape::Masked { mask, lanes }
            | Shape::Gather { mask, lanes, .. } => {
                visits = active(mask, lanes);
                units = visits.count_ones().into();
            }
        }
        match self.shape {
            Shape::Lanes { .. } => return units,
            Shape::Masked { .. } if visits != 0 => {
                let (first, last) = (u64::from(visits.trailing_zeros()), u64::from(visits.ilog2()));
                (start, visits, length) =
                    (address.wrapping_add(first * bytes), 1, (last + 1 - first) * bytes);
            }
            _ => {}
        }
        while visits != 0 {
            let lane = visits.trailing_zeros() as u16;
            visits &= visits - 1;
            let offset = match self.shape {
                Shape::Gather { indices, index_bytes: 8, scale, .. } => {
                    word(indices + lane).wrapping_mul(scale.into())
                }
                Shape::Gather { indices, scale, .. } => {
                    let index = (word(indices + lane / 2) >> (32 * (lane % 2))) as i32;
                    (i64::from(index) * i64::from(scale)) as u64
                }
                _ => 0,
            };
            port.access(start.wrapping_add(offset), length, self.intent, origin);
        }
        units
    }
}
