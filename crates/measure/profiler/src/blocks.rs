//! Reads the engine's basic blocks, groups their instructions into loops, and sums their counts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use eaves_binary::loops;
use eaves_profile::{Code, CodeKind, Counts};
use eaves_shared_counts::Word;
use eaves_shared_profile::{BlockView, CHUNK_WORDS, Flow, SharedProfile, SiteTally};
use eaves_window::Traced;

use crate::code_map::{Binary, CodeMap, GENERATED, GENERATED_MODULE, Instruction, WAITING};
use crate::counts;
use crate::estimate::Observations;

/// An out-of-order core overlaps a dependency chain of fewer instructions with the next one.
const MIN_CHAIN_LENGTH: f64 = 64.0;
/// A larger count would be days of work for one thread in one block, so it shows that the program
/// overwrote the shared profile with a pointer or a floating-point number.
const MAX_EXECUTIONS: u64 = 1 << 46;
/// The same limit for the counts of a memory access.
const MAX_SITE_COUNT: u64 = 1 << 54;

/// A basic block, and the module that it is in.
struct Block<'a> {
    view: BlockView<'a>,
    /// Generated code has none if it was sampled in another run, where its addresses differ.
    module: Option<usize>,
    /// The address of the module's first page, which the block's addresses are relative to.
    base: u64,
}

/// An instruction of a block, and the index of the code that it belongs to.
struct Member {
    address: u64,
    code: usize,
}

impl Block<'_> {
    fn addresses(&self) -> impl Iterator<Item = u64> {
        let first = self.view.head.address.wrapping_add(self.base);
        self.view.instructions().scan(first, |next, record| {
            Some(std::mem::replace(next, next.wrapping_add(record.bytes.into())))
        })
    }

    fn members(&self, map: &CodeMap) -> Option<Vec<Member>> {
        let member = |address| {
            let code = match self.module {
                // A process that outlives the program may have changed the block since it was read.
                Some(module) => map.binaries.files[module].instructions.get(&address)?.code,
                None => GENERATED,
            };
            Some(Member { address, code })
        };
        self.addresses().map(member).collect()
    }

    /// Adds its executions to the loops that begin in it, and to its first instruction.
    fn add_executions(&self, map: &mut CodeMap, members: &[Member], words: &[Word]) {
        let executions = words[0].get() as f64;
        for member in members.iter().filter(|_| !self.view.head.is_waiting) {
            let code = &mut map.code[member.code];
            if let CodeKind::Loop { iterations, .. } = &mut code.kind
                && member.address == code.address
            {
                *iterations += executions;
            }
        }
        if let (Some(module), Some(first)) = (self.module, members.first())
            && let Some(first) = map.binaries.files[module].instructions.get_mut(&first.address)
        {
            first.block_executions += executions;
        }
    }
}

/// Reads the blocks, and finds their loops. Returns `None` if the shared profile is damaged.
fn read_code(
    shared: SharedProfile<'_>,
    generated: Option<usize>,
) -> Option<(CodeMap, Vec<Block<'_>>)> {
    let mut map = CodeMap::new();
    let blocks = read_blocks(shared, generated, &mut map)?;
    (0..map.binaries.files.len()).for_each(|module| find_loops(&mut map, module));
    Some((map, blocks))
}

/// Reads the code of an instrumented run, with its counts. Returns `None` if the profile is damaged.
pub fn read(shared: SharedProfile<'_>) -> Option<CodeMap> {
    let (mut map, blocks) = read_code(shared, None)?;
    let slots: Vec<usize> = shared.used_thread_slots().collect();
    for block in &blocks {
        let members = block.members(&map)?;
        for &slot in &slots {
            let Some(chunk) = shared.chunk(slot, block.view.place) else { continue };
            let words = &chunk[block.view.place as usize % CHUNK_WORDS..];
            let add =
                |code: usize, change: &dyn Fn(&mut Counts)| change(&mut map.code[code].counts);
            add_counts(add, &block.view, &members, Some(slot), words)?;
            block.add_executions(&mut map, &members, words);
        }
    }
    drop_short_chains(&mut map);
    Some(map)
}

