//! Encodes one operation as SSE, AVX or AVX-512 instructions.

use eaves_result::{Isa, Precision};
use iced_x86::Code;
use iced_x86::Mnemonic::{self, *};
use iced_x86::Register::{self as Hardware, EAX, K0, K1, RAX};

use super::assembler::{Arg, Assembler};
use super::registers::{POINTERS, in_frame};
use crate::frame::Slot;
use crate::kernel::{Binary, Unary};
use crate::program::{Address, Fused, Memory, Op, Operand, Program, Register};

/// The mnemonics of an operation in double and then single precision. Each row has the SSE scalar,
/// SSE packed, AVX scalar and AVX packed form.
type Family = [[Mnemonic; 4]; 2];

const MOVE: Family = [[Movsd, Movups, Vmovsd, Vmovupd], [Movss, Movups, Vmovss, Vmovups]];
const SQRT: Family = [[Sqrtsd, Sqrtpd, Vsqrtsd, Vsqrtpd], [Sqrtss, Sqrtps, Vsqrtss, Vsqrtps]];

fn family(operator: Binary) -> Family {
    match operator {
        Binary::Add => [[Addsd, Addpd, Vaddsd, Vaddpd], [Addss, Addps, Vaddss, Vaddps]],
        Binary::Sub => [[Subsd, Subpd, Vsubsd, Vsubpd], [Subss, Subps, Vsubss, Vsubps]],
        Binary::Mul => [[Mulsd, Mulpd, Vmulsd, Vmulpd], [Mulss, Mulps, Vmulss, Vmulps]],
        Binary::Div => [[Divsd, Divpd, Vdivsd, Vdivpd], [Divss, Divps, Vdivss, Vdivps]],
        Binary::Min => [[Minsd, Minpd, Vminsd, Vminpd], [Minss, Minps, Vminss, Vminps]],
        Binary::Max => [[Maxsd, Maxpd, Vmaxsd, Vmaxpd], [Maxss, Maxps, Vmaxss, Vmaxps]],
    }
}

/// The FMA mnemonics in double and then single precision. Each row has the scalar and packed form.
fn fused(form: Fused) -> [[Mnemonic; 2]; 2] {
    match form {
        Fused::Add => [[Vfmadd231sd, Vfmadd231pd], [Vfmadd231ss, Vfmadd231ps]],
        Fused::SubtractProduct => [[Vfnmadd231sd, Vfnmadd231pd], [Vfnmadd231ss, Vfnmadd231ps]],
        Fused::SubtractSum => [[Vfmsub231sd, Vfmsub231pd], [Vfmsub231ss, Vfmsub231ps]],
    }
}

fn sized(register: Register, bytes: usize) -> Hardware {
    let first = match bytes {
        ..=16 => Hardware::XMM0,
        32 => Hardware::YMM0,
        _ => Hardware::ZMM0,
    };
    first + u32::from(register)
}

fn xmm(register: Register) -> Arg {
    Arg::Register(sized(register, 16))
}

fn address(address: Address) -> Arg {
    Arg::Memory {
        base: POINTERS[address.pointer],
        index: Hardware::None,
        scale: 1,
        displacement: address.offset,
    }
}

pub struct Writer<'a> {
    asm: &'a mut Assembler,
    isa: Isa,
    is_single: bool,
    is_avx: bool,
    element_bytes: usize,
    lanes: usize,
    /// The size of the ISA's widest register, even in scalar code.
    register_bytes: usize,
    scratch: [Register; 2],
}

impl<'a> Writer<'a> {
    pub fn new(asm: &'a mut Assembler, program: &Program, is_scalar: bool) -> Self {
        let (isa, element_bytes) = (program.target.isa, program.precision.bytes());
        Self {
            asm,
            isa,
            is_single: program.precision == Precision::Single,
            is_avx: !matches!(isa, Isa::Scalar | Isa::Sse),
            element_bytes,
            lanes: program.lanes(is_scalar),
            register_bytes: program.lanes(false) * element_bytes,
            scratch: program.scratch,
        }
    }

