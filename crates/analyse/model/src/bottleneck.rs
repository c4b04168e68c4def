//! Says in one sentence what limits a nest's speed.

use eaves_ecm::{Component, Ecm, Link};
use eaves_result::Level;

use crate::format::whole_percent;
use crate::incore::InCore;
use crate::scaling::ScalingPoint;
use crate::team::Team;

pub(crate) fn describe(in_core: &InCore, ecm: &Ecm, point: &ScalingPoint, team: Team) -> String {
    if point.cycles * team.speedup > ecm.cycles * (1.0 + 1e-9) {
        return format!(
            "These {} cores are limited by memory bandwidth, so only less traffic makes the loop faster.",
            team.working
        );
    }
    let longest = ecm.critical_path().into_iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles));
    let (component, cycles) =
        longest.map_or((Component::Execution, ecm.cycles), |it| (it.component, it.cycles));
    let what = match component {
        Component::Transfer(Link { outer: Level::Memory, .. }) => {
            "the traffic with memory".to_owned()
        }
        Component::Transfer(Link { inner, outer }) => {
            format!("the traffic between {inner} and {outer}")
        }
        Component::Loads => "loading from L1".to_owned(),
        Component::Execution if in_core.dependency.is_some_and(|chain| chain >= ecm.overlap) => {
            "the loop-carried dependency".to_owned()
        }
        Component::Execution => {
            match in_core.ports.iter().find(|port| !port.loads && port.cycles >= ecm.overlap) {
                Some(port) => format!("execution in the core ({})", port.name),
                None => "execution in the core".to_owned(),
            }
        }
    };
    match cycles >= ecm.cycles {
        true => format!("The limit is {what}; everything else overlaps with it."),
        false => format!(
            "The times of loads and transfers add up. The largest is {what}, at {} of the total.",
            whole_percent(cycles / ecm.cycles)
        ),
    }
}
