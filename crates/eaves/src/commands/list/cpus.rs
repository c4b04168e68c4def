//! Renders `eaves list cpus`.

use eaves_run::list::{EventTable, EventTables};

use crate::output::Report;
use crate::render::{Align, Cell, Table, TextStyle, Tone};

/// The header, followed by a row for each event table.
fn rows(listing: &EventTables) -> impl Iterator<Item = [String; 4]> {
    let row = |table: &EventTable| {
        let notes = [(table.used_here, "used here"), (!table.built_in, "your own")];
        let notes: Vec<_> =
            notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        [
            table.name.clone(),
            table.title.clone(),
            table.quantities.len().to_string(),
            notes.join(", "),
        ]
    };
    let header = ["table", "processor", "quantities", "note"].map(String::from);
    [header].into_iter().chain(listing.tables.iter().map(row))
}

impl Report for EventTables {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table = Table::new([Align::Left, Align::Left, Align::Right, Align::Left]);
        for (index, row) in rows(self).enumerate() {
            table.row(if index == 0 { Tone::Faint } else { Tone::Plain }, row);
        }
        let untried = "None of the built-in tables has run on its hardware. `eaves validate` checks this machine's.";
        format!("{}\n{}", table.render(text_style), text_style.paragraph(Tone::Plain, "", untried))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        rows(self).map(|row| row.map(Cell::text).to_vec()).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<EventTables>("list-cpus", "eaves list cpus");
}
