//! Colour and width of text reports.

use std::ffi::OsString;

use anstyle::{AnsiColor, Style};

pub struct Look {
    pub colour: bool,
    pub is_terminal: bool,
    /// Columns to stay within, where the content allows.
    pub width: usize,
}

impl Default for Look {
    /// For files and pipes.
    fn default() -> Self {
        Self { colour: false, is_terminal: false, width: 120 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Faint,
    Good,
    Warning,
}

impl Look {
    pub fn paint(&self, tone: Tone, text: &str) -> String {
        let style = match tone {
            _ if !self.colour => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Heading => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
        };
        format!("{style}{text}{style:#}")
    }

    /// A labelled paragraph whose later lines hang under its first word.
    pub fn paragraph(&self, tone: Tone, label: &str, text: &str) -> String {
        let indent = " ".repeat(label.chars().count());
        let options =
            textwrap::Options::new(self.width).initial_indent(&indent).subsequent_indent(&indent);
        // Only terminals get line breaks, so that a script can search for a whole message.
        let options = if self.is_terminal { options } else { options.width(usize::MAX) };
        let lines = textwrap::fill(
            &printable(text),
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation),
        );
        format!("{}{}\n", self.paint(tone, label), lines.strip_prefix(&indent).unwrap_or(&lines))
    }
}

/// Spells out control characters, so that a name cannot move the cursor or break a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// The words of a command, for a result.
pub fn lossy(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Text for between the tags of SVG or HTML.
pub fn xml_text(text: &str) -> String {
    // The last two are not characters that XML allows.
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(['\u{fffe}', '\u{ffff}'], "?")
}
