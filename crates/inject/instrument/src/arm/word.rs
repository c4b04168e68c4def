//! An AArch64 instruction's 32 bits, and patterns that match them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Word(pub u32);

impl Word {
    /// Returns the field from bit `high` down to bit `low`.
    pub fn bits(self, high: u32, low: u32) -> usize {
        (self.0 << (31 - high) >> (31 - high + low)) as usize
    }

    pub fn bit(self, position: u32) -> bool {
        self.bits(position, position) != 0
    }

    pub fn is_sve(self) -> bool {
        self.bits(28, 25) == 0b0010
    }
}

/// Whether the word, read from bit 31 down, begins like one of the patterns. A dot matches any bit,
/// and spaces only separate fields.
macro_rules! is {
    ($word:expr, $($pattern:literal)|+) => {
        ($({
            let (mask, value) = const { $crate::arm::word::mask_and_value($pattern) };
            $word.0 & mask == value
        })||+)
    };
}
pub(crate) use is;

pub const fn mask_and_value(pattern: &str) -> (u32, u32) {
    let (mut rest, mut position, mut mask, mut value) = (pattern.as_bytes(), 32, 0, 0);
    while let [symbol, tail @ ..] = rest {
        if *symbol != b' ' {
            position -= 1;
            mask |= ((*symbol != b'.') as u32) << position;
            value |= ((*symbol == b'1') as u32) << position;
        }
        rest = tail;
    }
    (mask, value)
}
