//! Tests the verdicts that rest on ceilings, with real counts and with times that the test supplies.
//!
//! The times are those that `benchmarks/verdicts.py` gave on the machine in `zen3.toml`. This process
//! runs the programs as eaves would, so it can hold only one test.

#![cfg(target_arch = "x86_64")]

use std::collections::HashMap;
use std::process::Command;

use eaves_count::{Measurement, Plan, Request, Source};
use eaves_exact::{Caches, Settings};
use eaves_launch::Program;
use eaves_machine::MachineFile;
use eaves_profile::SampledTime;
use eaves_report::{Document, Row};
use eaves_result::{Figure, Level, OpenEnum, Origin};
use eaves_run::report::{Runs, SampledCode, build_profile};
use eaves_sample::{Location, Samples};
use eaves_testkit::{Built, compile, has_cpu_flag, in_repository, need_hardware, run};

/// Each example's name, a lower `ROUNDS` if it has one, and the milliseconds that `kernel` takes in the
/// example and in its repaired twin. A twin that its counts alone must clear gets the example's time.
const EXAMPLES: [(&str, Option<u32>, [f64; 2]); 11] = [
    ("chain", Some(15_000), [15.0, 1.1]),
    ("conflict", Some(200), [26.5; 2]),
    ("division-bound", Some(30_000), [11.5; 2]),
    ("imbalance", Some(30), [9.0; 2]),
    ("latency", None, [690.0, 150.0]),
    ("memory-bound", None, [320.0; 2]),
    ("remainder", Some(250_000), [6.5; 2]),
    ("scalar", Some(10_000), [13.0, 2.5]),
    ("strided", Some(15), [108.0; 2]),
    ("unoptimised", Some(10_000), [15.0; 2]),
    ("write-allocate", None, [290.0; 2]),
];
const SAMPLES: f64 = 1000.0;

fn machine() -> MachineFile {
    MachineFile::load(&in_repository("tests/programs/report/zen3.toml")).unwrap()
}

/// An instrumented run, and the test's assumptions about the native run.
struct Counted {
    program: Built,
    measurement: Measurement,
    /// The share of the time that each thread took.
    threads: &'static [f64],
}

impl Counted {
    fn new(source: &str, variant: &str, rounds: Option<u32>) -> Self {
        let source = in_repository(source);
        let rounds = rounds.map_or("-UROUNDS".into(), |rounds| format!("-DROUNDS={rounds}"));
        let flags =
            ["-O3", "-march=haswell", "-g", "-fopenmp", "-fPIE", "-pie", variant, &rounds, "-lm"];
        let program = compile("cc", source.to_str().unwrap(), &flags);
        let caches = Some(Caches::of_file(&machine()).unwrap());
        let engine = Settings { caches, skip_waiting: true, profile: true };
        let (groups, source) = (vec![eaves_run::report::group()], Some(Source::Exact));
        let plan = Plan::new(
            Request { groups, source, engine, ..Request::default() },
            eaves_count::pmu::probe,
        );
        let found = Program::find(&[program.path.clone().into()]).unwrap();
        let measurement = eaves_count::measure(&plan.unwrap(), &found, &mut ()).unwrap();
        Self { program, measurement, threads: &[1.0] }
    }

    /// Reports on the run, with samples that all lie in one file.
    fn analyse(&self, file: &str, times: HashMap<(Location, u32), SampledTime>) -> Document {
        let files = vec![file.into()];
        let busy_seconds = times.values().map(|time| time.wall_seconds).sum();
        let samples = Samples { files, times, busy_seconds, ..Samples::default() };
        let runs = Runs { command: Vec::new(), measurement: &self.measurement, topology: None };
        eaves_report::analyse(
            &build_profile(runs, SampledCode::replayed(&self.measurement, &Ok(samples)), false),
            Some(&machine()),
        )
    }

    fn report(&self, seconds: f64) -> Document {
        self.report_on(is_kernel, seconds)
    }

    /// Divides the time among the hot rows in proportion to their instructions. They must be in one file.
    fn report_on(&self, is_hot: fn(&&Row) -> bool, seconds: f64) -> Document {
        let untimed = self.analyse(self.program.path.to_str().unwrap(), HashMap::new());
        let hot = || untimed.loops.iter().filter(is_hot);
        let instructions = |row: &Row| row.value("instructions").unwrap();
        let (all, mut times) = (hot().map(instructions).sum::<f64>(), HashMap::new());
        for row in hot() {
            // In such a file, an instruction's offset equals its address.
            let location =
                Location::InFile { file: 0, offset: row.place.as_ref().unwrap().address };
            for (thread, share) in (0..).zip(self.threads) {
                let cpu_seconds = seconds * share * instructions(row) / all;
                let wall_seconds = cpu_seconds * self.threads.iter().copied().fold(0.0, f64::max);
                let samples = (SAMPLES * cpu_seconds / seconds) as u64;
                times
                    .insert((location, thread), SampledTime { samples, cpu_seconds, wall_seconds });
            }
        }
        self.analyse(&hot().next().unwrap().place.as_ref().unwrap().module, times)
    }
}

