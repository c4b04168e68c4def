//! Keeps one output from replacing an input, or another output.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use eaves_result::Problem;

use crate::mistakes::UsageError;

fn would_overwrite(file: &Path, why: &str) -> UsageError {
    let cause = format!("{} {why}, so what it holds would be lost", file.display());
    Problem::new(cause, "write to another file").into()
}

/// The canonical path, or `None` for a device, a pipe, or a file in a missing directory.
fn resolved(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    match absolute.canonicalize() {
        Ok(existing) => existing.is_file().then_some(existing),
        Err(_) => Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?)),
    }
}

/// The files that a command names: as a word, as `--in=FILE`, or in a redirection for `sh -c`.
///
/// Other mentions within a script are allowed, since it may watch the output grow. So is a word
/// without `.` or `/`, which may be the name of a test after which the output is named.
fn named_files(command: &[OsString]) -> impl Iterator<Item = PathBuf> {
    let words = || command.iter().map(|word| word.as_bytes());
    let values = words().filter_map(|word| word.splitn(2, |&byte| byte == b'=').nth(1));
    let redirected =
        words().flat_map(|word| word.split(|byte| b"<>".contains(byte)).skip(1)).filter_map(
            |rest| rest.split(|byte| b" \t\n|;&)'\"".contains(byte)).find(|it| !it.is_empty()),
        );
    let paths = (words().chain(values).chain(redirected))
        .filter(|word| word.iter().any(|byte| b"./".contains(byte)));
    paths.map(|path| OsStr::from_bytes(path).into())
}

/// Refuses an output file that the command names, or that is one of its standard streams.
pub fn refuse_file_of(command: &[OsString], output: Option<PathBuf>) -> Result<(), UsageError> {
    let Some(file) =
        output.as_deref().filter(|it| eaves_output::is_replaced(it)).and_then(resolved)
    else {
        return Ok(());
    };
    let mut streams = ["input", "output", "error"].into_iter().enumerate();
    let is_it =
        |number| resolved(format!("/proc/self/fd/{number}").as_ref()).as_ref() == Some(&file);
    if let Some((_, stream)) = streams.find(|&(number, _)| is_it(number)) {
        return Err(would_overwrite(&file, &format!("is the program's standard {stream}")));
    }
    named_files(command).try_for_each(|input| refuse_same_file([Some(input), Some(file.clone())]))
}

/// Refuses two paths that lead to the same file.
pub fn refuse_same_file<const N: usize>(paths: [Option<PathBuf>; N]) -> Result<(), UsageError> {
    let files: Vec<PathBuf> = paths.iter().flatten().filter_map(|path| resolved(path)).collect();
    match (0..files.len()).find(|&n| files[..n].contains(&files[n])) {
        Some(n) => Err(would_overwrite(&files[n], "is named twice")),
        None => Ok(()),
    }
}
