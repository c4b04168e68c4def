//! The modes of `likwid-perfctr` that count: wrapper, marker and stethoscope.

use anyhow::{bail, ensure};
use eaves_pmu::{Hardware, Kernel, Probe};

use super::{pin, timeline};
use crate::counting::columns::{self, Seat, Span};
use crate::counting::result::Counted;
use crate::counting::tables::{self, Style};
use crate::counting::{self, Host, Sets, notes};
use crate::destination::{Destination, Form};
use crate::layout::{MISSING, RULE, joined};
use crate::options::Options;
use crate::own::Eaves;
use crate::{cpus, processor};

/// `eaves stat` on the CPUs of `-c` or `-C`, and how its result falls into columns.
pub struct Run {
    pub stat: Eaves,
    pub cpus: Vec<u32>,
    pub span: Span,
}

impl Run {
    pub fn of(host: &Host, options: &Options) -> anyhow::Result<Self> {
        let (is_pinned, has_program) = (options.has("C"), !options.program.is_empty());
        let list = match (options.value("C"), options.value("c")) {
            (Some(_), Some(_)) => bail!("-c and -C exclude each other"),
            (pinned, other) => pinned.or(other).unwrap_or("N"),
        };
        if !is_pinned || !has_program {
            options.refuse(&["s"], "unless -C pins a program")?;
        }
        let cpus = cpus::select(&host.machine, list)?;
        let list = cpus::for_eaves(&host.machine, &cpus);
        let stat = Eaves::new(["stat"]).args(counting::stat_options()?);
        let asks_for_threads = ["m", "replay", "source"].iter().any(|flag| options.has(flag))
            || !counting::stat_options()?.is_empty();
        let stat = match (has_program, is_pinned) {
            (false, _) => stat.args(["--per-cpu", "-C", &list]),
            (true, true) => pin::with_variables(stat.args(["-C", &list]), &cpus),
            (true, false) if !asks_for_threads && may_count_cpus()? => stat.arg("--per-cpu"),
            (true, false) => {
                crate::note(
                    "counting only the program; each thread stands under the CPU that it ran on last",
                );
                stat
            }
        };
        let stat = stat
            .env("LIKWID_HWTHREADS", joined(&cpus, ","))
            .option("--skip", pin::skip_mask(options)?);
        let is_pinned = is_pinned && has_program;
        let span = if options.has("m") { Span::Marked } else { Span::Whole { is_pinned } };
        Ok(Self { stat, cpus, span })
    }
}

fn may_count_cpus() -> anyhow::Result<bool> {
    let hardware = Hardware::live()?;
    let kernel = Kernel { hardware: &hardware, machine_wide: true };
    let method = hardware.event("instructions");
    Ok(method.is_ok_and(|method| method.events().all(|event| kernel.refusal(event).is_none())))
}

pub fn run(host: &Host, options: &Options) -> anyhow::Result<u8> {
    ensure!(options.has("g"), "name a group with -g; -a lists the groups, and -h the options");
    if options.has("t") && !options.has("o") {
        crate::write_notes_as_comments();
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
    let sets = Sets::new(host, host.find(&groups)?)?;
    let mut run = Run::of(host, options)?;
    run.stat = (run.stat.args(sets.arguments()?))
        .args(options.has("replay").then_some("--replay"))
        .option("--source", options.value("source"))
        .option("--duration", duration.and(options.value("S")));
    if options.has("m") {
        run.stat = (run.stat.arg("-m"))
            .env("LIKWID_EVENTS", groups.join("|"))
            .env("LIKWID_THREADS", joined(&run.cpus, ","));
    }
    let destination = Destination::of(options)?;
    if options.has("t") {
        return timeline::run(host, options, &sets, run, destination);
    }

    let on_screen = !destination.is_file();
    if on_screen {
        crate::layout::print(&heading(host, &sets))?;
    }
    let (status, counted): (u8, Counted) = run.stat.report(&options.program)?;
    // Ranks of one host that name the same CPUs have divided them.
    let seats: Vec<Seat> =
        columns::seats(&host.machine, counted.cpus.as_ref().unwrap_or(&run.cpus));
    let regions = tables::regions(&counted, &seats, run.span);
    let style = Style::Perfctr { always_stats: options.has("stats") };
    let blocks = tables::blocks(&sets, &counted, &regions, run.span, style);
    let origin = notes::origin_line(regions.iter().map(|columns| columns.region));
    let clock = sets.constants.clock.map_or(MISSING.into(), |it| format!("{:.6} GHz", it * 1e-9));
    let info: Vec<_> =
        info(host, clock).into_iter().chain(origin.clone().map(|it| ("Origin", it))).collect();
    let origin = origin.map(|line| format!("Origin:\t\t{line}\n")).unwrap_or_default();
    let text = match (destination.form, on_screen) {
        (Form::Text, true) => [RULE, &origin, &tables::text(&blocks, style)].concat(),
        (Form::Text, false) => {
            [heading(host, &sets), origin, tables::text(&blocks, style)].concat()
        }
        (Form::Csv, true) => RULE.to_owned() + &tables::csv(&blocks, &info),
        (Form::Csv, false) => tables::csv(&blocks, &info),
        (Form::Json, _) => tables::json(&blocks, &info, &seats),
    };
    let written = destination.write(&text);
    notes::explain(&sets, &counted, &regions, run.span);
    written.map(|()| status)
}

fn info(host: &Host, clock: String) -> [(&'static str, String); 3] {
    [
        ("CPU name", host.processor.name.clone()),
        ("CPU type", host.processor.kind.into()),
        ("CPU clock", clock),
    ]
}

pub fn heading(host: &Host, sets: &Sets) -> String {
    let lines = info(host, processor::clock_text(sets.constants.clock))
        .map(|(label, value)| format!("{label}:\t{value}\n"));
    format!("{RULE}{}{RULE}", lines.concat())
}
