//! Generates the code that appends a block's record to the thread's trace buffer.
//!
//! The block's last recording point completes the record. So a fault in between leaves no partial
//! record, and no register stays spilled across an instruction of the program. A loop or a string
//! instruction may have done much work before a fault, so it marks its record as open, and the
//! tracer completes it.

use alloc::vec::Vec;

use eaves_cache::PackedAccess;
use iced_x86::{Code, EncodingKind, IcedError, Instruction, MemoryOperand, Register, RflagsBits};

use super::layout::{Layout, Recorded, RecordingPoint, StridedLoop, Value, WorkSpan};
use super::packing::Word;
use super::tls::{CURSOR, DRAIN, OPEN, RESUME, slots_offset};
use super::tracer::FULL_BYTES;
use crate::plan::Insertion;
use crate::x86::analysis::AnalysedInstruction;
use crate::x86::effects::register_bit;
use crate::x86::emit::{EmitResult, Emitter, in_segment, pick_scratch_register, spill_slot};

const BYTES_PER_PADDING_WORD: u32 = 32;

const JE: u8 = 0x74;
const JNS: u8 = 0x79;
const JRCXZ: u8 = 0xe3;

/// Addresses a byte of one of the thread-local slots.
fn tls_slot(slot: usize, byte: usize) -> MemoryOperand {
    in_segment(slots_offset() + 8 * slot + byte)
}

