//! Maps LIKWID's names for events, uncore counters and options to the names that eaves uses.

use eaves_count::QUANTITIES;
use eaves_text::ValueError;

use super::Counter;

/// For each kind of uncore box, the kernel's PMUs and the prefix of their events in libpfm4.
const BOXES: [(&str, &[(&str, &str)]); 7] = [
    ("MBOX", &[("uncore_imc", "UNC_M_")]),
    ("CBOX", &[("uncore_cbox", "UNC_C_"), ("uncore_cha", "UNC_C_")]),
    ("BBOX", &[("uncore_ha", "UNC_H_")]),
    ("SBOX", &[("uncore_qpi", "UNC_Q_"), ("uncore_upi", "UNC_UPI_")]),
    ("QBOX", &[("uncore_qpi", "UNC_Q_"), ("uncore_upi", "UNC_UPI_")]),
    ("WBOX", &[("uncore_pcu", "UNC_P_")]),
    ("M2M", &[("uncore_m2m", "UNC_M2_")]),
];

/// LIKWID's options that need no value, with the modifier that each becomes.
const SWITCHES: [(&str, &str); 7] = [
    ("EDGEDETECT", "edge"),
    ("EDGE", "edge"),
    ("INVERT", "inv"),
    ("KERNEL", "uk"),
    ("ANYTHREAD", "any=1"),
    ("IN_TRANSACTION", "in_tx=1"),
    ("IN_TRANSACTION_ABORTED", "in_tx_cp=1"),
];
/// LIKWID's options that take a value, with the term that gets the value.
const TERMS: [(&str, &str); 7] = [
    ("THRESHOLD", "cmask"),
    ("STATE", "filter_state"),
    ("OPCODE", "filter_opc"),
    ("NID", "filter_nid"),
    ("TID", "tid_en=1:filter_tid"),
    ("CONFIG", "event"),
    ("UMASK", "umask"),
];

/// What a line of `names.txt` says about its event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Relation {
    /// The event equals a formula over quantities.
    Equals,
    /// A formula over quantities can substitute for the event where it cannot be counted.
    Approximates,
    /// The event cannot be counted, for the reason that follows.
    Unsupported,
    /// The event has another name in the tables with these comma-separated prefixes, or in all for `*`.
    Alias(&'static str),
}

/// A line of `names.txt`.
struct Entry {
    event: &'static str,
    relation: Relation,
    value: &'static str,
}

/// The uncore box that a counter belongs to.
#[derive(Debug, PartialEq)]
pub struct UncoreBox {
    /// LIKWID's name for the kind of box, such as `MBOX`.
    pub kind: &'static str,
    pub number: Option<u32>,
}

fn entries() -> impl Iterator<Item = Entry> {
    include_str!("names.txt").lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (event, rest) = line.split_once(' ')?;
        let (relation, value) = rest.trim_start().split_once(' ')?;
        let relation = match relation {
            "=" => Relation::Equals,
            "~" => Relation::Approximates,
            "-" => Relation::Unsupported,
            tables => Relation::Alias(tables),
        };
        Some(Entry { event, relation, value: value.trim() })
    })
}

fn entries_of(event: &str) -> impl Iterator<Item = Entry> {
    entries().filter(move |entry| entry.event.eq_ignore_ascii_case(event))
}

/// The event names that no vendor's catalogue has: LIKWID's own, and eaves's quantities. Names may
/// repeat.
pub fn known_names() -> impl Iterator<Item = String> {
    let quantities = QUANTITIES.iter().map(|quantity| quantity.name.to_uppercase());
    entries().map(|entry| entry.event.to_owned()).chain(quantities)
}

/// The formula or reason that `names.txt` gives for an event under this relation.
pub fn lookup(event: &str, relation: Relation) -> Option<&'static str> {
    entries_of(event).find(|entry| entry.relation == relation).map(|entry| entry.value)
}

/// The names that the event may have in these tables, the most likely first.
pub fn spellings(event: &str, tables: &[&str]) -> Vec<String> {
    let has_table = |prefix| tables.iter().any(|table| table.starts_with(prefix));
    let applies = |entry: &Entry| matches!(entry.relation, Relation::Alias(prefixes) if prefixes == "*" || prefixes.split(',').any(has_table));
    entries_of(event)
        .filter(applies)
        .map(|entry| entry.value)
        .chain([event])
        .map(String::from)
        .collect()
}

/// The box of a counter such as `MBOX3C0`, or `None` for a core's counter.
pub fn box_of(counter: &Counter) -> Option<UncoreBox> {
    let register = counter.register().to_uppercase();
    let kind =
        BOXES.iter().map(|(kind, _)| *kind).chain(["MDEV"]).find(|it| register.starts_with(it))?;
    let rest = &register[kind.len()..];
    let digits = rest.find(|c: char| !c.is_ascii_digit());
    // In `WBOX0`, the number is that of the counter and not of the box.
    Some(UncoreBox { kind, number: digits.and_then(|end| rest[..end].parse().ok()) })
}

/// The PMUs that may implement a kind of box, each with the event's name there.
pub fn in_pmus(kind: &str, event: &str) -> Vec<(&'static str, String)> {
    let event = event.to_uppercase();
    let event = match event.split_once('_') {
        Some((first, "CLOCKTICKS")) if first == "DRAM" || first == kind => "CLOCKTICKS",
        _ if event == "LLC_VICTIMS_M" => "LLC_VICTIMS_M_STATE",
        _ => &event,
    };
    let units = BOXES.iter().filter(|(known, _)| *known == kind).flat_map(|(_, units)| *units);
    let spelt = |&(pmu, prefix): &(&'static str, &str)| {
        let states = event.strip_suffix("_STATE").and_then(|rest| rest.rsplit_once('_'));
        let other = states.map(|(name, state)| format!("{prefix}{name}_STATE_{state}"));
        [Some(format!("{prefix}{event}")), other].into_iter().flatten().map(move |name| (pmu, name))
    };
    units.flat_map(spelt).collect()
}

/// Converts a counter's options to eaves's syntax. LIKWID reads every value as hexadecimal.
pub fn options(counter: &Counter) -> Result<Vec<String>, ValueError> {
    let (mut terms, mut offcore) = (Vec::new(), None);
    for option in counter.counter.split(':').skip(1).map(str::to_uppercase) {
        let (name, digits) = option.split_once('=').unwrap_or((&option, ""));
        let value = || {
            u64::from_str_radix(digits.trim_start_matches("0X"), 16).map_err(|_| {
                ValueError::new(format!("{name} needs a hexadecimal value, as in {name}=0x2"))
            })
        };
        let among = |all: [(&str, &'static str); 7]| {
            all.into_iter().find_map(|(option, term)| (option == name).then_some(term))
        };
        match (among(SWITCHES), among(TERMS), name) {
            (Some(term), ..) if digits.is_empty() || value()? != 0 => terms.push(term.into()),
            (Some(_), ..) => {}
            (_, Some(term), _) => terms.push(format!("{term}={:#x}", value()?)),
            (.., "MATCH0" | "MATCH1") if counter.event.to_uppercase().starts_with("OFFCORE") => {
                let shift = if name == "MATCH0" { 0 } else { 16 };
                let bits = value()?
                    .checked_mul(1 << shift)
                    .ok_or_else(|| ValueError::new("MATCH1 is too large"))?;
                *offcore.get_or_insert(0) |= bits;
            }
            _ => return Err(ValueError::new(format!("the option {name} is not supported"))),
        }
    }
    terms.extend(offcore.map(|mask| format!("offcore_rsp={mask:#x}")));
    Ok(terms)
}
