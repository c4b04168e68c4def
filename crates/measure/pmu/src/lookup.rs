//! Resolves the text of an event to its code, through the event table, sysfs and libpfm4.

use eaves_result::Problem;
use perf_event_open_sys::bindings as perf;

use crate::event::{Event, EventCode, EventScope, UncoreCounter};
use crate::generic::Generic;
use crate::hardware::{CoreKind, Hardware};
use crate::spec::{Modes, Spec, SpecError};
use crate::sysfs::{Alias, Pmu, SysfsError};
use crate::table::{Table, normalised};

/// The bits of an x86 event selector that the kernel sets itself: user, kernel, interrupt and
/// enable.
const X86_CONTROL_BITS: u64 = 0x53 << 16;
const ARM_EVENT_BITS: u64 = 0xffff;

/// Intel's top-down metrics have event code 0 and these unit masks.
const TOP_DOWN_CONFIGS: std::ops::RangeInclusive<u64> = 0x8000..=0x8700;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum EventError {
    #[error("there is no such event{suggestion}\n  `eaves list events WORD` searches them")]
    Unknown { suggestion: String },
    #[error("{0}")]
    Invalid(String),
    /// The event may be valid, but this machine cannot count it.
    #[error(transparent)]
    Absent(#[from] Problem),
}

impl From<String> for EventError {
    fn from(problem: String) -> Self {
        Self::Invalid(problem)
    }
}

impl From<SpecError> for EventError {
    fn from(error: SpecError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<SysfsError> for EventError {
    fn from(error: SysfsError) -> Self {
        Self::Invalid(error.to_string())
    }
}

fn unknown() -> EventError {
    EventError::Unknown { suggestion: String::new() }
}

/// Resolves events for one kind of core. `kind` is `None` on a machine without core counters.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub hardware: &'a Hardware,
    pub kind: Option<usize>,
}

/// The encoding that an event's name gives, before its terms and modes are applied.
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
                Err(EventError::Unknown { .. }) => self.of_any_uncore_pmu(&spec),
                found => found,
            },
        };
        Ok(Event { name: text.trim().into(), ..event? })
    }

    fn is_core(self, pmu: &str) -> bool {
        // `cpu` also stands for Arm's core PMU, so that users need not know its name.
        pmu == "cpu" && !self.hardware.is_hybrid()
            || self.core().is_some_and(|core| core.pmu() == pmu)
    }

    /// Counts in user space only, unless the event or the run asks for the kernel too.
    fn with_modes(self, code: EventCode, spec: &Spec, needs_kernel: bool) -> EventCode {
        let default = Modes { user: true, kernel: needs_kernel || self.hardware.with_kernel };
        let Modes { user, kernel } = spec.modes.unwrap_or(default);
        EventCode { exclude_user: !user, exclude_kernel: !kernel, ..code }
    }

    fn generic(self, generic: &Generic, spec: &Spec) -> Result<Event, EventError> {
        let code = EventCode {
            pmu_type: generic.pmu_type,
            config: [generic.config.into(), 0, 0],
            ..EventCode::default()
        };
        let mut code = self.with_modes(code, spec, generic.needs_kernel());
        if generic.is_software() {
            if let Some((term, _)) = spec.terms.first() {
                return Err(EventError::Invalid(format!("software events have no {term} option")));
            }
            let event = Event::new("", code, EventScope::AnyCore);
            return Ok(match generic.is_clock() {
                true => Event { scale: 1e-9, unit: "s".into(), ..event },
                false => event,
            });
        }
        let (kind, core) = self.kind.zip(self.core()).ok_or_else(crate::refusal::no_counters)?;
        // Options need the PMU's raw code, and so does Arm's hybrid PMU before Linux 6.6.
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
        Ok(Event::new("", code, EventScope::Core(kind)))
    }

    fn of_core(self, spec: &Spec) -> Result<Event, EventError> {
        let root = &self.hardware.root;
        let (kind, core) = self.kind.zip(self.core()).ok_or_else(crate::refusal::no_counters)?;
        let mut base = self.base(&core.pmu, core.table.catalogue.as_deref(), spec)?;
        base.config[0] &= if core.is_arm() { ARM_EVENT_BITS } else { !X86_CONTROL_BITS };
        let mut event = self.finish(&core.pmu, base, spec, EventScope::Core(kind))?;
        event.code = self.with_modes(event.code, spec, false);

        // An Arm PMU lists the common events that it implements, and silently counts 0 for others.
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

    /// Searches the catalogues of the uncore PMUs for a name that has no PMU prefix.
    fn of_any_uncore_pmu(self, spec: &Spec) -> Result<Event, EventError> {
        let name = spec.name.as_deref().unwrap_or_default();
        let has_it = |model: &str| self.catalogued(model, name).is_ok_and(|found| found.is_some());
        let (family, _) =
            self.table().units.iter().find(|(_, model)| has_it(model)).ok_or_else(unknown)?;
        self.of_other_pmu(family, spec)
    }

    /// Resolves an event of a PMU other than the core's. A PMU name without an instance number
    /// stands for the sum of all instances.
    fn of_other_pmu(self, name: &str, spec: &Spec) -> Result<Event, EventError> {
        let Hardware { root, pmus, kinds, is_virtual, .. } = self.hardware;
        if name == "cpu" || kinds.iter().any(|kind| kind.pmu() == name) {
            let names: Vec<_> = kinds.iter().map(CoreKind::pmu).collect();
            let names = names.join(" and ");
            return Err(EventError::Invalid(format!(
                "on this hybrid processor, name one of {names}"
            )));
        }
        let mut instances: Vec<_> = pmus.iter().filter(|pmu| pmu.name == name).collect();
        if instances.is_empty() {
            instances.extend(pmus.iter().filter(|pmu| pmu.family() == name));
        }
        let (mut first, mut counters) = (None, Vec::new());
        for pmu in instances {
            let model = self.table().units.get(pmu.family());
            let base = self.base(pmu, model.map(String::as_str), spec)?;
            let mut event = self.finish(pmu, base, spec, EventScope::AnyCore)?;
            match pmu.cpus(root, "cpumask")? {
                Some(_) if spec.modes.is_some() => {
                    let problem = "an uncore PMU cannot tell user space from the kernel";
                    return Err(EventError::Invalid(problem.into()));
                }
                Some(cpus) => {
                    counters.extend(cpus.iter().map(|cpu| UncoreCounter { code: event.code, cpu }))
                }
                None if pmu.name != name => {
                    return Err(EventError::Invalid(format!("name one of the {name} PMUs")));
                }
                // Most PMUs without a `cpumask` refuse to exclude the kernel.
                None => {
                    event.code = self.with_modes(event.code, spec, true);
                    return Ok(event);
                }
            }
            first.get_or_insert(event);
        }
        let first = first.filter(|_| !counters.is_empty());
        let first = first.ok_or_else(|| crate::refusal::no_uncore_pmu(name, *is_virtual))?;
        Ok(Event { reach: EventScope::Uncore(counters), ..first })
    }

    /// Looks up the event's name, first among the sysfs aliases and then in libpfm4's catalogue.
    fn base(self, pmu: &Pmu, model: Option<&str>, spec: &Spec) -> Result<Base, EventError> {
        let Some(name) = &spec.name else { return Ok(Base::default()) };
        if let Some(alias) = pmu.alias(&self.hardware.root, name)? {
            return Ok(Base { alias: Some(alias), ..Base::default() });
        }
        let codes = self.catalogued(model.ok_or_else(unknown)?, name)?.ok_or_else(unknown)?;
        // The two filter registers of an uncore PMU share `config1`.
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
                let (entries, name) =
                    (eaves_pfm::list(model).unwrap_or_default(), normalised(name));
                let respelt = entries.iter().find(|entry| normalised(&entry.name) == name);
                respelt.map_or(failure, |entry| encode(&entry.name))
            }
            found => found,
        }
    }

    fn finish(
        self,
        pmu: &Pmu,
        base: Base,
        spec: &Spec,
        reach: EventScope,
    ) -> Result<Event, EventError> {
        let root = &self.hardware.root;
        let code = EventCode {
            pmu_type: pmu.pmu_type(root)?,
            config: base.config,
            ..EventCode::default()
        };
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
