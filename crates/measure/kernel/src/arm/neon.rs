//! Encodes one operation as scalar or NEON instructions.

use aarchmrs_instructions::A64::ldst::{
    asisdlso, ldst_pos, ldst_unscaled, ldstnapair_offs, ldstpair_off,
};
use aarchmrs_instructions::A64::simd_dp::{asimdmisc, asimdsame, floatdp1, floatdp2, floatdp3};

use super::assembler::{Assembler, TEMPORARY, X, emit, pick};
use super::registers::{FRAME, base_and_offset, in_register, pointer};
use crate::kernel::{Binary, Unary};
use crate::program::{Fused, Memory, Op, Program, Register};

/// Saves or restores the low halves of v8 to v15, which are callee-saved.
pub fn save_or_restore_registers(asm: &mut Assembler, offset: i64, is_saving: bool) {
    let mut writer = Writer { asm, element_bytes: 8, lanes: 1 };
    (0..8).for_each(|n| writer.transfer(is_saving, 8 + n, (FRAME, offset + 8 * i64::from(n)), 8));
}

pub struct Writer<'a> {
    asm: &'a mut Assembler,
    element_bytes: usize,
    lanes: usize,
}

fn letter(bytes: usize) -> char {
    match bytes {
        4 => 's',
        8 => 'd',
        _ => 'q',
    }
}

/// The instructions that transfer two registers at once.
#[derive(Clone, Copy, PartialEq)]
enum PairKind {
    Load,
    Store,
    NonTemporalStore,
}

impl<'a> Writer<'a> {
    pub fn new(asm: &'a mut Assembler, program: &Program, is_scalar: bool) -> Self {
        Self { asm, element_bytes: program.precision.bytes(), lanes: program.lanes(is_scalar) }
    }

    fn bytes(&self) -> usize {
        self.lanes * self.element_bytes
    }

    fn names<const N: usize>(&self, registers: [Register; N]) -> String {
        let letter = letter(self.element_bytes);
        let name = |register| match self.lanes {
            1 => format!("{letter}{register}"),
            lanes => format!("v{register}.{lanes}{letter}"),
        };
        registers.map(name).join(", ")
    }

    /// Emits two adjacent loads or stores as one pair instruction. Returns false if they are no
    /// pair.
    pub fn pair(&mut self, first: Op, second: Op) -> bool {
        let describe = |op| match op {
            Op::Load { to, from: Memory::Contiguous(at) } => Some((PairKind::Load, to, at)),
            Op::Store { from, to: Memory::Contiguous(at), non_temporal } => Some((
                if non_temporal { PairKind::NonTemporalStore } else { PairKind::Store },
                from,
                at,
            )),
            _ => None,
        };
        let (Some((kind, a, at)), Some((other_kind, b, next))) =
            (describe(first), describe(second))
        else {
            return false;
        };
        let bytes = self.bytes();
        // Scalar code is not paired, except that the only non-temporal store is a pair.
        let is_wanted = kind == PairKind::NonTemporalStore || self.lanes > 1;
        if !is_wanted
            || kind != other_kind
            || next != at.plus(bytes)
            || kind == PairKind::Load && a == b
        {
            return false;
        }
        let name = match kind {
            PairKind::Load => "ldp",
            PairKind::Store => "stp",
            PairKind::NonTemporalStore => "stnp",
        };
        let encoder = match kind {
            PairKind::Load => ldstpair_off::LDP_Q_ldstpair_off::LDP_Q_ldstpair_off,
            PairKind::Store => ldstpair_off::STP_Q_ldstpair_off::STP_Q_ldstpair_off,
            PairKind::NonTemporalStore => {
                pick!(ldstnapair_offs, bytes, 4 => STNP_S_ldstnapair_offs, 8 => STNP_D_ldstnapair_offs, _ => STNP_Q_ldstnapair_offs)
            }
        };
        let (base, units) =
            self.asm.addressing_mode(pointer(at.pointer), at.offset, bytes, -64..64);
        let (size, offset) = (letter(bytes), units * bytes as i32);
        emit!(
            self.asm,
            encoder(units, b, base, a),
            "{name} {size}{a}, {size}{b}, [x{base}, #{offset}]"
        );
        true
    }

