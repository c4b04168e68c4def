//! The figures of all ranks in one order, and the rule by which each is reduced to a total.

use std::fmt;
use std::sync::Arc;

use eaves_formula::Formula;
use eaves_overlap::ACTIVE_SECONDS;
use eaves_result::stat::{ByFigure, FigureNote, Source, Values};
use indexmap::IndexMap;

/// The columns that every job has.
pub const CALLS: usize = 0;
pub const SECONDS: usize = 1;

pub struct Columns {
    pub figures: IndexMap<String, FigureNote>,
    /// For each column, whether some rank has a value of it for a socket.
    is_per_socket: Vec<bool>,
    /// The column of each name in the latest list. Nearly all rows share that list, so this saves a
    /// lookup for each number.
    cached_names: Arc<[String]>,
    cached_columns: Vec<Option<usize>>,
}

/// How the values of a column are reduced to the total of a host or of the job.
pub enum Rule {
    Sum,
    Max,
    /// The time during which any rank was in the region.
    ActiveTime,
    /// A quantity that belongs to sockets, and so to no rank.
    PerSocket {
        is_averaged: bool,
    },
    /// A formula over other columns, which is evaluated on their totals.
    Metric {
        formula: Formula<usize>,
        uses_sockets: bool,
    },
    /// A metric whose formula cannot be parsed.
    Unknown,
}

impl Default for Columns {
    fn default() -> Self {
        let figure = |unit: &str| FigureNote {
            unit: unit.into(),
            source: Some(Source::Os),
            shown: true,
            ..FigureNote::default()
        };
        Self {
            figures: [("calls".into(), figure("")), ("seconds".into(), figure("s"))].into(),
            is_per_socket: vec![false; 2],
            cached_names: Arc::default(),
            cached_columns: Vec::new(),
        }
    }
}

impl Columns {
    /// The first of a rank's figures that an earlier rank defined differently.
    pub fn conflict<'a>(&self, theirs: &'a IndexMap<String, FigureNote>) -> Option<&'a str> {
        let differs = |known: &FigureNote, new: &FigureNote| {
            known.formula != new.formula || known.unit != new.unit
        };
        let conflicting = theirs
            .iter()
            .find(|(name, new)| self.figures.get(*name).is_some_and(|known| differs(known, new)));
        conflicting.map(|(name, _)| name.as_str())
    }

    /// Adds a rank's figures. The lowest rank's cause takes precedence, because the others may only
    /// say that they leave a socket to that rank.
    pub fn add(&mut self, theirs: IndexMap<String, FigureNote>, is_lowest: bool) {
        for (name, new) in theirs {
            let known = self.figures.entry(name).or_insert_with(|| new.clone());
            known.share = [known.share, new.share].into_iter().flatten().reduce(f64::min);
            for caveat in new.caveats {
                if !known.caveats.contains(&caveat) {
                    known.caveats.push(caveat);
                }
            }
            if new.problem.get().is_some() && (is_lowest || known.problem.get().is_none()) {
                known.problem = new.problem;
            }
        }
        self.is_per_socket.resize(self.figures.len(), false);
        // A name that had no column may have one now.
        self.cached_names = Arc::default();
        self.cached_columns.clear();
    }

    /// Pairs each entry with its column. Entries that name no figure are left out.
    pub fn indexed<'a, V: Copy>(
        &'a mut self,
        entries: &'a ByFigure<V>,
    ) -> impl Iterator<Item = (usize, V)> {
        if !Arc::ptr_eq(&self.cached_names, entries.names()) {
            self.cached_names = Arc::clone(entries.names());
            self.cached_columns.clear();
            let columns = entries.names().iter().map(|name| self.figures.get_index_of(name));
            self.cached_columns.extend(columns);
        }
        let pairs = self.cached_columns.iter().zip(entries.entries());
        pairs.filter_map(|(&column, &value)| Some((column?, value)))
    }

    /// The values in the order of the columns, with NaN for those that are missing.
    pub fn row(&mut self, values: &Values) -> Box<[f64]> {
        let mut row = vec![f64::NAN; self.figures.len()];
        for (column, value) in self.indexed(values) {
            row[column] = value.map_or(f64::NAN, f64::from);
        }
        row.into()
    }

    /// Notes the columns for which a socket's row has a value.
    pub fn mark_per_socket(&mut self, row: &[f64]) {
        self.is_per_socket.iter_mut().zip(row).for_each(|(mark, value)| *mark |= !value.is_nan());
    }

    pub fn rules(&self) -> Vec<Rule> {
        let is_per_socket = |column: usize| self.is_per_socket[column] && column > SECONDS;
        let quantity = |name: &str| {
            let name = name.trim_start_matches('{').trim_end_matches('}').trim();
            let has_name = |(known, figure): (&String, &FigureNote)| {
                figure.formula.is_none() && known.eq_ignore_ascii_case(name)
            };
            self.figures.iter().position(has_name).ok_or(fmt::Error)
        };
        let active = self.figures.get_index_of(ACTIVE_SECONDS);
        let rule = |(column, figure): (usize, &FigureNote)| match &figure.formula {
            Some(text) => Formula::parse(text, quantity).map_or(Rule::Unknown, |formula| {
                let uses_sockets = formula.inputs().any(|&input| is_per_socket(input));
                Rule::Metric { formula, uses_sockets }
            }),
            None if column == SECONDS => Rule::Max,
            None if Some(column) == active => Rule::ActiveTime,
            None if is_per_socket(column) => Rule::PerSocket { is_averaged: figure.averaged },
            None => Rule::Sum,
        };
        self.figures.values().enumerate().map(rule).collect()
    }
}

impl Rule {
    pub fn belongs_to_sockets(&self) -> bool {
        matches!(self, Self::PerSocket { .. } | Self::Metric { uses_sockets: true, .. })
    }
}