/// Reads the code that windows have seen, with the sum of their counts. It also returns what they saw of
/// each code.
pub fn read_windows(
    shared: SharedProfile<'_>,
    processes: &[Traced],
) -> Option<(CodeMap, Observations)> {
    let (mut map, blocks) = read_code(shared, Some(GENERATED_MODULE))?;
    let mut observed = Observations::new();
    let blocks: HashMap<u64, (&Block<'_>, Vec<Member>)> = blocks
        .iter()
        .map(|block| Some((block.view.place, (block, block.members(&map)?))))
        .collect::<Option<_>>()?;
    for (process, traced) in processes.iter().enumerate() {
        for (circumstances, tallies) in &traced.observations {
            let mut counts: HashMap<usize, Counts> = HashMap::new();
            for (place, words) in tallies {
                let (block, members) = blocks.get(place)?;
                block.add_executions(&mut map, members, words);
                let add =
                    |code, change: &dyn Fn(&mut Counts)| change(counts.entry(code).or_default());
                add_counts(add, &block.view, members, None, words)?;
            }
            for (code, counts) in counts.into_iter().filter(|&(code, _)| code != WAITING) {
                map.code[code].counts.add(&counts);
                observed
                    .entry((process, code))
                    .or_default()
                    .parts
                    .push((circumstances.clone(), counts));
            }
        }
        for (place, active) in traced.activity.blocks.iter().filter(|(_, it)| !it.is_waiting) {
            for own in blocks.get(place)?.1.chunk_by(|a, b| a.code == b.code) {
                let Some(observed) = observed.get_mut(&(process, own[0].code)) else { continue };
                let instructions = own.len() as f64 * active.executions.total();
                observed.instructions.add_scaled(&active.executions, own.len() as f64);
                if instructions > observed.busiest.1 {
                    observed.busiest = (active.range.start, instructions);
                }
            }
        }
    }
    drop_short_chains(&mut map);
    Some((map, observed))
}

/// Lists the blocks, opens their modules and records their instructions. `generated` is the module for
/// code that is in no file.
fn read_blocks<'a>(
    shared: SharedProfile<'a>,
    generated: Option<usize>,
    map: &mut CodeMap,
) -> Option<Vec<Block<'a>>> {
    let (mut blocks, mut modules) = (Vec::new(), HashMap::new());
    for view in shared.blocks() {
        let view = view?;
        let module = match (view.head.module, modules.get(&view.head.module)) {
            (0, _) => generated,
            (_, Some(&known)) => Some(known),
            (id, None) => {
                let path = OsString::from_vec(shared.module_path(id)?.collect());
                Some(*modules.entry(id).or_insert(map.module(Path::new(&path))))
            }
        };
        let base = module.map_or(0, |module| map.binaries.files[module].image.start());
        let block = Block { view, module, base };
        if let Some(module) = module {
            add_instructions(&mut map.binaries.files[module], &block);
        }
        blocks.push(block);
    }
    Some(blocks)
}

fn add_instructions(binary: &mut Binary, block: &Block<'_>) {
    let (head, count) = (block.view.head, block.view.instructions().len());
    for (index, (address, record)) in block.addresses().zip(block.view.instructions()).enumerate() {
        let new = Instruction {
            bytes: record.bytes,
            flow: if index + 1 == count { head.flow } else { Flow::Next },
            target: head.target.wrapping_add(block.base),
            code: GENERATED,
            block_executions: 0.0,
        };
        // A spin loop's first iteration is part of the block before it, which is counted.
        let known = binary.instructions.entry(address).or_insert(new);
        known.code = if head.is_waiting { WAITING } else { known.code };
    }
}

/// Assigns each of a module's instructions to its innermost loop, or to the rest of its function.
fn find_loops(map: &mut CodeMap, module: usize) {
    let mut instructions = std::mem::take(&mut map.binaries.files[module].instructions);
    let image = &map.binaries.files[module].image;
    let mut by_function: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for (&address, _) in instructions.iter().filter(|(_, it)| it.code != WAITING) {
        by_function.entry(image.function_start(address)).or_default().push(address);
    }
    for (start, nodes) in by_function {
        let function = map.function(module, start);
        map.functions[function].was_instrumented = true;
        let nest =
            loops::find(nodes.len(), &edges(&nodes, &instructions, module != GENERATED_MODULE));
        let first_loop = map.code.len();
        for found in &nest.loops {
            let depth =
                std::iter::successors(found.parent, |&outer| nest.loops[outer].parent).count();
            let code = Code {
                function: Some(function),
                address: nodes[found.header],
                ..Code::new(CodeKind::Loop { depth, iterations: 0.0 })
            };
            map.add_code(code, Some(nodes[found.latch]));
        }
        for (address, innermost) in nodes.into_iter().zip(nest.innermost) {
            let code =
                innermost.map_or_else(|| map.outside_loops(function), |index| first_loop + index);
            map.binaries.addresses[code].executed.push(address);
            instructions.entry(address).and_modify(|instruction| instruction.code = code);
        }
    }
    map.binaries.files[module].instructions = instructions;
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

/// Adds one thread slot's counts for a block. `words` start with the block's executions, which are
/// followed by the counts of its memory accesses. Returns `None` if a count is implausible.
fn add_counts(
    mut add: impl FnMut(usize, &dyn Fn(&mut Counts)),
    block: &BlockView<'_>,
    members: &[Member],
    slot: Option<usize>,
    words: &[Word],
) -> Option<()> {
    let executions = Some(words[0].get()).filter(|&count| count <= MAX_EXECUTIONS)? as f64;
    if executions == 0.0 || block.head.is_waiting {
        return Some(());
    }
    let mut units = vec![0.0f64; members.len()];
    for (site, tally) in block.sites().zip(SiteTally::over(&words[1..])) {
        tally.counts().all(|count| count.get() <= MAX_SITE_COUNT).then_some(())?;
        let instruction = usize::from(site.instruction);
        add(members.get(instruction)?.code, &|counts| counts::add_site(counts, &site, tally));
        units[instruction] = units[instruction].max(tally.units.get() as f64);
    }
    for ((record, member), units) in block.instructions().zip(members).zip(units) {
        add(member.code, &|counts| {
            counts::add_instruction(counts, &record, slot, executions, units)
        });
    }
    Some(())
}

/// Forgets the dependency chains of loops that exit too often for the chain to limit them.
fn drop_short_chains(map: &mut CodeMap) {
    for (code, addresses) in map.code.iter_mut().zip(&map.binaries.addresses) {
        let (Some(latch), Some(function)) = (addresses.latch, code.function) else { continue };
        let instructions = &map.binaries.files[map.functions[function].module].instructions;
        let after = instructions.get(&latch.wrapping_add(instructions[&latch].bytes.into()));
        let exits = after.map_or(0.0, |instruction| instruction.block_executions);
        if code.counts.chained_instructions < MIN_CHAIN_LENGTH * exits {
            code.counts.chained_instructions = 0.0;
        }
    }
}
