//! Loops whose addresses advance by constant strides. Most can be simulated line by line,
//! which is many times less work than access by access.

use core::mem::MaybeUninit;

use crate::cache::Entry;
use crate::lanes::{GROUP, Lanes};
use crate::{Intent, Observer, Port};

/// A loop with more streams is simulated access by access.
const MAX_STREAMS: usize = 64;
/// So is one with fewer iterations.
const LEAST_ITERATIONS: u64 = 3;
/// A loop with this many lines is worth storing L1 by way for.
const MANY_LINES: u64 = 40;

/// The groups that a dense stream does in one turn.
const BURST: u64 = 4;

/// One access of a loop's body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream {
    /// In the first iteration.
    pub address: u64,
    /// Not 0.
    pub bytes: u64,
    pub stride: i64,
    pub intent: Intent,
}

impl Stream {
    #[inline(always)]
    pub(crate) fn at(&self, iteration: u64) -> u64 {
        self.address.wrapping_add(iteration.wrapping_mul(self.stride as u64))
    }

    /// The lowest address that it touches, and the bytes from there to the highest.
    #[inline(always)]
    pub(crate) fn extent(&self, iterations: u64) -> (u64, u64) {
        let (start, end) = (self.address, self.at(iterations - 1));
        let (low, high) = if self.stride < 0 { (end, start) } else { (start, end) };
        (low, high.wrapping_sub(low).wrapping_add(self.bytes))
    }

    /// How many of so many iterations keep to the zone in which it starts. At least 1.
    #[inline(always)]
    fn iterations_in_zone(&self, iterations: u64, zone_bytes: u64) -> u64 {
        let (low, bytes) = self.extent(iterations);
        if (low & (zone_bytes - 1)).saturating_add(bytes) <= zone_bytes {
            return iterations;
        }
        crate::cold_path();
        let below = self.address & (zone_bytes - 1);
        let Some(above) = zone_bytes.checked_sub(below + self.bytes) else { return 1 };
        let room = if self.stride < 0 { below } else { above };
        (room / self.stride.unsigned_abs().max(1) + 1).min(iterations)
    }

    /// Whether it touches every line on its way.
    #[inline(always)]
    pub(crate) fn is_dense(&self, line: u64) -> bool {
        match self.intent {
            Intent::Stream => self.stride.unsigned_abs() == self.bytes,
            intent => intent.is_plain() && self.stride.unsigned_abs() < self.bytes + line,
        }
    }

    /// Whether each access keeps to one line, and a group of them to different sets. `span` is the
    /// size of one way.
    #[inline(always)]
    fn is_scattered(&self, line: u64, span: u64) -> bool {
        let unit = self.bytes.next_power_of_two();
        let is_apart = |steps: u64| {
            (line..=span - line).contains(&(steps.wrapping_mul(self.stride as u64) & (span - 1)))
        };
        self.intent.is_plain()
            && unit <= line
            && (self.address | self.stride as u64) & (unit - 1) == 0
            && (1..GROUP as u64).all(is_apart)
    }
}

/// A stream that goes through its lines in groups.
#[derive(Clone, Copy, Default)]
struct Walker {
    /// In the next line.
    address: u64,
    /// From one line to the next, and from one iteration to the next.
    step: i64,
    stride: i64,
    lines_left: u64,
    turns: u64,
    /// It gains `turns` in each round, and a turn costs the number of rounds. So all streams end together.
    credit: i64,
    dirty: Entry,
    origin: u32,
    /// In aligned groups: how many are left, the next one's first entry, and how far that is above
    /// the lowest line.
    groups: u64,
    leader: Entry,
    position: u32,
}

impl Walker {
    #[inline(always)]
    fn is_due(&mut self, rounds: u64) -> bool {
        self.credit += self.turns as i64;
        let is_due = self.credit > 0;
        self.credit -= if is_due { rounds as i64 } else { 0 };
        is_due
    }

    /// Takes in a stream that shares all but a line or two, such as a[i + 1] beside a[i - 1]. Both
    /// are dense, with their addresses at the start of a line.
    #[inline(always)]
    fn absorbs(&mut self, other: &Self) -> bool {
        let ahead = other.address.wrapping_sub(self.address) as i64;
        let is_twin = (self.stride, self.step, self.dirty)
            == (other.stride, other.step, other.dirty)
            && ahead.unsigned_abs() <= self.step.unsigned_abs()
            && other.lines_left > 1;
        if is_twin && ahead == -self.step {
            (self.address, self.lines_left) =
                (other.address, other.lines_left.max(self.lines_left + 1));
        } else if is_twin {
            self.lines_left = self.lines_left.max(other.lines_left + u64::from(ahead != 0));
        }
        is_twin
    }
}