/// Returns the code that writes a short-form record.
pub fn packed(
    block: &[AnalysedInstruction<'_>],
    words: &[Word],
) -> Result<Vec<Insertion>, IcedError> {
    let mut emitter = Emitter::default();
    drain_if_full(&mut emitter, block)?;
    let (mut insertions, mut written) =
        (alloc::vec![Insertion { before: 0, code: emitter.take() }], 0);
    for point in words.chunk_by(|a, b| a.before == b.before) {
        let addresses = || point.iter().filter_map(|word| word.address);
        let read =
            addresses().fold(0, |set, it| set | register_bit(it.base) | register_bit(it.index));
        let [cursor, scratch] = pick_scratch_registers(block, read);
        let needs_scratch = addresses().any(|it| !is_in_register(it));
        let at = |bytes: usize| MemoryOperand::with_base_displ(cursor, bytes as i64);
        emitter.with_spilled(&[cursor, scratch][..1 + usize::from(needs_scratch)], |this| {
            this.put(Instruction::with2(Code::Mov_r64_rm64, cursor, tls_slot(CURSOR, 0)))?;
            for word in point {
                let start = 8 * written;
                written += 1;
                let Some(operand) = word.address else {
                    store_constant(this, at(start), word.packed.0)?;
                    continue;
                };
                let source = address(this, operand, scratch)?;
                this.put(Instruction::with2(Code::Mov_rm64_r64, at(start), source))?;
                store_tag(this, at(start), word.packed)?;
            }
            if written == words.len() { advance(this, cursor, written) } else { Ok(()) }
        })?;
        insertions.push(Insertion { before: point[0].before, code: emitter.take() });
    }
    Ok(insertions)
}

/// Returns the code that writes a long-form record. `strings` has the index of each string
/// instruction, with the descriptor to use if it faults.
pub fn long_form(
    block: &[AnalysedInstruction<'_>],
    layout: &Layout,
    descriptor: u64,
    strings: &[(usize, u64)],
) -> Result<Vec<Insertion>, IcedError> {
    let mut emitter = Emitter::default();
    drain_if_full(&mut emitter, block)?;
    let mut insertions = alloc::vec![Insertion { before: 0, code: emitter.take() }];
    for (number, point) in layout.points.iter().enumerate() {
        let is_last = number + 1 == layout.points.len();
        let completes = (is_last && layout.span.is_none()).then_some((descriptor, layout.words));
        if completes.is_some() || !point.values.is_empty() {
            record(&mut emitter, point, block, completes)?;
        }
        if let Some(span) = layout.span.filter(|_| is_last) {
            complete_padded(&mut emitter, descriptor, layout.words, span)?;
        }
        insertions.push(Insertion { before: point.before, code: emitter.take() });
    }
    for &(index, descriptor) in strings {
        store_in_slot(&mut emitter, OPEN, descriptor)?;
        insertions.push(Insertion { before: index, code: emitter.take() });
        close(&mut emitter)?;
        insertions.push(Insertion { before: index + 1, code: emitter.take() });
    }
    insertions.retain(|insertion| !insertion.code.is_empty());
    Ok(insertions)
}

/// Returns the code to run before a strided loop, and the code to run after it.
pub fn around_strided_loop(
    block: &[AnalysedInstruction<'_>],
    layout: &Layout,
    (strided_loop, span): (StridedLoop, WorkSpan),
    descriptor: u64,
) -> Result<[Vec<u8>; 2], IcedError> {
    let mut emitter = Emitter::default();
    drain_if_full(&mut emitter, block)?;
    record(&mut emitter, &layout.points[0], block, None)?;
    store_in_slot(&mut emitter, OPEN, descriptor)?;
    let before = emitter.take();
    close(&mut emitter)?;
    let counter = Value::Address { base: strided_loop.counter, index: Register::None, scale: 1 };
    record(
        &mut emitter,
        &RecordingPoint {
            before: 0,
            values: alloc::vec![Recorded { value: counter, word: span.end }],
        },
        block,
        None,
    )?;
    complete_padded(&mut emitter, descriptor, layout.words, span)?;
    Ok([before, emitter.take()])
}

/// Marks that no record is open. The high half of a descriptor's word is never 0.
fn close(emitter: &mut Emitter) -> EmitResult {
    emitter.put(Instruction::with2(Code::Mov_rm32_imm32, tls_slot(OPEN, 4), 0))
}

fn store_in_slot(emitter: &mut Emitter, slot: usize, constant: u64) -> EmitResult {
    [0, 4].into_iter().try_for_each(|byte| {
        let half = (constant >> (8 * byte)) as u32;
        emitter.put(Instruction::with2(Code::Mov_rm32_imm32, tls_slot(slot, byte), half))
    })
}

/// Completes a record that may stand for much work, and leaves padding after it in proportion to
/// that work. So the buffer fills as the work is done, and a thread never starts to wait with much
/// of it unsimulated. The word after the record holds the length of the padding.
fn complete_padded(
    emitter: &mut Emitter,
    descriptor: u64,
    words: usize,
    span: WorkSpan,
) -> EmitResult {
    use Register::{RCX, RDX};
    const NEGATE_RDX: [u8; 3] = [0x48, 0xf7, 0xda];
    let at = |word: usize| MemoryOperand::with_base_displ(RCX, 8 * word as i64);
    emitter.with_spilled_flags_rcx_and_rdx(|this| {
        this.put(Instruction::with2(Code::Mov_r64_rm64, RCX, tls_slot(CURSOR, 0)))?;
        store_constant(this, at(0), descriptor)?;
        this.put(Instruction::with2(Code::Mov_r64_rm64, RDX, at(span.end.into())))?;
        this.put(Instruction::with2(Code::Sub_r64_rm64, RDX, at(span.start.into())))?;
        this.skip(JNS, &NEGATE_RDX);
        this.put(Instruction::with3(Code::Imul_r64_rm64_imm32, RDX, RDX, span.bytes_per_unit))?;
        this.put(Instruction::with2(Code::Shr_rm64_imm8, RDX, BYTES_PER_PADDING_WORD.ilog2()))?;
        this.put(Instruction::with2(Code::Mov_rm64_r64, at(words), RDX))?;
        let after_padding =
            MemoryOperand::with_base_index_scale_displ_size(RCX, RDX, 8, 8 * (words as i64 + 1), 1);
        this.put(Instruction::with2(Code::Lea_r64_m, RDX, after_padding))?;
        // The cursor goes no further than the buffer's last word.
        this.put(Instruction::with2(Code::Or_rm64_imm32, RCX, 2 * FULL_BYTES as i32 - 8))?;
        this.put(Instruction::with2(Code::Cmp_r64_rm64, RDX, RCX))?;
        this.put(Instruction::with2(Code::Cmova_r64_rm64, RDX, RCX))?;
        this.put(Instruction::with2(Code::Mov_rm64_r64, tls_slot(CURSOR, 0), RDX))
    })
}

/// Overwrites the high bytes of a stored address with the other fields of a packed access.
fn store_tag(emitter: &mut Emitter, target: MemoryOperand, packed: PackedAccess) -> EmitResult {
    let at = |byte: i64| MemoryOperand::with_base_displ(target.base, target.displacement + byte);
    let from = |byte: i64| (packed.0 >> (8 * byte)) as u32;
    if packed.payload() == 0 {
        return emitter.put(Instruction::with2(Code::Mov_rm8_imm8, at(7), from(7)));
    }
    emitter.put(Instruction::with2(Code::Mov_rm16_imm16, at(6), from(6)))
}

/// Stores the constant in two halves, which needs no register.
fn store_constant(emitter: &mut Emitter, target: MemoryOperand, constant: u64) -> EmitResult {
    [0, 4].into_iter().try_for_each(|byte| {
        let half = MemoryOperand::with_base_displ(target.base, target.displacement + byte);
        emitter.put(Instruction::with2(Code::Mov_rm32_imm32, half, (constant >> (8 * byte)) as u32))
    })
}

/// Completes a record by moving the cursor past it.
fn advance(emitter: &mut Emitter, cursor: Register, words: usize) -> EmitResult {
    let end = MemoryOperand::with_base_displ(cursor, 8 * words as i64);
    emitter.put(Instruction::with2(Code::Lea_r64_m, cursor, end))?;
    emitter.put(Instruction::with2(Code::Mov_rm64_r64, tls_slot(CURSOR, 0), cursor))
}

/// Returns two registers that are not in `read`.
fn pick_scratch_registers(block: &[AnalysedInstruction<'_>], read: u16) -> [Register; 2] {
    let used_in_block = block.iter().fold(0, |set, analysed| set | analysed.used_registers);
    let first = pick_scratch_register(used_in_block, read);
    [first, pick_scratch_register(used_in_block, read | register_bit(first))]
}

fn record(
    emitter: &mut Emitter,
    point: &RecordingPoint,
    block: &[AnalysedInstruction<'_>],
    completes: Option<(u64, usize)>,
) -> EmitResult {
    let is_evex =
        block.get(point.before).is_some_and(|at| at.instruction.encoding() == EncodingKind::EVEX);
    let [cursor, scratch] = pick_scratch_registers(block, point.registers());
    let sum =
        |base, index, scale| MemoryOperand::new(base, index, scale, 0, 0, false, Register::None);
    let needs_scratch = point.values.iter().any(|recorded| match recorded.value {
        Value::Address { base, index, scale } => !is_in_register(sum(base, index, scale)),
        Value::Mask(_) => true,
        Value::Vector(_) => false,
    });
    let at = |bytes: usize| MemoryOperand::with_base_displ(cursor, bytes as i64);
    emitter.with_spilled(&[cursor, scratch][..1 + usize::from(needs_scratch)], |this| {
        this.put(Instruction::with2(Code::Mov_r64_rm64, cursor, tls_slot(CURSOR, 0)))?;
        for &Recorded { value, word } in &point.values {
            let (code, source) = match value {
                Value::Address { base, index, scale } => {
                    (Code::Mov_rm64_r64, address(this, sum(base, index, scale), scratch)?)
                }
                Value::Mask(factor) => {
                    this.read_mask(factor, scratch)?;
                    (Code::Mov_rm64_r64, scratch)
                }
                Value::Vector(vector) => (vector_store(vector, is_evex), vector),
            };
            this.put(Instruction::with2(code, at(8 * usize::from(word)), source))?;
        }
        let Some((descriptor, words)) = completes else { return Ok(()) };
        store_constant(this, at(0), descriptor)?;
        advance(this, cursor, words)
    })
}

fn is_in_register(address: MemoryOperand) -> bool {
    address.index == Register::None && address.base.is_gpr64() && address.displacement == 0
}

/// Computes an address, and returns the register that holds it. The operand must not use either
/// scratch register.
fn address(
    emitter: &mut Emitter,
    operand: MemoryOperand,
    scratch: Register,
) -> Result<Register, IcedError> {
    if is_in_register(operand) {
        return Ok(operand.base);
    }
    emitter.put(Instruction::with2(Code::Lea_r64_m, scratch, operand))?;
    Ok(scratch)
}

fn vector_store(vector: Register, is_evex: bool) -> Code {
    match (vector.size(), is_evex) {
        (16, false) => Code::VEX_Vmovdqu_xmmm128_xmm,
        (32, false) => Code::VEX_Vmovdqu_ymmm256_ymm,
        (16, true) => Code::EVEX_Vmovdqu64_xmmm128_k1z_xmm,
        // VEX also works without AVX512VL, where a 512-bit gather has 256 bits of indices.
        (32, true) if vector.number() < 16 => Code::VEX_Vmovdqu_ymmm256_ymm,
        (32, true) => Code::EVEX_Vmovdqu64_ymmm256_k1z_ymm,
        _ => Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm,
    }
}

/// Returns code that jumps to the simulation, after which the program continues at `resume`.
fn jump_to_drain(resume: u64, restores_rcx: bool) -> Result<Vec<u8>, IcedError> {
    let mut emitter = Emitter::default();
    if restores_rcx {
        emitter.put(Instruction::with2(Code::Mov_r64_rm64, Register::RCX, spill_slot(0)))?;
    }
    store_in_slot(&mut emitter, RESUME, resume)?;
    emitter.put(Instruction::with1(Code::Jmp_rm64, tls_slot(DRAIN, 0)))?;
    Ok(emitter.take())
}

fn drain_if_full(emitter: &mut Emitter, block: &[AnalysedInstruction<'_>]) -> EmitResult {
    let (start, high_byte) =
        (block[0].instruction.ip(), tls_slot(CURSOR, FULL_BYTES.ilog2() as usize / 8));
    if flags_are_dead(block) {
        emitter.put(Instruction::with2(Code::Cmp_rm8_imm8, high_byte, 0))?;
        emitter.skip(JE, &jump_to_drain(start, false)?);
        return Ok(());
    }
    emitter.with_spilled(&[Register::RCX], |this| {
        this.put(Instruction::with2(Code::Movzx_r32_rm8, Register::ECX, high_byte))?;
        this.skip(JRCXZ, &jump_to_drain(start, true)?);
        Ok(())
    })
}

/// Returns code for the start of a spin-wait, so that other threads see all of this thread's
/// traffic.
pub fn drain_unless_empty(start: u64) -> Result<Vec<u8>, IcedError> {
    let mut emitter = Emitter::default();
    emitter.with_spilled(&[Register::RCX], |this| {
        // This leaves the cursor's low three bytes at the top of the register.
        this.put(Instruction::with2(Code::Mov_r32_rm32, Register::ECX, tls_slot(CURSOR, 0)))?;
        this.put(Instruction::with1(Code::Bswap_r32, Register::ECX))?;
        this.put(Instruction::with2(Code::Mov_r8_imm8, Register::CL, 0))?;
        this.skip(JRCXZ, &jump_to_drain(start, true)?);
        Ok(())
    })?;
    Ok(emitter.take())
}

/// Returns code that simulates the buffer and continues after this no-op.
pub fn drain_and_skip(no_op: &Instruction) -> Result<Vec<u8>, IcedError> {
    jump_to_drain(no_op.next_ip(), false)
}

/// Whether the block overwrites the arithmetic flags before it reads any.
fn flags_are_dead(block: &[AnalysedInstruction<'_>]) -> bool {
    use RflagsBits as Flag;
    let arithmetic = Flag::OF | Flag::SF | Flag::ZF | Flag::AF | Flag::CF | Flag::PF;
    let mut unread =
        block.iter().map(|it| it.instruction).take_while(|it| it.rflags_read() & arithmetic == 0);
    unread.any(crate::x86::block::overwrites_all_flags)
}
