//! Mock machines for the unit tests.

use eaves_pmu::{Event, Hardware, Probe, TableError, Tables};
use eaves_result::Problem;
use eaves_testkit::pmu_tree::PmuTree;

use super::Host;

/// A kernel at `perf_event_paranoid` 2 or 0, on cores with eight counters.
struct Kernel {
    allows_shared: bool,
}

impl Probe for Kernel {
    fn refusal(&self, event: &Event) -> Option<Problem> {
        let refusal = Problem { cause: "paranoid".into(), remedy: "sysctl".into() };
        (event.is_uncore() && !self.allows_shared).then_some(refusal)
    }

    fn fits(&self, events: &[&Event]) -> bool {
        events.len() <= 8
    }
}

pub fn host(tree: &PmuTree, allows_shared: bool) -> Result<Host, TableError> {
    let hardware =
        Hardware::read(eaves_topo::Root::open(tree.path()).unwrap(), &Tables::new(&[])?)?;
    Ok(Host { hardware, kernel: Some(Box::new(Kernel { allows_shared })) })
}

/// A processor that has only the generic events.
pub fn unknown_cpu() -> PmuTree {
    PmuTree::of("GenuineIntel", 6, 1, 0, "cpu")
}
