//! Works out which values a block's trace record must hold, and how its accesses follow from them.
//!
//! Accesses through the same registers share one recorded address, even if the block adds constants
//! to those registers in between. So most blocks record everything at one point.

use alloc::vec::Vec;

use eaves_cache::AccessType;
use iced_x86::{Instruction, Mnemonic, OpKind, Register, UsedMemory};

use crate::x86::accesses::{self, Extent};
use crate::x86::analysis::AnalysedInstruction;
use crate::x86::effects::{Factor, register_bit};

/// Neighbouring accesses are merged if fewer sites than this lie between them. That is too few to
/// evict a line from any L1, so the later access would have been a hit.
const MERGING_WINDOW: usize = 4;
/// This is less than any line size, so merging adds no line that was not touched.
const MAX_MERGE_GAP: i64 = 15;
const MAX_MERGED_BYTES: i64 = 4096;

/// A run-time value that a record holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value {
    Address {
        base: Register,
        index: Register,
        scale: u32,
    },
    /// The bits of a mask.
    Mask(Factor),
    /// A whole vector, which takes several words.
    Vector(Register),
}

/// A value, with the index of the record's word that holds it.
#[derive(Clone, Copy, PartialEq)]
pub struct Recorded {
    pub value: Value,
    pub word: u16,
}

/// A recorded address, with the sum of the constants that have been added to it since.
#[derive(Clone, Copy)]
struct KnownAddress {
    value: Value,
    word: u16,
    moved: i64,
}

/// A word that is recorded after a loop or string instruction, and the register that supplies it.
#[derive(Clone, Copy)]
pub struct EndWord {
    pub register: Register,
    pub word: u16,
}

/// A point in the block at which values are written to the record.
pub struct RecordingPoint {
    /// The index of the instruction that the point precedes.
    pub before: usize,
    pub values: Vec<Recorded>,
}

/// An access at the address in the record's `word`, plus `offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AccessSite {
    pub offset: u64,
    /// The step from one iteration to the next, in a strided loop.
    pub stride: i32,
    /// The size of the whole access for `Plain` and `Special`, and otherwise that of one element.
    pub bytes: u32,
    pub word: u16,
    pub instruction: u16,
    pub access_type: AccessType,
    pub kind: AccessKind,
}

/// How a site accesses memory. `mask`, `indices` and `end` are indices of words in the record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AccessKind {
    /// A load, a store, or both.
    Plain,
    /// A non-temporal store or a flush.
    Special,
    /// No access, but arithmetic whose amount depends on a mask.
    Lanes {
        mask: u16,
        lanes: u8,
    },
    Masked {
        mask: u16,
        lanes: u8,
    },
    Gather {
        mask: u16,
        lanes: u8,
        indices: u16,
        index_bytes: u8,
        scale: u8,
    },
    /// A string instruction, which has advanced its address to the one in the word `end`.
    Repeated {
        end: u16,
    },
}

/// One memory operand of an instruction, as a part of a site.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Operand {
    pub instruction: u16,
    pub site: u16,
    /// Its distance from the site's first byte.
    pub offset: u16,
    pub bytes: u16,
    pub access_type: AccessType,
}

/// Two words of a record whose difference tells how much work it stands for.
#[derive(Debug, Clone, Copy)]
pub struct WorkSpan {
    pub start: u16,
    pub end: u16,
    /// The most bytes that a stream advances for each unit of the difference.
    pub bytes_per_unit: i32,
}

/// A block that is a whole loop, and gets one record for all of its iterations.
#[derive(Debug, Clone, Copy)]
pub struct StridedLoop {
    /// An induction variable, which is recorded at the loop's start and end. It grows by `step` in
    /// each iteration.
    pub counter: Register,
    pub step: i64,
}

/// The layout of one block's record.
#[derive(Default)]
pub struct Layout {
    pub points: Vec<RecordingPoint>,
    pub sites: Vec<AccessSite>,
    pub operands: Vec<Operand>,
    pub words: usize,
    pub span: Option<WorkSpan>,
    /// What has been added to each general-purpose register since the last point, if only constants
    /// were.
    moved: [Option<i64>; 16],
    /// The addresses of earlier points that still follow from the registers, as of the last point.
    earlier: Vec<KnownAddress>,
}

