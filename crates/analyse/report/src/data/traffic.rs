//! Divides the estimated traffic of all code among the arrays, as a sample of the trace did.

use eaves_profile::data::ArrayUse;
use eaves_profile::{CacheTraffic, Counts, Errors, MAX_CACHE_LEVELS, Measure, Profile};

const TRAFFIC: [Measure; 4] =
    [Measure::Accesses, Measure::Lines(0), Measure::Lines(1), Measure::Lines(2)];

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Each array's largest share of the traffic of any level.
pub fn largest_shares(arrays: &[Counts]) -> Vec<f64> {
    let all = TRAFFIC.map(|measure| arrays.iter().map(|it| it.amount(measure)).sum());
    let largest = |own: &Counts| {
        TRAFFIC.iter().zip(all).map(|(&it, all)| ratio(own.amount(it), all)).fold(0.0, f64::max)
    };
    arrays.iter().map(largest).collect()
}

pub fn estimate(profile: &Profile) -> impl Iterator<Item = (&ArrayUse, Counts)> {
    let uses = Vec::from_iter(
        profile.data.uses.iter().filter(|it| !profile.code[it.code].counts.is_unobserved),
    );
    let mut sampled = vec![Counts::default(); profile.code.len()];
    uses.iter().for_each(|it| sampled[it.code].add(&it.counts));
    let whole = |own: &ArrayUse| &profile.code[own.code].counts;
    let mut all =
        Vec::from_iter(uses.iter().map(|it| scaled(&it.counts, &sampled[it.code], whole(it))));
    let line_bytes = profile.simulation.as_ref().map_or(1.0, |it| it.line_bytes.into());
    for level in 0..MAX_CACHE_LEVELS {
        let codes = profile.code.iter().zip(&sampled).filter(|(_, it)| it.access_bytes > 0.0);
        let evicted = codes.map(|(code, _)| code.counts.caches[level].evicted_lines).sum();
        add_evictions(&mut all, level, evicted, line_bytes);
    }
    uses.into_iter().zip(all).map(move |(own, mut counts)| {
        let error = |measure| whole(own).error(measure).unwrap_or(0.0).hypot(own.error);
        counts.errors = Some(Errors(Measure::ALL.map(|it| error(it) * counts.amount(it))));
        (own, counts)
    })
}

/// The part of some code's counts that `own` has of `sampled`.
fn scaled(own: &Counts, sampled: &Counts, whole: &Counts) -> Counts {
    let accesses = ratio(own.access_bytes, sampled.access_bytes);
    let part = |of: &dyn Fn(&Counts) -> f64| of(whole) * ratio(of(own), of(sampled));
    let cache = |level: usize| CacheTraffic {
        loaded_lines: part(&|it| it.caches[level].loaded_lines),
        evicted_lines: 0.0,
        write_allocated_lines: part(&|it| it.caches[level].write_allocated_lines),
        conflict_misses: part(&|it| it.caches[level].conflict_misses),
    };
    let misses = ratio(whole.l1_misses(), sampled.l1_misses());
    Counts {
        instructions: accesses * whole.instructions,
        access_bytes: accesses * whole.access_bytes,
        store_bytes: part(&|it| it.store_bytes),
        non_temporal_bytes: part(&|it| it.non_temporal_bytes),
        caches: std::array::from_fn(cache),
        strided_misses: own
            .strided_misses
            .iter()
            .map(|(&stride, it)| (stride, misses * it))
            .collect(),
        ..Counts::default()
    }
}

/// The simulator charges an eviction to the access that causes it, which may be to any array. Here it goes to the
/// lines that were loaded and written. A victim cache also takes the clean ones.
fn add_evictions(uses: &mut [Counts], level: usize, evicted: f64, line_bytes: f64) {
    let dirty = |it: &Counts| {
        // A store dirties a whole line, however little of it the code uses.
        let (loaded, stored) =
            (it.caches[level].loaded_lines, it.store_bytes - it.non_temporal_bytes);
        loaded.min((stored / line_bytes).max(2.0 * loaded * ratio(stored, it.access_bytes)))
    };
    let clean = |it: &Counts| it.caches[level].loaded_lines - dirty(it);
    let (all_dirty, all_clean): (f64, f64) =
        (uses.iter().map(dirty).sum(), uses.iter().map(clean).sum());
    let written = evicted.min(all_dirty);
    for own in uses {
        own.caches[level].evicted_lines = written * ratio(dirty(own), all_dirty)
            + (evicted - written) * ratio(clean(own), all_clean);
    }
}

#[test]
fn evictions_go_to_written_arrays_and_only_a_victim_cache_takes_the_others() {
    let evictions = |evicted| {
        let mut copy = [0.0, 6400.0].map(|store_bytes| {
            let caches = [CacheTraffic { loaded_lines: 100.0, ..CacheTraffic::default() }; _];
            Counts { access_bytes: 6400.0, store_bytes, caches, ..Counts::default() }
        });
        add_evictions(&mut copy, 0, evicted, 64.0);
        copy.map(|it| it.caches[0].evicted_lines)
    };
    assert_eq!([100.0, 200.0].map(evictions), [[0.0, 100.0], [100.0, 100.0]]);
}
