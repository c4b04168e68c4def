//! Encodes a [`Program`] as an AArch64 function: its prologue, loops and epilogue.

mod assembler;
mod neon;
mod registers;
mod sve;

use aarchmrs_instructions::A64::control::branch_reg::RET_64R_branch_reg::RET_64R_branch_reg as ret;
use aarchmrs_instructions::A64::control::systemmove::MRS_RS_systemmove::MRS_RS_systemmove as mrs;
use aarchmrs_instructions::A64::control::systemmove::MSR_SR_systemmove::MSR_SR_systemmove as msr;
use aarchmrs_instructions::A64::ldst::ldst_pos::LDR_64_ldst_pos::LDR_64_ldst_pos as ldr;
use aarchmrs_instructions::A64::ldst::ldst_pos::PRFM_P_ldst_pos::PRFM_P_ldst_pos as prfm;
use eaves_result::Isa;

use crate::frame::{Frame, Slot};
use crate::program::{Encoded, Op, Program};
use assembler::{Assembler, TEMPORARY, X, emit};
use registers::{CALLERS_MODES, FRAME, PASSES, TRIPS, pointer};

/// The FZ bit of the floating-point control register.
const FLUSH_TO_ZERO: i64 = 1 << 24;

pub fn encode(program: &Program, with_text: bool) -> Encoded {
    let mut asm = Assembler { bytes: Vec::new(), text: with_text.then(Vec::new) };
    let set_modes = |asm: &mut Assembler, from: X| {
        emit!(asm, msr(true, 3u8, 4u8, 4u8, 0u8, from), "msr fpcr, x{from}")
    };
    let from_frame = |asm: &mut Assembler, to: X, offset: i64| {
        emit!(asm, ldr(offset as u32 / 8, FRAME, to), "ldr x{to}, [x{FRAME}, #{offset}]");
    };
    neon::save_or_restore_registers(&mut asm, Slot::Saved.offset(), true);
    if program.flushes_to_zero {
        emit!(asm, mrs(true, 3u8, 4u8, 4u8, 0u8, CALLERS_MODES), "mrs x{CALLERS_MODES}, fpcr");
        asm.set(TEMPORARY, FLUSH_TO_ZERO);
        set_modes(&mut asm, TEMPORARY);
    }
    if program.target.isa == Isa::Sve {
        sve::enable_all_lanes(&mut asm);
    }
    ops(&mut asm, program, false, &program.before);
    from_frame(&mut asm, PASSES, Frame::PASSES);

    let pass_start = asm.position();
    for (number, start) in program.pointers.iter().enumerate() {
        from_frame(&mut asm, pointer(number), 8 * start.array as i64);
        asm.add(pointer(number), pointer(number), start.offset);
    }
    let mut blocks = Vec::new();
    for block in &program.pass {
        if block.trips > 1 {
            asm.set(TRIPS, block.trips as i64);
        }
        let start = asm.position();
        if block.trips > 0 {
            ops(&mut asm, program, block.is_scalar, &block.ops);
            block
                .steps
                .iter()
                .enumerate()
                .for_each(|(n, &step)| asm.add(pointer(n), pointer(n), step));
        }
        if block.trips > 1 {
            asm.count_down(TRIPS, start);
        }
        blocks.push(start..asm.position());
    }
    asm.count_down(PASSES, pass_start);

    ops(&mut asm, program, false, &program.after);
    if program.flushes_to_zero {
        set_modes(&mut asm, CALLERS_MODES);
    }
    neon::save_or_restore_registers(&mut asm, Slot::Saved.offset(), false);
    emit!(asm, ret(30u8), "ret");
    let main_lines = blocks.swap_remove(program.main_block);
    Encoded { bytes: asm.bytes, text: asm.text.unwrap_or_default(), main_lines }
}

fn ops(asm: &mut Assembler, program: &Program, is_scalar: bool, mut ops: &[Op]) {
    while let [op, rest @ ..] = ops {
        ops = rest;
        if let Op::Prefetch(line) = *op {
            let (base, units) = asm.addressing_mode(pointer(line.pointer), line.offset, 8, 0..4096);
            emit!(asm, prfm(units as u32, base, 0u8), "prfm pldl1keep, [x{base}, #{}]", 8 * units);
        } else if program.target.isa == Isa::Sve && !is_scalar {
            sve::Writer::new(asm, program).op(*op);
        } else {
            let mut writer = neon::Writer::new(asm, program, is_scalar);
            match rest.first() {
                Some(&next) if writer.pair(*op, next) => ops = &rest[1..],
                _ => writer.op(*op),
            }
        }
    }
}

#[cfg(test)]
mod tests;
