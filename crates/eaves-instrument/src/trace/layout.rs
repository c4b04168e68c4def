//! Works out which values a block's record must hold, and how its accesses follow from them.
//!
//! Accesses through the same registers share one recorded address, also where the block adds
//! constants to those registers in between. So most blocks record everything at their start.

use alloc::vec::Vec;

use eaves_cache::Intent;
use iced_x86::{Instruction, Mnemonic, OpKind, Register, UsedMemory};

use crate::accesses::{self, Extent};
use crate::effects::{Analysed, Factor, register_bit};

/// Neighbouring accesses become one if fewer sites than this lie between them. That is too few to
/// evict a line from any L1, so the later access would have been a hit.
const MERGING_WINDOW: usize = 4;
/// Less than any line, so that merging adds no line that was not touched.
const LARGEST_GAP: i64 = 15;
const LARGEST_MERGED: i64 = 4096;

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

/// Values that are recorded together, each with its word.
pub struct Point {
    /// The index of the instruction that it comes before.
    pub before: usize,
    pub values: Vec<(Value, u16)>,
}

/// An access at a recorded address plus `offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Site {
    pub offset: u64,
    /// Of the whole access for `Plain` and `Special`, and else of one element.
    pub bytes: u32,
    pub word: u16,
    pub instruction: u16,
    pub intent: Intent,
    pub shape: Shape,
}

/// The numbers are those of words in the record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// A load, a store, or both.
    Plain,
    Special,
    /// No access, but work that depends on a mask.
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
    /// A string instruction, which has moved the address on to that in `end`.
    Repeated {
        end: u16,
    },
}

pub struct Layout {
    pub points: Vec<Point>,
    pub sites: Vec<Site>,
    pub words: usize,
    /// What has been added to each general register since the last point, if only constants were.
    moved: [Option<i64>; 16],
}

