//! `eaves doctor`: tries each part of eaves on this machine, as this user.

use eaves_count::{Library, Measurement, Plan, Request, Source, Watched};
use eaves_launch::Program;
use eaves_pmu::Hardware;
use eaves_result::Figure;

use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Cell, Look, Tone};

/// What the trial program does in its region.
const ADDITIONS: u32 = 100_000;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves doctor")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Check {
    name: &'static str,
    works: bool,
    finding: String,
    remedy: Option<String>,
}

#[derive(serde::Serialize)]
struct Checks {
    checks: Vec<Check>,
}

/// What was seen, or the cause and the remedy.
type Finding = Result<String, (String, String)>;

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    let counters = hardware_counters();
    let with_counters = |name, check: fn() -> Finding| counters.is_ok().then(|| (name, check()));
    let [user_reads, table, per_cpu, memory] = [
        with_counters("pmu in markers", user_reads),
        with_counters("event table", event_table),
        with_counters("per cpu", || planned("CPI", "cycles", Some(Watched::Cpus))),
        with_counters("memory traffic", || planned("MEM", "mem_bytes", None)),
    ];
    let findings = [
        Some(("cpus", cpus())),
        Some(("cache", cache())),
        Some(("markers", markers())),
        Some(("os", kernel_counts())),
        Some(("exact", instrumentation())),
        Some(("pmu", counters)),
        user_reads,
        table,
        per_cpu,
        memory,
        Some(("groups", groups())),
    ];
    let check = |(name, finding): (_, Finding)| match finding {
        Ok(finding) => Check { name, works: true, finding, remedy: None },
        Err((finding, remedy)) => Check { name, works: false, finding, remedy: Some(remedy) },
    };
    output.write_or_drop(&Checks {
        checks: findings.into_iter().flatten().chain(super::control::checks()).map(check).collect(),
    })?;
    Ok(0)
}

/// Splits an error at its own remedy, if it has one.
fn failure(error: impl std::fmt::Display) -> (String, String) {
    let text = error.to_string();
    let (cause, remedy) =
        text.split_once("\n  fix: ").unwrap_or((&text, "report it as a bug, with this output"));
    (cause.replace("\n ", ";"), remedy.into())
}

fn trial(group: &str, source: Source) -> Result<Measurement, (String, String)> {
    let attempt = || -> anyhow::Result<_> {
        let plan = Plan::here(
            Library::new(&[]).load(group)?,
            Request { source: Some(source), markers: true, ..Request::default() },
        )?;
        let program =
            Program::find(&[eaves_marker::known_program()?.into(), ADDITIONS.to_string().into()])?;
        Ok(eaves_count::measure(&plan, &program, &mut ())?)
    };
    attempt().map_err(failure)
}

/// A quantity in the trial's region.
fn counted(trial: &Measurement, quantity: &str) -> Result<f64, (String, String)> {
    let column = trial
        .columns
        .iter()
        .position(|column| column.name == quantity)
        .expect("the trial's group has the quantity");
    match (trial.regions.get(1), trial.regions[0].total[column]) {
        (None, Figure::Known { .. }) => {
            let cause = format!(
                "a marked program reported no region, and ended with status {}",
                trial.exit.status()
            );
            Err((
                cause,
                "mount /proc, and allow programs to open /proc/PID/fd of their own user".into(),
            ))
        }
        (region, whole_run) => match region.map_or(whole_run, |region| region.total[column]) {
            Figure::Known { value, .. } => Ok(value),
            Figure::Unavailable(cause) => Err((cause.cause.to_string(), cause.remedy.to_string())),
        },
    }
}

fn cpus() -> Finding {
    let allowed = eaves_topo::select("N", &eaves_topo::Root::live()).map_err(failure)?;
    Ok(format!("{} can be used for -C", allowed.cpus.len()))
}

fn cache() -> Finding {
    let sdk = eaves_marker::SDK.unpack().map_err(failure)?;
    Ok(format!("embedded files are unpacked to {}", sdk.parent().unwrap_or(&sdk).display()))
}

fn markers() -> Finding {
    counted(&trial("TIME", Source::Os)?, "calls")?;
    let clock = if eaves_count::has_fast_clock() {
        "the processor's counter"
    } else {
        "clock_gettime, as the kernel does not trust the processor's counter"
    };
    Ok(format!("a marked program reported its region; time comes from {clock}"))
}

