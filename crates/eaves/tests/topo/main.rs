//! Tests `eaves topo` and `eaves cpus` on generated machines, hwloc's snapshots, and this machine.

mod damage;
mod expressions;
mod hwloc;
mod map;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use eaves_testkit::{Ran, run};
use serde_json::Value;

type Cpus = BTreeSet<u64>;

fn eaves(args: &[&str], root: &Path) -> Ran {
    run(Command::new(env!("CARGO_BIN_EXE_eaves")).args(args).arg("--root").arg(root))
}

fn topo(root: &Path) -> Value {
    eaves(&["topo", "--json"], root).succeeded().stdout_json()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

fn numbers(array: &Value) -> Cpus {
    items(array).iter().map(|number| number.as_u64().unwrap()).collect()
}

/// Groups the CPUs by the value of a field, and leaves out those for which it is null.
fn groups(map: &Value, field: &str) -> BTreeSet<Cpus> {
    let mut groups: BTreeMap<String, Cpus> = BTreeMap::new();
    for cpu in items(&map["cpus"]).iter().filter(|cpu| !cpu[field].is_null()) {
        groups.entry(cpu[field].to_string()).or_default().insert(cpu["id"].as_u64().unwrap());
    }
    groups.into_values().collect()
}

fn allowed(map: &Value) -> Cpus {
    let allowed = items(&map["cpus"]).iter().filter(|cpu| cpu["allowed"] == true);
    allowed.map(|cpu| cpu["id"].as_u64().unwrap()).collect()
}
