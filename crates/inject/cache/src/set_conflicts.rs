//! Strided loops whose streams conflict in a few sets of L1, and so cannot be simulated line by
//! line.
//!
//! When the stride is a large power of two, the contended sets soon become periodic: each period
//! leaves them as the one before did, with every line advanced by the same amount. The misses of
//! further periods are then repeated without any lookup.

use crate::access_type::AccessType;
use crate::core_caches::Core;
use crate::entry::Entry;
use crate::line_mapper::LineMapper;
use crate::pipeline::{Miss, Pipeline};
use crate::simd::{Group, LANES, Simd};
use crate::stream::Stream;
use crate::traffic::Observer;

/// The most lines that the strided streams may touch in one period.
const MAX_LINES_PER_PERIOD: usize = 32;
/// The most entries that the contended sets may hold.
const MAX_CONTENDED_ENTRIES: usize = 128;
/// Fewer periods than this are not worth repeating.
const MIN_PERIODS: u64 = 8;

/// The period of a loop in which some streams share one large stride and all others are dense.
struct Period {
    stride: i64,
    /// The iterations after which the strided streams return to the same sets.
    iterations: u64,
    /// What one period adds to their entries.
    shift: Entry,
    /// Bit `n` is set if the strided streams touch the set of the lines whose number is `n` modulo
    /// 64.
    contended: u64,
    /// The same mask with one bit for each set.
    sets: u64,
}

impl Period {
    #[inline(always)]
    fn of(core: &Core<'_>, streams: &[Stream], iterations: u64) -> Option<Self> {
        let (lines, l1) = (core.lines, &core.caches[0]);
        let stride = streams.iter().find(|it| !it.is_dense(lines.bytes()))?.stride;
        let stride_in_lines = stride >> lines.shift;
        let period = (l1.sets() as u64 >> stride_in_lines.trailing_zeros().min(63)).max(1);
        let strided = || streams.iter().filter(|it| it.stride == stride);
        let others = || streams.iter().filter(|it| it.stride != stride);
        let touched = |it: &Stream| lines.touched(it.address, it.bytes);
        let is_overlapped =
            |invariant: &Stream| strided().any(|it| it.may_overlap(invariant, iterations, lines));
        if stride_in_lines << lines.shift != stride
            || period * strided().map(touched).sum::<u64>() > MAX_LINES_PER_PERIOD as u64
            || others().count() > l1.ways()
            || others().any(|it| !it.is_dense(lines.bytes()) || it.stride == 0 && is_overlapped(it))
        {
            return None;
        }
        let every_period = (0..u64::BITS).step_by(l1.sets() / period as usize);
        let (pattern, mut contended) = (every_period.fold(0u64, |bits, line| bits | 1 << line), 0);
        for it in strided() {
            for line in (it.address >> lines.shift..).take(touched(it) as usize) {
                contended |= pattern.rotate_left(line as u32);
            }
        }
        let sets = contended & u64::MAX >> (u64::BITS as usize - l1.sets());
        let shift = (stride_in_lines.wrapping_mul(period as i64) << 1) as Entry;
        (sets.count_ones() as usize * l1.ways() <= MAX_CONTENDED_ENTRIES).then_some(Self {
            stride,
            iterations: period,
            shift,
            contended,
            sets,
        })
    }

    /// Whether the stream is dense and moves, and so passes through all sets.
    #[inline(always)]
    fn is_crossed_by(&self, it: &Stream) -> bool {
        it.stride != self.stride && it.stride != 0
    }

    /// Returns how many iterations such a stream runs before it touches a contended set.
    #[inline(always)]
    fn iterations_before_conflict(&self, it: &Stream, lines: LineMapper) -> u64 {
        // A descending stream is the mirror image of an ascending one.
        let (address, contended) = match it.stride > 0 {
            true => (it.address, self.contended),
            false => (!it.address.wrapping_add(it.bytes - 1), self.contended.reverse_bits()),
        };
        let free = contended.rotate_right((address >> lines.shift) as u32).trailing_zeros();
        let room = (u64::from(free) << lines.shift).checked_sub(address % lines.bytes() + it.bytes);
        room.map_or(0, |room| room / it.stride.unsigned_abs() + 1)
    }
}

