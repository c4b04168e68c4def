//! Translates a set's events into what eaves counts, and eaves's figures back into event counts.

use eaves_count::{Group, Quantity};
use eaves_formula::Formula;
use eaves_pmu::{Event, EventError, EventScope, Hardware, KernelProbe, Probe};

use super::names::{self, Relation, UncoreBox};
use super::{Counter, EventSet};

/// The event whose code is given by its options `CONFIG` and `UMASK`.
const GENERIC_EVENT: &str = "GENERIC_EVENT";

/// Where the count of one of a set's events comes from.
#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// A hardware event in eaves's syntax, which is also its figure's name.
    Event(String),
    /// A formula over the names of eaves's quantities.
    Quantities(Formula<String>),
    /// An uncore box that the machine lacks, or whose count is included in an earlier box. It adds
    /// nothing to a sum.
    EmptyBox,
    /// The event is known, and cannot be counted here for this reason.
    Absent(String),
    /// The event's name or options are wrong, for this reason.
    Unknown(String),
}

/// How eaves counts an event set.
#[derive(Debug, Clone)]
pub struct Translation {
    /// The source of each counter of the set.
    pub sources: Vec<Source>,
    /// The quantities that are worth instrumenting the program for.
    needs: Vec<String>,
}

impl Source {
    /// The names of the figures that it is computed from.
    pub fn figures(&self) -> Vec<&str> {
        match self {
            Self::Event(event) => vec![event],
            Self::Quantities(formula) => formula.inputs().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn count(&self, figure: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Event(event) => figure(event),
            Self::Quantities(formula) => formula.evaluate(|name| figure(name)),
            Self::EmptyBox => Some(0.0),
            Self::Absent(_) | Self::Unknown(_) => None,
        }
    }
}

impl Translation {
    /// Computes each counter's value from eaves's figures by name.
    pub fn counts(&self, figure: impl Fn(&str) -> Option<f64>) -> Vec<Option<f64>> {
        self.sources.iter().map(|source| source.count(&figure)).collect()
    }

    /// The TOML definition of the eaves group that counts the set. It ends in the `[events]` table.
    pub fn group_definition(&self) -> String {
        let shown: Vec<&str> =
            ["seconds"].into_iter().chain(self.sources.iter().flat_map(Source::figures)).collect();
        let events = self.sources.iter().filter_map(|source| match source {
            Source::Event(event) => Some(format!("{event:?} = {event:?}\n")),
            _ => None,
        });
        let events: std::collections::BTreeSet<String> = events.collect();
        let (needs, events) = (&self.needs, String::from_iter(events));
        format!("schema = 1\nshow = {shown:?}\nneeds = {needs:?}\n[events]\n{events}")
    }

    /// The eaves group that counts the set.
    pub fn group(&self, name: &str) -> anyhow::Result<Group> {
        Ok(Group::parse(name, None, self.group_definition().as_bytes())?)
    }
}

impl EventSet {
    /// Translates the set for this machine, given what its kernel lets this user count.
    pub fn translate(&self, hardware: &Hardware) -> Translation {
        self.translate_for(hardware, &KernelProbe { hardware, machine_wide: false })
    }