fn is_kernel(row: &&Row) -> bool {
    row.name == "kernel"
}

fn kernel(document: &Document) -> impl Iterator<Item = &Row> {
    document.loops.iter().filter(is_kernel)
}

fn kinds(document: &Document) -> Vec<&str> {
    // Without these conditions, the absence of a verdict would prove nothing.
    let hottest = kernel(document).next().unwrap();
    assert!(
        hottest.value("samples") >= Some(50.0) && hottest.ceilings[0].reached < 130.0,
        "{hottest:#?}"
    );
    kernel(document).flat_map(|row| &row.verdicts).map(|verdict| verdict.kind.name()).collect()
}

#[test]
fn reports_with_supplied_times() {
    need_hardware!(has_cpu_flag("avx2") && has_cpu_flag("fma"), "AVX2 and FMA");
    for (kind, rounds, times) in EXAMPLES {
        for (variant, seconds) in
            ["-DFLAWED", "-DREPAIRED"].into_iter().zip(times.map(|it| it / 1e3))
        {
            let mut counted = Counted::new(&format!("examples/verdicts/{kind}.c"), variant, rounds);
            if kind == "imbalance" {
                counted.threads = &[0.25, 0.75];
            }
            let report = counted.report(seconds);
            let found = kinds(&report);
            assert_eq!(found.contains(&kind), variant == "-DFLAWED", "{kind} {variant}: {found:?}");
            match (kind, variant) {
                ("chain", "-DFLAWED") => assert_eq!(found, ["chain"]),
                ("strided", "-DREPAIRED") => assert_eq!(kinds(&counted.report(0.007)), [""; 0]),
                ("latency", "-DREPAIRED") => a_region_has_the_ceiling_of_its_loop(counted, seconds),
                ("memory-bound", "-DFLAWED") => {
                    assert_eq!(kinds(&counted.report(0.45)), ["memory-limited"]);
                }
                ("write-allocate", "-DFLAWED") => {
                    hardware_traffic_stands_beside_the_simulated(counted)
                }
                _ => {}
            }
        }
    }
    a_stencil_that_walks_down_columns_is_strided();
    a_mathematical_function_is_not_told_to_inline();
}

/// Its 2 million iterations each wait about 25 ns.
fn a_stencil_that_walks_down_columns_is_strided() {
    let report = Counted::new("tests/programs/report/columns.c", "-O2", None).report(0.05);
    assert_eq!(kinds(&report), ["strided"]);
    assert!(report.loops[0].verdicts[0].text.contains("to another page"));
}

/// A call takes about 4 ns.
fn a_mathematical_function_is_not_told_to_inline() {
    let in_libm = |row: &&Row| row.place.as_ref().is_some_and(|it| it.module.contains("/libm"));
    let counted = Counted::new("tests/programs/report/calls.c", "-O2", None);
    let report = counted.report_on(in_libm, 0.004);
    assert!(report.loops[0].verdicts.iter().any(|it| it.text.contains("libmvec")), "{report:#?}");
}

impl Counted {
    fn set(&mut self, name: &str, value: f64, source: Source) {
        let column = self.measurement.columns.iter().position(|it| it.name == name).unwrap();
        self.measurement.columns[column].source = Some(source);
        self.measurement.regions[0].total[column] = Figure::new(value, Origin::Measured);
    }
}

/// The loop only reads, 80 of the run's 81 passes.
fn a_region_has_the_ceiling_of_its_loop(mut counted: Counted, seconds: f64) {
    counted.set("seconds", seconds, Source::Os);
    let report = counted.report(seconds);
    let [region, own] = [&report.regions[0], &report.loops[0]].map(|row| &row.ceilings[0]);
    assert_eq!([&region.name, &own.name], ["memory read bandwidth"; 2]);
    let (roofs, memory) = (&report.roofs[0], OpenEnum::from(Level::Memory));
    assert!(own.is_read_bandwidth() && roofs.read_bandwidths[&memory] < roofs.bandwidths[&memory]);
    assert!((region.reached / own.reached - 1.0).abs() < 0.1, "{region:?} {own:?}");
}

fn hardware_traffic_stands_beside_the_simulated(mut counted: Counted) {
    counted.set("mem_bytes", 9.87e9, Source::Pmu);
    let mut json = serde_json::to_value(counted.report(0.29)).unwrap();
    json["schema"] = 1.into();
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("saved.json"), json.to_string()).unwrap();
    let mut eaves = Command::new(env!("CARGO_BIN_EXE_eaves"));
    let text = run(eaves.current_dir(&dir).args(["report", "-o", "a.html", "saved.json"]))
        .succeeded()
        .stdout;
    // 8 rounds of 24 bytes and one of 32, for each of 2²⁵ elements, less what stays in the caches.
    assert!(
        text.contains("memory 9.87 GB measured, 7.5")
            || text.contains("memory 9.87 GB measured, 7.4"),
        "{text}"
    );
    let page = std::fs::read_to_string(dir.path().join("a.html")).unwrap();
    assert!(page.contains("measured_mem_bytes") && page.contains("9.87 GB"));
}
