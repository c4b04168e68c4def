//! `eaves smt`: reads which CPUs share a core, and switches SMT.

use eaves_control::{Request, Unavailable, smt};
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use super::change::{Change, Made};

/// The state of SMT, and the hardware threads of each core.
#[derive(Serialize, JsonSchema)]
pub struct Siblings {
    /// The state of the SMT switch, as the kernel names it.
    pub control: Option<String>,
    /// Whether any core has two threads online.
    pub is_active: Option<bool>,
    pub cores: Vec<Core>,
    /// The CPUs that are offline.
    pub offline: IdSet,
    pub unavailable: Unavailable,
}

/// A core, with its online CPUs.
#[derive(Serialize, JsonSchema)]
pub struct Core {
    pub id: Option<u32>,
    pub socket: Option<u32>,
    pub cpus: Vec<u32>,
}

impl Siblings {
    pub fn read(root: &Root) -> anyhow::Result<Self> {
        let (machine, mut unavailable) = (Machine::read(root)?, Unavailable::default());
        let core = |cpus: Vec<u32>| {
            let first = machine.cpu(cpus[0]);
            Core {
                id: first.and_then(|cpu| cpu.core),
                socket: first.and_then(|cpu| cpu.socket),
                cpus,
            }
        };
        let cores: Vec<Core> =
            machine.cores_in(&machine.limits.online).into_iter().map(core).collect();
        unavailable.add_if_some("the switch", smt::why_not_switchable(root));
        let is_active = cores
            .iter()
            .all(|core| core.id.is_some())
            .then(|| cores.iter().any(|core| core.cpus.len() > 1));
        Ok(Self {
            control: smt::control(root),
            is_active,
            cores,
            offline: machine.limits.offline,
            unavailable,
        })
    }
}

/// Prepares to switch SMT. It fails if this machine does not allow that.
pub fn switch(on: bool) -> Result<Change<Siblings>, Problem> {
    let root = Root::live();
    let setting = smt::setting(&root, on)?;
    Ok(Change::new(move |helper| {
        let warnings = helper.execute(&Request::Set(vec![setting]))?;
        Ok(Made { warnings, state: Siblings::read(&root)? })
    }))
}
