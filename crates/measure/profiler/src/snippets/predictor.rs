//! A branch predictor after Seznec and Michaud's TAGE, which today's cores use. It predicts the next block, and so
//! serves for indirect branches too.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// The outcomes that each table looks back on.
const HISTORIES: [u32; 6] = [0, 3, 8, 18, 40, 80];
const TABLE_ENTRIES: usize = 1 << 13;
const MAX_CONFIDENCE: u8 = 3;

#[derive(Clone, Copy, Default)]
struct Entry {
    tag: u32,
    next: u32,
    confidence: u8,
}

pub struct Predictor {
    history: u128,
    tables: [Vec<Entry>; HISTORIES.len()],
}

impl Default for Predictor {
    fn default() -> Self {
        Self { history: 0, tables: HISTORIES.map(|_| vec![Entry::default(); TABLE_ENTRIES]) }
    }
}

impl Predictor {
    /// Learns where a branch went, and returns whether that was mispredicted. A new branch never is.
    /// `outcome` is the bit that enters the history.
    pub fn mispredicts(&mut self, branch: u64, next: u32, outcome: bool) -> bool {
        let hashes = HISTORIES
            .map(|bits| FxBuildHasher.hash_one((branch, self.history & ((1 << bits) - 1))));
        self.history = self.history << 1 | u128::from(outcome);
        let tag = |table: usize| (hashes[table] >> 32) as u32;
        let index = |table: usize| hashes[table] as usize % TABLE_ENTRIES;
        let entries: [_; HISTORIES.len()] = std::array::from_fn(|table| {
            Some(self.tables[table][index(table)]).filter(|it| it.tag == tag(table))
        });
        // An entry that is new may be noise, so a shorter history decides until it has been right.
        let trusted =
            entries.iter().flatten().rfind(|it| it.confidence > 0).or(entries[0].as_ref());
        let is_wrong = trusted.is_some_and(|it| it.next != next);
        let longest = entries.iter().rposition(Option::is_some);
        for table in (0..entries.len()).filter(|&it| entries[it].is_some()) {
            let entry = &mut self.tables[table][index(table)];
            match entry.confidence {
                _ if entry.next == next => {
                    entry.confidence = MAX_CONFIDENCE.min(entry.confidence + 1)
                }
                0 => entry.next = next,
                _ => entry.confidence -= 1,
            }
        }
        let longer = longest.map(|it| it + 1).filter(|&it| is_wrong && it < HISTORIES.len());
        for table in longer.into_iter().chain(entries[0].is_none().then_some(0)) {
            self.tables[table][index(table)] = Entry { tag: tag(table), next, confidence: 0 };
        }
        is_wrong
    }
}

#[test]
fn patterns_are_learnt_and_chance_is_not() {
    let rate = |outcome: &mut dyn FnMut(u32) -> bool| {
        let mut predictor = Predictor::default();
        let wrong = (0..20_000).map(outcome).map(|it| predictor.mispredicts(1, it.into(), it));
        Vec::from_iter(wrong)[10_000..].iter().filter(|&&it| it).count() as f64 / 10_000.0
    };
    let mut random = fastrand::Rng::with_seed(1);
    assert_eq!(rate(&mut |turn| turn % 27 != 0), 0.0);
    assert!((0.48..0.52).contains(&rate(&mut |_| random.bool())));
    // No predictor does better than 10% here.
    assert!((0.09..0.14).contains(&rate(&mut |_| random.f64() < 0.9)));
}
