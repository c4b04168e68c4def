//! Runs a buffer of records through the simulated caches.

use eaves_cache::{Intent, Job, Observer, Port, Stream, Traffic};

use super::Descriptor;
use super::layout::{Shape, Site};

/// Where a batch's results go.
pub trait Books {
    /// For a block that ran this often. What follows is about its sites.
    fn open(&mut self, descriptor: &Descriptor, executions: u64) -> impl BlockBooks;
    fn traffic(self) -> Traffic;
}

pub trait BlockBooks: Observer {
    /// Active lanes or repeats of the site in focus.
    fn add_units(&mut self, units: u64);
}

/// Totals only.
impl Books for Traffic {
    #[inline(always)]
    fn open(&mut self, _: &Descriptor, _: u64) -> impl BlockBooks {
        self
    }

    fn traffic(self) -> Traffic {
        self
    }
}

impl BlockBooks for &mut Traffic {
    fn add_units(&mut self, _: u64) {}
}

pub struct Batch<'a, B> {
    words: &'a [u64],
    books: B,
}

impl<'a, B> Batch<'a, B> {
    /// # Safety
    /// `words` are whole records, as the inserted code writes them. The last gap may be cut short.
    pub unsafe fn new(words: &'a [u64], books: B) -> Self {
        Self { words, books }
    }
}

impl<B: Books> Job for Batch<'_, B> {
    type Output = Traffic;

    #[inline(always)]
    fn run(self, port: Port<'_>) -> Traffic {
        let Self { mut words, mut books } = self;
        while let Some(&first) = words.first() {
            // SAFETY: a record begins with the address of its descriptor, which has its length.
            let (descriptor, record) = unsafe {
                let descriptor: &Descriptor = &*core::ptr::with_exposed_provenance(first as usize);
                let record;
                (record, words) = words.split_at_unchecked(descriptor.words);
                (descriptor, record)
            };
            if descriptor.is_plain {
                let mut books = books.open(descriptor, 1);
                for (index, site) in descriptor.sites.iter().enumerate() {
                    let (address, writes) = (site.address(record), site.intent != Intent::Load);
                    books.focus(index, address);
                    port.load_or_store(address, site.bytes.into(), writes, &mut books);
                }
                continue;
            }
            if descriptor.is_padded {
                words = words.get(1 + words[0] as usize..).unwrap_or_default();
            }
            port.work(Elaborate { descriptor, record, books: &mut books });
        }
        books.traffic()
    }
}

/// A record of a sweep, or of a block with accesses other than plain ones.
struct Elaborate<'a, B> {
    descriptor: &'a Descriptor,
    record: &'a [u64],
    books: &'a mut B,
}

impl<B: Books> Job for Elaborate<'_, B> {
    type Output = ();

    #[inline(always)]
    fn run(self, port: Port<'_>) {
        let Self { descriptor: descriptor @ Descriptor { sites, .. }, record, books } = self;
        if let Some((ends, step)) = descriptor.counter {
            let [start, end] = ends.map(|word| record[usize::from(word)]);
            let iterations = (end.wrapping_sub(start) as i64 / step) as u64;
            let stream = |index: usize| sites[index].stream(record);
            return port.sweep(
                sites.len(),
                stream,
                iterations,
                &mut books.open(descriptor, iterations),
            );
        }
        let mut books = books.open(descriptor, 1);
        for (index, site) in sites.iter().enumerate() {
            books.focus(index, site.address(record));
            site.simulate(&port, record, site.address(record), &mut books);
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

    #[inline(always)]
    fn simulate(&self, port: &Port<'_>, record: &[u64], address: u64, books: &mut impl BlockBooks) {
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
                books.add_units(length / bytes);
            }
            Shape::Lanes { mask, lanes }
            | Shape::Masked { mask, lanes }
            | Shape::Gather { mask, lanes, .. } => {
                visits = active(mask, lanes);
                books.add_units(visits.count_ones().into());
            }
        }
        match self.shape {
            Shape::Lanes { .. } => return,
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
            port.access(start.wrapping_add(offset), length, self.intent, books);
        }
    }
}
