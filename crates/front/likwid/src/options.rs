//! Parses options as LIKWID does: each is a word with one dash or two, and its value is the next
//! word.

use std::ffi::OsString;

use anyhow::{Context, bail};

#[derive(Debug, Clone, Copy)]
pub struct Flag {
    /// The flag's names without dashes. A command may ask for it by any of them.
    pub names: &'static [&'static str],
    kind: Kind,
    help: &'static str,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Switch,
    /// It takes a value, which the help shows as this placeholder.
    Value(&'static str),
    Unsupported,
}

/// The flags that every command has.
pub(crate) const COMMON: [Flag; 3] = [
    Flag::switch(&["h", "help"], "Print this help"),
    Flag::switch(&["v", "version"], "Print the version"),
    Flag::value(&["V", "verbose"], "<level>", "Above 0, show the equivalent options of eaves"),
];

impl Flag {
    pub const fn switch(names: &'static [&'static str], help: &'static str) -> Self {
        Self { names, kind: Kind::Switch, help }
    }

    pub const fn value(
        names: &'static [&'static str],
        placeholder: &'static str,
        help: &'static str,
    ) -> Self {
        Self { names, kind: Kind::Value(placeholder), help }
    }

    /// A LIKWID flag that eaves does not support. `why` completes "-X is not supported: ".
    pub const fn refused(names: &'static [&'static str], why: &'static str) -> Self {
        Self { names, kind: Kind::Unsupported, help: why }
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.names.contains(&name)
    }

    pub(crate) fn help_line(&self) -> String {
        let dashed = |name: &&str| format!("{}{name}", if name.len() > 3 { "--" } else { "-" });
        let names = self.names.iter().map(dashed).collect::<Vec<_>>().join(", ");
        let (names, prefix) = match self.kind {
            Kind::Switch => (names, ""),
            Kind::Value(placeholder) => (format!("{names} {placeholder}"), ""),
            Kind::Unsupported => (names, "Not supported: "),
        };
        format!("{names:<27} {prefix}{}\n", self.help)
    }
}

/// What a command accepts.
pub struct Syntax {
    pub flags: &'static [Flag],
    /// Whether a program and its arguments may follow the options.
    pub takes_program: bool,
    /// Whether a value may follow its flag directly, as in `-tcopy`.
    pub allows_attached_values: bool,
}

impl Syntax {
    /// Splits a word such as `-tcopy` into the flag and its value.
    fn split_attached<'a>(&self, word: &'a str) -> Option<(&'a str, Option<&'a str>)> {
        let (typed, value) = word.split_at_checked(2).filter(|(_, value)| !value.is_empty())?;
        let flag = self.flags.iter().find(|flag| flag.is(&typed[1..]))?;
        (self.allows_attached_values && matches!(flag.kind, Kind::Value(_)))
            .then_some((typed, Some(value)))
    }
}

pub enum Parsed {
    Help,
    Version,
    Run(Options),
}

#[derive(Debug, Default)]
pub struct Options {
    /// The flags and their values, in the order typed. A switch has an empty value.
    given: Vec<(Flag, String)>,
    /// The program and its arguments, exactly as given.
    pub program: Vec<OsString>,
    is_verbose: bool,
}

