//! Event strings: `EVENT:COUNTER[:OPTION]...`, joined by commas.

use super::{CUSTOM, Counter, EventSet};

const MAX_COUNTERS: usize = 1024;
const MAX_EVENT_BYTES: usize = 500;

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

    /// `counter` may have options.
    pub fn add_counter(&mut self, event: &str, counter: &str) -> Result<(), String> {
        let new = Counter { event: event.into(), counter: counter.into(), is_incidental: false };
        let is_word = |word: &str, others: &str| {
            !word.is_empty()
                && word.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let register = new.register();
        match () {
            () if self.counters.len() == MAX_COUNTERS => {
                Err(format!("a set may have {MAX_COUNTERS} events at most"))
            }
            () if event.len() + counter.len() > MAX_EVENT_BYTES => {
                Err(format!("it is longer than {MAX_EVENT_BYTES} bytes"))
            }
            () if !is_word(event, "_.-") => Err("expected an event's name".into()),
            () if !is_word(register, "_") || !is_counter(register) => {
                Err("expected a counter, such as PMC0".into())
            }
            () if !counter.split(':').all(|option| is_word(option, "_=")) => {
                Err("expected options such as :EDGEDETECT or :THRESHOLD=0x2".into())
            }
            () if self.counters.iter().any(|old| old.register().eq_ignore_ascii_case(register)) => {
                Err(format!("{register} has an event already"))
            }
            () => {
                self.counters.push(new);
                Ok(())
            }
        }
    }
}

/// An option in a counter's place must not pass for one.
fn is_counter(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_numbered = name.contains(|c: char| c.is_ascii_digit()) && !name.starts_with("MATCH");
    name.starts_with(char::is_alphabetic)
        && (is_numbered || name.ends_with("FIX") || name.ends_with("PERF"))
}
