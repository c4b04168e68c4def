//! Generates x86-64 code that adds to the running thread's counters, and has no effect that the
//! program can see.

use alloc::vec::Vec;
use core::mem::offset_of;

use eaves_shared_counts::{Counter, CounterSet, STRIPES, Thread};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::effects::{Factor, register_bit};
use crate::amounts::Amounts;

pub const PAGE_BYTES: usize = 4096;

/// Each stripe has one more spill slot of its own.
const SHARED_SPILL_SLOTS: usize = 3;

pub type EmitResult = Result<(), IcedError>;

fn in_record(offset: usize) -> MemoryOperand {
    in_segment(Thread::SEGMENT_OFFSET + offset)
}

pub fn in_segment(offset: usize) -> MemoryOperand {
    MemoryOperand::new(Register::None, Register::None, 1, offset as i64, 8, false, Register::GS)
}

/// Returns a register that is not `needed`, and if possible not `used` by the block either. It
/// prefers high register numbers, which compilers use least.
pub fn pick_scratch_register(used: u16, needed: u16) -> Register {
    let outside = |set: u16| (!(set | needed | register_bit(Register::RSP))).checked_ilog2();
    Register::RAX + outside(used).or(outside(0)).expect("a scratch register is left")
}

pub fn spill_slot(slot: usize) -> MemoryOperand {
    in_record(offset_of!(Thread, spills) + 8 * slot)
}

/// Encodes instructions for a run that has the `enabled` counters.
pub struct Emitter {
    encoder: Encoder,
    enabled: CounterSet,
    stripe: usize,
}

impl Default for Emitter {
    fn default() -> Self {
        Self::new(CounterSet::default(), 0)
    }
}

impl Emitter {
    /// `address` is that of the block, and picks its stripe of the counters.
    pub fn new(enabled: CounterSet, address: u64) -> Self {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        // Only these bits are the same in every run.
        let hash = (address % PAGE_BYTES as u64).wrapping_mul(GOLDEN_RATIO);
        let stripe = (hash >> (u64::BITS - STRIPES.ilog2())) as usize;
        Self { encoder: Encoder::new(64), enabled, stripe }
    }

    /// Picks a register that the block does not use, if there is one. Neighbouring blocks get different
    /// ones, as each spill of the same register would wait for the one before.
    pub fn scratch_register(&self, used: u16) -> Register {
        let free =
            (0..16).rev().filter(|number| (used | register_bit(Register::RSP)) >> number & 1 == 0);
        let chosen = free.take(STRIPES / 2).cycle().nth(self.stripe);
        chosen.map_or(pick_scratch_register(used, 0), |number| Register::RAX + number as u32)
    }

    /// Returns the code generated so far, and starts afresh.
    pub fn take(&mut self) -> Vec<u8> {
        self.encoder.take_buffer()
    }

    /// Emits a short jump with this opcode over `code`, and then `code` itself.
    pub fn skip(&mut self, opcode: u8, code: &[u8]) {
        [opcode, code.len() as u8].iter().chain(code).for_each(|&byte| self.encoder.write_u8(byte));
    }

    pub fn put(&mut self, instruction: Result<Instruction, IcedError>) -> EmitResult {
        self.encoder.encode(&instruction?, 0).map(drop)
    }

    /// Returns the enabled counters that change, with their amounts.
    fn changes(&self, amounts: &Amounts) -> impl Iterator<Item = (MemoryOperand, i32)> + use<> {
        let (amounts, stripe) = (amounts.all(), self.stripe);
        let changed =
            self.enabled.indices().enumerate().filter(move |&(_, index)| amounts[index] != 0);
        changed.map(move |(position, index)| {
            (in_record(Thread::counter_offset(position) + 8 * stripe), amounts[index] as i32)
        })
    }

    pub fn changes_any_counter(&self, amounts: &Amounts) -> bool {
        self.changes(amounts).next().is_some()
    }

    /// The number of the program's own counters that change.
    pub fn changed_counters(&self, amounts: &Amounts) -> usize {
        let is_cost = amounts.of(Counter::AddedWork) != 0
            && self.enabled.position(Counter::AddedWork).is_some();
        self.changes(amounts).count() - usize::from(is_cost)
    }

    /// Emits adds that clobber the flags, for a point where those are dead.
    pub fn add_changing_flags(&mut self, amounts: &Amounts) -> EmitResult {
        self.changes(amounts).try_for_each(|(counter, amount)| {
            let code = if amount < 128 { Code::Add_rm64_imm8 } else { Code::Add_rm64_imm32 };
            self.put(Instruction::with2(code, counter, amount))
        })
    }

