//! `eaves pin`: runs a program with each thread on its CPU.

use std::ffi::OsString;

use eaves_options::PlacementArgs;
use eaves_result::audit::Audit;
use eaves_result::{Ending, Problem};
use eaves_run::pin::{self, Outcome, Request};

use crate::output::{OutputArgs, Report, print_warning};
use crate::render::{Cell, TextStyle, audit_rows, audit_text, lossy};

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

/// Where the threads and pages of a pinned program were.
#[derive(serde::Serialize, schemars::JsonSchema)]
struct Pinned {
    /// The program and its arguments.
    command: Vec<String>,
    /// The program's exit status, or 128 plus the signal that killed it.
    status: u8,
    #[serde(default)]
    exit: Ending,
    warnings: Vec<String>,
    #[serde(flatten)]
    audit: Audit,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let placement = args.placement.or_ranks_cpus().with_audit(args.output.is_given());
    let plan = placement.plan(&print_warning)?;
    let plan = plan.ok_or(Problem::fixed("pin needs CPUs", "add -C cores, or -C 0-3"))?;
    let output = args.output.open_for(&args.command)?;
    // Warnings would corrupt JSON on the same stream, and the JSON includes them anyway.
    let prints_warnings = !args.output.is_json_on_stream();
    let warn = |warning: &str| {
        if prints_warnings {
            print_warning(warning);
        }
    };

    let command = lossy(&args.command);
    let request = Request { command: args.command, plan, env: Vec::new() };
    let Outcome { status, exit, early_warnings, late_warnings, audit } = pin::run(request, &warn)?;

    let warnings = [&early_warnings[..], &late_warnings].concat();
    let written = audit
        .map_or(Ok(()), |audit| output.write(&Pinned { command, status, exit, warnings, audit }));
    late_warnings.iter().for_each(|warning| warn(warning));
    written.map(|()| status)
}

impl Report for Pinned {
    fn text(&self, text_style: &TextStyle) -> String {
        audit_text(&self.audit, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        audit_rows(&self.audit)
    }
}

#[test]
fn the_schema_is_current() {
    use crate::output::schema::{MaybeRanked, check};
    check::<MaybeRanked<Pinned>>("pin", "eaves pin");
}
