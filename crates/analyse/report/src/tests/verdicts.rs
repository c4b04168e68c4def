//! Tests of each verdict, with a case that gets it and a twin just on the other side of its rule.

use eaves_profile::CodeKind;
use eaves_result::{Precision, Width};

use super::fixture::*;
use crate::VerdictKind::{self, *};

/// Builds a case for each value of one parameter, and checks its verdicts.
#[track_caller]
fn check(build: impl Fn(&mut Case, f64), expectations: &[(f64, &[VerdictKind])]) {
    for &(parameter, expected) in expectations {
        let mut case = Case::new();
        build(&mut case, parameter);
        let row = case.row();
        // Without a ceiling, the absence of a verdict would prove nothing.
        assert!(!row.ceilings.is_empty(), "{parameter}: {row:#?}");
        let found: Vec<_> =
            row.verdicts.iter().filter_map(|verdict| verdict.kind.known()).collect();
        assert_eq!(found, expected, "{parameter}: {:#?}", row.ceilings);
    }
}

#[track_caller]
fn assert_says(case: &Case, words: &str) {
    let verdicts = case.row().verdicts;
    assert!(verdicts.iter().any(|verdict| verdict.text.contains(words)), "{verdicts:#?}");
}

/// Makes the loop miss L1 10⁸ times, at a constant stride. That is 20% of the L2 bandwidth.
fn miss_with_stride(case: &mut Case, stride: u64, used_share: f64) {
    case.set_traffic(0, 0.2 * L2_BANDWIDTH);
    case.counts().strided_misses.insert(stride, 1e8);
    case.counts().access_bytes = used_share * 1e8 * LINE_BYTES;
}

#[test]
fn memory_bound_from_55_percent_of_the_bandwidth() {
    check(Case::set_memory_traffic, &[(0.551, &[MemoryBound]), (0.549, &[MemoryLimited])]);
}

#[test]
fn memory_limited_from_40_percent_if_no_ceiling_is_nearer() {
    check(Case::set_memory_traffic, &[(0.401, &[MemoryLimited]), (0.399, &[])]);
    let with_loads = |case: &mut Case, share: f64| {
        case.set_memory_traffic(0.5);
        case.counts().loads = share * LOAD_RATE;
    };
    check(with_loads, &[(0.499, &[MemoryLimited]), (0.501, &[])]);
}

#[test]
fn cache_bound_from_70_percent_of_a_cache_bandwidth() {
    let expectations: &[(f64, &[_])] = &[(0.701, &[CacheBound]), (0.699, &[])];
    check(|case, share| case.counts().access_bytes = share * L1_BANDWIDTH, expectations);
    check(|case, share| case.set_traffic(0, share * L2_BANDWIDTH), expectations);
    check(|case, share| case.set_traffic(1, share * L3_BANDWIDTH), expectations);
    let mut case = Case::new();
    case.set_traffic(1, 0.8 * L3_BANDWIDTH);
    assert_says(&case, "cache blocking for L2");
}

#[test]
fn compute_bound_from_70_percent_of_the_arithmetic_units() {
    let build = |case: &mut Case, share: f64| {
        _ = case.set_additions(Width::Bits256, share * ARITHMETIC_RATE)
    };
    check(build, &[(0.701, &[ComputeBound]), (0.699, &[])]);
}

#[test]
fn unoptimised_if_many_accesses_use_the_frame_pointer() {
    let of_accesses = |case: &mut Case, share: f64| {
        (case.counts().loads, case.counts().frame_accesses) = (2e9, share * 2e9);
    };
    check(of_accesses, &[(0.401, &[Unoptimised]), (0.399, &[])]);
    let of_instructions = |case: &mut Case, share: f64| {
        let counts = case.counts();
        (counts.loads, counts.frame_accesses) = (1e9, share * counts.instructions);
    };
    check(of_instructions, &[(0.151, &[Unoptimised]), (0.149, &[])]);
}

#[test]
fn division_bound_from_40_percent_of_the_divider() {
    let build = |case: &mut Case, share: f64| {
        case.set_additions(Width::Scalar, share * DIVISION_RATE).divisions = share * DIVISION_RATE;
    };
    check(build, &[(0.401, &[DivisionBound]), (0.399, &[])]);
}

#[test]
fn chain_from_40_percent_of_the_time() {
    let build = |case: &mut Case, share: f64| {
        case.set_additions(Width::Scalar, share * CHAIN_RATE);
        case.counts().chained_instructions = share * CHAIN_RATE;
    };
    check(build, &[(0.401, &[Chain]), (0.399, &[])]);
}

