use proptest::prelude::*;

use crate::{Level, MachineFile, Precision};

const EXAMPLE: &str = include_str!("../../../tests/data/machine-schema-1.toml");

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
    let shouted = EXAMPLE.to_uppercase().replace("TRUE", "true").replace("FALSE", "false");
    let (loud, quiet) = (MachineFile::parse("", &shouted).unwrap(), example());
    assert_eq!(
        (loud.caches, loud.peaks, loud.bandwidths),
        (quiet.caches, quiet.peaks, quiet.bandwidths)
    );
}

#[test]
fn roofs_take_the_best_row_and_never_extrapolate() {
    let machine = example();
    assert_eq!(machine.best_peak(Precision::Double, None).unwrap().mix, "fma+add");
    assert_eq!(machine.peak_roof(Precision::Double, 2), Some(120e9));
    assert_eq!(machine.peak_roof(Precision::Single, 1), None);
    let memory = [1, 2, 4, 8, 9].map(|cores| machine.bandwidth_roof(Level::Memory, cores));
    assert_eq!(memory, [Some(15e9), Some(30e9), Some(50e9), Some(50e9), None]);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (right, wrong, line, problem) in [
        ("schema = 1", "schema = 2\nnew = 1", 2, "schema 1, not 2"),
        ("\"2.5 GHz\"\n", "2.5\n", 6, "such as \"2.3 GHz\""),
        ("\"17.5 MiB\"", "\"17.5\"", 10, "size with its unit"),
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
