//! Turns a requested change of the clocks into settings for the helper, or explains why it is
//! impossible.

use std::str::FromStr;

use eaves_access::Helper;
use eaves_helper::{Governor, Request, Setting};
use eaves_result::Problem;
use eaves_text::{ValueError, units};
use eaves_topo::{IdSet, Root};

use super::state::{Clocks, Die, Policy, Uncore};

/// A clock as a user gives it: a number, or a point of the hardware's range.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Speed {
    Min,
    Base,
    Max,
    Hertz(u64),
}

impl FromStr for Speed {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text.trim().to_lowercase().as_str() {
            "min" => Ok(Self::Min),
            "base" => Ok(Self::Base),
            "max" => Ok(Self::Max),
            _ => match units::parse(text, "Hz") {
                Ok(hertz @ 1e6..=1e11) => Ok(Self::Hertz((hertz / 1e3).round() as u64 * 1000)),
                _ => Err(ValueError::new(
                    "expected a clock with its unit, such as 2.3GHz or 800MHz, or min, base or max",
                )),
            },
        }
    }
}

pub fn parse_governor(text: &str) -> Result<Governor, ValueError> {
    let is_named = |governor: &Governor| governor.name().eq_ignore_ascii_case(text.trim());
    Governor::ALL.into_iter().find(is_named).ok_or_else(|| {
        ValueError::new(format!("expected {}", Governor::ALL.map(Governor::name).join(", ")))
    })
}

/// A requested change of the clocks. Whatever is `None` stays as it is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClockChange {
    /// The part of the machine to change, or `None` for all of it.
    pub target: Option<Target>,
    pub governor: Option<Governor>,
    pub turbo: Option<bool>,
    pub core: Limits,
    pub uncore: Limits,
}

/// The CPUs whose core clocks change, and the sockets whose uncore clocks change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    pub cpus: IdSet,
    pub sockets: IdSet,
}

/// The requested range of a clock. A limit that is `None` moves only if the other one passes it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Limits {
    pub min: Option<Speed>,
    pub max: Option<Speed>,
}

impl Limits {
    pub fn fixed(speed: Speed) -> Self {
        Self { min: Some(speed), max: Some(speed) }
    }

    fn is_requested(self) -> bool {
        self != Self::default()
    }
}

/// The settings that make a [`ClockChange`], and warnings about their side effects.
#[derive(Debug, Clone, PartialEq)]
pub struct Planned {
    pub settings: Vec<Setting>,
    pub warnings: Vec<String>,
}

fn clock_text(hertz: u64) -> String {
    units::format(hertz as f64, "Hz")
}

/// The values to which one clock can be set.
struct ClockRange<'a> {
    /// The CPUs or the uncore that the clock belongs to, for messages.
    owner: String,
    lowest: u64,
    highest: u64,
    base: Option<u64>,
    steps: &'a [u64],
    is_turbo_off: bool,
}

impl ClockRange<'_> {
    fn resolve(&self, speed: Speed) -> Result<u64, Problem> {
        let Self { owner, lowest, base, steps, .. } = self;
        let cap = base.filter(|_| self.is_turbo_off);
        let highest = [Some(self.highest), steps.last().copied(), cap]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(self.highest);
        let hertz = match speed {
            Speed::Min => *lowest,
            Speed::Max => highest,
            Speed::Hertz(hertz) => hertz,
            Speed::Base => base.ok_or(Problem::new(
                format!("the base clock of {owner} is unknown"),
                "give the clock as a number",
            ))?,
        };
        if self.is_turbo_off && hertz > highest {
            let cause = format!(
                "{} is above the {} that {owner} can reach with turbo off",
                clock_text(hertz),
                clock_text(highest)
            );
            return Err(Problem::new(cause, "add --turbo on, or choose a lower clock"));
        }
        if !(*lowest..=highest).contains(&hertz) {
            let remedy = format!("choose from {} to {}", clock_text(*lowest), clock_text(highest));
            return Err(Problem::new(
                format!("{owner} cannot be set to {}", clock_text(hertz)),
                remedy,
            ));
        }
        // Steps are displayed with four digits, and a user may type what was displayed.
        let nearest =
            steps.iter().copied().min_by_key(|step| step.abs_diff(hertz)).unwrap_or(hertz);
        if nearest.abs_diff(hertz) > 500_000 {
            let steps: Vec<String> = steps.iter().copied().map(clock_text).collect();
            return Err(Problem::new(
                format!("{owner} has no frequency step at {}", clock_text(hertz)),
                format!("choose from {}", steps.join(", ")),
            ));
        }
        Ok(nearest)
    }

    /// Returns the new minimum and maximum in kHz.
    fn limits(&self, requested: Limits, [now_min, now_max]: [u64; 2]) -> Result<[u32; 2], Problem> {
        let [min, max] = [requested.min, requested.max]
            .map(|speed| speed.map(|speed| self.resolve(speed)).transpose());
        let (min, max) = (min?, max?);
        let highest = self.resolve(Speed::Max)?;
        let [min, max] = [
            min.unwrap_or(now_min.min(max.unwrap_or(highest)).max(self.lowest)),
            max.unwrap_or(now_max.min(highest).max(min.unwrap_or(0))),
        ];
        if min > max {
            let cause = format!(
                "the minimum, {}, is above the maximum, {}",
                clock_text(min),
                clock_text(max)
            );
            return Err(Problem::new(cause, "swap them"));
        }
        Ok([min, max].map(|hertz| (hertz / 1000) as u32))
    }
}

