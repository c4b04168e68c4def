//! Discovers a machine's PMUs, and chooses the event table for each kind of core.

use eaves_topo::{IdSet, Machine, Root};

use crate::identity::Identity;
use crate::sysfs::{self, Pmu};
use crate::table::{Table, TableError, Tables};

/// The PMUs of a machine, with their event tables.
pub struct Hardware {
    pub(crate) root: Root,
    pub(crate) pmus: Vec<Pmu>,
    /// The kinds of core. A hybrid processor has several, and a machine without counters has none.
    pub kinds: Vec<CoreKind>,
    /// The table that describes uncore events on a machine without core counters.
    pub(crate) generic: Table,
    pub is_virtual: bool,
    /// Whether events also count in the kernel, unless they have a `u` or `k` option.
    pub with_kernel: bool,
}

/// The cores that have the same core PMU.
pub struct CoreKind {
    pub(crate) pmu: Pmu,
    /// The CPUs of this kind, or `None` for all CPUs.
    pub cpus: Option<IdSet>,
    pub identity: Option<Identity>,
    /// The processor's own table, or else the generic one.
    pub table: Table,
    /// The reason why the generic table is used, if it is.
    pub generic_table_reason: Option<String>,
}

/// The kernel's setting for reading counters in user space (`rdpmc`).
pub struct UserReadSetting {
    /// This is `None` if the kernel does not report the setting.
    pub is_allowed: Option<bool>,
    pub enabling_command: String,
}

/// The reason why a processor gets the generic table.
#[derive(Debug, thiserror::Error)]
enum NoTable {
    #[error("eaves cannot tell which processor this is")]
    Unidentified,
    #[error("eaves has no event table for this processor ({0})")]
    Unsupported(Identity),
    #[error("this processor claims to be {title} but has {flag}, so no event table can be trusted")]
    Contradicted { title: String, flag: String },
}

impl CoreKind {
    pub fn pmu(&self) -> &str {
        &self.pmu.name
    }

    pub fn has_cpu(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))
    }

    pub(crate) fn is_arm(&self) -> bool {
        self.identity.as_ref().is_some_and(Identity::is_arm)
    }

    fn read(
        root: &Root,
        tables: &Tables,
        pmu: Pmu,
        cpus: Option<IdSet>,
    ) -> Result<Self, TableError> {
        let identity = Identity::read(root, cpus.as_ref().and_then(IdSet::first).unwrap_or(0));
        let found = match &identity {
            None => Err(NoTable::Unidentified),
            Some(identity) => match tables.find(identity, &pmu.name)? {
                None => Err(NoTable::Unsupported(identity.clone())),
                Some(table) => match table.contradiction(identity) {
                    None => Ok(table),
                    Some(flag) => {
                        Err(NoTable::Contradicted { title: table.title.clone(), flag: flag.into() })
                    }
                },
            },
        };
        let (table, generic_table_reason) = match found {
            Ok(table) => (table, None),
            Err(why) => (tables.generic()?, Some(why.to_string())),
        };
        Ok(Self { pmu, cpus, identity, table, generic_table_reason })
    }
}

impl Hardware {
    /// Reads this machine, with the user's tables as well as the built-in ones.
    pub fn live() -> Result<Self, TableError> {
        Self::read(Root::live(), &Tables::new(&Tables::directories())?)
    }

    pub fn read(root: Root, tables: &Tables) -> Result<Self, TableError> {
        // Without sysfs, the kernel may still have its generic events.
        let pmus = sysfs::pmus(&root).unwrap_or_else(|| vec![Pmu { name: "cpu".into() }]);
        let mut kinds = Vec::new();
        for pmu in &pmus {
            let cpus = pmu.cpus(&root, "cpus").ok().flatten();
            if cpus.as_ref().map_or(pmu.name == "cpu", |cpus| !cpus.is_empty()) {
                kinds.push(CoreKind::read(&root, tables, pmu.clone(), cpus)?);
            }
        }
        kinds.sort_by_key(|kind| kind.cpus.as_ref().and_then(IdSet::first));
        let is_virtual = Identity::read(&root, 0).is_some_and(|cpu| cpu.has_flag("hypervisor"));
        Ok(Self { generic: tables.generic()?, root, pmus, kinds, is_virtual, with_kernel: false })
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    pub fn has_pmu(&self, name: &str) -> bool {
        self.pmus.iter().any(|pmu| pmu.name == name)
    }

    pub fn is_hybrid(&self) -> bool {
        self.kinds.len() > 1
    }

    /// Reads the topology. Returns `None` if sysfs lists no CPUs.
    pub fn machine(&self) -> Option<Machine> {
        Machine::read(&self.root).ok()
    }

    /// Whether the NMI watchdog holds a counter on every core.
    pub fn has_watchdog(&self) -> bool {
        self.root.text("proc/sys/kernel/nmi_watchdog").is_ok_and(|setting| setting != "0")
    }

    pub fn user_read_setting(&self) -> UserReadSetting {
        let (setting, command) = match self.kinds.first() {
            Some(kind) if !kind.is_arm() => (
                kind.pmu.text(&self.root, "rdpmc"),
                format!("echo 1 | sudo tee /sys/bus/event_source/devices/{}/rdpmc", kind.pmu()),
            ),
            _ => (
                self.root.text("proc/sys/kernel/perf_user_access").ok(),
                "sudo sysctl kernel.perf_user_access=1".into(),
            ),
        };
        UserReadSetting {
            is_allowed: setting.map(|setting| setting != "0"),
            enabling_command: command,
        }
    }

    /// The default SVE vector length of a new process, in bits.
    pub(crate) fn vector_bits(&self) -> f64 {
        let bytes = self.root.text("proc/sys/abi/sve_default_vector_length").ok();
        8.0 * bytes.and_then(|bytes| bytes.parse::<u16>().ok()).map_or(16.0, f64::from)
    }
}
