//! From an event's text to its code.

use perf_event_open_sys::bindings as perf;

use crate::event::{Code, Event, Reach};
use crate::generic::Generic;
use crate::hardware::{CoreKind, Hardware};
use crate::spec::Spec;
use crate::sysfs::{Alias, Pmu};
use crate::table::{Table, folded};
use eaves_result::Problem;

/// The bits of an x86 selector that the kernel sets itself: user, kernel, interrupt and enable.
const X86_CONTROL_BITS: u64 = 0x53 << 16;
const ARM_EVENT_BITS: u64 = 0xffff;

/// Intel's top-down shares have event 0 and these masks.
const TOP_DOWN_CONFIGS: std::ops::RangeInclusive<u64> = 0x8000..=0x8700;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum EventError {
    #[error("there is no such event{suggestion}\n  `eaves list events WORD` searches them")]
    Unknown { suggestion: String },
    #[error("{0}")]
    Invalid(String),
    /// It may be right, but this machine cannot count it.
    #[error(transparent)]
    Absent(#[from] Problem),
}

impl From<String> for EventError {
    fn from(problem: String) -> Self {
        Self::Invalid(problem)
    }
}

fn unknown() -> EventError {
    EventError::Unknown { suggestion: String::new() }
}

/// Looks up events for one kind of core, or for none on a machine that has no core counters.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub hardware: &'a Hardware,
    pub kind: Option<usize>,
}

/// An event before its terms and modes are applied.
#[derive(Default)]
struct Base {
    config: [u64; 3],
    alias: Option<Alias>,
}

