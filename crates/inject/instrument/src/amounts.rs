//! What an instruction or a block adds to each counter.

use eaves_shared_counts::Counter;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Amounts([u32; Counter::COUNT]);

impl Default for Amounts {
    fn default() -> Self {
        Self([0; Counter::COUNT])
    }
}

impl Amounts {
    pub fn add(&mut self, counter: Counter, amount: usize) {
        self.0[counter.index()] += amount as u32;
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, amount)| *sum += amount);
    }

    pub fn of(&self, counter: Counter) -> u32 {
        self.0[counter.index()]
    }

    /// Returns all amounts, in the order of [`Counter::index`].
    pub fn all(&self) -> [u32; Counter::COUNT] {
        self.0
    }
}
