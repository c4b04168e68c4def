//! When each block ran during the windows, and how well one instruction's executions follow another's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

/// Each window is divided into this many bins of time.
pub const BINS_PER_WINDOW: u32 = 16;
/// Cycles that span fewer bins are measured too coarsely.
const MIN_CYCLE_BINS: u32 = 5;
/// No block is longer.
const MAX_BLOCK_BYTES: u64 = 1024;

/// Amounts by bin, in the order of the bins.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Series {
    amounts: Vec<(u32, f32)>,
    total: f64,
    /// A bit for each thread that has added to it. Threads may share a bit.
    threads: u64,
}

#[derive(Debug, Clone)]
pub struct ActiveBlock {
    pub range: Range<u64>,
    pub instructions: usize,
    pub is_waiting: bool,
    pub executions: Series,
    pub code: Arc<BlockCode>,
}

#[derive(Debug, Default)]
pub struct BlockCode {
    pub bytes: Box<[u8]>,
    pub operands: Box<[Operand]>,
}

/// A memory operand, whose address follows from that of one of its block's sites.
#[derive(Debug, Clone, Copy)]
pub struct Operand {
    pub instruction: usize,
    pub site: usize,
    pub offset: u64,
    pub bytes: u64,
    pub loads: bool,
    pub stores: bool,
}

/// The blocks of one process that have run in a window.
#[derive(Default)]
pub struct Activity {
    /// The blocks, by the offset of their tallies.
    pub blocks: HashMap<u64, ActiveBlock>,
    /// Those offsets, by the blocks' addresses.
    places: BTreeMap<u64, Vec<u64>>,
}

impl Series {
    pub fn add(&mut self, bin: u32, amount: f64) {
        self.total += amount;
        let is_last = self.amounts.last().is_none_or(|&(last, _)| last < bin);
        let search = || self.amounts.binary_search_by_key(&bin, |&(bin, _)| bin);
        match if is_last { Err(self.amounts.len()) } else { search() } {
            Ok(index) => self.amounts[index].1 += amount as f32,
            Err(index) => self.amounts.insert(index, (bin, amount as f32)),
        }
    }