impl Layout {
    pub fn of(block: &[AnalysedInstruction<'_>]) -> Self {
        let mut layout = Self { words: 1, ..Self::default() };
        layout.open_point(0);
        for (index, analysed) in block.iter().enumerate() {
            let first_site = layout.sites.len();
            for memory in &analysed.memory {
                layout.add_access(index, analysed, memory);
            }
            let is_counted = layout.sites[first_site..].iter().any(|site| site.kind.has_units());
            if let Some((mask, lanes)) = analysed
                .effects
                .factor
                .filter(|_| !is_counted)
                .and_then(|it| layout.mask(index, it))
            {
                layout.push(index, 0, 0, 0, AccessType::Load, AccessKind::Lanes { mask, lanes });
            }
            layout.follow_registers(analysed);
            layout.record_ends(index, analysed, first_site);
        }
        layout
    }

    /// Turns the record into that of a whole loop, if the block is one and its addresses advance by
    /// constants. At least one must advance, so that the loop cannot delay a signal for ever.
    pub fn make_strided_loop(&mut self, block: &[AnalysedInstruction<'_>]) -> Option<StridedLoop> {
        let [point @ RecordingPoint { before: 0, .. }] = &self.points[..] else { return None };
        crate::x86::block::is_loop(block).then_some(())?;
        let stride = |site: &AccessSite| match point.values.iter().find(|it| it.word == site.word) {
            _ if site.kind.has_units() => None,
            Some(&Recorded { value: Value::Address { base, index, scale }, .. }) => {
                i32::try_from(self.moved_by(base, index, scale)?).ok()
            }
            _ => Some(0),
        };
        let strides: Vec<i32> = self.sites.iter().map(stride).collect::<Option<_>>()?;
        // A long stride moves one line per iteration, however far it goes.
        let moved = self
            .sites
            .iter()
            .zip(&strides)
            .map(|(site, stride)| stride.unsigned_abs().min(site.bytes.max(64)));
        let longest = moved.max().filter(|&it| it != 0)?;
        let steps = (0u32..)
            .zip(self.moved)
            .filter_map(|(number, step)| Some((Register::RAX + number, step?)));
        let (counter, step) =
            steps.filter(|&(_, step)| step != 0).min_by_key(|&(_, step)| step.abs())?;
        self.sites.iter_mut().zip(strides).for_each(|(site, stride)| site.stride = stride);
        let start =
            self.word_for(Value::Address { base: counter, index: Register::None, scale: 1 });
        let bytes_per_unit = u64::from(longest).div_ceil(step.unsigned_abs()).min(1 << 20) as i32;
        self.span = Some(WorkSpan { start, end: self.words as u16, bytes_per_unit });
        self.words += 1;
        Some(StridedLoop { counter, step })
    }

    /// Returns the words that hold the end addresses of a string instruction. Other instructions
    /// have none.
    pub fn string_ends(&self, instruction: usize) -> Vec<EndWord> {
        let own = self.sites.iter().filter(|site| usize::from(site.instruction) == instruction);
        let recorded = self.points.iter().flat_map(|point| &point.values);
        let end_of = |site: &AccessSite| {
            recorded.clone().find_map(|&Recorded { value, word }| match value {
                Value::Address { base, .. }
                    if site.kind == (AccessKind::Repeated { end: word }) =>
                {
                    Some(EndWord { register: base, word })
                }
                _ => None,
            })
        };
        own.filter_map(end_of).collect()
    }

    /// Returns what has been added to an address since the last point, if only constants were.
    fn moved_by(&self, base: Register, index: Register, scale: u32) -> Option<i64> {
        let moved = |register: Register| match register {
            Register::None => Some(0),
            _ => self.moved[register.full_register().number()],
        };
        Some(moved(base)? + moved(index)? * i64::from(scale))
    }

    /// Returns the recorded addresses to which only constants have been added since.
    fn known_addresses(&self) -> impl Iterator<Item = KnownAddress> {
        let last = self.points.last().into_iter().flat_map(|point| &point.values);
        let all =
            self.earlier.iter().copied().chain(
                last.map(|&Recorded { value, word }| KnownAddress { value, word, moved: 0 }),
            );
        all.filter_map(|KnownAddress { value, word, moved }| {
            let Value::Address { base, index, scale } = value else { return None };
            Some(KnownAddress { value, word, moved: moved + self.moved_by(base, index, scale)? })
        })
    }

    fn open_point(&mut self, before: usize) {
        if self.points.last().is_some_and(|last| last.before == before) {
            return;
        }
        let (mut known, mut values) = (Vec::from_iter(self.known_addresses()), Vec::new());
        // Each point costs several instructions, so the last one is merged into this one if
        // possible.
        if let Some(last) = self.points.last()
            && known.len() >= last.values.len()
            && let own = known.len() - last.values.len()
            && known[own..]
                .iter()
                .map(|&KnownAddress { value, word, .. }| Recorded { value, word })
                .eq(last.values.clone())
            && self.span.is_none()
            && !self.uses_too_many_registers()
        {
            for KnownAddress { value, word, moved } in known.drain(own..) {
                for site in self.sites.iter_mut().filter(|site| site.word == word) {
                    site.offset = site.offset.wrapping_sub(moved as u64);
                }
                values.push(Recorded { value, word });
            }
            self.points.pop();
        }
        self.points.push(RecordingPoint { before, values });
        (self.earlier, self.moved) = (known, [Some(0); 16]);
    }

    /// Returns the word that holds a value at the last point, and adds one if there is none.
    fn word_for(&mut self, value: Value) -> u16 {
        let values = &mut self.points.last_mut().expect("there is a point at the start").values;
        if let Some(known) = values.iter().find(|known| known.value == value) {
            return known.word;
        }
        let word = self.words as u16;
        values.push(Recorded { value, word });
        self.words += if let Value::Vector(vector) = value { vector.size() / 8 } else { 1 };
        word
    }

    /// Returns the word and the offset that give an operand's address, leaving out a vector index.
    fn address(&mut self, instruction: usize, memory: &UsedMemory) -> (u16, u64) {
        let Some(Value::Address { base, index, scale }) = registers_of(memory) else {
            return (0, memory.displacement());
        };
        if self.moved_by(base, index, scale).is_none() || self.uses_too_many_registers() {
            self.open_point(instruction);
        }
        let moved = self.moved_by(base, index, scale).unwrap_or(0);
        let word = self.word_for(Value::Address { base, index, scale });
        (word, memory.displacement().wrapping_add_signed(moved))
    }

    /// Whether two more registers in the last point's addresses might leave no scratch register.
    fn uses_too_many_registers(&self) -> bool {
        self.points.last().is_some_and(|point| point.registers().count_ones() > 11)
    }

    fn mask(&mut self, instruction: usize, factor: Factor) -> Option<(u16, u8)> {
        let (Factor::MaskBits { lanes, .. } | Factor::SignBits { lanes, .. }) = factor else {
            return None;
        };
        self.open_point(instruction);
        Some((self.word_for(Value::Mask(factor)), lanes as u8))
    }

    fn add_access(
        &mut self,
        index: usize,
        analysed: &AnalysedInstruction<'_>,
        memory: &UsedMemory,
    ) {
        let Some(access_type) = accesses::access_type(analysed.instruction, memory) else { return };
        let (bytes, kind) = match analysed.extent(memory) {
            _ if access_type == AccessType::Flush => (1, AccessKind::Special),
            Extent::Unknown => return,
            Extent::Whole(bytes) => (
                bytes,
                if access_type.is_plain() { AccessKind::Plain } else { AccessKind::Special },
            ),
            Extent::PerElement(Factor::Repeats { .. }, bytes) => {
                (bytes, AccessKind::Repeated { end: 0 })
            }
            Extent::Masked(factor, bytes) => {
                let Some((mask, lanes)) = self.mask(index, factor) else { return };
                (bytes, AccessKind::Masked { mask, lanes })
            }
            Extent::PerElement(factor, bytes) => {
                let Some((mask, lanes)) = self.mask(index, factor) else { return };
                let indices = self.word_for(Value::Vector(memory.index()));
                let (index_bytes, scale) = (memory.vsib_size() as u8, memory.scale() as u8);
                (bytes, AccessKind::Gather { mask, lanes, indices, index_bytes, scale })
            }
        };
        let merged =
            (kind == AccessKind::Plain).then(|| self.merge(memory, bytes as i64, access_type));
        let (site, offset) = merged.flatten().unwrap_or_else(|| {
            let (word, offset) = self.address(index, memory);
            self.push(index, word, offset, bytes, access_type, kind);
            (self.sites.len() as u16 - 1, 0)
        });
        let (instruction, bytes) = (index as u16, bytes as u16);
        self.operands.push(Operand { instruction, site, offset, bytes, access_type });
    }

    fn push(
        &mut self,
        index: usize,
        word: u16,
        offset: u64,
        bytes: usize,
        access_type: AccessType,
        kind: AccessKind,
    ) {
        let (bytes, instruction) = (bytes as u32, index as u16);
        self.sites.push(AccessSite {
            offset,
            stride: 0,
            bytes,
            word,
            instruction,
            access_type,
            kind,
        });
    }

    /// Merges a plain access into a recent site, if possible. Returns that site, and the offset in it.
    fn merge(
        &mut self,
        memory: &UsedMemory,
        bytes: i64,
        access_type: AccessType,
    ) -> Option<(u16, u16)> {
        let words: Vec<(u16, i64)> = match registers_of(memory) {
            None => alloc::vec![(0, 0)],
            Some(own) => (self.known_addresses().filter(|it| it.value == own))
                .map(|it| (it.word, it.moved))
                .collect(),
        };
        let recent = self.sites.iter_mut().enumerate().rev().take(MERGING_WINDOW);
        recent.take_while(|(_, site)| site.kind == AccessKind::Plain).find_map(|(index, site)| {
            let &(_, moved) = words.iter().find(|&&(word, _)| word == site.word)?;
            let (offset, start) = (memory.displacement().wrapping_add_signed(moved), site.offset);
            site.absorbs(offset, bytes, access_type).then_some(())?;
            let earlier = self.operands.iter_mut().filter(|it| usize::from(it.site) == index);
            earlier.for_each(|it| it.offset += start.wrapping_sub(site.offset) as u16);
            Some((index as u16, offset.wrapping_sub(site.offset) as u16))
        })
    }

    fn follow_registers(&mut self, analysed: &AnalysedInstruction<'_>) {
        let step = constant_step(analysed.instruction);
        for number in (0..16).filter(|number| analysed.written_registers >> number & 1 != 0) {
            let own_step = step.filter(|(register, _)| register.number() == number);
            self.moved[number] =
                self.moved[number].zip(own_step).map(|(moved, (_, by))| moved + by);
        }
    }

    /// Records a string instruction's end addresses. How far it got, and in which direction, is
    /// known only after it has run.
    fn record_ends(&mut self, index: usize, analysed: &AnalysedInstruction<'_>, first_site: usize) {
        for (site, memory) in (first_site..self.sites.len()).zip(&analysed.memory) {
            if let AccessKind::Repeated { .. } = self.sites[site].kind {
                self.open_point(index + 1);
                let (end, _) = self.address(index + 1, memory);
                let start = self.sites[site].word;
                self.sites[site].kind = AccessKind::Repeated { end };
                self.span = Some(WorkSpan { start, end, bytes_per_unit: 1 });
            }
        }
    }
}

impl AccessSite {
    /// Tries to cover a later access through the same word as well. The result must not touch or
    /// dirty any line that neither access would have.
    fn absorbs(&mut self, offset: u64, bytes: i64, access_type: AccessType) -> bool {
        let (from, known) = (offset.wrapping_sub(self.offset) as i64, i64::from(self.bytes));
        if !(-bytes - MAX_MERGE_GAP..=known + MAX_MERGE_GAP).contains(&from) {
            return false;
        }
        let (start, end) = (from.min(0), known.max(from + bytes));
        if self.access_type == access_type && end - start <= MAX_MERGED_BYTES {
            (self.offset, self.bytes) =
                (self.offset.wrapping_add_signed(start), (end - start) as u32);
            return true;
        }
        if self.access_type == AccessType::Load && (from, bytes) == (0, known) {
            self.access_type = AccessType::Modify;
        }
        (start, end) == (0, known)
            && (access_type == AccessType::Load || self.access_type != AccessType::Load)
    }
}

impl RecordingPoint {
    /// Returns the general-purpose registers that the point's addresses use.
    pub fn registers(&self) -> u16 {
        self.values.iter().fold(0, |set, recorded| match recorded.value {
            Value::Address { base, index, .. } => set | register_bit(base) | register_bit(index),
            _ => set,
        })
    }
}

impl AccessKind {
    /// Whether the amount of work depends on active lanes or string iterations.
    pub fn has_units(self) -> bool {
        !matches!(self, Self::Plain | Self::Special)
    }
}

/// Returns the general-purpose registers of an operand's address, if it has any. A vector index is
/// left out.
fn registers_of(memory: &UsedMemory) -> Option<Value> {
    let general = |it: Register| if it.is_gpr64() || it.is_gpr32() { it } else { Register::None };
    let (base, index) = (general(memory.base()), general(memory.index()));
    let scale = if index == Register::None { 1 } else { memory.scale() };
    ((base, index) != (Register::None, Register::None)).then_some(Value::Address {
        base,
        index,
        scale,
    })
}

/// Returns the register to which an instruction adds a constant, and that constant.
fn constant_step(instruction: &Instruction) -> Option<(Register, i64)> {
    let target = instruction.op0_register();
    let immediate = || {
        let is_immediate =
            matches!(instruction.op1_kind(), OpKind::Immediate8to64 | OpKind::Immediate32to64);
        is_immediate.then(|| instruction.immediate(1) as i64)
    };
    let step = match instruction.mnemonic() {
        Mnemonic::Push | Mnemonic::Pop if target != Register::RSP => {
            return Some((Register::RSP, instruction.stack_pointer_increment().into()));
        }
        _ if !target.is_gpr64() => None,
        Mnemonic::Add => immediate(),
        Mnemonic::Sub => immediate().map(|amount| -amount),
        Mnemonic::Inc => Some(1),
        Mnemonic::Dec => Some(-1),
        Mnemonic::Lea
            if (instruction.memory_base(), instruction.memory_index())
                == (target, Register::None) =>
        {
            Some(instruction.memory_displacement64() as i64)
        }
        _ => None,
    };
    Some((target, step?))
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions};

    use super::*;

    const LOAD_8: &[u8] = b"\x48\x8b\x45\x08";
    const LOAD_16: &[u8] = b"\x48\x8b\x45\x10";
    const STORE_8: &[u8] = b"\x48\x89\x45\x08";
    const STORE_16: &[u8] = b"\x48\x89\x45\x10";
    const LOAD_THROUGH_RAX: &[u8] = b"\x48\x8b\x08";

    fn layout(code: &[&[u8]]) -> Layout {
        let code = code.concat();
        let instructions: Vec<_> =
            Decoder::new(64, &code, DecoderOptions::NONE).into_iter().collect();
        Layout::of(&AnalysedInstruction::block(&instructions, true))
    }

    /// Returns the offset, size and intent of each site. The numbered accesses go through RBP, and
    /// load RAX.
    fn sites(code: &[&[u8]]) -> Vec<(u64, u32, AccessType)> {
        layout(code).sites.iter().map(|site| (site.offset, site.bytes, site.access_type)).collect()
    }

    #[test]
    fn a_recording_point_merges_into_the_next_unless_one_of_its_registers_is_overwritten() {
        let points = |code| Vec::from_iter(layout(code).points.iter().map(|point| point.before));
        assert_eq!(points(&[LOAD_8, LOAD_THROUGH_RAX]), [1]);
        assert_eq!(points(&[LOAD_8, LOAD_THROUGH_RAX, LOAD_16, LOAD_THROUGH_RAX]), [1, 3]);
    }

    #[test]
    fn a_load_and_a_store_become_one_site_only_where_no_other_line_gets_dirty() {
        use AccessType::{Load, Modify, Store};
        assert_eq!(sites(&[LOAD_8, STORE_8]), [(8, 8, Modify)]);
        assert_eq!(sites(&[STORE_8, LOAD_8]), [(8, 8, Store)]);
        assert_eq!(sites(&[STORE_8, LOAD_16]), [(8, 8, Store), (16, 8, Load)]);
        assert_eq!(sites(&[LOAD_8, LOAD_16, STORE_16]), [(8, 16, Load), (16, 8, Store)]);
    }

    #[test]
    fn operands_keep_their_places_when_their_site_grows_downwards() {
        let operands = layout(&[LOAD_16, LOAD_8, STORE_16]).operands;
        let places = Vec::from_iter(operands.iter().map(|it| (it.site, it.offset)));
        assert_eq!(places, [(0, 8), (0, 0), (1, 0)]);
    }

    #[test]
    fn neighbours_merge_across_points_while_their_registers_are_known() {
        use AccessType::Load;
        let (add_8_to_rbp, rax_to_rbp): (&[u8], &[u8]) = (b"\x48\x83\xc5\x08", b"\x48\x89\xc5");
        let merged = [(8, 16, Load), (0, 8, Load)];
        assert_eq!(sites(&[LOAD_8, LOAD_THROUGH_RAX, LOAD_16]), merged);
        // RBP is recorded along with RAX, and so after it has moved.
        let moved = [(0, 16, Load), (0, 8, Load)];
        assert_eq!(sites(&[LOAD_8, add_8_to_rbp, LOAD_THROUGH_RAX, LOAD_8]), moved);
        let apart = [(8, 8, Load), (0, 8, Load), (16, 8, Load)];
        assert_eq!(sites(&[LOAD_8, rax_to_rbp, LOAD_THROUGH_RAX, LOAD_16]), apart);
    }
}
