//! Runs the program with some settings, exactly as their command line would, and judges the run.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::bail;
use eaves_energy::{Domain, Meter};
use eaves_launch::{Interruptions, Program, Scratch};
use eaves_report::Document;
use eaves_result::Problem;
use eaves_topo::Root;
use eaves_tune::{CommandLine, Ending, Run, Setting};

use super::aim::{self, Aim};
use super::request::Request;
use crate::series::{EnergyObserver, Launcher, Observer, RunTimes, with_threads};

/// Only this much of the end of a run's output is searched.
const TAIL_BYTES: u64 = 4 << 20;

pub struct Runner<'a> {
    request: &'a Request,
    pub command_line: CommandLine,
    /// What `{threads}` stands for unless a setting says otherwise.
    threads: usize,
    launcher: Launcher,
    energy: Option<EnergyObserver<'a>>,
    scratch: Scratch,
    pub interruption: Option<u8>,
    pub runs: usize,
    pub spent_seconds: f64,
}

/// Stops a run that takes too long, first politely.
struct Deadline {
    limit: f64,
    started: Option<(u32, Instant)>,
    has_passed: bool,
}

impl Observer for Deadline {
    fn begin(&mut self, pids: &[u32]) {
        self.started = Some((pids[0], Instant::now()));
    }

    fn poll(&mut self) -> Option<Duration> {
        use nix::sys::signal::{Signal, kill};
        let (root, start) = self.started?;
        if let Ok(left) = Duration::try_from_secs_f64(self.limit - start.elapsed().as_secs_f64()) {
            return Some(left);
        }
        self.limit.is_finite().then_some(())?;
        let signal = if std::mem::replace(&mut self.has_passed, true) {
            Signal::SIGKILL
        } else {
            Signal::SIGTERM
        };
        for task in eaves_launch::threads_below([root]).into_iter().filter(|it| it.pid == it.tid) {
            let _ = kill(nix::unistd::Pid::from_raw(task.pid as i32), signal);
        }
        Some(Duration::from_secs(2))
    }
}

fn tail(path: &PathBuf) -> std::io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

impl<'a> Runner<'a> {
    /// Fails now if the program does not exist, or the aim cannot be measured.
    pub fn new(request: &'a Request, root: &'a Root, cpus: usize) -> anyhow::Result<Self> {
        Program::find(&request.command)?;
        if request.command[0].to_string_lossy().contains('=') {
            bail!(Problem::new(
                "env would take the program's name for a variable, as it has an equals sign",
                "start it through a link or a script"
            ));
        }
        let energy = matches!(request.aim, Aim::Energy)
            .then(|| Meter::live(root, &eaves_energy::Source::ALL));
        if let Some(meter) = energy.as_ref().filter(|it| !it.has(Domain::Package)) {
            let unknown =
                Problem::fixed("this machine has no energy counters", "choose another aim");
            bail!(meter.why_missing(Domain::Package).cloned().unwrap_or(unknown));
        }
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Ok(Self {
            request,
            command_line: CommandLine {
                eaves: request.eaves.clone(),
                environment: environment.collect(),
                ranks: request.ranks,
            },
            threads: if request.ranks.is_some() { 1 } else { cpus },
            launcher: Launcher::new(),
            energy: energy.map(EnergyObserver::new),
            scratch: eaves_launch::scratch()?,
            interruption: None,
            runs: 0,
            spent_seconds: 0.0,
        })
    }

    fn words(&self, settings: &[&Setting]) -> Vec<OsString> {
        let threads = settings.iter().find_map(|it| it.threads).unwrap_or(self.threads);
        let prefix = self.command_line.prefix(settings).into_iter().map(OsString::from);
        prefix.chain(self.request.command.iter().map(|it| with_threads(it, threads))).collect()
    }

    pub fn line(&self, settings: &[&Setting]) -> String {
        eaves_text::command_line(self.words(settings))
    }

    /// Puts one of eaves's commands in front, and has it write its result to a file.
    fn under(&self, command: &str, settings: &[&Setting]) -> (Vec<OsString>, PathBuf) {
        let file = self.scratch.path().join("result.json");
        let _ = std::fs::remove_file(&file);
        let front =
            [&self.request.eaves[..]].into_iter().chain(command.split(' ')).map(OsString::from);
        let output = ["-o".into(), file.as_os_str().to_owned(), "--".into()];
        (front.chain(output).chain(self.words(settings)).collect(), file)
    }

