//! `eaves merge`: joins the files that `eaves stat` wrote under a launcher.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use eaves_job::MergeError;

use crate::job::JobOutputArgs;
use crate::output::Stream;

/// Of one rank's file.
const MAX_FILE_GIB: u64 = 1;
const SKIPPED_NAMED: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  srun eaves stat -g FLOPS_DP -m -o run-%j/%r.json -- ./app\n  eaves merge run-1234"
)]
pub struct Args {
    /// The ranks' JSON files, or directories that hold them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: JobOutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    let (mut merger, mut skipped) = (output.merger(), Vec::new());
    let own_file = output.path().and_then(|path| path.canonicalize().ok());
    for path in files(&args.files)? {
        let origin = path.display().to_string();
        let is_output = own_file.is_some() && path.canonicalize().ok() == own_file;
        // The result of an earlier merge may lie among the ranks' files.
        let may_be_earlier = is_output || !args.files.contains(&path);
        match eaves_text::read_bytes(&path, MAX_FILE_GIB << 30)
            .map(|bytes| merger.add(&origin, &eaves_text::decode(&bytes)))
        {
            Ok(Err(MergeError::Merged { .. })) if may_be_earlier => {}
            Err(_) if may_be_earlier && starts_as_a_job(&path) => {}
            _ if is_output => {
                bail!("{origin} is both an input and the output\n  fix: give -o another name")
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
    job.warnings.extend(skipped.iter().take(SKIPPED_NAMED).map(|why| format!("left out {why}")));
    if skipped.len() > SKIPPED_NAMED {
        job.warnings.push(format!("left out {} more files", skipped.len() - SKIPPED_NAMED));
    }
    let is_whole = job.complete && skipped.is_empty();
    output.write(job)?;
    Ok(u8::from(!is_whole))
}

/// A job's file may be larger than the limit for a rank's.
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
