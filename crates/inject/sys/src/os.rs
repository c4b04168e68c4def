//! What the kernel counts for each thread since it started, read from `/proc` and `getrusage`.
//!
//! None of this needs `perf_event_open`.

use crate::sys::{self, Fd, Text};

pub const USAGE_COUNTS: usize = 5;

// Positions in a `Usage`.
pub const CPU_NANOSECONDS: usize = 0;
pub const MINOR_FAULTS: usize = 1;
pub const MAJOR_FAULTS: usize = 2;
pub const VOLUNTARY_SWITCHES: usize = 3;
pub const INVOLUNTARY_SWITCHES: usize = 4;

/// A thread's resource usage. It is an array because it is copied into consecutive counter slots.
pub type Usage = [u64; USAGE_COUNTS];

/// The calling thread's resource usage.
pub fn own_usage() -> Option<Usage> {
    let usage = sys::own_usage()?;
    let cpu = sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)?;
    Some([
        cpu,
        usage.ru_minflt as u64,
        usage.ru_majflt as u64,
        usage.ru_nvcsw as u64,
        usage.ru_nivcsw as u64,
    ])
}

/// A thread, named by its process id and thread id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

impl Task {
    fn parse<T>(self, file: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let path = Text::<64>::new(format_args!("/proc/{}/task/{}/{file}", self.pid, self.tid));
        let mut text = [0; 4096];
        let len = Fd::open(path.as_c_str(), libc::O_RDONLY)?.read_at_start(&mut text)?;
        // A number that the buffer cut short must not be taken for a smaller one.
        parse(&text[..text[..len].iter().rposition(|&byte| byte == b'\n')?])
    }

    fn stat<T>(self, read: impl FnOnce(Stat<'_>) -> Option<T>) -> Option<T> {
        self.parse("stat", |text| read(Stat::parse(text)?))
    }

    /// The scheduler's times for this thread, or `None` if the kernel does not keep them.
    pub fn schedstat(self) -> Option<Schedstat> {
        self.parse("schedstat", Schedstat::parse)
    }

    /// The resource usage of a thread of this process, or of the main thread of a zombie.
    pub fn usage(self) -> Option<Usage> {
        let (minor, major) = self.stat(|stat| stat.minor_faults().zip(stat.major_faults()))?;
        let switches = |voluntary: &'static [u8], involuntary: &'static [u8]| {
            move |text: &[u8]| Some((labelled(text, voluntary)?, labelled(text, involuntary)?))
        };
        // `sched` comes first, because long CPU and group lists can push these lines of `status`
        // out of the buffer.
        let (voluntary, involuntary) = self
            .parse("sched", switches(b"nr_voluntary_switches", b"nr_involuntary_switches"))
            .or_else(|| {
                self.parse(
                    "status",
                    switches(b"voluntary_ctxt_switches", b"nonvoluntary_ctxt_switches"),
                )
            })?;
        Some([self.cpu_nanoseconds()?, minor, major, voluntary, involuntary])
    }

    fn cpu_nanoseconds(self) -> Option<u64> {
        // This is the clock id that pthread_getcpuclockid computes. The clock is exact, but only
        // threads of the same process may read it.
        let clock = !(self.tid as i32) << 3 | 6;
        sys::nanoseconds(clock).or_else(|| Some(self.schedstat()?.cpu_ns).filter(|&ns| ns != 0))
    }

    /// How often the thread changed CPU, or `None` on a kernel without `/proc/PID/sched`.
    pub fn migrations(self) -> Option<u64> {
        self.parse("sched", |text| labelled(text, b"se.nr_migrations"))
    }

    pub fn page_faults(self) -> Option<u64> {
        self.stat(|stat| Some(stat.minor_faults()? + stat.major_faults()?))
    }

    pub fn last_cpu(self) -> Option<u32> {
        self.stat(|stat| stat.last_cpu())
    }

    /// Whether the thread is running or waiting for a CPU.
    pub fn is_running(self) -> bool {
        self.stat(|stat| Some(stat.is_running())).unwrap_or(false)
    }

    /// Whether the thread is in an interruptible sleep.
    pub fn is_asleep(self) -> bool {
        self.stat(|stat| Some(stat.word(3)? == b"S")).unwrap_or(false)
    }

    /// The standard signals that have a handler, with signal n at bit n - 1.
    pub fn caught_signals(self) -> Option<u64> {
        self.stat(|stat| stat.number(34))
    }

    pub fn has_ended(self) -> bool {
        self.stat(|stat| Some(stat.is_zombie())).unwrap_or(true)
    }

    /// The id of the parent process.
    pub fn parent(self) -> Option<u32> {
        self.stat(|stat| stat.parent())
    }

    /// The start time in clock ticks since boot. It tells apart threads that reuse a thread id.
    pub fn start_time(self) -> Option<u64> {
        self.stat(|stat| stat.start_time())
    }
}

fn number(text: &[u8]) -> Option<u64> {
    core::str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// The length of a clock tick in [`Stat`], on every architecture that Linux still supports.
pub const TICK_NS: u64 = 10_000_000;

/// The text of `/proc/PID/stat`. Its second field is the thread's name, which may hold anything.
#[derive(Clone, Copy)]
pub struct Stat<'a> {
    pub name: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Stat<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let start = text.iter().position(|&byte| byte == b'(')? + 1;
        let end = text.iter().rposition(|&byte| byte == b')')?;
        Some(Self { name: text.get(start..end)?, rest: &text[end + 1..] })
    }

