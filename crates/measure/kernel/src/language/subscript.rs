//! Arithmetic that is done before the loop runs: constants, counts and subscripts.

use std::collections::HashMap;

use super::syntax::{Kind, Node};
use super::{Flaw, flaw};
use crate::kernel::{Binary, Unary};

const MAX_STRIDE: f64 = 65_536.0;
const MAX_OFFSET: f64 = 10_000_000.0;

pub struct Constants(pub HashMap<String, f64>);

impl Constants {
    /// The factor of `i`, and the rest.
    fn linear(&self, node: &Node) -> Result<(f64, f64), Flaw> {
        let not_linear = || flaw(node.at, "a subscript is stride * i + offset, or k[i]");
        match &node.kind {
            Kind::Number(value) => Ok((0.0, *value)),
            Kind::Name(name) if name == "i" => Ok((1.0, 0.0)),
            Kind::Name(name) => match self.0.get(name) {
                Some(value) => Ok((0.0, *value)),
                None => flaw(
                    node.at,
                    format!(
                        "{name} has no value; give it one with const {name} = 4, or -D {name}=4"
                    ),
                ),
            },
            Kind::Unary(Unary::Negate, operand) => self.linear(operand).map(|(a, b)| (-a, -b)),
            Kind::Binary(operator, left, right) => {
                let (left, right) = (self.linear(left)?, self.linear(right)?);
                let stride = match (operator, left.0, right.0) {
                    (Binary::Add | Binary::Sub, ..) => operator.apply(left.0, right.0),
                    (_, 0.0, 0.0) => 0.0,
                    (Binary::Mul | Binary::Div, _, 0.0) => operator.apply(left.0, right.1),
                    (Binary::Mul, 0.0, _) => left.1 * right.0,
                    _ => return not_linear(),
                };
                Ok((stride, operator.apply(left.1, right.1)))
            }
            Kind::Unary(..) | Kind::Element(..) => not_linear(),
        }
    }

    pub fn value(&self, node: &Node) -> Result<f64, Flaw> {
        match self.linear(node)? {
            (0.0, value) if value.is_finite() => Ok(value),
            _ => flaw(node.at, "expected a finite constant"),
        }
    }

    /// The stride and the offset.
    pub fn subscript(&self, node: &Node) -> Result<(usize, i64), Flaw> {
        let (stride, offset) = self.linear(node)?;
        if stride == 0.0 {
            return flaw(node.at, "the subscript must depend on i; use a scalar for one value");
        }
        if stride.fract() != 0.0 || !(1.0..=MAX_STRIDE).contains(&stride) {
            return flaw(
                node.at,
                format!("the stride is {stride}, and must be whole, from 1 to 65,536"),
            );
        }
        if offset.fract() != 0.0 || offset.abs() > MAX_OFFSET {
            return flaw(
                node.at,
                format!("the offset is {offset}, and must be whole, within ±10,000,000"),
            );
        }
        Ok((stride as usize, offset as i64))
    }
}
