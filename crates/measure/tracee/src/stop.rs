//! The `ptrace` calls that stop a thread, read and change its registers, and detach from it.

use std::ffi::c_void;
use std::io;

/// A thread in a trace stop. Dropping this detaches from it, and it continues.
pub struct Stopped {
    pub tid: u32,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Interrupt,
    /// Its whole process is being stopped, as by Ctrl-Z.
    GroupStop,
    /// It is entering or leaving a system call.
    SystemCall,
    /// This signal is about to be delivered, and will be when the thread continues.
    Signal(i32),
}

impl Reason {
    /// The bits above the signal name an event of the tracing itself.
    fn of(status: i32) -> Self {
        match (status >> 8, status & 0xff) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::SystemCall,
            (0, signal) => Self::Signal(signal),
            (_, libc::SIGTRAP) => Self::Interrupt,
            _ => Self::GroupStop,
        }
    }

    fn signal(self) -> usize {
        if let Self::Signal(signal) = self { signal as usize } else { 0 }
    }
}

/// What became of a thread that was interrupted.
pub enum Event {
    Stopped(Stopped),
    Ended(u32),
}

/// Makes a request that takes no pointer.
fn request(request: u32, tid: u32, data: usize) -> io::Result<()> {
    // SAFETY: The request takes no pointer, so the kernel touches none of our memory.
    match unsafe { libc::ptrace(request as _, tid, 0usize, data) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Asks a thread to stop. On success, [`next_event`] later returns exactly one event for it.
pub fn interrupt(tid: u32) -> io::Result<()> {
    request(libc::PTRACE_SEIZE as _, tid, libc::PTRACE_O_TRACESYSGOOD as usize)?;
    // If this fails, the thread is ending, and that is its event.
    let _ = request(libc::PTRACE_INTERRUPT as _, tid, 0);
    Ok(())
}

/// Whether the calling thread is the tracer or the parent of a thread.
pub fn is_traced(tid: u32) -> bool {
    use nix::sys::wait::{Id, WaitPidFlag as Flag, waitid};
    let flags = Flag::WEXITED | Flag::__WALL | Flag::__WNOTHREAD | Flag::WNOHANG | Flag::WNOWAIT;
    waitid(Id::Pid(nix::unistd::Pid::from_raw(tid as i32)), flags) != Err(nix::errno::Errno::ECHILD)
}

/// Calls `waitid` for the calling thread's own tracees and children, and returns the id, the code and
/// the status. The id is 0 without an event.
fn wait(kind: libc::idtype_t, id: u32, flags: i32) -> (u32, i32, i32) {
    // SAFETY: All-zero bytes are a valid siginfo_t, whose pid stays 0 without an event.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(kind, id, &mut info, libc::WEXITED | libc::__WALL | libc::__WNOTHREAD | flags);
        (info.si_pid() as u32, info.si_code, info.si_status())
    }
}

/// Returns the next event without waiting. The exit of `root` is left for its parent to reap.
pub fn next_event(root: u32) -> Option<Event> {
    match wait(libc::P_ALL, 0, libc::WNOHANG | libc::WNOWAIT) {
        (0, ..) => None,
        (tid, libc::CLD_TRAPPED, status) => {
            Some(Event::Stopped(Stopped { tid, reason: Reason::of(status) }))
        }
        (tid, ..) if tid == root => None,
        (tid, ..) => {
            wait(libc::P_PID, tid, libc::WNOHANG);
            Some(Event::Ended(tid))
        }
    }
}

/// Waits until a traced thread stops. Returns `None` if it ends instead. Its parent then sees that
/// end once the calling thread has ended too.
pub fn wait_for(tid: u32) -> Option<Stopped> {
    let (_, code, status) = wait(libc::P_PID, tid, libc::WNOWAIT);
    (code == libc::CLD_TRAPPED).then(|| Stopped { tid, reason: Reason::of(status) })
}

/// What a stopped thread was doing.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Running,
    /// It is about to repeat its instruction, as after a page fault.
    Repeating,
    SystemCall(u32),
}

