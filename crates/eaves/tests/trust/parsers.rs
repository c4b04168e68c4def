//! Runs the fuzz targets on their seed inputs, and on reproducible mutations of those.

use eaves_testkit::{in_repository, seeded};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, TestRunner};

use crate::targets::TARGETS;

const JUNK: &str = "[-+*/()\\[\\]{}:;,=#&\"'.\n\0é ]{0,3}|[0-9]{1,20}|1e-?30[0-9]|.{12}";

#[test]
fn every_seed_is_accepted() {
    for target in TARGETS {
        for seed in target.seeds(&in_repository("")) {
            assert!((target.run)(&seed).is_some(), "{}: {}", target.name, seed.escape_ascii());
        }
    }
}

#[test]
fn a_vector_of_impossibly_many_lanes_is_no_overflow() {
    let assembly = TARGETS.iter().find(|target| target.name == "assembly").unwrap();
    let listing = String::from_utf8(assembly.seeds(&in_repository("")).remove(1)).unwrap();
    let lanes = listing.replace("fmla v1.2d", "fmla v1.4611686018427387904d");
    assert!(lanes != listing && (assembly.run)(lanes.as_bytes()).is_some());
}

#[test]
fn mutated_seeds_are_refused_or_keep_their_targets_invariants() {
    for target in TARGETS {
        let seeds = target.seeds(&in_repository(""));
        let edits = prop::collection::vec((any::<Index>(), 0..4usize, JUNK), 1..4);
        let mut runner = TestRunner::new(Config { cases: 100, ..seeded() });
        let outcome = runner.run(&(any::<Index>(), edits), |(seed, edits)| {
            let mut input = seed.get(&seeds).clone();
            for (place, cut, junk) in edits {
                let start = place.index(input.len() + 1);
                input.splice(start..input.len().min(start + cut), junk.bytes());
            }
            (target.run)(&input);
            Ok(())
        });
        assert!(outcome.is_ok(), "{}: {outcome:?}", target.name);
    }
}
