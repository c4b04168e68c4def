//! The value of an `#if`, once its macros are expanded.

use super::tokens::{self, Token};
use crate::Operator;
use crate::syntax::MAX_NESTING;

/// `None` if it is no expression. `value_of` is asked for the names that are left.
pub fn evaluate(tokens: &[Token], value_of: &dyn Fn(&str) -> i64) -> Option<i64> {
    let mut reader = Reader { rest: tokens, value_of };
    reader.expression(0, 0).filter(|_| reader.rest.is_empty())
}

struct Reader<'a> {
    rest: &'a [Token],
    value_of: &'a dyn Fn(&str) -> i64,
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
        Multiply | Divide | Remainder | Min | Max => 10,
    }
}

impl Reader<'_> {
    fn take(&mut self, text: &str) -> Option<()> {
        self.rest.first().filter(|token| token.is(text))?;
        self.rest = &self.rest[1..];
        Some(())
    }

    fn expression(&mut self, above: u8, depth: usize) -> Option<i64> {
        let mut value = self.operand(depth)?;
        let next = |rest: &[Token]| {
            Operator::from_c(&rest.first()?.text).filter(|&it| precedence(it) > above)
        };
        while let Some(operator) = next(self.rest) {
            self.rest = &self.rest[1..];
            // Division by zero is fine in a part that `&&` skips.
            value = operator
                .apply(value, self.expression(precedence(operator), depth + 1)?)
                .unwrap_or(0);
        }
        if above == 0 && self.take("?").is_some() {
            let then = self.expression(0, depth + 1)?;
            self.take(":")?;
            let otherwise = self.expression(0, depth + 1)?;
            value = if value != 0 { then } else { otherwise };
        }
        Some(value)
    }

    fn operand(&mut self, depth: usize) -> Option<i64> {
        let token = self.rest.split_off_first().filter(|_| depth < MAX_NESTING)?;
        match &*token.text {
            "(" => self.expression(0, depth + 1).filter(|_| self.take(")").is_some()),
            "!" => Some((self.operand(depth + 1)? == 0).into()),
            "-" => self.operand(depth + 1)?.checked_neg(),
            "+" => self.operand(depth + 1),
            "~" => Some(!self.operand(depth + 1)?),
            name if token.is_word() => {
                // Such as `__has_include(…)`, or a macro of a system header.
                self.rest = &self.rest[tokens::closing(self.rest).map_or(0, |end| end + 1)..];
                Some((self.value_of)(name))
            }
            text if text.starts_with('\'') => {
                text.chars().nth(1).map(|letter| u32::from(letter).into())
            }
            text => tokens::integer(text),
        }
    }
}
