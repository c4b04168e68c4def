//! `eaves merge` as a function: joins the files that `eaves stat` or `eaves report` wrote for the ranks of one job.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use eaves_job::MergeError;
use eaves_result::Problem;

use crate::ranks_merger::{JobResult, RanksMerger};

/// The limit on the size of one rank's file.
const MAX_FILE_GIB: u64 = 1;
/// How many unusable files get a warning of their own.
const MAX_SKIPPED_NAMED: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The ranks' JSON files, or directories that hold them.
    pub files: Vec<PathBuf>,
    /// The file to which the caller will write the job. It must not be one of the ranks' files.
    pub output: Option<PathBuf>,
    /// Whether the job gets a row for each thread. Those rows take most of the memory.
    pub keeps_threads: bool,
}

pub struct Merged {
    pub job: JobResult,
    /// Whether every rank has a final result, and every file was usable.
    pub is_complete: bool,
}

/// Unusable files are left out with a warning in the job. Files of different jobs are an error.
pub fn run(request: &Request) -> anyhow::Result<Merged> {
    let (mut merger, mut skipped) = (RanksMerger::new(request.keeps_threads), Vec::new());
    let own_file = request.output.as_ref().and_then(|path| path.canonicalize().ok());
    for path in files(&request.files)? {
        let origin = path.display().to_string();
        let is_output = own_file.is_some() && path.canonicalize().ok() == own_file;
        // The result of an earlier merge may lie among the ranks' files.
        let may_be_earlier = is_output || !request.files.contains(&path);
        match eaves_text::read_bytes(&path, MAX_FILE_GIB << 30)
            .map(|bytes| merger.add(&origin, &eaves_text::decode(&bytes)))
        {
            Ok(Err(MergeError::Merged { .. })) if may_be_earlier => {}
            Err(_) if may_be_earlier && starts_as_a_job(&path) => {}
            _ if is_output => {
                bail!(Problem::new(
                    format!("{origin} is both an input and the output"),
                    "give -o another name"
                ))
            }
            Ok(Ok(())) => {}
            Ok(Err(mismatch @ MergeError::Mismatch { .. })) => return Err(mismatch.into()),
            Ok(Err(unusable)) => skipped.push(unusable.to_string()),
            Err(cause) => skipped.push(format!("{origin}: {cause}")),
        }
    }
    let Some(mut job) = merger.finish(|_| None) else {
        bail!(
            "found no rank's result: {}",
            skipped.first().map_or("there is no .json file there", String::as_str)
        );
    };
    job.warnings()
        .extend(skipped.iter().take(MAX_SKIPPED_NAMED).map(|why| format!("left out {why}")));
    if skipped.len() > MAX_SKIPPED_NAMED {
        job.warnings().push(format!("left out {} more files", skipped.len() - MAX_SKIPPED_NAMED));
    }
    Ok(Merged { is_complete: job.is_complete() && skipped.is_empty(), job })
}

/// Looks only at the start, because a job's file may exceed the limit for a rank's.
fn starts_as_a_job(path: &Path) -> bool {
    let start = File::open(path).and_then(|file| io::read_to_string(file.take(64)));
    start.is_ok_and(|start| start.replace(char::is_whitespace, "").contains(r#""kind":"job""#))
}

fn files(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let cannot_read = || format!("cannot read {}", path.display());
        if !path.metadata().with_context(cannot_read)?.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries =
            path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.with_context(cannot_read)?;
        entries.retain(|entry| eaves_text::has_extension(entry, "json") && entry.is_file());
        entries.sort();
        files.append(&mut entries);
    }
    Ok(files)
}
