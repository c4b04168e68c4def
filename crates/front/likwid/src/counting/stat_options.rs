//! Combines the `eaves stat` options in `EAVES_LIKWID_STAT` with those that LIKWID's flags imply.

use anyhow::{Context, anyhow};
use eaves_options::StatArgs;

/// Holds further options of `eaves stat`, for scripts whose command lines cannot be changed.
const VARIABLE: &str = "EAVES_LIKWID_STAT";

/// Options of `eaves stat`. They stay words until all are known, so that one parser finds every
/// conflict between the variable and the flags.
#[derive(Debug, Clone)]
pub struct StatOptions {
    pub words: Vec<String>,
    /// Whether some of the words came from the variable.
    pub has_variable: bool,
}

impl StatOptions {
    pub fn from_environment() -> anyhow::Result<Self> {
        let words = shlex::split(&std::env::var(VARIABLE).unwrap_or_default())
            .with_context(|| format!("{VARIABLE} ends inside a quotation"))?;
        Ok(Self { has_variable: !words.is_empty(), words })
    }

    pub fn add(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        self.words.extend(words.into_iter().map(Into::into));
    }

    /// Adds the option if it has a value.
    pub fn add_value(&mut self, option: &str, value: Option<&str>) {
        self.add(value.map(|value| format!("{option}={value}")));
    }

    pub fn parse(&self) -> anyhow::Result<StatArgs> {
        StatArgs::parse_words(&self.words).map_err(|error| {
            // The rest of the parser's message is the usage of a command that the user did not type.
            let message = error.to_string();
            let first = message.trim_start_matches("error: ").split("\n\n").next();
            let error = anyhow!("{}", first.unwrap_or_default().trim_end());
            if self.has_variable { error.context(format!("with {VARIABLE} set")) } else { error }
        })
    }
}
