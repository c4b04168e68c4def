//! The heading that starts each section of the text.

use crate::render::{TextStyle, Tone};

pub fn heading(text_style: &TextStyle, label: &str, text: &str) -> String {
    format!("\n{}", text_style.paragraph(Tone::Heading, &format!("{label} "), text))
}
