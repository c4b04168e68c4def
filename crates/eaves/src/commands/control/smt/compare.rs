//! `eaves smt compare`.

use std::ffi::OsString;

use eaves_control::Gaps;
use eaves_control::smt::{self, Comparison, Counting, Layout, Run, Summary, Verdict};
use eaves_control::statistics::Interval;
use eaves_pmu::{Counters, Hardware};
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};

use super::super::place::chosen_cpus;
use super::super::runs::{Observer, Runs};
use super::super::words::{self, gaps_text, heading};
use crate::UsageError;
use crate::output::{OutputArgs, Report, print_warnings};
use crate::render::{
    Align, Cell, Look, NA, NumberStyle, Table, Tone, header, lossy, optional, printable,
};

#[derive(clap::Args)]
#[command(
    after_help = "The program learns its thread count from OMP_NUM_THREADS and its kin, from its affinity mask, from
EAVES_THREADS, or from {threads} in its arguments. It must do the same work in every run.

Examples:
  eaves smt compare -- ./openmp-app
  eaves smt compare -C S0 -- xz -T{threads} -kf data
  eaves smt compare --copies -- ./serial-app"
)]
pub struct Args {
    /// Use only these CPUs [default: all]
    #[arg(short = 'C', long, value_name = "EXPR", conflicts_with = "siblings")]
    cpus: Option<String>,
    /// CPUs that share a core though the kernel does not know it, such as 0,2. Give it for each core
    #[arg(long, value_name = "LIST")]
    siblings: Vec<IdSet>,
    /// Run one copy of a serial program on each CPU
    #[arg(long)]
    copies: bool,
    /// How often to run each placement, after one run to warm up
    #[arg(short, long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..=1000))]
    repeat: u16,
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Compared {
    command: Vec<String>,
    copies: bool,
    #[serde(flatten)]
    comparison: Comparison,
    unavailable: Gaps,
    warnings: Vec<String>,
}

/// The counters of one run's processes.
struct Counted<'a> {
    counting: &'a Result<Counting, Problem>,
    counters: Result<Vec<Counters>, Problem>,
}

impl Observer for Counted<'_> {
    fn begin(&mut self, pids: &[u32]) {
        self.counters = self
            .counting
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|counting| pids.iter().map(|&pid| counting.attach(pid)).collect());
    }
}

fn layouts(args: &Args) -> anyhow::Result<Vec<Layout>> {
    let machine = Machine::read(&Root::live())?;
    let allowed = &machine.limits.allowed;
    let named: Vec<Vec<u32>> = args.siblings.iter().map(|core| core.iter().collect()).collect();
    let distinct: IdSet = named.concat().into_iter().collect();
    if distinct.len() < named.concat().len()
        || !distinct.is_subset(allowed)
        || named.iter().any(Vec::is_empty)
    {
        return Err(UsageError(format!(
            "--siblings must name CPUs from {allowed}, each at most once"
        ))
        .into());
    }
    if let Some(lone) = named.first().filter(|_| named.iter().all(|core| core.len() == 1)) {
        let problem = format!(
            "--siblings names only CPU {} for a core\n  fix: give the two or more different CPUs that share it, such as 0,1",
            lone[0]
        );
        return Err(UsageError(problem).into());
    }
    let cpus = chosen_cpus(&machine, args.cpus.as_deref())?;
    let cores =
        if named.is_empty() { machine.cores_in(cpus.as_ref().unwrap_or(allowed)) } else { named };
    let remedy = match smt::control(&Root::live()).as_deref() {
        Some("off") => "run it inside `eaves smt on -- eaves smt compare …`",
        Some("on") => "allow whole cores, in -C and in the job's cpuset",
        _ => "if `eaves bench smt` finds hidden siblings, name them with --siblings",
    };
    Ok(smt::layouts(&cores).ok_or(Problem::new(
        "no two of these CPUs are known to share a core, so there is nothing to compare",
        remedy,
    ))?)
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (mut runs, output) = (Runs::new(&args.command)?, args.output.open_for(&args.command)?);
    let layouts = layouts(&args)?;
    if !args.siblings.is_empty() {
        runs.warnings
            .push("the verdict holds only if the CPUs of --siblings do share their cores".into());
    }
    let counting = Counting::new(&Hardware::live()?);
    let (mut results, mut unavailable) = (vec![Vec::new(); layouts.len()], Gaps::default());
    let turns: Vec<usize> =
        [0].into_iter().chain(smt::turns(layouts.len(), args.repeat.into())).collect();
    for (number, &place) in turns.iter().enumerate() {
        let Layout { name, cpus, .. } = &layouts[place];
        let copies: Vec<&[u32]> = cpus.chunks(if args.copies { 1 } else { cpus.len() }).collect();
        let mut counted = Counted { counting: &counting, counters: Ok(Vec::new()) };
        let Some(timed) = runs.run(
            &format!("run {} of {} ({name})", number + 1, turns.len()),
            &copies,
            &mut counted,
        )?
        else {
            break;
        };
        let counts = counted
            .counters
            .and_then(|counters| counting.as_ref().map_err(Clone::clone)?.read(&counters));
        let run = Run {
            seconds: timed.seconds,
            cpu_seconds: timed.cpu_seconds,
            copies: copies.len(),
            counts: unavailable.note("CPI", counts),
        };
        // The first run fills the page cache for the others.
        results[place].extend((number > 0).then_some(run));
    }

    let comparison = Comparison::new(&layouts, &results);
    if !args.output.is_json_on_stream() || comparison.is_err() {
        print_warnings(&runs.warnings);
    }
    let comparison = match (comparison, runs.stop) {
        (Err(_), Some(status)) if status != 0 => return Ok(status),
        (comparison, _) => comparison?,
    };
    let compared = Compared {
        command: lossy(&args.command),
        copies: args.copies,
        comparison,
        unavailable,
        warnings: runs.warnings,
    };
    words::write(output, &compared, &compared.unavailable).map(|()| runs.stop.unwrap_or(0))
}