fn kernel_counts() -> Finding {
    let trial = trial("OS", Source::Os)?;
    ["cpu_seconds", "page_faults", "context_switches", "migrations"]
        .into_iter()
        .try_for_each(|quantity| counted(&trial, quantity).map(drop))?;
    Ok("CPU time, faults, context switches and migrations".into())
}

fn instrumentation() -> Finding {
    match counted(&trial("FLOPS_DP", Source::Exact)?, "flops_dp")? {
        flops if flops == f64::from(ADDITIONS) => {
            Ok(format!("counted {flops} of {ADDITIONS} additions"))
        }
        flops => Err(failure(format!("counted {flops} of {ADDITIONS} additions"))),
    }
}

fn hardware_counters() -> Finding {
    let trial = trial("CPI", Source::Pmu)?;
    match (counted(&trial, "instructions")?, counted(&trial, "cycles")?) {
        (instructions, cycles) if instructions >= f64::from(ADDITIONS) && cycles > 0.0 => {
            Ok(format!("{instructions} instructions and {cycles} cycles for {ADDITIONS} additions"))
        }
        (instructions, cycles) => Err((
            format!(
                "the counters gave {instructions} instructions and {cycles} cycles for {ADDITIONS} additions, which cannot be"
            ),
            "use --source exact".into(),
        )),
    }
}

fn user_reads() -> Finding {
    match Hardware::live().map_err(failure)?.user_read_setting() {
        (Some(true) | None, _) => {
            Ok("counters are read in user space where the kernel allows it, else by a system call"
                .into())
        }
        (Some(false), command) => {
            Err(("each marker makes a system call to read the counters".into(), command))
        }
    }
}

fn event_table() -> Finding {
    let hardware = Hardware::live()
        .map_err(|error| (error.to_string(), "correct or remove that file".to_owned()))?;
    if let Some(why) = hardware.kinds.iter().find_map(|kind| kind.unknown.clone()) {
        return Err((why, "name events with -e, or add a table; see docs/events.md".into()));
    }
    let titles: Vec<_> = hardware.kinds.iter().map(|kind| kind.table.title.as_str()).collect();
    Ok(format!("{}; `eaves validate` shows which of its counts to trust", titles.join(", and ")))
}

/// Whether the kernel would open the events of a group's quantity.
fn planned(group: &str, quantity: &str, watched: Option<Watched>) -> Finding {
    let request = Request { source: Some(Source::Pmu), watched, ..Request::default() };
    let plan = Library::new(&[])
        .load(group)
        .and_then(|group| Plan::here(group, request))
        .map_err(failure)?;
    let mut found = plan.choices.iter().zip(plan.columns());
    let (choice, column) =
        found.find(|(_, column)| column.name == quantity).expect("the group has the quantity");
    match choice.source {
        Ok(_) => Ok(format!("the kernel offers {}", column.events.join(", "))),
        Err(cause) => Err((cause.cause.to_string(), cause.remedy.to_string())),
    }
}

fn groups() -> Finding {
    let library = Library::new(&Library::directories());
    for name in library.names() {
        library
            .load(name)
            .map_err(|error| (error.to_string(), "correct or remove that file".to_owned()))?;
    }
    Ok(format!("all {} can be read", library.names().count()))
}

impl Report for Checks {
    fn text(&self, look: &Look) -> String {
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
        let lines = |check: &Check| {
            let (tone, verdict) =
                if check.works { (Tone::Good, "ok") } else { (Tone::Warning, "no") };
            let remedy = check.remedy.iter().map(|remedy| {
                look.paragraph(Tone::Faint, &format!("{:width$}      fix: ", ""), remedy)
            });
            look.paragraph(tone, &format!("{verdict}  {:width$}  ", check.name), &check.finding)
                + &remedy.collect::<String>()
        };
        self.checks.iter().map(lines).collect()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |check: &Check| {
            [
                check.name,
                &check.works.to_string(),
                &check.finding,
                check.remedy.as_deref().unwrap_or(""),
            ]
            .map(Cell::text)
            .to_vec()
        };
        [["check", "works", "finding", "remedy"].map(Cell::text).to_vec()]
            .into_iter()
            .chain(self.checks.iter().map(row))
            .collect()
    }
}
