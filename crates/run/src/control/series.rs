//! One command, run again and again on other CPUs.

use std::ffi::{OsStr, OsString};

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::{Duration, Instant};

use anyhow::Context;
use eaves_launch::{Held, Program};

use eaves_pin::{Plan, Request};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::input::Input;

const THREADS: &[u8] = b"{threads}";
const NO_INPUT: &str = "cannot give every run the same standard input";

/// Receives a description of each run of a series, just before it starts.
pub type OnRun<'a> = &'a dyn Fn(&str);

pub struct Series<'a> {
    command: &'a [OsString],
    input: Input,
    on_run: OnRun<'a>,
    pub warnings: Vec<String>,
    /// The status that ended the series early.
    pub stop_status: Option<u8>,
}

/// Goes along with one run.
pub trait Observer {
    /// Every process exists, and none has started.
    fn begin(&mut self, pids: &[u32]);
    /// As for `Running::wait`.
    fn poll(&mut self) -> Option<Duration> {
        None
    }
    fn end(&mut self) {}
}

pub struct RunTimes {
    pub seconds: f64,
    pub cpu_seconds: f64,
}

/// A command line as reports give it. Bytes that are not UTF-8 are replaced.
pub fn command_text(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

fn with_threads(word: &OsStr, threads: usize) -> OsString {
    let (mut rest, mut filled) = (word.as_bytes(), Vec::new());
    while let Some(place) = rest.windows(THREADS.len()).position(|window| window == THREADS) {
        filled.extend([&rest[..place], threads.to_string().as_bytes()].concat());
        rest = &rest[place + THREADS.len()..];
    }
    OsString::from_vec([&filled, rest].concat())
}

impl<'a> Series<'a> {
    /// Fails now if the program does not exist.
    pub fn new(command: &'a [OsString], on_run: OnRun<'a>) -> anyhow::Result<Self> {
        let input = Input::new().context(NO_INPUT)?;
        let series = Self { command, input, on_run, warnings: Vec::new(), stop_status: None };
        series.program(1).map(|_| series)
    }

    pub fn command_text(&self) -> Vec<String> {
        command_text(self.command)
    }

    fn program(&self, threads: usize) -> anyhow::Result<Program> {
        let mut program = Program::find(
            &self.command.iter().map(|word| with_threads(word, threads)).collect::<Vec<_>>(),
        )?;
        // A count from the user's shell would be the same in every run. Placement sets them anew.
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if name.ends_with("_NUM_THREADS") || name == "GOMAXPROCS" || name == "PYTHON_CPU_COUNT"
            {
                program.remove_env(&name);
            }
        }
        program.set_env("EAVES_THREADS", threads.to_string());
        Ok(program)
    }

    /// Starts a copy of the command on each list of CPUs, and waits for all. `None`, with `stop_status` set,
    /// if one failed or was interrupted. The first call must be a run to warm up, as it may start fewer.
    pub fn run(
        &mut self,
        label: &str,
        copies: &[&[u32]],
        observer: &mut dyn Observer,
    ) -> anyhow::Result<Option<RunTimes>> {
        (self.on_run)(label);
        let copies = if self.input.is_unread_pipe() { &copies[..1] } else { copies };
        let (mut held, mut watches) = (Vec::new(), Vec::new());
        for cpus in copies {
            let mut program = self.program(cpus.len())?;
            let cpus = cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
            watches.push(Plan::new(Request { cpus, ..Request::default() })?.apply(&mut program)?);
            self.input.offer().context(NO_INPUT)?;
            held.push(program.hold()?);
        }
        observer.begin(&held.iter().map(Held::pid).collect::<Vec<_>>());
        let start = Instant::now();
        let running = held.into_iter().map(Held::release).collect::<Result<Vec<_>, _>>()?;
        let (mut cpu_seconds, mut seconds, last) = (0.0, 0.0, running.len() - 1);
        for (copy, (running, watch)) in running.into_iter().zip(watches).enumerate() {
            if self.stop_status.is_some() {
                let _ = kill(Pid::from_raw(running.pid() as i32), Signal::SIGTERM);
            }
            let ended = running.wait(|| observer.poll())?;
            if copy == last {
                seconds = start.elapsed().as_secs_f64();
                observer.end();
            }
            for warning in watch.finish(&ended).warnings {
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
            let outcome = ended.reap()?;
            cpu_seconds += (outcome.usage.user + outcome.usage.system).as_secs_f64();
            let status = outcome.exit.status_or(outcome.interruption);
            if self.stop_status.is_none() && status != 0 {
                self.stop_status = Some(status);
                self.warnings
                    .push(format!("the series ended early, with status {status} in {label}"));
            }
        }
        self.input.take_back().context(NO_INPUT)?;
        Ok(self.stop_status.is_none().then_some(RunTimes { seconds, cpu_seconds }))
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
