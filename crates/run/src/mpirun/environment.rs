//! The changes to the environment of every rank: OpenMP's settings, and the variables of `-x`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::ensure;
use eaves_result::Problem;
use serde::{Deserialize, Serialize};

use super::request::openmp_threads;
use crate::Warn;

/// The prefixes of the variables that eaves forwards. Open MPI passes hardly any variable to other
/// hosts, so the ranks there would otherwise run with different settings.
const FORWARDED: [&str; 4] = ["OMP_", "GOMP_", "KMP_", "SLURM_CPUS_PER_TASK"];

/// A change to one environment variable.
#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: OsString,
    /// `None` removes the variable.
    pub value: Option<OsString>,
}

/// Returns the changes in the order in which they apply. `given` are the words of `-x`, and
/// `threads` is the value of `--threads`.
pub fn changes(
    given: &[OsString],
    threads: Option<u32>,
    warn: Warn,
) -> anyhow::Result<Vec<Variable>> {
    let is_forwarded = |name: &OsString| {
        FORWARDED.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
    };
    let mut changes: Vec<Variable> = std::env::vars_os()
        .filter(|(name, _)| is_forwarded(name))
        .map(|(name, value)| Variable { name, value: Some(value) })
        .collect();
    if let Some(threads) = threads.filter(|&threads| openmp_threads() != Some(threads)) {
        changes.push(Variable { name: "OMP_NUM_THREADS".into(), value: None });
        if let Some(value) = eaves_mpi::variable("OMP_NUM_THREADS") {
            warn(&format!(
                "OMP_NUM_THREADS={value} conflicts with --threads {threads} and is ignored"
            ));
        }
    }
    for word in given {
        let variable = parse(word)?;
        if let Some(threads) = threads
            && variable.name == "OMP_NUM_THREADS"
            && variable.value != Some(threads.to_string().into())
        {
            warn(&format!("-x {} overrides --threads {threads}, but not its CPUs", word.display()));
        }
        changes.push(variable);
    }
    Ok(changes)
}

/// Parses `NAME=VALUE`, or `NAME` for the value that this process has.
fn parse(word: &OsStr) -> anyhow::Result<Variable> {
    let mut parts = word
        .as_bytes()
        .splitn(2, |&byte| byte == b'=')
        .map(|part| OsStr::from_bytes(part).to_owned());
    let name = parts.next().unwrap_or_default();
    ensure!(!name.is_empty(), "-x {} names no variable", word.display());
    let value = parts.next().or_else(|| std::env::var_os(&name));
    ensure!(
        value.is_some(),
        Problem::new(
            format!("-x {}: that variable is not set here", name.display()),
            format!("write -x {}=VALUE", name.display())
        )
    );
    Ok(Variable { name, value })
}
