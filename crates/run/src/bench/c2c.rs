//! `eaves bench c2c`: the core-to-core latency of every pair among some CPUs.

use eaves_bench::c2c::{self, PairLatency};
use eaves_bench::{BenchError, Budget, Host};

use super::cpus::select_cpus;
use super::progress::{Progress, measure_each};
use super::warnings::DISTURBED;

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A CPU expression. The default is one CPU of each core, or all CPUs if there is only one core.
    pub cpus: Option<String>,
    /// The time for each pair. The default shrinks with the number of pairs.
    pub budget: Option<Budget>,
}

/// The latency of a cache line between each two CPUs.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct CoreToCore {
    pub cpus: Vec<u32>,
    /// Each pair appears once, because a round trip has no direction.
    pub points: Vec<PairLatency>,
    pub warnings: Vec<String>,
}

/// A request with its CPUs chosen.
pub struct Plan {
    cpus: Vec<u32>,
    budget: Option<Budget>,
}

impl Plan {
    pub fn new(request: &Request) -> Result<Self, BenchError> {
        let host = Host::here()?;
        let cores = host.one_per_core(&host.machine.limits.allowed);
        let cpus = match &request.cpus {
            Some(expression) => select_cpus(&host, expression)?,
            None if cores.len() > 1 => cores,
            None => host.cores_first(),
        };
        if let [only] = cpus[..] {
            let cause = format!("c2c needs two CPUs or more, and has only CPU {only}");
            return Err(BenchError::Request(cause));
        }
        Ok(Self { cpus, budget: request.budget })
    }

    pub fn measure(self, progress: Progress) -> Result<CoreToCore, BenchError> {
        let cpus = &self.cpus;
        let pairs: Vec<[u32; 2]> = (0..cpus.len())
            .flat_map(|first| cpus[first + 1..].iter().map(move |&to| [cpus[first], to]))
            .collect();
        let budget = self.budget.unwrap_or(c2c::budget(pairs.len()));
        let points = measure_each("core to core", &pairs, progress, |&[from, to]| {
            c2c::measure(from, to, budget)
        })?;
        let disturbed = points.iter().filter(|point| !point.quality.disturbed.is_empty()).count();
        let warning = (disturbed > 0).then(|| {
            format!(
                "{disturbed} of {} pairs were disturbed; --csv shows which. {DISTURBED}",
                points.len()
            )
        });
        Ok(CoreToCore { cpus: self.cpus, points, warnings: warning.into_iter().collect() })
    }
}
