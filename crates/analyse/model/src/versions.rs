//! Finds the loop that the user's build runs for a nest, unless that depends on run-time values.
//!
//! A compiler may generate several versions of a loop, and a listing does not show which one runs.
//! With Clang, one scalar loop is even both the remainder of the vector loop and its alternative. So
//! this module looks in the source for sizes that the compiled code could test.

use std::path::Path;

use eaves_source::{Access, Nest};
use indexmap::IndexSet;

use crate::assembly::CompiledLoop;
use crate::code::{CodeError, CompiledCode};
use crate::program::{Program, SelectedNest};
use crate::work::Work;

/// Compiles the user's file, and returns its code with the loop that runs for the nest.
pub fn loop_in_file(
    program: &Program,
    selected: &SelectedNest,
    work: &Work,
) -> Result<(CompiledCode, CompiledLoop), CodeError> {
    let (file, nest, source) = (Path::new(selected.function.file), &selected.nest, &program.source);
    let code = CompiledCode::in_file(program.listing()?, file, nest, &program.settings.toolchain);
    let found = code.main_loop(nest, work)?;
    if let Some(size) = selecting_size(program, selected, &found) {
        return Err(CodeError::Multiversioned { size: size.into() });
    }
    // A fully unrolled loop has the trip count of the file's own constants, whatever `-D` says.
    let is_overridden = |name: &str| source.given.contains_key(name) && source.declares(name);
    match nest.sizes.iter().find(|size| is_overridden(&size.name)) {
        Some(size) if found.depth + 1 < nest.loops.len() => {
            Err(CodeError::FixedSize { size: size.name.clone() })
        }
        _ => Ok((code, found)),
    }
}

/// Finds a size that decides a condition in the innermost loop, a stride or a short dependency distance.
fn selecting_size<'a>(
    program: &'a Program,
    selected: &'a SelectedNest,
    found: &CompiledLoop,
) -> Option<&'a str> {
    let nest = &selected.nest;
    // Even a single compiled loop contains the branch that is never taken with these sizes.
    if let Some(name) = nest.deciding_sizes.iter().find(|name| !program.is_macro(name)) {
        return Some(name);
    }
    if found.is_alone {
        return None;
    }
    let excerpt = program.source.excerpt(selected.function, selected.position, nest);
    let own = nest.sizes.iter().map(|size| (&size.name, &size.value));
    let sizes: IndexSet<_> = own.chain(&program.source.given).collect();
    let chooses = |&(name, value): &(&String, &i64)| {
        let mut others = [1, -1].into_iter().map(|by| excerpt.nest(name, value.saturating_add(by)));
        !program.is_macro(name)
            && others.find_map(|it| it).is_some_and(|other| accesses_differently(nest, &other))
    };
    sizes.into_iter().find(chooses).map(|(name, _)| name.as_str())
}

/// Whether the innermost loops differ in a stride, or in the distance between a store and another
/// access that overlaps with it within one run of the loop in `nest`.
fn accesses_differently(nest: &Nest, other: &Nest) -> bool {
    if nest.inner_accesses().count() != other.inner_accesses().count() {
        return true;
    }
    let pairs = nest.inner_accesses().zip(other.inner_accesses());
    let middle = nest.middle();
    let trips = nest.inner().trips(&middle);
    let distance = |from: &Access, to: &Access| to.offset.plus(&from.offset, -1);
    let overlap = |store: &Access, access: &Access| {
        let reach = nest.inner_stride(store).saturating_mul(trips).unsigned_abs();
        store.array == access.array
            && distance(store, access).is_some_and(|it| it.at(&middle).unsigned_abs() < reach)
    };
    pairs.clone().any(|(own, theirs)| nest.inner_stride(own) != other.inner_stride(theirs))
        || pairs.clone().filter(|(store, _)| store.writes).any(|(store, their_store)| {
            pairs.clone().any(|(access, theirs)| {
                overlap(store, access) && distance(store, access) != distance(their_store, theirs)
            })
        })
}
