//! What to remember before a change: the knob itself, and all that the kernel moves along with it.

use std::collections::{BTreeMap, BTreeSet};

use crate::knob::{CPU, Clock, End, Knob, UNCORE};
use crate::put::Value;
use crate::{Kernel, Refusal};

/// The kernel's own request where nobody has set a maximum.
const NO_LIMIT: &str = "2147483647";

fn numbered(kernel: &dyn Kernel, directory: &str, prefix: &str) -> Vec<u32> {
    kernel
        .list(directory)
        .iter()
        .filter_map(|name| name.strip_prefix(prefix)?.parse().ok())
        .collect()
}

fn both_ends(clock: Clock) -> [Knob; 2] {
    [End::Max, End::Min].map(|end| Knob::Limit(clock, end))
}

fn side_effects(kernel: &dyn Kernel, knob: Knob) -> Vec<Knob> {
    match knob {
        // Turning SMT on also brings back the CPUs that were taken offline one by one.
        Knob::Smt => numbered(kernel, CPU, "cpu").into_iter().map(Knob::Online).collect(),
        Knob::NoTurbo | Knob::Boost => {
            let of_policy = |policy| {
                both_ends(Clock::Policy(policy)).into_iter().chain([Knob::PolicyBoost(policy)])
            };
            let policies = numbered(kernel, &format!("{CPU}/cpufreq"), "policy");
            policies.into_iter().flat_map(of_policy).chain([Knob::LeastPercent]).collect()
        }
        Knob::Governor(policy) => vec![Knob::Preference(policy), Knob::Speed(policy)],
        Knob::Limit(Clock::Package(..), End::Max) => numbered(kernel, UNCORE, "uncore")
            .into_iter()
            .map(Clock::Fabric)
            .flat_map(both_ends)
            .collect(),
        _ => Vec::new(),
    }
}

/// Adds to `old` what it lacks, and calls `save` before it touches anything itself.
pub fn record(
    kernel: &dyn Kernel,
    knobs: impl Iterator<Item = Knob> + Clone,
    old: &mut BTreeMap<Knob, Value>,
    mut save: impl FnMut(&BTreeMap<Knob, Value>) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let required: BTreeSet<Knob> = knobs.clone().collect();
    let mut limits = Vec::new();
    for knob in knobs.clone().chain(knobs.flat_map(|knob| side_effects(kernel, knob))) {
        match knob.read(kernel) {
            _ if old.contains_key(&knob) => {}
            Err(refusal) if required.contains(&knob) => return Err(refusal),
            // This driver lacks it, or its CPU is offline.
            Err(_) => {}
            Ok(shown) if shown == "<unsupported>" => {}
            Ok(shown) => {
                old.insert(knob, Value::plain(&shown));
                limits.extend(knob.is_request().then_some(knob));
            }
        }
    }

    // With turbo off, intel_pstate shows lowered limits, and writing those back would make the cap
    // outlast it. The limits that were asked for show only while turbo is on.
    let mut is_peeking = false;
    if !limits.is_empty() && Knob::NoTurbo.read(kernel).is_ok_and(|text| text == "1") {
        old.entry(Knob::NoTurbo).or_insert(Value::plain("1"));
        save(old)?;
        // It fails where the firmware forbids turbo, and then nothing is hidden.
        is_peeking = Knob::NoTurbo.write(kernel, "0").is_ok();
    }
    for knob in limits {
        let (Ok(asked), Some(value)) = (knob.read(kernel), old.get_mut(&knob)) else { continue };
        let is_open = matches!(knob, Knob::Limit(clock, End::Max)
            if kernel.read(&clock.file(End::Max, true)).is_ok_and(|ceiling| ceiling == asked));
        value.written = if is_open { NO_LIMIT.into() } else { asked };
    }
    save(old)?;
    if is_peeking { Knob::NoTurbo.write(kernel, "1") } else { Ok(()) }
}