    /// Emits a single operation. An unpaired non-temporal store becomes an ordinary store.
    pub fn op(&mut self, op: Op) {
        match op {
            Op::Load { to, from } => self.access(false, to, from),
            Op::Store { from, to, .. } => self.access(true, from, to),
            Op::Move { to, from } => {
                use asimdsame::ORR_asimdsame_only::ORR_asimdsame_only as orr;
                emit!(self.asm, orr(true, from, from, to), "mov v{to}.16b, v{from}.16b");
            }
            Op::Unary { operator, to, from } => self.unary(operator, to, from),
            Op::Binary { operator, to, left, right } => {
                self.binary(operator, to, left, in_register(right))
            }
            Op::Fma { form, sum, left, right } => self.fma(form, sum, left, in_register(right)),
            Op::Prefetch(_) => unreachable!("prefetches do not depend on the width"),
        }
    }

    fn unary(&mut self, operator: Unary, to: Register, from: Register) {
        use Unary::{Abs, Negate, Sqrt};
        let (name, operands) = (operator.arm_name(), self.names([to, from]));
        let is_double = self.element_bytes == 8;
        if self.lanes > 1 {
            let encoder = pick!(asimdmisc, operator, Negate => FNEG_asimdmisc_R, Abs => FABS_asimdmisc_R, Sqrt => FSQRT_asimdmisc_R);
            return emit!(self.asm, encoder(true, is_double, from, to), "{name} {operands}");
        }
        let encoder = pick!(floatdp1, (operator, is_double),
            (Negate, true) => FNEG_D_floatdp1, (Negate, false) => FNEG_S_floatdp1,
            (Abs, true) => FABS_D_floatdp1, (Abs, false) => FABS_S_floatdp1,
            (Sqrt, true) => FSQRT_D_floatdp1, (Sqrt, false) => FSQRT_S_floatdp1);
        emit!(self.asm, encoder(from, to), "{name} {operands}");
    }

    fn binary(&mut self, operator: Binary, to: Register, left: Register, right: Register) {
        use Binary::{Add, Div, Max, Min, Mul, Sub};
        let (name, operands) = (operator.arm_name(), self.names([to, left, right]));
        let is_double = self.element_bytes == 8;
        if self.lanes > 1 {
            let encoder = pick!(asimdsame, operator,
                Add => FADD_asimdsame_only, Sub => FSUB_asimdsame_only, Mul => FMUL_asimdsame_only,
                Div => FDIV_asimdsame_only, Min => FMIN_asimdsame_only, Max => FMAX_asimdsame_only);
            return emit!(self.asm, encoder(true, is_double, right, left, to), "{name} {operands}");
        }
        let encoder = pick!(floatdp2, (operator, is_double),
            (Add, true) => FADD_D_floatdp2, (Add, false) => FADD_S_floatdp2,
            (Sub, true) => FSUB_D_floatdp2, (Sub, false) => FSUB_S_floatdp2,
            (Mul, true) => FMUL_D_floatdp2, (Mul, false) => FMUL_S_floatdp2,
            (Div, true) => FDIV_D_floatdp2, (Div, false) => FDIV_S_floatdp2,
            (Min, true) => FMIN_D_floatdp2, (Min, false) => FMIN_S_floatdp2,
            (Max, true) => FMAX_D_floatdp2, (Max, false) => FMAX_S_floatdp2);
        emit!(self.asm, encoder(right, left, to), "{name} {operands}");
    }

    fn fma(&mut self, form: Fused, sum: Register, left: Register, right: Register) {
        if form == Fused::SubtractSum {
            self.unary(Unary::Negate, sum, sum);
        }
        let (subtracts, is_double) = (form == Fused::SubtractProduct, self.element_bytes == 8);
        if self.lanes > 1 {
            let encoder = pick!(asimdsame, subtracts, false => FMLA_asimdsame_only, true => FMLS_asimdsame_only);
            let (name, operands) =
                (if subtracts { "fmls" } else { "fmla" }, self.names([sum, left, right]));
            return emit!(
                self.asm,
                encoder(true, is_double, right, left, sum),
                "{name} {operands}"
            );
        }
        let encoder = pick!(floatdp3, (subtracts, is_double),
            (false, true) => FMADD_D_floatdp3, (false, false) => FMADD_S_floatdp3,
            (true, true) => FMSUB_D_floatdp3, (true, false) => FMSUB_S_floatdp3);
        let (name, operands) =
            (if subtracts { "fmsub" } else { "fmadd" }, self.names([sum, left, right, sum]));
        emit!(self.asm, encoder(right, sum, left, sum), "{name} {operands}");
    }

