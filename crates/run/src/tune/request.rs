//! What a caller asks `eaves tune` to do.

use std::ffi::OsString;
use std::time::Duration;

use eaves_machine::MachineFile;
use eaves_tune::{Kind, Setting, Stage, Variable};

use super::aim::Aim;

pub struct Request {
    pub command: Vec<OsString>,
    /// The word that starts this eaves from a shell.
    pub eaves: String,
    pub budget: Option<Duration>,
    /// The only kinds to try. If there are none, a profile chooses.
    pub kinds: Vec<Kind>,
    pub variables: Vec<Variable>,
    /// A shell command that must succeed after each run. It reads the run's output.
    pub check: Option<OsString>,
    pub aim: Aim,
    /// The MPI ranks to start the program with.
    pub ranks: Option<usize>,
}

pub enum Progress<'a> {
    /// The first run is about to start.
    Starting,
    /// The settings have been chosen. `seconds` is about how long all runs will take.
    Planned { settings: usize, run_seconds: f64, seconds: f64 },
    /// A run is about to start, after this share of that time.
    Running { stage: Stage, settings: &'a [&'a Setting], share: f64 },
}

pub struct Hooks<'a> {
    pub progress: &'a dyn Fn(Progress<'_>),
    /// Returns this host's machine file, with current ceilings for up to this many cores.
    pub host_machine: &'a dyn Fn(u32) -> anyhow::Result<MachineFile>,
}
