//! `eaves list cpus`.

use eaves_pmu::{Hardware, Tables};
use eaves_topo::Root;

use crate::output::Report;
use crate::render::{Align, Cell, Look, Table, Tone};

#[derive(serde::Serialize)]
struct Entry {
    name: String,
    title: String,
    built_in: bool,
    used_here: bool,
    quantities: Vec<String>,
}

#[derive(serde::Serialize)]
pub struct Cpus {
    tables: Vec<Entry>,
}

impl Cpus {
    pub fn find() -> anyhow::Result<Self> {
        let tables = Tables::new(&Tables::directories())?;
        let hardware = Hardware::read(Root::live(), &tables)?;
        let entry = |table: eaves_pmu::Table| Entry {
            used_here: hardware.kinds.iter().any(|kind| kind.table.name == table.name),
            built_in: table.is_built_in,
            quantities: (table
                .quantities()
                .filter(|name| eaves_count::Quantity::named(name).is_some()))
            .map(Into::into)
            .collect(),
            name: table.name,
            title: table.title,
        };
        Ok(Self { tables: tables.all()?.into_iter().map(entry).collect() })
    }

    fn rows(&self) -> impl Iterator<Item = [String; 4]> {
        let row = |it: &Entry| {
            let notes = [(it.used_here, "used here"), (!it.built_in, "your own")];
            let notes: Vec<_> =
                notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
            [it.name.clone(), it.title.clone(), it.quantities.len().to_string(), notes.join(", ")]
        };
        [["table", "processor", "quantities", "note"].map(String::from)]
            .into_iter()
            .chain(self.tables.iter().map(row))
    }
}

impl Report for Cpus {
    fn text(&self, look: &Look) -> String {
        let mut table = Table::new([Align::Left, Align::Left, Align::Right, Align::Left]);
        for (index, row) in self.rows().enumerate() {
            table.row(if index == 0 { Tone::Faint } else { Tone::Plain }, row);
        }
        let untried = "None of the built-in tables has run on its hardware. `eaves validate` checks this machine's.";
        format!("{}\n{}", table.render(look), look.paragraph(Tone::Plain, "", untried))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        self.rows().map(|row| row.map(Cell::text).to_vec()).collect()
    }
}
