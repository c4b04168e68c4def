//! Why a program could not be started, and the exit status that a shell gives for it.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use eaves_result::Problem;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// `exists_here` is true if the working directory has a file of that name, but `PATH` has none.
    #[error("{}", describe(.name, "no such program", .exists_here.then(|| format!("write ./{} for the one in this directory", .name))))]
    NotFound { name: String, exists_here: bool },
    #[error("{name}: its interpreter {interpreter:?} does not exist")]
    NoInterpreter { name: String, interpreter: PathBuf },
    #[error("{}", describe(.name, &format!("cannot run it: {}", .cause), lacks_execute_bit(.name).then(|| format!("chmod +x {}", .name))))]
    NotExecutable { name: String, cause: io::Error },
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
}

impl LaunchError {
    /// The status that a shell would give, or 125 where the program is not at fault.
    pub fn status(&self) -> u8 {
        match self {
            Self::NotFound { .. } | Self::NoInterpreter { .. } => 127,
            Self::NotExecutable { .. } => 126,
            Self::System { .. } => 125,
        }
    }
}

fn describe(name: &str, cause: &str, remedy: Option<String>) -> String {
    let cause = format!("{name}: {cause}");
    match remedy {
        Some(remedy) => Problem::new(cause, remedy_for_source(name).unwrap_or(remedy)).to_string(),
        None => cause,
    }
}

fn lacks_execute_bit(name: &str) -> bool {
    std::fs::metadata(name)
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 == 0)
}

/// The remedy for a source file that the user tried to run as a program.
fn remedy_for_source(name: &str) -> Option<String> {
    let extension = Path::new(name).extension().filter(|_| lacks_execute_bit(name))?;
    Some(match extension.to_ascii_lowercase().to_str()? {
        "py" => format!("write python3 {name}"),
        "jl" => format!("write julia {name}"),
        "sh" => format!("write bash {name}"),
        "c" | "cc" | "cpp" | "cxx" | "f" | "f90" | "f95" | "f03" | "f08" | "rs" => {
            "compile it, and name the program that the compiler makes".into()
        }
        _ => return None,
    })
}
