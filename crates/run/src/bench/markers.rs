//! `eaves bench markers`: runs a marked program as `eaves stat` would, and has it time its markers.

use anyhow::ensure;
use eaves_count::{Library, Plan, Request, Source};
use eaves_launch::Program;
use eaves_result::{MaybeProblem, Problem};
use schemars::JsonSchema;
use serde::Serialize;

const REGION_COUNTS: [u32; 2] = [1, 10_000];

/// One way to run `eaves stat`.
struct Case {
    name: &'static str,
    group: &'static str,
    source: Source,
    markers: bool,
    baseline: Baseline,
}

/// The reads that a marker cannot avoid, which it is compared with.
struct Baseline {
    /// The argument that selects them in the benchmark's program.
    argument: &'static str,
    description: &'static str,
}

const CLOCK: Baseline = Baseline { argument: "clock", description: "clock_gettime" };
const CASES: [Case; 5] = [
    Case { name: "without -m", group: "TIME", source: Source::Os, markers: false, baseline: CLOCK },
    Case { name: "-g TIME", group: "TIME", source: Source::Os, markers: true, baseline: CLOCK },
    Case {
        name: "-g OS",
        group: "OS",
        source: Source::Os,
        markers: true,
        baseline: Baseline { argument: "usage", description: "getrusage and two clocks" },
    },
    Case {
        name: "-g CPI (pmu)",
        group: "CPI",
        source: Source::Pmu,
        markers: true,
        baseline: Baseline { argument: "pmu", description: "counters and clock" },
    },
    Case {
        name: "-g FLOPS_DP (exact)",
        group: "FLOPS_DP",
        source: Source::Exact,
        markers: true,
        baseline: Baseline { argument: "clock", description: "clock_gettime, instrumented" },
    },
];

/// The overhead of markers with each source of counts.
#[derive(Serialize, JsonSchema)]
pub struct MarkerCosts {
    pub points: Vec<MarkerCost>,
}

/// The overhead of a pair of markers in one case.
#[derive(Serialize, JsonSchema)]
pub struct MarkerCost {
    /// The options of `eaves stat`.
    pub case: &'static str,
    /// The number of regions that the program uses in turn.
    pub regions: u32,
    /// The time of one start and one stop.
    pub seconds: Option<f64>,
    /// What a bare read, without a marker, reads.
    pub bare: &'static str,
    /// The time of two bare reads.
    pub bare_seconds: Option<f64>,
    /// `seconds` divided by `bare_seconds`.
    pub ratio: Option<f64>,
    #[serde(flatten)]
    pub problem: MaybeProblem,
}

#[derive(Clone, Copy)]
struct Times {
    pair_seconds: f64,
    bare_seconds: f64,
}

pub fn measure() -> anyhow::Result<MarkerCosts> {
    let points = CASES.iter().flat_map(|case| REGION_COUNTS.map(|regions| (case, regions)));
    let points = points.map(|(case, regions)| measure_case(case, regions));
    Ok(MarkerCosts { points: points.collect::<Result<_, _>>()? })
}

fn measure_case(case: &Case, regions: u32) -> anyhow::Result<MarkerCost> {
    let request =
        Request { source: Some(case.source), markers: case.markers, ..Request::default() };
    let plan = Plan::here(Library::new(&[]).load(case.group)?, request)?;
    let missing = plan.choices.iter().find_map(|choice| choice.source.err());
    let times = missing.is_none().then(|| time(&plan, case, regions)).transpose()?;
    Ok(MarkerCost {
        case: case.name,
        regions,
        seconds: times.map(|times| times.pair_seconds),
        bare: case.baseline.description,
        bare_seconds: times.map(|times| times.bare_seconds),
        ratio: times.map(|times| times.pair_seconds / times.bare_seconds),
        problem: missing.cloned().into(),
    })
}

fn time(plan: &Plan, case: &Case, regions: u32) -> anyhow::Result<Times> {
    let directory = eaves_launch::scratch()?;
    let result = tempfile::NamedTempFile::new_in(directory.path())?;
    let command = [
        eaves_marker::cost_program()?.into(),
        regions.to_string().into(),
        case.baseline.argument.into(),
        result.path().into(),
    ];
    let status = eaves_count::measure(plan, &Program::find(&command)?, &mut ())?.exit.status();
    ensure!(status == 0, "the benchmark's program ended with status {status}");
    let (were_on, pair_ns, bare_ns): (u8, f64, f64) = serde_json::from_reader(result.as_file())?;
    ensure!(
        (were_on != 0) == case.markers,
        Problem::new("the benchmark's markers did not reach eaves", "see `eaves doctor`")
    );
    Ok(Times { pair_seconds: pair_ns * 1e-9, bare_seconds: bare_ns * 1e-9 })
}
