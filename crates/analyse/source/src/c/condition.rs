//! Evaluates the condition of an `#if` after macro expansion.

use super::literals;
use super::tokens::{self, Token};
use crate::constant::Constant;
use crate::syntax::MAX_NESTING;
use crate::{Operator, Scalar};

const ZERO: Constant = Constant { bits: 0, scalar: Scalar::LONG };

/// The preprocessor computes in the widest integer types.
fn widened(constant: Constant) -> Constant {
    let is_unsigned = matches!(constant.scalar, Scalar::Unsigned(_));
    constant.converted(if is_unsigned { Scalar::Unsigned(8) } else { Scalar::LONG })
}

/// Returns `None` if the tokens are not an expression. `value_of` resolves the remaining
/// identifiers.
pub fn evaluate(tokens: &[Token], value_of: &dyn Fn(&str) -> Option<Constant>) -> Option<i64> {
    let mut reader = Reader { rest: tokens, value_of };
    reader.expression(0, 0).filter(|_| reader.rest.is_empty()).map(|it| it.bits)
}

struct Reader<'a> {
    rest: &'a [Token],
    value_of: &'a dyn Fn(&str) -> Option<Constant>,
}

fn precedence(operator: Operator) -> u8 {
    use Operator::*;
    match operator {
        Or => 1,
        And => 2,
        BitOr => 3,
        BitXor => 4,
        BitAnd => 5,
        Equal | Unequal => 6,
        Less | LessOrEqual | Greater | GreaterOrEqual => 7,
        ShiftLeft | ShiftRight => 8,
        Add | Subtract => 9,
        Multiply | Divide | Remainder | Min | Max | Pair => 10,
    }
}

impl Reader<'_> {
    fn take(&mut self, text: &str) -> Option<()> {
        self.rest.first().filter(|token| token.is(text))?;
        self.rest = &self.rest[1..];
        Some(())
    }

    fn expression(&mut self, above: u8, depth: usize) -> Option<Constant> {
        let mut value = self.operand(depth)?;
        let next = |rest: &[Token]| {
            Operator::from_c(&rest.first()?.text).filter(|&it| precedence(it) > above)
        };
        while let Some(operator) = next(self.rest) {
            self.rest = &self.rest[1..];
            // Division by zero is allowed in an operand that `&&` skips.
            value = value
                .apply(operator, self.expression(precedence(operator), depth + 1)?)
                .map_or(ZERO, widened);
        }
        if above == 0 && self.take("?").is_some() {
            let then = self.expression(0, depth + 1)?;
            self.take(":")?;
            let otherwise = self.expression(0, depth + 1)?;
            value = if value.bits != 0 { then } else { otherwise };
        }
        Some(value)
    }

    fn operand(&mut self, depth: usize) -> Option<Constant> {
        let token = self.rest.split_off_first().filter(|_| depth < MAX_NESTING)?;
        match &*token.text {
            "(" => self.expression(0, depth + 1).filter(|_| self.take(")").is_some()),
            "!" => self.operand(depth + 1)?.apply(Operator::Equal, ZERO).map(widened),
            "-" => self.operand(depth + 1)?.negated(),
            "+" => self.operand(depth + 1),
            "~" => self.operand(depth + 1).map(|it| Constant { bits: !it.bits, ..it }),
            name if token.is_identifier() => {
                // Skip the arguments of `__has_include(…)`, or of a macro from a system header.
                self.rest = &self.rest[tokens::closing(self.rest).map_or(0, |end| end + 1)..];
                Some((self.value_of)(name).map_or(ZERO, widened))
            }
            text if text.starts_with('\'') => {
                literals::character(text).map(|bits| Constant { bits, ..ZERO })
            }
            text => literals::integer(text).map(widened),
        }
    }
}
