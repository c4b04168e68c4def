//! Stops running threads for a moment with `ptrace`, and lets them go on as if nothing had happened.

use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::time::{Duration, Instant};

use eaves_profile::ThreadState;
use eaves_tracee::{Activity, Event, Stopped};
#[cfg(target_arch = "x86_64")]
use eaves_tracee::{Reason, transfer};

use crate::history::now;

/// How long to wait for a thread to stop. A slower thread is handled in a later round.
pub const STOP_TIMEOUT: Duration = Duration::from_micros(500);
/// A thread on another CPU stops within this time, which is less than a sleep would take.
const SPIN_TIME: Duration = Duration::from_micros(40);
const STOP_POLL: Duration = Duration::from_micros(10);

pub struct Stops {
    root: u32,
    /// When each thread was interrupted that has not stopped yet.
    pending: HashMap<u32, f64>,
    /// The time from each request for a stop until the thread was let go, in all.
    pub held_seconds: f64,
}

/// A thread that has stopped.
pub struct Stop<'a> {
    pub tid: u32,
    /// When it was asked to.
    pub since: f64,
    activity: Activity,
    pub registers: &'a libc::user_regs_struct,
}

impl Stop<'_> {
    /// A string instruction is repeated after an interrupt too, so a page fault needs a second sign.
    pub fn state(&self, has_faulted: impl FnOnce() -> bool) -> ThreadState {
        match self.activity {
            Activity::SystemCall(call) => ThreadState::Kernel(Some(call)),
            Activity::Repeating if has_faulted() => ThreadState::PageFault,
            Activity::Repeating | Activity::Running => ThreadState::User,
        }
    }
}

impl Stops {
    pub fn new(root: u32) -> Self {
        Self { root, pending: HashMap::new(), held_seconds: 0.0 }
    }

    /// Whether any thread is still traced. It would then be held up until the next [`Self::collect`].
    pub fn is_busy(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn interrupt(&mut self, tid: u32) -> io::Result<()> {
        if let Entry::Vacant(entry) = self.pending.entry(tid) {
            eaves_tracee::interrupt(tid)?;
            entry.insert(now());
        }
        Ok(())
    }

    /// Shows each thread that stops within the time, and lets it go.
    pub fn collect(&mut self, timeout: Duration, mut inspect: impl FnMut(Stop<'_>)) {
        let start = Instant::now();
        while self.is_busy() {
            match eaves_tracee::next_event(self.root) {
                Some(Event::Stopped(thread)) => _ = self.handle(thread, &mut inspect),
                Some(Event::Ended(tid)) => _ = self.pending.remove(&tid),
                None if start.elapsed() >= timeout => return self.forget_released(),
                None if start.elapsed() < SPIN_TIME => std::hint::spin_loop(),
                // The thread may need this CPU in order to stop. Yielding would give away a whole time slice.
                None => std::thread::sleep(STOP_POLL),
            }
        }
    }

    /// A thread that calls `exec` takes another id, and the root's end is not an event.
    fn forget_released(&mut self) {
        let is_alive = |tid| !eaves_sys::os::Task { pid: tid, tid }.has_ended() || tid != self.root;
        self.pending.retain(|&tid, _| is_alive(tid) && eaves_tracee::is_traced(tid));
    }

    fn handle(&mut self, thread: Stopped, inspect: &mut impl FnMut(Stop<'_>)) -> Option<()> {
        let (tid, since) = (thread.tid, self.pending.remove(&thread.tid)?);
        let registers = thread.registers()?;
        let activity = thread.activity_of(registers);
        #[cfg(target_arch = "x86_64")]
        let (now, registers) = (
            registers,
            match transfer::origin(tid, registers.rip) {
                Some([rip, rsp, rbp]) => libc::user_regs_struct { rip, rsp, rbp, ..registers },
                None => registers,
            },
        );
        inspect(Stop { tid, since, activity, registers: &registers });
        #[cfg(target_arch = "x86_64")]
        if thread.reason == Reason::Interrupt {
            transfer::complete(thread, &now);
        }
        self.held_seconds += crate::history::now() - since;
        Some(())
    }
}
