//! From a set's events to what eaves counts, and from eaves's figures back to the events.

use eaves_count::{Group, Quantity};
use eaves_formula::Formula;
use eaves_pmu::{Event, EventError, Hardware, Kernel, Probe, Reach};

use super::{Counter, EventSet, names};

/// Its code is in its options, `CONFIG` and `UMASK`.
const GENERIC_EVENT: &str = "GENERIC_EVENT";

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// A hardware event in eaves's form, which is also its figure's name.
    Event(String),
    /// A formula over the names of eaves's quantities.
    Quantities(Formula<String>),
    /// A box that the machine lacks, or whose count an earlier box has. It adds nothing to a sum.
    NoUnit,
    /// The event is known, and cannot be counted here for this reason.
    Absent(String),
    /// What is wrong with its name or options.
    Unknown(String),
}

#[derive(Debug, Clone)]
pub struct Translation {
    /// One for each counter of the set.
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
            Self::NoUnit => Some(0.0),
            Self::Absent(_) | Self::Unknown(_) => None,
        }
    }
}

impl Translation {
    /// Each counter's value, from eaves's figures by name.
    pub fn counts(&self, figure: impl Fn(&str) -> Option<f64>) -> Vec<Option<f64>> {
        self.sources.iter().map(|source| source.count(&figure)).collect()
    }

    /// The text of a group for `eaves stat -g`.
    pub fn group_file(&self) -> String {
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

    pub fn group(&self, name: &str) -> anyhow::Result<Group> {
        Ok(Group::parse(name, None, self.group_file().as_bytes())?)
    }
}

impl EventSet {
    /// For this machine, and what its kernel lets this user count.
    pub fn translate(&self, hardware: &Hardware) -> Translation {
        self.translate_for(hardware, &Kernel { hardware, machine_wide: false })
    }

    pub fn translate_for(&self, hardware: &Hardware, kernel: &dyn Probe) -> Translation {
        let (mut sources, mut counts_events) = (Vec::new(), false);
        for (index, counter) in self.counters.iter().enumerate() {
            let (mut source, is_counted) = source_of(counter, hardware, kernel);
            let is_twin = |(other, earlier): (&Counter, &Source)| {
                let units = names::unit_of(counter).zip(names::unit_of(other));
                *earlier == source && units.is_some_and(|(own, other)| own != other)
            };
            if matches!(source, Source::Quantities(_))
                && self.counters[..index].iter().zip(&sources).any(is_twin)
            {
                source = Source::NoUnit;
            }
            counts_events |= is_counted && counter.register().to_uppercase().starts_with("PMC");
            sources.push(source);
        }
        // Instrumentation would cost the user the hardware events that the set asks for.
        let needed = self.counters.iter().zip(&sources).filter(|(counter, source)| {
            !counts_events && !counter.is_incidental && matches!(source, Source::Quantities(_))
        });
        let needs = needed.flat_map(|(_, source)| source.figures()).map(String::from).collect();
        Translation { sources, needs }
    }
}

/// With whether it is an event of the cores that the kernel would count.
fn source_of(counter: &Counter, hardware: &Hardware, kernel: &dyn Probe) -> (Source, bool) {
    let options = match names::options(counter) {
        Ok(options) => options,
        Err(problem) => return (Source::Unknown(problem), false),
    };
    let name = counter.event.as_str();
    let quantities = |text: Option<&str>| {
        let formula =
            Formula::parse(text?, |word| Ok::<_, std::convert::Infallible>(word.to_owned())).ok();
        formula.filter(|_| options.is_empty()).map(Source::Quantities)
    };
    let own_quantity = Quantity::named(name).map(|quantity| quantity.name);
    if let Some(same) = quantities(names::entry(name, "=").or(own_quantity)) {
        return (same, false);
    } else if let Some(why) = names::entry(name, "-") {
        return (Source::Absent(why.into()), false);
    }
    let found = hardware_event(counter, &options, hardware);
    let method = match &found {
        Ok(Source::Event(event)) => hardware.event_as_spelt(event).ok(),
        _ => None,
    };
    let counted = method.filter(|it| it.events().all(|event| kernel.refusal(event).is_none()));
    let stand_in = quantities(names::entry(name, "~"))
        .filter(|_| counted.is_none() && found != Ok(Source::NoUnit));
    let source = stand_in.unwrap_or_else(|| {
        found.unwrap_or_else(|error| failure(counter, error, !options.is_empty(), hardware))
    });
    let is_of_core = |event: &Event| matches!(event.reach, Reach::Core(_));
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
    // Each with the same event in all units of its kind.
    let candidates: Vec<(String, Option<String>)> = match names::unit_of(counter) {
        Some((kind, number)) => {
            let in_unit = |(pmu, event): (&str, String)| {
                let event = with_options(&event, options);
                let own = number.map_or(pmu.into(), |number| format!("{pmu}_{number}"));
                (format!("{own}/{event}/"), Some(format!("{pmu}/{event}/")))
            };
            names::in_units(&kind, name).into_iter().map(in_unit).collect()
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
            // The kernel gives the only unit of a kind no number.
            let is_only = names::unit_of(counter).is_some_and(|(_, number)| number == Some(0))
                && hardware.has_pmu(in_all.split('/').next().unwrap_or_default());
            return Ok(if is_only { Source::Event(in_all.clone()) } else { Source::NoUnit });
        }
    }
    errors.sort_by_key(|error| match error {
        EventError::Absent(_) => 0,
        EventError::Invalid(_) => 1,
        EventError::Unknown { .. } => 2,
    });
    Err(errors.into_iter().next().unwrap_or(EventError::Unknown { suggestion: String::new() }))
}

fn failure(counter: &Counter, error: EventError, has_options: bool, hardware: &Hardware) -> Source {
    let name = counter.event.as_str();
    let own: Vec<String> = names::known_names().collect();
    let is_likwids = own.iter().any(|known| known.eq_ignore_ascii_case(name));
    let is_of_unit = names::unit_of(counter).is_some();
    let is_misspelt = || {
        !is_likwids
            && !is_of_unit
            && matches!(hardware.event(name), Err(EventError::Unknown { .. }))
    };
    match error {
        EventError::Absent(refusal) if !is_misspelt() => {
            Source::Absent(format!("{}\n  fix: {}", refusal.cause, refusal.remedy))
        }
        EventError::Invalid(problem) if has_options => Source::Unknown(problem),
        _ if is_likwids => Source::Absent("this machine has no counter for it".into()),
        _ if is_of_unit => Source::Unknown("eaves knows no such event in this unit here".into()),
        _ => {
            let listed = hardware.list().into_iter().map(|it| it.name.replace([':', '.'], "_"));
            let known: Vec<String> = listed.chain(own).collect();
            let nearest = eaves_text::nearest(name, known.iter().map(String::as_str));
            Source::Unknown(format!("eaves knows no event of this name here{nearest}"))
        }
    }
}
