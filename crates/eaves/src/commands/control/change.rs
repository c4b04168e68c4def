//! A change to the machine: for a command's time, or until `eaves restore`.

use std::ffi::OsString;

use eaves_control::{Link, Privileged, Request};
use eaves_launch::Program;
use eaves_result::Problem;

use crate::output::{OutputArgs, Report, Stream, print_error, print_warnings};

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Make the change only while this program runs [default: until `eaves restore`]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    output: OutputArgs,
}

impl ChangeArgs {
    /// `change` makes it, and gives warnings and the state that it reads back. After any error the
    /// link ends, which undoes it.
    pub fn run<R: Report>(
        self,
        change: impl FnOnce(&mut dyn Link) -> anyhow::Result<(Vec<String>, R)>,
    ) -> anyhow::Result<u8> {
        // `eaves smt off -- $UNSET` must not leave SMT off for good.
        if self.command.is_empty() && std::env::args_os().any(|word| word == "--") {
            return Err(crate::UsageError(
                "no program follows --\n  fix: name one, or leave -- out for a change that stays"
                    .into(),
            )
            .into());
        }
        let program =
            (!self.command.is_empty()).then(|| Program::find(&self.command)).transpose()?;
        let output = if program.is_some() {
            self.output.open_for(&self.command)
        } else {
            self.output.open(Stream::Stdout)
        }?;
        let mut link = Privileged::default();
        let (warnings, report) = change(&mut link)?;
        print_warnings(&warnings);
        output.write(&report)?;
        let Some(program) = program else {
            link.order(&Request::Keep)?;
            print_error("eaves: this stays until `eaves restore` or the next boot\n");
            return Ok(0);
        };
        let status = program.hold()?.release()?.wait(|| None)?.reap()?.exit.status();
        match undo(link) {
            Err(refusal) if status == 0 => Err(refusal.into()),
            Err(refusal) => {
                print_error(&format!("eaves: {refusal}\n"));
                Ok(status)
            }
            Ok(()) => Ok(status),
        }
    }
}

/// Fails if the change did not last to this moment, or cannot be undone.
pub fn undo(mut link: Privileged) -> Result<(), Problem> {
    let undone = link.order(&Request::Undo);
    if link.is_lost() && Privileged::default().order(&Request::Recover).is_ok() {
        let cause = "the process that held the change was ended, so it may not have lasted; all is back as it was";
        return Err(Problem::new(cause, "measure again"));
    }
    undone.map(|warnings| print_warnings(&warnings))
}
