//! Running eaves's own commands: the same executable, with `--json`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::BufReader;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use eaves_launch::Program;
use serde::de::DeserializeOwned;

/// A failure of which eaves's own command has told the user already.
#[derive(Debug)]
pub struct AlreadySaid;

impl std::fmt::Display for AlreadySaid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("eaves failed")
    }
}

impl std::error::Error for AlreadySaid {}

static ECHO: AtomicBool = AtomicBool::new(false);

pub(crate) fn echo_commands(echo: bool) {
    ECHO.store(echo, Ordering::Relaxed);
}

/// A command line of eaves, such as `Eaves::new(["freq"]).arg("--json")`.
#[derive(Debug, Clone, Default)]
pub struct Eaves {
    words: Vec<OsString>,
    env: Vec<(String, OsString)>,
}

impl Eaves {
    pub fn new(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::default().args(words)
    }

    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Adds the flag if there is a value for it.
    pub fn option(self, flag: &str, value: Option<impl std::fmt::Display>) -> Self {
        self.args(value.map(|value| format!("{flag}={value}")))
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Ends the options with the user's program, if there is one. One that cannot run is an error.
    pub fn program(self, program: &[OsString]) -> anyhow::Result<Self> {
        if program.is_empty() {
            return Ok(self);
        }
        Program::find(program)?;
        Ok(self.arg("--").args(program))
    }

    /// The result of a command that runs no program of the user's. Its messages are passed on.
    pub fn json<T: DeserializeOwned>(self) -> anyhow::Result<T> {
        let mut command = self.arg("--json").command()?;
        let output = command.stderr(Stdio::inherit()).output().context("cannot run eaves")?;
        anyhow::ensure!(output.status.success(), AlreadySaid);
        serde_json::from_slice(&output.stdout).context("cannot read the result of eaves")
    }

    /// The exit status and the result of a command that may run `program`, which keeps the
    /// standard streams and gets the signals.
    pub fn report<T: DeserializeOwned>(self, program: &[OsString]) -> anyhow::Result<(u8, T)> {
        let directory = eaves_launch::scratch()?;
        let status = self.reporting_into(directory.path()).program(program)?.wait(|| None)?;
        let file = report_in(directory.path()).ok_or_else(|| no_result(status))?;
        Ok((status, serde_json::from_reader(BufReader::new(file))?))
    }

    /// Has it write its JSON into an empty directory, for [`report_in`].
    pub fn reporting_into(self, directory: &Path) -> Self {
        self.arg("-o").arg(directory.join("result.json"))
    }

    /// Runs it with these streams, passes signals on, and gives its status. `poll` is called at
    /// once, and again after the time that it returns.
    pub fn wait(self, poll: impl FnMut() -> Option<Duration>) -> anyhow::Result<u8> {
        let words: Vec<OsString> = [self.executable()?].into_iter().chain(self.words).collect();
        let mut program = Program::find(&words)?;
        self.env.into_iter().for_each(|(name, value)| program.set_env(&name, value));
        Ok(program.hold()?.release()?.wait(poll)?.reap()?.exit.status())
    }

    /// Becomes the command, which then fails with LIKWID's status. It returns only if that fails.
    pub fn exec(self) -> anyhow::Result<u8> {
        let mut command = std::process::Command::new(self.executable()?);
        command.arg("--failure-status=1").args(self.words).envs(self.env);
        Err(command.exec()).context("cannot run eaves")
    }

    pub fn command(self) -> anyhow::Result<std::process::Command> {
        let mut command = std::process::Command::new(self.executable()?);
        command.args(self.words).envs(self.env);
        Ok(command)
    }

    fn executable(&self) -> anyhow::Result<OsString> {
        if ECHO.load(Ordering::Relaxed) {
            crate::note(&format!("running eaves {}", self.words.join(OsStr::new(" ")).display()));
        }
        let path = std::env::current_exe().context("cannot find eaves's own executable")?;
        // Under that name, it would start the front end again.
        anyhow::ensure!(
            !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"likwid-")),
            "{} must be a symbolic link to eaves, not a copy",
            path.display()
        );
        Ok(path.into())
    }
}

/// Under an MPI launcher, eaves adds the rank to the file's name.
pub fn report_in(directory: &Path) -> Option<File> {
    let mut files = directory.read_dir().ok()?.flatten();
    File::open(files.find(|it| it.file_name().as_encoded_bytes().starts_with(b"result"))?.path())
        .ok()
}

pub fn no_result(status: u8) -> anyhow::Error {
    match status {
        1 | 2 | 125..=127 => AlreadySaid.into(),
        _ => anyhow::anyhow!("eaves ended with status {status} and no result"),
    }
}
