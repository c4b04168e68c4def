//! The daemon that an administrator may install, so that a group of users can change the machine.

use std::io::Write;
use std::process::ExitCode;

use nix::unistd::{Group, geteuid, getuid};

const USAGE: &str = "usage: eaves-helper --group NAME

Lets the members of a group read energy counters, and change clocks, SMT and prefetchers, with eaves.
Start it as root. It stays in the foreground, and logs each change to standard error.";

fn log(line: String) {
    let _ = writeln!(std::io::stderr(), "eaves-helper: {line}");
}

fn run(name: &str) -> Result<(), String> {
    // Set-user-ID, it would let any user choose the group.
    if !getuid().is_root() || !geteuid().is_root() {
        return Err("only root can start it".into());
    }
    let group =
        Group::from_name(name).map_err(|error| format!("cannot look the group up: {error}"))?;
    let group = group
        .ok_or(format!("there is no group {name:?}\n  fix: make it with groupadd --system"))?;
    eaves_helper::serve(group.gid.as_raw(), &log)
        .map_err(|error| format!("cannot serve {}: {error}", eaves_helper::SOCKET))
}

fn main() -> ExitCode {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let answer =
        |text: &str| writeln!(std::io::stdout(), "{text}").map_err(|error| error.to_string());
    let outcome = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--group", name] => run(name),
        ["--help" | "-h"] => answer(USAGE),
        ["--version" | "-V"] => answer(concat!("eaves-helper ", env!("CARGO_PKG_VERSION"))),
        _ => {
            log(USAGE.into());
            return ExitCode::from(2);
        }
    };
    outcome.map_err(log).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
