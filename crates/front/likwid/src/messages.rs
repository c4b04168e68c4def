//! Prints notes, warnings and errors on standard error, where they cannot disturb a script that
//! parses LIKWID's output.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use eaves_output::print_error;
use eaves_run::rank;

static NOTES_ARE_COMMENTS: AtomicBool = AtomicBool::new(false);

/// Starts every later note with `#`. A timeline is on standard error too, and its readers skip
/// comments.
pub fn write_notes_as_comments() {
    NOTES_ARE_COMMENTS.store(true, Ordering::Relaxed);
}

pub fn note(text: impl Display) {
    print_error(&match NOTES_ARE_COMMENTS.load(Ordering::Relaxed) {
        true => format!("# eaves: {}\n", text.to_string().replace('\n', "\n#")),
        false => format!("eaves: {text}\n"),
    });
}

pub fn warn(warning: impl Display) {
    note(format_args!("warning: {warning}"));
}

/// Prints a warning from a function of `eaves-run`. Under an MPI launcher, it names the rank.
pub fn warn_of_run(warning: &str) {
    let rank = rank::among_several().map_or(String::new(), |rank| format!("rank {}: ", rank.rank));
    warn(format_args!("{rank}{}", eaves_text::printable(warning)));
}

/// Prints the error of `likwid-COMMAND`, unless the user has already seen it.
pub fn print_failure(command: &str, error: &anyhow::Error) {
    if !error.downcast_ref().is_some_and(eaves_output::Error::is_told) {
        print_error(&format!("likwid-{command}: {error:#}\n"));
    }
}
