//! Runs one command repeatedly, for the commands that compare runs.

use std::ffi::{OsStr, OsString};

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::{Duration, Instant};

use eaves_energy::{Domain, Energy, Meter};
use eaves_launch::{Held, Program, RepeatedInput};

use eaves_pin::{PlacementMonitor, Plan, Request};
use eaves_result::Problem;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const THREADS_PLACEHOLDER: &[u8] = b"{threads}";

/// Receives a description of each run of a series, just before it starts.
pub type OnRun<'a> = &'a dyn Fn(&str);

pub struct Series<'a> {
    command: &'a [OsString],
    launcher: Launcher,
    on_run: OnRun<'a>,
    pub warnings: Vec<String>,
    /// The exit status that ended the series early.
    pub stop_status: Option<u8>,
}

/// Measures something during one run.
pub trait Observer {
    /// Is called when every process exists, and none has started its program.
    fn begin(&mut self, pids: &[u32]);
    /// Is called at once, and again after the time that it returns.
    fn poll(&mut self) -> Option<Duration> {
        None
    }
    /// Is called as soon as the last process has ended.
    fn end(&mut self) {}
}

/// Measures the energy of each run.
pub struct EnergyObserver<'a> {
    pub meter: Meter<'a>,
    pub energy: Option<Energy>,
}

impl Observer for EnergyObserver<'_> {
    fn begin(&mut self, _: &[u32]) {
        self.meter.lap(Instant::now());
    }

    fn poll(&mut self) -> Option<Duration> {
        self.meter.poll(Instant::now())
    }

    fn end(&mut self) {
        self.energy = Some(self.meter.lap(Instant::now()));
    }
}

impl<'a> EnergyObserver<'a> {
    pub fn new(meter: Meter<'a>) -> Self {
        Self { meter, energy: None }
    }

    /// The last run's energy in all packages, and in their memory if that is measured.
    pub fn take_joules(&mut self) -> Option<f64> {
        let energy = self.energy.take()?;
        let dram =
            if self.meter.has(Domain::Dram) { energy.joules(Domain::Dram, |_| true)? } else { 0.0 };
        Some(energy.joules(Domain::Package, |_| true)? + dram)
    }
}

#[derive(Default)]
pub struct RunTimes {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak resident memory of the largest process.
    pub peak_bytes: u64,
    /// The first status that is not 0.
    pub status: u8,
    pub was_interrupted: bool,
    warnings: Vec<String>,
}

/// Starts and times each run of a series, and gives all the same input.
pub struct Launcher {
    input: RepeatedInput,
}

impl Launcher {
    pub fn new() -> Self {
        Self { input: RepeatedInput::of_this_process() }
    }

    /// Starts some programs together, each perhaps pinned, and waits for all. If one fails, the rest are ended.
    pub fn run(
        &mut self,
        programs: Vec<(Program, Option<PlacementMonitor>)>,
        observer: &mut dyn Observer,
    ) -> anyhow::Result<RunTimes> {
        let (mut held, mut watches) = (Vec::new(), Vec::new());
        for (program, watch) in programs {
            let program = self.input.give_to(&program).map_err(|error| {
                Problem::new(error.to_string(), "redirect standard input from a file")
            })?;
            held.push(program.hold()?);
            watches.push(watch);
        }
        observer.begin(&held.iter().map(Held::pid).collect::<Vec<_>>());
        let start = Instant::now();
        let running = held.into_iter().map(Held::release).collect::<Result<Vec<_>, _>>()?;
        let (mut times, last) = (RunTimes::default(), running.len() - 1);
        for (copy, (running, watch)) in running.into_iter().zip(watches).enumerate() {
            if times.status != 0 {
                let _ = kill(Pid::from_raw(running.pid() as i32), Signal::SIGTERM);
            }
            let ended = running.wait(|| observer.poll())?;
            if copy == last {
                times.seconds = start.elapsed().as_secs_f64();
                observer.end();
            }
            times.warnings.extend(watch.into_iter().flat_map(|it| it.finish(&ended).warnings));
            let outcome = ended.reap()?;
            times.cpu_seconds += (outcome.usage.user + outcome.usage.system).as_secs_f64();
            times.peak_bytes = times.peak_bytes.max(outcome.usage.peak_bytes);
            times.was_interrupted |= outcome.interruption.is_some();
            if times.status == 0 {
                times.status = outcome.exit.status_or(outcome.interruption);
            }
        }
        self.input.finish_run();
        Ok(times)
    }
}

/// A command line as reports give it. Bytes that are not UTF-8 are replaced.
pub fn command_text(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Replaces each `{threads}` in an argument by the number of threads.
pub fn with_threads(word: &OsStr, threads: usize) -> OsString {
    let (mut rest, mut filled) = (word.as_bytes(), Vec::new());
    while let Some(index) =
        rest.windows(THREADS_PLACEHOLDER.len()).position(|window| window == THREADS_PLACEHOLDER)
    {
        filled.extend([&rest[..index], threads.to_string().as_bytes()].concat());
        rest = &rest[index + THREADS_PLACEHOLDER.len()..];
    }
    OsString::from_vec([&filled, rest].concat())
}

impl<'a> Series<'a> {
    /// Fails now if the program does not exist.
    pub fn new(command: &'a [OsString], on_run: OnRun<'a>) -> anyhow::Result<Self> {
        let launcher = Launcher::new();
        let series = Self { command, launcher, on_run, warnings: Vec::new(), stop_status: None };
        series.program(1).map(|_| series)
    }

    pub fn command_text(&self) -> Vec<String> {
        command_text(self.command)
    }

    fn program(&self, threads: usize) -> anyhow::Result<Program> {
        let mut program = Program::find(
            &self.command.iter().map(|word| with_threads(word, threads)).collect::<Vec<_>>(),
        )?;
        // A thread count from the user's shell would be the same in every run. The placement sets
        // these variables again.
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if name.ends_with("_NUM_THREADS") || name == "GOMAXPROCS" || name == "PYTHON_CPU_COUNT"
            {
                program.remove_env(&name);
            }
        }
        program.set_env("EAVES_THREADS", threads.to_string());
        Ok(program)
    }

    /// Starts a copy of the command on each list of CPUs, and waits for all. If one fails or is
    /// interrupted, it sets `stop_status` and returns `None`.
    ///
    /// The first call must be a warm-up run, because it starts only one copy if standard input is a
    /// pipe.
    pub fn run(
        &mut self,
        label: &str,
        copies: &[&[u32]],
        observer: &mut dyn Observer,
    ) -> anyhow::Result<Option<RunTimes>> {
        (self.on_run)(label);
        let copies = if self.launcher.input.is_unread_pipe() { &copies[..1] } else { copies };
        let mut programs = Vec::new();
        for cpus in copies {
            let mut program = self.program(cpus.len())?;
            let cpus = cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
            let watch = Plan::new(Request { cpus, ..Request::default() })?.apply(&mut program)?;
            programs.push((program, Some(watch)));
        }
        let mut times = self.launcher.run(programs, observer)?;
        for warning in std::mem::take(&mut times.warnings) {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        if self.stop_status.is_none() && times.status != 0 {
            self.stop_status = Some(times.status);
            self.warnings
                .push(format!("the series ended early, with status {} in {label}", times.status));
        }
        Ok(self.stop_status.is_none().then_some(times))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_replaces_each_placeholder_and_nothing_else() {
        let word = OsStr::from_bytes(b"-j{threads}\xff{threads}{thread}");
        assert_eq!(with_threads(word, 12).as_bytes(), b"-j12\xff12{thread}");
    }
}
