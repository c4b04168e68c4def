//! Reads cpufreq's policies, turbo, and Intel's uncore limits.

use eaves_helper::{CPU, UNCORE};
use eaves_topo::{IdSet, Root};
use schemars::JsonSchema;
use serde::Serialize;

use eaves_access::Unavailable;
use eaves_access::platform::{missing_feature, processor};
use eaves_result::Problem;

/// The clock settings of the cores and the uncore.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Clocks {
    /// The cpufreq policies that have a CPU online.
    pub policies: Vec<Policy>,
    /// Whether clocks above base are allowed.
    pub turbo: Option<bool>,
    pub uncores: Vec<Uncore>,
    pub unavailable: Unavailable,
}

/// A cpufreq policy: CPUs whose clock is set together.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Policy {
    pub id: u32,
    pub cpus: IdSet,
    pub driver: String,
    pub governor: String,
    /// The governors that the driver offers.
    pub governors: Vec<String>,
    /// The energy-performance preference.
    pub preference: Option<String>,
    /// The current lower limit.
    pub min_hertz: u64,
    /// The current upper limit.
    pub max_hertz: u64,
    pub hardware_min_hertz: u64,
    pub hardware_max_hertz: u64,
    pub base_hertz: Option<u64>,
    /// The available frequencies, in ascending order. It is empty where the driver accepts any
    /// clock in its range.
    pub steps_hertz: Vec<u64>,
}

/// The limits of an Intel uncore clock.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Uncore {
    /// The kernel's name for this uncore.
    pub name: String,
    /// The die. It is `None` for a part of a die's uncore, which follows the settings of the whole.
    #[serde(skip)]
    pub die: Option<Die>,
    pub min_hertz: u64,
    pub max_hertz: u64,
    pub hardware_min_hertz: u64,
    pub hardware_max_hertz: u64,
    pub current_hertz: Option<u64>,
}

/// One die of a package.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Die {
    pub package: u32,
    /// The die's number within its package.
    pub index: u32,
}

/// Reads a file that gives a clock in kHz. Zero means that the clock is unknown.
fn hertz(root: &Root, path: &str) -> Option<u64> {
    root.value::<u32>(path)
        .filter(|&kilohertz| kilohertz > 0)
        .map(|kilohertz| u64::from(kilohertz) * 1000)
}

fn bad_limit(directory: &str) -> Problem {
    Problem::new(
        format!("/{directory} lacks a limit, or has one that is not a number"),
        "`sudo dmesg` may show why",
    )
}

impl Clocks {
    /// The names under which missing figures are listed in `unavailable`.
    pub const CORE: &str = "core limits";
    pub const TURBO: &str = "turbo";
    pub const UNCORE: &str = "uncore limits";
    pub const BASE: &str = "base clock";

    pub fn read(root: &Root) -> Self {
        let mut unavailable = Unavailable::default();
        let ids = root.numbered(&format!("{CPU}/cpufreq"), "policy");
        let policies = ids
            .into_iter()
            .filter_map(|id| unavailable.ok_or_add(Self::CORE, Policy::read(root, id)).flatten());
        let policies: Vec<Policy> = policies.collect();
        let no_driver = missing_feature(
            root,
            "frequency control",
            "turn on P-states, HWP or CPPC in the firmware, and load a cpufreq driver",
        );
        if policies.is_empty() {
            unavailable.add(Self::CORE, no_driver.clone());
        } else if policies.iter().any(|policy| policy.base_hertz.is_none()) {
            unavailable.add(
                Self::BASE,
                Problem::new("this cpufreq driver does not report it", "try `eaves power --info`"),
            );
        }

        let switch = |name| root.value::<u8>(&format!("{CPU}/{name}"));
        let turbo = switch("intel_pstate/no_turbo")
            .map(|off| off == 0)
            .or(switch("cpufreq/boost").map(|on| on == 1));
        let no_switch = Problem::new(
            "this cpufreq driver has no switch for turbo",
            "allow turbo in the firmware, or set --max base",
        );
        let turbo = unavailable.ok_or_add(
            Self::TURBO,
            turbo.ok_or(if policies.is_empty() { no_driver.clone() } else { no_switch }),
        );

        let names =
            root.list(UNCORE, |name| name.starts_with("package_") || name.starts_with("uncore"));
        let uncores = names
            .unwrap_or_default()
            .into_iter()
            .filter_map(|name| unavailable.ok_or_add(Self::UNCORE, Uncore::read(root, name)));
        let uncores: Vec<Uncore> = uncores.collect();
        if uncores.is_empty() {
            let why = match processor(root) {
                cpu if cpu.is_virtual && policies.is_empty() => no_driver,
                cpu if cpu.vendor == "GenuineIntel" => {
                    missing_feature(root, "uncore limits", "sudo modprobe intel-uncore-frequency")
                }
                _ => Problem::new(
                    "Linux can set the uncore clock only on Intel processors",
                    "look in the firmware's settings",
                ),
            };
            unavailable.add(Self::UNCORE, why);
        }
        Self { policies, turbo, uncores, unavailable }
    }
}

