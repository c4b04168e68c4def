//! Phrases for counts and lists in messages.

use std::fmt::Display;

/// Joins a count and a noun: `1 rank`, `2 ranks`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Lists the first `shown` of `count` names: `a, b and 3 more`.
pub fn some_of(names: impl IntoIterator<Item: Display>, count: usize, shown: usize) -> String {
    let named: Vec<String> = names.into_iter().take(shown).map(|name| name.to_string()).collect();
    match count.saturating_sub(shown) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_is_singular() {
        assert_eq!([0, 1, 11].map(|count| counted(count, "CPU")), ["0 CPUs", "1 CPU", "11 CPUs"]);
    }

    #[test]
    fn names_past_those_shown_are_counted() {
        assert_eq!(some_of(["a", "b"], 2, 2), "a, b");
        assert_eq!(some_of(["a", "b", "c"], 5, 2), "a, b and 3 more");
    }
}
