//! What LIKWID's names for events, counters and options stand for.

use eaves_count::QUANTITIES;

use super::Counter;

/// The kernel's PMUs for a kind of box, and what their events' names begin with in libpfm4.
const BOXES: [(&str, &[(&str, &str)]); 7] = [
    ("MBOX", &[("uncore_imc", "UNC_M_")]),
    ("CBOX", &[("uncore_cbox", "UNC_C_"), ("uncore_cha", "UNC_C_")]),
    ("BBOX", &[("uncore_ha", "UNC_H_")]),
    ("SBOX", &[("uncore_qpi", "UNC_Q_"), ("uncore_upi", "UNC_UPI_")]),
    ("QBOX", &[("uncore_qpi", "UNC_Q_"), ("uncore_upi", "UNC_UPI_")]),
    ("WBOX", &[("uncore_pcu", "UNC_P_")]),
    ("M2M", &[("uncore_m2m", "UNC_M2_")]),
];

const SWITCHES: [(&str, &str); 7] = [
    ("EDGEDETECT", "edge"),
    ("EDGE", "edge"),
    ("INVERT", "inv"),
    ("KERNEL", "uk"),
    ("ANYTHREAD", "any=1"),
    ("IN_TRANSACTION", "in_tx=1"),
    ("IN_TRANSACTION_ABORTED", "in_tx_cp=1"),
];
const TERMS: [(&str, &str); 7] = [
    ("THRESHOLD", "cmask"),
    ("STATE", "filter_state"),
    ("OPCODE", "filter_opc"),
    ("NID", "filter_nid"),
    ("TID", "tid_en=1:filter_tid"),
    ("CONFIG", "event"),
    ("UMASK", "umask"),
];

/// The lines of `names.txt`.
fn lines() -> impl Iterator<Item = [&'static str; 3]> {
    include_str!("names.txt").lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (name, rest) = line.split_once(' ')?;
        let (how, what) = rest.trim_start().split_once(' ')?;
        Some([name, how, what.trim()])
    })
}

/// Those that no catalogue has: LIKWID's own, and eaves's quantities. With repeats.
pub fn known_names() -> impl Iterator<Item = String> {
    let quantities = QUANTITIES.iter().map(|quantity| quantity.name.to_uppercase());
    lines().map(|[name, ..]| name.to_owned()).chain(quantities)
}

/// What `names.txt` says of an event under `how`.
pub fn entry(event: &str, how: &str) -> Option<&'static str> {
    lines().find(|line| line[0].eq_ignore_ascii_case(event) && line[1] == how).map(|line| line[2])
}

/// What the event may be called in eaves, the likeliest first.
pub fn spellings(event: &str, tables: &[&str]) -> Vec<String> {
    let applies = |how: &str| {
        let is_here = |start| tables.iter().any(|table| table.starts_with(start));
        how == "*" || how.split(',').any(is_here)
    };
    let own = lines().filter(|[name, how, _]| name.eq_ignore_ascii_case(event) && applies(how));
    own.map(|[.., what]| what).chain([event]).map(String::from).collect()
}

/// The kind of shared unit that a counter such as `MBOX3C0` belongs to, and which one it is.
pub fn unit_of(counter: &Counter) -> Option<(String, Option<u32>)> {
    let register = counter.register().to_uppercase();
    let kind =
        BOXES.iter().map(|(kind, _)| *kind).chain(["MDEV"]).find(|it| register.starts_with(it))?;
    let rest = &register[kind.len()..];
    let digits = rest.find(|c: char| !c.is_ascii_digit());
    // In `WBOX0`, the number is the counter's.
    Some((kind.into(), digits.and_then(|end| rest[..end].parse().ok())))
}

/// The PMUs that a kind of unit may be, each with the event's name there.
pub fn in_units(kind: &str, event: &str) -> Vec<(&'static str, String)> {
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

/// A counter's options in eaves's form. LIKWID reads every value as hexadecimal.
pub fn options(counter: &Counter) -> Result<Vec<String>, String> {
    let (mut terms, mut offcore) = (Vec::new(), None);
    for option in counter.counter.split(':').skip(1).map(str::to_uppercase) {
        let (name, digits) = option.split_once('=').unwrap_or((&option, ""));
        let value = || {
            u64::from_str_radix(digits.trim_start_matches("0X"), 16)
                .map_err(|_| format!("{name} needs a hexadecimal value, as in {name}=0x2"))
        };
        let among =
            |all: [(&str, &'static str); 7]| all.iter().find(|it| it.0 == name).map(|it| it.1);
        match (among(SWITCHES), among(TERMS), name) {
            (Some(term), ..) if digits.is_empty() || value()? != 0 => terms.push(term.into()),
            (Some(_), ..) => {}
            (_, Some(term), _) => terms.push(format!("{term}={:#x}", value()?)),
            (.., "MATCH0" | "MATCH1") if counter.event.to_uppercase().starts_with("OFFCORE") => {
                let shift = if name == "MATCH0" { 0 } else { 16 };
                let bits = value()?.checked_mul(1 << shift).ok_or("MATCH1 is too large")?;
                *offcore.get_or_insert(0) |= bits;
            }
            _ => return Err(format!("the option {name} is not supported")),
        }
    }
    terms.extend(offcore.map(|mask| format!("offcore_rsp={mask:#x}")));
    Ok(terms)
}
