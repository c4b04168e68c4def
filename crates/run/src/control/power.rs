//! `eaves power`: the energy used by a program or in a given time, and the processor's ratings.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use eaves_control::{HelperConnection, NoHelper, Ratings};
use eaves_energy::{Domain, Energy, Meter, Source};
use eaves_launch::Program;
use eaves_pin::PlacementMonitor;
use eaves_result::{Ending, Problem};
use eaves_topo::{Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use super::waiting::{TERMINATION_SIGNALS, Waiter, Woken};
use crate::series::command_text;

/// What decides how long the measurement lasts.
pub enum Workload {
    /// A program runs. `command` is its command line, for the report. `pinning` watches its threads if
    /// a placement has been applied to it.
    Program { program: Program, command: Vec<String>, pinning: Option<Box<PlacementMonitor>> },
    /// The time passes, unless a signal such as Ctrl-C ends it early.
    Duration(Duration),
}

impl Workload {
    /// The program of `command`, or `duration` if `command` is empty. It fails if the program does not exist.
    pub fn new(command: &[OsString], duration: Duration) -> anyhow::Result<Self> {
        Ok(match command {
            [] => Self::Duration(duration),
            _ => Self::Program {
                program: Program::find(command)?,
                command: command_text(command),
                pinning: None,
            },
        })
    }
}

/// The energy that the whole machine used while a program ran, or in a given time.
#[derive(Serialize, JsonSchema)]
pub struct PowerReport {
    pub command: Vec<String>,
    /// How the program ended. It is null without a program.
    pub exit: Option<Ending>,
    #[serde(flatten)]
    pub energy: Energy,
    /// The program's exit status as a shell would give it, or 0 without a program.
    #[serde(skip)]
    pub status: u8,
    /// The warnings about the placement that arose while a pinned program ran.
    #[serde(skip)]
    pub pinning_warnings: Vec<String>,
}

/// A machine, and what its processor is rated for.
pub struct RatedMachine {
    pub machine: Machine,
    pub ratings: Ratings,
}

/// Measures energy from the given source, or for each domain from the best one. If the machine has
/// no energy counter, it fails before the program starts.
pub fn measure(workload: Workload, source: Option<Source>) -> anyhow::Result<PowerReport> {
    let root = Root::live();
    let mut meter = open_meter(&root, source);
    if meter.is_empty() {
        require_package(&meter)?;
    }
    Ok(match workload {
        Workload::Program { program, command, mut pinning } => {
            let held = program.hold()?;
            meter.lap(Instant::now());
            let pid = held.pid();
            let ended = held.release()?.wait(|| {
                let pinning_pause = pinning.as_mut().and_then(|watch| watch.poll(pid));
                meter.poll(Instant::now()).into_iter().chain(pinning_pause).min()
            })?;
            let energy = meter.lap(Instant::now());
            let pinning_warnings = pinning.map_or_else(Vec::new, |watch| {
                let early = watch.early_warnings().len();
                watch.finish(&ended).warnings.split_off(early)
            });
            let exit = ended.reap()?.exit;
            PowerReport {
                command,
                exit: Some(exit.into()),
                energy,
                status: exit.status(),
                pinning_warnings,
            }
        }
        Workload::Duration(duration) => {
            let energy = measure_for(&mut meter, duration)?;
            PowerReport {
                command: Vec::new(),
                exit: None,
                energy,
                status: 0,
                pinning_warnings: Vec::new(),
            }
        }
    })
}

/// Reads the ratings of this machine, or of the one whose `sys/` and `proc/` were copied to `copy`.
pub fn ratings(copy: Option<&Path>) -> anyhow::Result<RatedMachine> {
    let root = copy.map(Root::open).transpose()?.unwrap_or_else(Root::live);
    let machine = Machine::read(&root)?;
    let ratings = match copy {
        Some(_) => Ratings::read(&root, &machine, &mut NoHelper),
        None => Ratings::read(&root, &machine, &mut HelperConnection::default()),
    };
    Ok(RatedMachine { machine, ratings })
}

pub(super) fn open_meter(root: &Root, only: Option<Source>) -> Meter<'_> {
    Meter::live(root, &only.map_or(Source::ALL.to_vec(), |source| vec![source]))
}

pub(super) fn require_package(meter: &Meter<'_>) -> Result<(), Problem> {
    let problem = meter.why_missing(Domain::Package).cloned();
    problem.map_or(Ok(()), |problem| Err(problem.about("cannot measure energy")))
}

fn measure_for(meter: &mut Meter<'_>, length: Duration) -> anyhow::Result<Energy> {
    let (waiter, start) = (Waiter::new(TERMINATION_SIGNALS)?, Instant::now());
    meter.lap(start);
    while start.elapsed() < length {
        let next = meter
            .poll(Instant::now())
            .map_or(start + length, |pause| (Instant::now() + pause).min(start + length));
        if let Woken::Signal(_) = waiter.wait(next, false)? {
            break;
        }
    }
    Ok(meter.lap(Instant::now()))
}
