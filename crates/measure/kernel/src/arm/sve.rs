//! Encodes one operation as SVE instructions, on full vectors of a known length.

use aarchmrs_instructions::A64::sve::{
    sve_fp_fma::sve_fp_3op_p_zds_a as fused,
    sve_fp_pred::sve_fp_2op_p_zds as in_place,
    sve_fp_unary::sve_fp_2op_p_zd_b_1::fsqrt_z_p_z_m::fsqrt_z_p_z_m as fsqrt,
    sve_fp_unpred::sve_fp_3op_u_zd as unpredicated,
    sve_index::sve_int_index_ir::index_z_ir_::index_z_ir_ as index,
    sve_int_pred_un::sve_int_un_pred_arit_1 as signs,
    sve_int_unpred_logical::sve_int_bin_cons_log::orr_z_zz_::orr_z_zz_ as orr,
    sve_mem32::sve_mem_32b_gld_sv_b::ld1w_z_p_bz_s_x32_scaled::ld1w_z_p_bz_s_x32_scaled as gather_single,
    sve_mem64::sve_mem_64b_gld_sv2::ld1d_z_p_bz_d_64_scaled::ld1d_z_p_bz_d_64_scaled as gather_double,
    sve_memcld::sve_mem_cld_si as loads,
    sve_memst_si::{sve_mem_cst_si as stores, sve_mem_cstnt_si as streams},
    sve_memst_ss::sve_mem_sst_sv_b::st1w_z_p_bz_s_x32_scaled::st1w_z_p_bz_s_x32_scaled as scatter_single,
    sve_memst_ss2::sve_mem_sst_sv2::st1d_z_p_bz_d_64_scaled::st1d_z_p_bz_d_64_scaled as scatter_double,
    sve_pred_gen_d::sve_int_ptrue::ptrue_p_s_::ptrue_p_s_ as ptrue,
};
use eaves_result::Precision;

use super::assembler::{Assembler, TEMPORARY, X, emit, pick};
use super::registers::{FRAME, base_and_offset, in_register, pointer};
use crate::kernel::{Binary, Unary};
use crate::program::{Fused, Memory, Op, Program, Register};

/// The all-true predicate register that every instruction uses.
const P0: u8 = 0;

pub fn enable_all_lanes(asm: &mut Assembler) {
    emit!(asm, ptrue(0u8, 31u8, P0), "ptrue p0.b");
}

#[derive(Clone, Copy, PartialEq)]
enum Transfer {
    Load,
    Store,
    NonTemporalStore,
}

impl Transfer {
    /// The mnemonic, without the letter for the element size.
    fn name(self) -> &'static str {
        match self {
            Self::Load => "ld1",
            Self::Store => "st1",
            Self::NonTemporalStore => "stnt1",
        }
    }
}

pub struct Writer<'a> {
    asm: &'a mut Assembler,
    program: &'a Program,
    is_double: bool,
    /// The element size as the encoding's `size` field.
    size: u8,
    /// The element size as a register's suffix.
    suffix: char,
    /// The element size as the last letter of a load's or a store's mnemonic.
    unit: char,
}

impl<'a> Writer<'a> {
    pub fn new(asm: &'a mut Assembler, program: &'a Program) -> Self {
        let is_double = program.precision == Precision::Double;
        let (size, suffix, unit) = if is_double { (3, 'd', 'd') } else { (2, 's', 'w') };
        Self { asm, program, is_double, size, suffix, unit }
    }

    pub fn op(&mut self, op: Op) {
        match op {
            Op::Load { to, from } => self.access(Transfer::Load, to, from),
            Op::Store { from, to, non_temporal } => self.access(
                if non_temporal { Transfer::NonTemporalStore } else { Transfer::Store },
                from,
                to,
            ),
            Op::Move { to, from } => self.copy(to, from),
            Op::Unary { operator, to, from } => self.unary(operator, to, from),
            Op::Binary { operator, to, left, right } => {
                self.binary(operator, to, left, in_register(right))
            }
            Op::Fma { form, sum, left, right } => {
                if form == Fused::SubtractSum {
                    self.unary(Unary::Negate, sum, sum);
                }
                let (subtracts, right, t) =
                    (form == Fused::SubtractProduct, in_register(right), self.suffix);
                let encoder =
                    pick!(fused, subtracts, false => fmla_z_p_zzz_, true => fmls_z_p_zzz_);
                let name = if subtracts { "fmls" } else { "fmla" };
                emit!(
                    self.asm,
                    encoder(self.size, right, P0, left, sum),
                    "{name} z{sum}.{t}, p0/m, z{left}.{t}, z{right}.{t}"
                );
            }
            Op::Prefetch(_) => unreachable!("prefetches do not depend on the width"),
        }
    }

    fn copy(&mut self, to: Register, from: Register) {
        if to != from {
            emit!(self.asm, orr(from, from, to), "mov z{to}.d, z{from}.d");
        }
    }

