//! From what a user asks for to settings, or to the reason why it cannot be.

use std::str::FromStr;

use eaves_access::Helper;
use eaves_helper::{Governor, Request, Setting};
use eaves_result::Problem;
use eaves_text::{ValueError, units};
use eaves_topo::{IdSet, Root};

use super::state::{Clocks, Die, Policy, Uncore};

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

fn shown(hertz: u64) -> String {
    units::format(hertz as f64, "Hz")
}

/// What one clock can be set to.
struct Choices<'a> {
    owner: String,
    least: u64,
    most: u64,
    base: Option<u64>,
    steps: &'a [u64],
    is_turbo_off: bool,
}

impl Choices<'_> {
    fn resolve(&self, speed: Speed) -> Result<u64, Problem> {
        let Self { owner, least, base, steps, .. } = self;
        let cap = base.filter(|_| self.is_turbo_off);
        let most = [Some(self.most), steps.last().copied(), cap]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(self.most);
        let hertz = match speed {
            Speed::Min => *least,
            Speed::Max => most,
            Speed::Hertz(hertz) => hertz,
            Speed::Base => base.ok_or(Problem::new(
                format!("the base clock of {owner} is unknown"),
                "give the clock as a number",
            ))?,
        };
        if self.is_turbo_off && hertz > most {
            let cause = format!(
                "{} is above the {} that {owner} can reach with turbo off",
                shown(hertz),
                shown(most)
            );
            return Err(Problem::new(cause, "add --turbo on, or choose a lower clock"));
        }
        if !(*least..=most).contains(&hertz) {
            let range = format!("choose from {} to {}", shown(*least), shown(most));
            return Err(Problem::new(format!("{owner} cannot be set to {}", shown(hertz)), range));
        }
        // A step is shown with four digits, and what is shown may be typed.
        let nearest =
            steps.iter().copied().min_by_key(|step| step.abs_diff(hertz)).unwrap_or(hertz);
        if nearest.abs_diff(hertz) > 500_000 {
            let steps: Vec<String> = steps.iter().copied().map(shown).collect();
            return Err(Problem::new(
                format!("{owner} has no step at {}", shown(hertz)),
                format!("choose from {}", steps.join(", ")),
            ));
        }
        Ok(nearest)
    }

    /// In kHz.
    fn limits(&self, requested: Limits, [now_min, now_max]: [u64; 2]) -> Result<[u32; 2], Problem> {
        let [min, max] = [requested.min, requested.max]
            .map(|speed| speed.map(|speed| self.resolve(speed)).transpose());
        let (min, max) = (min?, max?);
        let most = self.resolve(Speed::Max)?;
        let limits = [
            min.unwrap_or(now_min.min(max.unwrap_or(most)).max(self.least)),
            max.unwrap_or(now_max.min(most).max(min.unwrap_or(0))),
        ];
        if limits[0] > limits[1] {
            let cause = format!(
                "the minimum, {}, is above the maximum, {}",
                shown(limits[0]),
                shown(limits[1])
            );
            return Err(Problem::new(cause, "swap them"));
        }
        Ok(limits.map(|hertz| (hertz / 1000) as u32))
    }
}

impl Policy {
    fn choices(&self, turbo: Option<bool>) -> Choices<'_> {
        Choices {
            owner: format!("CPU {}", self.cpus),
            least: self.hardware_min_hertz,
            most: self.hardware_max_hertz,
            base: self.base_hertz,
            steps: &self.steps_hertz,
            is_turbo_off: turbo == Some(false),
        }
    }

    /// Up to `count` clocks from the lowest to base. Above it the processor picks its own.
    pub fn evenly_spaced(&self, turbo: Option<bool>, count: usize) -> Vec<u64> {
        const STEP: u64 = 100_000_000;
        let choices = self.choices(turbo);
        let top =
            choices.resolve(Speed::Base).or(choices.resolve(Speed::Max)).unwrap_or(choices.least);
        let mut all = self.steps_hertz.clone();
        if all.is_empty() {
            all = (choices.least.div_ceil(STEP)..=top / STEP).map(|steps| steps * STEP).collect();
        }
        all.retain(|&hertz| hertz <= top);
        let count = count.min(all.len());
        (0..count).map(|n| all[(n * (all.len() - 1)).div_ceil((count - 1).max(1))]).collect()
    }
}

impl Uncore {
    fn choices(&self) -> Choices<'_> {
        let (least, most) = (self.hardware_min_hertz, self.hardware_max_hertz);
        Choices {
            owner: format!("the uncore of {}", self.name),
            least,
            most,
            base: None,
            steps: &[],
            is_turbo_off: false,
        }
    }
}

impl ClockChange {
    /// With warnings.
    pub fn settings(&self, clocks: &Clocks) -> Result<Planned, Problem> {
        let lack = |figure| {
            let none = Problem::new(
                format!("those CPUs have no {figure}"),
                "`eaves freq` shows which have",
            );
            clocks.unavailable.why(figure).cloned().unwrap_or(none)
        };
        let (mut settings, mut warnings) = (Vec::new(), Vec::new());
        if let Some(on) = self.turbo {
            clocks.turbo.ok_or_else(|| lack(Clocks::TURBO))?;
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
                return Err(lack(Clocks::CORE));
            }
            if reached != *asked {
                warnings.push(format!(
                    "CPU {} changes too, as it shares a policy with those of -C",
                    reached.difference(asked)
                ));
            }
            for policy in policies {
                settings.extend(self.of_policy(policy, self.turbo.or(clocks.turbo))?);
            }
        }
        if self.uncore.is_requested() {
            let before = settings.len();
            for uncore in &clocks.uncores {
                if let Some(Die { package, index: die }) = uncore.die
                    && self.target.as_ref().is_none_or(|target| target.sockets.contains(package))
                {
                    let [min_khz, max_khz] = uncore
                        .choices()
                        .limits(self.uncore, [uncore.min_hertz, uncore.max_hertz])?;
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
                return Err(lack(Clocks::UNCORE));
            }
        }
        Ok(Planned { settings, warnings })
    }

    fn of_policy(&self, policy: &Policy, turbo: Option<bool>) -> Result<Vec<Setting>, Problem> {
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
                policy.choices(turbo).limits(self.core, [policy.min_hertz, policy.max_hertz])?;
            settings.push(Setting::Limits { policy: policy.id, min_khz, max_khz });
        }
        Ok(settings)
    }

    /// Gives warnings. After an error the caller must end the helper, or undo.
    pub fn apply(&self, root: &Root, helper: &mut dyn Helper) -> Result<Vec<String>, Problem> {
        let (mut clocks, mut early) = (Clocks::read(root), Vec::new());
        // Drivers hide their turbo range while turbo is off, so the limits are worked out after the switch.
        if self.turbo == Some(true) && clocks.turbo == Some(false) && self.core.is_requested() {
            Self { core: Limits::default(), ..self.clone() }.settings(&clocks)?;
            early = helper.execute(&Request::Set(vec![Setting::Turbo { on: true }]))?;
            clocks = Clocks::read(root);
        }
        let Planned { settings, warnings } = self.settings(&clocks)?;
        Ok([early, helper.execute(&Request::Set(settings))?, warnings].concat())
    }
}
