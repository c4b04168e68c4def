//! The life of the program's process. It is forked and held before `exec`, runs, becomes a zombie,
//! and is reaped.

use std::ffi::{CString, OsStr, c_char, c_ulong};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use crate::error::LaunchError;
use crate::exit::Exit;
use crate::program::Program;
use crate::signals::{self, Wake};
use crate::usage::Usage;

/// How a reaped program ended, and what it used.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub pid: u32,
    pub exit: Exit,
    pub elapsed: Duration,
    pub usage: Usage,
    /// The signal by which someone asked eaves to stop, even if the program survived it.
    pub interruption: Option<i32>,
}

/// A forked child that waits before `exec`. Dropping it ends the child, and the program never runs.
pub struct Held {
    pid: i32,
    name: String,
    go: PipeWriter,
    failure: PipeReader,
}

const FAILED_AFFINITY: u8 = 0;
const FAILED_EXEC: u8 = 1;
const FAILED_MEMORY_POLICY: u8 = 2;
const FAILED_INPUT: u8 = 3;

fn system(action: &'static str) -> impl Fn(io::Error) -> LaunchError {
    move |cause| LaunchError::System { action, cause }
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|s| s.as_ptr()).chain([std::ptr::null()]).collect()
}

/// Builds a bit mask of any length, because `cpu_set_t` ends at CPU 1023.
fn mask(cpus: &[u32]) -> Vec<c_ulong> {
    let mut words = vec![0; cpus.iter().max().map_or(0, |&cpu| cpu / c_ulong::BITS + 1) as usize];
    for &cpu in cpus {
        words[(cpu / c_ulong::BITS) as usize] |= 1 << (cpu % c_ulong::BITS);
    }
    words
}

impl Program {
    /// Forks, and stops short of `exec` so that counters can be attached first.
    ///
    /// From here on this thread, and those it starts, block the signals that are forwarded.
    pub fn hold(&self) -> Result<Held, LaunchError> {
        Held::fork(self).map_err(system("start a process"))
    }
}

impl Held {
    fn fork(program: &Program) -> io::Result<Self> {
        let path = c_string(program.path.as_os_str())?;
        let args: Vec<_> =
            program.args.iter().map(|arg| c_string(arg)).collect::<Result<_, _>>()?;
        let env: Vec<_> = (program.env.iter())
            .map(|(name, value)| c_string(&[name.as_os_str(), value].join(OsStr::new("="))))
            .collect::<Result<_, _>>()?;
        let (argv, envp) = (pointers(&args), pointers(&env));
        let policy =
            program.memory_policy.as_ref().map(|policy| (policy.mode, mask(&policy.nodes)));
        let mask = program.cpus.as_deref().map(mask);
        let (wait_for_go, go) = io::pipe()?;
        let (failure, report_failure) = io::pipe()?;
        let original_signals = signals::block();

        // SAFETY: the child makes only async-signal-safe calls, on memory that was prepared above,
        // and leaves by `execve` or `_exit`.
        let pid = unsafe {
            let pid = libc::fork();
            if pid == 0 {
                let fail = |step: u8| {
                    let report = [step, *libc::__errno_location() as u8];
                    libc::write(report_failure.as_raw_fd(), report.as_ptr().cast(), report.len());
                    libc::_exit(125)
                };
                libc::close(go.as_raw_fd());
                if let Some(input) = &program.input
                    && libc::dup2(input.as_raw_fd(), libc::STDIN_FILENO) < 0
                {
                    fail(FAILED_INPUT);
                }
                for (file, stream) in program
                    .output
                    .iter()
                    .flat_map(|it| it.iter())
                    .zip([libc::STDOUT_FILENO, libc::STDERR_FILENO])
                {
                    if libc::dup2(file.as_raw_fd(), stream) < 0 {
                        fail(FAILED_EXEC);
                    }
                }
                if let Some(mask) = &mask
                    && libc::sched_setaffinity(0, size_of_val(&mask[..]), mask.as_ptr().cast()) != 0
                {
                    fail(FAILED_AFFINITY);
                }
                if let Some((mode, nodes)) = &policy {
                    // The kernel reads one bit fewer than it is told.
                    let bits = 8 * size_of_val(&nodes[..]) + 1;
                    if libc::syscall(libc::SYS_set_mempolicy, *mode, nodes.as_ptr(), bits) != 0 {
                        fail(FAILED_MEMORY_POLICY);
                    }
                }
                if libc::read(wait_for_go.as_raw_fd(), [0u8].as_mut_ptr().cast(), 1) != 1 {
                    libc::_exit(125);
                }
                libc::signal(libc::SIGPIPE, signals::inherited_sigpipe());
                libc::sigprocmask(
                    libc::SIG_SETMASK,
                    original_signals.as_ref(),
                    std::ptr::null_mut(),
                );
                libc::execve(path.as_ptr(), argv.as_ptr(), envp.as_ptr());
                fail(FAILED_EXEC);
            }
            pid
        };
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { pid, name: program.name.clone(), go, failure })
    }

    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Lets the child `exec` the program.
    pub fn release(mut self) -> Result<Running, LaunchError> {
        let started = Instant::now();
        // The write fails if the child has already exited, and then its report says why.
        let _ = self.go.write_all(&[1]);
        let mut report = Vec::new();
        self.failure.read_to_end(&mut report).map_err(system("start a process"))?;
        let &[step, errno] = &report[..] else {
            return Ok(Running { pid: self.pid, started });
        };
        let _ = reap(self.pid);
        let cause = io::Error::from_raw_os_error(errno.into());
        Err(match step {
            FAILED_AFFINITY => system("move the program to its CPUs")(cause),
            FAILED_MEMORY_POLICY => system("set the program's memory policy")(cause),
            FAILED_INPUT => system("give the program its standard input")(cause),
            _ => LaunchError::NotExecutable { name: self.name, cause },
        })
    }
}

