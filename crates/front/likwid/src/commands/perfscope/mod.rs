//! `likwid-perfscope`: plots metrics over time in the terminal, or prints them as numbers or as a
//! gnuplot script.

mod groups;
mod plot;

use anyhow::ensure;
use eaves_launch::{LaunchError, Program};

use crate::command::{Command, Renderers};
use crate::counting::columns::{self, ColumnCpu, Columns};
use crate::counting::run::Run;
use crate::counting::timeline::{cell, series};
use crate::counting::{self, Host, TranslatedSet, TranslatedSets, notes};
use crate::layout::{self, joined, printable};
use crate::messages::{note, print_failure};
use crate::options::{Flag, Options};

use plot::{PREDEFINED, PredefinedPlot, Titles};

/// The status with which `eaves stat` fails, which a live plot passes on.
const PLOT_FAILURE: u8 = 125;

pub const COMMAND: Command = Command {
    name: "perfscope",
    about: "Plots metrics in the terminal while a program runs, as `eaves stat --plot` does.",
    flags: &[
        Flag::value(&["C"], "<list>", "Pin the threads to these CPUs, and count there"),
        Flag::value(&["c"], "<list>", "Count on these CPUs, without pinning; needs -d or -p"),
        Flag::value(
            &["g", "group"],
            "<string>",
            "A plot of -a, a group, or EVENTS,NAME=FORMULA:TITLE=TEXT",
        ),
        Flag::value(&["t", "time"], "<time>", "The length of an interval; 1s by default"),
        Flag::switch(&["a", "all"], "List the predefined plots"),
        Flag::switch(&["d", "dump"], "Print a line of numbers for each interval, and no plot"),
        Flag::switch(&["p", "plotdump"], "At the end, print a script for gnuplot"),
        Flag::value(&["r", "range"], "<count>", "With -p, keep only the last <count> intervals"),
        counting::FORCE,
        Flag::refused(
            &["host"],
            "the plot needs no display, so run the command there through ssh -t",
        ),
    ],
    takes_program: true,
    run,
};

fn run(options: &Options, renderers: &Renderers) -> anyhow::Result<u8> {
    if options.has("a") {
        return layout::print(&list_predefined()).map(|()| 0);
    }
    ensure!(options.has("g"), "name a plot with -g; -a lists them, and -h the options");
    ensure!(!options.program.is_empty(), "name a program to run");
    if !options.has("p") {
        options.refuse(&["r"], "without -p")?;
    }
    options.seconds("t")?;
    eaves_run::rank::outlive_job(|| measure(options, renderers))
}

fn measure(options: &Options, renderers: &Renderers) -> anyhow::Result<u8> {
    let host = Host::read()?;
    let plots = options.values("g").into_iter().map(|text| plot::parse(&host, text));
    let (sets, titles): (Vec<_>, Vec<_>) = plots.collect::<anyhow::Result<_>>()?;
    let sets = TranslatedSets::new(&host, sets)?;
    let draws = !options.has("d") && !options.has("p");
    if draws {
        options.refuse(
            &["c"],
            "on the terminal's plot, which has the sum of the program's threads; use -C, -d or -p",
        )?;
    }
    let mut run = Run::new(&host, options)?;
    Program::find(&options.program)?;
    run.stat_options.add(["-t", options.value("t").unwrap_or("1s")]);
    if draws {
        draw(&sets, &titles, &run, renderers)
    } else {
        dump(&host, &sets, &titles, &run, options, renderers)
    }
}

fn list_predefined() -> String {
    let entry = |PredefinedPlot { name, group, title, metrics }| {
        let matches = ["metric", "second metric"].iter().zip(metrics);
        let matches =
            joined(matches.map(|(which, name)| format!("\tMatch for {which}: {name}\n")), "");
        format!("Group {name}\n\tPerfctr group: {group}\n{matches}\tTitle of plot: {title}\n\n")
    };
    PREDEFINED.map(entry).concat()
}

fn draw(
    sets: &TranslatedSets,
    titles: &[Titles],
    run: &Run,
    renderers: &Renderers,
) -> anyhow::Result<u8> {
    let groups = groups::with_metrics(sets)?;
    let figures =
        groups.iter().flat_map(|group| &group.metrics).map(|metric| metric.name.clone()).collect();
    for Titles { plot, x, y } in titles {
        let y = if y.is_empty() { String::new() } else { format!(" {y}") };
        note(printable(&format!("{plot}:{y} over {x}")));
    }
    let plotted =
        run.request(groups).and_then(|(args, request)| (renderers.plot)(args, request, figures));
    Ok(plotted.unwrap_or_else(|error| {
        print_failure(COMMAND.name, &error);
        error.downcast_ref().map_or(PLOT_FAILURE, LaunchError::status)
    }))
}

/// Prints the lines of `-d` and the script of `-p`.
fn dump(
    host: &Host,
    sets: &TranslatedSets,
    titles: &[Titles],
    run: &Run,
    options: &Options,
    renderers: &Renderers,
) -> anyhow::Result<u8> {
    let range = options.parsed("r", str::parse::<std::num::NonZeroUsize>)?;
    let cpus = columns::column_cpus(&host.machine, &run.cpus);
    let mut lines = vec![Vec::new(); sets.all.len()];
    let finished = run.count_intervals(sets.groups()?, renderers, |interval| {
        let columns = Columns::new(interval, &cpus, run.coverage);
        for (number, (set, lines)) in (1..).zip(sets.all.iter().zip(&mut lines)) {
            let values = [interval.end_time]
                .into_iter()
                .chain(series(set, &columns, &sets.constants).concat());
            let line = joined(values.map(cell), " ") + "\n";
            if options.has("d") {
                layout::print(&format!("{number} {line}"))?;
            }
            lines.extend(options.has("p").then_some(line));
        }

        Ok(())
    })?;
    for ((set, titles), lines) in
        sets.all.iter().zip(titles).zip(&lines).filter(|_| options.has("p"))
    {
        let dropped = range.map_or(0, |range| lines.len().saturating_sub(range.get()));
        layout::print_measured(&gnuplot_script(set, titles, &cpus, &lines[dropped..].concat()))?;
    }
    let intervals = Vec::from_iter(
        finished.first_interval.iter().map(|it| Columns::new(it, &cpus, run.coverage)),
    );
    notes::explain(sets, &finished.results, &intervals, run.coverage);
    Ok(finished.status)
}

fn gnuplot_script(set: &TranslatedSet, titles: &Titles, cpus: &[ColumnCpu], data: &str) -> String {
    // Single quotes keep gnuplot from running a command that is in backquotes.
    let quoted = |text: &str| format!("'{}' noenhanced", printable(text).replace('\'', "''"));
    let curves =
        set.events.metrics.iter().flat_map(|metric| cpus.iter().map(move |cpu| (metric, cpu)));
    let curves = (2..).zip(curves).map(|(column, (metric, cpu))| {
        let title = quoted(&format!("C{}: {}", cpu.id, metric.name));
        format!("$data using 1:{column} with linespoints title {title}")
    });
    let [plot, x, y] = [&titles.plot, &titles.x, &titles.y].map(|title| quoted(title));
    format!(
        "$data << END\n{data}END\nset title {plot}\nset xlabel {x}\nset ylabel {y}\nplot {}\n",
        joined(curves, ", \\\n     ")
    )
}
