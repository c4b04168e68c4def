//! The modes of `likwid-perfctr` that count: wrapper, marker and stethoscope.

use anyhow::ensure;

use super::{heading, timeline};
use crate::command::Renderers;
use crate::counting::columns;
use crate::counting::run::{Finished, Run};
use crate::counting::tables::{self, TableLayout};
use crate::counting::{Host, TranslatedSets, notes};
use crate::destination::{Destination, Format};
use crate::layout::{MISSING, RULE, joined};
use crate::messages;
use crate::options::Options;

pub fn run(host: &Host, options: &Options, renderers: &Renderers) -> anyhow::Result<u8> {
    ensure!(options.has("g"), "name a group with -g; -a lists the groups, and -h the options");
    if options.has("t") && !options.has("o") {
        messages::write_notes_as_comments();
    }
    let duration = options.seconds("S")?;
    if duration.is_some() {
        options.refuse(&["m", "replay"], "with -S")?;
        ensure!(options.program.is_empty(), "-S counts for a time, and runs no program");
    } else if !options.has("t") {
        ensure!(!options.program.is_empty(), "name a program to run, or a time with -S");
    }
    if !options.program.is_empty() {
        eaves_launch::Program::find(&options.program)?;
    }
    let groups = options.values("g");
    let sets = TranslatedSets::new(host, host.find(&groups)?)?;
    let mut run = Run::new(host, options)?;
    run.stat_options.add(options.has("replay").then_some("--replay"));
    run.stat_options.add_value("--source", options.value("source"));
    run.stat_options.add_value("--duration", options.value("S"));
    if options.has("m") {
        run.stat_options.add(["-m"]);
        run.variables.push(("LIKWID_EVENTS".into(), groups.join("|").into()));
        run.variables.push(("LIKWID_THREADS".into(), joined(&run.cpus, ",").into()));
    }
    let destination = Destination::of(options)?;
    if options.has("t") {
        return timeline::run(host, options, &sets, run, destination, renderers);
    }

    let on_screen = !destination.is_file();
    if on_screen {
        crate::layout::print(&heading::text(host, &sets))?;
    }
    let Finished { status, results, .. } = run.count(sets.groups()?)?;
    // Ranks on one host that name the same CPUs divide them, so the result may have fewer CPUs.
    let cpus = columns::column_cpus(&host.machine, results.cpus.as_ref().unwrap_or(&run.cpus));
    let regions = tables::regions(&results, &cpus, run.coverage);
    let style = TableLayout::Perfctr { always_stats: options.has("stats") };
    let blocks = tables::blocks(&sets, &results, &regions, run.coverage, style);
    let origin = notes::origin_line(regions.iter().map(|columns| columns.region));
    let clock = sets.constants.clock.map_or(MISSING.into(), |it| format!("{:.6} GHz", it * 1e-9));
    let info: Vec<_> = heading::fields(host, clock)
        .into_iter()
        .chain(origin.clone().map(|it| ("Origin", it)))
        .collect();
    let origin = origin.map(|line| format!("Origin:\t\t{line}\n")).unwrap_or_default();
    let text = match (destination.format, on_screen) {
        (Format::Text, true) => [RULE, &origin, &tables::text(&blocks, style)].concat(),
        (Format::Text, false) => {
            [heading::text(host, &sets), origin, tables::text(&blocks, style)].concat()
        }
        (Format::Csv, true) => RULE.to_owned() + &tables::csv(&blocks, &info),
        (Format::Csv, false) => tables::csv(&blocks, &info),
        (Format::Json, _) => tables::json(&blocks, &info, &cpus),
    };
    let written = destination.write(&text);
    notes::explain(&sets, &results, &regions, run.coverage);
    written.map(|()| status)
}