    fn access(&mut self, is_store: bool, register: Register, memory: Memory) {
        let is_whole = matches!(memory, Memory::Slot(_) | Memory::Contiguous(_));
        let at = self.lane(memory, 0);
        self.transfer(
            is_store,
            register,
            at,
            if is_whole { self.bytes() } else { self.element_bytes },
        );
        for lane in 1..if is_whole { 1 } else { self.lanes as u8 } {
            let (base, offset) = self.lane(memory, lane.into());
            let (base, _) = self.asm.addressing_mode(base, offset, 1, 0..1);
            self.transfer_lane(is_store, register, lane, base);
        }
    }

    /// Returns the base register and the byte offset of one lane.
    fn lane(&mut self, memory: Memory, lane: usize) -> (X, i64) {
        match memory {
            Memory::Slot(slot) => (FRAME, slot.offset()),
            Memory::Contiguous(start) => base_and_offset(start),
            Memory::Strided(start, step) => base_and_offset(start.plus(lane * step)),
            Memory::Indexed { base, indices } => {
                use ldst_pos::LDR_32_ldst_pos::LDR_32_ldst_pos as ldr;
                let (from, offset) = base_and_offset(indices.plus(4 * lane));
                let (from, units) = self.asm.addressing_mode(from, offset, 4, 0..4096);
                emit!(
                    self.asm,
                    ldr(units as u32, from, TEMPORARY),
                    "ldr w{TEMPORARY}, [x{from}, #{}]",
                    4 * units
                );
                self.asm.add_register(
                    TEMPORARY,
                    pointer(base),
                    TEMPORARY,
                    self.element_bytes.ilog2() as u8,
                );
                (TEMPORARY, 0)
            }
        }
    }

    fn transfer(
        &mut self,
        is_store: bool,
        register: Register,
        (base, offset): (X, i64),
        bytes: usize,
    ) {
        let (name, size) = (if is_store { "st" } else { "ld" }, letter(bytes));
        if (-256..256).contains(&offset) && (offset < 0 || offset % bytes as i64 != 0) {
            let encoder = pick!(ldst_unscaled, (is_store, bytes),
                (false, 4) => LDUR_S_ldst_unscaled, (false, 8) => LDUR_D_ldst_unscaled, (false, _) => LDUR_Q_ldst_unscaled,
                (true, 4) => STUR_S_ldst_unscaled, (true, 8) => STUR_D_ldst_unscaled, (true, _) => STUR_Q_ldst_unscaled);
            return emit!(
                self.asm,
                encoder(offset as i32, base, register),
                "{name}ur {size}{register}, [x{base}, #{offset}]"
            );
        }
        let encoder = pick!(ldst_pos, (is_store, bytes),
            (false, 4) => LDR_S_ldst_pos, (false, 8) => LDR_D_ldst_pos, (false, _) => LDR_Q_ldst_pos,
            (true, 4) => STR_S_ldst_pos, (true, 8) => STR_D_ldst_pos, (true, _) => STR_Q_ldst_pos);
        let (base, units) = self.asm.addressing_mode(base, offset, bytes, 0..4096);
        let offset = units as usize * bytes;
        emit!(
            self.asm,
            encoder(units as u32, base, register),
            "{name}r {size}{register}, [x{base}, #{offset}]"
        );
    }

    fn transfer_lane(&mut self, is_store: bool, register: Register, lane: u8, base: X) {
        let (name, size) = (if is_store { "st1" } else { "ld1" }, letter(self.element_bytes));
        let text = format!("{name} {{v{register}.{size}}}[{lane}], [x{base}]");
        if self.element_bytes == 8 {
            let encoder =
                pick!(asisdlso, is_store, false => LD1_asisdlso_D1_1d, true => ST1_asisdlso_D1_1d);
            return emit!(self.asm, encoder(lane, base, register), "{text}");
        }
        let encoder =
            pick!(asisdlso, is_store, false => LD1_asisdlso_S1_1s, true => ST1_asisdlso_S1_1s);
        emit!(self.asm, encoder(lane / 2, lane % 2, base, register), "{text}");
    }
}

impl Unary {
    pub(super) fn arm_name(self) -> &'static str {
        match self {
            Self::Negate => "fneg",
            Self::Abs => "fabs",
            Self::Sqrt => "fsqrt",
        }
    }
}

impl Binary {
    pub(super) fn arm_name(self) -> &'static str {
        match self {
            Self::Add => "fadd",
            Self::Sub => "fsub",
            Self::Mul => "fmul",
            Self::Div => "fdiv",
            Self::Min => "fmin",
            Self::Max => "fmax",
        }
    }
}
