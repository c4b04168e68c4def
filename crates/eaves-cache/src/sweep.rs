//! Loops whose addresses advance by constant strides. Most can be simulated line by line, which is
//! many times less work than access by access.

use crate::cache::Entry;
use crate::lanes::{GROUP, Group, Lanes};
use crate::{Intent, Observer, Port};

/// A loop with more streams is simulated access by access.
const MAX_STREAMS: usize = 64;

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
    fn at(&self, iteration: u64) -> u64 {
        self.address.wrapping_add(iteration.wrapping_mul(self.stride as u64))
    }
}

/// A stream that goes through its lines in aligned groups.
#[derive(Clone, Copy)]
struct Walker {
    index: usize,
    stride: i64,
    dirty: Entry,
    /// The numbers of its lowest line and of its highest.
    lines: [u64; 2],
    /// The next group's number, and how many it has in all.
    group: u64,
    groups: u64,
    /// It gains `groups` in each step, and a group costs the number of steps. So all streams end together.
    credit: i64,
}

impl Walker {
    /// The entry of the next group's first line, and the lanes of that group that it touches.
    #[inline(always)]
    fn next_group(&mut self) -> (Entry, u32) {
        let (first, last_lane) = (self.group * GROUP as u64, GROUP as u64 - 1);
        let (from, to) =
            (self.lines[0].saturating_sub(first), (self.lines[1] - first).min(last_lane));
        self.group = self.group.wrapping_add(if self.stride < 0 { u64::MAX } else { 1 });
        ((first as Entry) << 1 | self.dirty, (2 << to) - (1 << from))
    }
}

impl Port<'_> {
    /// Simulates a loop with `count` streams, which `stream` gives by their index.
    #[inline(always)]
    pub fn sweep(
        &self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        observer: &mut impl Observer,
    ) {
        if iterations > 2 && self.may_go_by_lines(count, &stream) {
            #[cfg(target_arch = "x86_64")]
            if self.has_avx2 {
                return self.sweep_lines::<crate::lanes::Avx2>(count, stream, iterations, observer);
            }
            return self.sweep_lines::<Group>(count, stream, iterations, observer);
        }
        for iteration in 0..iterations {
            for index in 0..count {
                let stream = stream(index);
                observer.focus(index, stream.at(iteration));
                self.access(stream.at(iteration), stream.bytes, stream.intent, observer);
            }
        }
    }

    /// Whether every stream touches every line on its way, and no set is so crowded that a line
    /// could be evicted while its stream is still on it.
    #[inline(always)]
    fn may_go_by_lines(&self, count: usize, stream: &impl Fn(usize) -> Stream) -> bool {
        let (line, first) = (1u64 << self.lines.shift, &self.first);
        let ways = self.core.caches[0].ways();
        let is_dense = |it: Stream| match it.intent {
            Intent::Stream => it.stride.unsigned_abs() == it.bytes,
            intent => intent.is_plain() && it.stride.unsigned_abs() < it.bytes + line,
        };
        if count > MAX_STREAMS
            || first.sets() < GROUP
            || !(0..count).all(|index| is_dense(stream(index)))
        {
            return false;
        }
        if count <= ways {
            return true;
        }
        // Streams with one stride keep their distances. Those that stand still meet all the others.
        let moving = || (0..count).map(stream).filter(|it| it.stride != 0);
        let (span, mut crowd) = (first.sets() as u64 * line, [0u8; 64]);
        let stride = moving().next().map(|it| it.stride);
        for it in moving() {
            let first_set = it.address % span / line;
            for set in first_set..=first_set + it.bytes.div_ceil(line).min(62) + 1 {
                let crowd = &mut crowd[set as usize % first.sets().min(64)];
                *crowd = crowd.saturating_add(1);
            }
        }
        let standing = usize::from(moving().count() < count);
        moving().all(|it| Some(it.stride) == stride)
            && crowd.iter().all(|&streams| usize::from(streams) + standing <= ways)
    }

    #[inline(always)]
    fn sweep_lines<L: Lanes>(
        &self,
        count: usize,
        stream: impl Fn(usize) -> Stream,
        iterations: u64,
        observer: &mut impl Observer,
    ) {
        let mut walkers = [const { core::mem::MaybeUninit::<Walker>::uninit() }; MAX_STREAMS];
        let (mut walking, mut steps) = (0, 0);
        for index in 0..count {
            let it @ Stream { address: start, stride, .. } = stream(index);
            let end = it.at(iterations - 1);
            let (low, high) = if stride < 0 { (end, start) } else { (start, end) };
            let bytes = high.wrapping_sub(low) + it.bytes;
            if it.intent == Intent::Stream {
                observer.focus(index, start);
                self.core.unusual_access(low, bytes, it.intent, observer);
                continue;
            }
            let further = ((low & ((1 << self.lines.shift) - 1)) + bytes - 1) >> self.lines.shift;
            let lowest = u64::from(self.lines.entry(low) >> 1);
            let lines = [lowest, lowest + further];
            let dirty = (it.intent != Intent::Load).into();
            // SAFETY: that many have been written.
            let earlier = unsafe { walkers[..walking].assume_init_mut() };
            // Such as a[i - 1] and a[i + 1], which share all but a line.
            let is_twin = |other: &&mut Walker| {
                stride != 0
                    && (other.stride, other.dirty) == (stride, dirty)
                    && other.lines[0].abs_diff(lowest) <= 1
                    && further > 0
            };
            if let Some(twin) = earlier.iter_mut().find(is_twin) {
                twin.lines = [twin.lines[0].min(lines[0]), twin.lines[1].max(lines[1])];
                continue;
            }
            walkers[walking].write(Walker {
                index,
                stride,
                dirty,
                lines,
                group: 0,
                groups: 0,
                credit: 0,
            });
            walking += 1;
        }
        // SAFETY: that many have been written.
        let walkers = unsafe { walkers[..walking].assume_init_mut() };
        for walker in walkers.iter_mut() {
            let [low, high] = walker.lines.map(|line| line / GROUP as u64);
            (walker.group, walker.groups) =
                (if walker.stride < 0 { high } else { low }, high + 1 - low);
            steps = steps.max(walker.groups);
        }
        for _ in 0..steps {
            for walker in walkers.iter_mut() {
                observer.focus_on_lines(walker.index, walker.stride);
                walker.credit += walker.groups as i64;
                if walker.stride == 0 {
                    let it = stream(walker.index);
                    self.load_or_store(it.address, it.bytes, walker.dirty != 0, observer);
                } else if walker.credit > 0 {
                    walker.credit -= steps as i64;
                    let (first, active) = walker.next_group();
                    // SAFETY: `may_go_by_lines` has checked the sets, and L1 is one thread's alone.
                    let (missed, old) = unsafe { self.first.touch_group::<L>(first, active) };
                    if missed != 0 {
                        self.core.miss_group(first, missed, old, observer);
                    }
                }
            }
        }
    }
}
