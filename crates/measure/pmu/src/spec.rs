//! Parses an event as a user writes it: `NAME:MASK:option`, `rC7:option` or
//! `pmu/alias,term=1/option`.

pub const MAX_SPEC_BYTES: usize = 1000;

/// Alternative spellings of options, each with its term in sysfs.
const SYNONYMS: [(&str, &str); 10] = [
    ("e", "edge"),
    ("edge", "edge"),
    ("i", "inv"),
    ("inv", "inv"),
    ("invert", "inv"),
    ("c", "cmask"),
    ("cmask", "cmask"),
    ("threshold", "cmask"),
    ("thresh", "cmask"),
    ("offcore", "offcore_rsp"),
];

/// A syntax error in an event.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum SpecError {
    #[error("it is longer than {MAX_SPEC_BYTES} bytes")]
    TooLong,
    #[error("expected PMU/TERMS/, as in cpu/event=0xc0,umask=1/")]
    Slashes,
    #[error("it names no event")]
    NoEvent,
    #[error("a part of it is empty")]
    EmptyPart,
    #[error("{0:?} is not a name")]
    NotAName(String),
    #[error("{0:?} is not an option")]
    NotAnOption(String),
    #[error("{0:?} is not a number")]
    NotANumber(String),
    #[error("{0} needs a value, as in {0}=1")]
    MissingValue(String),
}

/// The privilege levels at which an event counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Modes {
    pub user: bool,
    pub kernel: bool,
}

/// A parsed event, before it is resolved for a machine.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    pub pmu: Option<String>,
    /// The event's name and its unit masks, joined by colons.
    pub name: Option<String>,
    /// The terms of the PMU's format, with their values.
    pub terms: Vec<(String, u64)>,
    /// The privilege levels, if the text gives them.
    pub modes: Option<Modes>,
}

/// Parses a decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.trim().to_ascii_lowercase() {
        hex if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).ok(),
        decimal => decimal.parse().ok(),
    }
}

/// Splits a list of events at the commas that are not between a PMU's slashes.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    list.split(move |letter| {
        is_inside ^= letter == '/';
        letter == ',' && !is_inside
    })
    .map(str::trim)
}

