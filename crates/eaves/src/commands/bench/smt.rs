//! `eaves bench smt`.

use eaves_bench::smt::{self, Contention, Kind as Work, Pairing};
use eaves_bench::{Budget, Host};
use eaves_text::counted;

use super::study::{Study, StudyArgs, ending, select};
use crate::UsageError;
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::machine_words::size;
use crate::render::{Cell, Look, Tone, header, progress_bar};

/// A pairing whose rounds differ by more is unsteady.
const MOST_SPREAD: f64 = 0.1;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  eaves bench smt            finds the siblings, and measures the first two
  eaves bench smt -C 0,1     measures these two, siblings or not")]
pub struct Args {
    /// The CPUs to search for siblings. Exactly two are measured in any case [default: all]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    study: StudyArgs,
}

#[derive(serde::Serialize)]
struct Sharing {
    pairs_tried: usize,
    /// Those that behave as siblings, those that the kernel calls so, and the slowest of the rest.
    pairs: Vec<Pair>,
    /// Where the points were measured. `None`, with no points, if no siblings were found.
    cpus: Option<[u32; 2]>,
    bytes: Option<u64>,
    points: Vec<Pairing>,
    warnings: Vec<String>,
}

#[derive(serde::Serialize)]
struct Pair {
    #[serde(flatten)]
    measured: Contention,
    kernel_calls_siblings: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    const STEPS: usize = 1000;
    let host = Host::here()?;
    let cpus = select(&host, args.cpus.as_deref().unwrap_or("N"))?;
    if cpus.len() < 2 {
        return Err(UsageError(format!(
            "smt needs two CPUs or more, and has only CPU {}",
            cpus[0]
        ))
        .into());
    }
    let outputs = args.study.open()?;
    let core = |cpu| host.machine.cpu(cpu).and_then(|cpu| cpu.core);
    let claimed = |a, b| core(a).is_some() && core(a) == core(b);
    let bar = progress_bar("looking for siblings", cpus.len());
    let mut tried = smt::find_siblings(&cpus, claimed, |pair| {
        bar.set_position(cpus.iter().position(|&cpu| cpu == pair[0]).unwrap_or(0) as u64);
        smt::contention(&host, pair)
    })?;
    drop(bar);

    let pairs_tried = tried.len();
    let slowest =
        tried.iter().filter(|pair| !pair.are_siblings).map(|pair| pair.speed).reduce(f64::min);
    tried.retain(|pair| {
        pair.are_siblings || claimed(pair.cpus[0], pair.cpus[1]) || Some(pair.speed) == slowest
    });
    let pair = |measured: Contention| Pair {
        kernel_calls_siblings: claimed(measured.cpus[0], measured.cpus[1]),
        measured,
    };
    let pairs: Vec<Pair> = tried.into_iter().map(pair).collect();
    let found = pairs.iter().find(|pair| pair.measured.are_siblings).map(|pair| pair.measured.cpus);
    let chosen = found.or(<[u32; 2]>::try_from(&cpus[..]).ok().filter(|_| args.cpus.is_some()));

    let (seconds, bar) =
        (args.study.budget(Budget::USUAL).most_seconds, progress_bar("kinds of work", STEPS));
    let progress = |done: f64| bar.set_position((done * STEPS as f64) as u64);
    let points = chosen
        .map(|cpus| smt::matrix(&host, cpus, seconds, &progress))
        .transpose()?
        .unwrap_or_default();
    drop(bar);
    let unsteady = points.iter().filter(|point| point.spread > MOST_SPREAD).count();
    let warnings = [
        (found.is_none() && chosen.is_some()).then(|| "these CPUs are not siblings, so the figures are those of two cores".into()),
        (host.machine.processor.is_virtual == Some(true))
            .then(|| "a hypervisor that does not pin its vCPUs can move them at any time, and give their siblings to other guests".into()),
        (unsteady > 0).then(|| format!("{unsteady} of {} pairings vary by over 10% between rounds; --csv shows which", points.len())),
    ];
    let bytes = chosen.map(|cpus| smt::working_set(&host, cpus)).transpose()?;
    outputs.write(&Sharing {
        pairs_tried,
        pairs,
        cpus: chosen,
        bytes,
        points,
        warnings: warnings.into_iter().flatten().collect(),
    })
}

