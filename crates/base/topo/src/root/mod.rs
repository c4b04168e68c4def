//! The only access to `/sys` and `/proc`. It reads the live trees, a directory that holds copies of
//! them, or a snapshot file.

mod anonymise;
mod snapshot;

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use snapshot::{SNAPSHOT_VERSION, Snapshot};

pub use snapshot::RootError;

const MAX_FILE_BYTES: u64 = 64 << 10;
/// The limit for files with many lines, such as a container host's mount table.
const MAX_LONG_FILE_BYTES: u64 = 16 << 20;

/// A source of `/sys` and `/proc`. Paths are relative, as in `sys/devices/system/cpu/online`.
#[derive(Clone)]
pub struct Root {
    source: Source,
    recording: Option<RefCell<Snapshot>>,
}

#[derive(Clone)]
enum Source {
    Directory(PathBuf),
    Snapshot(Snapshot),
}

impl Root {
    pub fn live() -> Self {
        Self { source: Source::Directory("/".into()), recording: None }
    }

    /// Opens a snapshot file, or a directory that holds `sys/` and `proc/`.
    pub fn open(path: &Path) -> Result<Self, RootError> {
        let source = if !path.is_dir() {
            Source::Snapshot(Snapshot::load(path)?)
        } else if path.join("sys").is_dir() || path.join("proc").is_dir() {
            Source::Directory(path.to_owned())
        } else {
            return Err(RootError::NoTrees(path.to_owned()));
        };
        Ok(Self { source, recording: None })
    }

    /// Parses the contents of a snapshot. `path` is only used in messages.
    pub fn of_snapshot(path: &Path, bytes: &[u8]) -> Result<Self, RootError> {
        Ok(Self { source: Source::Snapshot(Snapshot::parse(path, bytes)?), recording: None })
    }

    /// Records everything that is read from now on, for [`Self::snapshot`].
    pub fn record(&mut self) {
        let empty = Snapshot { eaves_snapshot: SNAPSHOT_VERSION, ..Snapshot::default() };
        self.recording = Some(RefCell::new(empty));
    }

    /// Serialises the recording as a snapshot file. Returns `None` without [`Self::record`].
    pub fn snapshot(&self) -> Option<String> {
        let mut snapshot = self.recording.as_ref()?.borrow().clone();
        snapshot.files = anonymise::without_group_names(&snapshot.files);
        Some(serde_json::to_string_pretty(&snapshot).ok()? + "\n")
    }

    /// Reads a short file, and trims its whitespace.
    pub fn text(&self, path: &str) -> io::Result<String> {
        let (mut reader, mut start) = (self.reader(path)?, [0; 1024]);
        let length = reader.read(&mut start)?;
        let mut bytes = start[..length].to_vec();
        // Nearly all of the thousands of files are one short line, which needs no second read.
        if length == start.len() || !bytes.ends_with(b"\n") {
            reader.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(self.remember(path, tidy(&String::from_utf8_lossy(&bytes)).to_owned()))
    }

    /// Parses a file. Returns `None` if it is missing or garbled.
    pub fn value<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path).ok()?.parse().ok()
    }

    /// Reads the wanted lines of a file's first paragraph. It stops there because `/proc/cpuinfo`
    /// is slow to read to its end.
    pub fn lines(&self, path: &str, wanted: impl Fn(&str) -> bool) -> io::Result<String> {
        let mut kept = Vec::new();
        for line in BufReader::with_capacity(2048, self.reader(path)?.take(MAX_LONG_FILE_BYTES))
            .split(b'\n')
        {
            match tidy(&String::from_utf8_lossy(&line?)) {
                "" if !kept.is_empty() => break,
                line if wanted(line) => kept.push(line.to_owned()),
                _ => {}
            }
        }
        Ok(self.remember(path, kept.join("\n")))
    }

    /// Lists the wanted names in a directory, sorted.
    pub fn list(&self, path: &str, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
        let mut names: Vec<String> = match &self.source {
            Source::Directory(top) => fs::read_dir(top.join(path))?
                .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
                .collect(),
            Source::Snapshot(snapshot) => {
                let names = snapshot.directories.get(path).ok_or(io::ErrorKind::NotFound)?;
                names.iter().cloned().collect()
            }
        };
        names.retain(|name| wanted(name));
        names.sort_unstable();
        if let Some(recording) = &self.recording {
            let directories = &mut recording.borrow_mut().directories;
            directories.entry(path.to_owned()).or_default().extend(names.iter().cloned());
        }
        Ok(names)
    }

    /// Lists the N of every entry `{prefix}N`, ascending. A missing directory has none.
    pub fn numbered(&self, path: &str, prefix: &str) -> Vec<u32> {
        let number = |name: &str| name.strip_prefix(prefix)?.parse().ok();
        let names = self.list(path, |name| number(name).is_some()).unwrap_or_default();
        let mut numbers: Vec<u32> = names.iter().filter_map(|name| number(name)).collect();
        numbers.sort_unstable();
        numbers
    }

    fn reader(&self, path: &str) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.source {
            // Without O_NONBLOCK, a named pipe in a copied tree would block forever.
            Source::Directory(top) => Box::new(
                File::options().read(true).custom_flags(libc::O_NONBLOCK).open(top.join(path))?,
            ),
            Source::Snapshot(snapshot) => {
                Box::new(snapshot.files.get(path).ok_or(io::ErrorKind::NotFound)?.as_bytes())
            }
        })
    }

    fn remember(&self, path: &str, text: String) -> String {
        if let Some(recording) = &self.recording {
            recording.borrow_mut().files.insert(path.to_owned(), text.clone());
        }
        text
    }
}

/// Some kernels end a file with a NUL, and some editors start one with a byte-order mark.
fn tidy(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}')
}