impl Layout {
    pub fn of(block: &[Analysed<'_>]) -> Self {
        let mut layout =
            Self { points: Vec::new(), sites: Vec::new(), words: 1, moved: [None; 16] };
        layout.open_point(0);
        for (index, analysed) in block.iter().enumerate() {
            let first_site = layout.sites.len();
            for memory in &analysed.memory {
                layout.add_access(index, analysed, memory);
            }
            let is_counted = layout.sites[first_site..].iter().any(|site| site.shape.has_units());
            if let Some((mask, lanes)) = analysed
                .effects
                .factor
                .filter(|_| !is_counted)
                .and_then(|it| layout.mask(index, it))
            {
                layout.push(index, 0, 0, 0, Intent::Load, Shape::Lanes { mask, lanes });
            }
            layout.follow_registers(analysed);
            layout.record_ends(index, analysed, first_site);
        }
        layout
    }

    fn open_point(&mut self, before: usize) {
        if self.points.last().is_none_or(|last| last.before != before) {
            self.points.push(Point { before, values: Vec::new() });
            self.moved = [Some(0); 16];
        }
    }

    /// The word that holds a value at the last point.
    fn word_for(&mut self, value: Value) -> u16 {
        let values = &mut self.points.last_mut().expect("there is a point at the start").values;
        if let Some(&(_, word)) = values.iter().find(|(known, _)| *known == value) {
            return word;
        }
        let word = self.words as u16;
        values.push((value, word));
        self.words += if let Value::Vector(vector) = value { vector.size() / 8 } else { 1 };
        word
    }

    /// The word and the offset that give an operand's address, without an index that is a vector.
    fn address(&mut self, instruction: usize, memory: &UsedMemory) -> (u16, u64) {
        let is_address = |register: &Register| register.is_gpr64() || register.is_gpr32();
        let [base, index] = [memory.base(), memory.index()].map(|it| Some(it).filter(is_address));
        if (base, index) == (None, None) {
            return (0, memory.displacement());
        }
        let scale = if index.is_some() { memory.scale() } else { 1 };
        let moved = |this: &Self, register: Option<Register>| {
            register.map_or(Some(0), |register| this.moved[register.full_register().number()])
        };
        let since_point =
            |this: &Self| Some(moved(this, base)? + moved(this, index)? * i64::from(scale));
        if since_point(self).is_none() || self.is_crowded() {
            self.open_point(instruction);
        }
        let offset = memory.displacement().wrapping_add_signed(since_point(self).unwrap_or(0));
        let [base, index] = [base, index].map(Option::unwrap_or_default);
        (self.word_for(Value::Address { base, index, scale }), offset)
    }

    /// Whether two more registers in the last point's addresses might leave none to borrow.
    fn is_crowded(&self) -> bool {
        self.points.last().is_some_and(|point| point.registers().count_ones() > 11)
    }

    fn mask(&mut self, instruction: usize, factor: Factor) -> Option<(u16, u8)> {
        let (Factor::MaskBits { lanes, .. } | Factor::SignBits { lanes, .. }) = factor else {
            return None;
        };
        self.open_point(instruction);
        Some((self.word_for(Value::Mask(factor)), lanes as u8))
    }

    fn add_access(&mut self, index: usize, analysed: &Analysed<'_>, memory: &UsedMemory) {
        let Some(intent) = accesses::intent(analysed.instruction, memory) else { return };
        let is_plain = matches!(intent, Intent::Load | Intent::Store | Intent::Modify);
        let (bytes, shape) = match analysed.extent(memory) {
            _ if intent == Intent::Flush => (1, Shape::Special),
            Extent::Unknown => return,
            Extent::Whole(bytes) => (bytes, if is_plain { Shape::Plain } else { Shape::Special }),
            Extent::Each(Factor::Repeats { .. }, bytes) => (bytes, Shape::Repeated { end: 0 }),
            Extent::Masked(factor, bytes) => {
                let Some((mask, lanes)) = self.mask(index, factor) else { return };
                (bytes, Shape::Masked { mask, lanes })
            }
            Extent::Each(factor, bytes) => {
                let Some((mask, lanes)) = self.mask(index, factor) else { return };
                let indices = self.word_for(Value::Vector(memory.index()));
                let (index_bytes, scale) = (memory.vsib_size() as u8, memory.scale() as u8);
                (bytes, Shape::Gather { mask, lanes, indices, index_bytes, scale })
            }
        };
        let (word, offset) = self.address(index, memory);
        if shape != Shape::Plain || !self.merge(word, offset, bytes as i64, intent) {
            self.push(index, word, offset, bytes, intent, shape);
        }
    }

    fn push(
        &mut self,
        index: usize,
        word: u16,
        offset: u64,
        bytes: usize,
        intent: Intent,
        shape: Shape,
    ) {
        let (bytes, instruction) = (bytes as u32, index as u16);
        self.sites.push(Site { offset, bytes, word, instruction, intent, shape });
    }

    fn merge(&mut self, word: u16, offset: u64, bytes: i64, intent: Intent) -> bool {
        let recent = self.sites.iter_mut().rev().take(MERGING_WINDOW);
        for site in recent.take_while(|site| site.shape == Shape::Plain) {
            let (from, known) = (offset.wrapping_sub(site.offset) as i64, i64::from(site.bytes));
            let is_near = (-bytes - LARGEST_GAP..=known + LARGEST_GAP).contains(&from);
            if (site.word, site.intent) == (word, intent) && is_near {
                let (start, end) = (from.min(0), known.max(from + bytes));
                if end - start <= LARGEST_MERGED {
                    site.offset = site.offset.wrapping_add_signed(start);
                    site.bytes = (end - start) as u32;
                    return true;
                }
            }
        }
        false
    }

    fn follow_registers(&mut self, analysed: &Analysed<'_>) {
        let step = constant_step(analysed.instruction);
        for number in (0..16).filter(|number| analysed.written_registers >> number & 1 != 0) {
            let own_step = step.filter(|(register, _)| register.number() == number);
            self.moved[number] =
                self.moved[number].zip(own_step).map(|(moved, (_, by))| moved + by);
        }
    }

    /// How far a string instruction got, and in which direction, shows only once it has run.
    fn record_ends(&mut self, index: usize, analysed: &Analysed<'_>, first_site: usize) {
        for (site, memory) in (first_site..self.sites.len()).zip(&analysed.memory) {
            if let Shape::Repeated { .. } = self.sites[site].shape {
                self.open_point(index + 1);
                self.sites[site].shape = Shape::Repeated { end: self.address(index + 1, memory).0 };
            }
        }
    }
}

impl Point {
    /// The general registers that its addresses are made of.
    pub fn registers(&self) -> u16 {
        self.values.iter().fold(0, |set, (value, _)| match *value {
            Value::Address { base, index, .. } => set | register_bit(base) | register_bit(index),
            _ => set,
        })
    }
}

impl Shape {
    pub fn has_units(self) -> bool {
        !matches!(self, Self::Plain | Self::Special)
    }
}

/// The register to which an instruction adds a constant, and that constant.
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
