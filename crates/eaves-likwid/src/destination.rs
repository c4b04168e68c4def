//! `-o` and `-O`: where a command's tables go, and in which form.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use eaves_mpi::rank::{FileName, Rank};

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
    /// `None` for standard output.
    file: Option<(PathBuf, File)>,
    is_new: bool,
    is_written: bool,
}

impl Destination {
    /// Fails now if it could not be written later. A file that is there stays until then.
    pub fn of(options: &Options) -> anyhow::Result<Self> {
        let plain = if options.has("O") { Form::Csv } else { Form::Text };
        let Some(pattern) = options.value("o") else {
            return Ok(Self { form: plain, file: None, is_new: false, is_written: false });
        };
        let suffix = Path::new(pattern).extension().map(|it| it.to_string_lossy().to_lowercase());
        let form = match suffix.as_deref() {
            Some("csv") => Form::Csv,
            Some("json") => Form::Json,
            Some("xml") => bail!("-o with .xml is not supported: use .json or .csv"),
            _ => plain,
        };
        let name = FileName::expand(pattern.as_ref(), Rank::of_this_process().as_ref());
        Self::file(name.path, form)
    }

    pub fn file(path: PathBuf, form: Form) -> anyhow::Result<Self> {
        let is_new = path.symlink_metadata().is_err();
        let file = OpenOptions::new().append(true).create(true).open(&path);
        let file = file.with_context(|| cannot_write(&path))?;
        Ok(Self { form, file: Some((path, file)), is_new, is_written: false })
    }

    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// What a file does not take goes to standard error, so that it is not lost.
    pub fn write(&mut self, text: &str) -> anyhow::Result<()> {
        let Some((path, file)) = &mut self.file else { return layout::print(text) };
        let is_first = !std::mem::replace(&mut self.is_written, true);
        // /dev/stdout may be a file too, which has the program's output.
        let is_alias =
            ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|it| path.starts_with(it));
        let replaces = is_first && !is_alias && file.metadata()?.is_file();
        let emptied = if replaces { file.set_len(0) } else { Ok(()) };
        let written = emptied.and_then(|()| file.write_all(text.as_bytes()));
        if written.is_err() {
            let _ = std::io::stderr().write_all(text.as_bytes());
        }
        written.with_context(|| cannot_write(path))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if let Some((path, _)) = self.file.as_ref().filter(|_| self.is_new && !self.is_written) {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A cell as JSON has it: a number if it is one, and null if it is missing.
pub fn json_cell(cell: &str) -> serde_json::Value {
    match cell.parse::<serde_json::Number>() {
        Ok(number) => number.into(),
        Err(_) if cell == layout::MISSING => serde_json::Value::Null,
        Err(_) => cell.into(),
    }
}
