//! A command that has been found, with the environment and CPUs that it will get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::child::Held;
use crate::executable::{self, Linkage};

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{name}: no such program{}", if *.exists_here { how_to_run(.name, format!("write ./{} for the one in this directory", .name)) } else { String::new() })]
    NotFound { name: String, exists_here: bool },
    #[error("{name}: its interpreter {interpreter:?} does not exist")]
    NoInterpreter { name: String, interpreter: PathBuf },
    #[error("{name}: cannot run it: {cause}{}", if lacks_mode(.name) { how_to_run(.name, format!("chmod +x {}", .name)) } else { String::new() })]
    NotExecutable { name: String, cause: io::Error },
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
}

/// Whether it is a file that nobody may execute.
fn lacks_mode(name: &str) -> bool {
    std::fs::metadata(name).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 == 0)
}

/// The remedy for a source file that was taken for a program, or else the usual one.
fn how_to_run(name: &str, usual: String) -> String {
    let extension = Path::new(name).extension().filter(|_| lacks_mode(name));
    let remedy = match extension.unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("py") => format!("write python3 {name}"),
        Some("jl") => format!("write julia {name}"),
        Some("sh") => format!("write bash {name}"),
        Some("c" | "cc" | "cpp" | "cxx" | "f" | "f90" | "f95" | "f03" | "f08" | "rs") => {
            "compile it, and name the program that the compiler makes".into()
        }
        _ => usual,
    };
    format!("\n  fix: {remedy}")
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

#[derive(Debug, Clone)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) cpus: Option<Vec<u32>>,
    pub(crate) memory_policy: Option<(i32, Vec<u32>)>,
}

impl Program {
    /// Looks the command's first word up in `PATH`. The program inherits this process's environment.
    pub fn find(command: &[OsString]) -> Result<Self, LaunchError> {
        let word = command.first().map_or(OsStr::new(""), OsString::as_os_str);
        let name = word.to_string_lossy().into_owned();
        let (mut path, mut args) = (locate(word, &name)?, command.to_vec());
        let (image, image_args) = executable::interpreted(&path, &args);
        if !image.exists() {
            return Err(LaunchError::NoInterpreter { name, interpreter: image });
        }
        if executable::is_bare_script(&path) {
            (path, args) = (image, image_args);
        }
        let env = std::env::vars_os().collect();
        Ok(Self { name, path, args, env, cpus: None, memory_policy: None })
    }

    pub fn env(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn remove_env(&mut self, name: &str) {
        self.env.remove(OsStr::new(name));
    }

    /// Adds a library after those already preloaded, so that the user's own come first.
    pub fn preload(&mut self, library: &Path) {
        let list = self.env.entry("LD_PRELOAD".into()).or_default();
        if !list.is_empty() {
            list.push(":");
        }
        list.push(library);

        // AddressSanitizer refuses to start behind any preload, in case that replaces `malloc`.
        const ALLOW: &str = "verify_asan_link_order=0";
        let options = self.env.entry("ASAN_OPTIONS".into()).or_insert_with(|| ALLOW.into());
        if !options.as_bytes().starts_with(ALLOW.as_bytes()) {
            *options = [OsStr::new(ALLOW), options].join(OsStr::new(":"));
        }
    }

    /// Sets the affinity mask that the program starts with.
    pub fn restrict_to(&mut self, cpus: &[u32]) {
        self.cpus = Some(cpus.to_vec());
    }

    /// Sets the mode and the nodes that the program starts with, as `set_mempolicy` takes them.
    pub fn set_memory_policy(&mut self, mode: i32, nodes: &[u32]) {
        self.memory_policy = Some((mode, nodes.to_vec()));
    }

    /// The ELF file that ends up running: the program, or a script's interpreter.
    pub fn image(&self) -> PathBuf {
        executable::interpreted(&self.path, &self.args).0
    }

    pub fn linkage(&self) -> Linkage {
        executable::linkage(&self.image())
    }

    /// The file that the command names, which may be a script.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Executes `loader` in place of [`Self::image`], with the arguments that the image would get.
    pub fn load_with(&mut self, loader: &Path) {
        self.args = executable::interpreted(&self.path, &self.args).1;
        self.path = loader.to_owned();
    }

    /// Forks, and stops short of `exec` so that counters can be attached first.
    ///
    /// From here on this thread, and those it starts, block the signals that are forwarded.
    pub fn hold(&self) -> Result<Held, LaunchError> {
        Held::fork(self)
    }
}

fn locate(word: &OsStr, name: &str) -> Result<PathBuf, LaunchError> {
    let searched = !word.as_bytes().contains(&b'/');
    let candidates: Vec<PathBuf> = if searched {
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        std::env::split_paths(&path).map(|dir| dir.join(word)).collect()
    } else {
        vec![word.into()]
    };
    let mut refusal = None;
    for candidate in candidates {
        match runnable(&candidate) {
            Ok(()) => return Ok(candidate),
            Err(cause) if searched && !candidate.is_file() => drop(cause),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => refusal = refusal.or(Some(cause)),
        }
    }
    let name = name.to_owned();
    Err(match refusal {
        Some(cause) => LaunchError::NotExecutable { name, cause },
        None => LaunchError::NotFound { name, exists_here: searched && Path::new(word).is_file() },
    })
}

fn runnable(path: &Path) -> io::Result<()> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::from_raw_os_error(libc::EISDIR));
    }
    if !metadata.is_file() {
        return Err(io::Error::from_raw_os_error(libc::EACCES));
    }
    Ok(access(path, AccessFlags::X_OK)?)
}
