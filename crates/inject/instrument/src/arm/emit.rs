//! Generates AArch64 code that adds to the running thread's counters, and has no effect that the
//! program can see.
//!
//! The engine keeps the address of its thread-local memory in x28. Four slots there hold the
//! address of the thread's record and the spilled registers. None of the code sets flags.

use alloc::vec::Vec;

use eaves_shared_counts::{CounterSet, Thread};

use super::effects::ActiveLanes;
use crate::amounts::Amounts;

const SEGMENT: u32 = 28;
// Compiled code seldom uses these registers, so spilling them delays little.
const RECORD: u32 = 16;
const VALUE: u32 = 17;
const LANES: u32 = 18;

const LDR: u32 = 0xf940_0000;
const STR: u32 = 0xf900_0000;
const ADD_IMMEDIATE: u32 = 0x9100_0000;
const SUB_IMMEDIATE: u32 = 0xd100_0000;
const ADD_SHIFTED_LEFT: u32 = 0x8b00_0000;
const ADD_SHIFTED_RIGHT: u32 = 0x8b40_0000;
const CNTP: u32 = 0x2520_8000;

#[derive(Clone, Copy)]
pub struct Emitter {
    pub enabled: CounterSet,
    /// The offset of the first thread-local slot, which holds the record's address.
    pub slots: usize,
}

impl Emitter {
    /// Returns code that adds the amounts, multiplied by the active lanes if those are given. It is
    /// empty if no enabled counter changes.
    pub fn add(self, amounts: &Amounts, lanes: Option<ActiveLanes>) -> Vec<u32> {
        let amounts = amounts.all();
        let enabled = self.enabled.indices().map(|index| amounts[index]).enumerate();
        let mut changes = enabled.filter(|&(_, amount)| amount != 0).peekable();
        if changes.peek().is_none() {
            return Vec::new();
        }
        let spilled = RECORD..=if lanes.is_some() { LANES } else { VALUE };
        let slot = |register| self.slots + 8 * (1 + register - RECORD) as usize;
        let spills = |opcode| spilled.clone().map(move |it| access(opcode, it, SEGMENT, slot(it)));

        let mut code: Vec<u32> = spills(STR).collect();
        code.push(access(LDR, RECORD, SEGMENT, self.slots));
        code.extend(lanes.into_iter().flat_map(count_lanes));
        for (position, amount) in changes {
            let counter = Thread::counter_offset(position);
            code.push(access(LDR, VALUE, RECORD, counter));
            if lanes.is_some() {
                let shifts = (0..u32::BITS).filter(|shift| amount >> shift & 1 != 0);
                code.extend(shifts.map(|by| operation(ADD_SHIFTED_LEFT, VALUE, LANES << 6 | by)));
            } else {
                // An immediate has twelve bits, and a flag shifts it for the upper half.
                assert!(amount < 1 << 24);
                let parts = [(amount & 0xfff, 0), (amount >> 12, 1 << 12)];
                let parts = parts.into_iter().filter(|&(part, _)| part != 0);
                code.extend(parts.map(|(part, flag)| operation(ADD_IMMEDIATE, VALUE, flag | part)));
            }
            code.push(access(STR, VALUE, RECORD, counter));
        }
        code.extend(spills(LDR));
        code
    }
}

fn count_lanes(
    ActiveLanes { predicate, element_bytes, minus_one }: ActiveLanes,
) -> impl Iterator<Item = u32> {
    let (predicate, size) = (predicate as u32, element_bytes.ilog2());
    let count = CNTP | size << 22 | predicate << 10 | predicate << 5 | LANES;
    // Adding its sign bit turns -1 into 0.
    let one_fewer =
        [operation(SUB_IMMEDIATE, LANES, 1), operation(ADD_SHIFTED_RIGHT, LANES, LANES << 6 | 63)];
    core::iter::once(count).chain(one_fewer.into_iter().filter(move |_| minus_one))
}

fn access(opcode: u32, register: u32, base: u32, offset: usize) -> u32 {
    assert!(offset < 8 << 12);
    opcode | (offset as u32 / 8) << 10 | base << 5 | register
}

/// Encodes an operation that changes a register by the operand in bits 10 and up.
fn operation(opcode: u32, register: u32, operand: u32) -> u32 {
    opcode | operand << 10 | register << 5 | register
}
