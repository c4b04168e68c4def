//! `likwid-perfscope`.

mod plot;

use anyhow::{Context, ensure};
use eaves_formula::{Operator, Value};

use super::Command;
use super::perfctr::Run;
use crate::counting::columns::{self, Columns, Seat};
use crate::counting::timeline::{cell, follow, series};
use crate::counting::{self, Host, Set, Sets, notes};
use crate::layout::{self, joined, printable};
use crate::options::{Flag, Options};
use crate::sets::{Constants, Input, Metric, Source};
use plot::{PREPARED, Titles};

pub const COMMAND: Command = Command {
    name: "perfscope",
    about: "Plots metrics in the terminal while a program runs, by `eaves stat --plot`.",
    flags: &[
        Flag::value(&["C"], "<list>", "Pin the threads to these CPUs, and count there"),
        Flag::value(&["c"], "<list>", "Count on these CPUs, and pin nothing; needs -d or -p"),
        Flag::value(
            &["g", "group"],
            "<string>",
            "A plot of -a, a group, or EVENTS,NAME=FORMULA:TITLE=TEXT",
        ),
        Flag::value(&["t", "time"], "<time>", "The length of an interval; 1s by default"),
        Flag::switch(&["a", "all"], "List the prepared plots"),
        Flag::switch(&["d", "dump"], "Print a line of numbers for each interval, and no plot"),
        Flag::switch(&["p", "plotdump"], "At the end, print a script for gnuplot"),
        Flag::value(&["r", "range"], "<count>", "With -p, keep only so many of the last intervals"),
        counting::FORCE,
        Flag::refused(
            &["host"],
            "the plot needs no display, so run the command there through ssh -t",
        ),
    ],
    takes_program: true,
    run,
};

fn run(options: &Options) -> anyhow::Result<u8> {
    if options.has("a") {
        return layout::print(&prepared()).map(|()| 0);
    }
    ensure!(options.has("g"), "name a plot with -g; -a lists them, and -h the options");
    ensure!(!options.program.is_empty(), "name a program to run");
    if !options.has("p") {
        options.refuse(&["r"], "without -p")?;
    }
    options.seconds("t")?;
    let host = Host::read()?;
    let plots = options.values("g").into_iter().map(|text| plot::parse(&host, text));
    let (sets, titles): (Vec<_>, Vec<_>) = plots.collect::<anyhow::Result<_>>()?;
    let sets = Sets::new(&host, sets)?;
    let draws = !options.has("d") && !options.has("p");
    if draws {
        options.refuse(
            &["c"],
            "on the terminal's plot, which has the sum of the program's threads; use -C, -d or -p",
        )?;
    }
    let mut run = Run::of(&host, options)?;
    run.stat = run.stat.args(["-t", options.value("t").unwrap_or("1s")]);
    if draws {
        draw(&sets, &titles, run, options)
    } else {
        dump(&host, &sets, &titles, run, options)
    }
}

fn prepared() -> String {
    let entry = |(name, group, title, metrics): (&str, &str, &str, &[&str])| {
        let matches = ["metric", "second metric"].iter().zip(metrics);
        let matches =
            joined(matches.map(|(which, name)| format!("\tMatch for {which}: {name}\n")), "");
        format!("Group {name}\n\tPerfctr group: {group}\n{matches}\tTitle of plot: {title}\n\n")
    };
    PREPARED.map(entry).concat()
}

/// A formula in the form of eaves's groups, if all its inputs can be had.
struct Written(Option<String>);

impl Value for Written {
    fn number(number: f64) -> Self {
        Self(Some(format!("{number:e}")))
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        Self(self.0.zip(right.0).map(|(left, right)| match operator {
            Operator::Add => format!("({left} + {right})"),
            Operator::Subtract => format!("({left} - {right})"),
            Operator::Multiply => format!("({left} * {right})"),
            Operator::Divide => format!("({left} / {right})"),
            Operator::Min => format!("min({left}, {right})"),
            Operator::Max => format!("max({left}, {right})"),
        }))
    }
}

