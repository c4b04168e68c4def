//! An open-addressing hash table that finds a region by the hash of its name.

use crate::arena;

const FIRST_CAPACITY: usize = 16;

pub struct Table<T: 'static> {
    /// The length is a power of two, and at most half of the entries are in use.
    entries: &'static mut [Option<(u32, T)>],
    len: usize,
}

impl<T: Copy> Table<T> {
    pub const fn new() -> Self {
        Self { entries: &mut [], len: 0 }
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, mut is_match: impl FnMut(T) -> bool) -> Option<T> {
        let mut index = hash as usize;
        loop {
            let (found, value) =
                (*self.entries.get(index & self.entries.len().wrapping_sub(1))?)?;
            if found == hash && is_match(value) {
                return Some(value);
            }
            index += 1;
        }
    }

    pub fn insert(&mut self, hash: u32, value: T) -> Option<()> {
        if 2 * self.len >= self.entries.len() {
            let larger = arena::leak_slice(FIRST_CAPACITY.max(2 * self.entries.len()), None)?;
            for &entry in core::mem::replace(&mut self.entries, larger).iter().flatten() {
                self.place(entry);
            }
        }
        self.place((hash, value));
        self.len += 1;
        Some(())
    }

    fn place(&mut self, entry: (u32, T)) {
        let mask = self.entries.len() - 1;
        let (hash, _) = entry;
        let mut index = hash as usize & mask;
        while self.entries[index].is_some() {
            index = (index + 1) & mask;
        }
        self.entries[index] = Some(entry);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colliding_values_survive_growth() {
        let mut table = Table::new();
        assert_eq!(table.find(0, |_: u32| true), None);
        (0..5000).for_each(|value| table.insert(value % 7 * 1024, value).unwrap());
        for value in 0..5000 {
            assert_eq!(table.find(value % 7 * 1024, |found| found == value), Some(value));
        }
        assert_eq!(table.find(0, |found| found == 5000), None);
    }
}