    pub fn translate_for(&self, hardware: &Hardware, kernel: &dyn Probe) -> Translation {
        let (mut sources, mut counts_events) = (Vec::new(), false);
        for (index, counter) in self.counters.iter().enumerate() {
            let (mut source, is_counted) = source_of(counter, hardware, kernel);
            let is_same_in_other_box = |(other, earlier): (&Counter, &Source)| {
                let boxes = names::box_of(counter).zip(names::box_of(other));
                *earlier == source && boxes.is_some_and(|(own, other)| own != other)
            };
            if matches!(source, Source::Quantities(_))
                && self.counters[..index].iter().zip(&sources).any(is_same_in_other_box)
            {
                source = Source::EmptyBox;
            }
            counts_events |= is_counted && counter.register().to_uppercase().starts_with("PMC");
            sources.push(source);
        }
        // Instrumentation would spoil the hardware events that the set asks for, so a set that
        // counts any is not instrumented.
        let needed = self.counters.iter().zip(&sources).filter(|(counter, source)| {
            !counts_events && !counter.is_incidental && matches!(source, Source::Quantities(_))
        });
        let needs = needed.flat_map(|(_, source)| source.figures()).map(String::from).collect();
        Translation { sources, needs }
    }
}

/// Returns the counter's source, and whether it is a core event that the kernel would count.
fn source_of(counter: &Counter, hardware: &Hardware, kernel: &dyn Probe) -> (Source, bool) {
    let options = match names::options(counter) {
        Ok(options) => options,
        Err(problem) => return (Source::Unknown(problem.to_string()), false),
    };
    let name = counter.event.as_str();
    let quantities = |text: Option<&str>| {
        let formula =
            Formula::parse(text?, |word| Ok::<_, std::convert::Infallible>(word.to_owned())).ok();
        formula.filter(|_| options.is_empty()).map(Source::Quantities)
    };
    let own_quantity = Quantity::named(name).map(|quantity| quantity.name);
    if let Some(same) = quantities(names::lookup(name, Relation::Equals).or(own_quantity)) {
        return (same, false);
    } else if let Some(why) = names::lookup(name, Relation::Unsupported) {
        return (Source::Absent(why.into()), false);
    }
    let found = hardware_event(counter, &options, hardware);
    let method = match &found {
        Ok(Source::Event(event)) => hardware.event_as_spelt(event).ok(),
        _ => None,
    };
    let counted = method.filter(|it| it.events().all(|event| kernel.refusal(event).is_none()));
    let substitute = quantities(names::lookup(name, Relation::Approximates))
        .filter(|_| counted.is_none() && found != Ok(Source::EmptyBox));
    let source = substitute.unwrap_or_else(|| {
        found.unwrap_or_else(|error| failure(counter, error, !options.is_empty(), hardware))
    });
    let is_of_core = |event: &Event| matches!(event.reach, EventScope::Core(_));
    (source, counted.is_some_and(|method| method.events().any(is_of_core)))
}

fn with_options(event: &str, options: &[String]) -> String {
    options.iter().fold(event.to_owned(), |text, option| format!("{text}:{option}"))
}

fn hardware_event(
    counter: &Counter,
    options: &[String],
    hardware: &Hardware,
) -> Result<Source, EventError> {
    let name = counter.event.as_str();
    let tables: Vec<&str> = hardware.kinds.iter().map(|kind| kind.table.name.as_str()).collect();
    // Each candidate for one uncore box comes with the same event in all boxes of that kind.
    let candidates: Vec<(String, Option<String>)> = match names::box_of(counter) {
        Some(UncoreBox { kind, number }) => {
            let in_unit = |(pmu, event): (&str, String)| {
                let event = with_options(&event, options);
                let own = number.map_or(pmu.into(), |number| format!("{pmu}_{number}"));
                (format!("{own}/{event}/"), Some(format!("{pmu}/{event}/")))
            };
            names::in_pmus(kind, name).into_iter().map(in_unit).collect()
        }
        None if name.eq_ignore_ascii_case(GENERIC_EVENT) => {
            vec![(format!("cpu/{}/", options.join(",")), None)]
        }
        None => {
            let spellings = names::spellings(name, &tables).into_iter();
            spellings.map(|event| (with_options(&event, options), None)).collect()
        }
    };
    let mut errors = Vec::new();
    for (event, in_all) in &candidates {
        match hardware.event_as_spelt(event) {
            Ok(_) => return Ok(Source::Event(event.clone())),
            Err(error) => errors.push(error),
        }
        if let Some(in_all) = in_all.as_ref().filter(|it| hardware.event_as_spelt(it).is_ok()) {
            // If there is only one box of a kind, the kernel's name for it has no number.
            let is_only = names::box_of(counter).is_some_and(|it| it.number == Some(0))
                && hardware.has_pmu(in_all.split('/').next().unwrap_or_default());
            return Ok(if is_only { Source::Event(in_all.clone()) } else { Source::EmptyBox });
        }
    }
    errors.sort_by_key(|error| match error {
        EventError::Absent(_) => 0,
        EventError::Invalid(_) => 1,
        EventError::Unknown { .. } => 2,
    });
    Err(errors.into_iter().next().unwrap_or(EventError::Unknown { suggestion: String::new() }))
}

/// Explains why an event did not resolve.
fn failure(counter: &Counter, error: EventError, has_options: bool, hardware: &Hardware) -> Source {
    let name = counter.event.as_str();
    let own: Vec<String> = names::known_names().collect();
    let is_likwids = own.iter().any(|known| known.eq_ignore_ascii_case(name));
    let is_uncore = names::box_of(counter).is_some();
    let is_misspelt = || {
        !is_likwids && !is_uncore && matches!(hardware.event(name), Err(EventError::Unknown { .. }))
    };
    match error {
        EventError::Absent(refusal) if !is_misspelt() => Source::Absent(refusal.to_string()),
        EventError::Invalid(problem) if has_options => Source::Unknown(problem),
        _ if is_likwids => Source::Absent("this machine has no counter for it".into()),
        _ if is_uncore => {
            Source::Unknown("eaves knows no such event in this machine's uncore box".into())
        }
        _ => {
            let listed = hardware.list().into_iter().map(|it| it.name.replace([':', '.'], "_"));
            let known: Vec<String> = listed.chain(own).collect();
            let nearest = eaves_text::nearest(name, known.iter().map(String::as_str));
            Source::Unknown(format!("eaves knows no event of this name here{nearest}"))
        }
    }
}
