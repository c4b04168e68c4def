//! Finds the cache lines that two threads keep taking from each other.

use std::ops::Range;

use eaves_profile::snippets::{LineUser, SharedLine};
use rustc_hash::FxHashMap;

use super::site::LINE_BYTES;

/// A line is in steady use if it has this many accesses, and they span half of a burst.
const MIN_ACCESSES: u32 = 8;

/// What one thread did to each line during a burst.
#[derive(Default)]
pub struct LineUses {
    pub thread: u32,
    running: Range<f64>,
    /// The instructions so far.
    pub clock: usize,
    lines: FxHashMap<u64, Use>,
}

struct Use {
    span: Range<usize>,
    accesses: u32,
    /// The bytes that it has used and written, with a bit for each.
    used: u64,
    written: u64,
    instruction: usize,
    offset: u64,
}

impl LineUses {
    pub fn new(thread: u32, running: Range<f64>) -> Self {
        Self { thread, running, ..Self::default() }
    }

    pub fn add(&mut self, bytes: &Range<u64>, instruction: usize, writes: bool) {
        let (offset, span) = (bytes.start % LINE_BYTES, self.clock..self.clock);
        let mask =
            u64::MAX >> (LINE_BYTES - (bytes.end - bytes.start).clamp(1, LINE_BYTES)) << offset;
        let new = Use { span, accesses: 0, used: 0, written: 0, instruction, offset };
        let line = self.lines.entry(bytes.start / LINE_BYTES).or_insert(new);
        (line.span.end, line.accesses, line.used) =
            (self.clock, line.accesses + 1, line.used | mask);
        if writes {
            (line.written, line.instruction, line.offset) =
                (line.written | mask, instruction, offset);
        }
    }

    fn is_steady(&self, line: &Use) -> bool {
        line.accesses >= MIN_ACCESSES && 2 * line.span.len() >= self.clock
    }

    fn user(&self, &Use { accesses, written, instruction, offset, .. }: &Use) -> LineUser {
        let frequency = f64::from(accesses) / self.clock as f64;
        LineUser { thread: self.thread, instruction, offset, writes: written != 0, frequency }
    }

    /// Returns the most used line that another thread of the process was using at the same time.
    pub fn shared_with(&self, other: &Self) -> Option<SharedLine> {
        // A task that moves to another thread, as a goroutine does, takes its lines along and shares none.
        (self.running.start < other.running.end && other.running.start < self.running.end)
            .then_some(())?;
        let pairs =
            self.lines.iter().filter_map(|(line, own)| Some((line, own, other.lines.get(line)?)));
        let (line, own, theirs) = pairs
            .filter(|(_, own, theirs)| {
                own.written | theirs.written != 0 && self.is_steady(own) && other.is_steady(theirs)
            })
            .max_by_key(|(line, own, theirs)| (own.accesses.min(theirs.accesses), **line))?;
        Some(SharedLine {
            address: line * LINE_BYTES,
            variable: None,
            is_false: own.written & theirs.used | own.used & theirs.written == 0,
            users: [self.user(own), other.user(theirs)],
        })
    }
}

#[test]
fn sharing_needs_a_writer_and_steady_use_at_the_same_time_and_is_false_without_common_bytes() {
    let uses = |address: u64, writes, until| {
        let mut uses = LineUses::new(0, 0.0..1.0);
        for clock in 0..until {
            uses.clock = clock;
            uses.add(&(address..address + 8), 0, writes);
        }
        LineUses { clock: 100, ..uses }
    };
    let is_false = |other| uses(640, true, 100).shared_with(&other).map(|it| it.is_false);
    let others =
        [uses(648, true, 100), uses(644, false, 100), uses(704, true, 100), uses(648, true, 20)];
    assert_eq!(others.map(is_false), [Some(true), Some(false), None, None]);
    assert_eq!(is_false(LineUses { running: 1.5..2.0, ..uses(640, true, 100) }), None);
    assert!(uses(640, false, 100).shared_with(&uses(640, false, 100)).is_none());
}
