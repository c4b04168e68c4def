//! Finds the loops of a control-flow graph, and how they nest.
//!
//! A loop is a strongly connected component. Its inner loops are the components that remain once the
//! back edges to its entries are removed, so an irreducible loop with several entries is still one.

use petgraph::graph::{DiGraph, NodeIndex};

/// Loops that nest deeper count as part of the one at this depth.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loop {
    /// The header: its entry with the lowest address.
    pub header: usize,
    /// The source of a back edge to an entry.
    pub latch: usize,
    /// The enclosing loop's index in [`Nest::loops`].
    pub parent: Option<usize>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Nest {
    /// The loops, each after its parent.
    pub loops: Vec<Loop>,
    /// The innermost loop that contains each node.
    pub innermost: Vec<Option<usize>>,
}

/// Nodes are numbered from 0, in address order. Each edge is a pair `(from, to)`.
pub fn find(nodes: usize, edges: &[(usize, usize)]) -> Nest {
    let mut nest = Nest { loops: Vec::new(), innermost: vec![None; nodes] };
    // Without a backward edge there is no loop.
    if edges.iter().any(|(from, to)| to <= from) {
        nest.add_inner(None, 0, &(0..nodes).collect::<Vec<_>>(), edges, edges);
    }
    nest
}

impl Nest {
    /// Adds the loops among the sorted nodes `members`. `edges` connect those nodes, and `all` also has
    /// the edges that enter them from outside and the back edges that were removed.
    fn add_inner(
        &mut self,
        parent: Option<usize>,
        depth: usize,
        members: &[usize],
        edges: &[(usize, usize)],
        all: &[(usize, usize)],
    ) {
        let local =
            |node: usize| NodeIndex::new(members.binary_search(&node).expect("it is a member"));
        let mut graph = DiGraph::<(), ()>::new();
        members.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges.iter().map(|&(from, to)| (local(from), local(to))));
        for component in petgraph::algo::kosaraju_scc(&graph) {
            if component.len() == 1 && !graph.contains_edge(component[0], component[0]) {
                continue;
            }
            let mut component: Vec<usize> =
                component.iter().map(|node| members[node.index()]).collect();
            component.sort_unstable();
            let has = |node: &usize| component.binary_search(node).is_ok();
            let mut entries: Vec<usize> =
                all.iter().filter(|(from, to)| !has(from) && has(to)).map(|&(_, to)| to).collect();
            entries.sort_unstable();
            if entries.is_empty() {
                entries.push(component[0]);
            }
            let own = edges.iter().filter(|(from, to)| has(from) && has(to));
            let (back, rest): (Vec<_>, Vec<_>) =
                own.partition(|(_, to)| entries.binary_search(to).is_ok());
            let latch =
                back.iter().map(|&(from, _): &(usize, usize)| from).max().unwrap_or(component[0]);
            let index = self.loops.len();
            self.loops.push(Loop { header: entries[0], latch, parent });
            component.iter().for_each(|&node| self.innermost[node] = Some(index));
            if depth + 1 < MAX_DEPTH {
                let touching: Vec<_> = all.iter().copied().filter(|(_, to)| has(to)).collect();
                self.add_inner(Some(index), depth + 1, &component, &rest, &touching);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists the headers of each node's loops, in a straight line of nodes with these further edges.
    fn heads(nodes: usize, jumps: &[(usize, usize)]) -> Vec<Vec<usize>> {
        let edges: Vec<_> =
            (1..nodes).map(|node| (node - 1, node)).chain(jumps.iter().copied()).collect();
        let nest = find(nodes, &edges);
        let outwards =
            |first| std::iter::successors(first, |&index: &usize| nest.loops[index].parent);
        nest.innermost
            .iter()
            .map(|&it| outwards(it).map(|index| nest.loops[index].header).collect())
            .collect()
    }

    #[test]
    fn loops_nest_and_follow_each_other() {
        assert_eq!(
            heads(7, &[(3, 2), (4, 4), (5, 1)]),
            [vec![], vec![1], vec![2, 1], vec![2, 1], vec![4, 1], vec![1], vec![]]
        );
    }

    #[test]
    fn a_loop_with_two_entries_is_one_and_a_jump_back_alone_is_none() {
        assert_eq!(heads(5, &[(0, 2), (3, 1)]), [vec![], vec![1], vec![1], vec![1], vec![]]);
        assert_eq!(find(3, &[(0, 2), (2, 1)]).loops, []);
    }
}
