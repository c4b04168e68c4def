//! Renders a machine file as a summary, as JSON, as CSV, or as its own TOML.

use std::path::PathBuf;

use eaves_machine::{IsaName, MachineFile, Peak, Roofline};
use eaves_result::Precision;
use eaves_text::counted;

use crate::output::Report;
use crate::render::machine::{known, size};
use crate::render::{Align, Cell, NumberStyle, Table, TextStyle, Tone, printable};

/// A machine file as `eaves machine` reports it.
#[derive(serde::Serialize)]
pub struct Description {
    #[serde(flatten)]
    pub machine: MachineFile,
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// Whether the text form is the TOML file instead of the summary.
    #[serde(skip)]
    pub as_file: bool,
}

/// Removes duplicates, and keeps the order of first appearance.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        seen.extend((!seen.contains(&item)).then_some(item));
        seen
    })
}

/// Builds a table whose first `labels` columns are left-aligned. Returns `None` if it has no rows.
fn table(
    labels: usize,
    heading: Vec<String>,
    rows: impl Iterator<Item = Vec<String>>,
) -> Option<Table> {
    let mut rows = rows.peekable();
    rows.peek()?;
    let mut table = Table::new(
        (0..heading.len()).map(|column| if column < labels { Align::Left } else { Align::Right }),
    );
    table.row(Tone::Heading, heading);
    rows.for_each(|row| table.row(Tone::Plain, row));
    Some(table)
}

fn words(list: &[&str]) -> Vec<String> {
    list.iter().map(|&word| word.into()).collect()
}

fn giga(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{:.1}", value / 1e9))
}

fn caches(machine: &MachineFile) -> Option<Table> {
    let rows = machine.caches.iter().map(|cache| {
        vec![
            format!("L{}", cache.level),
            size(Some(cache.bytes)),
            size(cache.measured_bytes),
            known(cache.ways),
            counted(cache.cores as usize, "core"),
        ]
    });
    table(1, words(&["", "claimed", "measured", "ways", "shared by"]), rows)
}

fn peaks(machine: &MachineFile) -> Option<Table> {
    let roofline = Roofline::new(machine);
    let key = |peak: &Peak| (peak.isa.clone(), peak.mix.clone(), peak.cores);
    let rows = distinct(machine.peaks.iter().map(key)).into_iter().map(|row| {
        let found = Precision::BOTH.map(|precision| {
            machine.peaks.iter().find(|peak| key(peak) == row && peak.precision == precision)
        });
        let rates = found.map(|peak| {
            let is_roof = peak.is_some_and(|peak| {
                roofline.measured_peak(peak.precision, peak.cores) == Some(peak.flops_per_second)
            });
            format!(
                "{}{}",
                if is_roof { "* " } else { "" },
                giga(peak.map(|peak| peak.flops_per_second))
            )
        });
        let clock = found
            .into_iter()
            .flatten()
            .find_map(|peak| peak.clock_hertz)
            .map_or(String::new(), |clock| format!("{:.2}", clock / 1e9));
        let (isa, mix, cores) = row;
        [[isa.to_string(), mix.to_string(), cores.to_string()].as_slice(), &rates, &[clock]]
            .concat()
    });
    table(2, words(&["ISA", "mix", "cores", "double", "single", "clock [GHz]"]), rows)
}

/// `sse-fma` only adds one instruction to `sse`, so the two share a row.
fn family(isa: &IsaName) -> String {
    let name = isa.to_string();
    name.strip_suffix("-fma").unwrap_or(&name).into()
}

fn instructions(machine: &MachineFile) -> Option<Table> {
    let all = &machine.instructions;
    let operations = distinct(all.iter().map(|row| row.operation.name()));
    let rows = distinct(all.iter().map(|row| (family(&row.isa), row.precision))).into_iter().map(
        |(isa, precision)| {
            let cells = operations.iter().map(|&operation| {
                let found = all.iter().find(|row| {
                    (row.precision, row.operation.name()) == (precision, operation)
                        && family(&row.isa) == isa
                });
                found.map_or(String::new(), |row| {
                    format!(
                        "{:.2}{}",
                        row.per_cycle,
                        row.latency_cycles.map_or(String::new(), |cycles| format!(
                            " ({})",
                            (cycles * 10.0).round() / 10.0
                        ))
                    )
                })
            });
            [isa.clone(), precision.to_string()].into_iter().chain(cells).collect()
        },
    );
    table(2, [words(&["ISA", ""]), words(&operations)].concat(), rows)
}

