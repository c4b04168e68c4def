//! Finds a user's program in `PATH`, and collects the environment and affinity that it will get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::unistd::{AccessFlags, access};

use crate::error::LaunchError;
use crate::executable::{self, Image, Linkage};

/// A NUMA policy, as `set_mempolicy` takes it.
#[derive(Debug, Clone)]
pub(crate) struct MemoryPolicy {
    pub mode: i32,
    pub nodes: Vec<u32>,
}

/// A program that is ready to be started with [`Program::hold`].
#[derive(Debug, Clone)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) cpus: Option<Vec<u32>>,
    pub(crate) memory_policy: Option<MemoryPolicy>,
    /// Its standard input, if that is not this process's.
    pub(crate) input: Option<Arc<OwnedFd>>,
    /// The same for its standard output and error.
    pub(crate) output: Option<Arc<[OwnedFd; 2]>>,
}

impl Program {
    /// Looks the command's first word up in `PATH`. The program inherits this process's environment.
    pub fn find(command: &[OsString]) -> Result<Self, LaunchError> {
        let word = command.first().map_or(OsStr::new(""), OsString::as_os_str);
        let name = word.to_string_lossy().into_owned();
        let (mut path, mut args) = (locate(word, &name)?, command.to_vec());
        let Image { path: image, args: image_args } = executable::image(&path, &args);
        if !image.exists() {
            return Err(LaunchError::NoInterpreter { name, interpreter: image });
        }
        if executable::is_bare_script(&path) {
            (path, args) = (image, image_args);
        }
        let env = std::env::vars_os().collect();
        Ok(Self {
            name,
            path,
            args,
            env,
            cpus: None,
            memory_policy: None,
            input: None,
            output: None,
        })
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

    /// Sends its standard output and its standard error to these files.
    pub fn redirect(&mut self, files: [OwnedFd; 2]) {
        self.output = Some(files.into());
    }

    /// Sets the name that the program sees as its first argument.
    pub fn set_argv0(&mut self, name: OsString) {
        self.args[0] = name;
    }

    /// Sets the affinity mask that the program starts with.
    pub fn restrict_to(&mut self, cpus: &[u32]) {
        self.cpus = Some(cpus.to_vec());
    }

    /// Sets the mode and the nodes that the program starts with, as `set_mempolicy` takes them.
    pub fn set_memory_policy(&mut self, mode: i32, nodes: &[u32]) {
        self.memory_policy = Some(MemoryPolicy { mode, nodes: nodes.to_vec() });
    }

    /// The ELF file that ends up running: the program, or a script's interpreter.
    pub fn image(&self) -> PathBuf {
        executable::image(&self.path, &self.args).path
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
        self.args = executable::image(&self.path, &self.args).args;
        self.path = loader.to_owned();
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
    let mut first_error = None;
    for candidate in candidates {
        match runnable(&candidate) {
            Ok(()) => return Ok(candidate),
            Err(cause) if searched && !candidate.is_file() => drop(cause),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => first_error = first_error.or(Some(cause)),
        }
    }
    let name = name.to_owned();
    Err(match first_error {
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
