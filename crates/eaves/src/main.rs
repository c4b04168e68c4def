//! The command line. Each command parses, computes a serialisable result, and renders it.

mod commands;
#[cfg(test)]
mod help_examples;
mod job;
mod output;
mod placement;
mod rank;
mod render;
mod same_file;
mod simulation;

use std::process::ExitCode;

use clap::Parser;
use eaves_launch::LaunchError;

/// Performance engineering on Linux, without root or hardware counters
#[derive(Parser)]
#[command(
    name = "eaves",
    version,
    after_help = "Examples:\n  eaves stat -C 0-1 -g FLOPS_DP -m -- ./app\n  eaves report -o app.html -- ./app\n  eaves doctor"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// A mistake in what the user typed that only a command can find, such as a bad CPU expression.
#[derive(Debug)]
pub struct UsageError(pub String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

fn main() -> ExitCode {
    eaves_output::survive_file_size_limit();
    if let Some(status) = eaves_likwid::dispatch(&std::env::args_os().collect::<Vec<_>>()) {
        return ExitCode::from(status);
    }
    // Commands that pass on a program's status keep 1 and 2 for the program.
    let first_word = std::env::args_os().nth(1).unwrap_or_default();
    let runs_program = commands::RUN_A_PROGRAM.iter().any(|name| first_word == *name)
        || commands::control::runs_a_program(std::env::args_os().skip(1));
    let (usage_status, failure_status) = if runs_program { (125, 125) } else { (2, 1) };

    let outcome = match Cli::try_parse() {
        Ok(cli) => cli.command.run(),
        Err(mistake) if mistake.use_stderr() => {
            let _ = mistake.print();
            Ok(usage_status)
        }
        Err(help) => match help.print() {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(anyhow::anyhow!("cannot write to standard output: {error}"))
            }
            _ => Ok(0),
        },
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        if !error.downcast_ref().is_some_and(eaves_output::Error::is_told) {
            output::print_error(&format!("eaves: {error:#}\n"));
        }
        match error.downcast_ref::<LaunchError>() {
            Some(launch) => launch.status(),
            None if error.is::<UsageError>() => usage_status,
            None => failure_status,
        }
    }))
}
