//! The result of `eaves bench KERNEL`, as JSON, CSV and charts.

use eaves_bench::throughput::{Point, Rates};
use eaves_bench::{Capacity, Host, Quality, series};
use eaves_kernel::{Kernel, Work};
use eaves_text::counted;
use serde::Serialize;

use super::{Args, Mode};
use crate::commands::bench::study::{Study, cache_marks, disturbance_warning, flags};
use crate::output::Report;
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::machine_words::{cpu_list, size};
use crate::render::{Cell, Look, header, optional};

#[derive(Serialize)]
pub struct Throughput {
    pub source: String,
    pub per_iteration: Work,
    pub points: Vec<Row>,
    /// Of a sweep: what its threads can keep in each cache, going by the claimed sizes.
    capacities: Vec<Capacity>,
    /// Of `--scale`, for each mode.
    pub saturation: Vec<Saturation>,
    warnings: Vec<String>,
    #[serde(skip)]
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Points,
    Sweep,
    Scale,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub point: Point,
    pub mode: Mode,
    /// The loop of the first workgroup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asm: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Saturation {
    pub mode: Mode,
    /// `None` if throughput still rises at the last count.
    pub threads: Option<usize>,
}

impl Throughput {
    pub(super) fn new(
        args: &Args,
        kernel: &Kernel,
        host: &Host,
        points: Vec<(Mode, Point)>,
    ) -> Self {
        let shape = if args.sweep {
            Shape::Sweep
        } else if args.scale {
            Shape::Scale
        } else {
            Shape::Points
        };
        let row = |(mode, point): (Mode, Point)| Row {
            asm: args.code.asm.then(|| point.groups[0].listing.clone()),
            point,
            mode,
        };
        let points: Vec<Row> = points.into_iter().map(row).collect();
        let saturation = points
            .chunk_by(|a, b| a.mode == b.mode)
            .filter(|rows| shape == Shape::Scale && rows.len() > 1)
            .map(|rows| {
                let curve: Vec<_> = rows
                    .iter()
                    .map(|row| (row.point.rates.threads, row.point.rates.bytes_per_second))
                    .collect();
                Saturation { mode: rows[0].mode, threads: series::saturation(&curve) }
            });
        let mut warnings =
            disturbance_warning(points.iter().map(|row| &row.point.quality.disturbed));
        for caveat in points.iter().flat_map(|row| &row.point.caveats).map(ToString::to_string) {
            warnings.extend((!warnings.contains(&caveat)).then_some(caveat));
        }
        Self {
            source: kernel.source.clone(),
            per_iteration: kernel.work(),
            capacities: if shape == Shape::Sweep {
                host.capacities(&points[0].point.groups[0].cpus)
            } else {
                Vec::new()
            },
            saturation: saturation.collect(),
            warnings,
            shape,
            points,
        }
    }

    /// FLOP/s are the headline where there is more than one for each byte.
    pub fn is_compute(&self) -> bool {
        self.per_iteration.flops > self.per_iteration.bytes
    }

    pub fn has_modes(&self) -> bool {
        self.points.iter().any(|row| row.mode != Mode::Split)
    }

    pub fn title(&self) -> String {
        let point = &self.points[0].point;
        let stores = if point.non_temporal { ", non-temporal stores" } else { "" };
        format!("{}: {} precision, {}{stores}", point.kernel, point.precision, point.isa)
    }

    fn rate(&self, rates: &Rates) -> f64 {
        if self.is_compute() { rates.flops_per_second } else { rates.bytes_per_second }
    }

    fn bars(&self) -> Vec<(String, f64)> {
        let groups = self
            .points
            .iter()
            .flat_map(|row| row.point.groups.iter().map(move |group| (row, group)));
        let bar = groups.map(|(row, group)| {
            let parts = [
                group.level.map(|level| level.to_string()),
                Some(size(Some(group.rates.bytes))),
                (row.point.groups.len() > 1)
                    .then(|| format!("CPUs {}", cpu_list(&group.cpus.iter().copied().collect()))),
                self.has_modes().then(|| row.mode.name().to_owned()),
            ];
            (parts.into_iter().flatten().collect::<Vec<_>>().join(", "), self.rate(&group.rates))
        });
        bar.collect()
    }
}

