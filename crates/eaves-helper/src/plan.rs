//! Checks a caller's settings against the machine, and turns them into values for knobs.

use std::collections::BTreeMap;

use crate::kernel::{Kernel, explain};
use crate::knob::{Bound, Clock, Knob, policy_file};
use crate::prefetcher::Processor;
use crate::protocol::Setting;
use crate::refusal::Refusal;
use crate::write::Value;

pub fn plan(kernel: &dyn Kernel, settings: &[Setting]) -> Result<BTreeMap<Knob, Value>, Refusal> {
    let (mut values, mut processor) = (BTreeMap::new(), None);
    let mut set = |knob, text: &str| drop(values.insert(knob, Value::plain(text)));
    let word = |on| if on { "on" } else { "off" };
    for &setting in settings {
        match setting {
            Setting::Smt { on } => set(Knob::Smt, word(on)),
            Setting::Turbo { on } => match Knob::NoTurbo.read(kernel) {
                Ok(_) => set(Knob::NoTurbo, if on { "0" } else { "1" }),
                Err(_) => set(Knob::Boost, if on { "1" } else { "0" }),
            },
            Setting::Governor { policy, governor } => {
                // For any other name, the kernel would try to load a module.
                let offered = read(kernel, &policy_file(policy, "scaling_available_governors"))?;
                if !offered.split_whitespace().any(|name| name == governor.name()) {
                    let cause = format!("policy {policy} has no governor {}", governor.name());
                    return Err(Refusal::new(cause, format!("choose from: {offered}")));
                }
                set(Knob::Governor(policy), governor.name())
            }
            Setting::Limits { policy, min_khz, max_khz } => {
                limits(kernel, Clock::Policy(policy), min_khz, max_khz, &mut set)?
            }
            Setting::Uncore { package, die, min_khz, max_khz } => {
                limits(kernel, Clock::Package(package, die), min_khz, max_khz, &mut set)?
            }
            Setting::Prefetcher { cpu, which, on } => {
                let processor = match &processor {
                    Some(known) => known,
                    None => processor.insert(Processor::parse(&read(kernel, "proc/cpuinfo")?)),
                };
                let core = processor.prefetchers(is_efficiency_core(kernel, cpu))?;
                if !core.present.contains(&which) {
                    let cause = format!("CPU {cpu} has no prefetcher {which:?}");
                    return Err(Refusal::new(cause, "`eaves prefetch` shows those that it has"));
                }
                set(Knob::Prefetcher(cpu, core.register, which), word(on))
            }
        }
    }
    Ok(values)
}

fn read(kernel: &dyn Kernel, path: &str) -> Result<String, Refusal> {
    kernel.read(path).map_err(|error| explain("read", path, &error))
}

/// Plans both limits of a clock, and refuses any that lie outside the hardware's range.
fn limits(
    kernel: &dyn Kernel,
    clock: Clock,
    min: u32,
    max: u32,
    set: &mut impl FnMut(Knob, &str),
) -> Result<(), Refusal> {
    let [lowest, highest] =
        [Bound::Min, Bound::Max].map(|bound| read(kernel, &clock.file(bound, true)));
    let (lowest, highest) = (lowest?, highest?);
    if ![lowest.parse().unwrap_or(u32::MAX), min, max, highest.parse().unwrap_or(0)].is_sorted() {
        let cause = format!(
            "{min} to {max} kHz is not a range within the hardware's {lowest} to {highest} kHz"
        );
        return Err(Refusal::new(cause, "`eaves freq` shows what can be set"));
    }
    set(Knob::Limit(clock, Bound::Min), &min.to_string());
    set(Knob::Limit(clock, Bound::Max), &max.to_string());
    Ok(())
}

fn is_efficiency_core(kernel: &dyn Kernel, cpu: u32) -> bool {
    let holds = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&cpu))
    };
    kernel.read("sys/devices/cpu_atom/cpus").is_ok_and(|list| list.split(',').any(holds))
}
