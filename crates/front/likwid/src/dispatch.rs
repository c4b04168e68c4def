//! Finds the LIKWID command that the process was started as, runs it, and reports its failure.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::command::Renderers;
use crate::commands::ALL;
use crate::{library, messages};

/// The names of the commands, without `likwid-`.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|command| command.name)
}

/// Runs a command if the process was started as `likwid-NAME` or `eaves likwid NAME`, and returns
/// its exit status. `words` is the whole command line.
pub fn dispatch(words: &[OsString], renderers: &Renderers) -> Option<u8> {
    let own_name = Path::new(words.first()?).file_name()?.to_str()?;
    match own_name.strip_prefix("likwid-") {
        Some(name) => Some(run(name.as_ref(), &words[1..], renderers)),
        None if words.get(1)? == "likwid" => {
            let name = words.get(2).filter(|name| !name.as_encoded_bytes().starts_with(b"-"))?;
            Some(run(name, &words[3..], renderers))
        }
        None => None,
    }
}

/// Runs the named command and returns its exit status. As in LIKWID, the status is 1 for every
/// failure of the command itself.
pub fn run(name: &OsStr, arguments: &[OsString], renderers: &Renderers) -> u8 {
    let name = name.to_string_lossy();
    let name = name.strip_prefix("likwid-").unwrap_or(&name);
    let outcome = match ALL.iter().find(|command| command.name.eq_ignore_ascii_case(name)) {
        Some(command) => command.execute(arguments, renderers),
        None => library::run_hidden(name).unwrap_or_else(|| {
            let names = names().collect::<Vec<_>>().join(", ");
            anyhow::bail!("there is no such command; there are {names}")
        }),
    };
    outcome.unwrap_or_else(|error| {
        messages::print_failure(name, &error);
        1
    })
}
