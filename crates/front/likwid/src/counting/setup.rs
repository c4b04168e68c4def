//! Finds the event sets of `-g`, and translates them for this machine.

use anyhow::bail;
use eaves_count::Group;
use eaves_pmu::Hardware;
use eaves_result::Problem;
use eaves_topo::Machine;

use crate::messages::warn;
use crate::options::Flag;
use crate::processor::{self, Processor};
use crate::sets::{CUSTOM, Constants, EventSet, Library, Source, Translation};

pub const FORCE: Flag =
    Flag::switch(&["f", "force"], "Count even if the counters are in use, as eaves always does");

/// This machine, with the groups that exist for its processor.
pub struct Host {
    pub machine: Machine,
    pub processor: Processor,
    pub library: Library,
}

/// An event set, with the way in which eaves counts each of its events.
pub struct TranslatedSet {
    pub events: EventSet,
    pub translation: Translation,
}

/// The event sets of one run. All of them are counted for the whole run.
pub struct TranslatedSets {
    pub all: Vec<TranslatedSet>,
    pub constants: Constants,
}

impl Host {
    pub fn read() -> anyhow::Result<Self> {
        let machine = crate::cpus::machine()?;
        let processor = Processor::of(&machine);
        Ok(Self { library: Library::new(&processor), machine, processor })
    }

    /// Looks up arguments of `-g`, each of which is a group or an event string.
    pub fn find(&self, texts: &[&str]) -> anyhow::Result<Vec<EventSet>> {
        texts.iter().map(|text| self.library.find(text)).collect()
    }
}

impl TranslatedSets {
    pub fn new(host: &Host, sets: Vec<EventSet>) -> anyhow::Result<Self> {
        let (hardware, machine) = (Hardware::live()?, &host.machine);
        let has_smt = machine.group_by(|cpu| cpu.core).values().any(|core| core.len() > 1);
        let mut all = Vec::new();
        for events in sets {
            if events.forbids_smt && has_smt {
                bail!(Problem::new(
                    format!("the group {} has REQUIRE_NOHT, and SMT is on", events.name),
                    "switch SMT off with `eaves smt`"
                ));
            }
            let translation = events.translate(&hardware);
            for (counter, source) in events.counters.iter().zip(&translation.sources) {
                // An unknown event is an error only in an event string. A group file may have been
                // written for another processor, and its other events are still useful.
                if let (Source::Unknown(problem), CUSTOM) = (source, events.name.as_str()) {
                    bail!("{}:{}: {problem}", counter.event, counter.counter);
                }
            }
            events.undefined.iter().for_each(warn);
            all.push(TranslatedSet { events, translation });
        }
        Ok(Self { all, constants: Constants::of(machine, processor::clock()) })
    }

    /// The eaves group that counts each set.
    pub fn groups(&self) -> anyhow::Result<Vec<Group>> {
        let numbered = (1..).zip(&self.all);
        numbered.map(|(number, set)| set.translation.group(&format!("group{number}"))).collect()
    }
}
