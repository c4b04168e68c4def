//! A small x86-64 assembler that takes mnemonics and operands, built on iced-x86's encoder.

use std::collections::HashMap;
use std::sync::LazyLock;

use iced_x86::{
    Code, Decoder, Encoder, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind, Register,
};

#[derive(Clone, Copy)]
pub enum Arg {
    Register(Register),
    Memory { base: Register, index: Register, scale: u32, displacement: i64 },
    Byte(u8),
}

/// The forms of each mnemonic, shortest encoding first.
static FORMS: LazyLock<HashMap<Mnemonic, Vec<Code>>> = LazyLock::new(|| {
    let mut forms: HashMap<_, Vec<_>> = HashMap::new();
    Code::values().for_each(|code| forms.entry(code.mnemonic()).or_default().push(code));
    forms
});

#[derive(Default)]
pub struct Assembler {
    pub bytes: Vec<u8>,
}

impl Assembler {
    /// Emits an instruction whose operands determine its form.
    pub fn emit(&mut self, mnemonic: Mnemonic, args: &[Arg]) {
        self.emit_masked(mnemonic, args, Register::None);
    }

    pub fn emit_masked(&mut self, mnemonic: Mnemonic, args: &[Arg], mask: Register) {
        let fits = FORMS[&mnemonic].iter().any(|&code| self.encode(code, args, mask));
        assert!(fits, "no form of {mnemonic:?} takes the operands that were generated");
    }

    pub fn emit_form(&mut self, code: Code, args: &[Arg]) {
        assert!(self.encode(code, args, Register::None), "{code:?} got the wrong operands");
    }

    /// Emits an instruction whose second operand is an immediate of the given kind.
    pub fn emit_immediate(&mut self, code: Code, first: Arg, kind: OpKind, number: i64) {
        let mut instruction = instruction(code, &[first]);
        instruction.set_op1_kind(kind);
        instruction.set_immediate_i64(1, number);
        assert!(self.append(&instruction), "{code:?} got the wrong operands");
    }

    pub fn jump_unless_zero(&mut self, target: usize) {
        let jump = Instruction::with_branch(Code::Jne_rel32_64, target as u64);
        assert!(jump.is_ok_and(|jump| self.append(&jump)), "a loop is too long");
    }

    pub fn align(&mut self, bytes: usize) {
        const LONG_NOP: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
        let gap = self.bytes.len().next_multiple_of(bytes) - self.bytes.len();
        self.bytes.extend(LONG_NOP.repeat(gap / 8));
        self.bytes.extend(std::iter::repeat_n(0x90, gap % 8));
    }

    fn encode(&mut self, code: Code, args: &[Arg], mask: Register) -> bool {
        let mut instruction = instruction(code, args);
        instruction.set_op_mask(mask);
        instruction.op_count() as usize == args.len() && self.append(&instruction)
    }

    fn append(&mut self, instruction: &Instruction) -> bool {
        let mut encoder = Encoder::new(64);
        let encoded = encoder.encode(instruction, self.bytes.len() as u64);
        encoded.map(|_| self.bytes.extend(encoder.take_buffer())).is_ok()
    }
}

fn instruction(code: Code, args: &[Arg]) -> Instruction {
    let mut instruction = Instruction::new();
    instruction.set_code(code);
    for (number, &arg) in (0..).zip(args) {
        match arg {
            Arg::Register(register) => instruction.set_op_register(number, register),
            Arg::Memory { base, index, scale, displacement } => {
                instruction.set_op_kind(number, OpKind::Memory);
                instruction.set_memory_base(base);
                instruction.set_memory_index(index);
                instruction.set_memory_index_scale(scale);
                instruction.set_memory_displacement64(displacement as u64);
                // A size of 1 lets the encoder choose the displacement's width.
                instruction.set_memory_displ_size((displacement != 0).into());
            }
            Arg::Byte(byte) => {
                instruction.set_op_kind(number, OpKind::Immediate8);
                instruction.set_immediate8(byte);
            }
        }
    }
    instruction
}

/// Returns the offset and the text of each instruction.
pub fn disassemble(bytes: &[u8]) -> Vec<(usize, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_number_base(iced_x86::NumberBase::Decimal);
    let text = |instruction: Instruction| {
        let mut text = String::new();
        match instruction.code() {
            Code::Jne_rel32_64 => text += "jnz 1b",
            _ => formatter.format(&instruction, &mut text),
        }
        (instruction.ip() as usize, text)
    };
    Decoder::new(64, bytes, 0).into_iter().map(text).collect()
}
