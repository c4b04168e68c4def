//! Simulates loops whose addresses advance by constant strides. Most can be simulated line by line,
//! which takes far less work than access by access.

use core::mem::MaybeUninit;

use crate::access_type::AccessType;
use crate::entry::Entry;
use crate::pipeline::Pipeline;
use crate::simd::{LANES, Simd};
use crate::stream::Stream;
use crate::traffic::Observer;

/// A loop with more streams is simulated access by access.
const MAX_STREAMS: usize = 64;
/// A loop with fewer iterations is simulated access by access.
const MIN_ITERATIONS: u64 = 3;
/// A loop that touches this many lines repays the switch to the way-major layout.
const MIN_LINES_FOR_WAY_MAJOR: u64 = 40;

/// The number of groups that a dense stream simulates in one turn.
const BURST: u64 = 4;

/// The progress of a stream whose lines are simulated in groups. The streams of a loop take turns.
#[derive(Clone, Copy, Default)]
struct LineCursor {
    /// An address in the next line.
    address: u64,
    /// The distance from one line to the next.
    step: i64,
    /// The distance from one iteration to the next.
    stride: i64,
    lines_left: u64,
    turns: u64,
    /// This gains `turns` in each round, and a turn costs the number of rounds. So all streams
    /// advance in proportion and end together.
    credit: i64,
    dirty: Entry,
    access_id: u32,
    /// The number of aligned groups that are left. This and the next fields are for the way-major
    /// layout.
    groups: u64,
    /// The first entry of the next group.
    first_entry: Entry,
    /// How many lines that entry is above the stream's lowest line.
    position: u32,
}

impl LineCursor {
    #[inline(always)]
    fn is_due(&mut self, rounds: u64) -> bool {
        self.credit += self.turns as i64;
        let is_due = self.credit > 0;
        self.credit -= if is_due { rounds as i64 } else { 0 };
        is_due
    }

    /// Merges a stream that shares all but a line or two with this one, such as `a[i + 1]` with
    /// `a[i - 1]`, and returns whether it did. Both must be dense and start at a line boundary.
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

impl<V: Simd, O: Observer> Pipeline<'_, V, O> {
    /// Simulates a loop with `count` streams, which `stream` returns by index. The id of each is
    /// `access_id` plus that index.
    #[inline(always)]
    pub fn strided_loop(
        &mut self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        access_id: u32,
    ) {
        let (zone_bytes, mut done) = (self.core.lines.zone_bytes(), 0);
        while done < iterations {
            let rest = |index| {
                let whole = stream(index);
                Stream { address: whole.at(done), ..whole }
            };
            let mut part = iterations - done;
            if part >= MIN_ITERATIONS {
                for index in 0..count {
                    part = rest(index).iterations_in_zone(part, zone_bytes);
                }
            }
            self.loop_within_zones(count, rest, part, access_id);
            done += part;
        }
    }

    /// Each stream must stay in one zone, unless there are too few iterations for that to matter.
    #[inline(always)]
    fn loop_within_zones(
        &mut self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        access_id: u32,
    ) {
        if iterations >= MIN_ITERATIONS && self.may_go_by_lines(count, &stream) {
            return self.loop_by_lines(count, stream, iterations, access_id);
        }
        if iterations >= MIN_LINES_FOR_WAY_MAJOR
            && count <= MAX_STREAMS
            && (0..count).all(|index| stream(index).access_type.is_plain())
            && self.use_way_major()
        {
            return V::outlined(
                #[inline(always)]
                || {
                    let mut streams = [const { MaybeUninit::<Stream>::uninit() }; MAX_STREAMS];
                    (0..count).for_each(|index| _ = streams[index].write(stream(index)));
                    // SAFETY: the first `count` elements have just been initialised.
                    let streams = unsafe { streams[..count].assume_init_mut() };
                    self.simulate_conflicting_loop(streams, iterations, access_id);
                },
            );
        }
        for iteration in 0..iterations {
            for index in 0..count {
                let it = stream(index);
                self.access(it.at(iteration), it.bytes, it.access_type, access_id + index as u32);
            }
        }
    }

    /// Whether no set is so contended that a line could be evicted while its stream still uses it.
    #[inline(always)]
    fn may_go_by_lines(&self, count: usize, stream: &impl Fn(usize) -> Stream) -> bool {
        let (line, l1) = (self.core.lines.bytes(), &self.core.caches[0]);
        let (ways, span) = (l1.ways(), l1.sets() as u64 * line);
        let is_regular =
            |it: Stream| it.is_dense(line) || count <= ways && it.is_scattered(line, span);
        if count > MAX_STREAMS
            || l1.sets() < LANES
            || !(0..count).all(|index| is_regular(stream(index)))
        {
            return false;
        }
        if count <= ways {
            return true;
        }
        // Streams with the same stride keep their distances. A loop-invariant one meets all others.
        let moving = || (0..count).map(stream).filter(|it| it.stride != 0);
        let (shift, mut pressure) = (self.core.lines.shift, [0u8; 64]);
        let stride = moving().next().map(|it| it.stride);
        for it in moving() {
            let first_set = it.address >> shift;
            for set in first_set..first_set + ((it.bytes + line - 1) >> shift).min(62) + 2 {
                let pressure = &mut pressure[set as usize & (l1.sets() - 1) & 63];
                *pressure = pressure.saturating_add(1);
            }
        }
        let invariant = usize::from(moving().count() < count);
        moving().all(|it| Some(it.stride) == stride)
            && usize::from(pressure.into_iter().fold(0, u8::max)) + invariant <= ways
    }

