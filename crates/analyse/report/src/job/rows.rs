//! Matches the rows of a job's ranks with each other.

use eaves_profile::Module;
use indexmap::IndexMap;

use super::row::RowSum;
use crate::document::{FigureNote, Row};
use crate::kinds::Scope;

/// What identifies a row across ranks.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Named {
        name: String,
        scope: String,
    },
    /// A function is at the same address of its file in every process.
    Code {
        module: String,
        address: u64,
        is_loop: bool,
    },
    /// A nest, a line, an activity or an array, wherever it was compiled to.
    Source {
        name: String,
        scope: String,
        location: (Option<String>, Option<u32>, u64),
    },
}

#[derive(Default)]
pub struct Rows(IndexMap<Key, RowSum>);

fn key(row: &Row) -> Key {
    let (name, scope) = (row.name.clone(), row.scope.name().into());
    let Some(place) = row.place.as_ref() else { return Key::Named { name, scope } };
    let is_generated = place.module == Module::GENERATED;
    let is_in_source = matches!(
        row.scope.known(),
        Some(Scope::Nest | Scope::Line | Scope::Activity(_) | Scope::Data(_))
    );
    if is_in_source || is_generated {
        let address = if place.line.is_some() || is_generated { 0 } else { place.address };
        return Key::Source { name, scope, location: (place.file.clone(), place.line, address) };
    }
    // A rank that had no window in a function does not know its loops, or that it has any.
    Key::Code {
        module: place.module.clone(),
        address: place.address,
        is_loop: row.scope == Scope::Loop,
    }
}

impl Rows {
    /// Returns the number by which each row is known from now on.
    pub fn add(&mut self, rank: u32, rows: Vec<Row>) -> Vec<usize> {
        let add = |row: Row| {
            let entry = self.0.entry(key(&row));
            (entry.index(), entry.or_default().add(rank, row)).0
        };
        rows.into_iter().map(add).collect()
    }

    pub fn in_order(self, ranks: usize, notes: &mut IndexMap<String, FigureNote>) -> Vec<Row> {
        self.0.into_values().map(|row| row.finish(ranks, f64::NAN, notes)).collect()
    }

    /// The rows with most time, by their numbers. `all_seconds` is the time that their shares refer to.
    pub fn hottest(
        self,
        limit: usize,
        ranks: usize,
        all_seconds: f64,
        notes: &mut IndexMap<String, FigureNote>,
    ) -> IndexMap<usize, Row> {
        let mut rows: Vec<_> = self.0.into_values().enumerate().collect();
        rows.sort_by(|(_, a), (_, b)| b.seconds().total_cmp(&a.seconds()));
        rows.into_iter()
            .take(limit)
            .map(|(number, row)| (number, row.finish(ranks, all_seconds, notes)))
            .collect()
    }
}
