//! Loops that have to be simulated access by access, because their streams crowd some sets of L1.
//!
//! At a stride of a large power of two those sets soon go round in a cycle: each turn leaves them
//! as the last one did, with every line moved on alike. Further turns then need no search.

use crate::cache::Entry;
use crate::lanes::{GROUP, Group, Lanes};
use crate::lines::Lines;
use crate::port::Miss;
use crate::{Core, Intent, Observer, Port, Stream};

/// The most lines that the leaping streams may touch in one turn, and that their sets may hold.
const MOST_LINES: usize = 32;
const MOST_HELD: usize = 128;
/// Fewer turns are not worth repeating.
const LEAST_TURNS: u64 = 8;

/// Of a loop in which some streams leap by one stride, and the others are dense.
struct Cycle {
    stride: i64,
    /// The iterations after which the leaping streams are back in the same sets.
    turn: u64,
    /// What a turn adds to their entries.
    shift: Entry,
    /// A bit for each of any 64 consecutive lines, by its number: whether they touch its set.
    crowded: u64,
    /// The same with one bit for each set.
    sets: u64,
}

impl Cycle {
    #[inline(always)]
    fn of(core: &Core<'_>, streams: &[Stream], iterations: u64) -> Option<Self> {
        let (lines, first) = (core.lines, &core.caches[0]);
        let stride = streams.iter().find(|it| !it.is_dense(lines.bytes()))?.stride;
        let leap = stride >> lines.shift;
        let turn = (first.sets() as u64 >> leap.trailing_zeros().min(63)).max(1);
        let leaping = || streams.iter().filter(|it| it.stride == stride);
        let others = || streams.iter().filter(|it| it.stride != stride);
        let touched = |it: &Stream| lines.touched(it.address, it.bytes);
        let is_met = |standing: &Stream| leaping().any(|it| it.passes(standing, iterations, lines));
        if leap << lines.shift != stride
            || turn * leaping().map(touched).sum::<u64>() > MOST_LINES as u64
            || others().count() > first.ways()
            || others().any(|it| !it.is_dense(lines.bytes()) || it.stride == 0 && is_met(it))
        {
            return None;
        }
        let every_turn = (0..u64::BITS).step_by(first.sets() / turn as usize);
        let (pattern, mut crowded) = (every_turn.fold(0u64, |bits, line| bits | 1 << line), 0);
        for it in leaping() {
            for line in (it.address >> lines.shift..).take(touched(it) as usize) {
                crowded |= pattern.rotate_left(line as u32);
            }
        }
        let sets = crowded & u64::MAX >> (u64::BITS as usize - first.sets());
        let shift = (leap.wrapping_mul(turn as i64) << 1) as Entry;
        (sets.count_ones() as usize * first.ways() <= MOST_HELD).then_some(Self {
            stride,
            turn,
            shift,
            crowded,
            sets,
        })
    }

    /// Whether it goes through all sets.
    #[inline(always)]
    fn is_crossed_by(&self, it: &Stream) -> bool {
        it.stride != self.stride && it.stride != 0
    }

    /// The iterations before such a stream touches a crowded set.
    #[inline(always)]
    fn clear_of(&self, it: &Stream, lines: Lines) -> u64 {
        // A stream that goes down is the mirror image of one that goes up.
        let (address, crowded) = match it.stride > 0 {
            true => (it.address, self.crowded),
            false => (!it.address.wrapping_add(it.bytes - 1), self.crowded.reverse_bits()),
        };
        let free = crowded.rotate_right((address >> lines.shift) as u32).trailing_zeros();
        let room = (u64::from(free) << lines.shift).checked_sub(address % lines.bytes() + it.bytes);
        room.map_or(0, |room| room / it.stride.unsigned_abs() + 1)
    }
}

impl Stream {
    /// Whether it may touch a line of one that stands still.
    #[inline(always)]
    fn passes(&self, standing: &Self, iterations: u64, lines: Lines) -> bool {
        let ((low, bytes), margin) = (self.extent(iterations), standing.bytes + lines.bytes());
        standing.address.wrapping_sub(low).wrapping_add(margin) < bytes + margin + lines.bytes()
    }
}