impl Compared {
    fn verdict(&self) -> String {
        let Comparison { placements, verdict, .. } = &self.comparison;
        let (cores, all) = (&placements[0], &placements[placements.len() - 1]);
        let [gain, low, high] = [all.speedup.value, all.speedup.low, all.speedup.high]
            .map(|ratio| format!("{:+.1}%", 100.0 * (ratio - 1.0)));
        let change = format!(
            "all hardware threads give {gain} throughput ({low} to {high}) against one for each core"
        );
        match verdict {
            Verdict::Helps => format!("SMT helps: {change}."),
            Verdict::Hurts => format!("SMT hurts: {change}. Run with `eaves pin -C cores`."),
            Verdict::NoDifference => format!("SMT makes no difference: {change}."),
            Verdict::Undecided => {
                format!("undecided: {change}. Raise --repeat, or stop other work.")
            }
            Verdict::NotExercised => format!(
                "none: the program kept {:.1} threads busy on {}, and {:.1} on {}. Pass it the count with {{threads}}, or use --copies.",
                cores.busy_threads,
                eaves_text::counted(cores.layout.cpus.len(), "CPU"),
                all.busy_threads,
                all.layout.cpus.len()
            ),
        }
    }
}

impl Report for Compared {
    fn text(&self, look: &Look) -> String {
        let placements = &self.comparison.placements;
        let mut table =
            Table::new([Align::Left].into_iter().chain(placements.iter().map(|_| Align::Right)));
        let mut row = |tone, label: &str, cell: &dyn Fn(&Summary) -> String| {
            table.row(tone, [label.into()].into_iter().chain(placements.iter().map(cell)))
        };
        row(Tone::Heading, "", &|each| each.layout.name.into());
        row(Tone::Plain, if self.copies { "copies" } else { "threads" }, &|each| {
            each.layout.cpus.len().to_string()
        });
        row(Tone::Plain, "on cores", &|each| each.layout.cores.to_string());
        row(Tone::Plain, "busy on average", &|each| format!("{:.1}", each.busy_threads));
        type Of = fn(&Summary) -> Interval;
        let figures: [(&str, &str, Of); 3] = [
            ("time", "s", |each| each.seconds),
            ("throughput", "runs/s", |each| each.runs_per_second),
            ("speed-up", "", |each| each.speedup),
        ];
        for (name, unit, of) in figures {
            let style = NumberStyle::rounded(
                unit,
                placements.iter().map(|each| of(each).value).fold(0.0, f64::max),
            );
            let label =
                if unit.is_empty() { name.into() } else { format!("{name} [{}]", style.unit) };
            row(Tone::Plain, &label, &|each| style.format(of(each).value));
            let bounds = |Interval { low, high, .. }| {
                if low == high {
                    String::new()
                } else {
                    format!("{} to {}", style.format(low), style.format(high))
                }
            };
            row(Tone::Faint, "  95% interval", &|each| bounds(of(each)));
        }
        let cpi = |cpi: Option<f64>| cpi.map_or(NA.into(), |cpi| format!("{cpi:.3}"));
        row(Tone::Plain, "CPI per thread", &|each| cpi(each.cpi_thread));
        row(Tone::Plain, "CPI per core", &|each| cpi(each.cpi_core));
        let title = format!(
            "{}: measured in {} interleaved rounds",
            printable(&self.command.join(" ")),
            self.comparison.rounds
        );
        heading(look, &title)
            + &table.render(look)
            + &gaps_text(&self.unavailable, look)
            + "\n"
            + &look.paragraph(Tone::Heading, "verdict: ", &self.verdict())
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let verdict = serde_json::json!(self.comparison.verdict);
        let row = |each: &Summary| {
            let intervals = [each.seconds, each.runs_per_second, each.speedup]
                .into_iter()
                .flat_map(|it| [it.value, it.low, it.high]);
            let numbers =
                [each.layout.cpus.len() as f64, each.layout.cores as f64, each.busy_threads]
                    .into_iter()
                    .chain(intervals);
            let ending = [
                optional(each.cpi_thread),
                optional(each.cpi_core),
                Cell::text(verdict.as_str().unwrap_or_default()),
            ];
            [Cell::text(each.layout.name)]
                .into_iter()
                .chain(numbers.map(Cell::number))
                .chain(ending)
                .collect()
        };
        let names = header(
            "placement threads cores busy_threads seconds seconds_low seconds_high runs_per_second runs_per_second_low \
             runs_per_second_high speedup speedup_low speedup_high cpi_thread cpi_core verdict",
        );
        [names].into_iter().chain(self.comparison.placements.iter().map(row)).collect()
    }
}
