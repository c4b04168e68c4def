//! Evaluates the expressions that are fixed before the loop runs: constants, repeat counts and
//! subscripts.

use std::collections::HashMap;

use super::error::{ParseError, error_at};
use super::syntax::{Node, NodeKind};
use crate::kernel::{Binary, Unary};

const MAX_STRIDE: f64 = 65_536.0;
const MAX_OFFSET: f64 = 10_000_000.0;

/// The values of the named constants.
pub struct Constants {
    pub values: HashMap<String, f64>,
}

/// The expression `stride * i + offset`.
struct Affine {
    stride: f64,
    offset: f64,
}

impl Constants {
    fn affine(&self, node: &Node) -> Result<Affine, ParseError> {
        let not_linear = || error_at(node.at, "a subscript is stride * i + offset, or k[i]");
        match &node.kind {
            NodeKind::Number(value) => Ok(Affine { stride: 0.0, offset: *value }),
            NodeKind::Name(name) if name == "i" => Ok(Affine { stride: 1.0, offset: 0.0 }),
            NodeKind::Name(name) => match self.values.get(name) {
                Some(value) => Ok(Affine { stride: 0.0, offset: *value }),
                None => error_at(
                    node.at,
                    format!(
                        "{name} has no value; give it one with const {name} = 4, or -D {name}=4"
                    ),
                ),
            },
            NodeKind::Unary(Unary::Negate, operand) => {
                let Affine { stride, offset } = self.affine(operand)?;
                Ok(Affine { stride: -stride, offset: -offset })
            }
            NodeKind::Binary(operator, left, right) => {
                let (left, right) = (self.affine(left)?, self.affine(right)?);
                let stride = match (operator, left.stride, right.stride) {
                    (Binary::Add | Binary::Sub, ..) => operator.apply(left.stride, right.stride),
                    (_, 0.0, 0.0) => 0.0,
                    (Binary::Mul | Binary::Div, _, 0.0) => {
                        operator.apply(left.stride, right.offset)
                    }
                    (Binary::Mul, 0.0, _) => left.offset * right.stride,
                    _ => return not_linear(),
                };
                Ok(Affine { stride, offset: operator.apply(left.offset, right.offset) })
            }
            NodeKind::Unary(..) | NodeKind::Element(..) => not_linear(),
        }
    }

    pub fn value(&self, node: &Node) -> Result<f64, ParseError> {
        match self.affine(node)? {
            Affine { stride: 0.0, offset } if offset.is_finite() => Ok(offset),
            _ => error_at(node.at, "expected a finite constant"),
        }
    }

    /// Evaluates a subscript to its stride and its offset.
    pub fn subscript(&self, node: &Node) -> Result<(usize, i64), ParseError> {
        let Affine { stride, offset } = self.affine(node)?;
        if stride == 0.0 {
            return error_at(node.at, "the subscript must depend on i; use a scalar for one value");
        }
        if stride.fract() != 0.0 || !(1.0..=MAX_STRIDE).contains(&stride) {
            return error_at(
                node.at,
                format!("the stride is {stride}, and must be whole, from 1 to 65,536"),
            );
        }
        if offset.fract() != 0.0 || offset.abs() > MAX_OFFSET {
            return error_at(
                node.at,
                format!("the offset is {offset}, and must be whole, within ±10,000,000"),
            );
        }
        Ok((stride as usize, offset as i64))
    }
}
