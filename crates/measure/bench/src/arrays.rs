//! Allocates, lays out and initialises the arrays of one benchmark thread.

use std::ops::Range;
use std::sync::Arc;

use eaves_kernel::Kernel;
use eaves_result::Precision;
use eaves_topo::IdSet;

use crate::BenchError;
use crate::system::pages::{PageSize, Pages};
use crate::workgroup::Placement;

/// 4K aliasing: a load waits for an earlier store whose address has the same low 12 bits.
const ALIAS_BYTES: usize = 4096;
/// To avoid 4K aliasing, each array starts this much further into its page than the one before.
/// The arrays that are written come first.
const STAGGER_BYTES: usize = 256;

/// The order of the values in an index array.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Indices {
    /// Each index appears once, in a random order.
    #[default]
    Random,
    Ascending,
}

/// The options for allocating a kernel's arrays.
#[derive(Debug, Clone, Default)]
pub struct Storage {
    pub huge_pages: bool,
    pub indices: Indices,
    pub placements: Vec<Placement>,
}

/// The pages that belong to one array, and the offset of its element 0 in the allocation.
struct Span {
    pages: Range<usize>,
    origin: usize,
    /// The part of `origin` that is dropped when the arrays are not staggered.
    stagger: usize,
}

impl Span {
    fn origin(&self, is_staggered: bool) -> usize {
        self.origin - if is_staggered { 0 } else { self.stagger }
    }
}

impl Storage {
    /// The offset of each array from its aligned start, in elements.
    pub fn shifts(&self, kernel: &Kernel) -> Vec<usize> {
        let shift = |array| self.placement(array).map_or(0, |placement| placement.shift);
        (0..kernel.arrays.len()).map(shift).collect()
    }

    fn placement(&self, array: usize) -> Option<&Placement> {
        self.placements.iter().find(|placement| placement.array == array)
    }

    fn page_size(&self) -> PageSize {
        if self.huge_pages { PageSize::Huge } else { PageSize::Default }
    }

    fn layout(&self, kernel: &Kernel, iterations: usize) -> Vec<Span> {
        let is_placed = self.placements.iter().any(|placement| placement.nodes.is_some());
        let granule = if is_placed { self.page_size().granule() } else { ALIAS_BYTES };
        let written =
            |count| kernel.arrays[..count].iter().filter(|array| array.is_written).count();
        let mut end = 0;
        let arrays = kernel.arrays.iter().zip(self.shifts(kernel)).enumerate();
        let spans = arrays.map(|(number, (array, shift))| {
            let (start, size) = (end, kernel.element_bytes(array));
            let rank = match array.is_written {
                true => written(number),
                false => written(kernel.arrays.len()) + number - written(number),
            };
            let lead = (array.lead() * size).next_multiple_of(ALIAS_BYTES);
            let origin = start + lead + rank * STAGGER_BYTES + shift * size;
            end = (origin + (array.length(iterations) - array.lead()) * size)
                .next_multiple_of(granule);
            // An index array keeps its origin, because its values are written only once.
            Span {
                pages: start..end,
                origin,
                stagger: if array.holds_indices { 0 } else { rank * STAGGER_BYTES },
            }
        });
        spans.collect()
    }

    /// The memory that one thread needs, including padding.
    pub fn bytes(&self, kernel: &Kernel, iterations: usize) -> usize {
        let end = self.layout(kernel, iterations).last().map_or(0, |span| span.pages.end);
        end.next_multiple_of(self.page_size().granule())
    }
}

/// The initialised arrays of one thread.
pub struct Arrays {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) iterations: usize,
    pub(crate) shifts: Vec<usize>,
    pages: Pages,
    layout: Vec<Span>,
}

/// The contents of an array's pages, including the padding around its elements.
pub(crate) struct Contents {
    /// The subscript of `values[0]`, which is negative if padding precedes element 0.
    pub first_subscript: i64,
    pub values: Vec<f64>,
}

impl Contents {
    pub fn at(&self, subscript: i64) -> f64 {
        self.values[(subscript - self.first_subscript) as usize]
    }
}

