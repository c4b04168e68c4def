//! `eaves mpirun`: passes its options to `eaves_run::mpirun`, and writes the job's result.

pub mod agent;
mod args;
mod dry_run;
mod task;

use anyhow::ensure;
use eaves_result::Problem;
use eaves_run::mpirun::{self, Collection, Outcome, Request};

use crate::job::JobOutput;
use crate::output::{Stream, print_error, print_warning, print_warnings};
use crate::same_file::{refuse_file_of, refuse_same_file};
pub use args::Args;
use task::RankTask;

pub fn run(args: Args) -> anyhow::Result<u8> {
    ensure!(
        !args.replay,
        Problem::new(
            "a rank can join its job only once, so there is no --replay",
            "for true times in one run, use --source windows"
        )
    );
    let RankTask { task, options } = RankTask::new(&args)?;
    let request = Request { task, layout: args.layout(), launching: args.launching()? };
    let output = open_output(&args)?;
    if args.dry_run {
        let dry_run = mpirun::dry_run(request, &args.root, &options, &print_warning)?;
        return output.plain()?.write_or_drop(&dry_run).map(|()| 0);
    }

    let collection = Collection {
        keeps_threads: output.shows_threads(),
        save_beside: output.replaced_file().map(Into::into),
        waits_for_output: output.path().is_none(),
    };
    let plan = mpirun::plan(request, &print_warning)?;
    if args.report && args.machine.is_none() && !args.times_only && plan.uses_this_host() {
        // The ranks find the ceilings in the cache, and say so if they are not there.
        let _ = super::machine::roofs_of_this_host(u32::MAX);
    }
    let Outcome { job, errors, warnings, teardown } = plan.run(collection, &print_warning)?;
    errors.iter().for_each(|error| print_error(&format!("eaves: {error}\n")));
    print_warnings(&warnings);
    if let Some(job) = job {
        super::job_result::write(output, job)?;
    }
    teardown.finish()
}

/// Fails now if the output would replace an input, or could not be written later.
fn open_output(args: &Args) -> anyhow::Result<JobOutput> {
    let output = args.output.open(if args.dry_run { Stream::Stdout } else { Stream::Stderr })?;
    let groups = args.groups.iter().map(|name| Some(name.into()));
    refuse_file_of(&args.command, output.path().map(Into::into))?;
    for input in groups.chain([args.machine.clone(), args.hostfile.clone()]) {
        refuse_same_file([input.filter(|it| it.exists()), output.path().map(Into::into)])?;
    }
    ensure!(
        !args.audit || !args.counts() || args.dry_run || output.is_json(),
        Problem::new(
            "only JSON holds both a job's counts and its audits",
            "add -o job.json, or leave the counting out"
        )
    );
    Ok(output)
}
