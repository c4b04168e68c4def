//! Finds the loop-carried dependency chains: the cycles in the flow of data that the snippets show.

use eaves_profile::snippets::{Execution, Registers, Snippets, register_numbers};
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

/// A dependency that fewer of an instruction's executions have does not make a chain.
const MIN_SHARE: f64 = 0.4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Recurrence {
    /// The index of its first instruction of arithmetic, which identifies it.
    pub first: usize,
    /// Whether it passes through a store and a load at addresses that move, and so through an array.
    pub is_through_array: bool,
}

/// Returns the chain of each instruction. Counters and pointers that only advance are in none.
pub fn find(Snippets { instructions, paths, .. }: &Snippets) -> Vec<Option<Recurrence>> {
    let (mut executions, mut moving) =
        (vec![0.0; instructions.len()], vec![0.0; instructions.len()]);
    let mut edges: FxHashMap<(u32, u32), f64> = FxHashMap::default();
    for path in paths {
        let mut writers = [None; Registers::BITS as usize];
        for (at, step) in path.iter().enumerate() {
            let instruction = &instructions[step.instruction as usize];
            let store = (step.store_distance != 0)
                .then(|| path[at - usize::from(step.store_distance)].instruction);
            for source in
                register_numbers(instruction.reads).filter_map(|it| writers[it]).chain(store)
            {
                *edges.entry((source, step.instruction)).or_default() += 1.0;
            }
            register_numbers(instruction.writes)
                .for_each(|it| writers[it] = Some(step.instruction));
            executions[step.instruction as usize] += 1.0;
            moving[step.instruction as usize] += f64::from(store.is_some() && step.moves);
        }
    }
    edges.retain(|&(_, user), count| *count >= MIN_SHARE * executions[user as usize]);
    let mut recurrences = vec![None; instructions.len()];
    for component in
        petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges.keys().copied()))
    {
        let members = || component.iter().map(|node| node.index());
        let own = component[0].index() as u32;
        let is_slow = |&index: &usize| {
            matches!(
                instructions[index].execution,
                Execution::Arithmetic(..) | Execution::IntegerMultiply | Execution::IntegerDivide
            )
        };
        if let Some(first) = members().filter(is_slow).min()
            && (component.len() > 1 || edges.contains_key(&(own, own)))
        {
            let is_through_array = members().any(|it| moving[it] >= MIN_SHARE * executions[it]);
            members().for_each(|it| recurrences[it] = Some(Recurrence { first, is_through_array }));
        }
    }
    recurrences
}
