//! Suggests the known name that is closest to a mistyped one.

/// Returns `; did you mean NAME?` to end a message with, or nothing if no name is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed: String = typed.chars().take(100).collect::<String>().to_lowercase();
    let similarity = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    let close = known.into_iter().filter(|name| similarity(name) > 0.7);
    let best =
        close.reduce(|best, next| if similarity(next) > similarity(best) { next } else { best });
    best.map_or_else(String::new, |name| format!("; did you mean {name}?"))
}
