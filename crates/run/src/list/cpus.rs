//! Lists the processors that have an event table.

use eaves_count::Quantity;
use eaves_pmu::{Hardware, Table, Tables};
use eaves_topo::Root;
use schemars::JsonSchema;
use serde::Serialize;

/// The event tables, one for each kind of processor.
#[derive(Serialize, JsonSchema)]
pub struct EventTables {
    pub tables: Vec<EventTable>,
}

#[derive(Serialize, JsonSchema)]
pub struct EventTable {
    /// The name for `eaves list events --cpu`.
    pub name: String,
    /// The processors that the table applies to.
    pub title: String,
    pub built_in: bool,
    /// Whether a core of this machine uses the table.
    pub used_here: bool,
    /// The quantities that the table has formulas for.
    pub quantities: Vec<String>,
}

pub fn cpus() -> anyhow::Result<EventTables> {
    let tables = Tables::new(&Tables::directories())?;
    let hardware = Hardware::read(Root::live(), &tables)?;
    let entry = |table: Table| {
        let quantities = table.quantities().filter(|name| Quantity::named(name).is_some());
        EventTable {
            quantities: quantities.map(Into::into).collect(),
            used_here: hardware.kinds.iter().any(|kind| kind.table.name == table.name),
            built_in: table.is_built_in,
            name: table.name,
            title: table.title,
        }
    };
    Ok(EventTables { tables: tables.all()?.into_iter().map(entry).collect() })
}
