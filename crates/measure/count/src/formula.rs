//! A metric's formula, whose names are quantities.

use crate::quantity::Quantity;

pub type Formula = eaves_formula::Formula<&'static Quantity>;

#[cfg(test)]
mod tests;
