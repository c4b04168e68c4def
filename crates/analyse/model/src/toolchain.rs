//! The user's compiler and its flags.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use eaves_result::Architecture;
use eaves_source::Language;
use eaves_source::kernel::Kernel;

use crate::tool::{ToolError, run, write};

/// A compiler, its flags, and the processor that it compiles for.
#[derive(Debug, Clone)]
pub struct Toolchain {
    pub language: Language,
    /// The program and its leading arguments, such as `ccache gcc`. It is never empty.
    pub compiler: Vec<String>,
    pub flags: Vec<String>,
    pub architecture: Architecture,
    /// The processor's name in llvm-mca, or `native`. It is `None` if the machine file names none.
    pub cpu: Option<String>,
    /// The cached result of [`Self::predefined`], which may be needed for every nest and size.
    pub macros: OnceLock<String>,
}

impl Toolchain {
    /// The compiler and its flags as one line.
    pub fn describe(&self) -> String {
        [&self.compiler[..], &self.flags].concat().join(" ")
    }

    /// The compiler with its flags. Fortran module files go to `directory`.
    pub(crate) fn command(&self, directory: &Path) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]).args(&self.flags).args(["-w", "-fno-lto"]);
        if self.language != Language::C {
            command.arg("-J").arg(directory);
        }
        command
    }

    /// Writes a standalone nest to `directory`. Returns the command that compiles it, which still
    /// lacks the output options, and the name of the source file.
    pub(crate) fn command_for(
        &self,
        kernel: &Kernel,
        directory: &Path,
    ) -> Result<(Command, &'static str), ToolError> {
        let (name, own_flags): (_, &[&str]) = match self.language {
            // A loop that copies memory must not be replaced by a call to `memcpy`.
            Language::C => ("nest.c", &["-fno-builtin", "-std=gnu11"]),
            _ if self.is_gfortran() => (
                "nest.f90",
                // The copy has parentheses around every operation, which the source does not.
                &[
                    "-ffree-form",
                    "-ffree-line-length-none",
                    "-fno-tree-loop-distribute-patterns",
                    "-fno-protect-parens",
                ],
            ),
            _ => ("nest.f90", &[]),
        };
        write(&directory.join(name), &kernel.text)?;
        let mut command = self.command(directory);
        command.args(own_flags).arg(directory.join(name));
        Ok((command, name))
    }

    /// Also recognises gfortran behind a wrapper such as `mpifort`.
    fn is_gfortran(&self) -> bool {
        self.compiler[0].contains("gfortran") || self.predefined().contains("__GFORTRAN__")
    }

    /// The compiler's predefined macros as `#define` lines. It is empty if the compiler fails.
    pub fn predefined(&self) -> &str {
        self.macros.get_or_init(|| self.ask_for_macros())
    }

    /// The processor that `-march=native` selects, if the compiler reports it.
    pub(crate) fn host_name(&self) -> Option<String> {
        let mut command = Command::new(&self.compiler[0]);
        let options =
            run(command.args(&self.compiler[1..]).args(["-march=native", "-Q", "--help=target"]));
        let name = options
            .ok()?
            .lines()
            .find_map(|line| Some(line.trim().strip_prefix("-march=")?.trim().to_owned()));
        name.filter(|name| !name.is_empty() && !name.starts_with("x86-64"))
    }

    fn ask_for_macros(&self) -> String {
        let language = if self.language == Language::C { "c" } else { "f95-cpp-input" };
        let mut command = Command::new(&self.compiler[0]);
        run(command.args(&self.compiler[1..]).args(&self.flags).args([
            "-dM",
            "-E",
            "-x",
            language,
            "/dev/null",
        ]))
        .unwrap_or_default()
    }
}