impl Options {
    pub fn parse(syntax: &Syntax, words: &[OsString]) -> anyhow::Result<Parsed> {
        let mut options = Self::default();
        let mut words = words.iter().peekable();
        while let Some(word) = words.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
            let word = text(word)?;
            if word == "--" {
                break;
            }
            let (typed, attached) =
                word.split_once('=').map_or((word, None), |(typed, value)| (typed, Some(value)));
            let (typed, attached) = syntax.split_attached(word).unwrap_or((typed, attached));
            let name = typed.strip_prefix("--").unwrap_or(&typed[1..]);
            let own = syntax.flags.iter().find(|flag| flag.is(name));
            let Some(&flag) = own.or(COMMON.iter().find(|flag| flag.is(name))) else {
                bail!("Invalid commandline option {typed}; -h lists the options");
            };
            let value = match (flag.kind, attached) {
                (Kind::Unsupported, _) => bail!("{typed} is not supported: {}", flag.help),
                (Kind::Switch, Some(_)) => bail!("{typed} takes no value"),
                (Kind::Switch, None) => "",
                (Kind::Value(_), Some(value)) => value,
                (Kind::Value(placeholder), None) => text(words.next().with_context(|| {
                    format!("Option requires an argument: {typed} {placeholder}")
                })?)?,
            };
            match (own, flag.names[0], value) {
                (Some(_), ..) => options.given.push((flag, value.to_owned())),
                (None, "h", _) => return Ok(Parsed::Help),
                (None, "v", _) => return Ok(Parsed::Version),
                (None, _, "0" | "1" | "2" | "3") => options.is_verbose = value != "0",
                (None, ..) => bail!("{typed} takes a level from 0 to 3, not {value:?}"),
            }
        }
        options.program = words.cloned().collect();
        if let Some(stray) = options.program.first().filter(|_| !syntax.takes_program) {
            bail!("{stray:?} is not an option, and this command runs no program");
        }
        Ok(Parsed::Run(options))
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.program.is_empty()
    }

    pub fn is_verbose(&self) -> bool {
        self.is_verbose
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// The flag's last value.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        let given = self.given.iter().filter(|(flag, _)| flag.is(name));
        given.map(|(_, value)| value.as_str()).collect()
    }

    /// The first name and the value of every flag, in the order typed.
    pub fn in_order(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.given.iter().map(|(flag, value)| (flag.names[0], value.as_str()))
    }

    /// Parses the flag's last value with `read`. An error names the flag.
    pub fn parsed<T, E: std::fmt::Display>(
        &self,
        name: &str,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> anyhow::Result<Option<T>> {
        let read = |value| read(value).map_err(|why| anyhow::anyhow!("-{name} {value}: {why}"));
        self.value(name).map(read).transpose()
    }

    /// Parses a time with a unit, and returns it in seconds.
    pub fn seconds(&self, name: &str) -> anyhow::Result<Option<f64>> {
        self.parsed(name, |value| eaves_text::units::parse(value, "s"))
    }

    /// Fails if any of `names` was given. `when` completes "-X has no effect ".
    pub fn refuse(&self, names: &[&str], when: &str) -> anyhow::Result<()> {
        match names.iter().find(|name| self.has(name)) {
            Some(name) => bail!("-{name} has no effect {when}"),
            None => Ok(()),
        }
    }
}

fn text(word: &OsString) -> anyhow::Result<&str> {
    word.to_str().with_context(|| format!("{word:?} is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SYNTAX: Syntax = Syntax {
        flags: &[
            Flag::value(&["g", "group"], "<name>", ""),
            Flag::switch(&["m", "marker"], ""),
            Flag::refused(&["G", "gpus"], "no GPUs"),
        ],
        takes_program: true,
        allows_attached_values: false,
    };

    fn parse(words: &[&str]) -> anyhow::Result<Options> {
        match Options::parse(&SYNTAX, &words.iter().map(OsString::from).collect::<Vec<_>>())? {
            Parsed::Run(options) => Ok(options),
            _ => bail!("help or version"),
        }
    }

    #[test]
    fn options_end_at_the_program_whose_words_stay_whole() {
        let options = parse(&["-g", "A", "-marker", "--group=B=1", "sh", "-g", "a b"]).unwrap();
        assert_eq!((options.values("g"), options.has("m")), (vec!["A", "B=1"], true));
        assert_eq!(options.program, ["sh", "-g", "a b"]);
        assert_eq!(parse(&["--", "-m"]).unwrap().program, ["-m"]);
    }

    #[test]
    fn only_bench_takes_a_value_in_the_flags_word() {
        let bench = Syntax { allows_attached_values: true, ..SYNTAX };
        assert_eq!(bench.split_attached("-gA=1"), Some(("-g", Some("A=1"))));
        assert!(parse(&["-gA"]).is_err());
    }

    #[test]
    fn a_refusal_names_the_flag() {
        let said = |words: &[&str]| parse(words).unwrap_err().to_string();
        assert_eq!(said(&["--gpus"]), "--gpus is not supported: no GPUs");
        assert!(said(&["-x"]).contains("option -x") && said(&["-g"]).contains("-g <name>"));
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn the_program_is_always_the_end_of_the_words(
            words in prop::collection::vec("-{0,3}(g|m|V|é|)=?[1é]?", 0..6),
        ) {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            if let Ok(options) = parse(&words) {
                prop_assert_eq!(&options.program[..], &words[words.len() - options.program.len()..]);
            }
        }
    }
}
