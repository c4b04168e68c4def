//! Identifies the processor by LIKWID's names, and measures its nominal clock.

use std::time::Duration;

use eaves_pmu::Identity;
use eaves_sys::clock;
use eaves_topo::{Machine, Root};

const INTEL: &str = "GenuineIntel";
/// How long the clock is measured, which is enough for six digits.
const CLOCK_TIME: Duration = Duration::from_millis(10);

/// The flags of `/proc/cpuinfo` that LIKWID lists, where its name is not the flag in capitals.
const RENAMED_FLAGS: [(&str, &str); 8] = [
    ("fpu", "FP"),
    ("mmxext", "MMX"),
    ("ht", "HTT"),
    ("est", "EIST"),
    ("ssse3", "SSSE"),
    ("sse4_1", "SSE4.1"),
    ("sse4_2", "SSE4.2"),
    ("avx512f", "AVX512"),
];
/// The flags that LIKWID lists under their own names in capitals.
const PLAIN_FLAGS: &str =
    "acpi mmx sse sse2 tm rdtscp monitor vmx tm2 fma aes avx rdrand hle avx2 rtm rdseed";

#[derive(Debug, Clone)]
pub struct Processor {
    /// The value of `CPU name:`.
    pub name: String,
    /// The value of `CPU type:`.
    pub kind: &'static str,
    /// The name of the directory that holds its groups.
    pub short_name: &'static str,
    pub identity: Option<Identity>,
}

impl Processor {
    pub fn of(machine: &Machine) -> Self {
        let identity = Identity::read(&Root::live(), machine.limits.online.first().unwrap_or(0));
        let (kind, short_name) = identity.as_ref().map_or(("Unknown Processor", "unknown"), names);
        let name = machine.processor.model.clone().unwrap_or_else(|| kind.into());
        Self { name, kind, short_name, identity }
    }

    pub fn is_intel(&self) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.vendor == INTEL)
    }

    /// The family, model and stepping, formatted for output.
    pub fn numbers(&self) -> [String; 3] {
        let numbers = self.identity.as_ref().map(|it| [it.family, it.model, it.stepping]);
        [0, 1, 2].map(|index| crate::layout::number(numbers.map(|all| all[index] as f64)))
    }

    /// The feature flags under LIKWID's names, each followed by a space.
    pub fn features(&self) -> String {
        let flags = self.identity.iter().flat_map(|identity| &identity.flags);
        let name = |flag: &String| match RENAMED_FLAGS.iter().find(|(own, _)| own == flag) {
            Some((_, name)) => Some(name.to_string()),
            None => PLAIN_FLAGS.split(' ').any(|own| own == flag).then(|| flag.to_uppercase()),
        };
        let sse3 = flags.clone().any(|flag| flag == "pni").then(|| "SSE3".to_owned());
        flags.filter_map(name).chain(sse3).map(|name| name + " ").collect()
    }
}

/// The nominal clock in hertz. On x86 it is the rate of the time-stamp counter, which takes 10 ms
/// to measure.
pub fn clock() -> Option<f64> {
    if cfg!(target_arch = "x86_64") {
        let start = clock::moment(true);
        std::thread::sleep(CLOCK_TIME);
        return Some(clock::seconds_per_tick(true, start).recip());
    }
    let kilohertz =
        Root::live().value::<f64>("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq")?;
    Some(1e3 * kilohertz)
}

/// Formats the value of `CPU clock:`.
pub fn clock_text(hertz: Option<f64>) -> String {
    hertz.map_or(crate::layout::MISSING.into(), |hertz| format!("{:.2} GHz", hertz * 1e-9))
}

/// Returns the processor's type and its short name.
fn names(cpu: &Identity) -> (&'static str, &'static str) {
    match (cpu.vendor.as_str(), cpu.family, cpu.model) {
        (INTEL, 6, model) => intel_names(model, cpu.stepping),
        (INTEL, ..) => intel_names(0, 0),
        ("arm", 0x41, 0xd03) => ("ARM Cortex A53", "arm8"),
        ("arm", 0x41, 0xd07) => ("ARM Cortex A57", "arm8"),
        ("arm", 0x41, 0xd08) => ("ARM Cortex A72", "arm8"),
        ("arm", 0x41, 0xd0c) => ("ARM Neoverse N1", "arm8_n1"),
        ("arm", 0x41, 0xd40) => ("ARM Neoverse V1", "arm8_v1"),
        ("arm", 0x46, 0x001) => ("Fujitsu A64FX", "arm64fx"),
        ("arm", ..) => ("Unknown ARM Processor", "arm8"),
        ("AuthenticAMD", 0x17, 0x08 | 0x18) => ("AMD K17 (Zen+) architecture", "zen"),
        ("AuthenticAMD", 0x17, ..0x30) => ("AMD K17 (Zen) architecture", "zen"),
        ("AuthenticAMD", 0x17, _) => ("AMD K17 (Zen2) architecture", "zen2"),
        ("AuthenticAMD", 0x19, ..0x10 | 0x20..0x60) => ("AMD K19 (Zen3) architecture", "zen3"),
        ("AuthenticAMD", 0x19, _) => ("AMD K19 (Zen4) architecture", "zen4"),
        ("AuthenticAMD", 0x1a, _) => ("AMD K1A (Zen5) architecture", "zen5"),
        ("AuthenticAMD", ..) => ("Unknown AMD Processor", "unknown"),
        _ => ("Unknown Processor", "unknown"),
    }
}

fn intel_names(model: u64, stepping: u64) -> (&'static str, &'static str) {
    match model {
        0x2a => ("Intel Core SandyBridge processor", "sandybridge"),
        0x2d => ("Intel Xeon SandyBridge EN/EP processor", "sandybridgeEP"),
        0x3a => ("Intel Core IvyBridge processor", "ivybridge"),
        0x3e => ("Intel Xeon IvyBridge EN/EP/EX processor", "ivybridgeEP"),
        0x3c | 0x45 | 0x46 => ("Intel Core Haswell processor", "haswell"),
        0x3f => ("Intel Xeon Haswell EN/EP/EX processor", "haswellEP"),
        0x3d => ("Intel Core Broadwell processor", "broadwell"),
        0x47 => ("Intel Xeon E3 Broadwell processor", "broadwell"),
        0x56 => ("Intel Xeon D Broadwell processor", "broadwellD"),
        0x4f => ("Intel Xeon Broadwell EN/EP/EX processor", "broadwellEP"),
        0x4e | 0x5e => ("Intel Skylake processor", "skylake"),
        0x8e => ("Intel Kabylake processor", "skylake"),
        0x9e => ("Intel Coffeelake processor", "skylake"),
        0xa5 | 0xa6 => ("Intel Cometlake processor", "skylake"),
        0x55 if stepping < 5 => ("Intel Skylake SP processor", "skylakeX"),
        0x55 => ("Intel Cascadelake SP processor", "CLX"),
        0x7d | 0x7e => ("Intel Icelake processor", "ICL"),
        0x6a | 0x6c => ("Intel Icelake SP processor", "ICX"),
        0x8c | 0x8d => ("Intel Tigerlake processor", "TGL"),
        0xa7 => ("Intel Rocketlake processor", "RKL"),
        0x8f => ("Intel SapphireRapids processor", "SPR"),
        0xcf => ("Intel EmeraldRapids processor", "EMR"),
        0xad => ("Intel GraniteRapids processor", "GNR"),
        _ => ("Unknown Intel Processor", "unknown"),
    }
}