    pub fn add_thread(&mut self, tid: u32) {
        self.threads |= 1 << (tid % u64::BITS);
    }

    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        self.threads |= other.threads;
        self.amounts.reserve(other.amounts.len().saturating_sub(self.amounts.len()));
        other.amounts.iter().for_each(|&(bin, amount)| self.add(bin, factor * f64::from(amount)));
    }

    pub fn total(&self) -> f64 {
        self.total
    }

    fn amounts_since(&self, window: usize) -> &[(u32, f32)] {
        &self.amounts
            [self.amounts.partition_point(|&(bin, _)| bin < window as u32 * BINS_PER_WINDOW)..]
    }

    pub fn total_since(&self, window: usize) -> f64 {
        self.amounts_since(window).iter().map(|&(_, amount)| f64::from(amount)).sum()
    }

    /// The part from this window on.
    pub fn since_window(&self, window: usize) -> Self {
        let amounts = self.amounts_since(window).to_vec();
        Self { amounts, total: self.total_since(window), threads: self.threads }
    }

    pub fn by_window(&self) -> BTreeMap<usize, f64> {
        let mut sums = BTreeMap::new();
        for &(bin, amount) in &self.amounts {
            *sums.entry((bin / BINS_PER_WINDOW) as usize).or_default() += f64::from(amount);
        }
        sums
    }

    /// For each window with several executions of a rare anchor, this amount between the first and the
    /// last of them, and the number of cycles in between. The edges of a window would add parts of cycles.
    pub fn in_whole_cycles(&self, anchor: &Self) -> BTreeMap<usize, [f64; 2]> {
        // The cycles of several threads overlap.
        if (self.threads | anchor.threads).count_ones() != 1 {
            return BTreeMap::new();
        }
        let window_of = |&(bin, _): &(u32, f32)| (bin / BINS_PER_WINDOW) as usize;
        let cycles = |own: &[(u32, f32)]| {
            let &[(first, in_first), .., (last, in_last)] = own else { return None };
            let inside = |&(bin, amount): &(u32, f32)| match bin {
                _ if bin == first => amount * in_first / (in_first + 1.0),
                _ if bin == last => amount * in_last / (in_last + 1.0),
                _ => amount,
            };
            let amounts = self.amounts.iter().filter(|(bin, _)| (first..=last).contains(bin));
            let executions: f32 = own.iter().map(|&(_, executions)| executions).sum();
            let sums = [amounts.map(inside).sum(), executions - 1.0].map(f64::from);
            (last - first >= MIN_CYCLE_BINS).then(|| (window_of(&own[0]), sums))
        };
        anchor.amounts.chunk_by(|a, b| window_of(a) == window_of(b)).filter_map(cycles).collect()
    }

    /// How far two series are from being proportional, from 0 to about 1.
    ///
    /// It is mainly the Kolmogorov-Smirnov distance, which is small for an anchor that is rare but
    /// regular. That overlooks a ratio that goes up and down from window to window, so the variation
    /// between whole windows counts too. A little of the total variation prefers an anchor that runs at the very same times.
    pub fn misfit(&self, other: &Self) -> f64 {
        const VARIATION_WEIGHT: f64 = 0.05;
        // A window slows each thread by another factor, so it cannot tell the ratio of two threads' work.
        if self.total <= 0.0 || other.total <= 0.0 || self.threads & other.threads == 0 {
            return 1.0;
        }
        let (mut own, mut others) =
            (self.amounts.iter().peekable(), other.amounts.iter().peekable());
        let (mut lead, mut largest_lead, mut variation) = (0.0f64, 0.0f64, 0.0);
        let (mut window, mut lead_before, mut between_windows) = (0, 0.0, 0.0);
        while let Some(bin) = own.peek().into_iter().chain(others.peek()).map(|it| it.0).min() {
            let share =
                |next: Option<&(u32, f32)>, total| next.map_or(0.0, |it| f64::from(it.1) / total);
            let difference = share(own.next_if(|it| it.0 == bin), self.total)
                - share(others.next_if(|it| it.0 == bin), other.total);
            if std::mem::replace(&mut window, bin / BINS_PER_WINDOW) != window {
                between_windows += (lead - std::mem::replace(&mut lead_before, lead)).abs() / 2.0;
            }
            lead += difference;
            (largest_lead, variation) =
                (largest_lead.max(lead.abs()), variation + difference.abs() / 2.0);
        }
        largest_lead.max(between_windows + (lead - lead_before).abs() / 2.0)
            + VARIATION_WEIGHT * variation
    }
}

impl ActiveBlock {
    pub fn instructions_since(&self, window: usize) -> f64 {
        self.executions.total_since(window) * self.instructions as f64
    }
}

impl Activity {
    /// Returns the block with these tallies, and adds it if it is new.
    pub fn block(&mut self, place: u64, new: impl FnOnce() -> ActiveBlock) -> &mut ActiveBlock {
        self.blocks.entry(place).or_insert_with(|| {
            let block = new();
            self.places.entry(block.range.start).or_default().push(place);
            block
        })
    }

    /// The blocks that start in a range of addresses, in order.
    pub fn starting_in(&self, range: Range<u64>) -> impl Iterator<Item = &ActiveBlock> {
        self.places.range(range).flat_map(|(_, places)| places).map(|place| &self.blocks[place])
    }

    /// Blocks overlap, because each runs on to the next branch.
    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &ActiveBlock> {
        let before = self.starting_in(range.start.saturating_sub(MAX_BLOCK_BYTES)..range.end);
        before.filter(move |block| block.range.end > range.start)
    }