impl Study for Sharing {
    fn charts(&self) -> Vec<Chart> {
        let names: Vec<String> = Work::ALL.map(|kind| kind.name().into()).into();
        let chart = |title: &str, unit, of: fn(&Pairing) -> f64| {
            let cells = self
                .points
                .chunks(names.len())
                .map(|row| row.iter().map(|point| Some(of(point))).collect())
                .collect();
            let matrix = Matrix {
                unit,
                legend: "the row's work, beside the column's",
                rows: names.clone(),
                columns: names.clone(),
                cells,
            };
            Chart { title: title.into(), kind: Kind::Matrix(matrix) }
        };
        let charts = self.cpus.map(|_| {
            [
                chart("Throughput, against running alone", "%", |point| 100.0 * point.speed),
                chart("99th percentile of a piece of work, against running alone", "%", |point| {
                    100.0 * point.tail_seconds / point.tail_alone_seconds
                }),
            ]
        });
        charts.into_iter().flatten().collect()
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for Sharing {
    fn text(&self, look: &Look) -> String {
        let line = |label, measured, claimed| {
            let pairs = self.pairs.iter().filter(|pair| {
                (pair.measured.are_siblings, pair.kernel_calls_siblings) == (measured, claimed)
            });
            let words = |Pair { measured: Contention { cpus: [a, b], speed, .. }, .. }: &Pair| {
                format!("{a},{b} ({:.0}%)", 100.0 * speed)
            };
            let pairs: Vec<String> = pairs.map(words).collect();
            if pairs.is_empty() {
                String::new()
            } else {
                look.paragraph(Tone::Plain, label, &pairs.join("  "))
            }
        };
        let title = format!(
            "Integer throughput beside a busy CPU, in {}",
            counted(self.pairs_tried, "pair")
        );
        let measured = match self.cpus {
            Some([a, b]) => format!(
                "\nMeasured on CPU {a} beside CPU {b}, with arrays of {}.\n",
                size(self.bytes)
            ),
            None => {
                "\n".to_owned()
                    + &look.paragraph(
                        Tone::Warning,
                        "n/a: ",
                        "how siblings slow each other, as no two of these CPUs share a core",
                    )
                    + &look.paragraph(
                        Tone::Faint,
                        "     fix: ",
                        "turn SMT on, or measure two cores all the same with -C A,B",
                    )
            }
        };
        [
            look.paint(Tone::Heading, &title) + "\n",
            line("  siblings                   ", true, true),
            line("  hidden siblings            ", true, false),
            line("  siblings in name only      ", false, true),
            line("  slowest of separate cores  ", false, false),
            measured,
            ending(&self.charts(), &self.warnings, look),
        ]
        .concat()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |record, cpus: [u32; 2], words: [&str; 2], speed: f64, rest: [Cell; 3]| {
            [
                &[Cell::text(record)][..],
                &cpus.map(Cell::number),
                &words.map(Cell::text),
                &[Cell::number(speed)],
                &rest,
            ]
            .concat()
        };
        let pairs = self.pairs.iter().map(|Pair { measured, .. }| {
            let record = if measured.are_siblings { "siblings" } else { "separate" };
            row(record, measured.cpus, ["integer"; 2], measured.speed, [const { Cell::Empty }; 3])
        });
        let points = self.points.iter().zip(self.cpus.iter().cycle()).map(|(point, &cpus)| {
            let rest =
                [point.spread, point.tail_seconds, point.tail_alone_seconds].map(Cell::number);
            row("pairing", cpus, [point.kind.name(), point.beside.name()], point.speed, rest)
        });
        [header("record cpu other_cpu kind beside speed spread tail_seconds tail_alone_seconds")]
            .into_iter()
            .chain(pairs)
            .chain(points)
            .collect()
    }
}
