//! The loops of a flow graph, and how they nest. A loop is a strongly connected part. Its inner
//! loops are what stays connected without the edges back to its entries, so a loop with several
//! entries is still one.

use petgraph::graph::{DiGraph, NodeIndex};

/// Loops that nest deeper count as part of the one at this depth.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loop {
    /// Its first entry.
    pub head: usize,
    /// A node that goes back to an entry.
    pub latch: usize,
    /// An index in [`Nest::loops`].
    pub parent: Option<usize>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Nest {
    /// Each after its parent.
    pub loops: Vec<Loop>,
    /// By node, the innermost loop that has it.
    pub innermost: Vec<Option<usize>>,
}

/// Nodes count from 0, in the order of their addresses.
pub fn find(nodes: usize, edges: &[(usize, usize)]) -> Nest {
    let mut nest = Nest { loops: Vec::new(), innermost: vec![None; nodes] };
    // Without an edge that goes back there is no loop.
    if edges.iter().any(|(from, to)| to <= from) {
        nest.add_inner(None, 0, &(0..nodes).collect::<Vec<_>>(), edges, edges);
    }
    nest
}

impl Nest {
    /// `members` is sorted. `edges` lie among them, and `all` also has those that were taken out.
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
        for part in petgraph::algo::kosaraju_scc(&graph) {
            if part.len() == 1 && !graph.contains_edge(part[0], part[0]) {
                continue;
            }
            let mut part: Vec<usize> = part.iter().map(|node| members[node.index()]).collect();
            part.sort_unstable();
            let has = |node: &usize| part.binary_search(node).is_ok();
            let mut entries: Vec<usize> =
                all.iter().filter(|(from, to)| !has(from) && has(to)).map(|&(_, to)| to).collect();
            entries.sort_unstable();
            if entries.is_empty() {
                entries.push(part[0]);
            }
            let own = edges.iter().filter(|(from, to)| has(from) && has(to));
            let (back, rest): (Vec<_>, Vec<_>) =
                own.partition(|(_, to)| entries.binary_search(to).is_ok());
            let latch =
                back.iter().map(|&(from, _): &(usize, usize)| from).max().unwrap_or(part[0]);
            let index = self.loops.len();
            self.loops.push(Loop { head: entries[0], latch, parent });
            part.iter().for_each(|&node| self.innermost[node] = Some(index));
            if depth + 1 < MAX_DEPTH {
                let touching: Vec<_> = all.iter().copied().filter(|(_, to)| has(to)).collect();
                self.add_inner(Some(index), depth + 1, &part, &rest, &touching);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A straight line of nodes with these further edges. Gives each node's loops by their heads.
    fn heads(nodes: usize, jumps: &[(usize, usize)]) -> Vec<Vec<usize>> {
        let edges: Vec<_> =
            (1..nodes).map(|node| (node - 1, node)).chain(jumps.iter().copied()).collect();
        let nest = find(nodes, &edges);
        let outwards =
            |first| std::iter::successors(first, |&index: &usize| nest.loops[index].parent);
        nest.innermost
            .iter()
            .map(|&it| outwards(it).map(|index| nest.loops[index].head).collect())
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
