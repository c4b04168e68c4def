//! The layout of a thread's area, and the code through which translated blocks reach each other and
//! eaves.
//!
//! A thread that needs eaves makes a harmless system call, at which `ptrace` stops it. eaves answers
//! in the slot [`CONTINUE`]. If there is no answer, eaves is dead, and the thread restores its signal
//! mask and goes on natively.

use eaves_instrument::remote::{RESUME, SEGMENT_BYTES};
use eaves_tracee::assembler::{Assembled, Assembler, absolute};
use eaves_tracee::system_call::restore_signal_mask;
use iced_x86::Register::{EAX, R10, R11, RAX, RCX, RDI, RDX, RSI};
use iced_x86::{Code, IcedError, Instruction, MemoryOperand, Register};

/// The slots of a thread's area. The first holds [`MAGIC`].
pub const SAVED_RAX: usize = 8;
pub const SAVED_RCX: usize = 16;
pub const SAVED_R11: usize = 24;
/// The register that holds the address of an operand that was relative to the instruction pointer.
pub const SAVED_BASE: usize = 32;
pub const CONTINUE: usize = 40;
pub const SIGNAL_MASK: usize = 48;
/// The address of the area itself.
pub const OWN_ADDRESS: usize = 56;
const SAVED_ARGUMENTS: usize = 64;
/// For the low 16 bits of an address, the offset of its newest translation. 0 leads to eaves.
pub const TABLE: usize = SEGMENT_BYTES;
pub const AREA_BYTES: usize = TABLE + (size_of::<u32>() << u16::BITS);

pub const MAGIC: u64 = u64::from_le_bytes(*b"eaveswin");

/// The system calls by which a thread asks for a translation, and for its buffer to be emptied.
pub const MISS_CALL: i64 = libc::SYS_gettid;
const DRAIN_CALL: i64 = libc::SYS_getpid;

/// The addresses of the stubs. All but `drain` expect RAX and RCX in their slots, and the program's
/// address in `RESUME`.
#[derive(Clone, Copy)]
pub struct Stubs {
    /// This is also the start of the code cache.
    pub miss: u64,
    pub drain: u64,
    pub look_up: u64,
    /// Where a thread is when it has stopped for eaves.
    pub stop: u64,
}

pub fn table_offset(address: u64) -> usize {
    TABLE + size_of::<u32>() * usize::from(address as u16)
}

pub fn save_rax_and_rcx(code: &mut Assembler) -> Assembled {
    code.store(in_area(SAVED_RAX), RAX)?;
    code.store(in_area(SAVED_RCX), RCX)
}

pub fn restore_rax_and_rcx(code: &mut Assembler) -> Assembled {
    code.load(RAX, in_area(SAVED_RAX))?;
    code.load(RCX, in_area(SAVED_RCX))
}

/// Emits a jump to the translation of the address in RCX. `known` is that address, if it is constant.
pub fn dispatch(code: &mut Assembler, cache: u64, known: Option<u64>) -> Assembled {
    code.store(in_area(RESUME), RCX)?;
    let entry = match known {
        Some(address) => in_area(table_offset(address)),
        None => {
            code.put(Instruction::with2(Code::Movzx_r32_rm16, EAX, Register::CX))?;
            MemoryOperand { index: RAX, scale: size_of::<u32>() as u32, ..in_area(TABLE) }
        }
    };
    code.put(Instruction::with2(Code::Mov_r32_rm32, EAX, entry))?;
    code.lea(RCX, absolute(cache))?;
    code.lea(RAX, MemoryOperand::with_base_index(RAX, RCX))?;
    code.put(Instruction::with1(Code::Jmp_rm64, RAX))
}

impl Stubs {
    /// Emits the stubs at the start of the code cache.
    pub fn emit(code: &mut Assembler) -> Result<Self, IcedError> {
        let miss = code.here();
        code.set(RAX, MISS_CALL as u64)?;
        let ask = code.here();
        code.store(in_area(SAVED_R11), R11)?;
        code.put(Instruction::with2(Code::Mov_rm64_imm32, in_area(CONTINUE), 0))?;
        code.system_call()?;
        let stop = code.here();
        code.load(RCX, in_area(CONTINUE))?;
        let answered = code.jump_forward_unless_rcx_is_zero();
        leave(code)?;
        code.land(answered);
        code.load(R11, in_area(SAVED_R11))?;
        code.put(Instruction::with1(Code::Jmp_rm64, RCX))?;

        let drain = code.here();
        save_rax_and_rcx(code)?;
        code.set(RAX, DRAIN_CALL as u64)?;
        code.jump(ask)?;

        let look_up = code.here();
        code.load(RCX, in_area(RESUME))?;
        dispatch(code, miss, None)?;
        Ok(Self { miss, drain, look_up, stop })
    }
}

fn leave(code: &mut Assembler) -> Assembled {
    let slots =
        || [RDI, RSI, RDX, R10].into_iter().zip((SAVED_ARGUMENTS..).step_by(8).map(in_area));
    slots().try_for_each(|(register, slot)| code.store(slot, register))?;
    code.load(RSI, in_area(OWN_ADDRESS))?;
    code.lea(RSI, MemoryOperand::with_base_displ(RSI, SIGNAL_MASK as i64))?;
    restore_signal_mask(code)?;
    slots().try_for_each(|(register, slot)| code.load(register, slot))?;
    code.load(R11, in_area(SAVED_R11))?;
    restore_rax_and_rcx(code)?;
    code.jump_through(in_area(RESUME))
}

/// Addresses the thread's area, whose base is in GS during a window.
pub fn in_area(offset: usize) -> MemoryOperand {
    MemoryOperand::new(Register::None, Register::None, 1, offset as i64, 8, false, Register::GS)
}
