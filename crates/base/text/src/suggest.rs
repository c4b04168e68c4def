//! "Did you mean".

/// The end of a message about an unknown name. It is empty if nothing is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed: String = typed.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    let scored =
        known.into_iter().map(|name| (likeness(name), name)).filter(|&(score, _)| score > 0.7);
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map_or_else(String::new, |(_, name)| format!("; did you mean {name}?"))
}