impl<L: Lanes, O: Observer> Port<'_, L, O> {
    /// Simulates a loop with `count` streams, which `stream` gives by their index. The origin of
    /// each is that index plus `origin`.
    #[inline(always)]
    pub fn sweep(
        &mut self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        origin: u32,
    ) {
        let (zone_bytes, mut done) = (self.core.lines.zone_bytes(), 0);
        while done < iterations {
            let rest = |index| {
                let whole = stream(index);
                Stream { address: whole.at(done), ..whole }
            };
            let mut part = iterations - done;
            if part >= LEAST_ITERATIONS {
                for index in 0..count {
                    part = rest(index).iterations_in_zone(part, zone_bytes);
                }
            }
            self.sweep_in_zones(count, rest, part, origin);
            done += part;
        }
    }

    /// Each stream keeps to one zone, unless there are too few iterations for that to matter.
    #[inline(always)]
    fn sweep_in_zones(
        &mut self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        origin: u32,
    ) {
        if iterations >= LEAST_ITERATIONS && self.may_go_by_lines(count, &stream) {
            return self.sweep_lines(count, stream, iterations, origin);
        }
        if iterations >= MANY_LINES
            && count <= MAX_STREAMS
            && (0..count).all(|index| stream(index).intent.is_plain())
            && self.store_by_way()
        {
            return L::apart(
                #[inline(always)]
                || {
                    let mut streams = [const { MaybeUninit::<Stream>::uninit() }; MAX_STREAMS];
                    (0..count).for_each(|index| _ = streams[index].write(stream(index)));
                    // SAFETY: that many have been written.
                    let streams = unsafe { streams[..count].assume_init_mut() };
                    self.sweep_crowded(streams, iterations, origin);
                },
            );
        }
        for iteration in 0..iterations {
            for index in 0..count {
                let it = stream(index);
                self.access(it.at(iteration), it.bytes, it.intent, origin + index as u32);
            }
        }
    }

    /// Whether no set is so crowded that a line could be evicted while its stream is still on it.
    #[inline(always)]
    fn may_go_by_lines(&self, count: usize, stream: &impl Fn(usize) -> Stream) -> bool {
        let (line, first) = (self.core.lines.bytes(), &self.core.caches[0]);
        let (ways, span) = (first.ways(), first.sets() as u64 * line);
        let is_regular =
            |it: Stream| it.is_dense(line) || count <= ways && it.is_scattered(line, span);
        if count > MAX_STREAMS
            || first.sets() < GROUP
            || !(0..count).all(|index| is_regular(stream(index)))
        {
            return false;
        }
        if count <= ways {
            return true;
        }
        // Streams with one stride keep their distances. Those that stand still meet all the others.
        let moving = || (0..count).map(stream).filter(|it| it.stride != 0);
        let (shift, mut crowd) = (self.core.lines.shift, [0u8; 64]);
        let stride = moving().next().map(|it| it.stride);
        for it in moving() {
            let first_set = it.address >> shift;
            for set in first_set..first_set + ((it.bytes + line - 1) >> shift).min(62) + 2 {
                let crowd = &mut crowd[set as usize & (first.sets() - 1) & 63];
                *crowd = crowd.saturating_add(1);
            }
        }
        let standing = usize::from(moving().count() < count);
        moving().all(|it| Some(it.stride) == stride)
            && usize::from(crowd.into_iter().fold(0, u8::max)) + standing <= ways
    }

    #[inline(always)]
    pub(crate) fn sweep_lines(
        &mut self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        origin: u32,
    ) {
        let (lines, line) = (self.core.lines, self.core.lines.bytes());
        let mut walkers = [const { MaybeUninit::<Walker>::uninit() }; MAX_STREAMS];
        let (mut walking, mut all_lines, mut all_dense) = (0, 0, true);
        for index in 0..count {
            let it @ Stream { address, stride, intent, .. } = stream(index);
            let ((low, bytes), origin) = (it.extent(iterations), origin + index as u32);
            if intent == Intent::Stream {
                self.access(low, bytes, intent, origin);
                continue;
            }
            let (dirty, lines_left) = ((intent != Intent::Load).into(), iterations);
            let mut new = Walker {
                address,
                step: stride,
                stride,
                lines_left,
                dirty,
                origin,
                ..Walker::default()
            };
            if it.is_dense(line) {
                let first = if stride < 0 { address.wrapping_add(it.bytes - 1) } else { address };
                new.address = first & !(line - 1);
                new.step = if stride < 0 { -(line as i64) } else { line as i64 };
                new.lines_left = lines.touched(low, bytes);
                // SAFETY: that many have been written.
                let earlier = unsafe { walkers[..walking].assume_init_mut() };
                if stride != 0 && earlier.iter_mut().any(|other| other.absorbs(&new)) {
                    continue;
                }
            }
            all_dense &= new.step.unsigned_abs() == line;
            all_lines += new.lines_left;
            walkers[walking].write(new);
            walking += 1;
        }
        // SAFETY: that many have been written.
        let walkers = unsafe { walkers[..walking].assume_init_mut() };
        if all_dense && (all_lines >= MANY_LINES || self.is_stored_by_way()) && self.store_by_way()
        {
            return L::apart(
                #[inline(always)]
                || self.walk_by_way(walkers),
            );
        }
        self.store_by_set();
        self.walk_by_set(walkers);
        self.forget_newest();
    }

    /// In aligned groups, for dense streams.
    #[inline(always)]
    fn walk_by_way(&mut self, walkers: &mut [Walker]) {
        const SPAN: Entry = 2 * GROUP as Entry;
        let (lines, mut rounds) = (self.core.lines, 0);
        for walker in walkers.iter_mut() {
            let entry = lines.entry(walker.address);
            // The lines of its first group that come before it.
            let lane = (entry >> 1) as usize % GROUP;
            let skipped = if walker.step < 0 { GROUP - 1 - lane } else { lane } as u64;
            walker.groups = (skipped + walker.lines_left).div_ceil(GROUP as u64);
            walker.leader = entry & !(SPAN - 1) | walker.dirty;
            let below = if walker.step < 0 { walker.lines_left - 1 } else { 0 };
            walker.position = (below as u32).wrapping_sub(lane as u32);
            walker.turns = walker.groups.div_ceil(BURST);
            rounds = rounds.max(walker.turns);
        }
        for _ in 0..rounds {
            for walker in walkers.iter_mut() {
                if walker.stride == 0 || walker.is_due(rounds) {
                    self.take_turn(walker);
                }
            }
        }
    }

    #[inline(always)]
    fn take_turn(&mut self, walker: &mut Walker) {
        let Walker { mut leader, position, groups, origin, .. } = *walker;
        let groups = if walker.stride == 0 { groups } else { groups.min(BURST) };
        let lanes = if walker.step < 0 { (GROUP as u32).wrapping_neg() } else { GROUP as u32 };
        let (mut positions, highest) =
            (L::counting(position, 1), L::all((walker.lines_left - 1) as u32));
        for _ in 0..groups {
            self.touch_group(leader, positions.at_most(highest), origin);
            (leader, positions) = (leader.wrapping_add(lanes << 1), positions.plus(L::all(lanes)));
        }
        if walker.stride != 0 {
            walker.position = position.wrapping_add(lanes.wrapping_mul(groups as u32));
            (walker.leader, walker.groups) = (leader, walker.groups - groups);
        }
    }

    #[inline(always)]
    fn walk_by_set(&mut self, walkers: &mut [Walker]) {
        let mut rounds = 0;
        for walker in walkers.iter_mut() {
            walker.turns = walker.lines_left.div_ceil(GROUP as u64);
            rounds = rounds.max(walker.turns);
        }
        for _ in 0..rounds {
            for walker in walkers.iter_mut() {
                if walker.stride == 0 {
                    let mut again = *walker;
                    for _ in 0..again.turns {
                        self.push_next(&mut again);
                    }
                } else if walker.is_due(rounds) {
                    self.push_next(walker);
                }
            }
        }
    }

    #[inline(always)]
    fn push_next(&mut self, walker: &mut Walker) {
        let Walker { address, step, dirty, origin, .. } = *walker;
        let entries = self.core.lines.entries_along::<L>(address, step);
        let count = walker.lines_left.min(GROUP as u64);
        self.push_group(entries.or(L::all(dirty)), L::all(origin), count as usize);
        walker.address = address.wrapping_add_signed(step.wrapping_mul(GROUP as i64));
        walker.lines_left -= count;
    }
}
