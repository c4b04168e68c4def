//! The figures of all ranks in one order, and how each is added up.

use eaves_formula::Formula;
use indexmap::IndexMap;

use crate::input::Pairs;
use crate::job::Figure;

pub const CALLS: usize = 0;
pub const SECONDS: usize = 1;
pub const ACTIVE_SECONDS: &str = "active_seconds";
pub const MAX_COLUMNS: usize = 1024;

pub struct Columns {
    pub figures: IndexMap<String, Figure>,
    /// For each column, whether some rank has it under a socket.
    shared: Vec<bool>,
}

pub enum Rule {
    Sum,
    Longest,
    /// The time during which any rank was in the region.
    Active,
    /// It belongs to sockets, and so not to ranks.
    Shared {
        is_averaged: bool,
    },
    Metric {
        formula: Formula<usize>,
        uses_shared: bool,
    },
    /// A metric whose formula cannot be read.
    Unknown,
}

impl Default for Columns {
    fn default() -> Self {
        let figure = |unit: &str| Figure {
            unit: unit.into(),
            source: Some("os".into()),
            events: serde_json::Value::Array(Vec::new()),
            shown: true,
            ..Figure::default()
        };
        Self {
            figures: [("calls".into(), figure("")), ("seconds".into(), figure("s"))].into(),
            shared: vec![false; 2],
        }
    }
}

impl Columns {
    /// The first figure that means something else than it did for earlier ranks.
    pub fn clash<'a>(&self, theirs: &'a IndexMap<String, Figure>) -> Option<&'a str> {
        let differs =
            |known: &Figure, new: &Figure| known.formula != new.formula || known.unit != new.unit;
        let clashing = theirs
            .iter()
            .find(|(name, new)| self.figures.get(*name).is_some_and(|known| differs(known, new)));
        clashing.map(|(name, _)| name.as_str())
    }

    /// The lowest rank's cause wins: the others may only say that they leave a socket to it.
    pub fn learn(&mut self, theirs: IndexMap<String, Figure>, is_lowest: bool) {
        for (name, new) in theirs {
            let known = self.figures.entry(name).or_insert_with(|| new.clone());
            known.share = [known.share, new.share].into_iter().flatten().reduce(f64::min);
            for caveat in new.caveats {
                if !known.caveats.contains(&caveat) {
                    known.caveats.push(caveat);
                }
            }
            if new.cause.is_some() && (is_lowest || known.cause.is_none()) {
                (known.cause, known.remedy) = (new.cause, new.remedy);
            }
        }
        self.shared.resize(self.figures.len(), false);
    }

    /// Entries that name no figure are left out.
    pub fn indexed<'a, V: Copy>(&'a self, pairs: &'a Pairs<V>) -> impl Iterator<Item = (usize, V)> {
        pairs.0.iter().enumerate().filter_map(|(position, (name, value))| {
            // Nearly always the ranks agree on the order, which spares a hash for each number.
            let is_in_place =
                self.figures.get_index(position).is_some_and(|(known, _)| *known == name.0);
            Some((
                if is_in_place { position } else { self.figures.get_index_of(&*name.0)? },
                *value,
            ))
        })
    }

    pub fn row(&self, pairs: &Pairs<Option<f64>>) -> Box<[f64]> {
        let mut values = vec![f64::NAN; self.figures.len()];
        self.indexed(pairs).for_each(|(column, value)| values[column] = value.unwrap_or(f64::NAN));
        values.into()
    }

    pub fn mark_shared(&mut self, row: &[f64]) {
        self.shared.iter_mut().zip(row).for_each(|(shared, value)| *shared |= !value.is_nan());
    }

    pub fn rules(&self) -> Vec<Rule> {
        let is_shared = |column: usize| self.shared[column] && column > SECONDS;
        let quantity = |name: &str| {
            let name = name.trim_start_matches('{').trim_end_matches('}').trim();
            let is_it = |(known, figure): (&String, &Figure)| {
                figure.formula.is_none() && known.eq_ignore_ascii_case(name)
            };
            self.figures.iter().position(is_it).ok_or_else(String::new)
        };
        let active = self.figures.get_index_of(ACTIVE_SECONDS);
        let rule = |(column, figure): (usize, &Figure)| match &figure.formula {
            Some(text) => Formula::parse(text, quantity).map_or(Rule::Unknown, |formula| {
                let uses_shared = formula.inputs().any(|&input| is_shared(input));
                Rule::Metric { formula, uses_shared }
            }),
            None if column == SECONDS => Rule::Longest,
            None if Some(column) == active => Rule::Active,
            None if is_shared(column) => Rule::Shared { is_averaged: figure.averaged },
            None => Rule::Sum,
        };
        self.figures.values().enumerate().map(rule).collect()
    }
}

impl Rule {
    pub fn belongs_to_sockets(&self) -> bool {
        matches!(self, Self::Shared { .. } | Self::Metric { uses_shared: true, .. })
    }
}
