//! A small AArch64 assembler that records each instruction's text, with the integer instructions
//! that loops and addresses need. The encodings come from Arm's machine-readable specification,
//! through `aarchmrs-instructions`.

use aarchmrs_instructions::A64::{control, dpimm, dpreg};
use aarchmrs_types::InstructionCode;

/// The number of a general-purpose register.
pub type X = u8;

/// The scratch register, which holds an address or a number between two instructions.
pub const TEMPORARY: X = 16;

/// Appends an instruction. `emit!(asm, encoder(fields…), "text")` converts each field to its width.
macro_rules! emit {
    ($asm:expr, $($encoder:ident)::+($($field:expr),*), $($text:tt)+) => {
        $asm.push($($encoder)::+($(($field).into()),*), || format!($($text)+))
    };
}

/// Selects an encoder by a value. Each encoder lies in a submodule of the same name.
macro_rules! pick {
    ($module:ident, $value:expr, $($pattern:pat => $name:ident),+) => {
        match $value { $($pattern => $module::$name::$name),+ }
    };
}

pub(super) use {emit, pick};

pub struct Assembler {
    pub bytes: Vec<u8>,
    /// The listing, with one line per instruction, if it was requested.
    pub text: Option<Vec<String>>,
}

impl Assembler {
    pub fn push(&mut self, code: InstructionCode, text: impl FnOnce() -> String) {
        self.bytes.extend(code.0);
        self.text.iter_mut().zip([text]).for_each(|(lines, text)| lines.push(text()));
    }

    /// The index of the next instruction.
    pub fn position(&self) -> usize {
        self.bytes.len() / 4
    }

    /// Loads an immediate into a register.
    pub fn set(&mut self, to: X, number: i64) {
        use dpimm::movewide::{MOVK_64_movewide, MOVN_64_movewide, MOVZ_64_movewide};
        let quarter = |n: u8| (number >> (16 * n)) as u16;
        let (low, filler) = (quarter(0), if number < 0 { 0xffff } else { 0 });
        match number {
            0.. => {
                emit!(self, MOVZ_64_movewide::MOVZ_64_movewide(0u8, low, to), "movz x{to}, #{low}")
            }
            _ => emit!(
                self,
                MOVN_64_movewide::MOVN_64_movewide(0u8, !low, to),
                "movn x{to}, #{}",
                !low
            ),
        }
        for (n, part) in (1..4).map(|n| (n, quarter(n))).filter(|&(_, part)| part != filler) {
            emit!(
                self,
                MOVK_64_movewide::MOVK_64_movewide(n, part, to),
                "movk x{to}, #{part}, lsl #{}",
                16 * n
            );
        }
    }

    pub fn add_register(&mut self, to: X, from: X, other: X, shift: u8) {
        use dpreg::addsub_shift::ADD_64_addsub_shift::ADD_64_addsub_shift as add;
        emit!(self, add(0u8, other, shift, from, to), "add x{to}, x{from}, x{other}, lsl #{shift}");
    }

    pub fn add(&mut self, to: X, from: X, number: i64) {
        use dpimm::addsub_imm::ADD_64_addsub_imm::ADD_64_addsub_imm as add;
        match number {
            0 if to == from => {}
            0..4096 => {
                emit!(self, add(false, number as u32, from, to), "add x{to}, x{from}, #{number}")
            }
            _ => {
                self.set(TEMPORARY, number);
                self.add_register(to, from, TEMPORARY, 0);
            }
        }
    }

    /// Returns a base register and a scaled offset for an instruction whose offset must be a
    /// multiple of `unit` within `range`. Any other address is first computed in the scratch
    /// register.
    pub fn addressing_mode(
        &mut self,
        base: X,
        offset: i64,
        unit: usize,
        range: std::ops::Range<i64>,
    ) -> (X, i32) {
        if offset % unit as i64 == 0 && range.contains(&(offset / unit as i64)) {
            return (base, (offset / unit as i64) as i32);
        }
        self.add(TEMPORARY, base, offset);
        (TEMPORARY, 0)
    }

    /// Decrements the counter, and branches back to `target` unless it is zero.
    pub fn count_down(&mut self, counter: X, target: usize) {
        use control::condbranch::B_only_condbranch::B_only_condbranch as branch;
        use dpimm::addsub_imm::SUBS_64S_addsub_imm::SUBS_64S_addsub_imm as subs;
        emit!(self, subs(false, 1u8, counter, counter), "subs x{counter}, x{counter}, #1");
        let distance = target as i32 - self.position() as i32;
        emit!(self, branch(distance, 1u8), "b.ne .{}", 4 * distance);
    }
}
