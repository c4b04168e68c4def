//! Machine code that adds to the running thread's counters, and leaves no other trace.

use alloc::vec::Vec;
use core::mem::offset_of;

use eaves_shared_counts::{CounterSet, Thread};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use crate::effects::{Amounts, Factor, register_bit};

/// Where the thread's record is mapped, from the segment base that the engine keeps in GS. The
/// engine's own page comes first; see `crates/measure/exact/patches/03-thread-page.patch`.
pub const RECORD_OFFSET: usize = 4096;

pub type Emitted = Result<(), IcedError>;

fn in_record(offset: usize) -> MemoryOperand {
    in_segment(RECORD_OFFSET + offset)
}

pub fn in_segment(offset: usize) -> MemoryOperand {
    MemoryOperand::new(Register::None, Register::None, 1, offset as i64, 8, false, Register::GS)
}

/// A register to borrow that is not `needed`, and if possible not `used` by the block either. The
/// last ones are the least used.
pub fn least_disturbing(used: u16, needed: u16) -> Register {
    let outside = |set: u16| (!(set | needed | register_bit(Register::RSP))).checked_ilog2();
    Register::RAX + outside(used).or(outside(0)).expect("a register is left to borrow")
}

pub fn spill(slot: usize) -> MemoryOperand {
    in_record(offset_of!(Thread, spills) + 8 * slot)
}

pub struct Emitter {
    encoder: Encoder,
    kept: CounterSet,
}

impl Default for Emitter {
    fn default() -> Self {
        Self::new(CounterSet::default())
    }
}

impl Emitter {
    pub fn new(kept: CounterSet) -> Self {
        Self { encoder: Encoder::new(64), kept }
    }

    /// The code so far.
    pub fn take(&mut self) -> Vec<u8> {
        self.encoder.take_buffer()
    }

    /// A short jump with this opcode, over this code.
    pub fn skip(&mut self, opcode: u8, code: &[u8]) {
        [opcode, code.len() as u8].iter().chain(code).for_each(|&byte| self.encoder.write_u8(byte));
    }

    pub fn put(&mut self, instruction: Result<Instruction, IcedError>) -> Emitted {
        self.encoder.encode(&instruction?, 0).map(drop)
    }

    /// The counters that this run keeps and that change, with their amounts.
    fn changes(&self, amounts: &Amounts) -> impl Iterator<Item = (MemoryOperand, i32)> + use<> {
        let amounts = amounts.all();
        let changed =
            self.kept.indices().enumerate().filter(move |&(_, index)| amounts[index] != 0);
        changed.map(move |(position, index)| {
            (in_record(offset_of!(Thread, counters) + 8 * position), amounts[index] as i32)
        })
    }

    pub fn keeps_any(&self, amounts: &Amounts) -> bool {
        self.changes(amounts).next().is_some()
    }

    /// For a place where the flags are about to be overwritten anyway.
    pub fn add_changing_flags(&mut self, amounts: &Amounts) -> Emitted {
        self.changes(amounts).try_for_each(|(counter, amount)| {
            let code = if amount < 128 { Code::Add_rm64_imm8 } else { Code::Add_rm64_imm32 };
            self.put(Instruction::with2(code, counter, amount))
        })
    }

    /// For any place. Borrowing `scratch` delays whatever uses it next.
    pub fn add_keeping_flags(&mut self, amounts: &Amounts, scratch: Register) -> Emitted {
        self.borrowing(&[scratch], |this| {
            this.changes(amounts).try_for_each(|(counter, amount)| {
                this.put(Instruction::with2(Code::Mov_r64_rm64, scratch, counter))?;
                this.put(Instruction::with2(
                    Code::Lea_r64_m,
                    scratch,
                    MemoryOperand::with_base_displ(scratch, amount.into()),
                ))?;
                this.put(Instruction::with2(Code::Mov_rm64_r64, counter, scratch))
            })
        })
    }

    pub fn borrowing(
        &mut self,
        registers: &[Register],
        body: impl FnOnce(&mut Self) -> Emitted,
    ) -> Emitted {
        let slots =
            || registers.iter().enumerate().map(|(slot, &register)| (spill(slot), register));
        slots().try_for_each(|(slot, register)| {
            self.put(Instruction::with2(Code::Mov_rm64_r64, slot, register))
        })?;
        body(self)?;
        slots().try_for_each(|(slot, register)| {
            self.put(Instruction::with2(Code::Mov_r64_rm64, register, slot))
        })
    }

    /// Adds the amounts times the factor's present value, times `sign`.
    pub fn add_scaled(&mut self, amounts: &Amounts, factor: Factor, sign: i32) -> Emitted {
        use Register::{RCX, RDX};
        self.borrowing_flags_rcx_and_rdx(|this| {
            this.load_into_rcx(factor)?;
            this.changes(amounts).try_for_each(|(counter, amount)| {
                this.put(Instruction::with3(Code::Imul_r64_rm64_imm32, RDX, RCX, sign * amount))?;
                this.put(Instruction::with2(Code::Add_rm64_r64, counter, RDX))
            })
        })
    }

    pub fn borrowing_flags_rcx_and_rdx(
        &mut self,
        body: impl FnOnce(&mut Self) -> Emitted,
    ) -> Emitted {
        use Register::{AL, RAX, RCX, RDX};
        self.borrowing(&[RAX, RCX, RDX], |this| {
            // The flags wait in AX. PUSHF would write below the stack pointer, in the red zone.
            this.put(Ok(Instruction::with(Code::Lahf)))?;
            this.put(Instruction::with1(Code::Seto_rm8, AL))?;
            body(this)?;
            this.put(Instruction::with2(Code::Add_AL_imm8, AL, 0x7f))?;
            this.put(Ok(Instruction::with(Code::Sahf)))
        })
    }

    fn load_into_rcx(&mut self, factor: Factor) -> Emitted {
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

    /// Leaves the flags alone, and may set bits beyond the mask's lanes.
    pub fn read_mask(&mut self, factor: Factor, target: Register) -> Emitted {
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
