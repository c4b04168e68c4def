//! Finds the file that holds the debugging information of a stripped one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

/// By build id, or by the link in the file if the checksum agrees. Gives its path and contents.
pub fn find(path: &Path, file: &object::File<'_>) -> Option<(PathBuf, Vec<u8>)> {
    let read = |path: PathBuf| Some((path.clone(), crate::image::read_regular(&path)?));
    let by_id = || {
        let digits: String =
            file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
        let (first, rest) = digits.split_at_checked(2)?;
        read(format!("{SYSTEM_DIRECTORY}/.build-id/{first}/{rest}.debug").into())
    };
    let by_link = || {
        let ((name, checksum), home) = (file.gnu_debuglink().ok()??, path.parent()?);
        let mirrored = Path::new(SYSTEM_DIRECTORY).join(home.strip_prefix("/").ok()?);
        [home.to_owned(), home.join(".debug"), mirrored]
            .into_iter()
            .filter_map(|directory| read(directory.join(OsStr::from_bytes(name))))
            .find(|(_, bytes)| crc32fast::hash(bytes) == checksum)
    };
    by_id().or_else(by_link)
}