/// Checks the syntax of an event, which does not depend on the machine.
pub fn check_syntax(text: &str) -> Result<(), SpecError> {
    Spec::parse(text).map(drop)
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self, SpecError> {
        if text.len() > MAX_SPEC_BYTES {
            return Err(SpecError::TooLong);
        }
        let (mut spec, text) = (Self::default(), text.trim());
        match *text.split('/').collect::<Vec<_>>() {
            [pmu, inside, after] if !pmu.is_empty() => {
                spec.pmu = Some(pmu.trim().to_ascii_lowercase());
                inside.split([',', ':']).try_for_each(|word| spec.add(word))?;
                for word in after.split(':').filter(|word| !word.is_empty()) {
                    if !spec.add_option(word)? {
                        return Err(SpecError::NotAnOption(word.into()));
                    }
                }
            }
            [_] if text.split(':').next().is_some_and(|first| first.contains('=')) => {
                text.split([',', ':']).try_for_each(|word| spec.add(word))?;
            }
            [_] => {
                let mut words = text.split(':');
                spec.add_name(words.next().unwrap_or_default().trim())?;
                words.try_for_each(|word| spec.add(word))?;
            }
            _ => return Err(SpecError::Slashes),
        }
        match (&spec.name, spec.terms.is_empty()) {
            (None, true) => Err(SpecError::NoEvent),
            _ => Ok(spec),
        }
    }

    fn add(&mut self, word: &str) -> Result<(), SpecError> {
        if self.add_option(word)? { Ok(()) } else { self.add_name(word.trim()) }
    }

    fn add_name(&mut self, word: &str) -> Result<(), SpecError> {
        let raw = word.strip_prefix('r').map(|digits| digits.trim_start_matches("0x"));
        match (&mut self.name, raw.and_then(|digits| u64::from_str_radix(digits, 16).ok())) {
            _ if word.is_empty() => return Err(SpecError::EmptyPart),
            _ if !word.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) => {
                return Err(SpecError::NotAName(word.into()));
            }
            (None, Some(config)) => self.terms.push(("config".into(), config)),
            (None, None) => self.name = Some(word.into()),
            (Some(name), _) => *name = format!("{name}:{word}"),
        }
        Ok(())
    }

    /// Returns false if the word is not an option.
    fn add_option(&mut self, word: &str) -> Result<bool, SpecError> {
        let (key, value) = word.split_once('=').map_or((word, None), |(k, v)| (k, Some(v)));
        // One-letter options are case-sensitive, because `I` and `E` are unit masks for MESI
        // states.
        let key = match key.trim() {
            letter if letter.len() == 1 && value.is_none() => letter.to_owned(),
            key => key.to_ascii_lowercase(),
        };
        let modes = match key.as_str() {
            "u" | "user" => Some(Modes { user: true, kernel: false }),
            "k" | "kernel" => Some(Modes { user: false, kernel: true }),
            "uk" | "ku" => Some(Modes { user: true, kernel: true }),
            _ => None,
        };
        let synonym = SYNONYMS.iter().find(|(other, _)| *other == key).map(|&(_, term)| term);
        match (modes, synonym, value) {
            (Some(Modes { user, kernel }), _, None) => {
                let before = self.modes.unwrap_or_default();
                self.modes =
                    Some(Modes { user: before.user || user, kernel: before.kernel || kernel });
            }
            (_, Some(flag @ ("edge" | "inv")), None) => self.terms.push((flag.into(), 1)),
            (_, Some(_), None) => return Err(SpecError::MissingValue(key)),
            (_, _, Some(value)) => {
                let value = number(value).ok_or_else(|| SpecError::NotANumber(value.into()))?;
                self.terms.push((synonym.map_or(key, Into::into), value));
            }
            (None, None, None) => return Ok(false),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn terms(pairs: &[(&str, u64)]) -> Vec<(String, u64)> {
        pairs.iter().map(|&(term, value)| (term.into(), value)).collect()
    }

    #[test]
    fn every_form_is_parsed() {
        assert_eq!(
            Spec::parse(" L2_RQSTS:MISS:Edge:I:threshold=0x10:k:u "),
            Ok(Spec {
                pmu: None,
                name: Some("L2_RQSTS:MISS:I".into()),
                terms: terms(&[("edge", 1), ("cmask", 16)]),
                modes: Some(Modes { user: true, kernel: true }),
            })
        );
        assert_eq!(
            Spec::parse("CPU/event=0xB7, umask=1,inv/k"),
            Ok(Spec {
                pmu: Some("cpu".into()),
                name: None,
                terms: terms(&[("event", 0xb7), ("umask", 1), ("inv", 1)]),
                modes: Some(Modes { user: false, kernel: true }),
            })
        );
        assert_eq!(
            Spec::parse("r1c7:c=2").unwrap().terms,
            terms(&[("config", 0x1c7), ("cmask", 2)])
        );
        assert_eq!(Spec::parse("ref-cycles").unwrap().name.unwrap(), "ref-cycles");
        for text in ["", "a::b", "cpu/a", "cpu//", "/a/", "a:c", "a:c=x", "cpu/a/b", "a b"] {
            assert!(Spec::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_list_is_split_only_between_events() {
        let events: Vec<_> = split_list("cycles, cpu/event=1,umask=2/k,r8").collect();
        assert_eq!(events, ["cycles", "cpu/event=1,umask=2/k", "r8"]);
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn any_text_names_something_or_is_refused(text in "([:/,= é.]|r|0x|1|u|edge|cpu){0,8}") {
            if let Ok(spec) = Spec::parse(&text) {
                prop_assert!(spec.name.is_some() || !spec.terms.is_empty());
                prop_assert!(spec.name.is_none_or(|name| !name.contains(['/', ' ', '='])));
            }
        }

        #[test]
        fn a_term_keeps_its_value_in_either_base(value: u64) {
            for text in [format!("a:t={value}"), format!("p/t={value:#X}/"), format!("t={value:#x}")] {
                prop_assert_eq!(Spec::parse(&text).unwrap().terms, terms(&[("t", value)]));
            }
        }
    }
}
