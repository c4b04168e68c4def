//! `--json`, `--csv` and `-o`: which form a report takes, and where it goes.

mod large;
mod ranked;
mod report;
#[cfg(test)]
pub mod schema;
mod stream;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

pub use eaves_output::{Destination, Stream, hold_signals, print_error};

use crate::mistakes::UsageError;
use crate::render::{Cell, TextStyle, csv_text, printable};
use crate::same_file::refuse_file_of;
use eaves_result::{Problem, SCHEMA, Versioned};
use eaves_run::rank;
use ranked::Ranked;
pub use report::Report;
pub use stream::Streamed;

const NO_PICTURE: Problem = Problem::fixed(
    "-o writes no picture",
    "end the name in .txt, .json or .csv; topo, bench, model and power draw with --svg FILE",
);
const NO_PAGE: Problem = Problem::fixed(
    "this command has no web page",
    "end the name in .txt, .json or .csv; `eaves report -o FILE.html` shows a program, or the JSON of `eaves stat`",
);

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Report as JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Report as CSV
    #[arg(long)]
    csv: bool,
    /// Write the report to FILE; a name ending in .json or .csv picks that form
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Prints warnings that the user would miss because the report goes to a file.
pub fn print_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| print_warning(warning));
}

/// Under a launcher, the warning names the rank.
pub fn print_warning(warning: &str) {
    let whose = rank::among_several().map_or(String::new(), |rank| format!("rank {}: ", rank.rank));
    print_error(&format!("eaves: warning: {whose}{}\n", printable(warning)));
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    Json,
    Csv,
}

impl OutputArgs {
    pub fn json_file(path: &Path) -> Self {
        Self { json: true, output: Some(path.to_owned()), ..Self::default() }
    }

    /// The file, if its name asks for a web page.
    pub fn html_path(&self) -> Option<&Path> {
        let path = self.output.as_deref().filter(|_| !self.json && !self.csv)?;
        let extension = path.extension()?.to_ascii_lowercase();
        (extension == "html" || extension == "htm").then_some(path)
    }

    pub fn is_given(&self) -> bool {
        self.json || self.csv || self.output.is_some()
    }

    /// Whether JSON goes to the default stream.
    pub fn is_json_on_stream(&self) -> bool {
        self.json && self.output.is_none()
    }

    /// The file of `-o`. Commands that run a program, and so report to standard error, fill in
    /// its placeholders.
    pub fn path(&self, default: Stream) -> anyhow::Result<Option<PathBuf>> {
        match (&self.output, default) {
            (Some(path), Stream::Stderr) if path.as_os_str() != "-" => {
                rank::file_name(path).map(Some)
            }
            (path, _) => Ok(path.clone()),
        }
    }

    /// Opens the output of a command that runs a program, and so reports to standard error.
    pub fn open_for(&self, command: &[OsString]) -> anyhow::Result<Output> {
        refuse_file_of(command, self.path(Stream::Stderr)?.filter(|path| path.as_os_str() != "-"))?;
        self.open(Stream::Stderr)
    }

    /// Fails now if the report could not be written later. `default` is where it goes without `-o`.
    pub fn open(&self, default: Stream) -> anyhow::Result<Output> {
        let ends_in = |suffix| {
            let extension = self.output.as_deref().and_then(Path::extension);
            extension.is_some_and(|found| found.eq_ignore_ascii_case(suffix))
        };
        let form = match () {
            () if self.json => Form::Json,
            () if self.csv => Form::Csv,
            () if ends_in("json") => Form::Json,
            () if ends_in("csv") => Form::Csv,
            () if ["svg", "png", "pdf"].into_iter().any(ends_in) => {
                return Err(UsageError::from(NO_PICTURE).into());
            }
            () if self.html_path().is_some() => return Err(UsageError::from(NO_PAGE).into()),
            () => Form::Text,
        };
        let path = self.path(default)?;
        let is_seen = path.as_ref().is_none_or(|path| path.as_os_str() == "-");
        let destination = match path {
            Some(_) if is_seen => Destination::stream(Stream::Stdout)?,
            Some(path) => Destination::file(&path)?,
            None => Destination::stream(default)?,
        };
        let rank = rank::current().filter(|_| default == Stream::Stderr);
        Ok(Output { form, destination, is_seen, rank })
    }
}

fn with_schema(mut rows: Vec<Vec<Cell>>) -> Vec<Vec<Cell>> {
    for (index, row) in rows.iter_mut().enumerate() {
        row.push(if index == 0 { Cell::text("schema") } else { Cell::number(SCHEMA) });
    }
    rows
}

pub struct Output {
    form: Form,
    destination: Destination,
    is_seen: bool,
    /// The rank that this process is, under a launcher.
    rank: Option<&'static eaves_mpi::rank::Rank>,
}

impl Output {
    pub fn is_csv(&self) -> bool {
        self.form == Form::Csv
    }

    /// Leaves the rank out, for a report on a whole job.
    pub fn of_no_rank(mut self) -> Self {
        self.rank = None;
        self
    }

    /// Writes a measurement. If that fails, it is saved to a temporary file or shown instead.
    pub fn write(self, report: &impl Report) -> anyhow::Result<()> {
        let _held = hold_signals();
        let rendered = self.render(report)?;
        Ok(self.destination.write(rendered.as_bytes())?)
    }

    /// Writes a report that is cheap to produce again, or that a later one will replace.
    pub fn write_or_drop(self, report: &impl Report) -> anyhow::Result<()> {
        let rendered = self.render(report)?;
        Ok(self.destination.write_or_drop(rendered.as_bytes())?)
    }

    fn render(&self, report: &impl Report) -> anyhow::Result<String> {
        match self.rank {
            Some(rank) => self.render_unlabelled(&Ranked::new(rank, report)),
            None => self.render_unlabelled(report),
        }
    }

    fn render_unlabelled(&self, report: &impl Report) -> anyhow::Result<String> {
        Ok(match self.form {
            Form::Text => {
                let text_style = self.text_style();
                text_style.printable_report(&report.text(&text_style))
            }
            Form::Json => serde_json::to_string_pretty(&Versioned::new(report))? + "\n",
            Form::Csv => csv_text(&with_schema(report.csv()))?,
        })
    }

    /// The output file, if a second report would replace the first rather than follow it.
    pub fn replaced_file(&self) -> Option<&Path> {
        self.destination.replaced_file()
    }

    /// Whether the report goes to a standard stream, so that the warnings in it are seen.
    pub fn is_seen(&self) -> bool {
        self.is_seen
    }

    fn text_style(&self) -> TextStyle {
        let plain = TextStyle::default();
        let Some(file) = self.destination.open_file().filter(|file| file.is_terminal()) else {
            return plain;
        };
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: TIOCGWINSZ writes one winsize.
        unsafe { libc::ioctl(file.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        TextStyle {
            colour: !refused,
            is_terminal: true,
            width: if size.ws_col == 0 { plain.width } else { size.ws_col.into() },
        }
    }
}
