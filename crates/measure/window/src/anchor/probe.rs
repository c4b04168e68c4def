//! Counts the executions of one instruction while the program runs natively.
//!
//! A probe changes one byte: the instruction's first becomes a jump, whose distance is whatever the next
//! four bytes happen to be. The counting code is mapped there. No thread can see half of such a change,
//! and the program stays correct if eaves is killed at any moment.

use std::ops::Range;

use eaves_tracee::assembler::{Assembler, JUMP_BYTES, JUMP_OPCODE, absolute};
use eaves_tracee::memory::{Mapping, Memory, PAGE_BYTES};
use iced_x86::{Code, FlowControl, IcedError, Instruction, InstructionInfoFactory, MemoryOperand};
use iced_x86::{Mnemonic, OpAccess, Register, RflagsBits};

use crate::engine::code_cache;

pub const MAX_PROBES: usize = 64;
/// A thread counts in the row that a hash of its stack pointer picks, so that threads seldom share one.
const ROWS: u64 = 4096;
const ROW_BYTES: u64 = (MAX_PROBES * size_of::<u64>()) as u64;
pub const TABLE_BYTES: u64 = ROWS * ROW_BYTES;
const DETOUR_BYTES: u64 = 80;
/// The ABI lets a function keep data in this many bytes below its stack pointer.
const RED_ZONE_BYTES: i64 = 128;

/// An instruction at which a probe fits.
#[derive(Debug, Clone)]
pub struct Site {
    pub instruction: Instruction,
    /// The instruction's bytes, and those after it that make up the jump.
    bytes: [u8; JUMP_BYTES],
    /// The register that it counts with. The program does not need the flags there, and nor the register unless it is saved.
    scratch: Register,
    pub saves_scratch: bool,
    counts_first: bool,
}

const FLAGS: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;

/// What the program may still read at some point of a block.
#[derive(Clone, Copy)]
struct Live {
    registers: u16,
    flags: u32,
}

impl Live {
    fn before(mut self, instruction: &Instruction, analyser: &mut InstructionInfoFactory) -> Self {
        let used =
            analyser.info(instruction).used_registers().iter().filter(|it| it.register().is_gpr());
        let bit = |register: Register| 1 << register.full_register().number();
        let (mut written, mut read) = (0, 0);
        // BSF and BSR leave their target alone if the source is 0.
        let may_keep = matches!(instruction.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr);
        for used in used {
            match used.access() {
                OpAccess::Write if used.register().size() >= 4 && !may_keep => {
                    written |= bit(used.register())
                }
                _ => read |= bit(used.register()),
            }
        }
        self.registers = self.registers & !written | read;
        // A shift or a string instruction leaves the flags alone if its count is 0.
        let counts_in_cl = (0..3).any(|operand| instruction.op_register(operand) == Register::CL);
        let is_certain = !counts_in_cl && !instruction.is_string_instruction();
        self.flags = self.flags & !if is_certain { instruction.rflags_modified() } else { 0 }
            | instruction.rflags_read();
        self
    }

    fn dead_register(self) -> Option<Register> {
        first_register_outside(self.registers).filter(|_| self.flags & FLAGS == 0)
    }
}

fn first_register_outside(registers: u16) -> Option<Register> {
    let others = !(registers | 1 << Register::RSP.number());
    (others != 0).then(|| Register::RAX + others.trailing_zeros())
}

/// Whether an instruction works the same elsewhere. It must not fault, because a handler would not know
/// its address.
fn can_be_moved(instruction: &Instruction, analyser: &mut InstructionInfoFactory) -> bool {
    use Mnemonic::*;
    let memory = analyser.info(instruction).used_memory();
    let is_safe = |it: &iced_x86::UsedMemory| {
        it.access() == OpAccess::Read
            && (instruction.is_ip_rel_memory_operand()
                || it.base() == Register::RSP && it.index() == Register::None)
    };
    instruction.flow_control() == FlowControl::Next
        && memory.iter().all(is_safe)
        && !instruction.is_privileged()
        && !matches!(
            instruction.mnemonic(),
            Div | Idiv | Endbr64 | Cpuid | Rdtsc | Rdtscp | Rdpmc | Nop
        )
}

