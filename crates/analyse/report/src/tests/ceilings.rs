//! Tests of each ceiling, of the speed-up that is left, and of the roofs.

use eaves_machine::Mix;
use eaves_profile::{Region, RegionThread};
use eaves_result::{Figure, Level, OpenEnum, Origin, Width, stat};

use super::fixture::*;
use crate::{Row, VerdictKind, analyse};

/// Checks a row's ceilings, by name and percentage, the nearest first.
#[track_caller]
fn assert_ceilings(row: &Row, expected: &[(&str, f64)]) {
    let names: Vec<_> = row.ceilings.iter().map(|ceiling| ceiling.name.as_str()).collect();
    assert_eq!(names, Vec::from_iter(expected.iter().map(|&(name, _)| name)));
    for (ceiling, &(_, percent)) in row.ceilings.iter().zip(expected) {
        assert_close(Some(ceiling.reached), percent);
    }
}

#[test]
fn each_level_bounds_its_own_traffic() {
    let mut case = Case::new();
    case.counts().access_bytes = 0.1 * L1_BANDWIDTH;
    case.set_traffic(0, 0.4 * L2_BANDWIDTH);
    case.set_traffic(1, 0.2 * L3_BANDWIDTH);
    case.set_memory_traffic(0.3);
    let row = case.row();
    let expected = [
        ("L2 bandwidth", 40.0),
        ("memory bandwidth", 30.0),
        ("L3 bandwidth", 20.0),
        ("L1 bandwidth", 10.0),
    ];
    assert_ceilings(&row, &expected);
    assert_close(row.value("speedup_left"), 1.0 / 0.4);
    assert_eq!(row.origin("speedup_left"), Origin::Simulated);
}

#[test]
fn a_loop_that_only_reads_has_the_read_bandwidth() {
    let mut case = Case::new();
    case.counts().caches[2].loaded_lines = 0.5 * MEMORY_READ_BANDWIDTH / LINE_BYTES;
    assert_ceilings(&case.row(), &[("memory read bandwidth", 50.0)]);
    // With 1.6 GB written beside the 6.4 GB read, both directions together take just as long.
    case.counts().non_temporal_bytes = 1.6e9;
    assert_ceilings(&case.row(), &[("memory bandwidth", 50.0)]);
}

#[test]
fn a_victim_cache_moves_each_line_twice() {
    let mut case = Case::new();
    case.set_traffic(1, 0.8 * L3_BANDWIDTH);
    assert_ceilings(&case.row(), &[("L3 bandwidth", 80.0)]);
    case.profile.simulation.as_mut().unwrap().caches[2].victim = true;
    assert_ceilings(&case.row(), &[("L3 bandwidth", 40.0)]);
}

#[test]
fn scalar_arithmetic_has_its_own_ceiling_but_could_use_four_lanes() {
    let mut case = Case::new();
    case.set_additions(Width::Scalar, 0.5 * ARITHMETIC_RATE);
    let row = case.row();
    assert_ceilings(&row, &[("scalar arithmetic", 50.0)]);
    assert_close(row.value("speedup_left"), 4.0 / 0.5);
}

#[test]
fn fmas_cannot_use_the_units_that_only_add() {
    let mut case = Case::new();
    // Two FMAs and two additions per cycle, on four lanes.
    let mut peak = case.machine.peaks[1].clone();
    (peak.mix, peak.flops_per_second) = (Mix::FmaAdd.into(), 6.0 * 4.0 * CLOCK);
    case.machine.peaks.push(peak);
    case.set_additions(Width::Bits256, CLOCK);
    assert_ceilings(&case.row(), &[("256-bit arithmetic", 25.0)]);
    case.set_additions(Width::Bits256, CLOCK).fmas = CLOCK;
    assert_ceilings(&case.row(), &[("256-bit arithmetic", 50.0)]);
}

#[test]
fn divisions_are_bound_by_the_divider() {
    let mut case = Case::new();
    case.set_additions(Width::Bits256, 0.8 * DIVISION_RATE).divisions = 0.8 * DIVISION_RATE;
    let row = case.row();
    assert_ceilings(&row, &[("256-bit division", 80.0), ("256-bit arithmetic", 10.0)]);
    assert_close(row.value("speedup_left"), 1.0 / 0.8);
}

#[test]
fn the_busier_of_the_load_and_store_ports_counts() {
    let mut case = Case::new();
    case.counts().loads = 0.3 * LOAD_RATE;
    for (stores, percent) in [(0.2, 30.0), (0.6, 60.0)] {
        case.counts().stores = stores * STORE_RATE;
        assert_ceilings(&case.row(), &[("load and store ports", percent)]);
    }
}

