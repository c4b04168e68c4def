//! Works out how much of a NUMA node's memory can be allocated before the kernel has nothing left
//! to drop.

use eaves_topo::Root;

use eaves_result::Problem;

/// The memory use of one node, in bytes.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeMemory {
    pub cached: u64,
    pub dirty: u64,
    /// The cached files that running programs have mapped. If they were dropped, they would only be
    /// read again.
    mapped: u64,
    free: u64,
    /// The memory that the kernel keeps free for itself.
    reserve: u64,
    /// A further reserve, for what other programs allocate while a chunk is being filled.
    margin: u64,
    /// The free swap space of the whole machine.
    pub swap_free: u64,
}

impl NodeMemory {
    pub fn read(root: &Root, node: u32) -> Result<Self, Problem> {
        let text = |path: &str| root.lines(path, |_| true).unwrap_or_default();
        let meminfo = text(&format!("sys/devices/system/node/node{node}/meminfo"))
            + "\n"
            + &text("proc/meminfo");
        Self::parse(&meminfo, &text("proc/zoneinfo"), node, eaves_bench::PageSize::Small.granule() as u64).ok_or(Problem::new(
            format!("the kernel does not report how node {node}'s memory is used, so filling it would not be safe"),
            "run it on the host, with /sys and /proc mounted",
        ))
    }

    fn parse(meminfo: &str, zoneinfo: &str, node: u32, page_bytes: u64) -> Option<Self> {
        let bytes = |name: &str| {
            let (_, rest) = meminfo.lines().find_map(|line| line.split_once(name))?;
            rest.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
        };
        let of_node = |name: &str| bytes(&format!("Node {node} {name}:"));
        let zones =
            zoneinfo.split("Node ").filter(|zone| zone.starts_with(&format!("{node}, zone")));
        Some(Self {
            cached: of_node("Active(file)")?.checked_add(of_node("Inactive(file)")?)?,
            dirty: of_node("Dirty")?.checked_add(of_node("Writeback")?)?,
            mapped: of_node("Mapped")?,
            free: of_node("MemFree")?,
            reserve: zones
                .map(reserved_pages)
                .reduce(|a, b| a?.checked_add(b?))??
                .checked_mul(page_bytes)?,
            margin: (of_node("MemTotal")? / 200).clamp(8 << 20, 256 << 20),
            swap_free: bytes("SwapFree:").unwrap_or(0),
        })
    }

    fn droppable(&self) -> u64 {
        self.cached.saturating_sub(self.dirty).saturating_sub(self.mapped)
    }

    /// Whether less than 1 MiB of cached files can still be dropped.
    pub fn is_swept(&self) -> bool {
        self.droppable() < 1 << 20
    }

    /// The memory that can safely be allocated.
    pub fn room(&self) -> u64 {
        self.free
            .saturating_add(self.droppable())
            .saturating_sub(self.reserve)
            .saturating_sub(self.margin)
    }
}

/// A zone's high watermark, plus the pages that it withholds from allocations that other zones
/// could serve.
fn reserved_pages(zone: &str) -> Option<u64> {
    let after = |name: &str| zone.lines().find_map(|line| line.trim_start().strip_prefix(name));
    let number = |name| after(name)?.trim().parse::<u64>().ok();
    let protection = after("protection:")?
        .split(['(', ',', ')'])
        .filter_map(|pages| pages.trim().parse::<u64>().ok())
        .max()?;
    Some(number("managed ")?.min(number("high ")?.saturating_add(protection)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MEMINFO: &str = "Node 1 MemTotal: 4096000 kB\nNode 1 MemFree: 100000 kB\nNode 1 Active(file): 300000 kB
Node 1 Inactive(file): 200000 kB\nNode 1 Dirty: 3000 kB\nNode 1 Writeback: 1000 kB\nNode 1 Mapped: 6000 kB\nSwapFree: 7 kB";
    const ZONEINFO: &str = "Node 1, zone DMA32\n  high 10\n  managed 500\n  protection: (0, 0, 900)\n  high: 77
Node 1, zone Normal\n  high 1000\n  managed 900000\n  protection: (0, 0, 0)\nNode 10, zone Normal\n  high 5\n  managed 9\n  protection: (0)";

    #[test]
    fn the_room_leaves_out_what_cannot_be_dropped_and_every_reserve() {
        let memory = NodeMemory::parse(MEMINFO, ZONEINFO, 1, 4096).unwrap();
        let (droppable, reserve, margin) =
            (500_000 - 4000 - 6000, (500 + 1000) * 4, 4_096_000 / 200);
        assert_eq!(memory.room(), (100_000 + droppable - reserve - margin) * 1024);
        assert_eq!(NodeMemory::parse(MEMINFO, "", 1, 4096), None);
        assert_eq!(NodeMemory::parse(MEMINFO, ZONEINFO, 10, 4096), None);
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn no_number_makes_the_room_exceed_the_free_and_cached(number: u64, which in 0usize..4) {
            let swap = |text: &str| text.replace(["100000", "3000 ", "6000 ", "high 1000"][which], &format!("{}{number} ", if which == 3 { "high " } else { "" }));
            if let Some(memory) = NodeMemory::parse(&swap(MEMINFO), &swap(ZONEINFO), 1, 4096) {
                prop_assert!(memory.room() <= memory.free.saturating_add(memory.cached));
            }
        }
    }
}