/// An initial value between 1 and 2. It is exact in both precisions and differs from its neighbours.
fn first_value(position: usize) -> f32 {
    f32::from_bits(0x3f80_0000 | (position as u32).wrapping_mul(0x9e37_79b1) >> 9)
}

impl Arrays {
    /// The calling thread does the first touch of every page, including the padding.
    pub fn new(
        kernel: &Arc<Kernel>,
        iterations: usize,
        storage: &Storage,
    ) -> Result<Self, BenchError> {
        let layout = storage.layout(kernel, iterations);
        let mut pages = Pages::new(storage.bytes(kernel, iterations), storage.page_size())
            .map_err(BenchError::system("allocate the arrays"))?;
        for (number, (array, Span { pages: span, origin, .. })) in
            kernel.arrays.iter().zip(&layout).enumerate()
        {
            if let Some(nodes) =
                storage.placement(number).and_then(|placement| placement.nodes.as_ref())
            {
                let what = format!("place {} on node {nodes}", array.name);
                pages.place(span.clone(), nodes).map_err(BenchError::system(what))?;
            }
            let (bytes, first) = (&mut pages.bytes_mut()[span.clone()], span.start / 4);
            match kernel.precision {
                Precision::Double => (bytes.as_chunks_mut().0.iter_mut().zip(first..))
                    .for_each(|(element, n)| *element = f64::from(first_value(n)).to_ne_bytes()),
                Precision::Single => (bytes.as_chunks_mut().0.iter_mut().zip(first..))
                    .for_each(|(element, n)| *element = first_value(n).to_ne_bytes()),
            }
            if array.holds_indices {
                let indices = &mut pages.bytes_mut()[*origin..].as_chunks_mut().0[..iterations];
                indices
                    .iter_mut()
                    .zip(0u32..)
                    .for_each(|(element, index)| *element = index.to_ne_bytes());
                if storage.indices == Indices::Random {
                    fastrand::Rng::with_seed(number as u64).shuffle(indices);
                }
            }
        }
        Ok(Self {
            kernel: kernel.clone(),
            iterations,
            shifts: storage.shifts(kernel),
            pages,
            layout,
        })
    }

    /// The address of each array's element 0.
    pub(crate) fn origins(&mut self, is_staggered: bool) -> impl Iterator<Item = usize> {
        let start = self.pages.bytes_mut().as_mut_ptr().expose_provenance();
        self.layout.iter().map(move |span| start + span.origin(is_staggered))
    }

    pub(crate) fn contents(&self, number: usize, is_staggered: bool) -> Contents {
        let (array, span) = (&self.kernel.arrays[number], &self.layout[number].pages);
        let origin = self.layout[number].origin(is_staggered);
        let size = self.kernel.element_bytes(array);
        let value = |bytes: &[u8]| match (bytes.try_into(), bytes.try_into()) {
            (Ok(double), _) => f64::from_ne_bytes(double),
            (_, Ok(index)) if array.holds_indices => u32::from_ne_bytes(index).into(),
            (_, single) => single.map_or(f64::NAN, |single| f32::from_ne_bytes(single).into()),
        };
        let values = self.pages.bytes()[span.clone()].chunks(size).map(value);
        Contents {
            first_subscript: -(((origin - span.start) / size) as i64),
            values: values.collect(),
        }
    }

    /// The NUMA nodes of each array's pages, where the operating system reports them.
    pub(crate) fn nodes(&self) -> Vec<Option<IdSet>> {
        self.layout.iter().map(|span| self.pages.nodes(span.pages.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tests::two_sockets;

    #[test]
    fn no_load_trails_a_store_within_4_kib() {
        let kernel = two_sockets()
            .load_kernel("t = a[i] + b[i-3]; c[i] = t; d[i] = e[i]", Precision::Double)
            .unwrap();
        let layout = Storage::default().layout(&kernel, 512);
        let in_page: Vec<usize> = layout.iter().map(|span| span.origin % 4096).collect();
        assert_eq!(in_page, [512, 768, 0, 256, 1024]);
        assert!(layout.windows(2).all(|pair| pair[0].origin + 512 * 8 <= pair[1].pages.start));
    }
}
