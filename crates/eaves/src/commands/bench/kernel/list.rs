//! The result of `eaves list kernels` as text and CSV.

use eaves_result::Isa;
use eaves_run::bench::kernel::{KernelEntry, Kernels};

use crate::output::Report;
use crate::render::{Align, Cell, NA, Table, TextStyle, Tone, header, optional};

/// The numeric columns: FLOPs, loads, stores and bytes.
fn counts(entry: &KernelEntry) -> [Option<u64>; 4] {
    entry
        .per_iteration
        .map_or([None; 4], |work| [work.flops, work.loads, work.stores, work.bytes].map(Some))
}

impl Report for Kernels {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table =
            Table::new([&[Align::Left][..], &[Align::Right; 4], &[Align::Left]].concat());
        table.row(
            Tone::Heading,
            ["kernel", "FLOPs", "loads", "stores", "bytes", "each iteration, in double precision"],
        );
        for entry in &self.kernels {
            let counts =
                counts(entry).map(|count| count.map_or(NA.into(), |count| count.to_string()));
            let (tone, last) = entry
                .error
                .as_ref()
                .map_or((Tone::Plain, &entry.source), |error| (Tone::Warning, error));
            table.row(tone, [&entry.name].into_iter().chain(&counts).chain([last]));
        }
        let isas: Vec<String> = self.isas.iter().map(Isa::to_string).collect();
        format!(
            "{}\nThis CPU runs them with --isa {}.\n",
            table.render(text_style),
            isas.join(", ")
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.kernels.iter().map(|entry| {
            let words = [&entry.summary, &entry.source, entry.error.as_deref().unwrap_or_default()]
                .map(Cell::text);
            [&[Cell::text(&entry.name)][..], &counts(entry).map(optional), &words].concat()
        });
        [header("kernel flops loads stores bytes summary source error")]
            .into_iter()
            .chain(rows)
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Kernels>("list-kernels", "eaves list kernels");
}