    /// Whether at least this many windows have seen an instruction.
    pub fn was_in_windows(&self, address: u64, count: usize) -> bool {
        let blocks = self.overlapping(address..address.saturating_add(1));
        let bins = blocks.flat_map(|block| &block.executions.amounts);
        let mut windows = BTreeSet::new();
        bins.map(|&(bin, _)| bin / BINS_PER_WINDOW)
            .any(|it| windows.insert(it) && windows.len() == count)
    }

    /// The executions of one instruction.
    pub fn executions(&self, address: u64) -> Series {
        let mut series = Series::default();
        let blocks = self.overlapping(address..address.saturating_add(1));
        blocks.for_each(|block| series.add_scaled(&block.executions, 1.0));
        series
    }
}

/// What it costs to take `anchor` as the measure of some code, as a likely relative error. Code nearby is
/// preferred, because in a steady phase everything is proportional to everything else.
pub fn anchor_cost(misfit: f64, distortion: f64, code: u64, anchor: u64) -> f64 {
    const NEAR_BYTES: f64 = 256.0;
    const COST_PER_DOUBLING: f64 = 0.005;
    const MAX_DOUBLINGS: f64 = 10.0;
    let doublings = (code.abs_diff(anchor) as f64 / NEAR_BYTES).max(1.0).log2().min(MAX_DOUBLINGS);
    misfit + distortion + COST_PER_DOUBLING * doublings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(amounts: impl IntoIterator<Item = f64>) -> Series {
        let mut series = Series::default();
        series.add_thread(1);
        (0..).zip(amounts).filter(|&(_, it)| it != 0.0).for_each(|(bin, it)| series.add(bin, it));
        series
    }

    #[test]
    fn a_rare_regular_anchor_fits_and_one_from_another_phase_does_not() {
        let work = series([1000.0; 100]);
        assert!(work.misfit(&series([3.0; 100])) < 1e-9);
        // In 5 windows it lags by at most 4 of 80 bins, and 80% of the work is in bins without it.
        let every_fifth = series((0..80).map(|bin| f64::from(bin % 5 == 4)));
        assert!((series([1.0; 80]).misfit(&every_fifth) - (0.05 + 0.05 * 0.8)).abs() < 1e-9);
        // Its windows have 1/4, 1/4, 1/4, 1/4 of the work, and 1/8, 3/8, 1/8, 3/8 of the executions.
        let by_turns = series((0..64).map(|bin| f64::from(1 + 2 * (bin / BINS_PER_WINDOW % 2))));
        assert!((series([1.0; 64]).misfit(&by_turns) - (0.25 + 0.05 * 0.25)).abs() < 1e-9);
        let first_half = series((0..100).map(|bin| f64::from(bin < 50)));
        assert!((work.misfit(&first_half) - (0.5 + 0.05 * 0.5)).abs() < 1e-9);
    }

    #[test]
    fn whole_cycles_leave_out_the_edges_of_a_window() {
        let every_sixth = series((0..16).map(|bin| f64::from(bin % 6 == 1)));
        let cycles = series([100.0; 16]).in_whole_cycles(&every_sixth);
        assert_eq!(cycles, BTreeMap::from([(0, [1200.0, 2.0])]));
        assert_eq!(series([100.0; 16]).in_whole_cycles(&series([1.0])), BTreeMap::new());
    }

    #[test]
    fn the_work_of_another_thread_does_not_fit() {
        let mut other = Series::default();
        other.add_thread(2);
        other.add(0, 1.0);
        assert_eq!(series([1.0]).misfit(&other), 1.0);
    }

    #[test]
    fn an_instruction_counts_in_every_block_that_has_it() {
        let mut activity = Activity::default();
        for (place, range, executions) in
            [(0, 100..140, 2.0), (1, 120..140, 50.0), (2, 140..150, 2.0)]
        {
            let new = || ActiveBlock {
                code: Arc::default(),
                range,
                instructions: 1,
                is_waiting: false,
                executions: series([]),
            };
            activity.block(place, new).executions.add(0, executions);
        }
        assert_eq!([110, 130, 140].map(|at| activity.executions(at).total()), [2.0, 52.0, 2.0]);
    }
}
