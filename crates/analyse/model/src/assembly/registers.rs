//! Follows the integer registers symbolically through one trip of a loop.

use std::collections::HashMap;

use super::instruction::Instruction;
use super::linear::LinearForm;

/// The registers that were written, in terms of the values at the start of the trip. A register whose
/// value is not linear in those holds `None`.
#[derive(Default)]
pub struct Registers {
    written: HashMap<String, Option<LinearForm>>,
}

impl Registers {
    fn value(&self, form: &LinearForm) -> Option<LinearForm> {
        form.factors.iter().try_fold(LinearForm::constant(form.constant), |sum, (name, &factor)| {
            Some(
                sum.plus(
                    &self
                        .written
                        .get(name)
                        .cloned()
                        .unwrap_or_else(|| Some(LinearForm::register(name)))?,
                    factor,
                ),
            )
        })
    }

    /// Executes an instruction. Returns the address that it accesses, if it has one and that is linear.
    pub fn run(&mut self, instruction: &Instruction) -> Option<LinearForm> {
        let address = instruction.address.as_ref().and_then(|address| self.value(address));
        let set: Vec<_> =
            instruction.sets.iter().map(|(name, form)| (name.clone(), self.value(form))).collect();
        self.written.extend(instruction.writes.iter().map(|name| (name.clone(), None)).chain(set));
        address
    }

    /// After a whole trip, returns the induction variables: the registers with a loop-invariant step.
    pub fn induction_variables(&self) -> Vec<&str> {
        let step = |name: &str| {
            // A register may carry a copy of an induction variable into the next trip,
            // so this looks one trip ahead.
            let next = self.value(&LinearForm::register(name))?;
            Some(self.value(&next)?.plus(&next, -1))
        };
        let is_fixed =
            |step: LinearForm| step.factors.keys().all(|name| !self.written.contains_key(name));
        self.written
            .keys()
            .map(String::as_str)
            .filter(|name| step(name).is_some_and(is_fixed))
            .collect()
    }

    /// After a whole trip, returns how far an address moves per trip, if that is a constant.
    pub fn advance(&self, address: &LinearForm) -> Option<i64> {
        // A register may carry a copy of an induction variable into the next trip,
        // so this looks one trip ahead.
        let next = self.value(address)?;
        let moved = self.value(&next)?.plus(&next, -1);
        moved.factors.is_empty().then_some(moved.constant)
    }
}
