//! Writes a machine file as commented TOML, with one aligned row per figure.

use std::fmt::{Display, Write};

use eaves_result::SCHEMA;
use eaves_text::units::{self, format_bytes, significant};

use crate::file::MachineFile;
use crate::power::Power;

/// A key, and its value as TOML if it is known.
type Field = (&'static str, Option<String>);

impl MachineFile {
    pub fn to_toml(&self) -> String {
        let topology = &self.topology;
        let mut text = format!(
            "# An eaves machine file. Any figure may be edited, and any row left out.\n\
             # kB, MB and GB are powers of 1000; KiB, MiB and GiB are powers of 1024.\n\
             schema = {SCHEMA}\nname = {}\norigin = {}\nnotes = [\n{}]\n\n\
             # The clock of one busy core.\nclock = {}\n\n\
             # The CPUs that eaves was allowed to use. `cores` counts all sockets.\n\
             topology = {{ sockets = {}, numa_nodes = {}, cores = {}, threads_per_core = {} }}\n",
            quoted(&self.name),
            quoted(&self.origin),
            self.notes.iter().map(|note| format!("  {},\n", quoted(note))).collect::<String>(),
            quoted(units::format(self.clock_hertz, "Hz")),
            topology.sockets,
            topology.numa_nodes,
            topology.cores,
            topology.threads_per_core,
        );
        text += &rows(
            "caches",
            "Data caches. `size` is the reported size of one instance, which `cores` share.\n\
             `measured_size` is the largest working set that fitted. A `victim` cache is filled by evictions.",
            self.caches.iter().map(|row| {
                [
                    ("level", plain(row.level)),
                    ("size", size(row.bytes)),
                    ("measured_size", row.measured_bytes.and_then(size)),
                    ("line", size(row.line_bytes)),
                    ("ways", row.ways.and_then(plain)),
                    ("cores", plain(row.cores)),
                    ("write_allocate", row.write_allocate.and_then(plain)),
                    ("victim", row.victim.and_then(plain)),
                ]
            }),
        );
        text += &rows(
            "peaks",
            "Peak arithmetic rates, and the clock under that load. A roofline takes the highest rate.",
            self.peaks.iter().map(|row| {
                [
                    ("isa", word(&row.isa)),
                    ("precision", word(row.precision)),
                    ("mix", word(&row.mix)),
                    ("cores", plain(row.cores)),
                    ("rate", amount(row.flops_per_second, "FLOP/s")),
                    ("clock", row.clock_hertz.and_then(|clock| amount(clock, "Hz"))),
                ]
            }),
        );
        text += &rows(
            "instructions",
            "Independent instructions per cycle and core, and the latency of one in cycles.",
            self.instructions.iter().map(|row| {
                [
                    ("operation", word(&row.operation)),
                    ("isa", word(&row.isa)),
                    ("precision", word(row.precision)),
                    ("lanes", plain(row.lanes)),
                    ("per_cycle", number(row.per_cycle)),
                    ("latency", row.latency_cycles.and_then(number)),
                ]
            }),
        );
        text += &rows(
            "bandwidths",
            "`size` and `rate` are for all cores together. `traffic` adds write-allocates to the rate.",
            self.bandwidths.iter().map(|row| {
                [
                    ("level", word(row.level)),
                    ("kernel", word(&row.kernel)),
                    ("cores", plain(row.cores)),
                    ("size", row.bytes.and_then(size)),
                    ("rate", amount(row.bytes_per_second, "B/s")),
                    ("traffic", row.traffic_bytes_per_second.and_then(|rate| amount(rate, "B/s"))),
                ]
            }),
        );
        text += &rows(
            "latencies",
            "The latency of a dependent load, while `cores` cores chase pointers.",
            self.latencies.iter().map(|row| {
                [
                    ("level", word(row.level)),
                    ("cores", plain(row.cores)),
                    ("size", row.bytes.and_then(size)),
                    ("time", amount(row.seconds, "s")),
                ]
            }),
        );
        text += &rows(
            "transfers",
            "For the ECM model: the cost of moving a line between a level and the one above, as a `rate`\n\
             or as cycles per `load` and `store`. A `duplex` link does both at once. A time that `overlaps` is not added.\n\
             Its `exposed` share of the time for hits in the caches above adds to it all the same.",
            self.transfers.iter().map(|row| {
                let cycles = |cycles: f64| number(cycles).filter(|_| cycles > 0.0);
                let flag = |is_set: bool| plain(true).filter(|_| is_set);
                [
                    ("level", word(row.level)),
                    ("rate", row.rate.and_then(word)),
                    ("load", cycles(row.load_cycles)),
                    ("store", cycles(row.store_cycles)),
                    ("duplex", flag(row.duplex)),
                    ("overlaps", flag(row.overlaps)),
                    ("exposed", cycles(row.exposed)),
                    ("with_stores", flag(row.with_stores)),
                ]
            }),
        );
        text.extend(self.pipeline.map(|it| it.to_toml()));
        if let Some(target) = &self.target {
            let (architecture, cpu) = (quoted(target.architecture), quoted(&target.cpu));
            let _ = write!(
                text,
                "\n# The compilers' name for the processor.\ntarget = {{ architecture = {architecture}, cpu = {cpu} }}\n"
            );
        }
        text + &self.power.as_ref().map_or(String::new(), |power| format!("\n{}", power.to_toml()))
    }
}

impl Power {
    /// The `power` key of a machine file, with its comment.
    pub fn to_toml(&self) -> String {
        let clock = |hertz| quoted(units::format(hertz, "Hz"));
        format!(
            "# Watts of one socket: base + cores × core, each a polynomial in GHz. `alpha` damps cores that wait.\n\
             power = {{ base = {:?}, core = {:?}, alpha = {:?}, min_clock = {}, max_clock = {}{} }}\n",
            self.base.map(significant),
            self.core.map(significant),
            significant(self.alpha),
            clock(self.min_clock_hertz),
            clock(self.max_clock_hertz),
            self.uncore_clock_hertz
                .map_or(String::new(), |hertz| format!(", uncore_clock = {}", clock(hertz))),
        )
    }
}

/// Writes an array of inline tables whose columns are aligned.
fn rows<const N: usize>(
    key: &str,
    comment: &str,
    rows: impl Iterator<Item = [Field; N]>,
) -> String {
    let cell =
        |(key, value): Field| value.map_or(String::new(), |value| format!("{key} = {value},"));
    let rows: Vec<[String; N]> = rows.map(|row| row.map(cell)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut text = format!("\n# {}\n{key} = [\n", comment.replace('\n', "\n# "));
    for row in &rows {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
        let line: String = cells.map(|(cell, width)| format!("{cell:width$} ")).collect();
        let _ = writeln!(text, "  {{ {} }},", line.trim_end().trim_end_matches(','));
    }
    text + "]\n"
}

fn plain(value: impl Display) -> Option<String> {
    Some(value.to_string())
}

fn number(value: f64) -> Option<String> {
    Some(format!("{:?}", significant(value)))
}

fn word(value: impl Display) -> Option<String> {
    Some(quoted(value))
}

fn size(bytes: u64) -> Option<String> {
    word(format_bytes(bytes))
}

fn amount(value: f64, unit: &str) -> Option<String> {
    word(units::format(value, unit))
}

fn quoted(text: impl Display) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if eaves_text::is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    format!("\"{}\"", text.to_string().chars().map(escape).collect::<String>())
}
