//! The colour and width of text reports.

use std::ffi::OsString;

use anstyle::{AnsiColor, Style};
use eaves_result::Problem;
use eaves_text::{printable, printable_lines};

pub struct TextStyle {
    pub colour: bool,
    pub is_terminal: bool,
    /// The number of columns to stay within, where the content allows.
    pub width: usize,
}

impl Default for TextStyle {
    /// Files and pipes get no colour.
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

impl TextStyle {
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

    /// Escapes every control sequence in a report except its line breaks, tabs and colours.
    pub fn printable_report(&self, report: &str) -> String {
        let (mut shown, mut rest) = (String::new(), report);
        while let Some(start) = rest.find("\x1b[").filter(|_| self.colour) {
            let (before, after) = (&rest[..start], &rest[start + 2..]);
            let command = after.trim_start_matches(|it: char| it.is_ascii_digit() || it == ';');
            shown += &printable_lines(before);
            shown += &if command.starts_with('m') { "\x1b[".into() } else { printable("\x1b[") };
            rest = after;
        }
        shown + &printable_lines(rest)
    }

    /// Wraps a remedy with its label, indented to stand under its cause.
    pub fn remedy(&self, indent: usize, remedy: &str) -> String {
        self.paragraph(Tone::Faint, &format!("{:indent$}{}", "", Problem::REMEDY_LABEL), remedy)
    }

    /// Wraps a labelled paragraph with a hanging indent.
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

/// Converts a command's words to text, replacing bytes that are not UTF-8.
pub fn lossy(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_keeps_its_colours_and_no_other_command() {
        let text_style = TextStyle { colour: true, ..TextStyle::default() };
        let report = text_style.paint(Tone::Good, "a\x1b[2J\u{202e}") + "\n";
        assert_eq!(text_style.printable_report(&report), "\x1b[32ma\\u{1b}[2J\\u{202e}\x1b[0m\n");
        assert_eq!(TextStyle::default().printable_report("\x1b[0m"), "\\u{1b}[0m");
    }
}
