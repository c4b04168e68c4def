//! Handles `-o` and `-O`, which say where a command's tables go and in which format.

use std::path::Path;

use anyhow::bail;
use eaves_mpi::rank::{FileName, Rank};
use eaves_output::{Growing, Stream};

use crate::layout;
use crate::options::{Flag, Options};

pub const CSV: Flag = Flag::switch(&["O"], "Write CSV");
pub const OUTPUT: Flag = Flag::value(
    &["o", "output"],
    "<file>",
    "Write to a .txt, .csv or .json file; %h is the host, %p the process, %j the job, %r the rank",
);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Csv,
    Json,
}

pub struct Destination {
    pub format: Format,
    /// The file of `-o`, if one was given.
    file: Option<eaves_output::Destination>,
}

impl Destination {
    /// Fails now if the file could not be written later. An existing file is untouched until then.
    pub fn of(options: &Options) -> anyhow::Result<Self> {
        let plain = if options.has("O") { Format::Csv } else { Format::Text };
        let Some(pattern) = options.value("o") else {
            return Ok(Self { format: plain, file: None });
        };
        let suffix = Path::new(pattern).extension().map(|it| it.to_string_lossy().to_lowercase());
        let format = match suffix.as_deref() {
            Some("csv") => Format::Csv,
            Some("json") => Format::Json,
            Some("xml") => bail!("-o with .xml is not supported: use .json or .csv"),
            _ => plain,
        };
        let name = FileName::expand(pattern.as_ref(), Rank::of_this_process().as_ref());
        Ok(Self { format, file: Some(eaves_output::Destination::file(&name.path)?) })
    }

    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// Writes a measurement. If that fails, the text is saved elsewhere so that it is not lost.
    pub fn write(self, text: &str) -> anyhow::Result<()> {
        let text = self.printable(text);
        Ok(self.or_stream(Stream::Stdout)?.write(text.as_bytes())?)
    }

    /// Writes output that is cheap to produce again, and so is not saved elsewhere after a failure.
    pub fn write_or_drop(self, text: &str) -> anyhow::Result<()> {
        let text = self.printable(text);
        Ok(self.or_stream(Stream::Stdout)?.write_or_drop(text.as_bytes())?)
    }

    /// Opens the destination for a timeline, which by default goes to standard error as in LIKWID.
    pub fn growing(self) -> anyhow::Result<Growing> {
        Ok(self.or_stream(Stream::Stderr)?.growing())
    }

    /// Escapes control characters, except in JSON, which must keep the true names.
    fn printable(&self, text: &str) -> String {
        if self.format == Format::Json { text.into() } else { eaves_text::printable_lines(text) }
    }

    fn or_stream(self, stream: Stream) -> Result<eaves_output::Destination, eaves_output::Error> {
        self.file.map_or_else(|| eaves_output::Destination::stream(stream), Ok)
    }
}

/// Converts a table's cell to a JSON number, to null if it is missing, or else to a string.
pub fn json_cell(cell: &str) -> serde_json::Value {
    match cell.parse::<serde_json::Number>() {
        Ok(number) => number.into(),
        Err(_) if cell == layout::MISSING => serde_json::Value::Null,
        Err(_) => cell.into(),
    }
}
