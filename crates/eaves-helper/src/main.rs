//! The daemon that an administrator may install, so that a group of users can change the machine.

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use eaves_helper::{Refusal, SOCKET};
use nix::unistd::{Group, geteuid, getuid};

const USAGE: &str = "usage: eaves-helper --group NAME

Lets the members of a group read energy counters, and change clocks, SMT and prefetchers, with eaves.
Start it as root. It stays in the foreground, and logs each change to standard error.";

fn log(line: String) {
    let _ = writeln!(io::stderr(), "eaves-helper: {line}");
}

/// The reasons why the daemon ends with a failure.
enum Failure {
    NotRoot,
    GroupLookup(nix::Error),
    NoSuchGroup(String),
    Serving(io::Error),
    Printing(io::Error),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRoot => f.write_str("only root can start the helper"),
            Self::GroupLookup(error) => write!(f, "cannot look up the group: {error}"),
            Self::NoSuchGroup(name) => Refusal::new(
                format!("there is no group {name:?}"),
                "create it with groupadd --system",
            )
            .fmt(f),
            Self::Serving(error) => write!(f, "cannot serve {SOCKET}: {error}"),
            Self::Printing(error) => error.fmt(f),
        }
    }
}

fn run(name: &str) -> Result<(), Failure> {
    // If it ran set-user-ID, any user could choose the group.
    if !getuid().is_root() || !geteuid().is_root() {
        return Err(Failure::NotRoot);
    }
    let group = Group::from_name(name).map_err(Failure::GroupLookup)?;
    let group = group.ok_or_else(|| Failure::NoSuchGroup(name.into()))?;
    eaves_helper::serve(group.gid.as_raw(), &log).map_err(Failure::Serving)
}

fn main() -> ExitCode {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let answer = |text: &str| writeln!(io::stdout(), "{text}").map_err(Failure::Printing);
    let outcome = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--group", name] => run(name),
        ["--help" | "-h"] => answer(USAGE),
        ["--version" | "-V"] => answer(concat!("eaves-helper ", env!("CARGO_PKG_VERSION"))),
        _ => {
            log(USAGE.into());
            return ExitCode::from(2);
        }
    };
    outcome
        .map_err(|failure| log(failure.to_string()))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
