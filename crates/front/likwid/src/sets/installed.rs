//! Tests every group file of an installed LIKWID: it parses, its formulas evaluate as in Python,
//! and its events resolve on a synthetic `/sys` of its processor.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_pmu::{Hardware, Tables};
use eaves_testkit::pmu_tree::{PmuTree, UNCORE_FORMAT};
use eaves_testkit::{in_repository, need_software, need_tool, run};

use super::tests::{Permissive, hardware};
use super::{Constants, Counter, EventSet, Source};

const GROUPS: &str = "/usr/share/likwid/perfgroups";
/// Each of LIKWID's directories, with eaves's event table for the same processor.
const TABLES: [(&str, &str); 20] = [
    ("sandybridge", "sandybridge"),
    ("sandybridgeEP", "sandybridge-ep"),
    ("ivybridge", "ivybridge"),
    ("ivybridgeEP", "ivybridge-ep"),
    ("haswell", "haswell"),
    ("haswellEP", "haswell-ep"),
    ("broadwell", "broadwell"),
    ("broadwellD", "broadwell"),
    ("broadwellEP", "broadwell-ep"),
    ("skylake", "skylake"),
    ("skylakeX", "skylake-sp"),
    ("CLX", "cascadelake"),
    ("ICL", "icelake"),
    ("TGL", "icelake"),
    ("RKL", "icelake"),
    ("ICX", "icelake-sp"),
    ("zen2", "zen2-epyc"),
    ("zen3", "zen3-epyc"),
    ("arm8_n1", "neoverse-n1"),
    ("arm64fx", "a64fx"),
];

fn entries(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// All the groups, by `ARCHITECTURE/NAME`.
fn groups() -> BTreeMap<String, EventSet> {
    let read = |path: PathBuf| {
        let name = path.strip_prefix(GROUPS).unwrap().with_extension("").display().to_string();
        let set = EventSet::of_file(&name, &name, &eaves_text::read(&path).unwrap());
        (name, set.unwrap_or_else(|mistake| panic!("{mistake}")))
    };
    entries(Path::new(GROUPS)).iter().flat_map(|directory| entries(directory)).map(read).collect()
}

#[test]
fn every_formula_has_the_value_that_python_gives_it() {
    need_software!(Path::new(GROUPS).is_dir(), "likwid");
    need_tool!("python3");
    let script = in_repository("tests/programs/likwid/evaluate_groups.py");
    let expected = run(Command::new("python3").arg(script).arg(GROUPS)).succeeded().stdout_json();
    let (groups, mut compared) = (groups(), 0);
    assert_eq!(groups.len(), expected.as_object().unwrap().len());
    let [time, clock, sockets, numa_domains] = [1.5, 2.5e9, 2.0, 8.0].map(Some);
    for (name, set) in &groups {
        let counts: Vec<_> =
            (0..set.counters.len()).map(|n| Some((1009 + 37 * n * n) as f64)).collect();
        let values = set.evaluate(&counts, &Constants { time, clock, sockets, numa_domains });
        let expected: Vec<(String, Option<f64>)> =
            serde_json::from_value(expected[name].clone()).unwrap();
        assert_eq!(values.len(), expected.len(), "{name}");
        for ((metric, value), (label, expected)) in set.metrics.iter().zip(values).zip(expected) {
            assert_eq!((&metric.name, value), (&label, expected), "{name}");
            compared += 1;
        }
    }
    let undefined = groups.iter().filter(|(_, set)| !set.undefined.is_empty());
    let five = [
        "ivybridgeEP/UNCORECLOCK",
        "phi/VECTOR2",
        "power8/CPISTACK1",
        "zen3/L2CACHE",
        "zen3/L3CACHE",
    ];
    assert_eq!(undefined.map(|(name, _)| name).collect::<Vec<_>>(), five);
    assert!(groups["zen3/L2CACHE"].undefined[0].to_string().contains("is not in the EVENTSET"));
    println!("{} files, {compared} formulas", groups.len());
}

fn machine(table: &str) -> PmuTree {
    let own = Tables::new(&[]).unwrap().get(table).unwrap();
    let cpu = own.example().unwrap().identity;
    let tree = PmuTree::for_table(table, &cpu.vendor, [cpu.family, cpu.model, cpu.stepping], None);
    tree.pmu("msr", 9, "event=config:0-63");
    let with_filter = format!("{UNCORE_FORMAT} filter_state=config1:17-22");
    tree.unit("uncore_cbox_0", &with_filter);
    for (pmu, alias, terms) in [
        ("msr", "aperf", "event=0x01"),
        ("msr", "mperf", "event=0x02"),
        ("msr", "pperf", "event=0x03"),
        ("power", "energy-gpu", "event=0x04"),
        ("power", "energy-psys", "event=0x05"),
    ] {
        tree.alias(pmu, alias, terms, None);
    }
    if table.starts_with("icelake") { tree.with_top_down("cpu") } else { tree }
}

/// Whether hardware counters alone can count the event.
fn resolves(counter: &Counter, hardware: &Hardware) -> bool {
    let set = EventSet { counters: vec![counter.clone()], ..EventSet::default() };
    let source = set.translate_for(hardware, &Permissive).sources.remove(0);
    match &source {
        Source::Event(_) | Source::EmptyBox => true,
        Source::Quantities(_) => source.figures().iter().all(|it| {
            eaves_count::Quantity::named(it).is_some_and(|it| it.has_events_on(hardware))
        }),
        Source::Absent(_) | Source::Unknown(_) => false,
    }
}

/// The table in the docs is this test's result.
#[cfg(target_arch = "x86_64")]
#[test]
fn the_published_share_of_events_resolves() {
    need_software!(Path::new(GROUPS).is_dir(), "likwid");
    let (groups, mut rows) = (groups(), String::new());
    for (architecture, table) in TABLES {
        let tree = machine(table);
        let hardware = hardware(&tree);
        let own = groups.iter().filter(|(name, _)| name.starts_with(&format!("{architecture}/")));
        let counters = own.flat_map(|(_, set)| &set.counters).filter(|it| it.event != "MERGE");
        let mut seen = BTreeSet::new();
        // The first map has the core events and the second the others, each by name.
        let mut resolved: [BTreeMap<&str, bool>; 2] = Default::default();
        for counter in counters {
            let kind: String =
                counter.counter.chars().take_while(char::is_ascii_alphabetic).collect();
            let is_of_core = ["PMC", "FIXC", "TMA"].contains(&kind.as_str());
            if seen.insert((&counter.event, kind, &counter.counter[counter.register().len()..])) {
                let all = resolved[usize::from(!is_of_core)].entry(&counter.event).or_insert(true);
                *all &= resolves(counter, &hardware);
            }
        }
        let [core, other] = resolved.each_ref().map(|names| {
            format!("{} of {}", names.values().filter(|&&it| it).count(), names.len())
        });
        rows += &format!("| `{architecture}` | {core} | {other} |\n");
        let lost = resolved.map(|names| {
            Vec::from_iter(
                names.into_iter().filter_map(|(name, resolves)| (!resolves).then_some(name)),
            )
        });
        println!("{architecture} lacks {lost:?}");
    }
    let published = std::fs::read_to_string(in_repository("docs/figures.md")).unwrap();
    assert!(published.contains(&rows), "docs/figures.md must have:\n{rows}");
}
