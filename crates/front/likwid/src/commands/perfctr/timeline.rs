//! `likwid-perfctr -t`: writes a line for each interval and set.

use anyhow::ensure;

use super::heading;
use crate::command::Renderers;
use crate::counting::columns::{self, Columns};
use crate::counting::run::Run;
use crate::counting::timeline::{cell, series};
use crate::counting::{Host, TranslatedSet, TranslatedSets, notes};
use crate::destination::{Destination, Format};
use crate::layout::{self, joined};
use crate::options::Options;
use crate::row;

fn heading_cells(TranslatedSet { events: set, .. }: &TranslatedSet) -> Vec<String> {
    let (count, names): (_, Vec<_>) = match set.metrics.is_empty() {
        true => ("EventCount", set.counters.iter().map(|it| it.event.clone()).collect()),
        false => ("MetricsCount", set.metrics.iter().map(|it| it.name.clone()).collect()),
    };
    [row!["# GID", count, "CpuCount", "Total runtime [s]"], names].concat()
}

pub fn run(
    host: &Host,
    options: &Options,
    sets: &TranslatedSets,
    mut run: Run,
    destination: Destination,
    renderers: &Renderers,
) -> anyhow::Result<u8> {
    options.refuse(&["m", "stats", "replay"], "with -t")?;
    ensure!(destination.format != Format::Json, "-t writes text or CSV, not .json");
    options.seconds("t")?;
    let (is_csv, cpus) =
        (destination.format == Format::Csv, columns::column_cpus(&host.machine, &run.cpus));
    let line = |cells: Vec<String>, separator| match is_csv {
        true => layout::csv(&[cells], 0),
        false => layout::printable(&cells.join(separator)) + "\n",
    };
    let ids: Vec<String> = cpus.iter().map(|cpu| cpu.id.to_string()).collect();
    let mut pending = match is_csv {
        true => line([row!["# HWThreads"], ids].concat(), ""),
        false => format!("# HWThreads: {}\n", joined(ids, "|")),
    };
    pending.extend(sets.all.iter().map(|set| line(heading_cells(set), "|")));
    if !destination.is_file() {
        layout::print(&heading::text(host, sets))?;
    }
    let mut lines = destination.growing()?;

    run.stat_options.add_value("--interval", options.value("t"));
    let finished = run.count_intervals(sets.groups()?, renderers, |interval| {
        let mut text = std::mem::take(&mut pending);
        let columns = Columns::new(interval, &cpus, run.coverage);
        for (number, set) in (1..).zip(&sets.all) {
            let series = series(set, &columns, &sets.constants);
            let start = row![number, series.len(), cpus.len(), cell(interval.end_time)];
            text += &line(
                start.into_iter().chain(series.concat().into_iter().map(cell)).collect(),
                " ",
            );
        }

        lines.append(text.as_bytes());
        Ok(())
    })?;
    let written = lines.finish(&[]);
    let intervals = Vec::from_iter(
        finished.first_interval.iter().map(|it| Columns::new(it, &cpus, run.coverage)),
    );
    notes::explain(sets, &finished.results, &intervals, run.coverage);
    Ok(written.map(|()| finished.status)?)
}
