//! Allocates anonymous memory with a chosen page size, and controls and queries its NUMA placement.

use std::ops::Range;
use std::{fs, io, ptr};

use eaves_topo::IdSet;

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
    /// Whether this host gives a large array small pages.
    pub fn is_small(self) -> bool {
        let is_always = || {
            fs::read_to_string(format!("{HUGE_PAGES}/enabled"))
                .is_ok_and(|it| it.contains("[always]"))
        };
        match self {
            Self::Default => !is_always(),
            Self::Small => true,
            Self::Huge => huge_page_bytes().is_none(),
        }
    }

    /// The size to which a mapping is aligned and rounded up.
    pub fn granule(self) -> usize {
        (self == Self::Huge).then(huge_page_bytes).flatten().unwrap_or_else(small_page_bytes)
    }
}

/// An anonymous mapping. It starts untouched, so first touch decides each page's NUMA node.
///
/// Inaccessible guard pages surround it. Without them the kernel merges adjacent mappings, and one
/// transparent huge page can span the memory of several threads, on the node of the first to touch it.
pub struct Pages {
    /// The mapping, with its guard pages.
    reserved: *mut [u8],
    used: *mut [u8],
}

// SAFETY: a `Pages` owns its memory as a `Box` does, and lends it only through `&self` and `&mut self`.
unsafe impl Send for Pages {}
// SAFETY: a shared reference only allows reading.
unsafe impl Sync for Pages {}

impl Pages {
    pub fn new(bytes: usize, size: PageSize) -> io::Result<Self> {
        let (granule, guard) = (size.granule(), small_page_bytes());
        let bytes = bytes.next_multiple_of(granule);
        let (length, flags) = (granule + bytes + guard, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // The mapping starts inaccessible, so that it is never merged with another thread's.
        // SAFETY: the kernel chooses an unused address, so no existing memory changes.
        let base = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = base.map_addr(|address| (address + guard).next_multiple_of(granule));
        let pages = Self {
            reserved: ptr::slice_from_raw_parts_mut(base.cast(), length),
            used: ptr::slice_from_raw_parts_mut(start.cast(), bytes),
        };
        // QEMU refuses an empty range, which a kernel without arrays has.
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the range lies in the new mapping.
        if bytes != 0 && unsafe { libc::mprotect(start, bytes, access) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let advice = match size {
            PageSize::Default => libc::MADV_NORMAL,
            PageSize::Small => libc::MADV_NOHUGEPAGE,
            PageSize::Huge => libc::MADV_HUGEPAGE,
        };
        // A kernel without huge pages rejects both hints. `huge_bytes` shows what was obtained.
        // SAFETY: the range lies in the new mapping, and these hints do not change its contents.
        unsafe { libc::madvise(start, bytes, advice) };
        Ok(pages)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is readable, and stays mapped for as long as `self` lives.
        unsafe { &*self.used }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range is writable, and `&mut self` excludes all other references to it.
        unsafe { &mut *self.used }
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
        let no_move = ptr::null::<libc::c_int>();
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

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference to it outlives `self`.
        unsafe { libc::munmap(self.reserved.cast(), self.reserved.len()) };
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
    fn the_kernel_merges_no_mapping_with_its_neighbours() {
        let sizes = [PageSize::Default, PageSize::Small, PageSize::Huge];
        let all = sizes.map(|size| [(); 4].map(|()| Pages::new(500_000, size).unwrap()));
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        for pages in all.as_flattened() {
            let Range { start, end } = pages.bytes().as_ptr_range();
            let own_line = format!("{:08x}-{:08x} rw-p", start.addr(), end.addr());
            assert!(maps.contains(&own_line), "{own_line} is not in\n{maps}");
        }
    }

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
