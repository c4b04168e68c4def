//! Works out how often each edge of a control-flow graph was taken, from the executions of its nodes.

/// Returns the count of each edge, where the flow into and out of the nodes decides it. A node that no edge
/// leads to, or that has none out of it, is entered or left from outside.
pub fn edge_counts(executions: &[f64], edges: &[(usize, usize)]) -> Vec<Option<f64>> {
    // Each node has one equation for its incoming edges, and one for its outgoing ones.
    let equations_of = |edge: usize| [2 * edges[edge].1, 2 * edges[edge].0 + 1];
    let mut unknown = vec![Vec::new(); 2 * executions.len()];
    (0..edges.len())
        .for_each(|edge| equations_of(edge).into_iter().for_each(|it| unknown[it].push(edge)));
    let mut rest: Vec<f64> = executions.iter().flat_map(|&count| [count; 2]).collect();
    let mut counts = vec![None; edges.len()];
    // The flow into the first node includes the function's calls.
    let mut ready: Vec<usize> = (1..unknown.len()).filter(|&it| unknown[it].len() == 1).collect();
    while let Some(equation) = ready.pop() {
        let [edge] = unknown[equation][..] else { continue };
        let count = rest[equation].max(0.0);
        counts[edge] = Some(count);
        for equation in equations_of(edge) {
            unknown[equation].retain(|&other| other != edge);
            rest[equation] -= count;
            ready.extend((equation != 0 && unknown[equation].len() == 1).then_some(equation));
        }
    }
    counts
}

#[test]
fn a_guard_that_mostly_skips_its_loop_leaves_it_few_entries() {
    // Node 0 skips to node 2 in 90 of 100 calls, and node 1 loops 7 times in the others.
    let counts =
        edge_counts(&[100.0, 70.0, 100.0, 10.0], &[(0, 1), (0, 2), (1, 1), (1, 3), (3, 2)]);
    assert_eq!(counts, [10.0, 90.0, 60.0, 10.0, 10.0].map(Some));
}
