//! The kernel's counts for one thread, from its birth. None of this needs `perf_event_open`.

use crate::sys::{self, Fd, Text};

pub const USAGE_COUNTS: usize = 5;

/// Positions in a [`Usage`].
pub const CPU_NANOSECONDS: usize = 0;
pub const MINOR_FAULTS: usize = 1;
pub const MAJOR_FAULTS: usize = 2;
pub const VOLUNTARY_SWITCHES: usize = 3;
pub const INVOLUNTARY_SWITCHES: usize = 4;

pub type Usage = [u64; USAGE_COUNTS];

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

/// A thread of this process, or the main thread of a zombie.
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

    pub fn usage(self) -> Option<Usage> {
        let (minor, major) =
            self.parse("stat", |text| Some((stat_field(text, 10)?, stat_field(text, 12)?)))?;
        let switches = |voluntary: &'static [u8], involuntary: &'static [u8]| {
            move |text: &[u8]| Some((labelled(text, voluntary)?, labelled(text, involuntary)?))
        };
        // `status` has them last, where long CPU and group lists can push them out of the buffer.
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
        // The clock id of pthread_getcpuclockid. It is up to date, but only for our own threads.
        let clock = !(self.tid as i32) << 3 | 6;
        let accounted = |text: &[u8]| {
            number(text.split(|&byte| byte == b' ').next()?).filter(|&time| time != 0)
        };
        sys::nanoseconds(clock).or_else(|| self.parse("schedstat", accounted))
    }

    /// `None` on a kernel built without the scheduler's statistics file.
    pub fn migrations(self) -> Option<u64> {
        self.parse("sched", |text| labelled(text, b"se.nr_migrations"))
    }

    pub fn last_cpu(self) -> Option<u32> {
        self.parse("stat", |text| stat_field(text, 39)?.try_into().ok())
    }

    /// Whether it runs, or waits for a CPU.
    pub fn is_running(self) -> bool {
        self.parse("stat", |text| Some(Stat::parse(text)?.is_running())).unwrap_or(false)
    }

    pub fn has_ended(self) -> bool {
        self.parse("stat", |text| Some(Stat::parse(text)?.is_zombie())).unwrap_or(true)
    }

    /// The id of the parent process.
    pub fn parent(self) -> Option<u32> {
        self.parse("stat", |text| stat_field(text, 4)?.try_into().ok())
    }

    /// In clock ticks since boot. With the tid, it names a thread for good.
    pub fn start_time(self) -> Option<u64> {
        self.parse("stat", |text| stat_field(text, 22))
    }
}

fn number(text: &[u8]) -> Option<u64> {
    core::str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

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

    /// Numbered as in proc(5), from 3.
    fn word(self, field: usize) -> Option<&'a [u8]> {
        self.rest.split(|&byte| byte == b' ').nth(field - 2)
    }

    pub fn number(self, field: usize) -> Option<u64> {
        number(self.word(field)?)
    }

    pub fn is_running(self) -> bool {
        self.word(3) == Some(b"R")
    }

    pub fn is_zombie(self) -> bool {
        self.word(3) == Some(b"Z")
    }
}

fn stat_field(text: &[u8], field: usize) -> Option<u64> {
    Stat::parse(text)?.number(field)
}

fn labelled(text: &[u8], label: &[u8]) -> Option<u64> {
    text.rsplit(|&byte| byte == b'\n')
        .find_map(|line| number(line.strip_prefix(label)?.trim_ascii_start().strip_prefix(b":")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_name_cannot_shift_the_fields() {
        assert_eq!(stat_field(b"7 (a) 1 2 (b) S 4 5 6 7 8 9 10 11 12", 10), Some(10));
        assert_eq!(stat_field(b"7 (a) S 4", 10), None);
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
