//! The file format of `eaves topo --save`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use eaves_result::Problem;

pub const SNAPSHOT_VERSION: u64 = 1;
const MAX_SNAPSHOT_BYTES: u64 = 256 << 20;

/// The files and directory entries that eaves read. It holds nothing else, so that it can be
/// attached to a public bug report.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Snapshot {
    /// The version of the format.
    #[schemars(extend("const" = SNAPSHOT_VERSION))]
    pub eaves_snapshot: u64,
    /// The entries of each directory, by path.
    pub directories: BTreeMap<String, BTreeSet<String>>,
    /// The text of each file, by path.
    pub files: BTreeMap<String, String>,
}

/// The reason why a path cannot serve as a root.
#[derive(Debug, thiserror::Error)]
pub enum RootError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}", Problem::new(format!("{} holds neither sys/ nor proc/", .0.display()), "name the directory that holds them"))]
    NoTrees(PathBuf),
    #[error("{}", Problem::new(
        format!("{} is not a snapshot: {cause}", path.display()),
        "name a file from `eaves topo --save`, or a directory with sys/ and proc/ (unpack an archive first)",
    ))]
    NotSnapshot { path: PathBuf, cause: String },
    #[error("{}", Problem::new(
        format!("{} is a snapshot of version {version}, and this eaves reads version {SNAPSHOT_VERSION}", path.display()),
        "read it with the eaves that wrote it",
    ))]
    OtherVersion { path: PathBuf, version: u64 },
}

impl Snapshot {
    pub fn load(path: &Path) -> Result<Self, RootError> {
        let unreadable = |cause| RootError::Unreadable { path: path.to_owned(), cause };
        let invalid = |cause| RootError::NotSnapshot { path: path.to_owned(), cause };
        let too_large = || invalid(format!("it is larger than {} MiB", MAX_SNAPSHOT_BYTES >> 20));
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > MAX_SNAPSHOT_BYTES {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        file.take(MAX_SNAPSHOT_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > MAX_SNAPSHOT_BYTES {
            return Err(too_large());
        }
        Self::parse(path, &bytes)
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, RootError> {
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

#[test]
fn the_schema_is_current() {
    let path = eaves_testkit::in_repository("schemas/snapshot.schema.json");
    let schema = eaves_result::schema::generate::<Snapshot>("eaves topo --save");
    expect_test::expect_file![path].assert_eq(&schema);
}
