//! Groups the traced instructions into loops, and counts how often each loop was entered.

use std::collections::{BTreeMap, BTreeSet};

use eaves_binary::loops;
use eaves_profile::{Code, CodeKind, Entry};
use eaves_shared_profile::Flow;

use crate::code_map::{CodeMap, GENERATED_MODULE, Instruction, WAITING};
use crate::flow;

/// An out-of-order core overlaps a dependency chain of fewer instructions with the next one.
const MIN_CHAIN_LENGTH: f64 = 64.0;

/// The control flow between one function's traced instructions.
pub struct Graph {
    module: usize,
    function: usize,
    nodes: Vec<u64>,
    edges: Vec<(usize, usize)>,
}

/// Assigns each of a module's instructions to its innermost loop, or to the rest of its function.
pub fn find(map: &mut CodeMap, module: usize) -> Vec<Graph> {
    let mut instructions = std::mem::take(&mut map.binaries.files[module].instructions);
    let mut by_function: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
    for (&address, _) in instructions.iter().filter(|(_, it)| it.code != WAITING) {
        by_function.entry(map.function_at(module, address)).or_default().push(address);
    }
    let mut graphs = Vec::new();
    for (function, nodes) in by_function {
        map.functions[function].was_instrumented = true;
        let edges = edges(&nodes, &instructions, module != GENERATED_MODULE);
        let (nest, first_loop) = (loops::find(nodes.len(), &edges), map.code.len());
        for found in &nest.loops {
            let depth =
                std::iter::successors(found.parent, |&outer| nest.loops[outer].parent).count();
            let code = Code {
                function: Some(function),
                address: nodes[found.header],
                parent: found.parent.map(|outer| first_loop + outer),
                ..Code::new(CodeKind::Loop { depth, iterations: 0.0 })
            };
            map.add_code(code, Some(nodes[found.latch]));
        }
        for (&address, innermost) in nodes.iter().zip(nest.innermost) {
            let code =
                innermost.map_or_else(|| map.outside_loops(function), |index| first_loop + index);
            map.binaries.addresses[code].executed.push(address);
            instructions.entry(address).and_modify(|instruction| instruction.code = code);
        }
        graphs.push(Graph { module, function, nodes, edges });
    }
    map.binaries.files[module].instructions = instructions;
    graphs
}

/// The control-flow edges between one function's instructions. If its bounds are known, an
/// indirect jump is assumed to reach every instruction that nothing else leads to.
fn edges(
    nodes: &[u64],
    instructions: &BTreeMap<u64, Instruction>,
    has_bounds: bool,
) -> Vec<(usize, usize)> {
    let (mut edges, mut indirect) = (Vec::new(), Vec::new());
    for (from, address) in nodes.iter().enumerate() {
        let Instruction { bytes, flow, target, .. } = instructions[address];
        let next =
            matches!(flow, Flow::Next | Flow::Branch).then(|| address.wrapping_add(bytes.into()));
        let jump = matches!(flow, Flow::Branch | Flow::Jump).then_some(target);
        let successors = next.into_iter().chain(jump);
        edges.extend(successors.filter_map(|to| Some((from, nodes.binary_search(&to).ok()?))));
        indirect.extend((flow == Flow::IndirectJump).then_some(from));
    }
    if let Some(&hub) = indirect.first().filter(|_| has_bounds) {
        let reached: BTreeSet<usize> = edges.iter().map(|&(_, to)| to).collect();
        // Routing all indirect jumps through one keeps an interpreter's edges linear in its size.
        edges.extend(indirect[1..].iter().map(|&from| (from, hub)));
        edges.extend((1..nodes.len()).filter(|node| !reached.contains(node)).map(|to| (hub, to)));
    }
    edges
}

impl Graph {
    /// Gives the loops their iterations and entries, and the function its calls. The instructions must
    /// have their counts.
    pub fn count_entries(&self, map: &mut CodeMap) {
        let instructions = &map.binaries.files[self.module].instructions;
        let executions: Vec<f64> =
            self.nodes.iter().map(|it| instructions[it].executions).collect();
        let around = |node: usize| {
            let innermost = Some(instructions[&self.nodes[node]].code)
                .filter(|&it| map.code[it].kind.is_loop());
            std::iter::successors(innermost, |&inner| map.code[inner].parent)
        };
        // Each loop has its instructions and its entries.
        let mut loops: BTreeMap<usize, (f64, f64)> = BTreeMap::new();
        for (node, count) in executions.iter().enumerate() {
            around(node).for_each(|code| loops.entry(code).or_default().0 += count);
        }
        for (&(from, to), count) in
            self.edges.iter().zip(flow::edge_counts(&executions, &self.edges))
        {
            // An edge that the flow does not decide is mostly a guard, which seldom skips its loop.
            let count = count.unwrap_or(executions[from].min(executions[to]));
            for code in around(to).take_while(|&code| around(from).all(|outer| outer != code)) {
                loops.entry(code).or_default().1 += count;
            }
        }
        let calls = instructions.get(&map.functions[self.function].address).map(|it| it.executions);
        for (index, (inside, seen)) in loops {
            let code = &mut map.code[index];
            let header = instructions[&code.address].executions;
            code.entry = (seen > 0.0).then(|| Entry {
                seen,
                trips: header / seen,
                instructions: inside / seen,
            });
            if let CodeKind::Loop { iterations, .. } = &mut code.kind {
                *iterations = header;
            }
            if code.counts.chained_instructions < MIN_CHAIN_LENGTH * seen {
                code.counts.chained_instructions = 0.0;
            }
        }
        let all: f64 = executions.iter().sum();
        map.functions[self.function].instructions_per_call =
            calls.filter(|&it| it > 0.0).map(|it| all / it);
    }
}
