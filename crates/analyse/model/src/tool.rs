//! Runs external tools, such as compilers and llvm-mca, and writes their temporary files.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

/// Why a tool gave no result. It can be cloned, because a failed compilation is cached.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ToolError {
    #[error("cannot run {program}: {cause}")]
    Start { program: String, cause: Arc<io::Error> },
    #[error("{program} failed: {message}")]
    Failed { program: String, message: String },
    #[error("{0}")]
    Scratch(Arc<io::Error>),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: Arc<io::Error> },
}

/// Returns the tool's standard output. A failure keeps the most telling line of its messages.
pub(crate) fn run(command: &mut Command) -> Result<String, ToolError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stdin(Stdio::null())
        .env("LC_ALL", "C")
        .output()
        .map_err(|error| ToolError::Start { program: program.clone(), cause: error.into() })?;
    let messages = String::from_utf8_lossy(&output.stderr);
    // For an unknown processor, LLVM's tools only warn.
    let complaint = messages.lines().find(|line| line.contains("not a recognized"));
    if output.status.success() && complaint.is_none() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = complaint
        .or(messages.lines().find(|line| line.to_lowercase().contains("error")))
        .or(messages.lines().next());
    let message =
        complaint.map_or(output.status.to_string(), |line| line.trim().chars().take(300).collect());
    Err(ToolError::Failed { program, message })
}

pub(crate) fn scratch() -> Result<eaves_launch::Scratch, ToolError> {
    eaves_launch::scratch().map_err(|error| ToolError::Scratch(error.into()))
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), ToolError> {
    std::fs::write(path, text)
        .map_err(|error| ToolError::Write { path: path.into(), cause: error.into() })
}
