//! The profile's records of blocks, instructions and access sites, and how they are packed into
//! words.

use eaves_cache::{AccessType, MAX_LEVELS};
use eaves_shared_counts::{Precision, Width, Word};

/// Where control goes after a block's last instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Falls through to the next instruction. A call counts as this, because it returns there.
    Next,
    /// Goes to the target or to the next instruction.
    Branch,
    Jump,
    IndirectJump,
    Return,
}

impl Flow {
    pub(crate) const ALL: [Self; 5] =
        [Self::Next, Self::Branch, Self::Jump, Self::IndirectJump, Self::Return];
}

/// Where a basic block is, and where it leads. A block is entered only at its start, but blocks may
/// overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockHead {
    /// The id from `add_module`, or 0 for code that is in no file.
    pub module: u64,
    /// The offset from the start of the module's first segment.
    pub address: u64,
    pub flow: Flow,
    /// The target of a direct branch, as an offset like `address`.
    pub target: u64,
    /// Whether the block belongs to a spin loop or a thread runtime.
    pub is_waiting: bool,
}

/// The execution unit of a floating-point instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    X87,
    Vector(Precision, Width),
}

/// The FLOPs and bytes of one execution of an instruction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Work {
    pub flops: u8,
    pub load_bytes: u16,
    pub store_bytes: u16,
    /// The single accesses, at most 15 of each kind.
    pub loads: u8,
    pub stores: u8,
}

/// What the profile knows about one instruction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct InstructionRecord {
    /// The length of the instruction.
    pub bytes: u8,
    pub unit: Option<Unit>,
    pub is_fused: bool,
    pub is_branch: bool,
    pub divides: bool,
    pub takes_root: bool,
    /// In a loop, this is set on as many instructions as each iteration adds to the longest
    /// loop-carried dependency chain of floating-point operations.
    pub is_in_dependency_chain: bool,
    /// Whether it accesses a local integer or pointer through the frame pointer.
    pub uses_frame: bool,
    /// Whether it does so through the stack pointer, other than by a push, a pop or a call.
    pub uses_stack: bool,
    /// Whether it uses a register that compilers take only when the others have run out.
    pub uses_last_registers: bool,
    /// Whether its FLOPs are unknown.
    pub has_unknown_flops: bool,
    /// Whether its memory accesses are unknown.
    pub has_unknown_accesses: bool,
    /// The work of every execution.
    pub fixed: Work,
    /// The further work for each active lane or string iteration, which its access site counts.
    pub per_unit: Work,
}

/// An access site: a point in a block that accesses memory, or whose work is known only at run
/// time. Accesses to neighbouring addresses are merged into one site.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SiteRecord {
    /// The index of the site's first instruction in the block.
    pub instruction: u16,
    pub access_type: AccessType,
    /// The size of each access, or 0 if that varies.
    pub bytes: u32,
}

/// One thread slot's counts for one access site. The arrays count lines, and are indexed by level.
#[repr(C)]
pub struct SiteTally {
    pub loaded: [Word; MAX_LEVELS],
    pub evicted: [Word; MAX_LEVELS],
    pub non_temporal_bytes: Word,
    /// The active lanes or string iterations.
    pub units: Word,
    /// The conflict misses in L1 and L2: those of lines that a fully associative cache would have
    /// kept.
    pub conflicts: [Word; 2],
    /// The misses in the second-level TLB, if all pages were small.
    pub tlb_misses: Word,
    /// The address of the last L1 miss.
    pub last_miss: Word,
    /// The distance between the last two L1 misses.
    pub last_step: Word,
    /// The L1 misses that were as far from their predecessor as that was from its own.
    pub regular_misses: Word,
    /// The distance that was most recently repeated.
    pub stride: Word,
}

impl SiteTally {
    pub const WORDS: usize = size_of::<Self>() / size_of::<Word>();

    /// Adds these counts to `sum`, and zeroes them. The stride is that of the more regular of the two.
    pub fn move_to(&self, sum: &Self) {
        if self.regular_misses.get() > sum.regular_misses.get() {
            sum.stride.set(self.stride.get());
        }
        for (own, sum) in self.counts().zip(sum.counts()) {
            sum.add(own.get());
            own.set(0);
        }
    }

    /// The words that are counts.
    pub fn counts(&self) -> impl Iterator<Item = &Word> {
        let lines = self.loaded.iter().chain(&self.evicted).chain(&self.conflicts);
        lines.chain([&self.non_temporal_bytes, &self.units, &self.regular_misses, &self.tlb_misses])
    }

    /// Views these words as tallies.
    #[inline(always)]
    pub fn over(words: &[Word]) -> &[Self] {
        // SAFETY: `SiteTally` is `repr(C)` and holds only words, and the length is rounded down to
        // fit.
        unsafe { core::slice::from_raw_parts(words.as_ptr().cast(), words.len() / Self::WORDS) }
    }
}

impl Work {
    fn pack(self) -> u64 {
        u64::from(self.flops)
            | u64::from(self.load_bytes) << 8
            | u64::from(self.store_bytes) << 24
            | u64::from(self.loads.min(15)) << 40
            | u64::from(self.stores.min(15)) << 44
    }

    fn unpack(word: u64) -> Self {
        Self {
            flops: word as u8,
            load_bytes: (word >> 8) as u16,
            store_bytes: (word >> 24) as u16,
            loads: (word >> 40) as u8 & 15,
            stores: (word >> 44) as u8 & 15,
        }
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
            self.has_unknown_flops,
            self.has_unknown_accesses,
            self.takes_root,
            self.is_in_dependency_chain,
            self.uses_frame,
            self.is_branch,
        ];
        let flags = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
        let first = self.fixed.pack() | unit << 48 | flags << 56;
        let more_flags = u64::from(self.uses_stack) | u64::from(self.uses_last_registers) << 1;
        [first, self.per_unit.pack() | u64::from(self.bytes) << 48 | more_flags << 56]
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
            bytes: (second >> 48) as u8,
            unit,
            is_fused: flag(0),
            divides: flag(1),
            has_unknown_flops: flag(2),
            has_unknown_accesses: flag(3),
            takes_root: flag(4),
            is_in_dependency_chain: flag(5),
            uses_frame: flag(6),
            is_branch: flag(7),
            uses_stack: second >> 56 & 1 != 0,
            uses_last_registers: second >> 57 & 1 != 0,
            fixed: Work::unpack(first),
            per_unit: Work::unpack(second),
        }
    }
}

impl SiteRecord {
    pub(crate) fn pack(&self) -> u64 {
        u64::from(self.instruction) | (self.access_type as u64) << 16 | u64::from(self.bytes) << 32
    }

    pub(crate) fn unpack(word: u64) -> Self {
        use AccessType::*;
        let intents = [Load, Store, Modify, Fill, NonTemporalStore, Flush];
        let access_type =
            intents.into_iter().find(|&access_type| access_type as u8 == (word >> 16) as u8);
        Self {
            instruction: word as u16,
            access_type: access_type.unwrap_or(Load),
            bytes: (word >> 32) as u32,
        }
    }
}
