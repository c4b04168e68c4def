//! Machine code that leaves a block, so that the thread's buffer is simulated.

use alloc::vec::Vec;

use iced_x86::{Code, IcedError, Instruction, Register, RflagsBits};

use super::emit::tracing;
use super::tracer::{CURSOR, DRAIN, FULL, RESUME};
use crate::effects::Analysed;
use crate::emit::{Emitted, Emitter, spill};

/// For the start of a block, which starts again after the batch. The engine puts a jump to `leave`
/// between `test` and `stay`.
pub struct Guard {
    pub test: Vec<u8>,
    /// Whether that jump is `jne`. If not, `test` ends in a branch over it.
    pub sets_flags: bool,
    pub leave: Vec<u8>,
    pub stay: Vec<u8>,
}

impl Guard {
    pub fn if_full(block: &[Analysed<'_>]) -> Result<Self, IcedError> {
        let (start, high_byte) =
            (block[0].instruction.ip(), tracing(CURSOR, FULL.ilog2() as usize / 8));
        if !flags_are_dead(block) {
            return Self::unless_zero(start, |emitter| {
                emitter.put(Instruction::with2(Code::Movzx_r32_rm8, Register::ECX, high_byte))
            });
        }
        let mut emitter = Emitter::default();
        emitter.put(Instruction::with2(Code::Cmp_rm8_imm8, high_byte, 0))?;
        let test = emitter.take();
        Ok(Self { test, sets_flags: true, leave: leave(&mut emitter, start)?, stay: Vec::new() })
    }

    /// For a block that waits, so that others see all that its thread has done.
    pub fn unless_empty(start: u64) -> Result<Self, IcedError> {
        Self::unless_zero(start, |emitter| {
            // The low three bytes, at the top of the register.
            emitter.put(Instruction::with2(
                Code::Mov_r32_rm32,
                Register::ECX,
                tracing(CURSOR, 0),
            ))?;
            emitter.put(Instruction::with1(Code::Bswap_r32, Register::ECX))?;
            emitter.put(Instruction::with2(Code::Mov_r8_imm8, Register::CL, 0))
        })
    }

    /// Keeps the flags.
    fn unless_zero(
        start: u64,
        load_rcx: impl FnOnce(&mut Emitter) -> Emitted,
    ) -> Result<Self, IcedError> {
        const JRCXZ_OVER_JUMP: [u8; 2] = [0xe3, 5];
        let mut emitter = Emitter::default();
        emitter.put(Instruction::with2(Code::Mov_rm64_r64, spill(0), Register::RCX))?;
        load_rcx(&mut emitter)?;
        let test = [&emitter.take()[..], &JRCXZ_OVER_JUMP].concat();
        emitter.put(Instruction::with2(Code::Mov_r64_rm64, Register::RCX, spill(0)))?;
        let stay = emitter.take();
        let leave = [&stay[..], &leave(&mut emitter, start)?].concat();
        Ok(Self { test, sets_flags: false, leave, stay })
    }
}

/// In place of a no-op.
pub fn drain_and_skip(no_op: &Instruction) -> Result<Vec<u8>, IcedError> {
    leave(&mut Emitter::default(), no_op.next_ip())
}

/// Leaves for the batch, from which the engine goes on at `resume`.
fn leave(emitter: &mut Emitter, resume: u64) -> Result<Vec<u8>, IcedError> {
    for byte in [0, 4] {
        let half = (resume >> (8 * byte)) as u32;
        emitter.put(Instruction::with2(Code::Mov_rm32_imm32, tracing(RESUME, byte), half))?;
    }
    emitter.put(Instruction::with1(Code::Jmp_rm64, tracing(DRAIN, 0)))?;
    Ok(emitter.take())
}

/// Whether the block overwrites the arithmetic flags before it reads any.
fn flags_are_dead(block: &[Analysed<'_>]) -> bool {
    use RflagsBits as Flag;
    let arithmetic = Flag::OF | Flag::SF | Flag::ZF | Flag::AF | Flag::CF | Flag::PF;
    let mut unread = super::instructions(block).take_while(|it| it.rflags_read() & arithmetic == 0);
    unread.any(crate::block::overwrites_all_flags)
}
