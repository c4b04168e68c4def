//! `likwid-perfctr -t`: a line for each interval and set.

use anyhow::ensure;

use super::measure::{Run, heading};
use crate::counting::columns::{self, Columns};
use crate::counting::timeline::{cell, follow, series};
use crate::counting::{Host, Set, Sets, notes};
use crate::destination::{Destination, Form};
use crate::layout::{self, joined};
use crate::options::Options;
use crate::row;

fn names(Set { set, .. }: &Set) -> Vec<String> {
    let (count, names): (_, Vec<_>) = match set.metrics.is_empty() {
        true => ("EventCount", set.counters.iter().map(|it| it.event.clone()).collect()),
        false => ("MetricsCount", set.metrics.iter().map(|it| it.name.clone()).collect()),
    };
    [row!["# GID", count, "CpuCount", "Total runtime [s]"], names].concat()
}

pub fn run(
    host: &Host,
    options: &Options,
    sets: &Sets,
    run: Run,
    destination: Destination,
) -> anyhow::Result<u8> {
    options.refuse(&["m", "stats", "replay"], "with -t")?;
    ensure!(destination.form != Form::Json, "-t writes text or CSV, not .json");
    options.seconds("t")?;
    let (is_csv, seats) = (destination.form == Form::Csv, columns::seats(&host.machine, &run.cpus));
    let line = |cells: Vec<String>, separator| match is_csv {
        true => layout::csv(&[cells], 0),
        false => layout::printable(&cells.join(separator)) + "\n",
    };
    let cpus: Vec<String> = seats.iter().map(|seat| seat.cpu.to_string()).collect();
    let mut pending = match is_csv {
        true => line([row!["# HWThreads"], cpus].concat(), ""),
        false => format!("# HWThreads: {}\n", joined(cpus, "|")),
    };
    pending.extend(sets.all.iter().map(|set| line(names(set), "|")));
    if !destination.is_file() {
        layout::print(&heading(host, sets))?;
    }
    let mut lines = destination.growing()?;

    let (stat, mut first) = (run.stat.option("--interval", options.value("t")), None);
    let (status, counted) = follow(stat, &options.program, |interval| {
        let mut text = std::mem::take(&mut pending);
        let columns = Columns::new(&interval, &seats, run.span);
        for (number, set) in (1..).zip(&sets.all) {
            let series = series(set, &columns, &sets.constants);
            let start = row![number, series.len(), seats.len(), cell(interval.time)];
            text += &line(
                start.into_iter().chain(series.concat().into_iter().map(cell)).collect(),
                " ",
            );
        }
        first.get_or_insert(interval);
        lines.append(text.as_bytes());
        Ok(())
    })?;
    let written = lines.finish(&[]);
    let intervals = Vec::from_iter(first.iter().map(|it| Columns::new(it, &seats, run.span)));
    notes::explain(sets, &counted, &intervals, run.span);
    Ok(written.map(|()| status)?)
}
