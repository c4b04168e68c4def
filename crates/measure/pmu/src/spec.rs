//! An event as a user writes it: `NAME:MASK:option`, `rC7:option` or `pmu/alias,term=1/option`.

pub const MAX_SPEC_BYTES: usize = 1000;

/// Other spellings of the terms in sysfs.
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

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    pub pmu: Option<String>,
    /// With its masks, joined by colons.
    pub name: Option<String>,
    pub terms: Vec<(String, u64)>,
    /// Whether to count in user space, and in the kernel.
    pub modes: Option<(bool, bool)>,
}

/// Decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.trim().to_ascii_lowercase() {
        hex if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).ok(),
        decimal => decimal.parse().ok(),
    }
}

/// Splits at the commas that are not between a PMU's slashes.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    list.split(move |letter| {
        is_inside ^= letter == '/';
        letter == ',' && !is_inside
    })
    .map(str::trim)
}

/// Says what is wrong with an event's text, whatever the machine.
pub fn check_syntax(text: &str) -> Result<(), String> {
    Spec::parse(text).map(drop)
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_SPEC_BYTES {
            return Err(format!("it is longer than {MAX_SPEC_BYTES} bytes"));
        }
        let (mut spec, text) = (Self::default(), text.trim());
        match *text.split('/').collect::<Vec<_>>() {
            [pmu, inside, after] if !pmu.is_empty() => {
                spec.pmu = Some(pmu.trim().to_ascii_lowercase());
                inside.split([',', ':']).try_for_each(|word| spec.add(word))?;
                for word in after.split(':').filter(|word| !word.is_empty()) {
                    if !spec.add_option(word)? {
                        return Err(format!("{word:?} is not an option"));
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
            _ => return Err("expected PMU/TERMS/, as in cpu/event=0xc0,umask=1/".into()),
        }
        match (&spec.name, spec.terms.is_empty()) {
            (None, true) => Err("it names no event".into()),
            _ => Ok(spec),
        }
    }

    fn add(&mut self, word: &str) -> Result<(), String> {
        if self.add_option(word)? { Ok(()) } else { self.add_name(word.trim()) }
    }

    fn add_name(&mut self, word: &str) -> Result<(), String> {
        let raw = word.strip_prefix('r').map(|digits| digits.trim_start_matches("0x"));
        match (&mut self.name, raw.and_then(|digits| u64::from_str_radix(digits, 16).ok())) {
            _ if word.is_empty() => return Err("a part of it is empty".into()),
            _ if !word.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) => {
                return Err(format!("{word:?} is not a name"));
            }
            (None, Some(config)) => self.terms.push(("config".into(), config)),
            (None, None) => self.name = Some(word.into()),
            (Some(name), _) => *name = format!("{name}:{word}"),
        }
        Ok(())
    }

    /// False if the word is no option.
    fn add_option(&mut self, word: &str) -> Result<bool, String> {
        let (key, value) = word.split_once('=').map_or((word, None), |(k, v)| (k, Some(v)));
        // In capitals, `I` and `E` are masks of some events: the states of a cache line.
        let key = match key.trim() {
            letter if letter.len() == 1 && value.is_none() => letter.to_owned(),
            key => key.to_ascii_lowercase(),
        };
        let modes = match key.as_str() {
            "u" | "user" => Some((true, false)),
            "k" | "kernel" => Some((false, true)),
            "uk" | "ku" => Some((true, true)),
            _ => None,
        };
        let synonym = SYNONYMS.iter().find(|(other, _)| *other == key).map(|&(_, term)| term);
        match (modes, synonym, value) {
            (Some((user, kernel)), _, None) => {
                let before = self.modes.unwrap_or_default();
                self.modes = Some((before.0 || user, before.1 || kernel));
            }
            (_, Some(flag @ ("edge" | "inv")), None) => self.terms.push((flag.into(), 1)),
            (_, Some(_), None) => return Err(format!("{key} needs a value, as in {key}=1")),
            (_, _, Some(value)) => {
                let value = number(value).ok_or_else(|| format!("{value:?} is not a number"))?;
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
    fn every_form_is_taken_apart() {
        assert_eq!(
            Spec::parse(" L2_RQSTS:MISS:Edge:I:threshold=0x10:k:u "),
            Ok(Spec {
                pmu: None,
                name: Some("L2_RQSTS:MISS:I".into()),
                terms: terms(&[("edge", 1), ("cmask", 16)]),
                modes: Some((true, true)),
            })
        );
        assert_eq!(
            Spec::parse("CPU/event=0xB7, umask=1,inv/k"),
            Ok(Spec {
                pmu: Some("cpu".into()),
                name: None,
                terms: terms(&[("event", 0xb7), ("umask", 1), ("inv", 1)]),
                modes: Some((false, true)),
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