    /// The field with this number in proc(5), which must be at least 3.
    fn word(self, field: usize) -> Option<&'a [u8]> {
        self.rest.split(|&byte| byte == b' ').nth(field - 2)
    }

    /// The numeric field with this number in proc(5). Prefer the named accessors.
    fn number(self, field: usize) -> Option<u64> {
        number(self.word(field)?)
    }

    /// The id of the parent process.
    pub fn parent(self) -> Option<u32> {
        self.number(4)?.try_into().ok()
    }

    pub fn minor_faults(self) -> Option<u64> {
        self.number(10)
    }

    /// The minor faults of the children that the process has waited for.
    pub fn children_minor_faults(self) -> Option<u64> {
        self.number(11)
    }

    pub fn major_faults(self) -> Option<u64> {
        self.number(12)
    }

    /// The CPU time in user space, in ticks of [`TICK_NS`].
    pub fn user_ticks(self) -> Option<u64> {
        self.number(14)
    }

    /// The CPU time in the kernel, in ticks of [`TICK_NS`].
    pub fn system_ticks(self) -> Option<u64> {
        self.number(15)
    }

    /// The user and the kernel ticks of the children that the process has waited for.
    pub fn children_ticks(self) -> Option<[u64; 2]> {
        Some([self.number(16)?, self.number(17)?])
    }

    /// The address above which `brk` grows the heap.
    pub fn heap_start(self) -> Option<u64> {
        self.number(47)
    }

    /// The start time since boot, in ticks of [`TICK_NS`].
    pub fn start_time(self) -> Option<u64> {
        self.number(22)
    }

    /// The CPU on which the thread last ran.
    pub fn last_cpu(self) -> Option<u32> {
        self.number(39)?.try_into().ok()
    }

    /// Whether the thread is running or waiting for a CPU.
    pub fn is_running(self) -> bool {
        self.word(3) == Some(b"R")
    }

    pub fn is_zombie(self) -> bool {
        self.word(3) == Some(b"Z")
    }
}

/// The times in `/proc/PID/schedstat`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Schedstat {
    /// The time on a CPU. It can still be 0 during the thread's first time slice.
    pub cpu_ns: u64,
    /// The time spent runnable, waiting for a CPU.
    pub wait_ns: u64,
}

impl Schedstat {
    /// Returns `None` if the kernel does not keep these times, in which case it prints only zeros.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut fields = text.split(|&byte| byte == b' ').map(number);
        let (cpu_ns, wait_ns, time_slices) = (fields.next()??, fields.next()??, fields.next()??);
        (cpu_ns != 0 || time_slices != 0).then_some(Self { cpu_ns, wait_ns })
    }
}

/// The number on the line `LABEL: NUMBER`.
fn labelled(text: &[u8], label: &[u8]) -> Option<u64> {
    text.rsplit(|&byte| byte == b'\n')
        .find_map(|line| number(line.strip_prefix(label)?.trim_ascii_start().strip_prefix(b":")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_name_cannot_shift_the_fields() {
        let minor_faults = |text| Stat::parse(text).unwrap().minor_faults();
        assert_eq!(minor_faults(b"7 (a) 1 2 (b) S 4 5 6 7 8 9 10 11 12"), Some(10));
        assert_eq!(minor_faults(b"7 (a) S 4"), None);
    }

    #[test]
    fn a_schedstat_of_zeros_is_not_a_measurement() {
        assert_eq!(Schedstat::parse(b"50 7 2\n"), Some(Schedstat { cpu_ns: 50, wait_ns: 7 }));
        assert_eq!(Schedstat::parse(b"0 7 1"), Some(Schedstat { cpu_ns: 0, wait_ns: 7 }));
        assert_eq!(Schedstat::parse(b"0 0 0\n"), None);
        assert_eq!(Schedstat::parse(b"50"), None);
    }

    #[test]
    fn a_label_matches_whole() {
        let text = b"nonvoluntary_ctxt_switches:\t9\nvoluntary_ctxt_switches:\t3\nse.nr_migrations_cold : 1";
        assert_eq!(labelled(text, b"voluntary_ctxt_switches"), Some(3));
        assert_eq!(labelled(text, b"se.nr_migrations"), None);
    }

    #[test]
    fn proc_and_getrusage_agree() {
        let before = own_usage().unwrap();
        let from_proc = Task { pid: sys::pid(), tid: sys::tid() }.usage().unwrap();
        let after = own_usage().unwrap();
        for count in 0..USAGE_COUNTS {
            assert!(
                (before[count]..=after[count]).contains(&from_proc[count]),
                "{before:?} {from_proc:?} {after:?}"
            );
        }
    }
}