impl<V: Simd, O: Observer> Pipeline<'_, V, O> {
    /// Simulates a long loop of plain accesses. L1 must be in the way-major layout.
    #[inline(always)]
    pub(crate) fn simulate_conflicting_loop(
        &mut self,
        streams: &mut [Stream],
        mut left: u64,
        access_id: u32,
    ) {
        let period = Period::of(self.core, streams, left);
        // This many periods replace everything that a set held before.
        let warm_up =
            period.as_ref().map_or(left, |it| it.iterations * self.core.caches[0].ways() as u64);
        while left != 0 {
            let iterations = warm_up.min(left);
            self.iterate(streams, iterations, access_id, |_, _| ());
            left -= iterations;
            if let Some(period) = &period {
                left -= self.repeat_period(period, streams, left, access_id);
            }
        }
    }

    /// Simulates the loop access by access, and calls `missed` with each miss and its stream's
    /// stride.
    #[inline(always)]
    fn iterate(
        &mut self,
        streams: &mut [Stream],
        iterations: u64,
        access_id: u32,
        mut missed: impl FnMut(Miss, i64),
    ) {
        let lines = self.core.lines;
        for _ in 0..iterations {
            for (access_id, it) in (access_id..).zip(&mut *streams) {
                let dirty = Entry::from(it.access_type != AccessType::Load);
                let (mut address, mut left) = (it.address, lines.touched(it.address, it.bytes));
                while left != 0 {
                    if let Some(miss) =
                        self.touch_way_major(lines.entry(address) | dirty, access_id)
                    {
                        missed(miss, it.stride);
                    }
                    (address, left) = (address.wrapping_add(lines.bytes()), left - 1);
                }
                it.address = it.at(1);
            }
        }
    }

    /// Simulates one period. If the sets turn out to be periodic, it repeats that period until
    /// another stream reaches them. Returns the number of iterations done. It always leaves the
    /// last iteration, which refreshes the LRU position of the loop-invariant lines.
    #[inline(always)]
    fn repeat_period(
        &mut self,
        period: &Period,
        streams: &mut [Stream],
        left: u64,
        access_id: u32,
    ) -> u64 {
        let crossing = streams.iter().filter(|it| period.is_crossed_by(it));
        let clear = crossing.map(|it| period.iterations_before_conflict(it, self.core.lines));
        let periods = clear.fold(left.saturating_sub(1), u64::min) / period.iterations;
        if periods < MIN_PERIODS {
            return 0;
        }
        let (mut deltas, mut misses, mut is_periodic) =
            ([0; MAX_CONTENDED_ENTRIES], PeriodMisses::default(), true);
        self.way_major.visit(period.sets, |number, entry| deltas[number] = *entry);
        self.iterate(streams, period.iterations, access_id, |miss, stride| {
            // A loop-invariant line must hit.
            is_periodic &= stride != 0;
            if stride == period.stride {
                misses.push(miss);
            }
        });
        self.way_major.visit(period.sets, |number, entry| {
            deltas[number] = entry.wrapping_sub(deltas[number]);
            is_periodic &= deltas[number] == 0 || deltas[number] == period.shift;
        });
        if !is_periodic {
            return period.iterations;
        }
        let repeats = periods - 1;
        self.way_major.visit(period.sets, |number, entry| {
            *entry = entry.wrapping_add(deltas[number].wrapping_mul(repeats as u32));
        });
        self.repeat_misses(&mut misses, period.shift, repeats);
        // These streams use other sets, so their order relative to the misses does not matter.
        for (access_id, it) in (access_id..).zip(streams) {
            if period.is_crossed_by(it) {
                self.loop_by_lines(1, |_| *it, repeats * period.iterations, access_id);
            }
            it.address = it.at(repeats * period.iterations);
        }
        periods * period.iterations
    }

    #[inline(always)]
    fn repeat_misses(&mut self, misses: &mut PeriodMisses, shift: Entry, repeats: u64) {
        let (mut left, mut moved) = (misses.count * repeats as usize, V::splat(shift));
        let step = V::splat(shift.wrapping_mul(misses.fill_group(shift)));
        while left != 0 {
            for (start, &[entries, evicted_entry, access_ids]) in
                (0..misses.count).step_by(LANES).zip(&misses.groups)
            {
                let count = (misses.count - start).min(LANES).min(left);
                self.push_misses(
                    V::from_group(entries).add(moved),
                    V::from_group(evicted_entry).add(moved),
                    V::from_group(access_ids),
                    count,
                );
                left -= count;
            }
            moved = moved.add(step);
        }
    }
}

/// The misses of one period, in order.
#[derive(Default)]
struct PeriodMisses {
    /// For each group of misses: their entries, the evicted entries, and the access ids.
    groups: [[Group; 3]; MAX_LINES_PER_PERIOD / LANES],
    count: usize,
}

impl PeriodMisses {
    #[inline(always)]
    fn push(&mut self, Miss { entry, evicted_entry, access_id }: Miss) {
        for (group, value) in
            self.groups[self.count / LANES].iter_mut().zip([entry, evicted_entry, access_id])
        {
            group[self.count % LANES] = value;
        }
        self.count += 1;
    }

    /// Appends as many further periods as fit in one group, and returns the number of periods held.
    #[inline(always)]
    fn fill_group(&mut self, shift: Entry) -> u32 {
        let periods = LANES.checked_div(self.count).unwrap_or(0).max(1);
        for earlier in 0..(periods - 1) * self.count {
            let [entry, evicted_entry, access_id] = self.groups[0].map(|group| group[earlier]);
            self.push(Miss {
                entry: entry.wrapping_add(shift),
                evicted_entry: evicted_entry.wrapping_add(shift),
                access_id,
            });
        }
        periods as u32
    }
}
