//! The heading that starts each section of the text.

use crate::render::{Look, Tone};

pub fn heading(look: &Look, label: &str, text: &str) -> String {
    format!("\n{}", look.paragraph(Tone::Heading, &format!("{label} "), text))
}
