//! Tests the reading and writing of machine files, and the fit of transfer costs.

mod roofline;

use eaves_result::{Isa, Level, OpenEnum, Precision, Width};
use proptest::prelude::*;

use crate::{IsaName, Kernel, MachineFile, Mix, Rate, Roofline};

const EXAMPLE: &str = include_str!("../../../../../tests/data/machine-schema-1.toml");

fn example() -> MachineFile {
    MachineFile::parse("example", EXAMPLE).unwrap()
}

#[test]
fn figures_are_read_in_base_units() {
    let machine = example();
    assert_eq!(machine.clock_hertz, 2.5e9);
    assert_eq!((machine.caches[1].bytes, machine.caches[1].ways), (35 << 19, None));
    assert!((machine.latencies[0].seconds - 80e-9).abs() < 1e-20);
}

#[test]
fn letter_case_does_not_matter() {
    let upper_case = EXAMPLE.to_uppercase().replace("TRUE", "true").replace("FALSE", "false");
    let (upper, lower) = (MachineFile::parse("", &upper_case).unwrap(), example());
    assert_eq!(
        (upper.caches, upper.peaks, upper.bandwidths),
        (lower.caches, lower.peaks, lower.bandwidths)
    );
}

#[test]
fn roofs_take_the_best_row_and_never_extrapolate() {
    let machine = example();
    let roofline = Roofline::new(&machine);
    let mixed = machine.peaks.iter().find(|peak| peak.mix == Mix::FmaAdd).unwrap();
    assert_eq!(roofline.measured_peak(Precision::Double, 1), Some(mixed.flops_per_second));
    assert_eq!(roofline.measured_peak(Precision::Double, 2), Some(120e9));
    assert_eq!(roofline.measured_peak(Precision::Single, 1), None);
    let memory = [1, 2, 4, 8, 9].map(|cores| roofline.measured_bandwidth(Level::Memory, cores));
    assert_eq!(memory, [Some(15e9), Some(30e9), Some(50e9), Some(50e9), None]);
}

#[test]
fn unknown_names_are_kept_as_they_are_spelt() {
    let mut machine = example();
    assert_eq!(machine.peaks[0].isa, IsaName::Known(Isa::Avx2));
    machine.peaks[0].isa = IsaName::Other("avx-512".into());
    machine.peaks[0].mix = OpenEnum::Unknown("fma+mul".into());
    machine.instructions[0].operation = OpenEnum::Unknown("gather".into());
    machine.bandwidths[0].kernel = OpenEnum::Unknown("copy-nt".into());
    assert_eq!(MachineFile::parse("", &machine.to_toml()), Ok(machine));
}

#[test]
fn the_width_of_an_unknown_isa_follows_from_its_name() {
    let width = |name| example().vector_width(&IsaName::new(name));
    assert_eq!(
        ["sse4.2", "avx-512", "rvv"].map(width),
        [Some(Width::Bits128), Some(Width::Bits512), None]
    );
}

#[test]
fn the_width_of_a_kerncraft_file_follows_from_its_peak() {
    let machine = MachineFile::parse("", KERNCRAFT).unwrap();
    assert_eq!(machine.vector_width(&IsaName::Any), Some(Width::Bits256));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (right, wrong, line, problem) in [
        ("schema = 1", "schema = 2\nnew = 1", 2, "schema 1, not 2"),
        ("\"2.5 GHz\"\n", "2.5\n", 6, "such as \"2.3 GHz\""),
        ("\"17.5 MiB\"", "\"17.5\"", 10, "size with its unit"),
        ("numa_nodes = 1", "numa_nodes = 9", 7, "than cores"),
        ("\"15 GB/s\"", "\"9 GB/s\"", 23, "cannot be lower"),
        ("level = 2", "level = 3", 10, "expected 2"),
        ("ways = 8", "wayz = 8", 9, "unknown field `wayz`"),
        ("ways = 8", "ways = 0", 9, "from 1 to"),
        ("mix = \"fma\"", "mix = \"fma+add\"", 14, "earlier row"),
        ("cores = 8, rate = \"400", "cores = 9, rate = \"400", 15, "more than the topology's 8"),
        ("per_cycle = 2", "per_cycle = nan", 18, "above 0"),
        ("\"L1\"", "\"L3\"", 21, "no cache L3"),
        ("\"12 GB/s\"", "\"0 GB/s\"", 22, "above zero"),
    ] {
        let mistake = MachineFile::parse("", &EXAMPLE.replacen(right, wrong, 1)).unwrap_err();
        assert!(mistake.line == line && mistake.problem.contains(problem), "{wrong}: {mistake}");
    }
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn what_is_written_is_read_back(name in "(?s).{0,20}") {
        let machine = MachineFile { notes: vec![name.clone()], name, ..example() };
        prop_assert_eq!(MachineFile::parse("", &machine.to_toml()), Ok(machine));
    }

    #[test]
    fn a_damaged_file_is_refused_or_has_only_positive_roofs(
        at in 0..EXAMPLE.len() - 3, cut in 0usize..3, junk in "[-0-9\"{},=a \n]{0,3}",
    ) {
        let text = format!("{}{junk}{}", &EXAMPLE[..at], &EXAMPLE[at + cut..]);
        match MachineFile::parse("", &text) {
            Ok(machine) => prop_assert!(machine.bandwidths.iter().all(|row| row.traffic() > 0.0)),
            Err(mistake) => prop_assert!(mistake.line <= text.lines().count() + 1),
        }
    }
}

