//! Follows the integer registers through one trip of a loop.

use std::collections::{BTreeMap, HashMap};

use super::Instruction;

/// A constant, and multiples of registers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    constant: i64,
    factors: BTreeMap<String, i64>,
}

impl Linear {
    pub fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn register(name: &str) -> Self {
        Self { constant: 0, factors: [(name.to_owned(), 1)].into() }
    }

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

/// Those that were written, in terms of the values at the start of the trip. `None` is not linear.
#[derive(Default)]
pub struct Registers(HashMap<String, Option<Linear>>);

impl Registers {
    fn value(&self, form: &Linear) -> Option<Linear> {
        form.factors.iter().try_fold(Linear::constant(form.constant), |sum, (name, &factor)| {
            Some(sum.plus(
                &self.0.get(name).cloned().unwrap_or_else(|| Some(Linear::register(name)))?,
                factor,
            ))
        })
    }

    /// Gives its address, if it has one.
    pub fn run(&mut self, instruction: &Instruction) -> Option<Option<Linear>> {
        let address = instruction.address.as_ref().map(|address| self.value(address));
        let set: Vec<_> =
            instruction.sets.iter().map(|(name, form)| (name.clone(), self.value(form))).collect();
        self.0.extend(instruction.writes.iter().map(|name| (name.clone(), None)).chain(set));
        address
    }

    /// After a whole trip: the registers that only move on by an amount that the loop leaves alone.
    pub fn counters(&self) -> Vec<&str> {
        let step = |name: &str| {
            // A register may carry a copy of the counter into the next trip, so look one trip ahead.
            let next = self.value(&Linear::register(name))?;
            Some(self.value(&next)?.plus(&next, -1))
        };
        let is_fixed = |step: Linear| step.factors.keys().all(|name| !self.0.contains_key(name));
        self.0.keys().map(String::as_str).filter(|name| step(name).is_some_and(is_fixed)).collect()
    }

    /// After a whole trip: how far an address moves from trip to trip, if that is a constant.
    pub fn advance(&self, address: &Linear) -> Option<i64> {
        // A register may carry a copy of the counter into the next trip, so look one trip ahead.
        let next = self.value(address)?;
        let moved = self.value(&next)?.plus(&next, -1);
        moved.factors.is_empty().then_some(moved.constant)
    }
}
