//! Finds the sizes by which compiled code may choose among versions of a loop at run time.
//!
//! A listing does not show which version runs. With Clang, one scalar loop is even both the
//! remainder of the vector loop and its alternative. So the source is asked what could be tested.

use eaves_model::incore::assembly::Loop;
use eaves_source::{Access, Nest};
use indexmap::IndexSet;

use super::program::{Chosen, Program};

/// A size that decides a condition in the innermost loop, or else a stride or a short distance.
pub fn choosing_size<'a>(
    program: &'a Program,
    chosen: &'a Chosen,
    found: &Loop,
) -> Option<&'a str> {
    let nest = &chosen.nest;
    // Even a single compiled loop has the branch that these sizes never take.
    if let Some(name) = nest.deciding_sizes.iter().find(|name| !program.is_macro(name)) {
        return Some(name);
    }
    if found.is_alone {
        return None;
    }
    let excerpt = program.source.excerpt(chosen.function, chosen.position, nest);
    let own = nest.sizes.iter().map(|(name, value)| (name, value));
    let sizes: IndexSet<_> = own.chain(&program.source.given).collect();
    let chooses = |&(name, value): &(&String, &i64)| {
        let mut others = [1, -1].into_iter().map(|by| excerpt.nest(name, value.saturating_add(by)));
        !program.is_macro(name)
            && others.find_map(|it| it).is_some_and(|other| walks_differently(nest, &other))
    };
    sizes.into_iter().find(chooses).map(|(name, _)| name.as_str())
}

/// Whether the innermost loops differ in a stride, or in the distance between a store and another
/// access that overlap within one run of the first loop.
fn walks_differently(nest: &Nest, other: &Nest) -> bool {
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
