//! Reads Intel's turbo clocks for each number of active cores. Only model-specific registers have
//! them.

use eaves_helper::{Gauge, Processor, Register};
use eaves_topo::{CoreKind, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use eaves_access::Helper;
use eaves_access::platform::processor;
use eaves_result::Problem;

/// The highest clocks of one kind of core, by the number of active cores.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct TurboTable {
    /// The kind of core. It is given only on a hybrid processor.
    pub kind: Option<CoreKind>,
    pub steps: Vec<TurboStep>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct TurboStep {
    /// The largest number of active cores in a socket for which this clock holds.
    pub cores: u32,
    pub hertz: u64,
}

/// How a processor stores its turbo ratios. Each register holds eight bytes, the lowest first.
enum RegisterLayout {
    /// These registers hold a ratio for one active core, for two, and so on.
    EachCount(&'static [Register]),
    /// One register holds ratios, and the next holds the largest core count for each ratio.
    Groups,
}

const BUS_HERTZ: u64 = 100_000_000;

fn layout(processor: &Processor) -> Result<RegisterLayout, Problem> {
    use Register::*;
    match processor.intel_model() {
        _ if processor.is_virtual => Err(Problem::new(
            "this is a virtual machine, and its hypervisor exposes no turbo table",
            "measure the clock with `eaves freq --measure`",
        )),
        Some(0x3e) => Ok(RegisterLayout::EachCount(&[TurboRatios, TurboRatios1])),
        Some(0x3f) => Ok(RegisterLayout::EachCount(&[TurboRatios, TurboRatios1, TurboRatios2])),
        Some(0x55 | 0x6a | 0x6c | 0x8f | 0xcf | 0xad | 0xaf | 0xb6) => Ok(RegisterLayout::Groups),
        Some(
            0x2a | 0x2d | 0x3a | 0x3c | 0x45 | 0x46 | 0x3d | 0x47 | 0x4f | 0x56 | 0x4e | 0x5e
            | 0x8e | 0x9e | 0xa5 | 0xa6 | 0x66 | 0x7e | 0xa7 | 0x8c | 0x8d | 0x97 | 0x9a | 0xb7
            | 0xba | 0xbf | 0xaa | 0xac,
        ) => Ok(RegisterLayout::EachCount(&[TurboRatios])),
        _ => Err(Problem::new(
            "eaves does not know where this processor stores its turbo clocks",
            "measure the clock with `eaves freq --measure`",
        )),
    }
}

fn read_bytes(
    helper: &mut dyn Helper,
    cpu: u32,
    registers: &[Register],
) -> Result<Vec<u8>, Problem> {
    let gauges: Vec<Gauge> =
        registers.iter().map(|&register| Gauge::Register { cpu, register }).collect();
    let values: Vec<u64> = helper.read(&gauges).into_iter().collect::<Result<_, _>>()?;
    Ok(values.into_iter().flat_map(u64::to_le_bytes).collect())
}

/// The base clock in Hz, from the ratio in `MSR_PLATFORM_INFO`.
pub fn base_from_register(root: &Root, cpu: u32, helper: &mut dyn Helper) -> Option<u64> {
    layout(&processor(root)).ok()?;
    let ratio = read_bytes(helper, cpu, &[Register::PlatformInfo]).ok()?[1];
    (ratio > 0).then_some(u64::from(ratio) * BUS_HERTZ)
}

/// Reads the first socket's table for each kind of core.
pub fn turbo_tables(
    root: &Root,
    machine: &Machine,
    helper: &mut dyn Helper,
) -> Result<Vec<TurboTable>, Problem> {
    let (layout, first) = (layout(&processor(root))?, &machine.cpus[0]);
    let mut tables = Vec::new();
    for (kind, cpus) in machine.group_by(|cpu| (cpu.socket == first.socket).then_some(cpu.kind)) {
        let (ratios, counts) = match layout {
            _ if kind == Some(CoreKind::Efficiency) => (
                read_bytes(helper, first.id, &[Register::EfficiencyTurboRatios])?,
                (1..=8).collect(),
            ),
            // The third register's upper bytes hold no ratios.
            RegisterLayout::EachCount(registers) => {
                (read_bytes(helper, first.id, registers)?, (1..=18).collect())
            }
            RegisterLayout::Groups => (
                read_bytes(helper, first.id, &[Register::TurboRatios])?,
                read_bytes(helper, first.id, &[Register::TurboRatios1])?,
            ),
        };
        let present = machine.cores_in(&cpus).len() as u32;
        let mut steps: Vec<TurboStep> = Vec::new();
        for (ratio, count) in
            ratios.into_iter().zip(counts).filter(|&(ratio, count)| ratio > 0 && count > 0)
        {
            let step =
                TurboStep { cores: present.min(count.into()), hertz: u64::from(ratio) * BUS_HERTZ };
            match steps.last_mut() {
                Some(last) if last.cores >= step.cores => {}
                Some(last) if last.hertz == step.hertz => *last = step,
                _ => steps.push(step),
            }
        }
        if steps.is_empty() {
            return Err(Problem::new(
                "the processor's table of turbo clocks is empty",
                "allow turbo in the firmware's settings",
            ));
        }
        tables.push(TurboTable { kind, steps });
    }
    Ok(tables)
}
