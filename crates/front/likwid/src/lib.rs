//! LIKWID's commands, as thin front ends on those of eaves. Nothing below knows LIKWID's names.

pub mod commands;
mod control;
mod counting;
mod cpus;
mod destination;
mod layout;
pub mod library;
mod options;
mod own;
mod processor;
pub mod sets;
mod topology;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use commands::{ALL, Command};
use options::{Options, Parsed};

/// The release whose flags and layouts the commands follow.
pub const VERSION: &str = "5.2.2";

/// What follows `likwid-` in the name of each command.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|command| command.name)
}

/// Runs a front end if the process was started as `likwid-NAME` or `eaves likwid NAME`.
pub fn dispatch(words: &[OsString]) -> Option<u8> {
    let own_name = Path::new(words.first()?).file_name()?.to_str()?;
    match own_name.strip_prefix("likwid-") {
        Some(name) => Some(run(name.as_ref(), &words[1..])),
        None if words.get(1)? == "likwid" => {
            let name = words.get(2).filter(|name| !name.as_encoded_bytes().starts_with(b"-"))?;
            Some(run(name, &words[3..]))
        }
        None => None,
    }
}

/// Gives the exit status. As in LIKWID, every failure of the command itself is 1.
pub fn run(name: &OsStr, words: &[OsString]) -> u8 {
    let name = name.to_string_lossy();
    let name = name.strip_prefix("likwid-").unwrap_or(&name);
    let outcome = match ALL.iter().find(|command| command.name.eq_ignore_ascii_case(name)) {
        Some(command) => run_command(command, words),
        None => library::run_hidden(name).unwrap_or_else(|| {
            let names = names().collect::<Vec<_>>().join(", ");
            anyhow::bail!("there is no such command; there are {names}")
        }),
    };
    outcome.unwrap_or_else(|error| {
        let is_told = error.downcast_ref().is_some_and(eaves_output::Error::is_told);
        if !is_told && !error.is::<own::AlreadySaid>() {
            eaves_output::print_error(&format!("likwid-{name}: {error:#}\n"));
        }
        1
    })
}

fn run_command(command: &Command, words: &[OsString]) -> anyhow::Result<u8> {
    match Options::parse(command, words)? {
        Parsed::Help => layout::print(&command.help())?,
        Parsed::Version => layout::print(&command.version())?,
        Parsed::Run(options) => {
            own::echo_commands(options.is_verbose());
            return (command.run)(&options);
        }
    }
    Ok(0)
}

static NOTES_ARE_COMMENTS: AtomicBool = AtomicBool::new(false);

/// For a timeline, whose lines are on standard error too, and whose readers skip comments.
fn write_notes_as_comments() {
    NOTES_ARE_COMMENTS.store(true, Ordering::Relaxed);
}

/// A remark on standard error, where it disturbs no parser.
pub fn note(text: &str) {
    let text = match NOTES_ARE_COMMENTS.load(Ordering::Relaxed) {
        true => format!("# eaves: {}\n", text.replace('\n', "\n#")),
        false => format!("eaves: {text}\n"),
    };
    eaves_output::print_error(&text);
}