    fn unary(&mut self, operator: Unary, to: Register, from: Register) {
        let encoder = match operator {
            Unary::Sqrt => fsqrt,
            _ => pick!(signs, operator, Unary::Abs => fabs_z_p_z_m, _ => fneg_z_p_z_m),
        };
        let (name, t) = (operator.arm_name(), self.suffix);
        emit!(self.asm, encoder(self.size, P0, from, to), "{name} z{to}.{t}, p0/m, z{from}.{t}");
    }

    fn binary(&mut self, operator: Binary, to: Register, left: Register, right: Register) {
        use Binary::{Add, Div, Min, Mul, Sub};
        let (name, t) = (operator.arm_name(), self.suffix);
        if let Add | Sub | Mul = operator {
            let encoder = pick!(unpredicated, operator, Add => fadd_z_zz_, Sub => fsub_z_zz_, _ => fmul_z_zz_);
            return emit!(
                self.asm,
                encoder(self.size, right, left, to),
                "{name} z{to}.{t}, z{left}.{t}, z{right}.{t}"
            );
        }
        self.copy(to, left);
        let encoder =
            pick!(in_place, operator, Div => fdiv_z_p_zz_, Min => fmin_z_p_zz_, _ => fmax_z_p_zz_);
        emit!(
            self.asm,
            encoder(self.size, P0, right, to),
            "{name} z{to}.{t}, p0/m, z{to}.{t}, z{right}.{t}"
        );
    }

    fn access(&mut self, transfer: Transfer, register: Register, memory: Memory) {
        let (indices, t) = (self.program.scratch[0], self.suffix);
        match memory {
            Memory::Slot(slot) => {
                self.contiguous(transfer, self.unit, register, (FRAME, slot.offset()))
            }
            Memory::Contiguous(start) => {
                self.contiguous(transfer, self.unit, register, base_and_offset(start))
            }
            Memory::Strided(start, step) => {
                self.asm.set(TEMPORARY, (step / self.program.precision.bytes()) as i64);
                let source = if self.is_double { 'x' } else { 'w' };
                emit!(
                    self.asm,
                    index(self.size, TEMPORARY, 0u8, indices),
                    "index z{indices}.{t}, #0, {source}{TEMPORARY}"
                );
                let (base, _) =
                    self.asm.addressing_mode(pointer(start.pointer), start.offset, 1, 0..1);
                self.gather_or_scatter(transfer, register, base);
            }
            Memory::Indexed { base, indices: from } => {
                self.contiguous(Transfer::Load, 'w', indices, base_and_offset(from));
                self.gather_or_scatter(transfer, register, pointer(base));
            }
        }
    }

    /// `unit` is the size of an element in memory, which may be less than in the register.
    fn contiguous(
        &mut self,
        transfer: Transfer,
        unit: char,
        register: Register,
        (base, offset): (X, i64),
    ) {
        let bytes = self.program.lanes(false) * if unit == 'd' { 8 } else { 4 };
        let (base, vectors) = self.asm.addressing_mode(base, offset, bytes, -8..8);
        let (name, zeroing) = (transfer.name(), if transfer == Transfer::Load { "/z" } else { "" });
        let text = format!(
            "{name}{unit} {{z{register}.{}}}, p0{zeroing}, [x{base}, #{vectors}, mul vl]",
            self.suffix
        );
        let encoder = match (transfer, unit, self.is_double) {
            (Transfer::Load, ..) => pick!(loads, (unit, self.is_double),
                ('d', _) => ld1d_z_p_bi_u64, (_, true) => ld1w_z_p_bi_u64, _ => ld1w_z_p_bi_u32),
            (Transfer::NonTemporalStore, ..) => {
                pick!(streams, unit, 'd' => stnt1d_z_p_bi_contiguous, _ => stnt1w_z_p_bi_contiguous)
            }
            (_, 'd', _) => stores::st1d_z_p_bi_::st1d_z_p_bi_,
            _ => {
                return emit!(
                    self.asm,
                    stores::st1w_z_p_bi_::st1w_z_p_bi_(false, vectors, P0, base, register),
                    "{text}"
                );
            }
        };
        emit!(self.asm, encoder(vectors, P0, base, register), "{text}");
    }

    /// Accesses the elements whose indices are in the first scratch register.
    fn gather_or_scatter(&mut self, transfer: Transfer, register: Register, base: X) {
        let (name, indices, is_load) =
            (transfer.name(), self.program.scratch[0], transfer == Transfer::Load);
        let (zeroing, t) = (if is_load { "/z" } else { "" }, self.suffix);
        let scale = if self.is_double { "lsl #3" } else { "uxtw #2" };
        let text = format!(
            "{name}{} {{z{register}.{t}}}, p0{zeroing}, [x{base}, z{indices}.{t}, {scale}]",
            self.unit
        );
        match (is_load, self.is_double) {
            (true, true) => emit!(self.asm, gather_double(indices, P0, base, register), "{text}"),
            (true, false) => {
                emit!(self.asm, gather_single(false, indices, P0, base, register), "{text}")
            }
            (false, true) => emit!(self.asm, scatter_double(indices, P0, base, register), "{text}"),
            (false, false) => {
                emit!(self.asm, scatter_single(indices, false, P0, base, register), "{text}")
            }
        }
    }
}
