//! The arguments and the output that `freq set`, `smt on|off` and `prefetch on|off` share.

use std::ffi::OsString;

use eaves_launch::Program;
use eaves_result::Problem;
use eaves_run::control::change::{Change, ProgramOutcome};

use crate::output::{OutputArgs, Report, Stream, print_error, print_warning};

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Make the change only while this program runs [default: until `eaves restore`]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    output: OutputArgs,
}

impl ChangeArgs {
    /// Makes the change, reports the new state, and then runs the program or keeps the change.
    pub fn run(self, change: Change<impl Report>) -> anyhow::Result<u8> {
        // `eaves smt off -- $UNSET` must not leave SMT off for good.
        if self.command.is_empty() && std::env::args_os().any(|word| word == "--") {
            let problem = Problem::new(
                "no program follows --",
                "name one, or leave -- out for a change that stays",
            );
            return Err(crate::mistakes::UsageError(problem.to_string()).into());
        }
        let program =
            (!self.command.is_empty()).then(|| Program::find(&self.command)).transpose()?;
        let output = match program {
            Some(_) => self.output.open_for(&self.command),
            None => self.output.open(Stream::Stdout),
        }?;
        let active = change.apply(&print_warning)?;
        output.write(&active.state)?;
        let Some(program) = program else {
            active.keep()?;
            print_error("eaves: this stays until `eaves restore` or the next boot\n");
            return Ok(0);
        };
        let ProgramOutcome { status, undo_failure } = active.run(program, &print_warning)?;
        match undo_failure {
            Some(problem) if status == 0 => return Err(problem.into()),
            Some(problem) => print_error(&format!("eaves: {problem}\n")),
            None => {}
        }
        Ok(status)
    }
}
