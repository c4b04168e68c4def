//! `eaves list kernels`.

use eaves_bench::Host;
use eaves_kernel::{Library, Work};
use eaves_result::{Isa, Precision};
use serde::Serialize;

use crate::output::Report;
use crate::render::{Align, Cell, Look, NA, Table, Tone, header, optional};

#[derive(Serialize)]
pub struct Kernels {
    kernels: Vec<Entry>,
    /// What this CPU can run.
    isas: Vec<Isa>,
}

#[derive(Default, Serialize)]
struct Entry {
    name: String,
    summary: String,
    source: String,
    /// In double precision.
    per_iteration: Option<Work>,
    /// Why a user's file cannot be used.
    error: Option<String>,
}

impl Kernels {
    pub fn here() -> anyhow::Result<Self> {
        let (host, library) = (Host::here()?, Library::with_users());
        let entry = |name: &str| match library.load(name, &host.settings(Precision::Double)) {
            Ok(kernel) => Entry {
                per_iteration: Some(kernel.work()),
                name: kernel.name,
                summary: kernel.summary,
                source: kernel.source,
                error: None,
            },
            Err(error) => Entry {
                name: name.into(),
                error: error.to_string().lines().next().map(Into::into),
                ..Entry::default()
            },
        };
        Ok(Self {
            kernels: library.names().map(entry).collect(),
            isas: host.targets.iter().map(|target| target.isa).collect(),
        })
    }
}

fn counts(entry: &Entry) -> [Option<u64>; 4] {
    entry
        .per_iteration
        .map_or([None; 4], |work| [work.flops, work.loads, work.stores, work.bytes].map(Some))
}

impl Report for Kernels {
    fn text(&self, look: &Look) -> String {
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
        format!("{}\nThis CPU runs them with --isa {}.\n", table.render(look), isas.join(", "))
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
