//! Checks that each crate uses only the layers that its folder allows.

use crate::workspace::{Crate, crates};

/// The other layers whose crates a layer may use. Every layer may also use `dev` in build scripts.
fn layers_below(layer: &str) -> &'static [&'static str] {
    match layer {
        "eaves" => &["front", "run", "analyse", "measure", "base", "inject"],
        "front" => &["run", "analyse", "measure", "base", "inject"],
        "run" => &["analyse", "measure", "base", "inject"],
        "analyse" => &["base", "inject"],
        "measure" => &["base", "inject", "eaves-helper"],
        "base" => &["inject"],
        "inject" | "dev" | "eaves-helper" => &[],
        other => panic!("crates/{other} is not a layer"),
    }
}

fn may_use(user: &Crate, used: &Crate) -> bool {
    used.name == "eaves-build"
        || used.layer() == user.layer()
        || layers_below(user.layer()).contains(&used.layer())
}

#[test]
fn every_dependency_points_down() {
    let crates = crates();
    let mut faults = Vec::new();
    for user in &crates {
        let used = crates.iter().filter(|used| user.dependencies.contains(&used.name));
        let forbidden = used.filter(|used| !may_use(user, used));
        faults.extend(forbidden.map(|used| format!("{} uses {}", user.folder, used.folder)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_crate_is_named_after_its_folder() {
    for Crate { name, folder, .. } in crates() {
        let last = folder.rsplit('/').next().unwrap();
        assert!(name == last || name == format!("eaves-{last}"), "crates/{folder} holds {name}");
    }
}

#[test]
fn libraries_neither_parse_arguments_nor_erase_their_errors() {
    for package in crates() {
        let is_front_end = ["eaves", "front"].contains(&package.layer());
        let uses = |name: &str| package.dependencies.iter().any(|used| used == name);
        assert!(is_front_end || !uses("clap"), "{} uses clap", package.name);
        let may_erase = is_front_end || package.layer() == "run";
        assert!(may_erase || !uses("anyhow"), "{} uses anyhow", package.name);
    }
}
