//! What `eaves stat` is asked to count. It is serialisable, so that `eaves mpirun` can send it to ranks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use eaves_count::{Estimating, Group, Source, Watched};
use eaves_exact::Caches;
use eaves_machine::MachineFile;
use serde::{Deserialize, Serialize};

use crate::placement::PlacementRequest;

/// The options of `eaves stat`, apart from those that concern its output.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Request {
    /// The program and its arguments. It may be empty if something is `watched`.
    pub command: Vec<OsString>,
    /// Changes to the program's environment. `None` removes a variable.
    pub environment: BTreeMap<String, Option<OsString>>,
    /// What to count. If there is none, groups that suit the source are chosen.
    pub groups: Vec<Group>,
    /// The only source to use. `None` picks the best for each quantity.
    pub source: Option<Source>,
    /// Whether to report the regions that the program marks.
    pub markers: bool,
    /// Whether hardware events count in the kernel too.
    pub with_kernel: bool,
    /// Whether to run natively for times, and then instrumented for counts.
    pub replay: bool,
    /// When counts are estimated from windows, unless a source is chosen.
    pub estimate: Estimating,
    /// Whether to run once for each group.
    pub separate: bool,
    /// Whether to load nothing into the program, and so give no figures per thread.
    pub totals_only: bool,
    /// What to count in place of the program. A `command` then only sets the duration.
    pub watched: Option<Watched>,
    /// How long to count what is `watched`, if there is no `command`.
    pub duration: Option<Duration>,
    /// The length of the intervals of a timeline.
    pub interval: Option<Duration>,
    /// When the first interim result is due. Under a launcher, the default is 30 s.
    pub save_after: Option<Duration>,
    pub placement: PlacementRequest,
    /// The machine whose caches are simulated in place of this host's.
    pub machine: Option<Machine>,
    /// Whether to leave spin loops and the OpenMP runtime uncounted.
    pub skip_waiting: bool,
}

impl Request {
    /// Whether such a run can give interim results.
    pub fn allows_interim_results(&self) -> bool {
        self.interval.is_none() && self.watched.is_none()
    }
}

/// The argument of `--machine`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Machine {
    /// The path of a machine file, or the name of a bundled machine.
    Path(PathBuf),
    /// The contents of a machine file, for a host that may not have the file.
    Text { name: String, text: String },
}

impl Machine {
    /// Reads the file into memory, so that the request can be sent to another host.
    pub fn portable(self) -> anyhow::Result<Self> {
        let Some(path) = self.path().filter(|path| path.exists()) else { return Ok(self) };
        let text =
            eaves_text::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::Text { name: path.display().to_string(), text })
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Text { .. } => None,
        }
    }

    pub fn file(&self) -> anyhow::Result<MachineFile> {
        Ok(match self {
            Self::Path(path) => MachineFile::load(path)?,
            Self::Text { name, text } => MachineFile::parse(name, text)?,
        })
    }

    /// Loads the machine, and returns its caches for the simulator.
    pub fn caches(&self) -> anyhow::Result<Caches> {
        let (name, file) = match self {
            Self::Path(path) => (path.display().to_string(), self.file()?),
            Self::Text { name, .. } => (name.clone(), self.file()?),
        };
        Caches::of_file(&file)
            .map_err(|why| anyhow::anyhow!("cannot simulate the caches of {name}: {why}"))
    }
}