impl Policy {
    fn range(&self, turbo: Option<bool>) -> ClockRange<'_> {
        ClockRange {
            owner: format!("CPU {}", self.cpus),
            lowest: self.hardware_min_hertz,
            highest: self.hardware_max_hertz,
            base: self.base_hertz,
            steps: &self.steps_hertz,
            is_turbo_off: turbo == Some(false),
        }
    }

    /// Up to `count` evenly spaced clocks from the lowest to base. Above base, the processor
    /// chooses its own.
    pub fn evenly_spaced(&self, turbo: Option<bool>, count: usize) -> Vec<u64> {
        const STEP: u64 = 100_000_000;
        let range = self.range(turbo);
        let top = range.resolve(Speed::Base).or(range.resolve(Speed::Max)).unwrap_or(range.lowest);
        let mut all = self.steps_hertz.clone();
        if all.is_empty() {
            all = (range.lowest.div_ceil(STEP)..=top / STEP).map(|steps| steps * STEP).collect();
        }
        all.retain(|&hertz| hertz <= top);
        let count = count.min(all.len());
        (0..count).map(|n| all[(n * (all.len() - 1)).div_ceil((count - 1).max(1))]).collect()
    }
}

impl Uncore {
    fn range(&self) -> ClockRange<'_> {
        let (lowest, highest) = (self.hardware_min_hertz, self.hardware_max_hertz);
        ClockRange {
            owner: format!("the uncore of {}", self.name),
            lowest,
            highest,
            base: None,
            steps: &[],
            is_turbo_off: false,
        }
    }
}

impl ClockChange {
    /// Works out the settings, and changes nothing.
    pub fn settings(&self, clocks: &Clocks) -> Result<Planned, Problem> {
        let missing = |figure| {
            let none = Problem::new(
                format!("those CPUs have no {figure}"),
                "`eaves freq` shows which CPUs have them",
            );
            clocks.unavailable.why(figure).cloned().unwrap_or(none)
        };
        let (mut settings, mut warnings) = (Vec::new(), Vec::new());
        if let Some(on) = self.turbo {
            clocks.turbo.ok_or_else(|| missing(Clocks::TURBO))?;
            settings.push(Setting::Turbo { on });
            warnings.extend(
                self.target
                    .is_some()
                    .then(|| "turbo is switched for all CPUs, whatever -C says".into()),
            );
        }
        if self.governor.is_some() || self.core.is_requested() {
            let is_chosen = |policy: &&Policy| {
                self.target
                    .as_ref()
                    .is_none_or(|target| !target.cpus.intersection(&policy.cpus).is_empty())
            };
            let policies: Vec<&Policy> = clocks.policies.iter().filter(is_chosen).collect();
            let reached: IdSet = policies.iter().flat_map(|policy| policy.cpus.iter()).collect();
            let asked = self.target.as_ref().map_or(&reached, |target| &target.cpus);
            if reached.is_empty() || !asked.is_subset(&reached) {
                return Err(missing(Clocks::CORE));
            }
            if reached != *asked {
                warnings.push(format!(
                    "CPU {} changes too, as it shares a policy with those of -C",
                    reached.difference(asked)
                ));
            }
            for policy in policies {
                settings.extend(self.policy_settings(policy, self.turbo.or(clocks.turbo))?);
            }
        }
        if self.uncore.is_requested() {
            let before = settings.len();
            for uncore in &clocks.uncores {
                if let Some(Die { package, index: die }) = uncore.die
                    && self.target.as_ref().is_none_or(|target| target.sockets.contains(package))
                {
                    let [min_khz, max_khz] =
                        uncore.range().limits(self.uncore, [uncore.min_hertz, uncore.max_hertz])?;
                    if min_khz % 100_000 != 0 || max_khz % 100_000 != 0 {
                        return Err(Problem::new(
                            "the uncore clock moves in steps of 100 MHz",
                            "choose one such as 2.1GHz",
                        ));
                    }
                    settings.push(Setting::Uncore { package, die, min_khz, max_khz });
                }
            }
            if settings.len() == before {
                return Err(missing(Clocks::UNCORE));
            }
        }
        Ok(Planned { settings, warnings })
    }

    fn policy_settings(
        &self,
        policy: &Policy,
        turbo: Option<bool>,
    ) -> Result<Vec<Setting>, Problem> {
        let mut settings = Vec::new();
        if let Some(governor) = self.governor {
            if !policy.governors.iter().any(|name| name == governor.name()) {
                let cause = format!("{} offers no governor {}", policy.driver, governor.name());
                return Err(Problem::new(
                    cause,
                    format!("choose from {}", policy.governors.join(", ")),
                ));
            }
            settings.push(Setting::Governor { policy: policy.id, governor });
        }
        if self.core.is_requested() {
            let [min_khz, max_khz] =
                policy.range(turbo).limits(self.core, [policy.min_hertz, policy.max_hertz])?;
            settings.push(Setting::Limits { policy: policy.id, min_khz, max_khz });
        }
        Ok(settings)
    }

    /// Makes the change, and returns warnings. After an error, the caller must undo it or close the
    /// connection.
    pub fn apply(&self, root: &Root, helper: &mut dyn Helper) -> Result<Vec<String>, Problem> {
        let (mut clocks, mut turbo_warnings) = (Clocks::read(root), Vec::new());
        // Drivers hide their turbo range while turbo is off, so the limits are worked out after the switch.
        if self.turbo == Some(true) && clocks.turbo == Some(false) && self.core.is_requested() {
            Self { core: Limits::default(), ..self.clone() }.settings(&clocks)?;
            turbo_warnings = helper.execute(&Request::Set(vec![Setting::Turbo { on: true }]))?;
            clocks = Clocks::read(root);
        }
        let Planned { settings, warnings } = self.settings(&clocks)?;
        Ok([turbo_warnings, helper.execute(&Request::Set(settings))?, warnings].concat())
    }
}
