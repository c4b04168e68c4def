//! `eaves pin`: runs a program with each thread on its CPU.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Context;
use eaves_launch::Program;

use crate::placement::PlacementArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let plan = args.placement.plan()?.context("pin needs CPUs\n  fix: add -C cores")?;
    let mut program = Program::find(&args.command)?;
    let mut watch = plan.apply(&mut program)?;
    let running = program.hold()?.release()?;
    let pid = running.pid();
    let ended = running.wait(|| watch.poll(pid))?;
    for warning in watch.finish(&ended).warnings {
        let _ = writeln!(std::io::stderr(), "eaves: warning: {warning}");
    }
    Ok(ended.reap()?.exit.status())
}