    pub fn op(&mut self, op: Op) {
        match op {
            Op::Load { to, from } => self.load(to, from),
            Op::Store { from, to, non_temporal: false } => self.store(from, to),
            Op::Store { from, to, non_temporal: true } => self.non_temporal_store(from, to),
            Op::Move { to, from } => self.copy(to, from),
            Op::Binary { operator, to, left, right } => {
                let (mnemonic, right) =
                    (self.pick(family(operator), self.lanes), self.operand(right));
                self.three_operand(mnemonic, to, left, right, self.lanes * self.element_bytes);
            }
            Op::Fma { form, sum, left, right } => {
                let mnemonic =
                    fused(form)[usize::from(self.is_single)][usize::from(self.lanes > 1)];
                let args = [self.register(sum), self.register(left), self.operand(right)];
                self.asm.emit(mnemonic, &args);
            }
            Op::Unary { operator: Unary::Sqrt, to, from } => {
                // The scalar AVX form has a third operand, which supplies the upper lanes.
                let count = if self.is_avx && self.lanes == 1 { 3 } else { 2 };
                let args = [to, from, from].map(|register| self.register(register));
                self.asm.emit(self.pick(SQRT, self.lanes), &args[..count]);
            }
            Op::Unary { operator, to, from } => {
                let (mnemonics, mask) = match operator {
                    Unary::Negate => ([Xorps, Vxorps, Vpxord], Slot::Sign),
                    _ => ([Andps, Vandps, Vpandd], Slot::Magnitude),
                };
                let mnemonic =
                    mnemonics[usize::from(self.is_avx) + usize::from(self.isa == Isa::Avx512)];
                self.three_operand(
                    mnemonic,
                    to,
                    from,
                    in_frame(mask.offset()),
                    self.register_bytes,
                );
            }
            Op::Prefetch(line) => self.asm.emit(Prefetcht0, &[address(line)]),
        }
    }

    fn pick(&self, family: Family, lanes: usize) -> Mnemonic {
        family[usize::from(self.is_single)][2 * usize::from(self.is_avx) + usize::from(lanes > 1)]
    }

    fn sse_or_avx(&self, sse: Mnemonic, avx: Mnemonic) -> Mnemonic {
        if self.is_avx { avx } else { sse }
    }

    fn register(&self, register: Register) -> Arg {
        Arg::Register(sized(register, self.lanes * self.element_bytes))
    }

    fn operand(&mut self, operand: Operand) -> Arg {
        match operand {
            Operand::Register(register) => self.register(register),
            Operand::Memory(memory) => self.lane(memory, 0),
        }
    }

    fn copy(&mut self, to: Register, from: Register) {
        if to != from {
            let args = [to, from].map(|each| Arg::Register(sized(each, self.register_bytes)));
            self.asm.emit(self.sse_or_avx(Movaps, Vmovaps), &args);
        }
    }

    /// Emits `to = left op right`. SSE has only two-operand forms, so it may need a copy first.
    fn three_operand(
        &mut self,
        mnemonic: Mnemonic,
        to: Register,
        left: Register,
        right: Arg,
        bytes: usize,
    ) {
        let [target, source] = [to, left].map(|each| Arg::Register(sized(each, bytes)));
        if self.is_avx {
            return self.asm.emit(mnemonic, &[target, source, right]);
        }
        self.copy(to, left);
        self.asm.emit(mnemonic, &[target, right]);
    }

    /// Returns the address of one lane. For an indexed access, it first loads the index into RAX.
    fn lane(&mut self, memory: Memory, lane: usize) -> Arg {
        match memory {
            Memory::Slot(slot) => in_frame(slot.offset()),
            Memory::Contiguous(start) => address(start),
            Memory::Strided(start, step) => address(start.plus(lane * step)),
            Memory::Indexed { base, indices } => {
                let index = address(indices.plus(4 * lane));
                self.asm.emit_form(Code::Mov_r32_rm32, &[Arg::Register(EAX), index]);
                self.indexed(base, RAX)
            }
        }
    }

    fn indexed(&self, pointer: usize, index: Hardware) -> Arg {
        let scale = self.element_bytes as u32;
        Arg::Memory { base: POINTERS[pointer], index, scale, displacement: 0 }
    }

    fn is_one_access(&self, memory: Memory) -> bool {
        self.lanes == 1 || matches!(memory, Memory::Slot(_) | Memory::Contiguous(_))
    }

    fn load(&mut self, to: Register, from: Memory) {
        match from {
            _ if self.is_one_access(from) => {
                let args = [self.register(to), self.lane(from, 0)];
                self.asm.emit(self.pick(MOVE, self.lanes), &args);
            }
            Memory::Indexed { base, indices } if self.isa >= Isa::Avx2 => {
                self.gather(to, base, indices)
            }
            _ => {
                let (whole, in_part) = (self.register(to), 16 / self.element_bytes);
                for part in 0..self.lanes / in_part {
                    let register = if part == 0 { to } else { self.scratch[0] };
                    (0..in_part).for_each(|lane| {
                        self.load_lane(register, lane, from, part * in_part + lane)
                    });
                    if part > 0 {
                        let insert =
                            if self.isa == Isa::Avx512 { Vinsertf32x4 } else { Vinsertf128 };
                        self.asm
                            .emit(insert, &[whole, whole, xmm(register), Arg::Byte(part as u8)]);
                    }
                }
            }
        }
    }