    #[inline(always)]
    pub(crate) fn loop_by_lines(
        &mut self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        access_id: u32,
    ) {
        let (lines, line) = (self.core.lines, self.core.lines.bytes());
        let mut cursors = [const { MaybeUninit::<LineCursor>::uninit() }; MAX_STREAMS];
        let (mut cursor_count, mut all_lines, mut all_dense) = (0, 0, true);
        for index in 0..count {
            let it @ Stream { address, stride, access_type, .. } = stream(index);
            let ((low, bytes), access_id) = (it.extent(iterations), access_id + index as u32);
            if access_type == AccessType::NonTemporalStore {
                self.access(low, bytes, access_type, access_id);
                continue;
            }
            let (dirty, lines_left) = ((access_type != AccessType::Load).into(), iterations);
            let mut new = LineCursor {
                address,
                step: stride,
                stride,
                lines_left,
                dirty,
                access_id,
                ..LineCursor::default()
            };
            if it.is_dense(line) {
                let first = if stride < 0 { address.wrapping_add(it.bytes - 1) } else { address };
                new.address = first & !(line - 1);
                new.step = if stride < 0 { -(line as i64) } else { line as i64 };
                new.lines_left = lines.touched(low, bytes);
                // SAFETY: the first `cursor_count` elements have been initialised.
                let earlier = unsafe { cursors[..cursor_count].assume_init_mut() };
                if stride != 0 && earlier.iter_mut().any(|other| other.absorbs(&new)) {
                    continue;
                }
            }
            all_dense &= new.step.unsigned_abs() == line;
            all_lines += new.lines_left;
            cursors[cursor_count].write(new);
            cursor_count += 1;
        }
        // SAFETY: the first `cursor_count` elements have been initialised.
        let cursors = unsafe { cursors[..cursor_count].assume_init_mut() };
        if all_dense
            && (all_lines >= MIN_LINES_FOR_WAY_MAJOR || self.is_way_major())
            && self.use_way_major()
        {
            return V::outlined(
                #[inline(always)]
                || self.walk_way_major(cursors),
            );
        }
        self.use_set_major();
        self.walk_set_major(cursors);
        self.clear_filter();
    }

    /// Simulates dense streams in aligned groups of eight lines.
    #[inline(always)]
    fn walk_way_major(&mut self, cursors: &mut [LineCursor]) {
        const SPAN: Entry = 2 * LANES as Entry;
        let (lines, mut rounds) = (self.core.lines, 0);
        for cursor in cursors.iter_mut() {
            let entry = lines.entry(cursor.address);
            // `skipped` counts the lines of the first group that precede the stream.
            let lane = (entry >> 1) as usize % LANES;
            let skipped = if cursor.step < 0 { LANES - 1 - lane } else { lane } as u64;
            cursor.groups = (skipped + cursor.lines_left).div_ceil(LANES as u64);
            cursor.first_entry = entry & !(SPAN - 1) | cursor.dirty;
            let below = if cursor.step < 0 { cursor.lines_left - 1 } else { 0 };
            cursor.position = (below as u32).wrapping_sub(lane as u32);
            cursor.turns = cursor.groups.div_ceil(BURST);
            rounds = rounds.max(cursor.turns);
        }
        for _ in 0..rounds {
            for cursor in cursors.iter_mut() {
                if cursor.stride == 0 || cursor.is_due(rounds) {
                    self.take_turn(cursor);
                }
            }
        }
    }

    #[inline(always)]
    fn take_turn(&mut self, cursor: &mut LineCursor) {
        let LineCursor { mut first_entry, position, groups, access_id, .. } = *cursor;
        let groups = if cursor.stride == 0 { groups } else { groups.min(BURST) };
        let lanes = if cursor.step < 0 { (LANES as u32).wrapping_neg() } else { LANES as u32 };
        let (mut positions, highest) =
            (V::ramp(position, 1), V::splat((cursor.lines_left - 1) as u32));
        for _ in 0..groups {
            self.touch_group(first_entry, positions.at_most(highest), access_id);
            (first_entry, positions) =
                (first_entry.wrapping_add(lanes << 1), positions.add(V::splat(lanes)));
        }
        if cursor.stride != 0 {
            cursor.position = position.wrapping_add(lanes.wrapping_mul(groups as u32));
            (cursor.first_entry, cursor.groups) = (first_entry, cursor.groups - groups);
        }
    }

    #[inline(always)]
    fn walk_set_major(&mut self, cursors: &mut [LineCursor]) {
        let mut rounds = 0;
        for cursor in cursors.iter_mut() {
            cursor.turns = cursor.lines_left.div_ceil(LANES as u64);
            rounds = rounds.max(cursor.turns);
        }
        for _ in 0..rounds {
            for cursor in cursors.iter_mut() {
                if cursor.stride == 0 {
                    let mut again = *cursor;
                    for _ in 0..again.turns {
                        self.push_next(&mut again);
                    }
                } else if cursor.is_due(rounds) {
                    self.push_next(cursor);
                }
            }
        }
    }

    #[inline(always)]
    fn push_next(&mut self, cursor: &mut LineCursor) {
        let LineCursor { address, step, dirty, access_id, .. } = *cursor;
        let entries = self.core.lines.entries_along::<V>(address, step);
        let count = cursor.lines_left.min(LANES as u64);
        self.push_group(entries.or(V::splat(dirty)), V::splat(access_id), count as usize);
        cursor.address = address.wrapping_add_signed(step.wrapping_mul(LANES as i64));
        cursor.lines_left -= count;
    }
}