fn levels(machine: &MachineFile) -> Option<Table> {
    let kernels = distinct(machine.bandwidths.iter().map(|row| row.kernel.name()));
    let places = machine
        .bandwidths
        .iter()
        .map(|row| (row.level, row.cores))
        .chain(machine.latencies.iter().map(|row| (row.level, row.cores)));
    let rows = distinct(places).into_iter().map(|(level, cores)| {
        let rates = kernels.iter().map(|&kernel| {
            let found = machine
                .bandwidths
                .iter()
                .find(|row| (row.level, row.cores, row.kernel.name()) == (level, cores, kernel));
            giga(found.map(|row| row.bytes_per_second))
        });
        let latency = machine.latencies.iter().find(|row| (row.level, row.cores) == (level, cores));
        let latency = latency.map_or(String::new(), |row| format!("{:.1}", row.seconds * 1e9));
        [level.to_string(), cores.to_string()].into_iter().chain(rates).chain([latency]).collect()
    });
    table(1, [words(&["", "cores"]), words(&kernels), words(&["latency [ns]"])].concat(), rows)
}

impl Report for Description {
    fn text(&self, text_style: &TextStyle) -> String {
        let machine = &self.machine;
        if self.as_file {
            return machine.to_toml();
        }
        let title = format!(
            "{}: {}, {} at {}",
            machine.name,
            counted(machine.topology.sockets as usize, "socket"),
            counted(machine.topology.cores as usize, "core"),
            NumberStyle::with_unit("Hz", machine.clock_hertz),
        );
        let mut text = format!("{}\n", text_style.paint(Tone::Heading, &printable(&title)));
        for (heading, table) in [
            ("Caches", caches(machine)),
            ("Peak [GFLOP/s]; a roofline uses those marked *", peaks(machine)),
            ("Instructions per cycle (and latency in cycles)", instructions(machine)),
            ("Bandwidth without write-allocates [GB/s], and latency", levels(machine)),
        ] {
            text.extend(table.map(|table| {
                format!(
                    "\n{}\n{}",
                    text_style.paint(Tone::Heading, heading),
                    table.render(text_style)
                )
            }));
        }
        text.push('\n');
        text.extend(
            machine.notes.iter().map(|note| text_style.paragraph(Tone::Warning, "note: ", note)),
        );
        text.extend(
            (!machine.origin.is_empty())
                .then(|| text_style.paragraph(Tone::Faint, "origin: ", &machine.origin)),
        );
        text.extend(
            self.path.as_ref().map(|path| {
                text_style.paragraph(Tone::Faint, "file: ", &path.display().to_string())
            }),
        );
        text
    }

    /// Each row holds one figure, in base units.
    fn csv(&self) -> Vec<Vec<Cell>> {
        let machine = &self.machine;
        let mut rows = vec![
            ["figure", "level", "isa", "precision", "of", "cores", "value"]
                .map(Cell::text)
                .to_vec(),
        ];
        let mut add = |words: [&str; 5], cores: u32, value: Option<f64>| {
            rows.extend(value.map(|value| {
                [&words.map(Cell::text)[..], &[Cell::number(cores), Cell::number(value)]].concat()
            }));
        };
        add(["clock_hertz", "", "", "", ""], 1, Some(machine.clock_hertz));
        for row in &machine.caches {
            for (figure, bytes) in
                [("bytes", Some(row.bytes)), ("measured_bytes", row.measured_bytes)]
            {
                add(
                    [figure, &format!("L{}", row.level), "", "", ""],
                    row.cores,
                    bytes.map(|bytes| bytes as f64),
                );
            }
        }
        for row in &machine.peaks {
            add(
                [
                    "flops_per_second",
                    "",
                    &row.isa.to_string(),
                    &row.precision.to_string(),
                    row.mix.name(),
                ],
                row.cores,
                Some(row.flops_per_second),
            );
        }
        for row in &machine.instructions {
            for (figure, value) in
                [("per_cycle", Some(row.per_cycle)), ("latency_cycles", row.latency_cycles)]
            {
                add(
                    [
                        figure,
                        "",
                        &row.isa.to_string(),
                        &row.precision.to_string(),
                        row.operation.name(),
                    ],
                    1,
                    value,
                );
            }
        }
        for row in &machine.bandwidths {
            for (figure, rate) in [
                ("bytes_per_second", row.bytes_per_second),
                ("traffic_bytes_per_second", row.traffic()),
            ] {
                add(
                    [figure, &row.level.to_string(), "", "", row.kernel.name()],
                    row.cores,
                    Some(rate),
                );
            }
        }
        for row in &machine.latencies {
            add(
                ["latency_seconds", &row.level.to_string(), "", "", ""],
                row.cores,
                Some(row.seconds),
            );
        }
        rows
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<MachineFile>("machine", "eaves machine");
}
