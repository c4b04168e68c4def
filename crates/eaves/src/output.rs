//! `--json`, `--csv` and `-o`: which form a report takes, and where it goes.

mod large;
mod stream;

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::rank::{self, Ranked};
use crate::render::{Cell, Look, csv_text, printable};
pub use stream::Streamed;

/// The version of the JSON and CSV forms. Adding a field or a column does not change it.
const SCHEMA: u32 = 1;

/// A command's result. Its JSON form is its `Serialize`, with `"schema": 1` put first.
pub trait Report: serde::Serialize {
    fn text(&self, look: &Look) -> String;
    /// The header row, then the data. A last column, `schema`, is added to them.
    fn csv(&self) -> Vec<Vec<Cell>>;
}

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
    /// The descriptor on which `eaves mpirun` takes a rank's report.
    #[arg(long, hide = true, conflicts_with = "output")]
    report_to: Option<u32>,
}

/// For warnings that the user would not see in a report.
pub fn print_warnings(warnings: &[String]) {
    let whose = rank::among_several().map_or(String::new(), |rank| format!("rank {}: ", rank.rank));
    for warning in warnings {
        // In one piece, since other ranks write there too.
        let line = format!("eaves: warning: {whose}{}\n", printable(warning));
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// Where a report goes without `-o`.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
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

    /// Fails now if the report could not be written later.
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
            () => Form::Text,
        };
        let mut destination = match (self.path(default)?, self.report_to) {
            (Some(path), _) if path.as_os_str() == "-" => Destination::stream(Stream::Stdout)?,
            (Some(path), _) => Destination::file(&path)?,
            (None, Some(descriptor)) => {
                let file = Destination::file(format!("/proc/self/fd/{descriptor}").as_ref())?;
                Destination { path: None, ..file }
            }
            (None, None) => Destination::stream(default)?,
        };
        destination.rank = rank::current().filter(|_| matches!(default, Stream::Stderr));
        Ok(Output { form, destination })
    }
}

#[derive(serde::Serialize)]
struct Document<'a, R> {
    schema: u32,
    #[serde(flatten)]
    report: &'a R,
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
}

impl Output {
    pub fn is_csv(&self) -> bool {
        self.form == Form::Csv
    }

    /// For a report on a whole job.
    pub fn of_no_rank(mut self) -> Self {
        self.destination.rank = None;
        self
    }

    /// Writes the report. If its file cannot be written after all, it goes to standard error.
    pub fn write(self, report: &impl Report) -> anyhow::Result<()> {
        let (rendered, is_file) = (self.render(report)?, self.destination.path.is_some());
        self.destination.write(rendered.as_bytes()).inspect_err(|_| {
            if is_file {
                let _ = io::stderr().write_all(rendered.as_bytes());
            }
        })
    }

    /// For a report that a later one will replace.
    pub fn write_or_drop(self, report: &impl Report) -> anyhow::Result<()> {
        let rendered = self.render(report)?;
        self.destination.write(rendered.as_bytes())
    }

    fn render(&self, report: &impl Report) -> anyhow::Result<String> {
        match self.destination.rank {
            Some(rank) => self.render_as_it_is(&Ranked::new(rank, report)),
            None => self.render_as_it_is(report),
        }
    }

    fn render_as_it_is(&self, report: &impl Report) -> anyhow::Result<String> {
        Ok(match self.form {
            Form::Text => report.text(&self.destination.look()),
            Form::Json => {
                serde_json::to_string_pretty(&Document { schema: SCHEMA, report })? + "\n"
            }
            Form::Csv => csv_text(&with_schema(report.csv()))?,
        })
    }

    /// Whether a second report would take the place of the first, and not follow it.
    pub fn replaces_a_file(&self) -> bool {
        matches!(self.destination.sink, Sink::Replace(_))
    }

    /// Whether the report goes to a standard stream, so that the warnings in it are seen.
    pub fn is_seen(&self) -> bool {
        self.destination.path.is_none()
    }
}

/// A stream, or a file that has been checked and is replaced only by a complete new one.
pub struct Destination {
    path: Option<PathBuf>,
    sink: Sink,
    /// Whose report it takes, under a launcher.
    rank: Option<&'static eaves_mpi::rank::Rank>,
}

type Fill<'a> = &'a dyn Fn(&mut File) -> io::Result<()>;

enum Sink {
    Open(File),
    Replace(PathBuf),
}

impl Destination {
    fn stream(stream: Stream) -> io::Result<Self> {
        let descriptor = match stream {
            Stream::Stdout => io::stdout().as_fd().try_clone_to_owned()?,
            Stream::Stderr => io::stderr().as_fd().try_clone_to_owned()?,
        };
        Ok(Self { path: None, sink: Sink::Open(descriptor.into()), rank: None })
    }

    pub fn file(path: &Path) -> anyhow::Result<Self> {
        let sink = Sink::for_file(path).with_context(|| cannot_write(path))?;
        Ok(Self { path: Some(path.to_owned()), sink, rank: None })
    }

    pub fn write(self, bytes: &[u8]) -> anyhow::Result<()> {
        self.write_with(&|file| file.write_all(bytes))
    }

    fn write_with(self, fill: Fill) -> anyhow::Result<()> {
        let written = match self.sink {
            Sink::Open(mut file) => fill(&mut file),
            Sink::Replace(target) => replace(&target, fill),
        };
        match (written, self.path) {
            (written, Some(path)) => written.with_context(|| cannot_write(&path)),
            // The reader has seen enough, as with `| head`.
            (Err(error), None) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            (written, None) => written.context("cannot write the report"),
        }
    }

    fn look(&self) -> Look {
        let plain = Look::default();
        let Sink::Open(file) = &self.sink else { return plain };
        if !file.is_terminal() {
            return plain;
        }
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: TIOCGWINSZ writes one winsize.
        unsafe { libc::ioctl(file.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Look {
            colour: !refused,
            is_terminal: true,
            width: if size.ws_col == 0 { plain.width } else { size.ws_col.into() },
        }
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Sink {
    fn for_file(path: &Path) -> io::Result<Self> {
        match OpenOptions::new().append(true).open(path) {
            // Devices, pipes and aliases of open descriptors such as /dev/stdout are written in place.
            Ok(file) if !file.metadata()?.is_file() || is_descriptor_alias(path) => {
                Ok(Self::Open(file))
            }
            Ok(_) => Self::replacing(path.canonicalize()?),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(error) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(error),
            Err(_) => Self::replacing(std::path::absolute(path)?),
        }
    }

    fn replacing(target: PathBuf) -> io::Result<Self> {
        draft_beside(&target)?;
        Ok(Self::Replace(target))
    }
}

pub fn is_descriptor_alias(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|alias| path.starts_with(alias))
}

fn draft_beside(target: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".eaves-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(target.parent().unwrap_or(target))
        // The draft's random name would only distract from the user's path.
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its directory does not exist"),
            kind => io::Error::other(format!("cannot make a file in its directory: {kind}")),
        })
}

fn replace(target: &Path, fill: Fill) -> io::Result<()> {
    let mut draft = draft_beside(target)?;
    if let Ok(old) = target.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    fill(draft.as_file_mut())?;
    draft.persist(target)?;
    Ok(())
}
