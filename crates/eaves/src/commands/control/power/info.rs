//! `eaves power --info`.

use eaves_control::Ratings;
use eaves_control::energy::Domain;
use eaves_control::freq::TurboTable;
use eaves_text::counted;
use eaves_topo::Machine;

use super::super::place::RootArgs;
use super::super::words::{self, amount, gaps_text, gigahertz, heading};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine_words::title;
use crate::render::{Align, Cell, Look, Table, Tone, header, optional};

#[derive(serde::Serialize)]
struct Info {
    processor: String,
    #[serde(flatten)]
    ratings: Ratings,
}

pub fn run(root: &RootArgs, output: &OutputArgs) -> anyhow::Result<u8> {
    let ((root, mut link), output) = (root.open()?, output.open(Stream::Stdout)?);
    let machine = Machine::read(&root)?;
    let info =
        Info { processor: title(&machine), ratings: Ratings::read(&root, &machine, &mut *link) };
    words::write(output, &info, &info.ratings.unavailable).map(|()| 0)
}

/// A figure's name, its value in a base unit, that unit, and a remark.
type Row = (String, Option<f64>, &'static str, String);

impl Info {
    fn rows(&self) -> Vec<Row> {
        let ratings = &self.ratings;
        let clock = |name: String, hertz: Option<u64>| {
            (name, hertz.map(|hertz| hertz as f64), "Hz", String::new())
        };
        let mut rows = vec![
            clock("lowest clock".into(), ratings.min_hertz),
            clock("base clock".into(), ratings.base_hertz),
            clock("highest clock".into(), ratings.max_hertz),
        ];
        rows[2].3 =
            ratings.turbo.map_or("", |on| if on { "turbo is on" } else { "turbo is off" }).into();
        for TurboTable { kind, steps } in &ratings.turbo_tables {
            let noun = kind.map_or("core".into(), |kind| format!("{} core", kind.name()));
            rows.extend(steps.iter().map(|step| {
                clock(
                    format!("turbo, up to {}", counted(step.cores as usize, &noun)),
                    Some(step.hertz),
                )
            }));
        }
        for uncore in ratings.uncores.iter().filter(|uncore| uncore.package.is_some()) {
            for (end, hardware, limit) in [
                ("lowest", uncore.hardware_min_hertz, uncore.min_hertz),
                ("highest", uncore.hardware_max_hertz, uncore.max_hertz),
            ] {
                let remark = if limit == hardware {
                    String::new()
                } else {
                    format!("now {}", gigahertz(Some(limit)))
                };
                rows.push((
                    format!("{} {end} uncore clock", uncore.name),
                    Some(hardware as f64),
                    "Hz",
                    remark,
                ));
            }
        }
        for zone in &ratings.zones {
            let name =
                zone.place.label() + &zone.die.map_or(String::new(), |die| format!(".{die}"));
            rows.extend(
                (zone.place.kind == Domain::Package)
                    .then(|| (format!("{name} TDP"), zone.tdp_watts, "W", String::new())),
            );
            for limit in &zone.limits {
                let window = limit
                    .window_seconds
                    .map(|seconds| format!("over {}", amount(Some(seconds), "s")));
                let remarks: Vec<String> = window
                    .into_iter()
                    .chain((zone.is_enforced == Some(false)).then(|| "not enforced".into()))
                    .collect();
                rows.push((
                    format!("{name} {} limit", limit.name),
                    Some(limit.watts),
                    "W",
                    remarks.join(", "),
                ));
            }
        }
        rows
    }
}

impl Report for Info {
    fn text(&self, look: &Look) -> String {
        let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
        self.rows().into_iter().for_each(|(name, value, unit, remark)| {
            table.row(Tone::Plain, [name, amount(value, unit), remark])
        });
        heading(look, &self.processor)
            + &table.render(look)
            + &gaps_text(&self.ratings.unavailable, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |(name, value, unit, remark): Row| {
            vec![Cell::Text(name), optional(value), Cell::text(unit), Cell::Text(remark)]
        };
        [header("figure value unit remark")]
            .into_iter()
            .chain(self.rows().into_iter().map(row))
            .collect()
    }
}
