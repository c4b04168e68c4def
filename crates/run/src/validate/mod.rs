//! `eaves validate`: checks groups against kernels whose counts are known.
//!
//! A child process runs each case in a marked region. The counts of that region are compared with
//! those that follow from the kernel's statements and the machine's caches.

mod case;
mod compare;
mod error;
mod expected;

use std::ffi::OsString;

pub use case::{CaseFilter, KERNELS, run_cases};
pub use compare::{Row, Verdict};
use eaves_bench::Host;
use eaves_count::{Group, Library, Plan, pmu};
use eaves_launch::Program;
use eaves_result::{Level, Problem};
pub use error::Error;
use schemars::JsonSchema;
use serde::Serialize;

use crate::bench::Progress;

/// The bytes that a case covers under instrumentation, which are enough to outweigh its markers.
const INSTRUMENTED_BYTES: u64 = 16 << 20;
/// With hardware counters, a case must also span many multiplexing intervals and outweigh other
/// activity on the machine.
const NATIVE_BYTES: u64 = 2 << 30;

/// The source of the counts that are checked: hardware counters, or instrumentation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Pmu,
    Exact,
}

pub struct Request {
    /// The names or files of the groups to check. An empty list selects all groups.
    pub groups: Vec<String>,
    /// The default is the PMU if there are counters, and instrumentation otherwise.
    pub source: Option<Source>,
    /// A CPU expression. The kernels run on its first CPU.
    pub cpus: String,
    pub filter: CaseFilter,
    /// A command that passes one more argument to [`run_cases`].
    pub worker: Vec<OsString>,
}

/// The expected and the measured counts of kernels on one CPU.
#[derive(Serialize, JsonSchema)]
pub struct Validation {
    pub source: Source,
    pub cpu: u32,
    pub rows: Vec<Row>,
    /// The groups for which no kernel has a known count.
    pub unchecked: Vec<String>,
    /// The groups that the source cannot count on this machine.
    pub unavailable: Vec<Unavailable>,
    pub warnings: Vec<String>,
}

/// Groups that cannot be counted for the same reason.
#[derive(Serialize, JsonSchema)]
pub struct Unavailable {
    pub groups: Vec<String>,
    #[serde(flatten)]
    pub problem: Problem,
}

impl Source {
    pub fn name(self) -> &'static str {
        self.for_counting().name()
    }

    fn for_counting(self) -> eaves_count::Source {
        match self {
            Self::Pmu => eaves_count::Source::Pmu,
            Self::Exact => eaves_count::Source::Exact,
        }
    }
}

impl Validation {
    /// Whether something was checked, and nothing is off.
    pub fn has_passed(&self) -> bool {
        let has = |verdict| self.rows.iter().any(|row| row.verdict == verdict);
        has(Verdict::Right) && !has(Verdict::Off)
    }

    fn add_unavailable(&mut self, group: String, problem: &Problem) {
        match self.unavailable.iter_mut().find(|known| known.problem.cause == problem.cause) {
            Some(known) => known.groups.push(group),
            None => {
                self.unavailable.push(Unavailable { groups: vec![group], problem: problem.clone() })
            }
        }
    }
}

/// Checks the groups. A mistake in the request is an [`Error::Request`].
pub fn run(request: &Request, progress: Progress) -> anyhow::Result<Validation> {
    let cpu = eaves_topo::select(&request.cpus, &eaves_topo::Root::live())
        .map_err(Error::request)?
        .cpus[0];
    let host = Host::here()?;
    check_levels(&host, &request.filter.levels).map_err(Error::request)?;
    let (groups, unchecked): (Vec<_>, Vec<_>) =
        load_groups(&request.groups)?.into_iter().partition(compare::is_checkable);

    let plan = |groups: &[Group], source: Source| {
        let request = eaves_count::Request {
            groups: groups.to_vec(),
            source: Some(source.for_counting()),
            markers: true,
            cpus: Some([cpu].into_iter().collect()),
            ..Default::default()
        };
        Plan::new(request, pmu::probe)
    };
    let basics = plan(&[Library::new(&[]).load("CPI")?], Source::Pmu)?;
    let no_counters = basics.choices.iter().find_map(|choice| choice.source.err());
    let source =
        request.source.unwrap_or(if no_counters.is_some() { Source::Exact } else { Source::Pmu });
    let mut result = Validation {
        source,
        cpu,
        rows: Vec::new(),
        unchecked: unchecked.into_iter().map(|group| group.name).collect(),
        unavailable: Vec::new(),
        warnings: Vec::new(),
    };
    let mut counted = Vec::new();
    for group in groups {
        let alone = plan(std::slice::from_ref(&group), source)?;
        let needed = alone
            .choices
            .iter()
            .filter(|it| group.needs(it.quantity) && it.source != Ok(eaves_count::Source::Os));
        match needed.map(|choice| choice.source).reduce(Result::or) {
            Some(Err(problem)) => {
                // If instrumentation is only the fallback, the lack of counters is the real cause.
                let fallback_cause = no_counters.filter(|_| request.source.is_none());
                result.add_unavailable(group.name, fallback_cause.unwrap_or(problem));
            }
            _ => counted.push(group),
        }
    }

    // Instrumentation counts any number of groups at once, whereas the PMU would multiplex them.
    let runs = counted.chunks(if source == Source::Exact { counted.len().max(1) } else { 1 });
    let run_count = runs.len();
    for (done, groups) in runs.enumerate() {
        progress("validating", done as f64 / run_count as f64);
        result.rows.extend(run_once(request, &host, cpu, &plan(groups, source)?)?);
    }
    if !counted.is_empty() && result.rows.is_empty() {
        result.warnings.push("nothing was checked: this machine lacks those levels, or the groups have no known count there".into());
    }
    result.rows.sort_by_key(|row| counted.iter().position(|group| group.name == row.group));
    Ok(result)
}

/// Fails only if the machine has none of the levels, so that a script may name L3 on every machine.
fn check_levels(host: &Host, levels: &[Level]) -> Result<(), Problem> {
    let deepest = host.machine.caches.iter().map(|cache| cache.level).max().unwrap_or(0);
    let is_absent = |level: &Level| matches!(level, Level::Cache(number) if *number > deepest);
    let Some(level) = levels.first().filter(|_| levels.iter().all(is_absent)) else {
        return Ok(());
    };
    let known: String = (1..=deepest).map(|number| format!("L{number}, ")).collect();
    Err(Problem::new(format!("this machine has no {level}"), format!("choose from {known}MEM")))
}

fn load_groups(names: &[String]) -> Result<Vec<Group>, Error> {
    let library = Library::new(&Library::directories());
    let load = |name: &str| library.load(name).map_err(Error::request);
    match names {
        [] => library.names().map(load).collect(),
        _ => names.iter().map(|name| load(name)).collect(),
    }
}

/// Runs all cases in one child process, under a plan that has markers on.
fn run_once(request: &Request, host: &Host, cpu: u32, plan: &Plan) -> Result<Vec<Row>, Error> {
    let bytes =
        if plan.uses(eaves_count::Source::Exact) { INSTRUMENTED_BYTES } else { NATIVE_BYTES };
    let cases = request.filter.cases(host, cpu, bytes)?;
    let command = [&request.worker[..], &[serde_json::to_string(&cases)?.into()]].concat();
    let mut program = Program::find(&command)?;
    program.restrict_to(&[cpu]);
    let measurement = eaves_count::measure(plan, &program, &mut ())?;
    match measurement.exit.status() {
        0 => compare::rows(host, plan, &cases, &measurement),
        status => Err(Error::Child(status)),
    }
}
