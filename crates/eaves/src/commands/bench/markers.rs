//! `eaves bench markers`: runs a marked program the way `eaves stat` would, and has it time itself.

use anyhow::ensure;
use eaves_count::{Library, Plan, Request, Source};
use eaves_launch::Program;

use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, Look, NA, NumberStyle, Table, Tone};

const REGION_COUNTS: [u32; 2] = [1, 10_000];

struct Case {
    name: &'static str,
    group: &'static str,
    source: Source,
    markers: bool,
    /// The program's word for the reads to compare with, and ours.
    bare: (&'static str, &'static str),
}

const CLOCK: (&str, &str) = ("clock", "clock_gettime");
const CASES: [Case; 5] = [
    Case { name: "without -m", group: "TIME", source: Source::Os, markers: false, bare: CLOCK },
    Case { name: "-g TIME", group: "TIME", source: Source::Os, markers: true, bare: CLOCK },
    Case {
        name: "-g OS",
        group: "OS",
        source: Source::Os,
        markers: true,
        bare: ("usage", "getrusage and two clocks"),
    },
    Case {
        name: "-g CPI (pmu)",
        group: "CPI",
        source: Source::Pmu,
        markers: true,
        bare: ("pmu", "counters and clock"),
    },
    Case {
        name: "-g FLOPS_DP (exact)",
        group: "FLOPS_DP",
        source: Source::Exact,
        markers: true,
        bare: ("clock", "clock_gettime, instrumented"),
    },
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Point {
    case: &'static str,
    regions: u32,
    /// Of one start and one stop.
    seconds: Option<f64>,
    bare: &'static str,
    /// Of two bare reads.
    bare_seconds: Option<f64>,
    ratio: Option<f64>,
    cause: Option<&'static str>,
    remedy: Option<&'static str>,
}

#[derive(serde::Serialize)]
struct Costs {
    points: Vec<Point>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    let points = CASES.iter().flat_map(|case| REGION_COUNTS.map(|regions| (case, regions)));
    output.write(&Costs {
        points: points.map(|(case, regions)| point(case, regions)).collect::<Result<_, _>>()?,
    })?;
    Ok(0)
}

fn point(case: &Case, regions: u32) -> anyhow::Result<Point> {
    let request =
        Request { source: Some(case.source), markers: case.markers, ..Request::default() };
    let plan = Plan::here(Library::new(&[]).load(case.group)?, request)?;
    let missing = plan.choices.iter().find_map(|choice| choice.source.err());
    let times = missing.is_none().then(|| time(&plan, case, regions)).transpose()?;
    Ok(Point {
        case: case.name,
        regions,
        seconds: times.map(|(pair, _)| pair),
        bare: case.bare.1,
        bare_seconds: times.map(|(_, bare)| bare),
        ratio: times.map(|(pair, bare)| pair / bare),
        cause: missing.map(|missing| &*missing.cause),
        remedy: missing.map(|missing| &*missing.remedy),
    })
}

fn time(plan: &Plan, case: &Case, regions: u32) -> anyhow::Result<(f64, f64)> {
    let directory = eaves_launch::scratch()?;
    let result = tempfile::NamedTempFile::new_in(directory.path())?;
    let command = [
        eaves_marker::cost_program()?.into(),
        regions.to_string().into(),
        case.bare.0.into(),
        result.path().into(),
    ];
    let status = eaves_count::measure(plan, &Program::find(&command)?, &mut ())?.exit.status();
    ensure!(status == 0, "the benchmark's program ended with status {status}");
    let (were_on, pair, bare): (u8, f64, f64) = serde_json::from_reader(result.as_file())?;
    ensure!(
        (were_on != 0) == case.markers,
        "the benchmark's markers did not reach eaves\n  fix: see `eaves doctor`"
    );
    Ok((pair * 1e-9, bare * 1e-9))
}

impl Report for Costs {
    fn text(&self, look: &Look) -> String {
        let shown = |value: Option<f64>, decimals| {
            value.map_or(NA.into(), |value| format!("{value:.decimals$}"))
        };
        let nanoseconds = |seconds: Option<f64>| shown(seconds.map(|seconds| seconds * 1e9), 1);
        let mut table = Table::new([
            Align::Left,
            Align::Right,
            Align::Right,
            Align::Right,
            Align::Right,
            Align::Left,
        ]);
        table.row(Tone::Faint, ["", "regions", "pair [ns]", "two reads [ns]", "ratio", "of"]);
        let mut notes = String::new();
        for point in &self.points {
            let regions = NumberStyle::whole("").format(point.regions.into());
            let times = [
                nanoseconds(point.seconds),
                nanoseconds(point.bare_seconds),
                shown(point.ratio, 2),
            ];
            table.row(
                Tone::Plain,
                [point.case.into(), regions].into_iter().chain(times).chain([point.bare.into()]),
            );
            if let (Some(cause), Some(remedy), 1) = (point.cause, point.remedy, point.regions) {
                notes += &(look.paragraph(Tone::Warning, "n/a: ", cause)
                    + &look.paragraph(Tone::Faint, "     fix: ", remedy));
            }
        }
        let method = "Medians of 31 alternating rounds. Regions are used in turn, and the pair includes its loop.";
        format!("{}\n{}{notes}", table.render(look), look.paragraph(Tone::Plain, "", method))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |point: &Point| {
            let numbers =
                [Some(point.regions.into()), point.seconds, point.bare_seconds, point.ratio];
            let numbers = numbers.map(|value| value.map_or(Cell::Empty, Cell::number));
            [Cell::text(point.case)]
                .into_iter()
                .chain(numbers)
                .chain([point.bare, point.cause.unwrap_or("")].map(Cell::text))
                .collect()
        };
        let header = ["case", "regions", "seconds", "bare_seconds", "ratio", "bare", "cause"]
            .map(Cell::text)
            .to_vec();
        [header].into_iter().chain(self.points.iter().map(row)).collect()
    }
}