fn written(set: &Set, number: usize, metric: &Metric, constants: &Constants) -> Option<String> {
    let constant = |value: Option<f64>| Written(value.and_then(|value| Written::number(value).0));
    let formula = metric.formula.evaluate(|input| match *input {
        Input::Counter(index) => match &set.translation.sources[index] {
            Source::Event(_) => Written(Some(event_name(number, index))),
            Source::Quantities(formula) => formula.evaluate(|name| Written(Some(name.clone()))),
            other => constant(other.count(|_| None)),
        },
        Input::Time => Written(Some("seconds".into())),
        Input::InverseClock => constant(constants.clock.map(f64::recip)),
        Input::Sockets => constant(constants.sockets),
        Input::NumaDomains => constant(constants.numa_domains),
        Input::Undefined => Written(None),
    });
    formula.0
}

/// An event's own text is no name for a formula.
fn event_name(set: usize, counter: usize) -> String {
    format!("event_{set}_{counter}")
}

fn draw(sets: &Sets, titles: &[Titles], run: Run, options: &Options) -> anyhow::Result<u8> {
    let (mut stat, mut names) = (run.stat, Vec::new());
    for (number, (set, titles)) in (1..).zip(sets.all.iter().zip(titles)) {
        let mut group = set.translation.group_file();
        for (index, source) in set.translation.sources.iter().enumerate() {
            if let Source::Event(event) = source {
                group += &format!("{} = {event:?}\n", event_name(number, index));
            }
        }
        for metric in &set.set.metrics {
            let name = printable(&metric.name).replace(',', ";");
            let formula = written(set, number, metric, &sets.constants);
            let formula = formula.with_context(|| {
                format!("{name} cannot be counted here; `likwid-perfctr` says why")
            })?;
            group += &format!("[metrics.{}]\nformula = {formula:?}\n", serde_json::json!(name));
            names.push(name);
        }
        stat = stat.arg("-g").arg(sets.write(&format!("plot{number}"), &group)?);
        let what = if titles.y.is_empty() { String::new() } else { format!(" {}", titles.y) };
        crate::note(&printable(&format!("{}:{what} over {}", titles.plot, titles.x)));
    }
    stat.option("--plot", Some(names.join(","))).program(&options.program)?.wait(|| None)
}

fn dump(
    host: &Host,
    sets: &Sets,
    titles: &[Titles],
    run: Run,
    options: &Options,
) -> anyhow::Result<u8> {
    let range = options.parsed("r", str::parse::<std::num::NonZeroUsize>)?;
    let seats = columns::seats(&host.machine, &run.cpus);
    let (mut lines, mut first) = (vec![Vec::new(); sets.all.len()], None);
    let (status, counted) =
        follow(run.stat.args(sets.arguments()?), &options.program, |interval| {
            let columns = Columns::new(&interval, &seats, run.span);
            for (number, (set, lines)) in (1..).zip(sets.all.iter().zip(&mut lines)) {
                let values = [interval.time]
                    .into_iter()
                    .chain(series(set, &columns, &sets.constants).concat());
                let line = joined(values.map(cell), " ") + "\n";
                if options.has("d") {
                    layout::print(&format!("{number} {line}"))?;
                }
                lines.extend(options.has("p").then_some(line));
            }
            first.get_or_insert(interval);
            Ok(())
        })?;
    for ((set, titles), lines) in
        sets.all.iter().zip(titles).zip(&lines).filter(|_| options.has("p"))
    {
        let dropped = range.map_or(0, |range| lines.len().saturating_sub(range.get()));
        layout::print_measured(&script(set, titles, &seats, &lines[dropped..].concat()))?;
    }
    let intervals = Vec::from_iter(first.iter().map(|it| Columns::new(it, &seats, run.span)));
    notes::explain(sets, &counted, &intervals, run.span);
    Ok(status)
}

fn script(set: &Set, titles: &Titles, seats: &[Seat], data: &str) -> String {
    // Within single quotes, gnuplot runs no command in backquotes.
    let quoted = |text: &str| format!("'{}' noenhanced", printable(text).replace('\'', "''"));
    let curves =
        set.set.metrics.iter().flat_map(|metric| seats.iter().map(move |seat| (metric, seat)));
    let curves = (2..).zip(curves).map(|(column, (metric, seat))| {
        let title = quoted(&format!("C{}: {}", seat.cpu, metric.name));
        format!("$data using 1:{column} with linespoints title {title}")
    });
    let [plot, x, y] = [&titles.plot, &titles.x, &titles.y].map(|title| quoted(title));
    format!(
        "$data << END\n{data}END\nset title {plot}\nset xlabel {x}\nset ylabel {y}\nplot {}\n",
        joined(curves, ", \\\n     ")
    )
}
