//! Tests LIKWID's commands under their own names, also against the real LIKWID and with Kerncraft.
//! Checks that need several sockets are in `tests/guest/topology.sh`.

#[cfg(target_arch = "x86_64")]
mod bench;
mod control;
mod kerncraft;
mod library;
mod mpirun;
mod perfctr;
mod pin;
mod timelines;
mod topology;

use std::path::PathBuf;
use std::process::Command;

use eaves_testkit::{Built, Ran, allowed_cpus, compile, run};

const EAVES: &str = env!("CARGO_BIN_EXE_eaves");

/// A home directory to run shell commands in, where `eaves` and `likwid-*` are this build.
/// Debian's own are under `/usr/bin`. `$B` is the last CPU that the tests may use.
struct Home {
    dir: tempfile::TempDir,
    programs: Vec<Built>,
}

impl Home {
    fn new() -> Self {
        let home = Self { dir: tempfile::tempdir().unwrap(), programs: Vec::new() };
        std::fs::create_dir(home.path("bin")).unwrap();
        let names = eaves_likwid::names().map(|name| format!("likwid-{name}"));
        for name in names.chain(["eaves".into()]) {
            std::os::unix::fs::symlink(EAVES, home.path("bin").join(name)).unwrap();
        }
        home
    }

    /// Builds `tests/programs/SOURCE` with eaves's markers, and puts it in `PATH`.
    fn with(mut self, compiler: &str, source: &str, flags: &str) -> Self {
        let sdk = self.output("eaves sdk --cflags --libs");
        let flags: Vec<_> = flags.split_whitespace().chain(sdk.split_whitespace()).collect();
        let built = compile(compiler, source, &flags);
        let link = self.path("bin").join(built.path.file_name().unwrap());
        std::os::unix::fs::symlink(&built.path, link).unwrap();
        self.programs.push(built);
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, script: &str) -> Command {
        let (mut shell, cpus) = (Command::new("bash"), allowed_cpus());
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        shell.args(["-c", script]).current_dir(&self.dir).env("PATH", path);
        // The engine is unpacked once for all tests.
        shell.env("HOME", self.dir.path()).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        shell.env("B", cpus[cpus.len() - 1].to_string());
        shell
            .env_remove("XDG_CONFIG_HOME")
            .env_remove("OMP_NUM_THREADS")
            .env_remove("EAVES_LIKWID_STAT");
        shell
    }

    #[track_caller]
    fn run(&self, script: &str) -> Ran {
        run(&mut self.command(script))
    }

    #[track_caller]
    fn output(&self, script: &str) -> String {
        self.run(script).succeeded().stdout
    }

    /// Asserts that the script fails with status 1, prints `words`, and does not create the file
    /// `ran`.
    #[track_caller]
    fn refuses(&self, script: &str, words: &str) {
        let ran = self.run(script);
        assert!(ran.status == 1 && ran.stderr.contains(words), "{script}: {ran:#?}");
        assert!(!self.path("ran").exists(), "{script}");
    }
}

/// The fields after the label, in the first line of CSV that has it.
#[track_caller]
fn fields<'a>(csv: &'a str, label: &str) -> Vec<&'a str> {
    let line = csv.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(','));
    line.unwrap_or_else(|| panic!("no {label} in\n{csv}"))
        .trim_end_matches(',')
        .split(',')
        .collect()
}

/// The allowed CPUs in the order of `N:0`, `N:1` and so on.
fn cpus_in_order(home: &Home) -> Vec<String> {
    home.output("eaves cpus N").trim().split(',').map(String::from).collect()
}
