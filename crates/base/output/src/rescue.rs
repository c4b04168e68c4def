//! Saves or shows a measurement that could not be written to its destination.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::draft::close;
use crate::stream::OpenStream;
use crate::{Fill, Stream};

/// A larger copy does not go to standard error as well.
const MAX_SHOWN_BYTES: u64 = 1 << 20;

/// `/dev/shm` is in memory, so it has room when the only disk is full.
pub(crate) fn spare_directories() -> [PathBuf; 2] {
    [std::env::temp_dir(), "/dev/shm".into()]
}

/// Creates a file that is named like `eaves-result-a1B2c3.json` after `result.json`.
pub(crate) fn spare_file(directory: &Path, like: &Path) -> io::Result<NamedTempFile> {
    let stem: String =
        like.file_stem().unwrap_or_default().to_string_lossy().chars().take(40).collect();
    let suffix = like.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
    tempfile::Builder::new()
        .prefix(&format!("eaves-{stem}-"))
        .suffix(&suffix)
        .tempfile_in(directory)
}

/// Writes a new file in the first directory that takes it: the preferred one, or a temporary one.
pub fn save_copy(preferred: Option<&Path>, like: &Path, fill: Fill) -> Option<PathBuf> {
    let save = |directory: PathBuf| {
        let (mut file, name) = spare_file(&directory, like).ok()?.into_parts();
        fill(&mut file).and_then(|()| close(file)).ok()?;
        name.keep().ok()
    };
    preferred.map(Path::to_owned).into_iter().chain(spare_directories()).find_map(save)
}

/// Rescues a result, and returns a phrase that says where it is now. A cluster empties its nodes' temporary directories
/// after a job, so a copy is not enough for a result that can be shown.
pub(crate) fn rescue(like: &Path, fill: Fill, may_show: bool, has_stderr: bool) -> String {
    let copy = save_copy(None, like, fill);
    let is_picture = like.extension().is_some_and(|found| {
        ["svg", "html", "htm"].iter().any(|picture| found.eq_ignore_ascii_case(picture))
    });
    let is_small = |copy: &PathBuf| copy.metadata().is_ok_and(|it| it.len() <= MAX_SHOWN_BYTES);
    let is_wanted = copy.as_ref().is_none_or(|copy| may_show && !is_picture && is_small(copy));
    let show = |mut stream: OpenStream| fill(&mut stream).is_ok();
    let is_shown = match (is_wanted, has_stderr) {
        (true, true) if Stream::Stderr.open().is_ok_and(show) => true,
        _ => copy.is_none() && last_resorts().any(show),
    };
    match (copy, is_shown) {
        (Some(copy), true) => format!("the result is above, and in {}", copy.display()),
        (Some(copy), false) => format!("the result is in {}", copy.display()),
        (None, true) => "the result is above".into(),
        (None, false) => "the result could not be saved anywhere else either".into(),
    }
}

/// Prints a message on the first stream that takes it, because it says where a result is.
pub(crate) fn announce(message: &str, has_stderr: bool) {
    let stderr = has_stderr.then(|| Stream::Stderr.open().ok()).flatten();
    let line = format!("eaves: {}\n", eaves_text::printable_lines(message));
    stderr.into_iter().chain(last_resorts()).any(|mut it| it.write_all(line.as_bytes()).is_ok());
}

/// The terminal is still there when Ctrl-C has ended the `tee` that took both streams.
fn last_resorts() -> impl Iterator<Item = OpenStream> {
    let terminal =
        std::iter::once_with(|| File::options().write(true).open("/dev/tty").map(OpenStream::new));
    terminal.chain(std::iter::once_with(|| Stream::Stdout.open())).flatten()
}