const KERNCRAFT: &str = include_str!("../../../../../tests/data/kerncraft-machine.yml");

#[test]
fn every_bundled_file_is_read_and_written_back() {
    for name in crate::bundled_names() {
        let machine = MachineFile::load(name.as_ref()).unwrap();
        assert_eq!(
            MachineFile::parse("", &machine.to_toml()).unwrap().to_toml(),
            machine.to_toml(),
            "{name}"
        );
        assert!(machine.target.is_some() && machine.transfers.len() >= 3, "{name}");
    }
    let unknown = MachineFile::load("haswell".as_ref()).unwrap_err().to_string();
    assert!(unknown.contains("did you mean haswell-ep-2695v3?"), "{unknown}");
}

#[test]
fn a_kerncraft_file_is_read() {
    let machine = crate::kerncraft::parse("", KERNCRAFT).unwrap();
    let caches: Vec<_> =
        machine.caches.iter().map(|it| (it.bytes >> 10, it.victim, it.write_allocate)).collect();
    assert_eq!(
        caches,
        [(32, Some(false), Some(true)), (1024, Some(false), None), (8192, Some(true), None)]
    );
    assert!(machine.transfers[0].overlaps && machine.transfers[2].duplex);
    assert_eq!(
        (machine.transfers[3].rate, machine.transfers[3].load_cycles),
        (Some(Rate::Saturated), 1.5)
    );
    // A node has two cores, and a copy moves three lines for the two that it counts.
    assert_eq!(Roofline::new(&machine).saturated_bandwidth(0.3), Some(15e9));
    assert_eq!(Roofline::new(&machine).saturated_bandwidth(0.0), Some(18e9));
    assert_eq!(machine.target.unwrap().cpu, "skylake");

    let memory_link = |kind: &str| {
        let text = KERNCRAFT.replace("bandwidth, half-duplex", &format!("bandwidth, {kind}"));
        crate::kerncraft::parse("", &text).ok().map(|it| it.transfers[3].duplex)
    };
    assert_eq!(
        ["half-duplex", "full-duplex", "full"].map(memory_link),
        [Some(false), Some(true), None]
    );

    let mistake =
        crate::kerncraft::parse("", &KERNCRAFT.replace("64 B/cy", "INFORMATION_REQUIRED"))
            .unwrap_err();
    assert!(mistake.line == 24 && mistake.problem.contains("expected a rate"), "{mistake}");
}

#[test]
fn the_fit_finds_the_costs_that_made_the_bandwidths() {
    // Cycles for a line of each array: 1 in L1, plus 2 a load and 3 a write-back, plus 5 a line.
    let kernels = [
        (Kernel::Load, 1.0, [1.0, 3.0, 8.0]),
        (Kernel::Copy, 2.0, [1.0, 8.0, 23.0]),
        (Kernel::Triad, 4.0, [1.0, 12.0, 37.0]),
    ];
    let mut machine = example();
    let (levels, row) = (machine.levels().collect::<Vec<_>>(), machine.bandwidths[0].clone());
    machine.bandwidths.clear();
    for (kernel, lines, cycles) in kernels {
        machine.bandwidths.extend(levels.iter().zip(cycles).map(|(&level, cycles)| {
            crate::Bandwidth {
                level,
                kernel: kernel.into(),
                bytes_per_second: lines * 64.0 * 2.5e9 / cycles,
                ..row.clone()
            }
        }));
    }
    let costs: Vec<_> = machine
        .fitted_transfers(false)
        .iter()
        .map(|it| format!("{:.2} {:.2} {}", it.load_cycles, it.store_cycles, it.duplex))
        .collect();
    assert_eq!(costs, ["0.00 0.00 false", "2.00 3.00 false", "5.00 5.00 false"]);
}

#[test]
fn power_follows_the_formula() {
    let line = "power = { base = [10, 1, 2], core = [1, 0.5, 0.25], alpha = 0.5, min_clock = \"1 GHz\", max_clock = \"3 GHz\" }";
    let parse = |line: &str| MachineFile::parse("", &format!("{EXAMPLE}{line}"));
    // 10 + 2 + 8, and 4 × (1 + (1 + 1) × √0.25).
    assert_eq!(parse(line).unwrap().power.unwrap().watts(4, 2e9, 0.25), 28.0);
    assert!(
        parse(&line.replace("3 GHz", "0.5 GHz")).unwrap_err().problem.contains("must not exceed")
    );
    assert!(parse(&line.replace("10, ", "")).unwrap_err().problem.contains("three numbers"));
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn a_damaged_kerncraft_file_is_refused_or_usable(at in 0..KERNCRAFT.len() - 3, cut in 0usize..3, junk in "[-0-9&*\\[\\]{},: \n]{0,3}") {
        let text = format!("{}{junk}{}", &KERNCRAFT[..at], &KERNCRAFT[at + cut..]);
        match crate::kerncraft::parse("", &text) {
            Ok(machine) => prop_assert!(machine.caches.iter().all(|it| it.bytes > 0 && it.cores > 0)),
            Err(mistake) => prop_assert!(mistake.line <= text.lines().count() + 1),
        }
    }
}