impl<'a> Lookup<'a> {
    pub fn core(self) -> Option<&'a CoreKind> {
        self.kind.map(|kind| &self.hardware.kinds[kind])
    }

    pub fn table(self) -> &'a Table {
        self.core().map_or(&self.hardware.generic, |core| &core.table)
    }

    pub fn event(self, text: &str) -> Result<Event, EventError> {
        let mut spec = Spec::parse(text)?;
        let table = self.table();
        let in_own_pmu = spec.pmu.as_deref().is_none_or(|pmu| self.is_core(pmu));
        if let Some(own) = spec.name.as_deref().and_then(|name| table.own_event(name))
            && in_own_pmu
        {
            let own = Spec::parse(&own.code)?;
            let terms = own.terms.into_iter().chain(spec.terms).collect();
            spec = Spec { terms, modes: spec.modes.or(own.modes), ..own };
        }
        let event = match (spec.pmu.as_deref(), spec.name.as_deref().and_then(Generic::named)) {
            (Some(pmu), _) if !self.is_core(pmu) => self.of_other_pmu(pmu, &spec),
            (_, Some(generic)) => self.generic(generic, &spec),
            (Some(_), None) => self.of_core(&spec),
            (None, None) => match self.of_core(&spec) {
                Err(EventError::Unknown { .. }) => self.of_any_unit(&spec),
                found => found,
            },
        };
        Ok(Event { name: text.trim().into(), ..event? })
    }

    fn is_core(self, pmu: &str) -> bool {
        // On Arm, `cpu` saves knowing the PMU's name.
        pmu == "cpu" && !self.hardware.is_hybrid()
            || self.core().is_some_and(|core| core.pmu() == pmu)
    }

    /// In user space, unless the event or the run asks for the kernel too.
    fn with_modes(self, code: Code, spec: &Spec, needs_kernel: bool) -> Code {
        let (user, kernel) =
            spec.modes.unwrap_or((true, needs_kernel || self.hardware.with_kernel));
        Code { exclude_user: !user, exclude_kernel: !kernel, ..code }
    }

    fn generic(self, generic: &Generic, spec: &Spec) -> Result<Event, EventError> {
        let code = Code {
            pmu_type: generic.pmu_type,
            config: [generic.config.into(), 0, 0],
            ..Code::default()
        };
        let mut code = self.with_modes(code, spec, generic.needs_kernel());
        if generic.is_software() {
            if let Some((term, _)) = spec.terms.first() {
                return Err(format!("the kernel's own events have no {term}").into());
            }
            let event = Event::new("", code, Reach::Anywhere);
            return Ok(match generic.is_clock() {
                true => Event { scale: 1e-9, unit: "s".into(), ..event },
                false => event,
            });
        }
        let (kind, core) = self.kind.zip(self.core()).ok_or_else(crate::refusal::no_counters)?;
        // Options need the real code. So does Arm's hybrid PMU before Linux 6.6.
        if !spec.terms.is_empty() || core.is_arm() && self.hardware.is_hybrid() {
            let aliases = core.pmu.aliases(&self.hardware.root);
            let alias =
                generic.names.iter().find(|&name| aliases.iter().any(|alias| alias == name));
            let name = alias.ok_or_else(not_implemented)?.to_string();
            return self.of_core(&Spec { name: Some(name), ..spec.clone() });
        }
        if self.hardware.is_hybrid() {
            code.config[0] |=
                u64::from(core.pmu.pmu_type(&self.hardware.root)?) << perf::PERF_PMU_TYPE_SHIFT;
        }
        Ok(Event::new("", code, Reach::Core(kind)))
    }

    fn of_core(self, spec: &Spec) -> Result<Event, EventError> {
        let root = &self.hardware.root;
        let (kind, core) = self.kind.zip(self.core()).ok_or_else(crate::refusal::no_counters)?;
        let mut base = self.base(&core.pmu, core.table.catalogue.as_deref(), spec)?;
        base.config[0] &= if core.is_arm() { ARM_EVENT_BITS } else { !X86_CONTROL_BITS };
        let mut event = self.finish(&core.pmu, base, spec, Reach::Core(kind))?;
        event.code = self.with_modes(event.code, spec, false);

        // The PMU lists the common events that it has, and would count 0 for another.
        let is_common = (1..0x40).contains(&event.code.config[0]);
        if core.is_arm()
            && is_common
            && spec.name.is_some()
            && core.pmu.has_alias_for(root, event.code.config[0]) == Some(false)
        {
            return Err(not_implemented().into());
        }
        if TOP_DOWN_CONFIGS.contains(&event.code.config[0])
            && event.code.config[0] & 0xff == 0
            && core.pmu.alias(root, "slots")?.is_some()
        {
            let slots = Spec { name: Some("slots".into()), modes: spec.modes, ..Spec::default() };
            event.leader = Some(self.of_core(&slots)?.code);
        }
        Ok(event)
    }

    fn of_any_unit(self, spec: &Spec) -> Result<Event, EventError> {
        let name = spec.name.as_deref().unwrap_or_default();
        let has_it = |model: &str| self.catalogued(model, name).is_ok_and(|found| found.is_some());
        let (family, _) =
            self.table().units.iter().find(|(_, model)| has_it(model)).ok_or_else(unknown)?;
        self.of_other_pmu(family, spec)
    }

    /// A name with no number means all instances, added up.
    fn of_other_pmu(self, name: &str, spec: &Spec) -> Result<Event, EventError> {
        let Hardware { root, pmus, kinds, is_virtual, .. } = self.hardware;
        if name == "cpu" || kinds.iter().any(|kind| kind.pmu() == name) {
            let names: Vec<_> = kinds.iter().map(CoreKind::pmu).collect();
            return Err(
                format!("on this hybrid processor, name one of {}", names.join(" and ")).into()
            );
        }
        let mut instances: Vec<_> = pmus.iter().filter(|pmu| pmu.name == name).collect();
        if instances.is_empty() {
            instances.extend(pmus.iter().filter(|pmu| pmu.family() == name));
        }
        let (mut first, mut counters) = (None, Vec::new());
        for pmu in instances {
            let model = self.table().units.get(pmu.family());
            let base = self.base(pmu, model.map(String::as_str), spec)?;
            let mut event = self.finish(pmu, base, spec, Reach::Anywhere)?;
            match pmu.cpus(root, "cpumask")? {
                Some(_) if spec.modes.is_some() => {
                    return Err("a shared unit cannot tell user space from the kernel"
                        .to_owned()
                        .into());
                }
                Some(cpus) => counters.extend(cpus.iter().map(|cpu| (event.code, cpu))),
                None if pmu.name != name => {
                    return Err(format!("name one of the {name} PMUs").into());
                }
                // Most such PMUs refuse to leave the kernel out.
                None => {
                    event.code = self.with_modes(event.code, spec, true);
                    return Ok(event);
                }
            }
            first.get_or_insert(event);
        }
        let first = first.filter(|_| !counters.is_empty());
        let first = first.ok_or_else(|| crate::refusal::no_unit(name, *is_virtual))?;
        Ok(Event { reach: Reach::Shared(counters), ..first })
    }

    /// What the spec's name stands for: an alias in sysfs, or an entry of the catalogue.
    fn base(self, pmu: &Pmu, model: Option<&str>, spec: &Spec) -> Result<Base, EventError> {
        let Some(name) = &spec.name else { return Ok(Base::default()) };
        if let Some(alias) = pmu.alias(&self.hardware.root, name)? {
            return Ok(Base { alias: Some(alias), ..Base::default() });
        }
        let codes = self.catalogued(model.ok_or_else(unknown)?, name)?.ok_or_else(unknown)?;
        // Two filter registers of a shared unit go into one word.
        Ok(Base { config: [codes[0], codes[1] | codes[2] << 32, 0], alias: None })
    }

    fn catalogued(self, model: &str, name: &str) -> Result<Option<eaves_pfm::Codes>, EventError> {
        let encode = |name: &str| match eaves_pfm::encode(model, name) {
            Ok(_) if self.table().withholds(name) => Err(EventError::Absent(Problem::new(
                "this processor lacks the event, or published codes for it disagree",
                "give its code from the vendor's list, as in cpu/event=0x24,umask=0x3f/",
            ))),
            Ok(codes) => Ok(Some(codes)),
            Err(eaves_pfm::Error::Unknown) => Ok(None),
            Err(eaves_pfm::Error::Invalid(problem)) => Err(EventError::Invalid(problem)),
            Err(error) => Err(Problem::new(error.to_string(), "run `eaves doctor`").into()),
        };
        match encode(name) {
            failure @ (Ok(None) | Err(EventError::Invalid(_))) => {
                let (entries, name) = (eaves_pfm::list(model).unwrap_or_default(), folded(name));
                let respelt = entries.iter().find(|entry| folded(&entry.name) == name);
                respelt.map_or(failure, |entry| encode(&entry.name))
            }
            found => found,
        }
    }

    fn finish(self, pmu: &Pmu, base: Base, spec: &Spec, reach: Reach) -> Result<Event, EventError> {
        let root = &self.hardware.root;
        let code = Code { pmu_type: pmu.pmu_type(root)?, config: base.config, ..Code::default() };
        let mut event = Event::new("", code, reach);
        for (term, value) in base.alias.iter().flat_map(|alias| &alias.terms).chain(&spec.terms) {
            pmu.set(root, &mut event.code.config, term, *value)?;
        }
        if let Some(alias) = base.alias {
            (event.scale, event.unit) = (alias.scale, alias.unit);
        }
        Ok(event)
    }
}

fn not_implemented() -> Problem {
    Problem::new(
        "this processor's PMU does not list the event, or a hypervisor hides it",
        "`eaves list events` shows those that it has",
    )
}
