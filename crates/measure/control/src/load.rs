//! How busy each hardware thread and each core was, from two readings of `/proc/stat`.

use std::collections::BTreeMap;

use eaves_topo::Root;
use schemars::JsonSchema;
use serde::Serialize;

use eaves_result::Problem;

/// The time that each online CPU has spent busy, stolen and idle since boot.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ticks(BTreeMap<u32, eaves_topo::Ticks>);

/// The load of one CPU, in fractions of an interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Load {
    pub busy: f64,
    /// The fraction in which the CPU had work, but the hypervisor ran something else.
    pub steal: f64,
}

/// The fraction of the time in which any thread of a core was busy. The kernel does not record
/// whether siblings were busy at the same moments, so only bounds are known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct CoreLoad {
    pub at_least: f64,
    pub at_most: f64,
}

impl CoreLoad {
    /// Returns `None` if the load of any thread is unknown.
    pub fn of(threads: impl IntoIterator<Item = Option<Load>>) -> Option<Self> {
        threads.into_iter().try_fold(Self { at_least: 0.0, at_most: 0.0 }, |core, thread| {
            Some(Self {
                at_least: core.at_least.max(thread?.busy),
                at_most: (core.at_most + thread?.busy).min(1.0),
            })
        })
    }
}

impl Ticks {
    pub fn read(root: &Root) -> Result<Self, Problem> {
        eaves_topo::Ticks::read(root).map(Self).map_err(|error| {
            Problem::new(format!("cannot read /proc/stat: {error}"), "mount /proc")
        })
    }

    /// Returns `None` for a CPU that was offline at either reading, or had no timer tick in
    /// between.
    pub fn since(&self, earlier: &Self, cpu: u32) -> Option<Load> {
        let (now, then) = (self.0.get(&cpu)?, earlier.0.get(&cpu)?);
        let pairs = [(now.busy, then.busy), (now.stolen, then.stolen), (now.idle, then.idle)];
        let [busy, steal, idle] = pairs.map(|(now, then)| now.saturating_sub(then) as f64);
        let all = busy + steal + idle;
        (all > 0.0).then(|| Load { busy: busy / all, steal: steal / all })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parsed(text: &str) -> Ticks {
        Ticks(eaves_topo::Ticks::parse(text))
    }

    #[test]
    fn guests_are_not_counted_twice_and_waiting_for_a_disk_is_idle() {
        let before =
            parsed("cpu  9 9 9 9 9 9 9 9\ncpu0 0 0 0 0 0 0 0 0 0 0\ncpu1 5 0 0 5 0 0 0 0 0 0");
        let after = parsed(
            "cpu0 30 5 10 20 20 3 2 10 30 5\ncpu1 5 0 0 5 0 0 0 0 0 0\ncpu2 1 0 0 0 0 0 0 0 0 0",
        );
        assert_eq!(
            [0, 1, 2].map(|cpu| after.since(&before, cpu)),
            [Some(Load { busy: 0.5, steal: 0.1 }), None, None]
        );
    }

    #[test]
    fn half_of_the_threads_can_take_a_whole_core() {
        let core =
            |shares: [f64; 2]| CoreLoad::of(shares.map(|busy| Some(Load { busy, steal: 0.0 })));
        assert_eq!(core([1.0, 0.0]), Some(CoreLoad { at_least: 1.0, at_most: 1.0 }));
        assert_eq!(core([0.5, 0.25]), Some(CoreLoad { at_least: 0.5, at_most: 0.75 }));
        assert_eq!(core([0.75, 0.75]), Some(CoreLoad { at_least: 0.75, at_most: 1.0 }));
        assert_eq!(CoreLoad::of([None]), None);
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn any_two_readings_give_shares_or_nothing(texts in ["cpu0( [0-9]{1,20}){7,9}", "cpu0( [0-9x]{1,20}){7,9}"]) {
            if let Some(load) = parsed(&texts[0]).since(&parsed(&texts[1]), 0) {
                prop_assert!(load.busy >= 0.0 && load.steal >= 0.0 && load.busy + load.steal <= 1.0 + 1e-12);
            }
        }
    }
}
