//! Translates one basic block: a check of its code, its instructions with their tracing, and its exits.
//!
//! Blocks are never linked or invalidated. Each entry checks that the thread is bound for its address,
//! and that the program's code there is unchanged. If not, it passes on to an older entry, and the last
//! one to eaves. So generated code and unloaded libraries need no further care.

use eaves_instrument::remote::{Insertion, RESUME};
use eaves_tracee::assembler::{Assembled, Assembler, JUMP_BYTES};
use iced_x86::Register::{ECX, RAX, RBX, RCX, RDI, RDX, RSI};
use iced_x86::{Code, FlowControl, IcedError, Instruction, InstructionInfoFactory};
use iced_x86::{MemoryOperand, OpKind, Register};

use super::stubs::{self, SAVED_BASE, in_area};

/// How to get from a fault in translated code to the program's own state. It holds from `start` to
/// the next one.
#[derive(Debug, Clone, Copy)]
pub struct Recovery {
    pub start: u64,
    /// The instruction that must run again natively.
    pub instruction: u64,
    pub saved: Saved,
}

/// The registers whose values are in the thread's area.
#[derive(Debug, Clone, Copy)]
pub enum Saved {
    None,
    RaxAndRcx,
    Base(Register),
}

/// A block of the program, with the code to insert into it.
pub struct Source<'a> {
    pub instructions: &'a [Instruction],
    /// The block's bytes as the program has them.
    pub original: &'a [u8],
    /// Its bytes as they are in memory, with any probe.
    pub in_memory: &'a [u8],
    pub insertions: &'a [Insertion],
}

pub struct Translator<'a> {
    pub code: &'a mut Assembler,
    pub recoveries: &'a mut Vec<Recovery>,
    /// The start of the code cache.
    pub cache: u64,
}