    fn load_lane(&mut self, to: Register, lane: usize, from: Memory, from_lane: usize) {
        let mut args = vec![xmm(to); if self.is_avx && lane > 0 { 2 } else { 1 }];
        args.push(self.lane(from, from_lane));
        let mnemonic = match (lane, self.is_single) {
            (0, _) => self.pick(MOVE, 1),
            (_, false) => self.sse_or_avx(Movhpd, Vmovhpd),
            (_, true) => {
                args.push(Arg::Byte((lane as u8) << 4));
                self.sse_or_avx(Insertps, Vinsertps)
            }
        };
        self.asm.emit(mnemonic, &args);
    }

    /// Loads a vector of indices, and returns the memory operand of a gather or a scatter.
    fn vector_address(&mut self, base: usize, indices: Address) -> Arg {
        let register = sized(self.scratch[0], 4 * self.lanes);
        self.asm.emit(Vmovups, &[Arg::Register(register), address(indices)]);
        if self.isa == Isa::Avx512 {
            self.asm.emit(Kxnorw, &[K1, K0, K0].map(Arg::Register));
        }
        self.indexed(base, register)
    }

    fn gather(&mut self, to: Register, base: usize, indices: Address) {
        let mnemonic = if self.is_single { Vgatherdps } else { Vgatherdpd };
        let (lanes, to, mask) =
            (self.vector_address(base, indices), self.register(to), self.register(self.scratch[1]));
        // A gather merges into its destination, so zeroing that breaks a false dependency.
        if self.isa == Isa::Avx512 {
            self.asm.emit(Vpxord, &[to; 3]);
            self.asm.emit_masked(mnemonic, &[to, lanes], K1);
        } else {
            self.asm.emit(Vpxor, &[to; 3]);
            self.asm.emit(Vpcmpeqd, &[mask; 3]);
            self.asm.emit(mnemonic, &[to, lanes, mask]);
        }
    }

    fn store(&mut self, from: Register, to: Memory) {
        let whole = self.register(from);
        match to {
            _ if self.is_one_access(to) => {
                let args = [self.lane(to, 0), whole];
                self.asm.emit(self.pick(MOVE, self.lanes), &args);
            }
            Memory::Indexed { base, indices } if self.isa == Isa::Avx512 => {
                let mnemonic = if self.is_single { Vscatterdps } else { Vscatterdpd };
                let lanes = self.vector_address(base, indices);
                self.asm.emit_masked(mnemonic, &[lanes, whole], K1);
            }
            _ => {
                let in_part = 16 / self.element_bytes;
                for part in 0..self.lanes / in_part {
                    let register = if part == 0 { from } else { self.scratch[0] };
                    if part > 0 {
                        let extract =
                            if self.isa == Isa::Avx512 { Vextractf32x4 } else { Vextractf128 };
                        self.asm.emit(extract, &[xmm(register), whole, Arg::Byte(part as u8)]);
                    }
                    (0..in_part).for_each(|lane| {
                        self.store_lane(register, lane, to, part * in_part + lane)
                    });
                }
            }
        }
    }

    fn store_lane(&mut self, from: Register, lane: usize, to: Memory, to_lane: usize) {
        let args = [self.lane(to, to_lane), xmm(from), Arg::Byte(lane as u8)];
        match (lane, self.is_single) {
            (0, _) => self.asm.emit(self.pick(MOVE, 1), &args[..2]),
            (_, false) => self.asm.emit(self.sse_or_avx(Movhpd, Vmovhpd), &args[..2]),
            (_, true) => self.asm.emit(self.sse_or_avx(Extractps, Vextractps), &args),
        }
    }

    fn non_temporal_store(&mut self, from: Register, to: Memory) {
        let (to, from) = (self.lane(to, 0), self.register(from));
        if self.lanes > 1 {
            return self.asm.emit(self.sse_or_avx(Movntps, Vmovntps), &[to, from]);
        }
        // Only integer registers have a scalar non-temporal store.
        let (mnemonic, integer) = match self.is_single {
            true => (self.sse_or_avx(Movd, Vmovd), EAX),
            false => (self.sse_or_avx(Movq, Vmovq), RAX),
        };
        self.asm.emit(mnemonic, &[Arg::Register(integer), from]);
        self.asm.emit(Movnti, &[to, Arg::Register(integer)]);
    }
}
