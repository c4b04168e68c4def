//! What the tests share: skipping by name, and building and running test programs.

mod environment;
pub mod kernel_events;
pub mod machine_tree;
pub mod pmu_tree;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Skips the test unless something that can be installed is there. In CI that is a failure.
#[macro_export]
macro_rules! need_software {
    ($present:expr, $what:expr) => {
        if !$present {
            assert!(std::env::var_os("CI").is_none(), "CI must provide {}", $what);
            return $crate::announce_skip($what);
        }
    };
}

/// Skips the test unless this machine has the hardware for it.
#[macro_export]
macro_rules! need_hardware {
    ($present:expr, $what:expr) => {
        if !$present {
            return $crate::announce_skip($what);
        }
    };
}

/// Skips the test unless the program is in `PATH`. In CI that is a failure.
#[macro_export]
macro_rules! need_tool {
    ($name:expr) => {
        $crate::need_software!($crate::has_tool($name), $name)
    };
}

pub fn announce_skip(missing: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // Not `eprintln!`, which the test harness hides when a test passes.
    let _ = std::io::stderr().write_all(format!("SKIPPED {test}: needs {missing}\n").as_bytes());
}

/// Configures property tests to use the same cases in every run, and to save no failures.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

pub fn has_tool(name: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|dir| dir.join(name).is_file())
}

/// Finds a Python that can import these modules. The path is the real interpreter's, not a shim's.
pub fn python_with(modules: &str) -> Option<String> {
    let script = format!("import sys, {modules}; print(sys.executable)");
    ["python3", "/usr/bin/python3"].into_iter().find_map(|python| {
        let output = Command::new(python).args(["-c", &script]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    })
}

pub fn has_cpu_flag(flag: &str) -> bool {
    std::fs::read_to_string("/proc/cpuinfo").unwrap().split_whitespace().any(|word| word == flag)
}

/// The CPUs that this process may use, as the kernel lists them.
pub fn allowed_cpus() -> Vec<u32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    };
    list.trim().split(',').flat_map(range).collect()
}

/// A path given relative to the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3).unwrap().join(path)
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    /// The status as a shell reports it, which is 128 plus the signal for a killed command.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn stdout_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    let output = command
        .stdin(Stdio::null())
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    Ran {
        status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// A test program, which is deleted when this is dropped.
pub struct Built {
    pub path: PathBuf,
    _dir: tempfile::TempDir,
}

impl AsRef<OsStr> for Built {
    fn as_ref(&self) -> &OsStr {
        self.path.as_os_str()
    }
}

/// Compiles `tests/programs/SOURCE`. The flags follow the source, so they may name libraries.
#[track_caller]
pub fn compile(compiler: &str, source: &str, flags: &[&str]) -> Built {
    try_compile(compiler, source, flags).unwrap_or_else(|messages| panic!("{source}: {messages}"))
}

/// The same as [`compile`], for a test that skips when a library or its header is missing.
pub fn try_compile(compiler: &str, source: &str, flags: &[&str]) -> io::Result<Built> {
    let dir = tempfile::tempdir().unwrap();
    let source = in_repository("tests/programs").join(source);
    let path = dir.path().join(source.file_stem().unwrap());
    let mut command = Command::new(compiler);
    command.current_dir(dir.path()).arg(&source).arg("-o").arg(&path).args(flags);
    let output =
        command.output().map_err(|error| io::Error::other(format!("{compiler}: {error}")))?;
    match output.status.success() {
        true => Ok(Built { path, _dir: dir }),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
    }
}
