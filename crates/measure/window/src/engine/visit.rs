//! One stay of a thread in the code cache: sending it there, serving its requests, and taking it out.
//!
//! The thread blocks its signals meanwhile, so no handler ever sees translated code. It leaves for a
//! pending signal, a fault, and any system call that may sleep.

use std::sync::LazyLock;

use eaves_instrument::remote::{BUFFER_BYTES, CURSOR, DRAIN, FULL_BYTES, RESUME};
use eaves_tracee::memory::{read_stopped, write_stopped};
use eaves_tracee::signals;
use eaves_tracee::{Reason, Stopped};
use libc::user_regs_struct as Registers;

use super::code_cache::Context;
use super::decode;
use super::process::{Area, Process};
use super::stubs::{self, Stubs};
use super::translate::Saved;

/// The words at the start of the area that eaves reads at each stop.
const SLOT_WORDS: usize = DRAIN / size_of::<u64>() + 1;
/// Pending signals are looked for at every so many stops.
const STOPS_PER_SIGNAL_CHECK: u32 = 4;

/// `PTRACE_SYSEMU` stops a thread once for each request, and not twice. Before Linux 5.3 it stayed in
/// force after the tracer's death.
static MAY_SKIP_CALLS: LazyLock<bool> = LazyLock::new(|| {
    let release = nix::sys::utsname::uname().map(|it| it.release().to_string_lossy().into_owned());
    let release = release.unwrap_or_default();
    let numbers: Vec<u32> = release.split('.').take(2).flat_map(str::parse).collect();
    numbers[..] >= [5, 3][..]
});

/// Receives a thread's trace.
pub trait Sink {
    /// Is called while the thread is stopped, before its records are taken.
    fn look(&mut self, thread: &Stopped);
    /// Takes the records that led to `state`. The thread is running again meanwhile. Returns false to
    /// take the thread out at its next stop.
    fn take(&mut self, area: &mut Area, words: &[u64], state: &Registers) -> bool;
}

pub struct Visit<'a> {
    process: &'a Process,
    context: Context<'a>,
    stubs: Stubs,
    area: &'a mut Area,
    /// The thread's own signal mask.
    mask: u64,
    slots: [u64; SLOT_WORDS],
    words: Vec<u64>,
    must_leave: bool,
}

/// Whether the thread has no use for GS. A killed eaves leaves it pointing to an area.
pub fn may_use_gs(process: &Process, registers: &Registers) -> bool {
    registers.gs_base == 0 || process.memory.word(registers.gs_base) == Some(stubs::MAGIC)
}

impl<'a> Visit<'a> {
    /// Runs the thread in the code cache until it has to leave. Returns `None` if it has ended.
    pub fn run(
        process: &'a Process,
        context: Context<'a>,
        area: &'a mut Area,
        thread: Stopped,
        sink: &mut impl Sink,
    ) -> Option<()> {
        let (stubs, mask) = (process.cache()?.stubs, signals::mask(&thread)?);
        let (slots, words) = ([0; SLOT_WORDS], Vec::new());
        let mut visit =
            Self { process, context, stubs, area, mask, slots, words, must_leave: false };
        visit.enter(&thread)?;
        visit.serve(thread, sink)
    }

    fn slot(&self, offset: usize) -> u64 {
        self.slots[offset / size_of::<u64>()]
    }

    fn write_slots(&self, tid: u32, slots: &[(usize, u64)]) -> Option<()> {
        let at = |&(offset, value): &(usize, u64)| {
            (self.area.base() + offset as u64, value.to_le_bytes())
        };
        write_stopped(tid, &slots.iter().map(at).collect::<Vec<_>>())
    }

    /// The order of these steps lets the thread recover if eaves is killed between any two.
    fn enter(&self, thread: &Stopped) -> Option<()> {
        let (registers, gs_base) = (thread.registers()?, self.area.base());
        let slots = [
            (0, stubs::MAGIC),
            (stubs::OWN_ADDRESS, gs_base),
            (stubs::SIGNAL_MASK, self.mask),
            (stubs::SAVED_RAX, registers.rax),
            (stubs::SAVED_RCX, registers.rcx),
            (RESUME, registers.rip),
            (CURSOR, self.area.buffer),
            (DRAIN, self.stubs.drain),
        ];
        self.write_slots(thread.tid, &slots)?;
        thread.set_registers(Registers {
            rip: self.stubs.miss,
            orig_rax: u64::MAX,
            gs_base,
            ..registers
        })?;
        signals::set_mask(thread, self.mask | !signals::FAULTS)
    }

