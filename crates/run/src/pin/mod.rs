//! `eaves pin`: runs a program with each thread on its CPU, and optionally audits where they ran.

use std::ffi::OsString;

use eaves_launch::Program;
use eaves_pin::Plan;
use eaves_result::Ending;
use eaves_result::audit::Audit;

use crate::Warn;

pub struct Request {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where the threads and pages go, and whether to audit them.
    pub plan: Plan,
    /// Variables that the program gets in addition to those of this process.
    pub env: Vec<(String, OsString)>,
}

pub struct Outcome {
    /// The program's exit status, or 128 plus the signal that killed it.
    pub status: u8,
    pub exit: Ending,
    /// The warnings that were passed to `warn` before the program started.
    pub early_warnings: Vec<String>,
    /// The warnings about what happened while it ran.
    pub late_warnings: Vec<String>,
    /// The audit, if the plan asked for one.
    pub audit: Option<Audit>,
}

/// Runs the program to its end. It keeps the standard streams, and signals are passed on to it.
pub fn run(request: Request, warn: Warn) -> anyhow::Result<Outcome> {
    let mut program = Program::find(&request.command)?;
    request.env.into_iter().for_each(|(name, value)| program.set_env(&name, value));
    let mut watch = request.plan.apply(&mut program)?;
    let early_warnings = watch.early_warnings();
    early_warnings.iter().for_each(|warning| warn(warning));

    let running = program.hold()?.release()?;
    let pid = running.pid();
    let ended = running.wait(|| watch.poll(pid))?;
    let mut findings = watch.finish(&ended);
    let exit = ended.reap()?.exit;
    Ok(Outcome {
        status: exit.status(),
        exit: exit.into(),
        late_warnings: findings.warnings.split_off(early_warnings.len()),
        early_warnings,
        audit: findings.audit,
    })
}