impl Translator<'_> {
    /// Returns the address of the entry. `older` is the entry to try if this one does not apply.
    pub fn block(&mut self, source: &Source<'_>, older: u64) -> Result<u64, IcedError> {
        let (first, last) =
            (&source.instructions[0], &source.instructions[source.instructions.len() - 1]);
        let return_address = self.code.constant(last.next_ip());
        let entry = self.code.here();
        self.check(first.ip(), source.in_memory, older)?;
        stubs::restore_rax_and_rcx(self.code)?;
        let (body, mut insertions) = (self.code.here(), source.insertions.iter().peekable());
        for (index, instruction) in source.instructions.iter().enumerate() {
            while let Some(insertion) = insertions.next_if(|it| it.before == index) {
                self.code.bytes(&insertion.code);
            }
            let bytes =
                &source.original[(instruction.ip() - first.ip()) as usize..][..instruction.len()];
            match instruction.flow_control() {
                FlowControl::Next => self.copy(instruction, bytes)?,
                FlowControl::ConditionalBranch => self.branch(instruction, first.ip(), body)?,
                _ => self.transfer(instruction, return_address)?,
            }
        }
        insertions.for_each(|insertion| self.code.bytes(&insertion.code));
        if matches!(last.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch) {
            self.go_to(last.next_ip())?;
        }
        Ok(entry)
    }

    /// Returns the entry of code that makes the system call at this address. Only eaves leads there.
    pub fn system_call(&mut self, address: u64) -> Result<u64, IcedError> {
        let (entry, next) = (self.code.here(), address + 2);
        stubs::restore_rax_and_rcx(self.code)?;
        self.code.system_call()?;
        self.code.set(RCX, next)?;
        self.go_to(next).map(|()| entry)
    }

    fn recover_at(&mut self, instruction: u64, saved: Saved) {
        self.recoveries.push(Recovery { start: self.code.here(), instruction, saved });
    }

    /// The check uses CRC32, which is the only hash that leaves the flags alone.
    fn check(&mut self, address: u64, bytes: &[u8], older: u64) -> Assembled {
        self.recover_at(address, Saved::RaxAndRcx);
        self.code.set(RAX, address.wrapping_neg())?;
        self.code.load(RCX, in_area(RESUME))?;
        self.code.lea(RCX, MemoryOperand::with_base_index(RCX, RAX))?;
        self.code.jump_unless_rcx_is_zero(older)?;
        self.code.set(RAX, address)?;
        let at = |offset: usize| MemoryOperand::with_base_displ(RAX, offset as i64);
        let mut hashed = Vec::new();
        match bytes.len().checked_sub(size_of::<u64>()) {
            // The last word overlaps the one before, so that nothing beyond the block is read.
            Some(last) => {
                for offset in (0..last).step_by(size_of::<u64>()).chain([last]) {
                    self.code.put(Instruction::with2(Code::Crc32_r64_rm64, RCX, at(offset)))?;
                    hashed.extend_from_slice(&bytes[offset..][..size_of::<u64>()]);
                }
            }
            None => {
                for offset in 0..bytes.len() {
                    self.code.put(Instruction::with2(Code::Crc32_r32_rm8, ECX, at(offset)))?;
                }
                hashed.extend_from_slice(bytes);
            }
        }
        // The library inverts the state before and after, and the instruction does not.
        let expected = !crc32c::crc32c_append(!0, &hashed);
        let minus_expected = i64::from(expected.wrapping_neg() as i32);
        self.code.lea(ECX, MemoryOperand::with_base_displ(RCX, minus_expected))?;
        self.code.jump_unless_rcx_is_zero(older)
    }

    fn copy(&mut self, instruction: &Instruction, bytes: &[u8]) -> Assembled {
        if !instruction.is_ip_rel_memory_operand() {
            self.recover_at(instruction.ip(), Saved::None);
            self.code.bytes(bytes);
            return Ok(());
        }
        // The operand may be out of reach from here, so a register holds its address.
        let mut analyser = InstructionInfoFactory::new();
        let used = analyser.info(instruction).used_registers();
        let is_unused =
            |&register: &Register| used.iter().all(|it| it.register().full_register() != register);
        let base =
            [RSI, RDI, RBX, RDX, RCX].into_iter().find(is_unused).expect("no instruction uses all");
        self.code.store(in_area(SAVED_BASE), base)?;
        self.code.set(base, instruction.ip_rel_memory_address())?;
        self.recover_at(instruction.ip(), Saved::Base(base));
        let mut moved = *instruction;
        moved.set_memory_base(base);
        moved.set_memory_displacement64(0);
        moved.set_memory_displ_size(0);
        self.code.put(Ok(moved))?;
        self.code.load(base, in_area(SAVED_BASE))
    }

    /// Emits the taken side of a conditional branch. A loop of one block skips its own check.
    fn branch(&mut self, instruction: &Instruction, start: u64, body: u64) -> Assembled {
        let (target, mut moved) = (instruction.near_branch_target(), *instruction);
        if target == start && instruction.is_jcc_short_or_near() {
            moved.as_near_branch();
            moved.set_near_branch64(body);
            return self.code.put(Ok(moved));
        }
        // JRCXZ and LOOP have only a short form, whose length depends on its prefixes.
        moved.as_short_branch();
        moved.set_near_branch64(self.code.here());
        let mut trial = Assembler::new(self.code.here());
        trial.put(Ok(moved))?;
        moved.set_near_branch64(trial.here() + JUMP_BYTES as u64);
        self.code.put(Ok(moved))?;
        let not_taken = self.code.jump_forward();
        self.go_to(target)?;
        self.code.land(not_taken);
        Ok(())
    }

    /// Emits a jump, a call or a return. The stack only ever holds the program's own addresses.
    fn transfer(&mut self, instruction: &Instruction, return_address: MemoryOperand) -> Assembled {
        stubs::save_rax_and_rcx(self.code)?;
        self.recover_at(instruction.ip(), Saved::RaxAndRcx);
        let mut known = None;
        match (instruction.flow_control(), instruction.op0_kind()) {
            (FlowControl::Return, _) => self.code.put(Instruction::with1(Code::Pop_r64, RCX))?,
            (_, OpKind::NearBranch64) => {
                self.code.set(RCX, *known.insert(instruction.near_branch_target()))?
            }
            (_, OpKind::Register) => self.code.put(Instruction::with2(
                Code::Mov_r64_rm64,
                RCX,
                instruction.op0_register(),
            ))?,
            _ => self.load_target(instruction)?,
        }
        if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
            self.code.put(Instruction::with1(Code::Push_rm64, return_address))?;
        }
        stubs::dispatch(self.code, self.cache, known)
    }

    fn load_target(&mut self, instruction: &Instruction) -> Assembled {
        let mut operand = MemoryOperand::new(
            instruction.memory_base(),
            instruction.memory_index(),
            instruction.memory_index_scale(),
            instruction.memory_displacement64() as i64,
            instruction.memory_displ_size(),
            false,
            instruction.segment_prefix(),
        );
        if instruction.is_ip_rel_memory_operand() {
            self.code.set(RCX, instruction.ip_rel_memory_address())?;
            operand = MemoryOperand { base: RCX, displacement: 0, displ_size: 0, ..operand };
        }
        self.code.load(RCX, operand)
    }

    fn go_to(&mut self, target: u64) -> Assembled {
        stubs::save_rax_and_rcx(self.code)?;
        self.code.set(RCX, target)?;
        stubs::dispatch(self.code, self.cache, Some(target))
    }
}
