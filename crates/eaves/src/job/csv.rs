//! A job in CSV: one figure a row, so the columns are the same for every group.

use eaves_job::{Job, Member, Spread};

use super::words;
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
                let origin =
                    value.and(region.origin.get(name)).map_or("unavailable", String::as_str);
                let mut row =
                    [&region.name, &region.scope, over, statistic].map(Cell::text).to_vec();
                row.extend([
                    rank.map_or(Cell::Empty, Cell::number),
                    text(host),
                    Cell::text(name),
                    value.map_or(Cell::Empty, Cell::number),
                ]);
                row.extend([unit, origin].map(Cell::text));
                row.extend(
                    [&figure.cause, &figure.remedy]
                        .map(|words| text(words.as_deref().filter(|_| value.is_none()))),
                );
                rows.push(row);
            };
            add(
                "job",
                "total",
                None,
                None,
                region.total.values.get(name).copied().flatten().map(|number| number.0),
            );
            let spreads = region
                .spread
                .get(name)
                .into_iter()
                .flat_map(|spreads| [("ranks", &spreads.ranks), ("hosts", &spreads.hosts)]);
            for (over, spread) in
                spreads.filter_map(|(over, spread)| Some((over, spread.as_ref()?)))
            {
                let Spread { min, max, median, mean, imbalance, outliers, .. } = spread;
                for (statistic, Member { value, rank, host }) in [("min", min), ("max", max)]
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
    let caveats = words::notes(job)
        .into_iter()
        .filter(|(label, _)| *label == "caveat")
        .map(|(_, caveat)| ("(caveat)", caveat));
    for (kind, remark) in
        caveats.chain(job.warnings.iter().cloned().map(|warning| ("(warning)", warning)))
    {
        rows.push(
            HEADER
                .map(|name| {
                    text(
                        [("figure", kind), ("cause", &remark)]
                            .iter()
                            .find(|it| it.0 == name)
                            .map(|it| it.1),
                    )
                })
                .to_vec(),
        );
    }
    rows
}
