//! Tests events, tables and schedules on directory trees that imitate other machines' `/sys` and
//! `/proc`.

mod lookup;
mod schedule;
mod second_source;
mod shared;
mod tables;

use eaves_pmu::{Event, Hardware, Method, Table, Tables};
use eaves_testkit::pmu_tree::PmuTree;
use eaves_topo::Root;

fn built_in() -> Tables {
    Tables::new(&[]).unwrap()
}

fn hardware(tree: &PmuTree) -> Hardware {
    Hardware::read(Root::open(tree.path()).unwrap(), &built_in()).unwrap()
}

/// Builds a machine that the table applies to, with every uncore PMU.
fn tree_for(table: &Table) -> PmuTree {
    let eaves_pmu::ExampleCpu { identity: cpu, small_core } = table.example().unwrap();
    PmuTree::for_table(&table.name, &cpu.vendor, [cpu.family, cpu.model, cpu.stepping], small_core)
}

fn tree_named(table: &str) -> PmuTree {
    tree_for(&built_in().get(table).unwrap())
}

#[track_caller]
fn only_event(method: Method) -> Event {
    let events: Vec<_> = method.events().cloned().collect();
    assert_eq!(events.len(), 1, "{events:?}");
    events[0].clone()
}

/// The tables that can be tested here. libpfm4's x86 catalogues are built only on x86-64.
fn tables_here() -> Vec<Table> {
    let is_here =
        |table: &Table| cfg!(target_arch = "x86_64") || table.example().unwrap().identity.is_arm();
    built_in().all().unwrap().into_iter().filter(is_here).collect()
}
