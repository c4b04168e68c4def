//! Records the old values before a change: those of the knobs, and of everything that the kernel
//! changes along with them.

use std::collections::{BTreeMap, BTreeSet};

use crate::kernel::Kernel;
use crate::knob::{Bound, CPU, Clock, Knob, UNCORE};
use crate::refusal::Refusal;
use crate::write::{NO_LIMIT, Value};

fn numbered(kernel: &dyn Kernel, directory: &str, prefix: &str) -> Vec<u32> {
    kernel
        .list(directory)
        .iter()
        .filter_map(|name| name.strip_prefix(prefix)?.parse().ok())
        .collect()
}

fn both_limits(clock: Clock) -> [Knob; 2] {
    [Bound::Max, Bound::Min].map(|bound| Knob::Limit(clock, bound))
}

fn side_effects(kernel: &dyn Kernel, knob: Knob) -> Vec<Knob> {
    match knob {
        // Turning SMT on also brings back the CPUs that were taken offline one by one.
        Knob::Smt => numbered(kernel, CPU, "cpu").into_iter().map(Knob::Online).collect(),
        Knob::NoTurbo | Knob::Boost => {
            let of_policy = |policy| {
                both_limits(Clock::Policy(policy)).into_iter().chain([Knob::PolicyBoost(policy)])
            };
            let policies = numbered(kernel, &format!("{CPU}/cpufreq"), "policy");
            policies.into_iter().flat_map(of_policy).chain([Knob::MinPercent]).collect()
        }
        Knob::Governor(policy) => vec![Knob::Preference(policy), Knob::Speed(policy)],
        Knob::Limit(Clock::Package(..), Bound::Max) => numbered(kernel, UNCORE, "uncore")
            .into_iter()
            .map(Clock::Fabric)
            .flat_map(both_limits)
            .collect(),
        _ => Vec::new(),
    }
}

/// Adds the values that `old` lacks. It calls `save` before it writes anything itself.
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
            // This driver lacks the knob, or its CPU is offline.
            Err(_) => {}
            Ok(shown) if shown == "<unsupported>" => {}
            Ok(shown) => {
                old.insert(knob, Value::plain(&shown));
                limits.extend(knob.is_qos_request().then_some(knob));
            }
        }
    }

    // With turbo off, intel_pstate shows lowered limits. Writing those back would keep the cap
    // after turbo is on again. The requested limits are visible only while turbo is on.
    let mut is_turbo_forced_on = false;
    if !limits.is_empty() && Knob::NoTurbo.read(kernel).is_ok_and(|text| text == "1") {
        old.entry(Knob::NoTurbo).or_insert(Value::plain("1"));
        save(old)?;
        // The write fails where the firmware forbids turbo, and then no limit is hidden.
        is_turbo_forced_on = Knob::NoTurbo.write(kernel, "0").is_ok();
    }
    for knob in limits {
        let (Ok(asked), Some(value)) = (knob.read(kernel), old.get_mut(&knob)) else { continue };
        let is_unlimited = matches!(knob, Knob::Limit(clock, Bound::Max)
            if kernel.read(&clock.file(Bound::Max, true)).is_ok_and(|ceiling| ceiling == asked));
        value.written = if is_unlimited { NO_LIMIT.into() } else { asked };
    }
    save(old)?;
    if is_turbo_forced_on { Knob::NoTurbo.write(kernel, "1") } else { Ok(()) }
}
