//! `eaves power --info`.

use eaves_control::energy::{Domain, Zone, zones};
use eaves_control::freq::{self, Clocks, TurboTable, Uncore};
use eaves_control::{Gaps, Refusal};
use eaves_topo::Machine;

use super::super::place::RootArgs;
use super::super::words::{self, amount, gaps_text, gigahertz, header, heading, optional};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine_words::{counted, title};
use crate::render::{Align, Cell, Look, Table, Tone};

#[derive(serde::Serialize)]
struct Info {
    processor: String,
    /// Of the first CPU.
    base_hertz: Option<u64>,
    min_hertz: Option<u64>,
    max_hertz: Option<u64>,
    turbo: Option<bool>,
    turbo_tables: Vec<TurboTable>,
    zones: Vec<Zone>,
    uncores: Vec<Uncore>,
    unavailable: Gaps,
}

pub fn run(root: &RootArgs, output: &OutputArgs) -> anyhow::Result<u8> {
    let ((root, mut link), output) = (root.open()?, output.open(Stream::Stdout)?);
    let (machine, Clocks { policies, turbo, uncores, unavailable: mut gaps }) =
        (Machine::read(&root)?, Clocks::read(&root));
    let base_hertz = policies.first().and_then(|policy| policy.base_hertz);
    let base_hertz =
        base_hertz.or_else(|| freq::base_from_register(&root, machine.cpus[0].id, &mut *link));
    gaps.0.retain(|gap| gap.figures != [Clocks::BASE]);
    if base_hertz.is_none() {
        gaps.add(
            Clocks::BASE,
            Refusal::new(
                "neither a driver nor a register tells it",
                "measure the clock with `eaves freq --measure`",
            ),
        );
    }
    let turbo_tables = gaps
        .note("turbo clocks", freq::turbo_tables(&root, &machine, &mut *link))
        .unwrap_or_default();
    let mut zones = zones(&root);
    zones.retain(|zone| zone.place.kind == Domain::Package || !zone.limits.is_empty());
    if zones.iter().all(|zone| zone.limits.is_empty()) {
        gaps.add(
            "TDP, power limits",
            Refusal::new(
                "powercap shows none, as in a VM and on AMD and Arm",
                "on Intel: sudo modprobe intel_rapl_msr",
            ),
        );
    }
    let info = Info {
        processor: title(&machine),
        min_hertz: policies.iter().map(|policy| policy.hardware_min_hertz).min(),
        max_hertz: policies.iter().map(|policy| policy.hardware_max_hertz).max(),
        unavailable: gaps,
        base_hertz,
        turbo,
        turbo_tables,
        zones,
        uncores,
    };
    words::write(output, &info, &info.unavailable).map(|()| 0)
}

/// A figure's name, its value in a base unit, that unit, and a remark.
type Row = (String, Option<f64>, &'static str, String);

impl Info {
    fn rows(&self) -> Vec<Row> {
        let clock = |name: String, hertz: Option<u64>| {
            (name, hertz.map(|hertz| hertz as f64), "Hz", String::new())
        };
        let mut rows = vec![
            clock("lowest clock".into(), self.min_hertz),
            clock("base clock".into(), self.base_hertz),
            clock("highest clock".into(), self.max_hertz),
        ];
        rows[2].3 =
            self.turbo.map_or("", |on| if on { "turbo is on" } else { "turbo is off" }).into();
        for TurboTable { kind, steps } in &self.turbo_tables {
            let noun = kind.map_or("core".into(), |kind| format!("{} core", kind.name()));
            rows.extend(steps.iter().map(|step| {
                clock(
                    format!("turbo, up to {}", counted(step.cores as usize, &noun)),
                    Some(step.hertz),
                )
            }));
        }
        for uncore in self.uncores.iter().filter(|uncore| uncore.package.is_some()) {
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
        for zone in &self.zones {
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
        heading(look, &self.processor) + &table.render(look) + &gaps_text(&self.unavailable, look)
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
