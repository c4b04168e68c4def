//! Tests of the behaviour that all commands share.

mod flags;
mod mishaps;
mod mistakes;
mod names;
#[cfg(target_arch = "x86_64")]
mod runtimes;

use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_testkit::in_repository;

const EAVES: &str = env!("CARGO_BIN_EXE_eaves");

/// A working directory, with `disk` for the outputs and `spare` for temporary files.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for directory in ["disk", "spare"] {
            std::fs::create_dir(desk.path(directory)).unwrap();
        }
        for file in ["examples/jacobi.f90", "examples/heat.c", "machines/zen2-epyc-7452.toml"] {
            let name = Path::new(file).file_name().unwrap();
            std::fs::copy(in_repository(file), desk.0.path().join(name)).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn names_in(&self, directory: &str) -> Vec<String> {
        let entries = self.path(directory).read_dir().unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    /// Builds a shell script in which `$EAVES` is the binary under test.
    fn shell(&self, script: &str) -> Command {
        self.within(&[], script)
    }

    fn within(&self, wrapper: &[&str], script: &str) -> Command {
        // The script gets no terminal, because eaves would write to it as a last resort.
        let mut command = Command::new("setsid");
        command.args(wrapper).args(["sh", "-c", script]).current_dir(self.0.path());
        command.env("EAVES", EAVES).env("TMPDIR", self.path("spare"));
        command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        command
    }
}
