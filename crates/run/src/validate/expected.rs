//! Derives the value that each quantity must have for one iteration of a kernel.

/// The properties of a case that determine its counts. All counts are for one iteration.
#[derive(Debug, Clone, Default)]
pub struct KernelFacts {
    /// The cache that holds the arrays, or `None` for memory.
    pub cache: Option<u32>,
    pub is_single: bool,
    pub lanes: f64,
    pub flops: f64,
    pub divides: f64,
    /// Loads and stores count elements, of which one instruction moves `lanes`.
    pub loads: f64,
    pub stores: f64,
    /// The bytes that a cache loads, including write-allocates.
    pub bytes_in: f64,
    /// The bytes that a cache writes back.
    pub bytes_out: f64,
    pub line_bytes: f64,
    /// Whether L3 is a victim cache, into which L2 also evicts its clean lines.
    pub has_victim_l3: bool,
    /// The instructions of the main loop.
    pub instructions: f64,
    /// The trips of the main loop, which is a fraction if the loop is unrolled or vectorised.
    pub trips: f64,
    /// Whether the loop is so long that the code around it is negligible.
    pub is_long: bool,
}

/// The value that a figure must have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Expected {
    pub value: f64,
    /// The denominator of the relative error. For a value of 0, it is what the value could have been.
    pub scale: f64,
    pub tolerance: f64,
}

/// Each pass adds a few accesses around its loop, which matters in L1 where the loop is short.
const INSTRUCTION_TOLERANCE: f64 = 0.05;
/// Real caches prefetch, and their replacement is not exactly LRU.
const TRAFFIC_TOLERANCE: f64 = 0.15;

/// Main memory ranks after every cache level, and the last-level cache just before it.
const MEMORY: u32 = u32::MAX;
const LAST_CACHE: u32 = MEMORY - 1;

impl KernelFacts {
    /// Whether the quantity has a known value in some case.
    pub fn knows(quantity: &str) -> bool {
        Self { cache: Some(1), is_long: true, ..Self::default() }.of(quantity).is_some()
    }

    pub fn of(&self, quantity: &str) -> Option<Expected> {
        self.in_the_core(quantity).or_else(|| self.traffic(quantity))
    }

    fn in_the_core(&self, quantity: &str) -> Option<Expected> {
        let element_bytes = if self.is_single { 4.0 } else { 8.0 };
        let accesses = (self.loads + self.stores) / self.lanes;
        let (value, scale) = match quantity {
            "instructions" if self.is_long => (self.instructions, 0.0),
            "branches" if self.is_long => (self.trips, 0.0),
            "branch_misses" if self.is_long => (0.0, self.trips),
            "loads" => (self.loads / self.lanes, accesses),
            "stores" => (self.stores / self.lanes, accesses),
            "load_bytes" => (self.loads * element_bytes, accesses * self.lanes * element_bytes),
            "store_bytes" => (self.stores * element_bytes, accesses * self.lanes * element_bytes),
            "divides" => (self.divides / self.lanes, accesses),
            "fp_assists" | "icache_misses" | "itlb_walks" => (0.0, self.trips),
            "dtlb_walks" if self.cache == Some(1) => (0.0, self.trips),
            "flops_x87" => (0.0, self.flops.max(1.0)),
            _ => {
                let mut words = quantity.split('_');
                let (what, precision, width) = (words.next()?, words.next()?, words.next());
                let own_width = match self.lanes * element_bytes * 8.0 {
                    _ if self.lanes == 1.0 => "scalar".into(),
                    bits => bits.to_string(),
                };
                let is_own =
                    (precision == "sp") == self.is_single && width.is_none_or(|it| it == own_width);
                let share = f64::from(is_own);
                match (what, precision) {
                    ("flops", "dp" | "sp") => (share * self.flops, self.flops.max(1.0)),
                    // Only the ratios of these are checked, which do not depend on the use of FMA.
                    ("instructions", "dp" | "sp") => {
                        (share * self.flops / self.lanes, self.flops.max(1.0) / self.lanes)
                    }
                    _ => return None,
                }
            }
        };
        Some(Expected {
            value,
            scale: if value == 0.0 { scale } else { value },
            tolerance: INSTRUCTION_TOLERANCE,
        })
    }

    fn traffic(&self, quantity: &str) -> Option<Expected> {
        let (inward, outward) = (self.bytes_in, self.bytes_out);
        let to_l3 = if self.has_victim_l3 { inward } else { outward };
        let lines = inward / self.line_bytes;
        // The traffic occurs only if the arrays lie beyond the level `beyond`.
        let (beyond, amount) = match quantity {
            "l1_misses" | "l2_requests" => (1, lines),
            "l2_load_bytes" => (1, inward),
            "l2_evict_bytes" => (1, outward),
            "l2_bytes" => (1, inward + outward),
            "l2_misses" | "l3_requests" => (2, lines),
            "l3_load_bytes" => (2, inward),
            "l3_evict_bytes" => (2, to_l3),
            "l3_bytes" => (2, inward + to_l3),
            "l3_misses" => (LAST_CACHE, lines),
            "mem_read_bytes" | "numa_local_bytes" => (LAST_CACHE, inward),
            "mem_write_bytes" => (LAST_CACHE, outward),
            "mem_bytes" => (LAST_CACHE, inward + outward),
            "numa_remote_bytes" | "link_bytes" => (MEMORY, inward),
            _ => return None,
        };
        let value = if self.cache.unwrap_or(MEMORY) > beyond { amount } else { 0.0 };
        Some(Expected {
            value,
            scale: if amount == 0.0 { inward } else { amount },
            tolerance: TRAFFIC_TOLERANCE,
        })
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// `a[i] = b[i] + c[i] * d[i]` on four doubles at a time.
    pub fn triad(cache: Option<u32>) -> KernelFacts {
        KernelFacts {
            cache,
            is_single: false,
            lanes: 4.0,
            flops: 2.0,
            divides: 0.0,
            loads: 3.0,
            stores: 1.0,
            bytes_in: 32.0,
            bytes_out: 8.0,
            line_bytes: 64.0,
            has_victim_l3: true,
            instructions: 1.25,
            trips: 1.0 / 32.0,
            is_long: true,
        }
    }

    #[test]
    fn traffic_stops_at_the_level_that_holds_the_arrays() {
        let levels = [Some(1), Some(2), Some(3), None];
        let of = |quantity| levels.map(|level| triad(level).of(quantity).unwrap().value);
        assert_eq!(of("l2_bytes"), [0.0, 40.0, 40.0, 40.0]);
        assert_eq!(of("l3_bytes"), [0.0, 0.0, 64.0, 64.0]);
        assert_eq!(of("mem_bytes"), [0.0, 0.0, 0.0, 40.0]);
        assert_eq!(of("flops_dp_256"), [2.0; 4]);
        assert_eq!([of("flops_dp_128"), of("flops_sp"), of("link_bytes")], [[0.0; 4]; 3]);
        assert_eq!(triad(None).of("cycles"), None);
    }
}