impl Stopped {
    /// Reads or writes a set of its registers. `T` must consist of integers alone.
    fn transfer<T>(&self, request: u32, set: i32, registers: &mut T) -> Option<()> {
        let bytes = size_of_val(registers);
        let mut buffer = libc::iovec {
            iov_base: std::ptr::from_mut(registers).cast::<c_void>(),
            iov_len: bytes,
        };
        // SAFETY: The kernel touches at most the buffer's length, and any bytes are valid registers.
        let status = unsafe { libc::ptrace(request as _, self.tid, set as usize, &raw mut buffer) };
        (status == 0 && buffer.iov_len == bytes).then_some(())
    }

    /// Returns `None` if the thread has been killed, or runs 32-bit code.
    pub fn registers(&self) -> Option<libc::user_regs_struct> {
        // SAFETY: All-zero bytes are valid registers.
        let mut registers: libc::user_regs_struct = unsafe { std::mem::zeroed() };
        self.transfer(libc::PTRACE_GETREGSET as _, libc::NT_PRSTATUS, &mut registers)?;
        Some(registers)
    }

    /// Returns MXCSR, and the low halves of the first 16 vector registers.
    #[cfg(target_arch = "x86_64")]
    pub fn vector_registers(&self) -> Option<(u32, [u128; 16])> {
        // This is the layout of FXSAVE, in units of 16 bytes.
        let mut saved = [0u128; 32];
        self.transfer(libc::PTRACE_GETREGSET as _, libc::NT_PRFPREG, &mut saved)?;
        Some(((saved[1] >> 64) as u32, *saved[10..].first_chunk()?))
    }

    pub fn set_registers(&self, mut registers: libc::user_regs_struct) -> Option<()> {
        self.transfer(libc::PTRACE_SETREGSET as _, libc::NT_PRSTATUS, &mut registers)
    }

    /// Lets the thread continue with this request, such as `PTRACE_SYSCALL`, and stays attached.
    pub fn resume(self, how: u32) -> u32 {
        let this = std::mem::ManuallyDrop::new(self);
        // If this fails, the thread has been killed, and waiting for it tells that.
        let _ = request(how, this.tid, this.reason.signal());
        this.tid
    }

    /// Reads what the thread was doing. It also restarts a system call that the stop made fail.
    pub fn activity(&self) -> Option<Activity> {
        Some(self.activity_of(self.registers()?))
    }

    #[cfg(target_arch = "aarch64")]
    pub fn activity_of(&self, _: libc::user_regs_struct) -> Activity {
        Activity::Running
    }

    #[cfg(target_arch = "x86_64")]
    pub fn activity_of(&self, mut registers: libc::user_regs_struct) -> Activity {
        /// The processor sets this flag when it leaves an instruction that it will run again.
        const RESUME: u64 = 1 << 16;
        /// Makes the kernel repeat a call, unless a signal's handler runs first.
        const ERESTARTNOHAND: i64 = 514;
        /// Linux lets these fail with EINTR after a mere stop; see signal(7).
        const NOT_RESTARTED: &[i64] = &[
            libc::SYS_epoll_wait,
            libc::SYS_epoll_pwait,
            libc::SYS_epoll_pwait2,
            libc::SYS_semop,
            libc::SYS_semtimedop,
            libc::SYS_rt_sigtimedwait,
            libc::SYS_io_getevents,
            libc::SYS_io_uring_enter,
            libc::SYS_accept,
            libc::SYS_accept4,
            libc::SYS_connect,
            libc::SYS_read,
            libc::SYS_readv,
            libc::SYS_recvfrom,
            libc::SYS_recvmsg,
            libc::SYS_recvmmsg,
            libc::SYS_write,
            libc::SYS_writev,
            libc::SYS_sendto,
            libc::SYS_sendmsg,
            libc::SYS_sendmmsg,
        ];
        let call = registers.orig_rax as i64;
        match call {
            ..0 if registers.eflags & RESUME != 0 => return Activity::Repeating,
            ..0 => return Activity::Running,
            _ => {}
        }
        // The thread was running a moment ago, so restarting hardly extends a timeout.
        if registers.rax as i64 == -i64::from(libc::EINTR) && NOT_RESTARTED.contains(&call) {
            registers.rax = -ERESTARTNOHAND as u64;
            self.set_registers(registers);
        }
        Activity::SystemCall(call as u32)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = request(libc::PTRACE_DETACH as _, self.tid, self.reason.signal());
    }
}
