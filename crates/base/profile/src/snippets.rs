//! Short stretches of execution, instruction by instruction, from which a model of the core predicts times.

use eaves_result::{Precision, Width};
use serde::{Deserialize, Serialize};

use crate::code::SourceLocation;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snippets {
    /// An instruction is here once for each basic block that has it.
    pub instructions: Vec<Instruction>,
    pub paths: Vec<Vec<Step>>,
    pub shared_lines: Vec<SharedLine>,
}

/// A set of registers, with a bit for each. The flags count as one.
pub type Registers = u64;

/// The bit of the first vector register. The general registers lie below it.
pub const FIRST_VECTOR: u32 = 16;

pub fn register_numbers(mut registers: Registers) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (registers != 0).then(|| registers.trailing_zeros() as usize)?;
        registers &= registers - 1;
        Some(number)
    })
}

/// What an instruction needs of a core, apart from the architecture that it is from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Instruction {
    /// An index in `Profile::code`.
    pub code: usize,
    /// Its address in its module.
    pub address: u64,
    /// Its innermost line that is not a library's. Only hot functions have that.
    pub source: SourceLocation,
    pub execution: Execution,
    /// The dispatch slots that it takes. A comparison that fuses with its branch takes none.
    pub slots: u8,
    pub reads: Registers,
    pub writes: Registers,
    /// The registers of its memory operand.
    pub address_registers: Registers,
    /// Its loads, of which a gather has several.
    pub loads: u8,
    pub stores: u8,
    /// Whether it uses a vector register.
    pub is_vector: bool,
    /// Whether it accesses a line just after a neighbour, and so waits for that one's miss.
    pub follows_access: bool,
    /// How often the registers were inspected just after it, and how often they held a denormal number.
    pub inspections: u32,
    pub denormals: u32,
}

/// The work of an instruction, without its loads and stores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Execution {
    /// A load, a store, or what renaming does alone.
    #[default]
    None,
    Integer,
    IntegerMultiply,
    IntegerDivide,
    Branch,
    Jump,
    Call,
    Arithmetic(Operation, Precision, Width),
    VectorLogic,
    /// A shuffle within 128 bits.
    Shuffle,
    /// A shuffle across them, or a move between a vector and another kind of register.
    Permute,
    /// A conversion, a comparison or a multiplication of integers, which takes an arithmetic unit.
    Convert,
    /// A locked instruction or a fence.
    Atomic,
    /// A string instruction, whose time is that of its traffic.
    String,
    /// x87, and what runs from microcode.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Operation {
    Add,
    Multiply,
    Fma,
    Divide,
    Root,
}

/// One execution of an instruction.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Step {
    /// An index in `Snippets::instructions`.
    pub instruction: u32,
    /// How many steps earlier a store wrote what it loads, or 0.
    pub store_distance: u16,
    /// The caches that it missed with no prefetcher to help.
    pub missed_levels: u8,
    /// Whether it would miss the last TLB on a small page, and whether it is on one.
    pub misses_tlb: bool,
    pub is_on_small_page: bool,
    /// Whether that store has only a part of the bytes, and so cannot forward them.
    pub is_blocked: bool,
    /// Whether it accesses two cache lines.
    pub is_split: bool,
    /// Whether its address follows neither a constant stride nor the one before.
    pub is_scattered: bool,
    /// Whether its address differs from the one before, and whether by more than a line.
    pub moves: bool,
    pub is_far: bool,
    pub is_taken: bool,
    pub is_mispredicted: bool,
}

/// A cache line that one thread kept using while another one did too, and at least one of them wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SharedLine {
    pub address: u64,
    /// The global variable that the first user accesses.
    pub variable: Option<String>,
    /// Whether neither thread used a byte that the other one wrote.
    pub is_false: bool,
    pub users: [LineUser; 2],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LineUser {
    pub thread: u32,
    /// The index of an instruction that accesses the line: a store, if there is one.
    pub instruction: usize,
    /// The offset of that access in the line.
    pub offset: u64,
    pub writes: bool,
    /// The thread's accesses to the line, for each instruction that it executed.
    pub frequency: f64,
}
