//! Tells whether the vector registers hold denormal operands or results of arithmetic.

use eaves_profile::snippets::{Execution, FIRST_VECTOR, Instruction};
use eaves_result::{Precision, Width};

/// What arithmetic has used a register as, and which instruction that was.
#[derive(Clone, Copy)]
struct Content {
    precision: Precision,
    width: Width,
    instruction: usize,
}

/// Registers also hold integers and masks, which look like denormal numbers, so only those with a known content count.
#[derive(Default)]
pub struct VectorContents([Option<Content>; 16]);

impl VectorContents {
    pub fn follow(&mut self, index: usize, instruction: &Instruction) {
        let (registers, content) = match instruction.execution {
            Execution::Arithmetic(_, precision, width) => (
                instruction.reads | instruction.writes,
                Some(Content { precision, width, instruction: index }),
            ),
            _ => (instruction.writes, None),
        };
        let is_affected = |&(number, _): &(u32, _)| registers >> number & 1 != 0;
        (FIRST_VECTOR..).zip(&mut self.0).filter(is_affected).for_each(|(_, it)| *it = content);
    }

    /// Returns an instruction that has used a denormal number.
    pub fn find_denormal(&self, vectors: &[u128; 16]) -> Option<usize> {
        let is_denormal = |&(content, &bits): &(Content, &u128)| {
            let lanes =
                if content.width == Width::Scalar { 1 } else { 16 / content.precision.bytes() };
            (0..lanes).any(|lane| match content.precision {
                Precision::Double => f64::from_bits((bits >> (64 * lane)) as u64).is_subnormal(),
                Precision::Single => f32::from_bits((bits >> (32 * lane)) as u32).is_subnormal(),
            })
        };
        let mut known =
            self.0.iter().zip(vectors).filter_map(|(content, bits)| Some(((*content)?, bits)));
        known.find(is_denormal).map(|(content, _)| content.instruction)
    }
}

#[test]
fn only_the_lanes_of_arithmetic_count() {
    use eaves_profile::snippets::Operation::Multiply;
    let find = |execution, bits| {
        let mut contents = VectorContents::default();
        contents.follow(
            7,
            &Instruction { execution, writes: 1 << FIRST_VECTOR, ..Instruction::default() },
        );
        contents.find_denormal(&[bits; 16])
    };
    let multiply = |width| Execution::Arithmetic(Multiply, Precision::Double, width);
    assert_eq!(find(multiply(Width::Bits256), 1 << 64), Some(7));
    assert_eq!(find(multiply(Width::Scalar), 1 << 64), None);
    assert_eq!(find(multiply(Width::Scalar), f64::MIN_POSITIVE.to_bits().into()), None);
    assert_eq!(find(Execution::VectorLogic, 1), None);
}
