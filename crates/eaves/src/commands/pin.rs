//! `eaves pin`: runs a program with each thread on its CPU.

use std::ffi::OsString;

use anyhow::Context;
use eaves_launch::Program;
use eaves_result::Ending;
use eaves_result::audit::Audit;

use crate::output::{OutputArgs, Report, print_warnings};
use crate::render::audit_rows;
use crate::render::audit_text;
use crate::render::{Cell, Look, lossy};
use eaves_options::PlacementArgs;

#[derive(clap::Args)]
#[command(
    override_usage = "eaves pin -C <EXPR> [OPTIONS] -- <CMD>...",
    after_help = "Under mpirun or srun, -C may be left out: each rank keeps to the CPUs that it was given.\n\nExamples:\n  eaves pin -C cores -- ./app\n  eaves pin -C S0:0-3 --memory interleave --audit -- ./app"
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Pinned {
    command: Vec<String>,
    status: u8,
    exit: Ending,
    warnings: Vec<String>,
    #[serde(flatten)]
    audit: Audit,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let placement = args.placement.or_ranks_cpus().with_audit(args.output.is_given());
    let plan = placement
        .plan(&crate::output::print_warning)?
        .context("pin needs CPUs\n  fix: add -C cores, or -C 0-3")?;
    let output = args.output.open_for(&args.command)?;
    let mut program = Program::find(&args.command)?;
    let mut watch = plan.apply(&mut program)?;
    // Warnings would spoil JSON on the same stream, and it has them anyway.
    let says_warnings = !args.output.is_json_on_stream();
    let warn = |warnings: &[String]| {
        if says_warnings {
            print_warnings(warnings);
        }
    };
    let early = watch.early_warnings();
    warn(&early);

    let running = program.hold()?.release()?;
    let pid = running.pid();
    let ended = running.wait(|| watch.poll(pid))?;
    let findings = watch.finish(&ended);
    let ending = ended.reap()?.exit;
    let (status, exit) = (ending.status(), ending.into());
    let command = lossy(&args.command);
    let written = findings.audit.map_or(Ok(()), |audit| {
        output.write(&Pinned { command, status, exit, warnings: findings.warnings.clone(), audit })
    });
    warn(&findings.warnings[early.len()..]);
    written.map(|()| status)
}

impl Report for Pinned {
    fn text(&self, look: &Look) -> String {
        audit_text(&self.audit, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        audit_rows(&self.audit)
    }
}
