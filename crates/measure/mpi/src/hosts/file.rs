//! Parses host files, as written for Open MPI (`a slots=4`), MPICH (`a:4`), LSF (`a 4`) and PBS (one
//! line for each slot).

use eaves_text::Mistake;

use super::pattern::{self, PatternError};
use crate::MAX_RANKS;

/// The limit on entries, before those that name the same host are joined.
const MAX_ENTRIES: usize = 1 << 20;

/// One mention of a host.
pub struct Entry {
    pub name: String,
    pub slots: Option<u32>,
}

/// `origin` names the text in messages.
pub fn entries(origin: &str, text: &str) -> Result<Vec<Entry>, Mistake> {
    let mistake = |word: &str, problem: &str| {
        Mistake::new(
            origin,
            text,
            word.as_ptr() as usize - text.as_ptr() as usize,
            problem.to_owned(),
        )
    };
    let mut entries: Vec<Entry> = Vec::new();
    for line in text.split('\n') {
        let mut words = words(line.split('#').next().unwrap_or_default()).into_iter().peekable();
        // A number on this line belongs to the entries from `latest` on.
        let (mut latest, mut has_slots) = (entries.len(), false);
        while let Some(word) = words.next() {
            let (has_host, mut is_maximum) = (latest < entries.len(), false);
            let number = match (word, words.peek()) {
                (":", _) if has_host => words.next().unwrap_or(word),
                (key, Some(&"=")) if has_host => {
                    let value = words.nth(1).unwrap_or(key);
                    match key.to_lowercase().replace('-', "_").as_str() {
                        "slots" | "cpu" | "count" => value,
                        "max_slots" if entries[latest].slots.is_none() => {
                            is_maximum = true;
                            value
                        }
                        "max_slots" => continue,
                        _ => return Err(mistake(key, &format!("expected slots=N, not {key}="))),
                    }
                }
                (digits, _) if has_host && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                    digits
                }
                (word, _) => {
                    let names =
                        pattern::expand(word).map_err(|error| mistake(word, &error.to_string()))?;
                    (latest, has_slots) = (entries.len(), false);
                    entries.extend(names.into_iter().map(|name| Entry { name, slots: None }));
                    if entries.len() > MAX_ENTRIES {
                        return Err(mistake(word, &PatternError::TooManyHosts.to_string()));
                    }
                    continue;
                }
            };
            let slots = number.parse().ok().filter(|slots| (1..=MAX_RANKS).contains(slots));
            let slots = slots.ok_or_else(|| {
                mistake(number, &format!("expected a number of slots, from 1 to {MAX_RANKS}"))
            })?;
            if std::mem::replace(&mut has_slots, !is_maximum) {
                return Err(mistake(number, "this host has a number of slots already"));
            }
            entries[latest..].iter_mut().for_each(|entry| entry.slots = Some(slots));
        }
    }
    if entries.is_empty() { Err(mistake(text, "it names no host")) } else { Ok(entries) }
}

/// `:` and `=` are words of their own. Blanks separate words, and so do commas outside brackets.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut start, mut in_brackets) = (Vec::new(), 0, false);
    for (index, letter) in line.char_indices() {
        in_brackets = letter == '[' || in_brackets && letter != ']';
        let is_sign = letter == ':' || letter == '=';
        if is_sign || letter.is_whitespace() || letter == ',' && !in_brackets {
            words.push(&line[start..index]);
            start = index + letter.len_utf8();
            words.extend(is_sign.then(|| &line[index..start]));
        }
    }
    words.push(&line[start..]);
    words.retain(|word| !word.is_empty());
    words
}
