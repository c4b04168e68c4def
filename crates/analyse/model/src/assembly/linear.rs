//! Linear expressions over registers, which describe addresses and induction variables.

use std::collections::BTreeMap;

/// A constant plus multiples of registers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct LinearForm {
    pub constant: i64,
    pub factors: BTreeMap<String, i64>,
}

impl LinearForm {
    pub fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn register(name: &str) -> Self {
        Self { constant: 0, factors: [(name.to_owned(), 1)].into() }
    }

    /// Adds `factor` times `other`.
    pub fn plus(mut self, other: &Self, factor: i64) -> Self {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for (name, own) in &other.factors {
            let sum = self.factors.entry(name.clone()).or_default();
            *sum = sum.wrapping_add(own.wrapping_mul(factor));
        }
        self.factors.retain(|_, factor| *factor != 0);
        self
    }
}
