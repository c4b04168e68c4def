//! Host files, as Open MPI (`a slots=4`), MPICH (`a:4`), LSF (`a 4`) and PBS (a line a slot) write them.

use super::list;
use crate::MAX_RANKS;

/// Entries with repeats, before those of one host are joined.
const MAX_ENTRIES: usize = 1 << 20;

/// A byte offset, and what is wrong there.
type Problem = (usize, String);

/// Each host's name and slots.
pub fn entries(text: &str) -> Result<Vec<(String, Option<u32>)>, Problem> {
    let mut entries: Vec<(String, Option<u32>)> = Vec::new();
    for line in text.split('\n') {
        let offset = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
        let mut words = words(line.split('#').next().unwrap_or_default()).into_iter().peekable();
        // The entries that a number on this line would belong to.
        let (mut latest, mut has_slots) = (entries.len(), false);
        while let Some(word) = words.next() {
            let (has_host, mut is_most) = (latest < entries.len(), false);
            let number = match (word, words.peek()) {
                (":", _) if has_host => words.next().unwrap_or(word),
                (key, Some(&"=")) if has_host => {
                    let value = words.nth(1).unwrap_or(key);
                    match key.to_lowercase().replace('-', "_").as_str() {
                        "slots" | "cpu" | "count" => value,
                        "max_slots" if entries[latest].1.is_none() => {
                            is_most = true;
                            value
                        }
                        "max_slots" => continue,
                        _ => return Err((offset(key), format!("expected slots=N, not {key}="))),
                    }
                }
                (digits, _) if has_host && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                    digits
                }
                (pattern, _) => {
                    let names =
                        list::expand(pattern).map_err(|problem| (offset(pattern), problem))?;
                    (latest, has_slots) = (entries.len(), false);
                    entries.extend(names.into_iter().map(|name| (name, None)));
                    if entries.len() > MAX_ENTRIES {
                        return Err((offset(pattern), list::too_many()));
                    }
                    continue;
                }
            };
            let slots = number.parse().ok().filter(|slots| (1..=MAX_RANKS).contains(slots));
            let slots = slots.ok_or_else(|| {
                (offset(number), format!("expected a number of slots, from 1 to {MAX_RANKS}"))
            })?;
            if std::mem::replace(&mut has_slots, !is_most) {
                return Err((offset(number), "this host has a number of slots already".into()));
            }
            entries[latest..].iter_mut().for_each(|entry| entry.1 = Some(slots));
        }
    }
    if entries.is_empty() { Err((0, "it names no host".into())) } else { Ok(entries) }
}

/// `:` and `=` are words of their own. Blanks part words, and so do commas outside brackets.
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
