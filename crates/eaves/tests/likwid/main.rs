//! The stand-ins for LIKWID, as its users' scripts and programs meet them.

#[cfg(target_arch = "x86_64")]
mod bench;

use std::path::PathBuf;
use std::process::Command;

use eaves_testkit::{Ran, run};

const EAVES: &str = env!("CARGO_BIN_EXE_eaves");

/// A home directory to run shell commands in, where `eaves` and each `likwid-*` are this build.
/// Debian's own are under `/usr/bin`.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(home.path("bin")).unwrap();
        let names = eaves_likwid::names().map(|name| format!("likwid-{name}"));
        for name in names.chain(["eaves".into()]) {
            std::os::unix::fs::symlink(EAVES, home.path("bin").join(name)).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn run(&self, script: &str) -> Ran {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-c", script]).current_dir(&self.0).env("HOME", self.0.path());
        run(shell.env("PATH", path).env_remove("XDG_CONFIG_HOME"))
    }
}
