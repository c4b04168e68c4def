//! The one way to `/sys` and `/proc`: the live ones, a directory that holds copies, or a snapshot.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

const SNAPSHOT_VERSION: u64 = 1;
const SNAPSHOT_LIMIT: u64 = 256 << 20;
const FILE_LIMIT: u64 = 64 << 10;
/// For files with many lines: a container host's mount table can be long.
const TABLE_LIMIT: u64 = 16 << 20;

/// Paths are relative, as in `sys/devices/system/cpu/online`.
pub struct Root {
    source: Source,
    recording: Option<RefCell<Snapshot>>,
}

enum Source {
    Directory(PathBuf),
    Snapshot(Snapshot),
}

/// What was read, and no more: a snapshot is meant to be attached to a public bug report.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Snapshot {
    eaves_snapshot: u64,
    directories: BTreeMap<String, BTreeSet<String>>,
    files: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RootError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} holds neither sys/ nor proc/\n  fix: name the directory that holds them", .0.display())]
    NoTrees(PathBuf),
    #[error("{} is not a snapshot: {cause}\n  fix: name a file from `eaves topo --save`, or a directory with sys/ and proc/ (unpack an archive first)", path.display())]
    NotSnapshot { path: PathBuf, cause: String },
    #[error("{} is a snapshot of version {version}, and this eaves reads version {SNAPSHOT_VERSION}\n  fix: read it with the eaves that wrote it", path.display())]
    OtherVersion { path: PathBuf, version: u64 },
}

impl Root {
    pub fn live() -> Self {
        Self { source: Source::Directory("/".into()), recording: None }
    }

    /// A snapshot file, or a directory that holds `sys/` and `proc/`.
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

    /// From the contents of a snapshot. `path` names it in messages.
    pub fn of_snapshot(path: &Path, bytes: &[u8]) -> Result<Self, RootError> {
        Ok(Self { source: Source::Snapshot(Snapshot::parse(path, bytes)?), recording: None })
    }

    /// Remembers everything that is read from now on, for [`Self::snapshot`].
    pub fn record(&mut self) {
        let empty = Snapshot { eaves_snapshot: SNAPSHOT_VERSION, ..Snapshot::default() };
        self.recording = Some(RefCell::new(empty));
    }

    /// The text of a file that [`Self::open`] reads. `None` without [`Self::record`].
    pub fn snapshot(&self) -> Option<String> {
        let mut snapshot = self.recording.as_ref()?.borrow().clone();
        snapshot.files = crate::anonymous::without_group_names(&snapshot.files);
        Some(serde_json::to_string_pretty(&snapshot).ok()? + "\n")
    }

    /// A short file, without the blanks around it.
    pub fn text(&self, path: &str) -> io::Result<String> {
        let (mut reader, mut start) = (self.reader(path)?, [0; 1024]);
        let length = reader.read(&mut start)?;
        let mut bytes = start[..length].to_vec();
        // Thousands of files are read, nearly all of one short line: that saves a call for each.
        if length == start.len() || !bytes.ends_with(b"\n") {
            reader.take(FILE_LIMIT).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 > FILE_LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(self.remember(path, tidy(&String::from_utf8_lossy(&bytes)).to_owned()))
    }

    /// `None` if the file is missing or garbled.
    pub fn value<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path).ok()?.parse().ok()
    }

    /// The wanted lines of a file's first paragraph. `/proc/cpuinfo` is slow to read to its end.
    pub fn lines(&self, path: &str, wanted: impl Fn(&str) -> bool) -> io::Result<String> {
        let mut kept = Vec::new();
        for line in
            BufReader::with_capacity(2048, self.reader(path)?.take(TABLE_LIMIT)).split(b'\n')
        {
            match tidy(&String::from_utf8_lossy(&line?)) {
                "" if !kept.is_empty() => break,
                line if wanted(line) => kept.push(line.to_owned()),
                _ => {}
            }
        }
        Ok(self.remember(path, kept.join("\n")))
    }

    /// The wanted names in a directory, sorted.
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

    /// The N of every `{prefix}N` in a directory, ascending. A missing directory has none.
    pub fn numbered(&self, path: &str, prefix: &str) -> Vec<u32> {
        let number = |name: &str| name.strip_prefix(prefix)?.parse().ok();
        let names = self.list(path, |name| number(name).is_some()).unwrap_or_default();
        let mut numbers: Vec<u32> = names.iter().filter_map(|name| number(name)).collect();
        numbers.sort_unstable();
        numbers
    }

    fn reader(&self, path: &str) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.source {
            // Without O_NONBLOCK, a named pipe in a copied tree would hang us.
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

impl Snapshot {
    fn load(path: &Path) -> Result<Self, RootError> {
        let unreadable = |cause| RootError::Unreadable { path: path.to_owned(), cause };
        let invalid = |cause| RootError::NotSnapshot { path: path.to_owned(), cause };
        let too_large = || invalid(format!("it is larger than {} MiB", SNAPSHOT_LIMIT >> 20));
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > SNAPSHOT_LIMIT {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        file.take(SNAPSHOT_LIMIT + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > SNAPSHOT_LIMIT {
            return Err(too_large());
        }
        Self::parse(path, &bytes)
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, RootError> {
        #[derive(serde::Deserialize)]
        struct Version {
            eaves_snapshot: u64,
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let malformed = |error: serde_json::Error| RootError::NotSnapshot {
            path: path.to_owned(),
            cause: error.to_string(),
        };
        match serde_json::from_slice::<Version>(json).map_err(malformed)?.eaves_snapshot {
            SNAPSHOT_VERSION => serde_json::from_slice(json).map_err(malformed),
            version => Err(RootError::OtherVersion { path: path.to_owned(), version }),
        }
    }
}
