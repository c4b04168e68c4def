//! `eaves bench smt`: finds SMT siblings by measurement, and measures how they slow each other.

use eaves_bench::smt::{self, Contention, Pairing};
use eaves_bench::{BenchError, Budget, Host};
use schemars::JsonSchema;
use serde::Serialize;

use super::cpus::select_cpus;
use super::progress::Progress;

/// A pairing whose rounds have a larger spread is reported as unsteady.
const MAX_SPREAD: f64 = 0.1;

pub struct Request {
    /// An expression for the CPUs to search. If it gives exactly two, they are measured even if they
    /// are not siblings. The default is all CPUs.
    pub cpus: Option<String>,
    /// Each pairing of workloads is measured for the budget's maximum.
    pub budget: Budget,
}

/// Which CPUs share a core, and how workloads slow each other there.
#[derive(Serialize, JsonSchema)]
pub struct Interference {
    pub pairs_tried: usize,
    /// The pairs that behave as siblings, those that the kernel reports as siblings, and the slowest
    /// of the rest.
    pub pairs: Vec<TestedPair>,
    /// The CPUs on which the points were measured. It is null, and there are no points, if no siblings
    /// were found.
    pub cpus: Option<[u32; 2]>,
    /// The size of each array.
    pub bytes: Option<u64>,
    /// Each workload beside each workload.
    pub points: Vec<Pairing>,
    pub warnings: Vec<String>,
}

/// Two CPUs that were tested for sharing a core.
#[derive(Serialize, JsonSchema)]
pub struct TestedPair {
    #[serde(flatten)]
    pub measured: Contention,
    /// Whether the kernel's topology puts the two on one core.
    pub kernel_calls_siblings: bool,
}

/// A request with its CPUs chosen.
pub struct Plan {
    request: Request,
    host: Host,
    cpus: Vec<u32>,
}

impl Plan {
    pub fn new(request: Request) -> Result<Self, BenchError> {
        let host = Host::here()?;
        let cpus = select_cpus(&host, request.cpus.as_deref().unwrap_or("N"))?;
        if let [only] = cpus[..] {
            let cause = format!("smt needs two CPUs or more, and has only CPU {only}");
            return Err(BenchError::Request(cause));
        }
        Ok(Self { request, host, cpus })
    }

    pub fn measure(&self, progress: Progress) -> Result<Interference, BenchError> {
        let Self { request, host, cpus } = self;
        let core = |cpu| host.machine.cpu(cpu).and_then(|cpu| cpu.core);
        let reported = |a, b| core(a).is_some() && core(a) == core(b);
        let tried = smt::find_siblings(cpus, reported, |pair| {
            let done = cpus.iter().position(|&cpu| cpu == pair[0]).unwrap_or(0);
            progress("looking for siblings", done as f64 / cpus.len() as f64);
            smt::contention(host, pair)
        })?;

        let slowest =
            tried.iter().filter(|pair| !pair.are_siblings).map(|pair| pair.speed).reduce(f64::min);
        let pairs = tried.iter().filter_map(|&measured| {
            let Contention { cpus: [a, b], speed, are_siblings } = measured;
            let kernel_calls_siblings = reported(a, b);
            (are_siblings || kernel_calls_siblings || Some(speed) == slowest)
                .then_some(TestedPair { measured, kernel_calls_siblings })
        });
        let found = tried.iter().find(|pair| pair.are_siblings).map(|pair| pair.cpus);
        let chosen =
            found.or(<[u32; 2]>::try_from(&cpus[..]).ok().filter(|_| request.cpus.is_some()));

        let seconds = request.budget.max_seconds;
        let points = chosen
            .map(|cpus| smt::matrix(host, cpus, seconds, &|done| progress("workloads", done)))
            .transpose()?
            .unwrap_or_default();
        let unsteady = points.iter().filter(|point| point.spread > MAX_SPREAD).count();
        let mut warnings = Vec::new();
        if found.is_none() && chosen.is_some() {
            warnings
                .push("these CPUs are not siblings, so the figures are those of two cores".into());
        }
        if host.machine.processor.is_virtual == Some(true) {
            warnings.push("a hypervisor that does not pin its vCPUs can move them at any time, and give their siblings to other guests".into());
        }
        if unsteady > 0 {
            warnings.push(format!(
                "{unsteady} of {} pairings vary by over 10% between rounds; --csv shows which",
                points.len()
            ));
        }
        Ok(Interference {
            pairs_tried: tried.len(),
            pairs: pairs.collect(),
            cpus: chosen,
            bytes: chosen.map(|cpus| smt::working_set(host, cpus)).transpose()?,
            points,
            warnings,
        })
    }
}