#[test]
fn scalar_if_a_busy_loop_has_mostly_scalar_arithmetic() {
    let of_arithmetic = |case: &mut Case, share: f64| {
        case.set_additions(Width::Scalar, share * 2e9);
        case.set_additions(Width::Bits256, (1.0 - share) * 2e9);
    };
    check(of_arithmetic, &[(0.801, &[Scalar]), (0.799, &[])]);
    let of_instructions =
        |case: &mut Case, share: f64| _ = case.set_additions(Width::Scalar, share * 4e9);
    check(of_instructions, &[(0.251, &[Scalar]), (0.249, &[])]);
    let with_traffic = |case: &mut Case, share: f64| {
        case.set_additions(Width::Scalar, 2e9);
        case.set_memory_traffic(share);
    };
    check(with_traffic, &[(0.399, &[Scalar]), (0.401, &[])]);
}

#[test]
fn the_advice_for_scalar_code_depends_on_where_it_is() {
    let mut case = Case::new();
    case.set_additions(Width::Scalar, 2e9);
    assert_says(&case, "vectorisation report");
    case.profile.code[0].kind = CodeKind::OutsideLoops;
    assert_says(&case, "inline the function");
    case.profile.modules[0].path = "/lib/libm.so.6".into();
    assert_says(&case, "libmvec");
}

#[test]
fn remainder_if_the_function_does_most_flops_with_vectors() {
    let build = |case: &mut Case, vector_flops: f64| {
        case.set_additions(Width::Scalar, 2e9);
        case.add_loop().mix[(Precision::Double, Width::Bits256)] =
            additions(Width::Bits256, vector_flops / 4.0);
    };
    check(build, &[(2.01e9, &[Remainder]), (1.99e9, &[Scalar])]);
}

#[test]
fn write_allocate_from_12_percent_of_the_memory_traffic() {
    let build = |case: &mut Case, share: f64| {
        case.set_memory_traffic(0.6);
        case.counts().caches[2].write_allocated_lines = share * 0.6 * MEMORY_BANDWIDTH / LINE_BYTES;
    };
    check(build, &[(0.121, &[MemoryBound, WriteAllocate]), (0.119, &[MemoryBound])]);
    let mut case = Case::new();
    build(&mut case, 0.25);
    assert_says(&case, "a factor of 1.33");
}

#[test]
fn strided_if_it_uses_at_most_40_percent_of_each_line() {
    check(|case, used| miss_with_stride(case, 128, used), &[(0.399, &[Strided]), (0.401, &[])]);
}

#[test]
fn strided_if_it_stalls_on_a_new_page_for_each_miss() {
    let build = |case: &mut Case, stride: f64| {
        miss_with_stride(case, stride as u64, 0.5);
        case.counts().instructions = CLOCK;
    };
    check(build, &[(4096.0, &[Strided]), (4088.0, &[])]);
}

#[test]
fn conflict_from_half_of_the_misses() {
    for (cache, bandwidth) in [(0, L2_BANDWIDTH), (1, L3_BANDWIDTH)] {
        let build = |case: &mut Case, share: f64| {
            case.set_traffic(cache, 0.8 * bandwidth);
            let traffic = &mut case.counts().caches[cache];
            traffic.conflict_misses = share * traffic.loaded_lines;
        };
        check(build, &[(0.501, &[Conflict]), (0.499, &[CacheBound])]);
    }
}

#[test]
fn imbalance_if_both_runs_show_it() {
    // The arguments are the busier of two threads' ratios to the mean.
    let build = |case: &mut Case, work: f64, time: f64| {
        case.set_additions(Width::Bits256, 0.1 * ARITHMETIC_RATE);
        case.counts().instructions_by_slot = [(0, work * 2e9), (1, (2.0 - work) * 2e9)].into();
        case.set_threads(&[time / 2.0, 1.0 - time / 2.0]);
    };
    check(|case, work| build(case, work, 1.5), &[(1.251, &[Imbalance]), (1.249, &[])]);
    check(|case, time| build(case, 1.5, time), &[(1.201, &[Imbalance]), (1.199, &[])]);
}

#[test]
fn a_loop_that_stalls_far_below_every_ceiling_is_unexplained_unless_it_misses() {
    let build = |case: &mut Case, instructions_per_cycle: f64, share: f64| {
        case.counts().instructions = instructions_per_cycle * CLOCK;
        case.counts().loads = share * LOAD_RATE;
    };
    check(|case, ipc| build(case, ipc, 0.1), &[(1.09, &[Unexplained]), (1.11, &[])]);
    check(|case, share| build(case, 1.0, share), &[(0.299, &[Unexplained]), (0.301, &[])]);
    let mut case = Case::new();
    build(&mut case, 1.0, 0.1);
    case.counts().caches[0].loaded_lines = 0.25 * case.counts().loads;
    assert_says(&case, "25% of its loads and stores miss L1");
}

#[test]
fn a_verdict_needs_enough_samples_and_a_plausible_ceiling() {
    let with_samples = |case: &mut Case, samples: f64| {
        case.set_memory_traffic(0.9);
        case.sampling().samples[0].time.samples = samples as u64;
    };
    check(with_samples, &[(50.0, &[MemoryBound]), (49.0, &[])]);
    check(Case::set_memory_traffic, &[(1.29, &[MemoryBound]), (1.31, &[])]);
}
