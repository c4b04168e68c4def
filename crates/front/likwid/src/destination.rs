//! `-o` and `-O`: where a command's tables go, and in which form.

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
pub enum Form {
    Text,
    Csv,
    Json,
}

pub struct Destination {
    pub form: Form,
    /// `None` without `-o`.
    file: Option<eaves_output::Destination>,
}

impl Destination {
    /// Fails now if it could not be written later. A file that is there stays until then.
    pub fn of(options: &Options) -> anyhow::Result<Self> {
        let plain = if options.has("O") { Form::Csv } else { Form::Text };
        let Some(pattern) = options.value("o") else {
            return Ok(Self { form: plain, file: None });
        };
        let suffix = Path::new(pattern).extension().map(|it| it.to_string_lossy().to_lowercase());
        let form = match suffix.as_deref() {
            Some("csv") => Form::Csv,
            Some("json") => Form::Json,
            Some("xml") => bail!("-o with .xml is not supported: use .json or .csv"),
            _ => plain,
        };
        let name = FileName::expand(pattern.as_ref(), Rank::of_this_process().as_ref());
        Ok(Self { form, file: Some(eaves_output::Destination::file(&name.path)?) })
    }

    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// For a measurement.
    pub fn write(self, text: &str) -> anyhow::Result<()> {
        let text = self.shown(text);
        Ok(self.or(Stream::Stdout)?.write(text.as_bytes())?)
    }

    /// For what can be had again at no cost.
    pub fn write_or_drop(self, text: &str) -> anyhow::Result<()> {
        let text = self.shown(text);
        Ok(self.or(Stream::Stdout)?.write_or_drop(text.as_bytes())?)
    }

    /// For a timeline, which LIKWID writes to standard error.
    pub fn growing(self) -> anyhow::Result<Growing> {
        Ok(self.or(Stream::Stderr)?.growing())
    }

    /// JSON keeps the true names.
    fn shown(&self, text: &str) -> String {
        if self.form == Form::Json { text.into() } else { eaves_text::printable_lines(text) }
    }

    fn or(self, stream: Stream) -> Result<eaves_output::Destination, eaves_output::Error> {
        self.file.map_or_else(|| eaves_output::Destination::stream(stream), Ok)
    }
}

/// A cell as JSON has it: a number if it is one, and null if it is missing.
pub fn json_cell(cell: &str) -> serde_json::Value {
    match cell.parse::<serde_json::Number>() {
        Ok(number) => number.into(),
        Err(_) if cell == layout::MISSING => serde_json::Value::Null,
        Err(_) => cell.into(),
    }
}