/// A program that has passed `exec`.
pub struct Running {
    pid: i32,
    started: Instant,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Forwards signals until the program ends.
    ///
    /// `poll` is called at once, and again after the time that it returns; `None` ends the calls.
    pub fn wait(self, mut poll: impl FnMut() -> Option<Duration>) -> Result<Zombie, LaunchError> {
        let mut interruption = None;
        let mut next_poll = Some(Instant::now());
        while !has_ended(self.pid).map_err(system("wait for the program"))? {
            if next_poll.is_some_and(|due| due <= Instant::now()) {
                next_poll = poll().map(|pause| Instant::now() + pause);
            }
            // The wait is bounded, because a thread that does not block SIGCHLD may take it.
            let pause = next_poll.map_or(Duration::from_secs(1), |due| {
                due.saturating_duration_since(Instant::now())
            });
            if let Wake::Signal { number, forward } = signals::wait(pause) {
                if signals::is_interruption(number) {
                    interruption.get_or_insert(number);
                }
                if forward {
                    // SAFETY: no memory is involved, and the pid stays ours until it is reaped.
                    unsafe { libc::kill(self.pid, number) };
                }
            }
        }
        Ok(Zombie { pid: self.pid, elapsed: self.started.elapsed(), interruption })
    }
}

/// The program has ended, and `/proc/PID` still describes its main thread.
pub struct Zombie {
    pid: i32,
    elapsed: Duration,
    interruption: Option<i32>,
}

impl Zombie {
    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    pub fn reap(self) -> Result<Outcome, LaunchError> {
        let (exit, usage) = reap(self.pid).map_err(system("wait for the program"))?;
        Ok(Outcome {
            pid: self.pid(),
            exit,
            elapsed: self.elapsed,
            usage,
            interruption: self.interruption,
        })
    }
}

fn has_ended(pid: i32) -> io::Result<bool> {
    // SAFETY: all-zero bytes are a valid siginfo_t, whose pid stays 0 while the child runs.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        match libc::waitid(
            libc::P_PID,
            pid as _,
            &mut info,
            libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
        ) {
            // A sampler that traces the program makes its stops show here too.
            0 => Ok(info.si_pid() != 0 && info.si_code != libc::CLD_TRAPPED),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn reap(pid: i32) -> io::Result<(Exit, Usage)> {
    let mut status = 0;
    // SAFETY: all-zero bytes are a valid rusage, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        if libc::wait4(pid, &mut status, 0, &mut usage) != pid {
            return Err(io::Error::last_os_error());
        }
        usage
    };
    let exit = match libc::WIFSIGNALED(status) {
        true => Exit::Signal(libc::WTERMSIG(status) as u8),
        false => Exit::Code(libc::WEXITSTATUS(status) as u8),
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage = Usage {
        user: duration(usage.ru_utime),
        system: duration(usage.ru_stime),
        peak_bytes: (usage.ru_maxrss as u64) << 10,
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        voluntary_switches: usage.ru_nvcsw as u64,
        involuntary_switches: usage.ru_nivcsw as u64,
    };
    Ok((exit, usage))
}
