//! Keeps `ARCHITECTURE.md` true to the tree.

use std::collections::BTreeMap;
use std::fs::read_to_string;

use eaves_testkit::in_repository;

fn page() -> String {
    read_to_string(in_repository("ARCHITECTURE.md")).unwrap()
}

#[test]
fn the_files_that_it_names_exist() {
    let page = page();
    let quoted = page.split("```").last().unwrap().split('`').skip(1).step_by(2);
    let paths: Vec<&str> = quoted
        .filter(|text| text.starts_with("eaves") && text.contains('/') && !text.contains(' '))
        .collect();
    assert!(paths.len() > 30, "{paths:?}");
    for path in paths {
        assert!(in_repository("crates").join(path).exists(), "there is no crates/{path}");
    }
}

#[test]
fn every_crate_has_a_row_and_uses_none_from_an_earlier_table() {
    let page = page();
    let mut layers = BTreeMap::new();
    for (layer, table) in page.split("| crate | job |").enumerate().skip(1) {
        let rows = table.lines().take_while(|line| !line.starts_with('#'));
        let names = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next());
        layers.extend(names.map(|name| (name, layer)));
    }
    let layer = |name: &str| *layers.get(name).unwrap_or_else(|| panic!("{name} has no row"));
    for entry in in_repository("crates").read_dir().unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let manifest = read_to_string(entry.path().join("Cargo.toml")).unwrap();
        let own = layer(&name);
        let words = manifest.lines().filter_map(|line| line.split(['.', ' ']).next());
        for used in words.filter(|word| word.starts_with("eaves-")) {
            assert!(layer(used) >= own, "{name} uses {used}, from an earlier table");
        }
    }
}
