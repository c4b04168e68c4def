//! Writes a command line that a shell splits into the same words again.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::printable::is_unprintable;

/// A word with unprintable characters or invalid UTF-8 gets the `$'…'` quotes of bash and POSIX.1-2024.
fn quoted(word: &OsStr) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-+=/.,:@%".contains(letter);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if !text.contains(is_unprintable) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}

pub fn command_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    Vec::from_iter(words.into_iter().map(|it| quoted(it.as_ref()))).join(" ")
}

#[test]
fn each_word_gets_the_quotes_that_it_needs() {
    assert_eq!(command_line(["./a", "it's $x", "", "a\tb'"]), r"./a 'it'\''s $x' '' $'a\tb\''");
    assert_eq!(command_line([OsStr::from_bytes(b"\xff")]), r"$'\xff'");
}
