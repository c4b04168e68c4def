//! Decides which accesses of a site wait for a miss. The cache simulation gives only their rates.

use eaves_profile::MAX_CACHE_LEVELS;
use eaves_profile::snippets::Step;
use eaves_shared_profile::SiteTally;

pub const LINE_BYTES: u64 = 64;
/// Prefetchers follow any steps up to this size, and a constant stride within a page.
const NEAR_BYTES: u64 = 256;
const PAGE_BYTES: u64 = 4096;
/// A walk down a column finds all its lines in the same level, and this many misses in a row are taken to do so.
const BUNCH: u32 = 100;
/// Its multiples spread evenly over the fractions.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// The factors from the misses that windows saw at each level to those that were estimated from them.
pub type MissCorrection = [f64; MAX_CACHE_LEVELS];

/// The lines that were used last, in a direct-mapped table. They are in L1, and their neighbours are prefetched.
pub struct RecentLines([u64; 256]);

impl Default for RecentLines {
    fn default() -> Self {
        Self([0; _])
    }
}

impl RecentLines {
    fn slot(&mut self, line: u64) -> &mut u64 {
        &mut self.0[(line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize]
    }

    fn has(&mut self, line: u64) -> bool {
        *self.slot(line) == line
    }
}

pub struct Site {
    /// The misses of each level for each execution.
    misses: [f64; MAX_CACHE_LEVELS],
    tlb_misses: f64,
    /// The L1 misses that are due, and that go to the next accesses to other lines.
    credit: f64,
    address: u64,
    stride: i64,
    waits: u32,
}

impl Site {
    pub fn new(tally: &SiteTally, executions: f64, correction: MissCorrection) -> Self {
        let misses =
            std::array::from_fn(|it| correction[it] * tally.loaded[it].get() as f64 / executions);
        let tlb_misses = tally.tlb_misses.get() as f64 / executions;
        Self { misses, tlb_misses, credit: 0.0, address: 0, stride: 0, waits: 0 }
    }

    /// Returns a step with the events of the next access.
    pub fn access(
        &mut self,
        address: u64,
        recent: &mut RecentLines,
        is_on_small_page: impl FnOnce() -> bool,
        random: &mut fastrand::Rng,
    ) -> Step {
        let stride = address.wrapping_sub(self.address) as i64;
        let (is_regular, distance) = (stride == self.stride, stride.unsigned_abs());
        let line = address / LINE_BYTES;
        let is_new_line = std::mem::replace(recent.slot(line), line) != line;
        (self.address, self.stride) = (address, stride);
        self.credit = (self.credit + self.misses[0]).min(2.0);
        let misses = is_new_line && self.credit >= 1.0;
        self.credit -= f64::from(misses);
        let is_scattered = !is_regular && distance > NEAR_BYTES;
        let mut step = Step {
            is_scattered,
            moves: distance != 0,
            is_far: distance > LINE_BYTES,
            ..Step::default()
        };
        let mut is_in_stream = || recent.has(line.wrapping_sub(1)) || recent.has(line + 1);
        if misses && (is_scattered || distance >= PAGE_BYTES) && !is_in_stream() {
            self.waits += 1;
            let fraction = if is_regular {
                (f64::from(self.waits / BUNCH) * GOLDEN_RATIO + 0.5).fract()
            } else {
                random.f64()
            };
            let lot = fraction * self.misses[0];
            step.missed_levels = self.misses.iter().take_while(|&&rate| lot < rate).count() as u8;
            step.misses_tlb = random.f64() * self.misses[0] < self.tlb_misses;
            step.is_on_small_page = is_on_small_page();
        }
        step
    }
}

#[test]
fn only_misses_that_no_prefetcher_follows_are_waited_for() {
    let waits = |address: &dyn Fn(u64) -> u64| {
        let mut site = Site {
            misses: [1.0, 0.5, 0.0],
            tlb_misses: 1.0,
            credit: 0.0,
            address: 0,
            stride: 0,
            waits: 0,
        };
        let (mut recent, mut random) = (RecentLines::default(), fastrand::Rng::with_seed(1));
        let steps = Vec::from_iter(
            (1..=1002).map(|turn| site.access(address(turn), &mut recent, || true, &mut random)),
        );
        let count = |has: fn(&&Step) -> bool| {
            (steps[2..].iter().filter(has).count() as f64 / 100.0).round()
        };
        [
            count(|it| it.missed_levels > 0),
            count(|it| it.missed_levels > 1),
            count(|it| it.misses_tlb),
        ]
    };
    assert_eq!(waits(&|turn| 64 * turn), [0.0; 3]);
    assert_eq!(waits(&|turn| 1024 * turn), [0.0; 3]);
    assert_eq!(waits(&|turn| ((1 + turn % 2) << 20) + 64 * (turn / 2)), [0.0; 3]);
    assert_eq!(waits(&|turn| 8192 * turn), [10.0, 5.0, 10.0]);
    assert_eq!(waits(&|turn| 512 * turn * turn), [10.0, 5.0, 10.0]);
}