impl Policy {
    /// Returns `None` while all of the policy's CPUs are offline.
    fn read(root: &Root, id: u32) -> Result<Option<Self>, Problem> {
        let directory = format!("{CPU}/cpufreq/policy{id}");
        let text = |name: &str| root.text(&format!("{directory}/{name}")).ok();
        let words = |name| {
            text(name).unwrap_or_default().split_whitespace().map(String::from).collect::<Vec<_>>()
        };
        let numbers = |name| words(name).into_iter().filter_map(|word| word.parse::<u32>().ok());
        let cpus: IdSet = numbers("affected_cpus").collect();
        let Some(first) = cpus.first() else { return Ok(None) };
        let limit =
            |name| hertz(root, &format!("{directory}/{name}")).ok_or_else(|| bad_limit(&directory));

        let steps =
            numbers("scaling_available_frequencies").chain(numbers("scaling_boost_frequencies"));
        let mut steps_hertz: Vec<u64> =
            steps.map(|kilohertz| u64::from(kilohertz) * 1000).collect();
        steps_hertz.sort_unstable();
        steps_hertz.dedup();
        let driver = text("scaling_driver").unwrap_or_default();
        let nominal = || {
            hertz(root, &format!("{CPU}/cpu{first}/acpi_cppc/nominal_freq"))
                .map(|hertz| hertz * 1000)
        };
        let from_table = match steps_hertz[..] {
            _ if driver != "acpi-cpufreq" => None,
            // ACPI represents turbo as a step 1 MHz above base.
            [.., base, top] if top == base + 1_000_000 => Some(base),
            _ => steps_hertz.last().copied(),
        };
        Ok(Some(Self {
            id,
            governor: text("scaling_governor").unwrap_or_default(),
            governors: words("scaling_available_governors"),
            preference: text("energy_performance_preference"),
            min_hertz: limit("scaling_min_freq")?,
            max_hertz: limit("scaling_max_freq")?,
            hardware_min_hertz: limit("cpuinfo_min_freq")?,
            hardware_max_hertz: limit("cpuinfo_max_freq")?,
            base_hertz: limit("base_frequency").ok().or(from_table).or_else(nominal),
            cpus,
            driver,
            steps_hertz,
        }))
    }
}

impl Uncore {
    fn read(root: &Root, name: String) -> Result<Self, Problem> {
        let directory = format!("{UNCORE}/{name}");
        let limit = |name| {
            hertz(root, &format!("{directory}/{name}_freq_khz"))
                .ok_or_else(|| bad_limit(&directory))
        };
        let numbers = name.strip_prefix("package_").and_then(|rest| rest.split_once("_die_"));
        Ok(Self {
            die: numbers.and_then(|(package, die)| {
                Some(Die { package: package.parse().ok()?, index: die.parse().ok()? })
            }),
            min_hertz: limit("min")?,
            max_hertz: limit("max")?,
            hardware_min_hertz: limit("initial_min")?,
            hardware_max_hertz: limit("initial_max")?,
            current_hertz: limit("current").ok(),
            name,
        })
    }
}

/// The clock that the kernel reports. On x86, that is the average over the last ticks in which the
/// CPU was busy. On other processors, or on an idle CPU, it is often just the requested clock.
pub fn current_hertz(root: &Root, cpu: u32) -> Option<u64> {
    ["cpuinfo_avg_freq", "scaling_cur_freq"]
        .iter()
        .find_map(|name| hertz(root, &format!("{CPU}/cpu{cpu}/cpufreq/{name}")))
}