impl<L: Lanes, O: Observer> Port<'_, L, O> {
    /// For a long loop of plain accesses, while L1 is stored by way.
    #[inline(always)]
    pub(crate) fn sweep_crowded(&mut self, streams: &mut [Stream], mut left: u64, origin: u32) {
        let cycle = Cycle::of(self.core, streams, left);
        // So many turns replace all that a set held before.
        let settling =
            cycle.as_ref().map_or(left, |it| it.turn * self.core.caches[0].ways() as u64);
        while left != 0 {
            let iterations = settling.min(left);
            self.iterate(streams, iterations, origin, |_, _| ());
            left -= iterations;
            if let Some(cycle) = &cycle {
                left -= self.go_round(cycle, streams, left, origin);
            }
        }
    }

    /// Access by access. `missed` hears of each miss, and of its stream's stride.
    #[inline(always)]
    fn iterate(
        &mut self,
        streams: &mut [Stream],
        iterations: u64,
        origin: u32,
        mut missed: impl FnMut(Miss, i64),
    ) {
        let lines = self.core.lines;
        for _ in 0..iterations {
            for (origin, it) in (origin..).zip(&mut *streams) {
                let dirty = Entry::from(it.intent != Intent::Load);
                let (mut address, mut left) = (it.address, lines.touched(it.address, it.bytes));
                while left != 0 {
                    if let Some(miss) = self.touch_by_way(lines.entry(address) | dirty, origin) {
                        missed(miss, it.stride);
                    }
                    (address, left) = (address.wrapping_add(lines.bytes()), left - 1);
                }
                it.address = it.at(1);
            }
        }
    }

    /// Watches one turn, and if that is the cycle, repeats it until another stream comes by. Gives
    /// the iterations that it has done. The last is left over, to refresh the lines that stand still.
    #[inline(always)]
    fn go_round(&mut self, cycle: &Cycle, streams: &mut [Stream], left: u64, origin: u32) -> u64 {
        let crossing = streams.iter().filter(|it| cycle.is_crossed_by(it));
        let clear = crossing.map(|it| cycle.clear_of(it, self.core.lines));
        let turns = clear.fold(left.saturating_sub(1), u64::min) / cycle.turn;
        if turns < LEAST_TURNS {
            return 0;
        }
        let (mut gains, mut misses, mut is_cycle) = ([0; MOST_HELD], Turn::default(), true);
        self.by_way.visit(cycle.sets, |number, entry| gains[number] = *entry);
        self.iterate(streams, cycle.turn, origin, |miss, stride| {
            // A line that stands still must stay.
            is_cycle &= stride != 0;
            if stride == cycle.stride {
                misses.push(miss);
            }
        });
        self.by_way.visit(cycle.sets, |number, entry| {
            gains[number] = entry.wrapping_sub(gains[number]);
            is_cycle &= gains[number] == 0 || gains[number] == cycle.shift;
        });
        if !is_cycle {
            return cycle.turn;
        }
        let repeats = turns - 1;
        self.by_way.visit(cycle.sets, |number, entry| {
            *entry = entry.wrapping_add(gains[number].wrapping_mul(repeats as u32));
        });
        self.repeat_misses(&mut misses, cycle.shift, repeats);
        // These keep to other sets, so their order against the misses does not matter.
        for (origin, it) in (origin..).zip(streams) {
            if cycle.is_crossed_by(it) {
                self.sweep_lines(1, |_| *it, repeats * cycle.turn, origin);
            }
            it.address = it.at(repeats * cycle.turn);
        }
        turns * cycle.turn
    }

    #[inline(always)]
    fn repeat_misses(&mut self, misses: &mut Turn, shift: Entry, repeats: u64) {
        let (mut left, mut moved) = (misses.count * repeats as usize, L::all(shift));
        let step = L::all(shift.wrapping_mul(misses.fill_group(shift)));
        while left != 0 {
            for (start, &[entries, old, origins]) in
                (0..misses.count).step_by(GROUP).zip(&misses.groups)
            {
                let count = (misses.count - start).min(GROUP).min(left);
                self.push_misses(
                    L::of(entries).plus(moved),
                    L::of(old).plus(moved),
                    L::of(origins),
                    count,
                );
                left -= count;
            }
            moved = moved.plus(step);
        }
    }
}

/// The misses of one turn, in their order.
#[derive(Default)]
struct Turn {
    /// The entries, those that made room, and the origins.
    groups: [[Group; 3]; MOST_LINES / GROUP],
    count: usize,
}

impl Turn {
    #[inline(always)]
    fn push(&mut self, Miss { entry, old, origin }: Miss) {
        for (group, value) in self.groups[self.count / GROUP].iter_mut().zip([entry, old, origin]) {
            group[self.count % GROUP] = value;
        }
        self.count += 1;
    }

    /// Adds as many further turns as one group takes, and gives how many there then are.
    #[inline(always)]
    fn fill_group(&mut self, shift: Entry) -> u32 {
        let turns = GROUP.checked_div(self.count).unwrap_or(0).max(1);
        for earlier in 0..(turns - 1) * self.count {
            let [entry, old, origin] = self.groups[0].map(|group| group[earlier]);
            self.push(Miss {
                entry: entry.wrapping_add(shift),
                old: old.wrapping_add(shift),
                origin,
            });
        }
        turns as u32
    }
}