/// Lists the places in a block at which a probe fits. Those that must save a register on the stack come last.
pub fn sites(code: &code_cache::Code) -> Vec<Site> {
    let (mut analyser, mut sites) = (InstructionInfoFactory::new(), Vec::new());
    let mut after = Live { registers: !0, flags: FLAGS };
    // Saving a register that the block reads would lengthen its dependency chains.
    let unused = Live { registers: 0, flags: 0 };
    let read = code
        .instructions
        .iter()
        .fold(0, |all, it| all | unused.before(it, &mut analyser).registers);
    let spare = first_register_outside(read).unwrap_or(Register::RAX);
    for instruction in code.instructions.iter().rev() {
        let before = after.before(instruction, &mut analyser);
        let offset = (instruction.ip() - code.instructions[0].ip()) as usize;
        let bytes = code.in_memory[offset..]
            .first_chunk()
            .filter(|&it| code.original[offset..].starts_with(it));
        let points = [(before, true), (after, false)].into_iter();
        let best = points
            .filter(|(live, _)| live.flags & FLAGS == 0)
            .min_by_key(|(live, _)| live.dead_register().is_none());
        if let Some(&bytes) = bytes.filter(|_| can_be_moved(instruction, &mut analyser))
            && let Some((live, counts_first)) = best
        {
            let (scratch, saves_scratch) =
                live.dead_register().map_or((spare, true), |it| (it, false));
            sites.push(Site {
                instruction: *instruction,
                bytes,
                scratch,
                saves_scratch,
                counts_first,
            });
        }
        after = before;
    }
    sites.sort_by_key(|site| site.saves_scratch);
    sites
}

impl Site {
    pub fn address(&self) -> u64 {
        self.instruction.ip()
    }

    pub fn first_byte(&self) -> u8 {
        self.bytes[0]
    }

    /// Where the counting code must be.
    pub fn detour(&self) -> Range<u64> {
        let [_, distance @ ..] = self.bytes;
        let start = (self.address() + JUMP_BYTES as u64)
            .wrapping_add_signed(i32::from_le_bytes(distance).into());
        start..start.wrapping_add(DETOUR_BYTES)
    }

    pub fn pages(&self) -> Range<u64> {
        let detour = self.detour();
        detour.start / PAGE_BYTES * PAGE_BYTES
            ..detour.end.wrapping_add(PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES
    }

    /// The counting code, for the counter at this address in the table's first row.
    pub fn code(&self, counter: u64) -> Result<Vec<u8>, IcedError> {
        let Range { start, end } = self.detour();
        let (mut code, scratch, constant) =
            (Assembler::new(start), self.scratch, end - size_of::<u64>() as u64);
        let count = |code: &mut Assembler| {
            if self.saves_scratch {
                code.lea(
                    Register::RSP,
                    MemoryOperand::with_base_displ(Register::RSP, -RED_ZONE_BYTES),
                )?;
                code.put(Instruction::with1(Code::Push_r64, scratch))?;
            }
            code.set(scratch, 0)?;
            code.put(Instruction::with2(Code::Crc32_r64_rm64, scratch, Register::RSP))?;
            code.put(Instruction::with2(
                Code::And_rm32_imm32,
                scratch.full_register32(),
                ((ROWS - 1) * ROW_BYTES) as u32,
            ))?;
            code.put(Instruction::with2(Code::Add_r64_rm64, scratch, absolute(constant)))?;
            code.put(Instruction::with1(Code::Inc_rm64, MemoryOperand::with_base(scratch)))?;
            if self.saves_scratch {
                code.put(Instruction::with1(Code::Pop_r64, scratch))?;
                code.lea(
                    Register::RSP,
                    MemoryOperand::with_base_displ(Register::RSP, RED_ZONE_BYTES),
                )?;
            }
            Ok::<_, IcedError>(())
        };
        if self.counts_first {
            count(&mut code)?;
        }
        code.put(Ok(self.instruction))?;
        if !self.counts_first {
            count(&mut code)?;
        }
        code.jump(self.instruction.next_ip())?;
        code.bytes(&vec![0; (constant - code.here()) as usize]);
        code.constant(counter);
        Ok(code.finish())
    }

    /// Turns the probe on, unless the code has changed. The counting code must be in place.
    pub fn arm(&self, memory: &Memory) -> Option<()> {
        (memory.read(self.address(), JUMP_BYTES) == self.bytes)
            .then(|| memory.write(self.address(), &[JUMP_OPCODE]))?
    }

    /// Turns the probe off, if this process has it. A forked child has those of its parent.
    pub fn disarm(&self, memory: &Memory) {
        let mut armed = self.bytes;
        armed[0] = JUMP_OPCODE;
        let has_detour = || memory.read(self.detour().start, 1).len() == 1;
        if memory.read(self.address(), JUMP_BYTES) == armed && has_detour() {
            memory.write(self.address(), &self.bytes[..1]);
        }
    }
}

/// The addresses at which no counting code may be mapped.
pub struct Taken(Vec<Range<u64>>);

impl Taken {
    /// The heap and the stack also keep the room into which they may grow.
    pub fn new(mappings: &[Mapping], heap_start: u64, stack_limit: u64) -> Self {
        const LOWEST: u64 = 1 << 20;
        const HIGHEST: u64 = 1 << 47;
        const HEAP_ROOM: u64 = 256 << 20;
        const STACK_GUARD: u64 = 16 << 20;
        const MAX_STACK: u64 = 1 << 40;
        let range = |mapping: &Mapping| match (&mapping.name[..], mapping.range.clone()) {
            (b"[heap]", Range { start, end }) => start..end + HEAP_ROOM,
            (b"[stack]", Range { end, .. }) => {
                end.saturating_sub(stack_limit.min(MAX_STACK) + STACK_GUARD)..end
            }
            (_, range) => range,
        };
        let fixed = [0..LOWEST, HIGHEST - PAGE_BYTES..u64::MAX, heap_start..heap_start + HEAP_ROOM];
        Self(mappings.iter().map(range).chain(fixed).collect())
    }

