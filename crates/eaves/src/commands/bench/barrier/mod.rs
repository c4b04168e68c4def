//! `eaves bench barrier`.

mod openmp;
mod report;

use eaves_bench::barrier::openmp::{Construct, Runtime};
use eaves_bench::barrier::{self, Cost, Placement};
use eaves_bench::{Budget, Host};

use super::study::{StudyArgs, select};
use crate::UsageError;
use crate::render::progress_bar;
use report::{Barriers, Point, Unavailable};

const RUNTIMES: [(Runtime, &str, &str); 2] = [
    (Runtime::Gcc, "GCC OpenMP", "install libgomp1, or put its directory in LD_LIBRARY_PATH"),
    (Runtime::Llvm, "LLVM OpenMP", "install libomp-dev, or put its directory in LD_LIBRARY_PATH"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves bench barrier --svg barrier.svg")]
pub struct Args {
    /// Only these CPUs [default: SMT siblings, a shared cache, a socket, and across sockets]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// The part that runs in a process of its own.
    #[arg(long, hide = true)]
    openmp_job: Option<String>,
    #[command(flatten)]
    study: StudyArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(job) = &args.openmp_job {
        return openmp::serve(job);
    }
    let host = Host::here()?;
    let placements = match &args.cpus {
        Some(expression) => {
            vec![Placement { name: "chosen", cpus: Ok(select(&host, expression)?) }]
        }
        None => barrier::placements(&host),
    };
    let usable: Vec<_> =
        placements.iter().filter_map(|each| Some((each.name, each.cpus.as_ref().ok()?))).collect();
    if !usable.iter().any(|(_, cpus)| cpus.len() > 1) {
        return Err(UsageError("a barrier needs two CPUs or more\n  fix: allow this process more CPUs, or name more with -C".into()).into());
    }
    let (outputs, budget) = (args.study.open()?, args.study.budget(Budget::USUAL));
    let lacking = placements.iter().filter_map(|each| Some((each.name, each.cpus.as_ref().err()?)));
    let mut unavailable: Vec<Unavailable> = lacking
        .map(|(what, cause)| Unavailable {
            what: what.into(),
            cause: (*cause).into(),
            remedy: None,
        })
        .collect();

    let bar = progress_bar("barriers", usable.len() * (1 + 2 * RUNTIMES.len()));
    let mut points = Vec::new();
    for (placement, cpus) in usable {
        let point = |implementation, construct: Construct, is_active, cost: Cost| Point {
            placement,
            cpus: cpus.clone(),
            threads: cpus.len(),
            implementation,
            construct: construct.name(),
            waiting: if is_active { "active" } else { "passive" },
            cost,
        };
        points.push(point("spin", Construct::Barrier, true, barrier::spin(cpus, budget)?));
        points.push(point("pthreads", Construct::Barrier, false, barrier::pthread(cpus, budget)?));
        bar.inc(1);
        for ((runtime, name, remedy), is_active) in
            RUNTIMES.into_iter().flat_map(|each| [(each, true), (each, false)])
        {
            match openmp::measure(runtime, cpus, is_active, budget) {
                Ok(costs) => points.extend(
                    Construct::ALL
                        .into_iter()
                        .zip(costs)
                        .map(|(construct, cost)| point(name, construct, is_active, cost)),
                ),
                Err((cause, is_missing)) => {
                    let entry = Unavailable {
                        what: name.into(),
                        cause,
                        remedy: is_missing.then_some(remedy),
                    };
                    unavailable.extend((!unavailable.contains(&entry)).then_some(entry));
                }
            }
            bar.inc(1);
        }
    }
    drop(bar);
    outputs.write(&Barriers::new(points, unavailable))
}
