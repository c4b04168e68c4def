//! What the profile keeps of a block, and how that is packed into words.

use eaves_cache::{Intent, MAX_LEVELS};
use eaves_shared_counts::{Precision, Width, Word};

/// Where control goes after a block's last instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction; a call comes back there.
    Next,
    /// To the target or the next instruction.
    Branch,
    Jump,
    IndirectJump,
    Return,
}

impl Flow {
    pub(crate) const ALL: [Self; 5] =
        [Self::Next, Self::Branch, Self::Jump, Self::IndirectJump, Self::Return];
}

/// Straight code that is entered at its start only. Blocks may overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockHead {
    /// What `add_module` gave, or 0 for code that is in no file.
    pub module: u64,
    /// From the start of the module's first segment.
    pub address: u64,
    pub flow: Flow,
    pub target: u64,
    /// Part of a spin loop, or of a thread runtime.
    pub is_waiting: bool,
}

/// What does an instruction's floating-point work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    X87,
    Vector(Precision, Width),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Work {
    pub flops: u8,
    pub load_bytes: u16,
    pub store_bytes: u16,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct InstructionRecord {
    pub bytes: u8,
    pub unit: Option<Unit>,
    pub is_fused: bool,
    pub divides: bool,
    pub takes_root: bool,
    /// Set for as many of a loop's instructions as each iteration adds to a chain of arithmetic.
    pub is_link: bool,
    /// It accesses a local integer or pointer through the frame pointer.
    pub uses_frame: bool,
    /// Its FLOPs or its accesses cannot be told.
    pub hides_flops: bool,
    pub hides_accesses: bool,
    pub fixed: Work,
    /// For each of the units that its site counts: active lanes, or repeats.
    pub per_unit: Work,
}

/// A place in a block that accesses memory, or whose work is known only when it runs. Accesses to
/// neighbouring addresses make one site.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SiteRecord {
    /// The index of its first instruction.
    pub instruction: u16,
    pub intent: Intent,
    /// What it touches each time, if that is fixed, and else 0.
    pub bytes: u32,
}

/// One seat's counts for one site. Levels are by index, and counts in lines.
#[repr(C)]
pub struct SiteTally {
    pub loaded: [Word; MAX_LEVELS],
    pub evicted: [Word; MAX_LEVELS],
    pub streamed_bytes: Word,
    /// Active lanes, or repeats.
    pub units: Word,
    /// Misses in L1 and L2 of lines that a fully associative cache would have kept.
    pub conflicts: [Word; 2],
    /// The address of the last L1 miss, its distance from the one before, and how often that
    /// distance has repeated itself.
    pub last_miss: Word,
    pub last_step: Word,
    pub regular_misses: Word,
    /// The distance that was last repeated.
    pub stride: Word,
}

impl SiteTally {
    pub const WORDS: usize = size_of::<Self>() / size_of::<Word>();

    /// The tallies in these words.
    #[inline(always)]
    pub fn over(words: &[Word]) -> &[Self] {
        // SAFETY: a tally is all words, and that many fit.
        unsafe { core::slice::from_raw_parts(words.as_ptr().cast(), words.len() / Self::WORDS) }
    }
}

impl Work {
    fn pack(self) -> u64 {
        u64::from(self.flops) | u64::from(self.load_bytes) << 8 | u64::from(self.store_bytes) << 24
    }

    fn unpack(word: u64) -> Self {
        Self { flops: word as u8, load_bytes: (word >> 8) as u16, store_bytes: (word >> 24) as u16 }
    }
}

impl InstructionRecord {
    pub(crate) fn pack(&self) -> [u64; 2] {
        let unit = match self.unit {
            None => 0,
            Some(Unit::X87) => 1,
            Some(Unit::Vector(precision, width)) => 8 + 4 * precision as u64 + width as u64,
        };
        let flags = [
            self.is_fused,
            self.divides,
            self.hides_flops,
            self.hides_accesses,
            self.takes_root,
            self.is_link,
            self.uses_frame,
        ];
        let flags = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
        let first = self.fixed.pack() | u64::from(self.bytes) << 40 | unit << 48 | flags << 56;
        [first, self.per_unit.pack()]
    }

    pub(crate) fn unpack([first, second]: [u64; 2]) -> Self {
        let flag = |index: u32| first >> (56 + index) & 1 != 0;
        let unit = match (first >> 48) as usize & 15 {
            0 => None,
            1..8 => Some(Unit::X87),
            code @ 8..12 => Some(Unit::Vector(Precision::Double, Width::ALL[code % 4])),
            code => Some(Unit::Vector(Precision::Single, Width::ALL[code % 4])),
        };
        Self {
            bytes: (first >> 40) as u8,
            unit,
            is_fused: flag(0),
            divides: flag(1),
            hides_flops: flag(2),
            hides_accesses: flag(3),
            takes_root: flag(4),
            is_link: flag(5),
            uses_frame: flag(6),
            fixed: Work::unpack(first),
            per_unit: Work::unpack(second),
        }
    }
}

impl SiteRecord {
    pub(crate) fn pack(&self) -> u64 {
        u64::from(self.instruction) | (self.intent as u64) << 16 | u64::from(self.bytes) << 32
    }

    pub(crate) fn unpack(word: u64) -> Self {
        use Intent::*;
        let intents = [Load, Store, Modify, Fill, Stream, Flush];
        let intent = intents.into_iter().find(|&intent| intent as u8 == (word >> 16) as u8);
        Self {
            instruction: word as u16,
            intent: intent.unwrap_or(Load),
            bytes: (word >> 32) as u32,
        }
    }
}
