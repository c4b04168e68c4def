//! Machine code that appends a block's record to the thread's buffer.
//!
//! The block's last point completes the record. So a fault in between leaves none of it, and no
//! register is ever borrowed across one of the program's instructions. A loop or a string instruction
//! may have done much by then, so it marks its record as open, for the tracer to complete.

use alloc::vec::Vec;

use eaves_cache::Packed;
use iced_x86::{Code, EncodingKind, IcedError, Instruction, MemoryOperand, Register, RflagsBits};

use super::layout::{Layout, Point, Span, Sweep, Value};
use super::packing::Word;
use super::tracer::{CURSOR, DRAIN, FULL, OPEN, RESUME, slots_offset};
use crate::effects::{Analysed, register_bit};
use crate::emit::{Emitted, Emitter, in_segment, least_disturbing, spill};

const BYTES_PER_GAP_WORD: u32 = 32;

const JE: u8 = 0x74;
const JNS: u8 = 0x79;
const JRCXZ: u8 = 0xe3;

/// A byte of one of the thread's private slots.
fn tracing(slot: usize, byte: usize) -> MemoryOperand {
    in_segment(slots_offset() + 8 * slot + byte)
}

/// The code for a record in the short form, by the index of the instruction that it comes before.
pub fn packed(block: &[Analysed<'_>], words: &[Word]) -> Result<Vec<(usize, Vec<u8>)>, IcedError> {
    let mut emitter = Emitter::default();
    drain_if_full(&mut emitter, block)?;
    let (mut insertions, mut written) = (alloc::vec![(0, emitter.take())], 0);
    for point in words.chunk_by(|a, b| a.before == b.before) {
        let addresses = || point.iter().filter_map(|word| word.address);
        let read =
            addresses().fold(0, |set, it| set | register_bit(it.base) | register_bit(it.index));
        let [cursor, scratch] = to_borrow(block, read);
        let needs_scratch = addresses().any(|it| !is_in_register(it));
        let at = |bytes: usize| MemoryOperand::with_base_displ(cursor, bytes as i64);
        emitter.borrowing(&[cursor, scratch][..1 + usize::from(needs_scratch)], |this| {
            this.put(Instruction::with2(Code::Mov_r64_rm64, cursor, tracing(CURSOR, 0)))?;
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
        insertions.push((point[0].before, emitter.take()));
    }
    Ok(insertions)
}

/// The same for the long form. `strings` has the index of each string instruction, and the
/// descriptor for when that faults.
pub fn recording(
    block: &[Analysed<'_>],
    layout: &Layout,
    descriptor: u64,
    strings: &[(usize, u64)],
) -> Result<Vec<(usize, Vec<u8>)>, IcedError> {
    let mut emitter = Emitter::default();
    drain_if_full(&mut emitter, block)?;
    let mut insertions = alloc::vec![(0, emitter.take())];
    for (number, point) in layout.points.iter().enumerate() {
        let is_last = number + 1 == layout.points.len();
        let completes = (is_last && layout.span.is_none()).then_some((descriptor, layout.words));
        if completes.is_some() || !point.values.is_empty() {
            record(&mut emitter, point, block, completes)?;
        }
        if let Some(span) = layout.span.filter(|_| is_last) {
            complete_padded(&mut emitter, descriptor, layout.words, span)?;
        }
        insertions.push((point.before, emitter.take()));
    }
    for &(index, descriptor) in strings {
        store_in_slot(&mut emitter, OPEN, descriptor)?;
        insertions.push((index, emitter.take()));
        close(&mut emitter)?;
        insertions.push((index + 1, emitter.take()));
    }
    insertions.retain(|(_, code)| !code.is_empty());
    Ok(insertions)
}

/// The code before a loop that is a sweep, and the code after it.
pub fn around_sweep(
    block: &[Analysed<'_>],
    layout: &Layout,
    (sweep, span): (Sweep, Span),
    descriptor: u64,
) -> Result<[Vec<u8>; 2], IcedError> {
    let mut emitter = Emitter::default();
    drain_if_full(&mut emitter, block)?;
    record(&mut emitter, &layout.points[0], block, None)?;
    store_in_slot(&mut emitter, OPEN, descriptor)?;
    let before = emitter.take();
    close(&mut emitter)?;
    let counter = Value::Address { base: sweep.counter, index: Register::None, scale: 1 };
    record(
        &mut emitter,
        &Point { before: 0, values: alloc::vec![(counter, span.end)] },
        block,
        None,
    )?;
    complete_padded(&mut emitter, descriptor, layout.words, span)?;
    Ok([before, emitter.take()])
}

/// Says that no record is open. The high half of a descriptor's word is never 0.
fn close(emitter: &mut Emitter) -> Emitted {
    emitter.put(Instruction::with2(Code::Mov_rm32_imm32, tracing(OPEN, 4), 0))
}

fn store_in_slot(emitter: &mut Emitter, slot: usize, constant: u64) -> Emitted {
    [0, 4].into_iter().try_for_each(|byte| {
        let half = (constant >> (8 * byte)) as u32;
        emitter.put(Instruction::with2(Code::Mov_rm32_imm32, tracing(slot, byte), half))
    })
}

/// Completes a record that may stand for much work, and leaves a gap after it in proportion. So the
/// buffer fills with the work, and a thread never goes to wait with much of it undone. The word
/// after the record has the length of the gap.
fn complete_padded(emitter: &mut Emitter, descriptor: u64, words: usize, span: Span) -> Emitted {
    use Register::{RCX, RDX};
    const NEGATE_RDX: [u8; 3] = [0x48, 0xf7, 0xda];
    let at = |word: usize| MemoryOperand::with_base_displ(RCX, 8 * word as i64);
    emitter.borrowing_flags_rcx_and_rdx(|this| {
        this.put(Instruction::with2(Code::Mov_r64_rm64, RCX, tracing(CURSOR, 0)))?;
        store_constant(this, at(0), descriptor)?;
        this.put(Instruction::with2(Code::Mov_r64_rm64, RDX, at(span.end.into())))?;
        this.put(Instruction::with2(Code::Sub_r64_rm64, RDX, at(span.start.into())))?;
        this.skip(JNS, &NEGATE_RDX);
        this.put(Instruction::with3(Code::Imul_r64_rm64_imm32, RDX, RDX, span.bytes_per_unit))?;
        this.put(Instruction::with2(Code::Shr_rm64_imm8, RDX, BYTES_PER_GAP_WORD.ilog2()))?;
        this.put(Instruction::with2(Code::Mov_rm64_r64, at(words), RDX))?;
        let after_gap =
            MemoryOperand::with_base_index_scale_displ_size(RCX, RDX, 8, 8 * (words as i64 + 1), 1);
        this.put(Instruction::with2(Code::Lea_r64_m, RDX, after_gap))?;
        // No further than the buffer's last word.
        this.put(Instruction::with2(Code::Or_rm64_imm32, RCX, 2 * FULL as i32 - 8))?;
        this.put(Instruction::with2(Code::Cmp_r64_rm64, RDX, RCX))?;
        this.put(Instruction::with2(Code::Cmova_r64_rm64, RDX, RCX))?;
        this.put(Instruction::with2(Code::Mov_rm64_r64, tracing(CURSOR, 0), RDX))
    })
}

/// Over the top of the address that a word holds.
fn store_tag(emitter: &mut Emitter, target: MemoryOperand, packed: Packed) -> Emitted {
    let at = |byte: i64| MemoryOperand::with_base_displ(target.base, target.displacement + byte);
    let from = |byte: i64| (packed.0 >> (8 * byte)) as u32;
    if packed.note() == 0 {
        return emitter.put(Instruction::with2(Code::Mov_rm8_imm8, at(7), from(7)));
    }
    emitter.put(Instruction::with2(Code::Mov_rm16_imm16, at(6), from(6)))
}

/// In halves, which needs no register.
fn store_constant(emitter: &mut Emitter, target: MemoryOperand, constant: u64) -> Emitted {
    [0, 4].into_iter().try_for_each(|byte| {
        let half = MemoryOperand::with_base_displ(target.base, target.displacement + byte);
        emitter.put(Instruction::with2(Code::Mov_rm32_imm32, half, (constant >> (8 * byte)) as u32))
    })
}

/// Completes a record.
fn advance(emitter: &mut Emitter, cursor: Register, words: usize) -> Emitted {
    let end = MemoryOperand::with_base_displ(cursor, 8 * words as i64);
    emitter.put(Instruction::with2(Code::Lea_r64_m, cursor, end))?;
    emitter.put(Instruction::with2(Code::Mov_rm64_r64, tracing(CURSOR, 0), cursor))
}

/// Two registers that are not `read`.
fn to_borrow(block: &[Analysed<'_>], read: u16) -> [Register; 2] {
    let used_in_block = block.iter().fold(0, |set, analysed| set | analysed.used_registers);
    let first = least_disturbing(used_in_block, read);
    [first, least_disturbing(used_in_block, read | register_bit(first))]
}

fn record(
    emitter: &mut Emitter,
    point: &Point,
    block: &[Analysed<'_>],
    completes: Option<(u64, usize)>,
) -> Emitted {
    let is_evex =
        block.get(point.before).is_some_and(|at| at.instruction.encoding() == EncodingKind::EVEX);
    let [cursor, scratch] = to_borrow(block, point.registers());
    let sum =
        |base, index, scale| MemoryOperand::new(base, index, scale, 0, 0, false, Register::None);
    let needs_scratch = point.values.iter().any(|(value, _)| match *value {
        Value::Address { base, index, scale } => !is_in_register(sum(base, index, scale)),
        Value::Mask(_) => true,
        Value::Vector(_) => false,
    });
    let at = |bytes: usize| MemoryOperand::with_base_displ(cursor, bytes as i64);
    emitter.borrowing(&[cursor, scratch][..1 + usize::from(needs_scratch)], |this| {
        this.put(Instruction::with2(Code::Mov_r64_rm64, cursor, tracing(CURSOR, 0)))?;
        for &(value, word) in &point.values {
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

/// Gives the register that then holds the address. Neither borrowed register is part of it.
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
        // Without AVX512VL too, where a 512-bit gather has 256 bits of indices.
        (32, true) if vector.number() < 16 => Code::VEX_Vmovdqu_ymmm256_ymm,
        (32, true) => Code::EVEX_Vmovdqu64_ymmm256_k1z_ymm,
        _ => Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm,
    }
}

/// Leaves for the batch, from which the engine goes on at `resume`.
fn leave(resume: u64, restores_rcx: bool) -> Result<Vec<u8>, IcedError> {
    let mut emitter = Emitter::default();
    if restores_rcx {
        emitter.put(Instruction::with2(Code::Mov_r64_rm64, Register::RCX, spill(0)))?;
    }
    store_in_slot(&mut emitter, RESUME, resume)?;
    emitter.put(Instruction::with1(Code::Jmp_rm64, tracing(DRAIN, 0)))?;
    Ok(emitter.take())
}

fn drain_if_full(emitter: &mut Emitter, block: &[Analysed<'_>]) -> Emitted {
    let (start, high_byte) =
        (block[0].instruction.ip(), tracing(CURSOR, FULL.ilog2() as usize / 8));
    if flags_are_dead(block) {
        emitter.put(Instruction::with2(Code::Cmp_rm8_imm8, high_byte, 0))?;
        emitter.skip(JE, &leave(start, false)?);
        return Ok(());
    }
    emitter.borrowing(&[Register::RCX], |this| {
        this.put(Instruction::with2(Code::Movzx_r32_rm8, Register::ECX, high_byte))?;
        this.skip(JRCXZ, &leave(start, true)?);
        Ok(())
    })
}

/// For the start of a block that waits, so that others see all that its thread has done.
pub fn drain_unless_empty(start: u64) -> Result<Vec<u8>, IcedError> {
    let mut emitter = Emitter::default();
    emitter.borrowing(&[Register::RCX], |this| {
        // The low three bytes, at the top of the register.
        this.put(Instruction::with2(Code::Mov_r32_rm32, Register::ECX, tracing(CURSOR, 0)))?;
        this.put(Instruction::with1(Code::Bswap_r32, Register::ECX))?;
        this.put(Instruction::with2(Code::Mov_r8_imm8, Register::CL, 0))?;
        this.skip(JRCXZ, &leave(start, true)?);
        Ok(())
    })?;
    Ok(emitter.take())
}

/// In place of a no-op.
pub fn drain_and_skip(no_op: &Instruction) -> Result<Vec<u8>, IcedError> {
    leave(no_op.next_ip(), false)
}

/// Whether the block overwrites the arithmetic flags before it reads any.
fn flags_are_dead(block: &[Analysed<'_>]) -> bool {
    use RflagsBits as Flag;
    let arithmetic = Flag::OF | Flag::SF | Flag::ZF | Flag::AF | Flag::CF | Flag::PF;
    let mut unread = super::instructions(block).take_while(|it| it.rflags_read() & arithmetic == 0);
    unread.any(crate::block::overwrites_all_flags)
}
