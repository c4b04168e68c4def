//! Assembles x86-64 code for a known address in the program.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

pub type Assembled = Result<(), IcedError>;

/// The length of a jump with a 32-bit displacement.
pub const JUMP_BYTES: usize = 5;
pub const JUMP_OPCODE: u8 = 0xe9;
const JRCXZ: u8 = 0xe3;

pub struct Assembler {
    start: u64,
    code: Vec<u8>,
    encoder: Encoder,
}

/// A forward jump whose target is not known yet.
#[must_use]
pub struct Jump {
    end: usize,
}

pub fn absolute(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}

impl Assembler {
    pub fn new(start: u64) -> Self {
        Self { start, code: Vec::new(), encoder: Encoder::new(64) }
    }

    pub fn here(&self) -> u64 {
        self.start + self.code.len() as u64
    }

    pub fn finish(self) -> Vec<u8> {
        self.code
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    /// Places a constant here, and returns an operand that reads it.
    pub fn constant(&mut self, value: u64) -> MemoryOperand {
        let operand = absolute(self.here());
        self.bytes(&value.to_le_bytes());
        operand
    }

    pub fn put(&mut self, instruction: Result<Instruction, IcedError>) -> Assembled {
        let encoded = self.encoder.encode(&instruction?, self.here());
        let mut bytes = self.encoder.take_buffer();
        self.code.append(&mut bytes);
        self.encoder.set_buffer(bytes);
        encoded.map(drop)
    }

    /// Sets a register without changing the flags.
    pub fn set(&mut self, register: Register, value: u64) -> Assembled {
        self.put(match u32::try_from(value) {
            Ok(value) => Instruction::with2(Code::Mov_r32_imm32, register.full_register32(), value),
            Err(_) => Instruction::with2(Code::Mov_r64_imm64, register, value),
        })
    }

    pub fn load(&mut self, register: Register, from: MemoryOperand) -> Assembled {
        self.put(Instruction::with2(Code::Mov_r64_rm64, register, from))
    }

    pub fn store(&mut self, to: MemoryOperand, register: Register) -> Assembled {
        self.put(Instruction::with2(Code::Mov_rm64_r64, to, register))
    }

    pub fn lea(&mut self, register: Register, address: MemoryOperand) -> Assembled {
        let code = if register.is_gpr32() { Code::Lea_r32_m } else { Code::Lea_r64_m };
        self.put(Instruction::with2(code, register, address))
    }

    pub fn system_call(&mut self) -> Assembled {
        self.put(Ok(Instruction::with(Code::Syscall)))
    }

    pub fn jump(&mut self, target: u64) -> Assembled {
        self.put(Instruction::with_branch(Code::Jmp_rel32_64, target))
    }

    pub fn jump_through(&mut self, pointer: MemoryOperand) -> Assembled {
        self.put(Instruction::with1(Code::Jmp_rm64, pointer))
    }

    /// Jumps to any address, without a register.
    pub fn jump_far(&mut self, target: u64) -> Assembled {
        const BYTES: u64 = 6;
        self.jump_through(absolute(self.here() + BYTES))?;
        self.constant(target);
        Ok(())
    }

    /// Tests RCX without the flags, which belong to the program.
    pub fn jump_unless_rcx_is_zero(&mut self, target: u64) -> Assembled {
        self.bytes(&[JRCXZ, JUMP_BYTES as u8]);
        self.jump(target)
    }

    pub fn jump_forward_unless_rcx_is_zero(&mut self) -> Jump {
        self.bytes(&[JRCXZ, JUMP_BYTES as u8]);
        self.jump_forward()
    }

    pub fn jump_forward(&mut self) -> Jump {
        self.bytes(&[JUMP_OPCODE, 0, 0, 0, 0]);
        Jump { end: self.code.len() }
    }

    /// Makes the jump lead here.
    pub fn land(&mut self, Jump { end }: Jump) {
        let distance = (self.code.len() - end) as u32;
        self.code[end - size_of::<u32>()..end].copy_from_slice(&distance.to_le_bytes());
    }
}
