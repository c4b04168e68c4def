//! Compares every event code with Linux's own lists, which are independent of the sources that
//! eaves uses: libpfm4 and the vendors' data.

use std::collections::BTreeSet;

use eaves_pmu::{Event, Table};
use eaves_testkit::kernel_events::{self, PACKAGE, field, folded};
use eaves_testkit::need_software;
use serde_json::Value;

use crate::{hardware, only_event, tables_here, tree_for};

const OTHER_NAMES: &str = include_str!("other_names.txt");

/// Builds the event selector and the second register, by the layouts in the vendors' manuals.
fn code_of(entry: &Value, table: &Table) -> [u64; 2] {
    let get = |key| field(entry, key);
    let (event, mask) = (get("EventCode"), get("UMask"));
    if table.example().unwrap().identity.is_arm() {
        return [event, 0];
    }
    let selector = event & 0xff
        | (event >> 8) << 32
        | (mask & 0xff | get("RdWrMask")) << 8
        | (mask >> 8) << 24
        | get("EdgeDetect") << 18
        | get("AnyThread") << 21
        | get("Invert") << 23
        | get("CounterMask") << 24;
    [selector, get("MSRValue")]
}

/// Finds Linux's name for the event, on the first matching line of `other_names.txt`.
fn other_name(table: &str, event: &str) -> Option<&'static str> {
    OTHER_NAMES.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (tables, rest) = line.split_once(' ')?;
        let (ours, theirs) = rest.trim().split_once(" = ")?;
        (ours == event && tables.split(',').any(|start| table.starts_with(start))).then_some(theirs)
    })
}

/// The events that the table's formulas use, without their options, and those that it defines.
fn used_events(table: &Table, hardware: &eaves_pmu::Hardware) -> BTreeSet<String> {
    let methods = table.quantities().filter_map(|quantity| hardware.quantity(quantity).ok());
    let used = methods
        .flat_map(|method| method.events().map(|event| event.name.clone()).collect::<Vec<_>>());
    let bare = used
        .map(|name| name.split(":edge").next().unwrap().split(":cmask").next().unwrap().to_owned());
    // The kernel itself supplies the codes of generic events and aliases, which are in lower case.
    let named = bare.filter(|name| name.contains(char::is_uppercase));
    named.chain(table.own_events().map(str::to_owned)).collect()
}

#[test]
fn every_event_of_every_table_has_the_kernels_code() {
    let arch = kernel_events::unpack(env!("CARGO_TARGET_TMPDIR"));
    need_software!(arch.is_some(), PACKAGE);
    let (mut checked, mut wrong) = (0, Vec::new());
    for table in tables_here() {
        let tree = tree_for(&table);
        let hardware = hardware(&tree);
        let list = |model: &str| {
            kernel_events::of_model(arch.as_ref().unwrap(), model, hardware.kinds[0].pmu())
        };
        let own_list = list(&kernel_events::model_of(&table.name));
        for name in used_events(&table, &hardware) {
            let Event { code, .. } = only_event(hardware.event(&name).unwrap());
            let plain = name.split('/').nth(1).unwrap_or(&name);
            let theirs = other_name(&table.name, plain).unwrap_or(plain);
            let (theirs, is_subset) =
                theirs.strip_prefix("within ").map_or((theirs, false), |rest| (rest, true));
            let expected = theirs.split(" + ").try_fold([0; 2], |[selector, extra], name| {
                let entry = match name.split_once('/') {
                    Some((model, name)) => list(&format!("x86/{model}")).remove(&folded(name)),
                    None => own_list.get(&folded(name)).cloned(),
                };
                entry.map(|entry| code_of(&entry, &table)).map(|[a, b]| [selector | a, extra | b])
            });
            let mut found = [code.config[0], code.config[1]];
            found[0] |= expected.filter(|_| is_subset).map_or(0, |[selector, _]| selector & 0xff00);
            checked += 1;
            if expected != Some(found) {
                wrong.push(format!(
                    "{} {name}: {found:x?}, and the kernel has {expected:x?}",
                    table.name
                ));
            }
        }
    }
    println!("{checked} codes checked");
    assert!(wrong.is_empty() && checked > 100, "{checked} checked:\n{}", wrong.join("\n"));
}

#[test]
fn no_name_that_is_offered_has_another_code_in_the_kernel() {
    let arch = kernel_events::unpack(env!("CARGO_TARGET_TMPDIR"));
    need_software!(arch.is_some(), PACKAGE);
    let (mut checked, mut wrong) = (0, Vec::new());
    for table in tables_here() {
        let tree = tree_for(&table);
        let hardware = hardware(&tree);
        let core = hardware.kinds[0].pmu();
        let theirs = kernel_events::of_model(
            arch.as_ref().unwrap(),
            &kernel_events::model_of(&table.name),
            core,
        );
        for listed in table.list(core).into_iter().filter(|listed| listed.pmu == core) {
            let Some(entry) = theirs.get(&folded(&listed.name)) else { continue };
            let [selector, extra, _] =
                only_event(hardware.event(&listed.name).unwrap()).code.config;
            checked += 1;
            if [selector, extra] != code_of(entry, &table) {
                let expected = code_of(entry, &table);
                wrong.push(format!(
                    "{} {}: {:x?}, and the kernel has {expected:x?}",
                    table.name,
                    listed.name,
                    [selector, extra]
                ));
            }
        }
    }
    println!("{checked} names checked");
    assert!(wrong.is_empty() && checked > 400, "{checked} checked:\n{}", wrong.join("\n"));
}