    /// Returns `None` after an interruption.
    fn launch(
        &mut self,
        program: Program,
        deadline: &mut Deadline,
    ) -> anyhow::Result<Option<RunTimes>> {
        if self.interruption.is_some() || Interruptions::catch().wait(Duration::ZERO) {
            self.interruption.get_or_insert(130);
            return Ok(None);
        }
        let observer: &mut dyn Observer = match &mut self.energy {
            Some(it) => it,
            None => deadline,
        };
        let times = self.launcher.run(vec![(program, None)], observer)?;
        (self.runs, self.spent_seconds) = (self.runs + 1, self.spent_seconds + times.seconds);
        self.interruption = times.was_interrupted.then_some(times.status);
        Ok(Some(times).filter(|it| !it.was_interrupted))
    }

    /// Reports on a run in a process of its own, so that this one stays small: a child's peak memory
    /// starts at its parent's. Only the first run shows the program's output.
    pub fn profile(
        &mut self,
        settings: &[&Setting],
        times_only: bool,
    ) -> anyhow::Result<Option<Document>> {
        let command =
            if times_only { "report --times-only --no-source" } else { "report --no-source" };
        let (words, file) = self.under(command, settings);
        let program = if self.runs == 0 { Program::find(&words)? } else { self.captured(&words)? };
        match self.launch(
            program,
            &mut Deadline { limit: f64::INFINITY, started: None, has_passed: false },
        )? {
            Some(RunTimes { status: 0, .. }) => Ok(Some(crate::report::open(&file, None)?)),
            Some(RunTimes { status, .. }) if settings.is_empty() => {
                bail!(Problem::new(
                    format!("the program ended with status {status}"),
                    "make it succeed without eaves first"
                ))
            }
            _ => Ok(None),
        }
    }

    fn output_files(&self) -> [PathBuf; 2] {
        ["stdout", "stderr"].map(|it| self.scratch.path().join(it))
    }

    fn captured(&self, words: &[OsString]) -> anyhow::Result<Program> {
        let ([output, errors], mut program) =
            (self.output_files().map(File::create), Program::find(words)?);
        program.redirect([output?.into(), errors?.into()]);
        Ok(program)
    }

    /// The run is stopped after `limit` seconds.
    pub fn trial(&mut self, settings: &[&Setting], limit: f64) -> anyhow::Result<Ending> {
        let (words, result) = match self.request.aim {
            Aim::Region(_) => self.under("stat -m -g TIME", settings),
            _ => (self.words(settings), PathBuf::new()),
        };
        let mut deadline = Deadline { limit, started: None, has_passed: false };
        let Some(times) = self.launch(self.captured(&words)?, &mut deadline)? else {
            return Ok(Ending::Interrupted);
        };
        let RunTimes { seconds, cpu_seconds, peak_bytes, status, .. } = times;
        let [output, errors] = self.output_files();
        let failed = |why: String| Ok(Ending::Failed { seconds, why });
        if deadline.has_passed {
            return failed(format!("was stopped after {seconds:.1} s"));
        }
        if status != 0 {
            let last = tail(&errors)?
                .lines()
                .rfind(|it| !it.trim().is_empty())
                .map(|it| format!(": {:.100}", it.trim()));
            return failed(format!("ended with status {status}{}", last.unwrap_or_default()));
        }
        let (value, lack) = match &self.request.aim {
            Aim::Time => (Some(seconds), "took no time"),
            Aim::Energy => {
                (self.energy.as_mut().and_then(EnergyObserver::take_joules), "gave no energy")
            }
            Aim::Printed { pattern, .. } => (
                aim::printed(pattern, &tail(&output)?).or(aim::printed(pattern, &tail(&errors)?)),
                "printed no positive number that the pattern matches",
            ),
            Aim::Region(name) => {
                let document = crate::report::open(&result, None)?;
                let region = document.regions.iter().find(|it| it.name == *name);
                (
                    region.and_then(|it| it.value(document.region_time()).or(it.total.seconds)),
                    "did not time that region",
                )
            }
        };
        let Some(value) = value.filter(|it| it.is_normal() && *it > 0.0) else {
            return failed(lack.into());
        };
        if let Some(check) = &self.request.check {
            let mut shell = Command::new("sh");
            shell
                .arg("-c")
                .arg(check)
                .stdin(File::open(output)?)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            if !shell.status()?.success() {
                // A Ctrl-C ends the check too, and says nothing about the setting.
                self.interruption = Interruptions::catch().wait(Duration::ZERO).then_some(130);
                return self.interruption.map_or_else(
                    || failed("failed the check".into()),
                    |_| Ok(Ending::Interrupted),
                );
            }
        }
        Ok(Ending::Finished(Run {
            cost: self.request.aim.value(value),
            seconds,
            cpu_seconds,
            peak_bytes,
        }))
    }
}