    /// Emits adds that preserve the flags. Spilling `scratch` delays its next use.
    pub fn add_keeping_flags(&mut self, amounts: &Amounts, scratch: Register) -> EmitResult {
        let slot = spill_slot(SHARED_SPILL_SLOTS + self.stripe);
        self.put(Instruction::with2(Code::Mov_rm64_r64, slot, scratch))?;
        for (counter, amount) in self.changes(amounts) {
            let sum = MemoryOperand::with_base_displ(scratch, amount.into());
            self.put(Instruction::with2(Code::Mov_r64_rm64, scratch, counter))?;
            self.put(Instruction::with2(Code::Lea_r64_m, scratch, sum))?;
            self.put(Instruction::with2(Code::Mov_rm64_r64, counter, scratch))?;
        }
        self.put(Instruction::with2(Code::Mov_r64_rm64, scratch, slot))
    }

    /// Emits `body` between code that spills the registers and code that restores them.
    pub fn with_spilled(
        &mut self,
        registers: &[Register],
        body: impl FnOnce(&mut Self) -> EmitResult,
    ) -> EmitResult {
        let slots =
            || registers.iter().enumerate().map(|(slot, &register)| (spill_slot(slot), register));
        slots().try_for_each(|(slot, register)| {
            self.put(Instruction::with2(Code::Mov_rm64_r64, slot, register))
        })?;
        body(self)?;
        slots().try_for_each(|(slot, register)| {
            self.put(Instruction::with2(Code::Mov_r64_rm64, register, slot))
        })
    }

    /// Emits code that adds the amounts times the factor's run-time value, times `sign`.
    pub fn add_scaled(&mut self, amounts: &Amounts, factor: Factor, sign: i32) -> EmitResult {
        use Register::{RCX, RDX};
        self.with_spilled_flags_rcx_and_rdx(|this| {
            this.load_into_rcx(factor)?;
            this.changes(amounts).try_for_each(|(counter, amount)| {
                this.put(Instruction::with3(Code::Imul_r64_rm64_imm32, RDX, RCX, sign * amount))?;
                this.put(Instruction::with2(Code::Add_rm64_r64, counter, RDX))
            })
        })
    }

    pub fn with_spilled_flags_rcx_and_rdx(
        &mut self,
        body: impl FnOnce(&mut Self) -> EmitResult,
    ) -> EmitResult {
        use Register::{AL, RAX, RCX, RDX};
        self.with_spilled(&[RAX, RCX, RDX], |this| {
            // The flags are saved in AX. PUSHF would write below the stack pointer, into the red
            // zone.
            this.put(Ok(Instruction::with(Code::Lahf)))?;
            this.put(Instruction::with1(Code::Seto_rm8, AL))?;
            body(this)?;
            this.put(Instruction::with2(Code::Add_AL_imm8, AL, 0x7f))?;
            this.put(Ok(Instruction::with(Code::Sahf)))
        })
    }

    fn load_into_rcx(&mut self, factor: Factor) -> EmitResult {
        use Register::{ECX, RCX};
        let lanes = match factor {
            Factor::Repeats { count: RCX, .. } => return Ok(()),
            Factor::Repeats { .. } => {
                return self.put(Instruction::with2(Code::Mov_r32_rm32, ECX, ECX));
            }
            Factor::MaskBits { lanes, .. } | Factor::SignBits { lanes, .. } => lanes,
        };
        self.read_mask(factor, RCX)?;
        if lanes < 64 {
            self.put(Instruction::with2(Code::Shl_rm64_imm8, RCX, 64 - lanes as u32))?;
        }
        self.put(Instruction::with2(Code::Popcnt_r64_rm64, RCX, RCX))
    }

    /// Emits code that copies a mask to `target`. It preserves the flags, and may set bits beyond
    /// the mask's lanes.
    pub fn read_mask(&mut self, factor: Factor, target: Register) -> EmitResult {
        let (read, source) = match factor {
            Factor::Repeats { .. } => return Ok(()),
            // KMOVQ needs AVX512BW, but so does every instruction with more than 16 lanes.
            Factor::MaskBits { mask, lanes: 17.. } => {
                return self.put(Instruction::with2(Code::VEX_Kmovq_r64_kr, target, mask));
            }
            Factor::MaskBits { mask, .. } => (Code::VEX_Kmovw_r32_kr, mask),
            Factor::SignBits { vector, element_bytes, .. } => {
                let read = match (element_bytes, vector.size()) {
                    (1, 8) => Code::Pmovmskb_r32_mm,
                    (1, _) => Code::Pmovmskb_r32_xmm,
                    (4, 16) => Code::VEX_Vmovmskps_r32_xmm,
                    (4, _) => Code::VEX_Vmovmskps_r32_ymm,
                    (_, 16) => Code::VEX_Vmovmskpd_r32_xmm,
                    _ => Code::VEX_Vmovmskpd_r32_ymm,
                };
                (read, vector)
            }
        };
        self.put(Instruction::with2(read, target.full_register32(), source))
    }
}
