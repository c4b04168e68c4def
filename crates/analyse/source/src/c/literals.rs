//! Parses C literals, with the types that the standard gives them on 64-bit Linux.

use crate::Scalar;
use crate::constant::Constant;
use crate::syntax::{Expr, ExprKind};

/// Parses an integer literal such as `12`, `0x40` or `100UL`.
pub fn integer(text: &str) -> Option<Constant> {
    let text = text.to_ascii_lowercase();
    let (digits, suffix) = text.split_at(text.trim_end_matches(['u', 'l']).len());
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let is_allowed = |scalar: &Scalar| match scalar {
        Scalar::Integer(_) if suffix.contains('u') => false,
        Scalar::Unsigned(4) if radix == 10 && !suffix.contains('u') => false,
        _ => scalar.bytes() == 8 || !suffix.contains('l'),
    };
    [Scalar::INT, Scalar::Unsigned(4), Scalar::LONG, Scalar::Unsigned(8)]
        .into_iter()
        .filter(is_allowed)
        .map(|scalar| Constant::wrapped(value, scalar))
        .find(|constant| constant.value() == value)
}

/// Parses an [`integer`] with an optional minus sign.
pub fn signed_integer(text: &str) -> Option<Constant> {
    text.strip_prefix('-').map_or_else(|| integer(text), |rest| integer(rest)?.negated())
}

/// Parses a character literal such as `'a'`, `'\n'` or `'\x7f'`.
pub fn character(text: &str) -> Option<i64> {
    let within = text.split_once('\'')?.1.strip_suffix('\'')?;
    let Some(escaped) = within.strip_prefix('\\') else {
        return Some(u32::from(within.chars().next().unwrap_or(' ')).into());
    };
    let byte = match escaped.as_bytes() {
        [b'x', ..] => u8::from_str_radix(&escaped[1..], 16).ok()?,
        [b'0'..=b'7', ..] => u8::from_str_radix(escaped, 8).ok()?,
        [letter] => {
            b"abtnvfr".iter().position(|it| it == letter).map_or(*letter, |at| 7 + at as u8)
        }
        _ => return None,
    };
    Some(byte.cast_signed().into())
}

/// Parses a hexadecimal floating-point literal such as `1.8p-53`, without its `0x`.
fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut all = whole.chars().chain(fraction.chars());
    let mantissa =
        all.try_fold(0.0, |sum, digit| Some(16.0 * sum + f64::from(digit.to_digit(16)?)))?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    // Scale in two steps, because the full power of two may underflow a double.
    let half = (exponent / 2.0).floor();
    Some(mantissa * half.exp2() * (exponent - half).exp2())
}

/// Parses any numeric literal. GNU C marks an imaginary one with `i` or `j`.
pub fn number(text: &str, line: u32) -> Option<ExprKind> {
    if let Some(constant) = integer(text) {
        return Some(ExprKind::constant(constant, line));
    }
    let text = text.to_ascii_lowercase();
    let (digits, suffix) = text.split_at(text.trim_end_matches(['f', 'l', 'i', 'j']).len());
    if suffix.contains('l') {
        return Some(ExprKind::Other("a constant of type long double".into()));
    }
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse().ok(), hexadecimal)?;
    let real =
        |value| ExprKind::Real(value, Scalar::Real(if suffix.contains('f') { 4 } else { 8 }));
    Some(match suffix.contains(['i', 'j']) {
        true => ExprKind::complex(Expr::new(real(0.0), line), Expr::new(real(value), line)),
        false => real(value),
    })
}
