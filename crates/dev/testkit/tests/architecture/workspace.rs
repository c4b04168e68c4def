//! Lists the crates below `crates/` with their dependencies, and parses their source files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_testkit::{in_repository, run};
use serde_json::Value;

pub struct Crate {
    pub name: String,
    /// The path below `crates/`, such as `measure/count`.
    pub folder: String,
    /// The packages that the crate or its build script uses. Those of its tests are left out.
    pub dependencies: Vec<String>,
}

/// A path of modules within a crate. The crate's root has the empty path.
pub type ModulePath = Vec<String>;

pub struct SourceFile {
    pub path: PathBuf,
    /// The file's syntax, without the items that only tests compile.
    pub syntax: syn::File,
}

pub fn crates() -> Vec<Crate> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
    let metadata = run(cargo.current_dir(in_repository(""))).succeeded().stdout_json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |package: &Value| {
        let manifest = PathBuf::from(text(&package["manifest_path"]));
        let folder = manifest.parent()?.strip_prefix(in_repository("crates")).ok()?;
        let dependencies = package["dependencies"].as_array()?.iter();
        let dependencies = dependencies.filter(|dependency| dependency["kind"] != "dev");
        Some(Crate {
            name: text(&package["name"]),
            folder: folder.display().to_string(),
            dependencies: dependencies.map(|dependency| text(&dependency["name"])).collect(),
        })
    };
    let crates: Vec<_> =
        metadata["packages"].as_array().unwrap().iter().filter_map(describe).collect();
    assert!(crates.len() > 20, "cargo lists only {} crates below crates/", crates.len());
    crates
}

impl Crate {
    /// The first part of the folder, such as `measure`.
    pub fn layer(&self) -> &str {
        self.folder.split('/').next().unwrap()
    }

    /// The files of the library, or of the program if there is no library.
    pub fn source_files(&self) -> BTreeMap<ModulePath, SourceFile> {
        let source = in_repository("crates").join(&self.folder).join("src");
        let roots = ["lib.rs", "main.rs"].map(|name| source.join(name));
        let mut files = BTreeMap::new();
        let root = roots.into_iter().find(|root| root.exists()).unwrap();
        add_module(root, &source, Vec::new(), &mut files);
        files
    }
}

fn add_module(
    path: PathBuf,
    directory: &Path,
    module: ModulePath,
    files: &mut BTreeMap<ModulePath, SourceFile>,
) {
    let mut syntax = syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap();
    syntax.items.retain(|item| !is_test_only(item));
    for item in &syntax.items {
        let syn::Item::Mod(child @ syn::ItemMod { content: None, .. }) = item else { continue };
        let name = child.ident.to_string();
        let below = directory.join(&name);
        let file = Some(below.join("mod.rs")).filter(|file| file.exists());
        let file = file.unwrap_or_else(|| below.with_extension("rs"));
        add_module(file, &below, [&module[..], &[name]].concat(), files);
    }
    files.insert(module, SourceFile { path, syntax });
}

fn is_test_only(item: &syn::Item) -> bool {
    let attributes = match item {
        syn::Item::Mod(item) => &item.attrs,
        syn::Item::Fn(item) => &item.attrs,
        syn::Item::Use(item) => &item.attrs,
        _ => return false,
    };
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string();
            condition == "test" || condition.starts_with("all (test")
        }
        other => other.path().is_ident("test"),
    })
}