    pub fn has_room_for(&self, site: &Site) -> bool {
        let pages = site.pages();
        !pages.is_empty() && self.0.iter().all(|it| it.end <= pages.start || pages.end <= it.start)
    }

    pub fn add(&mut self, site: &Site) {
        self.0.push(site.pages());
    }
}

/// Sums each probe's counters over the rows. Returns `None` if the process is gone.
pub fn read_table(memory: &Memory, table: u64) -> Option<[u64; MAX_PROBES]> {
    let mut sums = [0u64; MAX_PROBES];
    for page in memory.touched_pages(table..table + TABLE_BYTES)? {
        let bytes = Some(memory.read(page, PAGE_BYTES as usize)).filter(|it| !it.is_empty())?;
        for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
            let sum = &mut sums[index % MAX_PROBES];
            *sum = sum.wrapping_add(u64::from_le_bytes(word));
        }
    }
    Some(sums)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offset and the register of each site in some code that does or does not save that register.
    fn sites_that(saves: bool, bytes: &[u8]) -> Vec<(u64, Register)> {
        let original = [bytes, &[0xc3, 0, 0, 0, 0]].concat();
        let instructions = crate::engine::decode::block(&original, 0, false);
        let code = code_cache::Code { instructions, in_memory: original.clone(), original };
        let sites = sites(&code).into_iter().filter(|site| site.saves_scratch == saves);
        sites.map(|site| (site.address(), site.scratch)).collect()
    }

    fn sites_of(bytes: &[u8]) -> Vec<(u64, Register)> {
        sites_that(false, bytes)
    }

    const MOV_ECX_EAX: [u8; 2] = [0x89, 0xc1];
    const CMP_EAX_EBX: [u8; 2] = [0x39, 0xd8];

    #[test]
    fn a_probe_takes_only_a_register_and_flags_that_are_about_to_be_overwritten() {
        assert_eq!(sites_of(&[MOV_ECX_EAX, CMP_EAX_EBX].concat()), [(0, Register::RCX)]);
        assert_eq!(sites_of(&[CMP_EAX_EBX, MOV_ECX_EAX].concat()), [(0, Register::RCX)]);
        assert_eq!(sites_of(&MOV_ECX_EAX), []);
        let (mov_cl_al, cmove_ecx_eax, inc_eax) = ([0x88, 0xc1], [0x0f, 0x44, 0xc8], [0xff, 0xc0]);
        assert_eq!(sites_of(&[mov_cl_al, CMP_EAX_EBX].concat()), []);
        assert_eq!(sites_of(&[&CMP_EAX_EBX[..], &cmove_ecx_eax].concat()), []);
        assert_eq!(sites_of(&[MOV_ECX_EAX, inc_eax].concat()), []);
    }

    #[test]
    fn without_a_dead_register_one_that_the_block_does_not_read_is_saved() {
        assert_eq!(sites_that(true, &CMP_EAX_EBX), [(0, Register::RCX)]);
        assert_eq!(sites_that(true, &MOV_ECX_EAX), []);
    }

    #[test]
    fn an_instruction_that_may_fault_is_not_moved() {
        let mov_ecx_at_rax = [0x8b, 0x08];
        assert_eq!(sites_of(&[mov_ecx_at_rax, CMP_EAX_EBX].concat()), []);
    }
}
