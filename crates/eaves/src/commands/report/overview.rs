//! Picks what a report leads with, for both the terminal and the web page.

use std::collections::HashSet;

use eaves_report::{CallTree, Document, Row, Scope, Verdict, VerdictKind};

const MAX_FIRST_STEPS: usize = 3;
/// Advice without a predicted gain is ranked as if it saved this share of its row's time.
const GUESSED_SAVING: f64 = 0.15;
/// The percentage of the time that a first step must be able to save.
const MIN_SAVING: f64 = 1.0;

fn share(row: &Row) -> f64 {
    row.value("time_share").unwrap_or(0.0)
}

/// The nests and the activities, the largest first. An older report has only its loops.
pub fn time_rows(document: &Document) -> Vec<&Row> {
    let code = if document.nests.is_empty() && document.time.is_none() {
        &document.loops
    } else {
        &document.nests
    };
    let mut rows: Vec<&Row> = code.iter().chain(&document.activities).collect();
    rows.sort_by(|a, b| share(b).total_cmp(&share(a)));
    rows
}

/// The kinds of time with their percentages, the largest first.
pub fn budget(document: &Document) -> Vec<(&str, f64)> {
    let Some(time) = &document.time else { return Vec::new() };
    let others = time
        .activities
        .iter()
        .map(|(kind, &it)| (kind.known().map_or(kind.name(), |it| it.label()), it));
    let all = [("computing", time.computing_seconds)].into_iter().chain(others);
    let mut shares: Vec<_> =
        all.map(|(name, seconds)| (name, 100.0 * seconds / time.thread_seconds)).collect();
    shares.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    shares.retain(|&(_, percent)| percent >= 0.1);
    shares
}

/// The program's own lines whose time passes in libraries or in Python, and not only in its other lines.
pub fn own_lines(document: &Document) -> Vec<&Row> {
    let is_own =
        |row: &&Row| row.scope == Scope::Line && row.value("own_share") > Some(share(row) / 3.0);
    document.callers.iter().filter(is_own).collect()
}

/// The verdicts that could save most time. A library's loops are left to the lines that call them.
pub fn first_steps<'a>(document: &'a Document) -> Vec<(&'a Row, &'a Verdict)> {
    let lines = own_lines(document);
    let has_source = |row: &Row| row.place.as_ref().is_some_and(|place| !place.source.is_empty());
    let is_theirs = |row: &&Row| {
        lines.is_empty() || has_source(row) || matches!(row.scope.known(), Some(Scope::Activity(_)))
    };
    let saving = |&(row, verdict): &(&Row, &Verdict)| {
        let of_kind =
            document.activities.iter().filter(|other| other.scope == row.scope).map(share).sum();
        verdict
            .gain
            .map_or(GUESSED_SAVING * share(row).max(of_kind), |gain| 100.0 * (1.0 - 1.0 / gain))
    };
    let best = |row: &'a Row| {
        let advice = row.verdicts.iter().filter(|it| it.kind != VerdictKind::Unexplained);
        advice.map(|it| (row, it)).rev().max_by(|a, b| saving(a).total_cmp(&saving(b)))
    };
    let rows = time_rows(document).into_iter().filter(is_theirs).chain(lines.iter().copied());
    let mut steps = Vec::from_iter(rows.filter_map(best).filter(|it| saving(it) >= MIN_SAVING));
    steps.sort_by(|a, b| saving(b).total_cmp(&saving(a)));
    let mut flags = HashSet::new();
    steps.retain(|(_, verdict)| verdict.flags.as_ref().is_none_or(|it| flags.insert(it)));
    steps.truncate(MAX_FIRST_STEPS);
    steps
}

/// A call tree with the links that drawing it needs.
pub struct Tree<'a> {
    pub tree: &'a CallTree,
    /// Each node's percentage of the time, with all that it calls.
    pub shares: Vec<f64>,
    /// The nodes that each one calls, the largest first. The last entry has the outermost nodes.
    callees: Vec<Vec<usize>>,
}

impl<'a> Tree<'a> {
    pub fn new(tree: &'a CallTree) -> Self {
        let all = tree.nodes.iter().map(|node| node.seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        let shares: Vec<f64> =
            tree.inclusive_seconds().into_iter().map(|it| 100.0 * it / all).collect();
        let mut callees = vec![Vec::new(); tree.nodes.len() + 1];
        tree.nodes
            .iter()
            .enumerate()
            .for_each(|(index, node)| callees[node.caller.unwrap_or(tree.nodes.len())].push(index));
        callees
            .iter_mut()
            .for_each(|nodes| nodes.sort_by(|&a, &b| shares[b].total_cmp(&shares[a])));
        Self { tree, shares, callees }
    }

    /// The nodes below one, or at the top, that have at least this percentage.
    pub fn below(&self, node: Option<usize>, least: f64) -> impl DoubleEndedIterator<Item = usize> {
        self.callees[node.unwrap_or(self.shares.len())]
            .iter()
            .copied()
            .filter(move |&it| self.shares[it] >= least)
    }

    pub fn frame(&self, node: usize) -> &'a eaves_report::TreeFrame {
        &self.tree.frames[self.tree.nodes[node].frame]
    }
}
