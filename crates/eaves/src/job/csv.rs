//! Renders a job as CSV. Each row has one figure, so the columns are the same for every group.

use eaves_job::{Job, Observation, Spread};
use eaves_result::Origin;

use super::content::{self, NoteKind};
use crate::render::Cell;

const HEADER: [&str; 12] = [
    "region",
    "scope",
    "over",
    "statistic",
    "rank",
    "host",
    "figure",
    "value",
    "unit",
    "origin",
    "cause",
    "remedy",
];

pub fn rows(job: &Job, per_rank: bool) -> Vec<Vec<Cell>> {
    let mut rows = vec![HEADER.map(Cell::text).to_vec()];
    let text = |text: Option<&str>| text.map_or(Cell::Empty, Cell::text);
    for region in &job.regions {
        for (column, (name, figure)) in job.figures.iter().enumerate() {
            let mut add = |over: &str,
                           statistic: &str,
                           rank: Option<u32>,
                           host: Option<&str>,
                           value: Option<f64>| {
                let unit = if statistic == "imbalance" { "" } else { &figure.unit };
                let origin = value.and(region.origin.get(name)).unwrap_or(&Origin::Unavailable);
                let mut row =
                    [&region.name, region.scope.name(), over, statistic].map(Cell::text).to_vec();
                row.extend([
                    rank.map_or(Cell::Empty, Cell::number),
                    text(host),
                    Cell::text(name),
                    value.map_or(Cell::Empty, Cell::number),
                ]);
                row.extend([unit, origin.name()].map(Cell::text));
                let problem = figure.problem.get().filter(|_| value.is_none());
                row.push(text(problem.map(|problem| &*problem.cause)));
                row.push(text(problem.map(|problem| &*problem.remedy)));
                rows.push(row);
            };
            add("job", "total", None, None, region.total.values.value(name));
            let spreads = region
                .spread
                .get(name)
                .into_iter()
                .flat_map(|spreads| [("ranks", &spreads.ranks), ("hosts", &spreads.hosts)]);
            for (over, spread) in
                spreads.filter_map(|(over, spread)| Some((over, spread.as_ref()?)))
            {
                let Spread { min, max, median, mean, imbalance, outliers, .. } = spread;
                for (statistic, Observation { value, rank, host }) in [("min", min), ("max", max)]
                    .into_iter()
                    .chain(outliers.iter().map(|one| ("outlier", one)))
                {
                    add(over, statistic, *rank, Some(host), Some(*value));
                }
                for (statistic, value) in [("median", *median), ("mean", *mean)]
                    .into_iter()
                    .chain(imbalance.map(|part| ("imbalance", part)))
                {
                    add(over, statistic, None, None, Some(value));
                }
            }
            for row in region.hosts.rows.iter().chain(region.ranks.rows.iter().filter(|_| per_rank))
            {
                add(
                    if row.rank().is_some() { "rank" } else { "host" },
                    "total",
                    row.rank(),
                    Some(&row.host),
                    row.value(column),
                );
            }
        }
    }
    let caveats = content::notes(job).into_iter().filter(|note| note.kind == NoteKind::Caveat);
    rows.extend(caveats.map(|note| remark("(caveat)", &note.text)));
    rows.extend(job.warnings.iter().map(|warning| remark("(warning)", warning)));
    rows
}

/// A row that has only its kind in the column `figure`, and its text in the column `cause`.
fn remark(kind: &str, text: &str) -> Vec<Cell> {
    let cell = |column| match column {
        "figure" => Cell::text(kind),
        "cause" => Cell::text(text),
        _ => Cell::Empty,
    };
    HEADER.map(cell).to_vec()
}