    fn serve(&mut self, thread: Stopped, sink: &mut impl Sink) -> Option<()> {
        let usual = if *MAY_SKIP_CALLS { libc::PTRACE_SYSEMU } else { libc::PTRACE_SYSCALL };
        let (tid, mut how, mut stops) = (thread.resume(usual), usual, 0);
        loop {
            let mut thread = eaves_tracee::wait_for(tid)?;
            let registers = thread.registers()?;
            let is_asking = thread.reason == Reason::SystemCall && registers.rip == self.stubs.stop;
            // Registers that are set before a call that is not skipped would not stay.
            let is_too_early =
                how == libc::PTRACE_SYSCALL && registers.rax as i64 == -i64::from(libc::ENOSYS);
            read_stopped(tid, self.area.base(), &mut self.slots)?;
            match thread.reason {
                Reason::SystemCall
                    if is_asking && !is_too_early && self.slot(stubs::CONTINUE) == 0 => {}
                Reason::Signal(_) if signals::is_fault(&thread) => {
                    // The instruction faults again natively, where the program expects it.
                    thread.reason = Reason::Interrupt;
                    let state = self.state_before_fault(registers)?;
                    return self.leave(thread, state, sink);
                }
                reason => {
                    if let Reason::Signal(signal) = reason {
                        // The kernel queues a signal again if it is blocked when the thread continues.
                        signals::set_mask(&thread, signals::mask(&thread)? | signals::bit(signal))?;
                    }
                    self.must_leave |= reason != Reason::SystemCall;
                    thread.resume(how);
                    continue;
                }
            }
            let state = Registers {
                rip: self.slot(RESUME),
                rax: self.slot(stubs::SAVED_RAX),
                rcx: self.slot(stubs::SAVED_RCX),
                r11: self.slot(stubs::SAVED_R11),
                ..registers
            };
            stops += 1;
            self.must_leave |= stops % STOPS_PER_SIGNAL_CHECK == 0
                && (signals::pending(&thread) & !self.mask != 0
                    || eaves_sample::may_wake_another_thread(self.area.task));
            let is_miss = registers.orig_rax as i64 == stubs::MISS_CALL;
            let next = match (self.must_leave, is_miss) {
                (true, _) => None,
                (false, true) => self.translate(tid, &state),
                (false, false) => Some(self.stubs.look_up),
            };
            let Some(next) = next else { return self.leave(thread, state, sink) };
            self.copy_trace(&thread, sink)?;
            self.write_slots(tid, &[(CURSOR, self.area.buffer), (stubs::CONTINUE, next)])?;
            how = if next == self.stubs.look_up { usual } else { libc::PTRACE_SYSCALL };
            thread.resume(how);
            self.must_leave |= !sink.take(self.area, &self.words, &state);
        }
    }

    /// Returns where the thread continues, or `None` if it must run its next instruction natively.
    fn translate(&mut self, tid: u32, state: &Registers) -> Option<u64> {
        let (memory, mut cache) = (&self.process.memory, self.process.cache_mut()?);
        if decode::is_system_call(&memory.read(state.rip, 2)) {
            return decode::may_run_in_window(state)
                .then(|| cache.system_call(memory, state.rip))?;
        }
        cache.translate(memory, self.context, state.rip)?;
        // Each thread has a table of its own, because only a stopped thread's can be changed safely.
        let known = std::mem::replace(&mut self.area.known_entries, cache.entries.len());
        let entries = cache.entries[known..].iter().map(|entry| {
            (
                self.area.base() + stubs::table_offset(entry.address) as u64,
                entry.offset.to_le_bytes(),
            )
        });
        write_stopped(tid, &entries.collect::<Vec<_>>()).map(|()| self.stubs.look_up)
    }

    fn state_before_fault(&self, mut registers: Registers) -> Option<Registers> {
        let recovery = self.process.cache()?.recovery(registers.rip)?;
        match recovery.saved {
            Saved::None => {}
            Saved::Base(base) => {
                *decode::value_of(&mut registers, base) = self.slot(stubs::SAVED_BASE)
            }
            Saved::RaxAndRcx => {
                (registers.rax, registers.rcx) =
                    (self.slot(stubs::SAVED_RAX), self.slot(stubs::SAVED_RCX))
            }
        }
        Some(Registers { rip: recovery.instruction, ..registers })
    }

    fn copy_trace(&mut self, thread: &Stopped, sink: &mut impl Sink) -> Option<()> {
        const { assert!(BUFFER_BYTES == 2 * FULL_BYTES) };
        self.words.resize(self.slot(CURSOR) as usize % BUFFER_BYTES / size_of::<u64>(), 0);
        if self.words.is_empty() {
            return Some(());
        }
        sink.look(thread);
        read_stopped(thread.tid, self.area.buffer, &mut self.words)
    }

    fn leave(&mut self, thread: Stopped, state: Registers, sink: &mut impl Sink) -> Option<()> {
        self.copy_trace(&thread, sink)?;
        signals::set_mask(&thread, self.mask)?;
        thread.set_registers(Registers { orig_rax: u64::MAX, gs_base: 0, ..state })?;
        drop(thread);
        sink.take(self.area, &self.words, &state);
        Some(())
    }
}
