//! Counts what happened to each instruction of the snippets, which is the evidence for a cause.

use std::collections::BTreeMap;

use eaves_profile::Profile;
use eaves_profile::snippets::{Execution, Registers, register_numbers};

#[derive(Default, Clone)]
pub struct Events {
    pub executions: f64,
    pub taken: f64,
    pub mispredicted: f64,
    pub blocked: f64,
    /// The store that blocked it last.
    pub blocker: usize,
    /// The misses that no prefetcher hid, by the number of caches that they missed.
    pub misses: [f64; 4],
    /// Its TLB misses on small pages.
    pub tlb_misses: f64,
    pub scattered: f64,
    pub far: f64,
    /// The code that it called last.
    pub callee: Option<usize>,
    /// The load whose value its address came from last, unless that load always reads the same place.
    pub index_load: Option<usize>,
}

impl Events {
    pub fn all_misses(&self) -> f64 {
        self.misses[1..].iter().sum()
    }
}

/// Returns the events of each instruction.
pub fn count(profile: &Profile) -> Vec<Events> {
    let instructions = &profile.snippets.instructions;
    let mut all = vec![Events::default(); instructions.len()];
    for path in &profile.snippets.paths {
        let mut loaded_by = [None; Registers::BITS as usize];
        for (at, step) in path.iter().enumerate() {
            let index = step.instruction as usize;
            let (own, instruction) = (&mut all[index], &instructions[index]);
            let source = |registers| register_numbers(registers).find_map(|it| loaded_by[it]);
            own.index_load = source(instruction.address_registers);
            let value = match instruction.loads != 0 && step.moves {
                true => Some(index),
                false => source(instruction.reads & !instruction.address_registers),
            };
            register_numbers(instruction.writes).for_each(|it| loaded_by[it] = value);
            if instruction.execution == Execution::Call {
                // The first code after a call is often a stub that only jumps.
                let mut later =
                    path[at + 1..].iter().map(|it| &instructions[it.instruction as usize]).take(4);
                let callee = later.rfind(|it| it.code != instruction.code).map(|it| it.code);
                own.callee = callee.or(own.callee);
            }
            own.executions += 1.0;
            own.taken += f64::from(step.is_taken);
            own.mispredicted += f64::from(step.is_mispredicted);
            own.misses[usize::from(step.missed_levels)] += 1.0;
            own.tlb_misses += f64::from(step.misses_tlb && step.is_on_small_page);
            own.scattered += f64::from(step.is_scattered);
            own.far += f64::from(step.is_far);
            if step.is_blocked {
                own.blocked += 1.0;
                own.blocker = path[at - usize::from(step.store_distance)].instruction as usize;
            }
        }
    }
    all
}

/// The instructions of each code.
pub fn by_code(profile: &Profile) -> BTreeMap<usize, Vec<usize>> {
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    for (index, instruction) in profile.snippets.instructions.iter().enumerate() {
        members.entry(instruction.code).or_default().push(index);
    }
    members
}
