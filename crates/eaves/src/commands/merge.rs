//! `eaves merge`: joins the files that `eaves stat` or `eaves report` wrote under a launcher, and writes the job.

use std::path::PathBuf;

use eaves_run::merge::{self, Merged, Request};

use crate::job::JobOutputArgs;
use crate::output::Stream;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  srun eaves stat -g FLOPS_DP -m -o run-%j/%r.json -- ./app\n  eaves merge run-1234"
)]
pub struct Args {
    /// The ranks' JSON files, or directories that hold them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: JobOutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    let Merged { job, is_complete } = merge::run(&Request {
        files: args.files,
        output: output.path().map(Into::into),
        keeps_threads: output.shows_threads(),
    })?;
    super::job_result::write(output, job)?;
    Ok(u8::from(!is_complete))
}
