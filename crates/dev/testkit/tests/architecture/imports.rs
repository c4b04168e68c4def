//! Checks that no files of a crate import each other in a circle.
//!
//! A name is followed through re-exports to the file that defines it. Declaring a module, or
//! re-exporting from it, is not an import.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};
use syn::{ItemUse, UseTree, Visibility};

use crate::workspace::{ModulePath, crates};

/// The paths that one file mentions.
#[derive(Default)]
struct Paths {
    /// What each `use` names, by the name that it brings into scope.
    in_scope: BTreeMap<String, Vec<String>>,
    /// The paths of private `use` items, and those written out in the code.
    used: Vec<Vec<String>>,
}

impl Paths {
    fn of(file: &syn::File) -> Self {
        let mut paths = Self::default();
        paths.visit_file(file);
        paths
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_private: bool) {
        let extended = |name: &syn::Ident| match name.to_string() {
            name if name == "self" && !prefix.is_empty() => prefix.to_vec(),
            name => [prefix, &[name]].concat(),
        };
        let (path, alias) = match tree {
            UseTree::Path(step) => {
                return self.add_use(&extended(&step.ident), &step.tree, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(prefix, tree, is_private));
            }
            UseTree::Glob(_) => (prefix.to_vec(), Some("*".into())),
            UseTree::Name(name) => (extended(&name.ident), None),
            UseTree::Rename(name) => (extended(&name.ident), Some(name.rename.to_string())),
        };
        self.used.extend(is_private.then(|| path.clone()));
        self.in_scope.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&[], &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    /// An inline module is part of its file, so its `super` is the file itself.
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let mut inner = Self::default();
        visit::visit_item_mod(&mut inner, module);
        let without_super = |path: Vec<String>| path[usize::from(path[0] == "super")..].to_vec();
        self.used.extend(inner.used.into_iter().map(without_super));
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

type Modules = BTreeMap<ModulePath, Paths>;

/// The module that defines what `path` names in `module`, or `None` if it is in another crate.
fn defining_module(modules: &Modules, module: &[String], path: &[String]) -> Option<ModulePath> {
    let mut current = module.to_vec();
    for (position, name) in path.iter().enumerate() {
        let child = [&current[..], std::slice::from_ref(name)].concat();
        let imported = modules[&current].in_scope.get(name).filter(|target| target[0] != *name);
        match (name.as_str(), imported) {
            ("crate", _) => current.clear(),
            ("self", _) => {}
            ("super", _) => drop(current.pop()),
            _ if modules.contains_key(&child)
                && (imported.is_none() || position + 1 < path.len()) =>
            {
                current = child
            }
            (_, Some(target)) => {
                return defining_module(
                    modules,
                    &current,
                    &[target, &path[position + 1..]].concat(),
                );
            }
            _ => return (position > 0).then_some(current),
        }
    }
    // The path names a module as a whole. What is taken from it shows in other paths.
    None
}

/// The groups of modules in which each imports every other, directly or not.
fn circles(modules: &Modules) -> BTreeSet<BTreeSet<String>> {
    let imports = |module: &ModulePath| -> BTreeSet<ModulePath> {
        let paths = modules[module].used.iter();
        paths.filter_map(|path| defining_module(modules, module, path)).collect()
    };
    let imports: BTreeMap<_, _> = modules.keys().map(|module| (module, imports(module))).collect();
    let reachable = |start: &ModulePath| {
        let (mut seen, mut queue) = (BTreeSet::new(), vec![start.clone()]);
        while let Some(module) = queue.pop() {
            queue
                .extend(imports[&module].iter().filter(|&next| seen.insert(next.clone())).cloned());
        }
        seen
    };
    let reach: BTreeMap<_, _> = modules.keys().map(|module| (module, reachable(module))).collect();
    let circle_of = |module: &ModulePath| -> BTreeSet<String> {
        let members = reach[module].iter().filter(|other| reach[other].contains(module));
        members.map(|member| format!("crate::{}", member.join("::"))).collect()
    };
    modules.keys().map(circle_of).filter(|circle| circle.len() > 1).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for package in crates() {
        let files = package.source_files().into_iter();
        let modules = files.map(|(module, file)| (module, Paths::of(&file.syntax))).collect();
        found.extend(
            circles(&modules).into_iter().map(|circle| format!("{}: {circle:?}", package.folder)),
        );
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let circles_with = |second: &str| {
        let root = "mod a; mod b; pub use a::A; pub use b::B;";
        let files = [(None, root), (Some("a"), "pub struct A(crate::B);"), (Some("b"), second)];
        let parsed = files.map(|(name, text)| {
            (
                name.into_iter().map(String::from).collect(),
                Paths::of(&syn::parse_file(text).unwrap()),
            )
        });
        circles(&parsed.into()).len()
    };
    assert_eq!(circles_with("use std::fs::File; pub struct B(File);"), 0);
    assert_eq!(circles_with("use super::{A}; pub struct B(Box<A>);"), 1);
    assert_eq!(circles_with("use crate::a; pub struct B(Box<a::A>);"), 1);
}
