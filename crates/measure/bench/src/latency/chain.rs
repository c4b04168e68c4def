//! Builds and follows a cyclic pointer chain, with one link per cache line in a random order.

use eaves_topo::IdSet;

use crate::BenchError;
use crate::system::pages::{PageSize, Pages};

pub struct Chain {
    pages: Pages,
    pub lines: usize,
    /// The address of the next link.
    position: usize,
}

impl Chain {
    /// Building the chain temporarily needs 4 more bytes per line.
    pub fn new(
        lines: u32,
        line_bytes: usize,
        size: PageSize,
        node: Option<&IdSet>,
    ) -> Result<Self, BenchError> {
        let mut pages = Pages::new(lines as usize * line_bytes, size)
            .map_err(BenchError::system("allocate the working set"))?;
        if let Some(node) = node {
            let whole = 0..pages.bytes().len();
            pages
                .place(whole, node)
                .map_err(BenchError::system(format!("place memory on node {node}")))?;
        }
        let mut order: Vec<u32> = (0..lines).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let bytes = pages.bytes_mut();
        let start = bytes.as_ptr().expose_provenance();
        // Writing the links in the order of the walk leaves the caches much as a whole lap would.
        for (&line, &next) in order.iter().zip(order.iter().cycle().skip(1)) {
            let link = start + next as usize * line_bytes;
            bytes[line as usize * line_bytes..][..size_of::<usize>()]
                .copy_from_slice(&link.to_ne_bytes());
        }
        Ok(Self { position: start + order[0] as usize * line_bytes, lines: order.len(), pages })
    }

    pub fn nodes(&self) -> Option<IdSet> {
        self.pages.nodes(0..self.pages.bytes().len())
    }

    pub fn walk(&mut self, steps: u64) {
        let mut position = self.position;
        for _ in 0..steps {
            // SAFETY: each link holds the aligned address of another link in `pages`, and nothing
            // writes to them after `new`.
            position =
                unsafe { std::ptr::with_exposed_provenance::<usize>(position).read_volatile() };
        }
        self.position = position;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn one_lap_visits_every_line_once_with_no_steady_stride() {
        let mut chain = Chain::new(1001, 64, PageSize::Small, None).unwrap();
        let first = chain.position;
        let step = |_| {
            chain.walk(1);
            chain.position
        };
        let visited: Vec<usize> = (0..1001).map(step).collect();
        assert_eq!(
            (
                visited.iter().map(|address| address / 64).collect::<HashSet<_>>().len(),
                visited[1000]
            ),
            (1001, first)
        );
        let strides: HashSet<usize> =
            visited.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect();
        assert!(strides.len() > 500);
    }
}
