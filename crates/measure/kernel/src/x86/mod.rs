//! Encodes a [`Program`] as an x86-64 function: its prologue, loops and epilogue.

mod assembler;
mod registers;
mod vector;

use eaves_result::Isa;
use iced_x86::Register::{self, RAX};
use iced_x86::{Code, Mnemonic, OpKind};

use crate::frame::Frame;
use crate::program::{Block, Encoded, Op, Program};
use assembler::{Arg, Assembler};
use registers::{FIRST_CALLEE_SAVED, POINTERS, TRIPS, in_frame};

/// The MXCSR value that flushes subnormal operands and results to zero, with all exceptions masked.
const FLUSH_TO_ZERO: i64 = 0x9fc0;

pub fn encode(program: &Program, with_text: bool) -> Encoded {
    let mut asm = Assembler::default();
    let saved = POINTERS[..program.pointers.len()].iter().skip(FIRST_CALLEE_SAVED);
    saved.clone().for_each(|&register| asm.emit_form(Code::Push_r64, &[Arg::Register(register)]));
    if program.flushes_to_zero {
        asm.emit(Mnemonic::Stmxcsr, &[in_frame(Frame::MODES)]);
        asm.emit_immediate(
            Code::Mov_rm32_imm32,
            in_frame(Frame::MODES + 4),
            OpKind::Immediate32,
            FLUSH_TO_ZERO,
        );
        asm.emit(Mnemonic::Ldmxcsr, &[in_frame(Frame::MODES + 4)]);
    }
    ops(&mut asm, program, false, &program.before);

    asm.align(64);
    let pass_start = asm.bytes.len();
    for (&register, start) in POINTERS.iter().zip(&program.pointers) {
        asm.emit_form(
            Code::Mov_r64_rm64,
            &[Arg::Register(register), in_frame(8 * start.array as i64)],
        );
        add(&mut asm, register, start.offset);
    }
    let blocks: Vec<_> = program.pass.iter().map(|each| block(&mut asm, program, each)).collect();
    asm.emit_form(Code::Dec_rm64, &[in_frame(Frame::PASSES)]);
    asm.jump_unless_zero(pass_start);

    ops(&mut asm, program, false, &program.after);
    if program.needs_store_fence {
        asm.emit(Mnemonic::Sfence, &[]);
    }
    if !matches!(program.target.isa, Isa::Scalar | Isa::Sse) {
        asm.emit(Mnemonic::Vzeroupper, &[]);
    }
    if program.flushes_to_zero {
        asm.emit(Mnemonic::Ldmxcsr, &[in_frame(Frame::MODES)]);
    }
    saved.rev().for_each(|&register| asm.emit_form(Code::Pop_r64, &[Arg::Register(register)]));
    asm.emit_form(Code::Retnq, &[]);

    let lines = if with_text { assembler::disassemble(&asm.bytes) } else { Vec::new() };
    let line_at = |offset| lines.partition_point(|(start, _)| *start < offset);
    let main = &blocks[program.main_block];
    let main_lines = line_at(main.start)..line_at(main.end);
    Encoded {
        bytes: asm.bytes,
        text: lines.into_iter().map(|(_, text)| text).collect(),
        main_lines,
    }
}

/// Emits a block, and returns the byte range of its loop without the setup.
fn block(asm: &mut Assembler, program: &Program, block: &Block) -> std::ops::Range<usize> {
    if block.trips > 1 {
        asm.emit_immediate(Code::Mov_r64_imm64, TRIPS, OpKind::Immediate64, block.trips as i64);
        asm.align(32);
    }
    let start = asm.bytes.len();
    if block.trips > 0 {
        ops(asm, program, block.is_scalar, &block.ops);
        POINTERS.iter().zip(&block.steps).for_each(|(&register, &step)| add(asm, register, step));
    }
    if block.trips > 1 {
        asm.emit_immediate(Code::Sub_rm64_imm8, TRIPS, OpKind::Immediate8to64, 1);
        asm.jump_unless_zero(start);
    }
    start..asm.bytes.len()
}

fn ops(asm: &mut Assembler, program: &Program, is_scalar: bool, ops: &[Op]) {
    let mut writer = vector::Writer::new(asm, program, is_scalar);
    ops.iter().for_each(|&op| writer.op(op));
}

fn add(asm: &mut Assembler, register: Register, bytes: i64) {
    let register = Arg::Register(register);
    match i32::try_from(bytes) {
        Ok(0) => {}
        Ok(_) => asm.emit_immediate(Code::Add_rm64_imm32, register, OpKind::Immediate32to64, bytes),
        Err(_) => {
            asm.emit_immediate(Code::Mov_r64_imm64, Arg::Register(RAX), OpKind::Immediate64, bytes);
            asm.emit_form(Code::Add_r64_rm64, &[register, Arg::Register(RAX)]);
        }
    }
}