impl Study for Throughput {
    fn charts(&self) -> Vec<Chart> {
        let unit = if self.is_compute() { "FLOP/s" } else { "B/s" };
        let is_sweep = self.shape == Shape::Sweep;
        let threads = |row: &Row| row.point.rates.threads;
        let curves = self
            .points
            .chunk_by(|a, b| a.mode == b.mode && (!is_sweep || threads(a) == threads(b)));
        let series = curves.map(|rows| {
            let x =
                |rates: &Rates| if is_sweep { rates.bytes as f64 } else { rates.threads as f64 };
            let name = [
                is_sweep.then(|| counted(threads(&rows[0]), "thread")),
                self.has_modes().then(|| rows[0].mode.name().into()),
            ];
            Series {
                name: name.into_iter().flatten().collect::<Vec<_>>().join(", "),
                points: rows
                    .iter()
                    .map(|row| (x(&row.point.rates), self.rate(&row.point.rates)))
                    .collect(),
            }
        });
        let lines = |x, marks| {
            Kind::Lines(Lines {
                x,
                y: Axis::Linear("throughput", unit),
                series: series.collect(),
                marks,
            })
        };
        let kind = match self.shape {
            Shape::Points => Kind::Bars { unit, bars: self.bars() },
            Shape::Sweep => lines(Axis::Bytes("working set"), cache_marks(&self.capacities)),
            Shape::Scale => {
                let mut counts: Vec<usize> =
                    self.saturation.iter().filter_map(|each| each.threads).collect();
                counts.sort_unstable();
                counts.dedup();
                lines(
                    Axis::Count("threads"),
                    counts.into_iter().map(|count| (count as f64, "saturated".into())).collect(),
                )
            }
        };
        vec![Chart { title: self.title(), kind }]
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for Throughput {
    fn text(&self, look: &Look) -> String {
        super::text::render(self, look)
    }

    /// A row for each point, and where it has several workgroups, one for each of those before it.
    fn csv(&self) -> Vec<Vec<Cell>> {
        let mut rows = vec![header(
            "kernel isa precision non_temporal mode group level bytes threads bytes_per_second flops_per_second \
             traffic_bytes_per_second best_bytes_per_second mean_bytes_per_second cycles_per_line clock_hertz \
             spread samples disturbed",
        )];
        for Row { point, mode, .. } in &self.points {
            let line = |group: Cell, level: Option<_>, rates: &Rates, quality: &Quality| {
                let words = [
                    &point.kernel,
                    &point.isa.to_string(),
                    &point.precision.to_string(),
                    &point.non_temporal.to_string(),
                    mode.name(),
                ];
                let figures = [
                    rates.bytes as f64,
                    rates.threads as f64,
                    rates.bytes_per_second,
                    rates.flops_per_second,
                    rates.traffic_bytes_per_second,
                    rates.best_bytes_per_second,
                    rates.mean_bytes_per_second,
                    rates.cycles_per_line,
                    rates.clock_hertz,
                ];
                let place = [
                    group,
                    level.map_or(Cell::Empty, |level: eaves_result::Level| {
                        Cell::text(level.to_string())
                    }),
                ];
                let trust = [
                    optional(quality.spread),
                    Cell::number(quality.samples),
                    Cell::text(flags(&quality.disturbed)),
                ];
                [&words.map(Cell::text)[..], &place, &figures.map(Cell::number), &trust].concat()
            };
            for (number, group) in
                point.groups.iter().enumerate().filter(|_| point.groups.len() > 1)
            {
                rows.push(line(Cell::number(number), group.level, &group.rates, &group.quality));
            }
            rows.push(line(Cell::text("total"), point.level, &point.rates, &point.quality));
        }
        rows
    }
}
