//! `eaves bench barrier`: the cost of barriers and OpenMP constructs for each placement of threads.

mod openmp;

use std::ffi::OsString;

use eaves_bench::barrier::openmp::{Construct, OpenMpError, Runtime, WaitPolicy};
use eaves_bench::barrier::{self, Cost, Placement, Placements};
use eaves_bench::{BenchError, Budget, Host};
use eaves_result::Problem;
pub use openmp::run_openmp_job;
use schemars::JsonSchema;
use serde::Serialize;

use super::cpus::select_cpus;
use super::progress::Progress;
use super::warnings::disturbance_warning;

struct KnownRuntime {
    runtime: Runtime,
    name: &'static str,
    how_to_install: &'static str,
}

const RUNTIMES: [KnownRuntime; 2] = [
    KnownRuntime {
        runtime: Runtime::Gcc,
        name: "GCC OpenMP",
        how_to_install: "install libgomp1, or put its directory in LD_LIBRARY_PATH",
    },
    KnownRuntime {
        runtime: Runtime::Llvm,
        name: "LLVM OpenMP",
        how_to_install: "install libomp-dev, or put its directory in LD_LIBRARY_PATH",
    },
];

pub struct Request {
    /// A CPU expression. The default is a placement at each level of the topology.
    pub cpus: Option<String>,
    pub budget: Budget,
    /// A command that passes one more argument to [`run_openmp_job`], and prints what that returns.
    pub openmp_worker: Vec<OsString>,
}

/// The costs of barriers and OpenMP constructs.
#[derive(Serialize, JsonSchema)]
pub struct BarrierCosts {
    pub points: Vec<BarrierCost>,
    pub unavailable: Vec<Unavailable>,
    pub warnings: Vec<String>,
}

/// The cost of one construct in one implementation, on one set of CPUs.
#[derive(Serialize, JsonSchema)]
pub struct BarrierCost {
    /// The level of the topology that the CPUs span, such as "SMT siblings" or "across sockets".
    pub placement: &'static str,
    pub cpus: Vec<u32>,
    pub threads: usize,
    /// One of `spin`, `pthreads`, or the name of an OpenMP runtime.
    pub implementation: &'static str,
    pub construct: Construct,
    pub waiting: WaitPolicy,
    #[serde(flatten)]
    pub cost: Cost,
}

/// A placement or an OpenMP runtime that could not be measured.
#[derive(PartialEq, Serialize, JsonSchema)]
pub struct Unavailable {
    /// The name of the placement or the runtime.
    pub what: &'static str,
    pub cause: String,
    /// Only a runtime that is not installed has a remedy.
    pub remedy: Option<&'static str>,
}

/// A request with its placements chosen.
pub struct Plan {
    request: Request,
    placements: Placements,
}

impl Plan {
    pub fn new(request: Request) -> Result<Self, BenchError> {
        let host = Host::here()?;
        let placements = match &request.cpus {
            Some(expression) => Placements {
                usable: vec![Placement { name: "chosen", cpus: select_cpus(&host, expression)? }],
                missing: Vec::new(),
            },
            None => barrier::placements(&host),
        };
        if !placements.usable.iter().any(|placement| placement.cpus.len() > 1) {
            let remedy = "allow this process more CPUs, or name more with -C";
            return Err(Problem::new("a barrier needs two CPUs or more", remedy).into());
        }
        Ok(Self { request, placements })
    }

    pub fn measure(&self, progress: Progress) -> Result<BarrierCosts, BenchError> {
        let Placements { usable, missing } = &self.placements;
        let budget = self.request.budget;
        let mut unavailable: Vec<_> = missing
            .iter()
            .map(|it| Unavailable { what: it.name, cause: it.cause.into(), remedy: None })
            .collect();
        let (steps, mut done) = (usable.len() * (1 + WaitPolicy::BOTH.len() * RUNTIMES.len()), 0);
        let mut start_step = || {
            progress("barriers", done as f64 / steps as f64);
            done += 1;
        };

        let mut points = Vec::new();
        for Placement { name, cpus } in usable {
            let mut add = |implementation, construct, waiting, cost| {
                let (cpus, threads) = (cpus.clone(), cpus.len());
                points.push(BarrierCost {
                    placement: name,
                    cpus,
                    threads,
                    implementation,
                    construct,
                    waiting,
                    cost,
                });
            };
            start_step();
            add("spin", Construct::Barrier, WaitPolicy::Active, barrier::spin(cpus, budget)?);
            add(
                "pthreads",
                Construct::Barrier,
                WaitPolicy::Passive,
                barrier::pthread(cpus, budget)?,
            );
            for known in &RUNTIMES {
                for waiting in WaitPolicy::BOTH {
                    start_step();
                    let job = openmp::Job { runtime: known.runtime, cpus: cpus.clone(), budget };
                    match job.run_in_child(&self.request.openmp_worker, waiting) {
                        Ok(costs) => {
                            for (construct, cost) in Construct::ALL.into_iter().zip(costs) {
                                add(known.name, construct, waiting, cost);
                            }
                        }
                        Err(error) => {
                            let is_missing =
                                matches!(error.downcast_ref(), Some(OpenMpError::Missing(_)));
                            let entry = Unavailable {
                                what: known.name,
                                cause: format!("{error:#}"),
                                remedy: is_missing.then_some(known.how_to_install),
                            };
                            unavailable.extend((!unavailable.contains(&entry)).then_some(entry));
                        }
                    }
                }
            }
        }
        let warnings =
            disturbance_warning(points.iter().map(|point| &point.cost.quality.disturbed));
        Ok(BarrierCosts { points, unavailable, warnings })
    }
}
