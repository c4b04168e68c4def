//! Parses event strings, which are items of the form `EVENT:COUNTER[:OPTION]...` joined by commas.

use super::{CUSTOM, Counter, EventSet};

const MAX_COUNTERS: usize = 1024;
const MAX_EVENT_BYTES: usize = 500;

/// Why an event cannot be added to a set.
#[derive(Debug, thiserror::Error)]
pub enum CounterError {
    #[error("a set may have {MAX_COUNTERS} events at most")]
    TooMany,
    #[error("it is longer than {MAX_EVENT_BYTES} bytes")]
    TooLong,
    #[error("expected an event's name")]
    BadEvent,
    #[error("expected a counter, such as PMC0")]
    BadCounter,
    #[error("expected options such as :EDGEDETECT or :THRESHOLD=0x2")]
    BadOptions,
    #[error("{register} has an event already")]
    Taken { register: String },
}

impl EventSet {
    pub fn of_string(text: &str) -> anyhow::Result<Self> {
        let mut set = Self { name: CUSTOM.into(), ..Self::default() };
        for item in text.split(',').map(str::trim) {
            let shown: String = item.chars().take(80).collect();
            let (event, counter) = item.split_once(':').unwrap_or((item, ""));
            set.add_counter(event.trim(), counter.trim())
                .map_err(|problem| anyhow::anyhow!("in the event {shown:?}: {problem}"))?;
        }
        Ok(set)
    }

    /// Adds an event on a counter, whose name may be followed by options.
    pub fn add_counter(&mut self, event: &str, counter: &str) -> Result<(), CounterError> {
        let new = Counter { event: event.into(), counter: counter.into(), is_incidental: false };
        let is_word = |word: &str, others: &str| {
            !word.is_empty()
                && word.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let register = new.register();
        if self.counters.len() == MAX_COUNTERS {
            Err(CounterError::TooMany)
        } else if event.len() + counter.len() > MAX_EVENT_BYTES {
            Err(CounterError::TooLong)
        } else if !is_word(event, "_.-") {
            Err(CounterError::BadEvent)
        } else if !is_word(register, "_") || !is_counter(register) {
            Err(CounterError::BadCounter)
        } else if !counter.split(':').all(|option| is_word(option, "_=")) {
            Err(CounterError::BadOptions)
        } else if self.counters.iter().any(|old| old.register().eq_ignore_ascii_case(register)) {
            Err(CounterError::Taken { register: register.into() })
        } else {
            self.counters.push(new);
            Ok(())
        }
    }
}

/// Whether a name looks like a counter, so that an option in its position is rejected.
fn is_counter(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_numbered = name.contains(|c: char| c.is_ascii_digit()) && !name.starts_with("MATCH");
    name.starts_with(char::is_alphabetic)
        && (is_numbered || name.ends_with("FIX") || name.ends_with("PERF"))
}
