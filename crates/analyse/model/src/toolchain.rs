//! The user's compiler and flags, and running such tools.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use eaves_result::Architecture;
use eaves_source::Language;
use eaves_source::lift::Lifted;

#[derive(Debug, Clone)]
pub struct Toolchain {
    pub language: Language,
    /// The program, and any words that belong to it. Never empty.
    pub compiler: Vec<String>,
    pub flags: Vec<String>,
    pub architecture: Architecture,
    /// As llvm-mca names it, or `native`. `None` if the machine file does not say.
    pub cpu: Option<String>,
    /// What [`Self::predefined`] has been told, which each nest and each size may ask for.
    pub macros: OnceLock<String>,
}

/// Gives standard output, or a line on what went wrong.
pub(crate) fn run(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stdin(Stdio::null())
        .env("LC_ALL", "C")
        .output()
        .map_err(|error| format!("cannot run {program}: {error}"))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    // For an unknown processor, LLVM's tools only warn.
    let complaint = messages.lines().find(|line| line.contains("not a recognized"));
    if output.status.success() && complaint.is_none() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = complaint
        .or(messages.lines().find(|line| line.to_lowercase().contains("error")))
        .or(messages.lines().next());
    Err(format!(
        "{program} failed: {}",
        complaint.map_or(output.status.to_string(), |line| line.trim().chars().take(300).collect())
    ))
}

pub(crate) fn scratch() -> Result<eaves_launch::Scratch, String> {
    eaves_launch::scratch().map_err(|error| error.to_string())
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), String> {
    std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

impl Toolchain {
    pub fn describe(&self) -> String {
        [&self.compiler[..], &self.flags].concat().join(" ")
    }

    /// What it writes besides its output goes to `directory`.
    pub(crate) fn command(&self, directory: &Path) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]).args(&self.flags).args(["-w", "-fno-lto"]);
        if self.language != Language::C {
            command.arg("-J").arg(directory);
        }
        command
    }

    /// A command that compiles a lifted nest, but for its output. Also gives the source file's name.
    pub(crate) fn command_for(
        &self,
        lifted: &Lifted,
        directory: &Path,
    ) -> Result<(Command, &'static str), String> {
        let (name, own_flags): (_, &[&str]) = match self.language {
            // A copying loop is to stay a loop, and not become a call.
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
        write(&directory.join(name), &lifted.text)?;
        let mut command = self.command(directory);
        command.args(own_flags).arg(directory.join(name));
        Ok((command, name))
    }

    /// Also behind another name, such as `mpifort`.
    fn is_gfortran(&self) -> bool {
        self.compiler[0].contains("gfortran") || self.predefined().contains("__GFORTRAN__")
    }

    /// The compiler's own macros, as `#define` lines. Empty if it cannot be asked.
    pub fn predefined(&self) -> &str {
        self.macros.get_or_init(|| self.ask_for_macros())
    }

    /// The processor that the compiler takes this host for, if it tells.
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
