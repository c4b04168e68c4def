//! The command line. Each command parses, computes a serialisable result, and renders it.

mod commands;
#[cfg(test)]
mod help_examples;
mod job;
mod mistakes;
mod output;
mod render;
mod same_file;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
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

fn main() -> ExitCode {
    eaves_output::survive_file_size_limit();
    let words: Vec<_> = std::env::args_os().collect();
    if let Some(status) = eaves_likwid::dispatch(&words, &commands::likwid::RENDERERS) {
        return ExitCode::from(status);
    }
    let words = words.get(1..).unwrap_or_default();
    // Commands that pass on a program's status keep 1 and 2 for the program.
    let runs_program =
        commands::RUN_A_PROGRAM.iter().any(|name| words.first().is_some_and(|it| it == name))
            || commands::control::runs_a_program(words.iter().cloned());
    let (usage_status, failure_status) = if runs_program { (125, 125) } else { (2, 1) };

    let outcome = match Cli::try_parse() {
        Ok(cli) => cli.command.run(Cli::command),
        Err(mistake) if mistake.use_stderr() => {
            mistakes::print(mistake, &Cli::command(), words);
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
            None if mistakes::is_usage(&error) => usage_status,
            None => failure_status,
        }
    }))
}
