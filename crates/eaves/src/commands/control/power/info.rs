//! `eaves power --info`: reports the processor's rated clocks and power limits.

use eaves_control::Ratings;
use eaves_control::freq::TurboTable;
use eaves_energy::Domain;
use eaves_run::control::power::{self, RatedMachine};
use eaves_text::counted;

use super::super::selection::RootArgs;
use super::super::text::{self, amount, gigahertz, heading, unavailable_text};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine::title;
use crate::render::{Align, Cell, Table, TextStyle, Tone, header, optional};

/// The processor's name and ratings.
#[derive(serde::Serialize, schemars::JsonSchema)]
struct Info {
    processor: String,
    #[serde(flatten)]
    ratings: Ratings,
}

pub fn run(root: &RootArgs, output: &OutputArgs) -> anyhow::Result<u8> {
    let output = output.open(Stream::Stdout)?;
    let RatedMachine { machine, ratings } = power::ratings(root.path())?;
    let info = Info { processor: title(&machine), ratings };
    text::write(output, &info, &info.ratings.unavailable).map(|()| 0)
}

struct Row {
    name: String,
    /// The value in the base unit `unit`.
    value: Option<f64>,
    unit: &'static str,
    remark: String,
}

impl Row {
    fn clock(name: impl Into<String>, hertz: Option<u64>) -> Self {
        Self {
            name: name.into(),
            value: hertz.map(|hertz| hertz as f64),
            unit: "Hz",
            remark: String::new(),
        }
    }

    fn power(name: String, watts: Option<f64>) -> Self {
        Self { name, value: watts, unit: "W", remark: String::new() }
    }

    fn with_remark(self, remark: impl Into<String>) -> Self {
        Self { remark: remark.into(), ..self }
    }
}

impl Info {
    fn rows(&self) -> Vec<Row> {
        let ratings = &self.ratings;
        let turbo = ratings.turbo.map_or("", |on| if on { "turbo is on" } else { "turbo is off" });
        let mut rows = vec![
            Row::clock("lowest clock", ratings.min_hertz),
            Row::clock("base clock", ratings.base_hertz),
            Row::clock("highest clock", ratings.max_hertz).with_remark(turbo),
        ];
        for TurboTable { kind, steps } in &ratings.turbo_tables {
            let noun = kind.map_or("core".into(), |kind| format!("{} core", kind.name()));
            rows.extend(steps.iter().map(|step| {
                Row::clock(
                    format!("turbo, up to {}", counted(step.cores as usize, &noun)),
                    Some(step.hertz),
                )
            }));
        }
        for uncore in ratings.uncores.iter().filter(|uncore| uncore.die.is_some()) {
            for (which, hardware, limit) in [
                ("lowest", uncore.hardware_min_hertz, uncore.min_hertz),
                ("highest", uncore.hardware_max_hertz, uncore.max_hertz),
            ] {
                let remark = if limit == hardware {
                    String::new()
                } else {
                    format!("now {}", gigahertz(Some(limit)))
                };
                let name = format!("{} {which} uncore clock", uncore.name);
                rows.push(Row::clock(name, Some(hardware)).with_remark(remark));
            }
        }
        for zone in &ratings.zones {
            let name =
                zone.scope.label() + &zone.die.map_or(String::new(), |die| format!(".{die}"));
            rows.extend(
                (zone.scope.kind == Domain::Package)
                    .then(|| Row::power(format!("{name} TDP"), zone.tdp_watts)),
            );
            for limit in &zone.limits {
                let window = limit
                    .window_seconds
                    .map(|seconds| format!("over {}", amount(Some(seconds), "s")));
                let remarks: Vec<String> = window
                    .into_iter()
                    .chain((zone.is_enforced == Some(false)).then(|| "not enforced".into()))
                    .collect();
                let row = Row::power(format!("{name} {} limit", limit.name), Some(limit.watts));
                rows.push(row.with_remark(remarks.join(", ")));
            }
        }
        rows
    }
}

impl Report for Info {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
        self.rows().into_iter().for_each(|Row { name, value, unit, remark }| {
            table.row(Tone::Plain, [name, amount(value, unit), remark])
        });
        heading(text_style, &self.processor)
            + &table.render(text_style)
            + &unavailable_text(&self.ratings.unavailable, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |Row { name, value, unit, remark }| {
            vec![Cell::Text(name), optional(value), Cell::text(unit), Cell::Text(remark)]
        };
        [header("figure value unit remark")]
            .into_iter()
            .chain(self.rows().into_iter().map(row))
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Info>("power-info", "eaves power --info");
}
