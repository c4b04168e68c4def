//! Finds the file that holds the debugging information of a stripped ELF file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

pub struct DebugFile {
    pub path: PathBuf,
    pub bytes: memmap2::Mmap,
}

/// Looks by build id first, and then follows `.gnu_debuglink` if the checksum agrees.
pub fn find(path: &Path, file: &object::File<'_>) -> Option<DebugFile> {
    let read = |path: PathBuf| Some(DebugFile { bytes: crate::elf::map(&path)?, path });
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
            .find(|debug| crc32fast::hash(&debug.bytes) == checksum)
    };
    by_id().or_else(by_link)
}
