//! What `likwid-perfctr`, `-mpirun` and `-perfscope` share: counting sets with `eaves stat`, and
//! turning its result into LIKWID's tables.

pub mod columns;
pub mod notes;
pub mod result;
pub mod tables;
pub mod timeline;

use std::path::PathBuf;

use anyhow::{Context, bail};
use eaves_pmu::Hardware;
use eaves_topo::Machine;

use crate::options::Flag;
use crate::processor::{self, Processor};
use crate::sets::{CUSTOM, Constants, EventSet, Library, Source, Translation};

/// Further options for `eaves stat`, for scripts whose command lines cannot be changed.
const STAT_OPTIONS: &str = "EAVES_LIKWID_STAT";

pub const FORCE: Flag =
    Flag::switch(&["f", "force"], "Count even if others do; with eaves, that is always so");

pub struct Host {
    pub machine: Machine,
    pub processor: Processor,
    pub library: Library,
}

pub struct Set {
    pub set: EventSet,
    pub translation: Translation,
}

/// The sets of one run, which are all counted throughout.
pub struct Sets {
    pub all: Vec<Set>,
    pub constants: Constants,
    directory: eaves_launch::Scratch,
}

impl Host {
    pub fn read() -> anyhow::Result<Self> {
        let machine = crate::cpus::machine()?;
        let processor = Processor::of(&machine);
        Ok(Self { library: Library::new(&processor), machine, processor })
    }

    /// Each a group or an event string.
    pub fn find(&self, texts: &[&str]) -> anyhow::Result<Vec<EventSet>> {
        texts.iter().map(|text| self.library.find(text)).collect()
    }
}

impl Sets {
    pub fn new(host: &Host, sets: Vec<EventSet>) -> anyhow::Result<Self> {
        let (hardware, machine) = (Hardware::live()?, &host.machine);
        let has_smt = machine.group_by(|cpu| cpu.core).values().any(|core| core.len() > 1);
        let mut all = Vec::new();
        for set in sets {
            if set.forbids_smt && has_smt {
                bail!("the group {} has REQUIRE_NOHT, and SMT is on; see `eaves smt`", set.name);
            }
            let translation = set.translate(&hardware);
            for (counter, source) in set.counters.iter().zip(&translation.sources) {
                // A file may be for another processor, and is of use for the rest of its events.
                if let (Source::Unknown(problem), CUSTOM) = (source, set.name.as_str()) {
                    bail!("{}:{}: {problem}", counter.event, counter.counter);
                }
            }
            set.undefined.iter().for_each(|mistake| crate::note(&format!("warning: {mistake}")));
            all.push(Set { set, translation });
        }
        let constants = Constants::of(machine, processor::clock());
        Ok(Self { all, constants, directory: eaves_launch::scratch()? })
    }

    /// The words that have eaves count them.
    pub fn arguments(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut words = Vec::new();
        for (number, set) in (1..).zip(&self.all) {
            let path = self.write(&format!("group{number}"), &set.translation.group_file())?;
            words.extend(["-g".into(), path]);
        }
        Ok(words)
    }

    /// Gives the path of a group of eaves's, which lasts as long as the sets do.
    pub fn write(&self, name: &str, group: &str) -> anyhow::Result<PathBuf> {
        let path = self.directory.path().join(format!("{name}.toml"));
        std::fs::write(&path, group).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

pub fn stat_options() -> anyhow::Result<Vec<String>> {
    let words = shlex::split(&std::env::var(STAT_OPTIONS).unwrap_or_default());
    words.with_context(|| format!("{STAT_OPTIONS} ends inside a quotation"))
}
