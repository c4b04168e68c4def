//! `eaves doctor`: tries each part of eaves on this machine, as this user.

use eaves_count::{GroupError, Library, Measurement, Plan, Request, Source, Watched};
use eaves_launch::{CacheError, Program};
use eaves_pmu::{Hardware, UserReadSetting};
use eaves_result::{Figure, Problem};
use schemars::JsonSchema;
use serde::Serialize;

/// The number of additions that the trial program does in its marked region.
const ADDITIONS: u32 = 100_000;
const REPORT_A_BUG: &str = "report it as a bug, with this output";

/// Which parts of eaves work on this machine, for this user.
#[derive(Serialize, JsonSchema)]
pub struct Checks {
    pub checks: Vec<Check>,
}

/// The result of trying one part of eaves.
#[derive(Serialize, JsonSchema)]
pub struct Check {
    pub name: &'static str,
    pub works: bool,
    /// What was found to work, or why the part does not.
    pub finding: String,
    /// What to do about it, if the part does not work.
    pub remedy: Option<String>,
}

/// What was found to work, or why it does not.
type Finding = Result<String, Problem>;

impl Check {
    fn new(name: &'static str, finding: Finding) -> Self {
        match finding {
            Ok(finding) => Self { name, works: true, finding, remedy: None },
            Err(Problem { cause, remedy }) => {
                Self { name, works: false, finding: cause.into(), remedy: Some(remedy.into()) }
            }
        }
    }
}

/// Runs every check. Those that need hardware counters are left out if the counters do not work.
pub fn run() -> Checks {
    let counters = Check::new("pmu", hardware_counters());
    let has_counters = counters.works;
    let mut checks = vec![
        Check::new("cpus", cpus()),
        Check::new("cache", cache()),
        Check::new("markers", markers()),
        Check::new("os", kernel_counts()),
        Check::new("exact", instrumentation()),
        counters,
    ];
    if has_counters {
        checks.extend([
            Check::new("pmu in markers", user_reads()),
            Check::new("event table", event_table()),
            Check::new("per cpu", planned("CPI", "cycles", Some(Watched::Cpus))),
            Check::new("memory traffic", planned("MEM", "mem_bytes", None)),
        ]);
    }
    checks.push(Check::new("groups", groups()));
    checks.extend(crate::control::checks().into_iter().map(|it| Check::new(it.name, it.outcome)));
    Checks { checks }
}

/// Joins the indented lines of a message, because a finding is one paragraph.
fn joined(message: &str) -> String {
    message.replace("\n ", ";")
}

fn no_cache(CacheError(problem): CacheError) -> Problem {
    Problem::new(joined(&problem.cause), problem.remedy)
}

/// Describes an error by its own problem, if it has one.
fn explained(problem: Option<Problem>, error: impl std::fmt::Display) -> Problem {
    match problem {
        Some(Problem { cause, remedy }) => Problem::new(joined(&cause), remedy),
        None => unexpected(error),
    }
}

fn not_planned(error: GroupError) -> Problem {
    match error {
        // The built-in tables are valid, so this is one of the user's.
        GroupError::Table(error) => broken_file(error),
        error => explained(error.problem(), error),
    }
}

/// Describes an error that has no remedy of its own.
fn unexpected(error: impl std::fmt::Display) -> Problem {
    Problem::new(joined(&error.to_string()), REPORT_A_BUG)
}

fn broken_file(error: impl std::fmt::Display) -> Problem {
    Problem::new(error.to_string(), "correct or remove that file")
}

/// Runs a marked program that does a known number of additions, and counts one group.
fn trial(group: &str, source: Source) -> Result<Measurement, Problem> {
    let request = Request { source: Some(source), markers: true, ..Request::default() };
    let group = Library::new(&[]).load(group).map_err(not_planned)?;
    let plan = Plan::here(group, request).map_err(not_planned)?;
    let command =
        [eaves_marker::known_program().map_err(no_cache)?.into(), ADDITIONS.to_string().into()];
    let program = Program::find(&command).map_err(|error| explained(error.problem(), error))?;
    eaves_count::measure(&plan, &program, &mut ())
        .map_err(|error| explained(error.problem(), error))
}

/// The value of a quantity in the trial's marked region.
fn counted(trial: &Measurement, quantity: &str) -> Result<f64, Problem> {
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
            Err(Problem::new(
                cause,
                "mount /proc, and allow programs to open /proc/PID/fd of their own user",
            ))
        }
        (region, whole_run) => match region.map_or(whole_run, |region| region.total[column]) {
            Figure::Known { value, .. } => Ok(value),
            Figure::Unavailable(problem) => Err(problem.clone()),
        },
    }
}

fn cpus() -> Finding {
    let allowed = eaves_topo::select("N", &eaves_topo::Root::live()).map_err(unexpected)?;
    Ok(format!("{} can be used for -C", allowed.cpus.len()))
}

fn cache() -> Finding {
    let sdk = eaves_marker::SDK.unpack().map_err(no_cache)?;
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
        flops => {
            Err(Problem::new(format!("counted {flops} of {ADDITIONS} additions"), REPORT_A_BUG))
        }
    }
}

fn hardware_counters() -> Finding {
    let trial = trial("CPI", Source::Pmu)?;
    match (counted(&trial, "instructions")?, counted(&trial, "cycles")?) {
        (instructions, cycles) if instructions >= f64::from(ADDITIONS) && cycles > 0.0 => {
            Ok(format!("{instructions} instructions and {cycles} cycles for {ADDITIONS} additions"))
        }
        (instructions, cycles) => Err(Problem::new(
            format!(
                "the counters gave {instructions} instructions and {cycles} cycles for {ADDITIONS} additions, which is impossible"
            ),
            "use --source exact",
        )),
    }
}

fn user_reads() -> Finding {
    match Hardware::live().map_err(broken_file)?.user_read_setting() {
        UserReadSetting { is_allowed: Some(true) | None, .. } => {
            Ok("counters are read in user space where the kernel allows it, else by a system call"
                .into())
        }
        UserReadSetting { is_allowed: Some(false), enabling_command } => Err(Problem::new(
            "each marker makes a system call to read the counters",
            enabling_command,
        )),
    }
}

fn event_table() -> Finding {
    let hardware = Hardware::live().map_err(broken_file)?;
    if let Some(why) = hardware.kinds.iter().find_map(|kind| kind.generic_table_reason.clone()) {
        return Err(Problem::new(why, "name events with -e, or add a table; see docs/events.md"));
    }
    let titles: Vec<_> = hardware.kinds.iter().map(|kind| kind.table.title.as_str()).collect();
    Ok(format!("{}; `eaves validate` shows which of its counts to trust", titles.join(", and ")))
}

/// Checks whether the kernel would open the events behind one quantity of a group.
fn planned(group: &str, quantity: &str, watched: Option<Watched>) -> Finding {
    let request = Request { source: Some(Source::Pmu), watched, ..Request::default() };
    let plan = Library::new(&[])
        .load(group)
        .and_then(|group| Plan::here(group, request))
        .map_err(not_planned)?;
    let mut found = plan.choices.iter().zip(plan.columns());
    let (choice, column) =
        found.find(|(_, column)| column.name == quantity).expect("the group has the quantity");
    match choice.source {
        Ok(_) => Ok(format!("the kernel offers {}", column.events.join(", "))),
        Err(problem) => Err(problem.clone()),
    }
}

fn groups() -> Finding {
    let library = Library::new(&Library::directories());
    for name in library.names() {
        library.load(name).map_err(broken_file)?;
    }
    Ok(format!("all {} can be read", library.names().count()))
}
