//! Why a program could not be started, and the exit status that a shell gives for it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use eaves_result::Problem;

#[derive(Debug)]
pub enum LaunchError {
    /// `exists_here` is true if the working directory has a file of that name, but `PATH` has none.
    NotFound {
        name: String,
        exists_here: bool,
    },
    NoInterpreter {
        name: String,
        interpreter: PathBuf,
    },
    NotExecutable {
        name: String,
        cause: io::Error,
    },
    System {
        action: &'static str,
        cause: io::Error,
    },
}

impl std::error::Error for LaunchError {}

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problem() {
            Some(problem) => problem.fmt(f),
            None => f.write_str(&self.cause()),
        }
    }
}

impl LaunchError {
    /// The cause and the remedy, if there is a known remedy.
    pub fn problem(&self) -> Option<Problem> {
        let (name, remedy) = match self {
            Self::NotFound { name, exists_here: true } => {
                (name, format!("write ./{name} for the one in this directory"))
            }
            Self::NotExecutable { name, .. } if lacks_execute_bit(name) => {
                (name, format!("chmod +x {name}"))
            }
            _ => return None,
        };
        Some(Problem::new(self.cause(), remedy_for_source(name).unwrap_or(remedy)))
    }

    fn cause(&self) -> String {
        match self {
            Self::NotFound { name, .. } => format!("{name}: no such program"),
            Self::NoInterpreter { name, interpreter } => {
                format!("{name}: its interpreter {interpreter:?} does not exist")
            }
            Self::NotExecutable { name, cause } => format!("{name}: cannot run it: {cause}"),
            Self::System { action, cause } => format!("cannot {action}: {cause}"),
        }
    }

    /// The status that a shell would give, or 125 where the program is not at fault.
    pub fn status(&self) -> u8 {
        match self {
            Self::NotFound { .. } | Self::NoInterpreter { .. } => 127,
            Self::NotExecutable { .. } => 126,
            Self::System { .. } => 125,
        }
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
