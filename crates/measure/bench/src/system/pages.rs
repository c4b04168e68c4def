//! Allocates anonymous memory with a chosen page size, and controls and queries its NUMA placement.

use std::ops::Range;
use std::{fs, io};

use eaves_topo::IdSet;
use memmap2::{Advice, MmapMut};

const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PageSize {
    /// The system's default, as a program gets it from `malloc`.
    #[default]
    Default,
    Small,
    Huge,
}

pub fn small_page_bytes() -> usize {
    // SAFETY: `sysconf` takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The size of a transparent huge page, or `None` if the kernel provides none even on request.
pub fn huge_page_bytes() -> Option<usize> {
    let read = |name| fs::read_to_string(format!("{HUGE_PAGES}/{name}")).ok();
    read("enabled").filter(|modes| !modes.contains("[never]"))?;
    read("hpage_pmd_size")?.trim().parse().ok()
}

impl PageSize {
    /// The size to which a mapping is aligned and rounded up.
    pub fn granule(self) -> usize {
        (self == Self::Huge).then(huge_page_bytes).flatten().unwrap_or_else(small_page_bytes)
    }
}

/// An anonymous mapping. It starts untouched, so first touch decides each page's NUMA node.
pub struct Pages {
    mapping: MmapMut,
    used: Range<usize>,
}

impl Pages {
    pub fn new(bytes: usize, size: PageSize) -> io::Result<Self> {
        let granule = size.granule();
        let bytes = bytes.next_multiple_of(granule);
        let mapping = MmapMut::map_anon(bytes + granule)?;
        let start = mapping.as_ptr().align_offset(granule);
        // A kernel without huge pages rejects both hints. `huge_bytes` shows what was obtained.
        let _ = match size {
            PageSize::Default => Ok(()),
            PageSize::Small => mapping.advise_range(Advice::NoHugePage, start, bytes),
            PageSize::Huge => mapping.advise_range(Advice::HugePage, start, bytes),
        };
        Ok(Self { mapping, used: start..start + bytes })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapping[self.used.clone()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.mapping[self.used.clone()]
    }

    /// Asks for untouched pages to come from these nodes. A full node falls back on another, which
    /// `nodes` reveals. A strict binding would trigger the OOM killer instead.
    pub fn place(&mut self, range: Range<usize>, nodes: &IdSet) -> io::Result<()> {
        let (pages, mask) = (&self.bytes()[range], super::thread::mask(nodes.iter()));
        let mode = if nodes.len() == 1 { libc::MPOL_PREFERRED } else { libc::MPOL_INTERLEAVE };
        let bits = 64 * mask.len() + 1;
        // SAFETY: the range lies in this mapping, and its contents do not change. The kernel reads
        // `bits - 1` bits, which is exactly the mask.
        match unsafe {
            libc::syscall(
                libc::SYS_mbind,
                pages.as_ptr(),
                pages.len(),
                mode,
                mask.as_ptr(),
                bits,
                0,
            )
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// The NUMA nodes of a sample of the range's pages, or `None` if the kernel refuses the query.
    pub fn nodes(&self, range: Range<usize>) -> Option<IdSet> {
        let (bytes, page) = (&self.bytes()[range], small_page_bytes());
        let sample = sample_pages(bytes.len().div_ceil(page));
        let pages: Vec<*const u8> = sample.map(|number| bytes[number * page..].as_ptr()).collect();
        let mut status: Vec<libc::c_int> = vec![-1; pages.len()];
        let no_move = std::ptr::null::<libc::c_int>();
        // SAFETY: both arrays have `pages.len()` entries, and without target nodes no page is moved.
        let answer = unsafe {
            libc::syscall(
                libc::SYS_move_pages,
                0,
                pages.len(),
                pages.as_ptr(),
                no_move,
                status.as_mut_ptr(),
                0,
            )
        };
        (answer == 0).then(|| status.iter().filter_map(|&node| node.try_into().ok()).collect())
    }
}

/// Picks up to 256 page numbers below `count`. They are random, because a fixed stride could hit the
/// same node of an interleaved range each time.
fn sample_pages(count: usize) -> impl Iterator<Item = usize> {
    const MAX_SAMPLES: usize = 256;
    let mut random = fastrand::Rng::with_seed(0);
    (0..count.min(MAX_SAMPLES))
        .map(move |n| if count <= MAX_SAMPLES { n } else { random.usize(..count) })
}

/// How many bytes of this process's memory lie in huge pages.
pub fn huge_bytes() -> Option<u64> {
    let summary = fs::read_to_string("/proc/self/smaps_rollup").ok()?;
    let line = summary.lines().find_map(|line| line.strip_prefix("AnonHugePages:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_meets_every_node_of_an_interleaved_range() {
        for (pages, nodes, pages_each) in
            [(256, 2, 1), (4096, 8, 1), (1 << 18, 4, 512), (768, 3, 1)]
        {
            let found: IdSet =
                sample_pages(pages).map(|page| (page / pages_each % nodes) as u32).collect();
            assert_eq!(found.len(), nodes, "{pages} pages");
        }
    }
}
