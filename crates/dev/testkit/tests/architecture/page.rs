//! Checks that `ARCHITECTURE.md` describes every crate, and names only files that exist.

use eaves_testkit::in_repository;

use crate::workspace::crates;

fn page() -> String {
    std::fs::read_to_string(in_repository("ARCHITECTURE.md")).unwrap()
}

#[test]
fn the_files_that_it_names_exist() {
    let (page, crates) = (page(), crates());
    let prose: String = page.split("```").step_by(2).collect();
    let is_path = |text: &&str| {
        let first = text.split_once('/').map(|(first, _)| first);
        !text.contains(' ') && crates.iter().any(|package| Some(package.layer()) == first)
    };
    let paths: Vec<&str> = prose.split('`').skip(1).step_by(2).filter(is_path).collect();
    assert!(paths.len() > 30, "{paths:?}");
    let missing: Vec<_> =
        paths.iter().filter(|path| !in_repository("crates").join(path).exists()).collect();
    assert!(missing.is_empty(), "crates/ has no {missing:#?}");
}

#[test]
fn every_crate_has_a_row() {
    let page = page();
    for package in crates() {
        let row = format!("\n| `{}` | ", package.folder);
        assert!(page.contains(&row), "crates/{} has no row", package.folder);
    }
}
