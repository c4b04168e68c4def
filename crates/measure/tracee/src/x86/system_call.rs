//! Makes a stopped thread call the kernel for eaves.
//!
//! The thread runs a few instructions in the padding of some existing code. They go on to restore its
//! signal mask and its registers, so the thread recovers by itself if eaves is killed meanwhile.

use std::sync::Mutex;

use iced_x86::Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
use iced_x86::{IcedError, MemoryOperand, Register};

use super::assembler::{Assembled, Assembler};
use super::memory::{Mapping, Memory};
use super::signals;
use crate::stop::{Reason, Stopped, wait_for};

const PADDING_BYTES: usize = 192;

/// The padding that a process's threads use in turn.
pub struct Caller(Mutex<u64>);

/// Each purpose has pieces of the padding to itself, because its calls may coincide with the other's.
#[derive(Clone, Copy)]
pub enum Purpose {
    Window = 1,
    Transfer,
}

/// Emits the call that sets the signal mask to the word at the address in RSI.
pub fn restore_signal_mask(code: &mut Assembler) -> Assembled {
    code.set(RAX, libc::SYS_rt_sigprocmask as u64)?;
    code.set(RDI, libc::SIG_SETMASK as u64)?;
    code.set(RDX, 0)?;
    code.set(R10, size_of::<u64>() as u64)?;
    code.system_call()
}

impl Caller {
    /// Finds unused room at the end of the vDSO, or else of a file's code.
    pub fn find(memory: &Memory, purpose: Purpose) -> Option<Self> {
        let mappings = memory.mappings();
        let mut code: Vec<_> = mappings
            .iter()
            .filter(|it| it.is_executable && it.is_private && it.is_file())
            .collect();
        code.sort_by_key(|mapping| mapping.name != b"[vdso]");
        // A killed eaves may have left its code in the last piece.
        let pieces = |mapping: &Mapping| {
            let end = mapping.range.end;
            (purpose as usize..=6).step_by(2).map(move |piece| end - (piece * PADDING_BYTES) as u64)
        };
        let is_unused = |&start: &u64| memory.read(start, PADDING_BYTES) == [0; PADDING_BYTES];
        code.into_iter().flat_map(pieces).find(is_unused).map(|start| Self(start.into()))
    }

    /// Returns the thread, stopped in its earlier state, with the call's result. Returns `None` if the
    /// thread has been lost.
    pub fn call(
        &self,
        memory: &Memory,
        mut thread: Stopped,
        number: i64,
        [rdi, rsi, rdx, r10, r8, r9]: [u64; 6],
    ) -> Option<(Stopped, i64)> {
        let start = self.0.lock().ok()?;
        let (before, mask) = (thread.registers()?, signals::mask(&thread)?);
        let (code, rip) = code_for(*start, &before, mask).ok()?;
        memory.write(*start, &code)?;
        let (rax, orig_rax) = (number as u64, u64::MAX);
        thread.set_registers(libc::user_regs_struct {
            rip,
            rax,
            orig_rax,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..before
        })?;
        signals::set_mask(&thread, !0)?;
        let mut stops = 0;
        while stops < 2 {
            thread = wait_for(thread.resume(libc::PTRACE_SYSCALL))?;
            stops += usize::from(thread.reason == Reason::SystemCall);
        }
        let result = thread.registers()?.rax as i64;
        signals::set_mask(&thread, mask)?;
        thread.set_registers(libc::user_regs_struct { orig_rax, ..before })?;
        memory.write(*start, &[0; PADDING_BYTES])?;
        Some((thread, result))
    }
}

/// Returns the code, and the address of its first instruction.
fn code_for(
    start: u64,
    before: &libc::user_regs_struct,
    mask: u64,
) -> Result<(Vec<u8>, u64), IcedError> {
    let mut code = Assembler::new(start);
    let mask: MemoryOperand = code.constant(mask);
    let entry = code.here();
    code.system_call()?;
    code.lea(RSI, mask)?;
    restore_signal_mask(&mut code)?;
    let &libc::user_regs_struct { rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, .. } = before;
    let registers: [Register; 9] = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11];
    for (register, value) in registers.into_iter().zip([rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11])
    {
        code.set(register, value)?;
    }
    code.jump_far(before.rip)?;
    Ok((code.finish(), entry))
}

#[test]
fn the_longest_code_fits_into_the_padding() {
    // SAFETY: any bytes are valid registers.
    let registers =
        unsafe { std::mem::transmute::<[u64; 27], libc::user_regs_struct>([u64::MAX; 27]) };
    assert!(code_for(1 << 40, &registers, 0).unwrap().0.len() <= PADDING_BYTES);
}