#[test]
fn a_chain_is_no_ceiling_for_a_loop_that_beats_it() {
    let mut case = Case::new();
    case.counts().chained_instructions = 1.29 * CHAIN_RATE;
    assert_ceilings(&case.row(), &[("a dependency chain", 129.0)]);
    case.counts().chained_instructions = 1.31 * CHAIN_RATE;
    assert_ceilings(&case.row(), &[]);
}

#[test]
fn ceilings_follow_the_cores_that_worked() {
    // Arithmetic scales perfectly. Memory gives 16 GB/s to one core, and 24 GB/s to two or more.
    for (threads, cores, memory) in
        [(&[1.0, 0.5][..], 1.5, 20e9), (&[1.0; 4], 4.0, 24e9), (&[1.0; 8], 4.0, 24e9)]
    {
        let mut case = Case::new();
        case.set_threads(threads);
        case.set_traffic(2, 0.5 * memory);
        case.set_additions(Width::Bits256, 0.2 * cores * ARITHMETIC_RATE);
        assert_ceilings(&case.row(), &[("memory bandwidth", 50.0), ("256-bit arithmetic", 20.0)]);
    }
}

#[test]
fn a_row_far_above_a_ceiling_has_no_speedup() {
    let mut case = Case::new();
    case.set_memory_traffic(1.29);
    assert_eq!(case.row().value("speedup_left"), Some(1.0));
    case.set_memory_traffic(1.31);
    assert!(case.row().reason_for("speedup_left").unwrap().contains("faster than a ceiling"));
}

#[test]
fn without_arithmetic_a_speedup_needs_a_quarter_of_a_bandwidth() {
    let mut case = Case::new();
    case.set_memory_traffic(0.251);
    assert_close(case.row().value("speedup_left"), 1.0 / 0.251);
    case.set_memory_traffic(0.249);
    assert!(case.row().reason_for("speedup_left").unwrap().contains("almost no floating-point"));
}

#[test]
fn a_missing_machine_or_memory_bandwidth_is_named() {
    let mut case = Case::new();
    case.set_memory_traffic(0.5);
    let without_machine = analyse(&case.profile, None);
    assert!(
        without_machine.loops[0].reason_for("speedup_left").unwrap().contains("no machine file")
    );
    case.machine.bandwidths.retain(|row| row.level != Level::Cache(3));
    assert_ceilings(&case.row(), &[("memory bandwidth", 50.0)]);
    case.machine.bandwidths.retain(|row| row.level != Level::Memory);
    assert!(case.row().reason_for("speedup_left").unwrap().contains("has no ceilings"));
}

#[test]
fn a_region_without_a_mix_is_given_the_fastest_one() {
    let mut case = Case::new();
    let figures = [("seconds", 2.0), ("flops_dp", 16e9), ("mem_bytes", 24e9)];
    case.profile.regions.push(Region {
        name: "(program)".into(),
        scope: stat::Scope::Program,
        figures: figures.map(|(name, it)| (name.into(), Figure::new(it, Origin::Exact))).into(),
        threads: vec![RegionThread { seconds: Some(2.0), load_bytes: None }],
    });
    let region = &case.report().regions[0];
    assert_ceilings(region, &[("memory bandwidth", 75.0), ("256-bit arithmetic", 25.0)]);
    assert_eq!(region.verdicts[0].kind, VerdictKind::MemoryBound);
}

#[test]
fn the_roofs_are_those_of_the_cores_that_ran() {
    let mut case = Case::new();
    case.set_threads(&[1.0; 4]);
    case.set_additions(Width::Scalar, CLOCK);
    let report = case.report();
    let ([roofs], memory) = (&report.roofs[..], OpenEnum::from(Level::Memory)) else { panic!() };
    assert_eq!((roofs.cores, roofs.peaks.len()), (4, 2));
    assert_close(roofs.peaks.get("DP peak").copied(), 128e9);
    assert_close(roofs.peaks.get("DP scalar").copied(), 32e9);
    assert_close(roofs.bandwidths.get(&memory).copied(), 24e9);
    assert_close(roofs.read_bandwidths.get(&memory).copied(), 19.2e9);
}

#[test]
fn narrow_loads_may_use_the_ports_for_integers_and_vectors_may_not() {
    let mut case = Case::new();
    let is_integer = |row: &&mut eaves_machine::Instruction| {
        row.operation == eaves_machine::Operation::IntegerLoad
    };
    case.machine.instructions.iter_mut().find(is_integer).unwrap().per_cycle = 3.0;
    case.counts().loads = 1.2 * LOAD_RATE;
    assert_ceilings(&case.row(), &[("load and store ports", 80.0)]);
    case.counts().vector_loads = 0.9 * LOAD_RATE;
    assert_ceilings(&case.row(), &[("load and store ports", 90.0)]);
}
