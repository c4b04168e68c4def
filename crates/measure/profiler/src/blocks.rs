//! Reads the engine's basic blocks, and sums the counts of their instructions and of their code.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use eaves_binary::generated::GeneratedFunction;
use eaves_profile::Counts;
use eaves_shared_counts::Word;
use eaves_shared_profile::{BlockView, CHUNK_WORDS, Flow, SharedProfile, SiteTally};
use eaves_window::Traced;

use crate::code_map::{Binary, CodeMap, GENERATED, GENERATED_MODULE, Instruction, WAITING};
use crate::counts;
use crate::estimate::Observations;
use crate::loops::{self, Graph};

/// A larger count would be days of work for one thread in one block, so it shows that the program
/// overwrote the shared profile with a pointer or a floating-point number.
const MAX_EXECUTIONS: u64 = 1 << 46;
/// The same limit for the counts of a memory access.
const MAX_SITE_COUNT: u64 = 1 << 54;

/// A basic block, and the module that it is in.
pub struct Block<'a> {
    pub view: BlockView<'a>,
    /// Generated code has none if it was sampled in another run, where its addresses differ.
    pub module: Option<usize>,
    /// The address of the module's first page, which the block's addresses are relative to.
    base: u64,
}

/// An instruction of a block, and the index of the code that it belongs to.
pub struct Member {
    pub address: u64,
    pub code: usize,
}

/// What windows have seen. Blocks are listed by the offsets of their tallies.
#[derive(Default)]
pub struct Seen<'a> {
    pub observations: Observations,
    pub blocks: HashMap<u64, (Block<'a>, Vec<Member>)>,
    /// The tallies of each block, summed over all windows.
    pub tallies: HashMap<u64, Vec<Word>>,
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

    /// Adds what it did to each of its instructions.
    fn add_to_instructions(
        &self,
        map: &mut CodeMap,
        members: &[Member],
        words: &[Word],
    ) -> Option<()> {
        let Some(module) = self.module else { return Some(()) };
        let instructions = &mut map.binaries.files[module].instructions;
        let add = |member: &Member, change: &dyn Fn(&mut Counts)| {
            let mut counts = Counts::default();
            change(&mut counts);
            instructions.entry(member.address).and_modify(|instruction| {
                instruction.executions += counts.instructions;
                instruction.flops += counts.mix.flops();
                instruction.l1_misses += counts.l1_misses();
            });
        };
        add_counts(add, &self.view, members, None, words)
    }
}

/// Reads the blocks, and finds their loops. Returns `None` if the shared profile is damaged.
fn read_code<'a>(
    shared: SharedProfile<'a>,
    generated: Option<usize>,
    map: &mut CodeMap,
) -> Option<(Vec<Block<'a>>, Vec<Graph>)> {
    let blocks = read_blocks(shared, generated, map)?;
    Some((
        blocks,
        (0..map.binaries.files.len()).flat_map(|module| loops::find(map, module)).collect(),
    ))
}

/// Reads the code of an instrumented run, with its counts. Returns `None` if the profile is damaged.
pub fn read(shared: SharedProfile<'_>) -> Option<CodeMap> {
    let mut map = CodeMap::new(&[]);
    let (blocks, graphs) = read_code(shared, None, &mut map)?;
    let slots: Vec<usize> = shared.used_thread_slots().collect();
    for block in &blocks {
        let members = block.members(&map)?;
        for &slot in &slots {
            let Some(chunk) = shared.chunk(slot, block.view.place) else { continue };
            let words = &chunk[block.view.place as usize % CHUNK_WORDS..];
            let add = |member: &Member, change: &dyn Fn(&mut Counts)| {
                change(&mut map.code[member.code].counts)
            };
            add_counts(add, &block.view, &members, Some(slot), words)?;
            block.add_to_instructions(&mut map, &members, words)?;
        }
    }
    graphs.iter().for_each(|graph| graph.count_entries(&mut map));
    Some(map)
}

/// Reads the code that windows have seen, with the sum of their counts.
pub fn read_windows<'a>(
    shared: SharedProfile<'a>,
    processes: &[Traced],
    generated: &[GeneratedFunction],
) -> Option<(CodeMap, Seen<'a>)> {
    let mut map = CodeMap::new(generated);
    let (blocks, graphs) = read_code(shared, Some(GENERATED_MODULE), &mut map)?;
    let (mut observed, mut sums) = (Observations::new(), HashMap::<u64, Vec<Word>>::new());
    let blocks: HashMap<u64, (Block<'_>, Vec<Member>)> = blocks
        .into_iter()
        .map(|block| block.members(&map).map(|members| (block.view.place, (block, members))))
        .collect::<Option<_>>()?;
    for (process, traced) in processes.iter().enumerate() {
        for (circumstances, tallies) in &traced.observations {
            let mut counts: HashMap<usize, Counts> = HashMap::new();
            for (place, words) in tallies {
                let (block, members) = blocks.get(place)?;
                let sum = sums
                    .entry(*place)
                    .or_insert_with(|| words.iter().map(|_| Word::default()).collect());
                sum.iter().zip(words).for_each(|(sum, word)| sum.add(word.get()));
                let add = |member: &Member, change: &dyn Fn(&mut Counts)| {
                    change(counts.entry(member.code).or_default())
                };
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
    for (place, sum) in &sums {
        let (block, members) = blocks.get(place)?;
        block.add_to_instructions(&mut map, members, sum)?;
    }
    graphs.iter().for_each(|graph| graph.count_entries(&mut map));
    Some((map, Seen { observations: observed, blocks, tallies: sums }))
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
        let base = module.map_or(0, |module| map.binaries.files[module].image.elf.start());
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
            executions: 0.0,
            flops: 0.0,
            l1_misses: 0.0,
        };
        // A spin loop's first iteration is part of the block before it, which is counted.
        let known = binary.instructions.entry(address).or_insert(new);
        known.code = if head.is_waiting { WAITING } else { known.code };
    }
}

/// Adds one thread slot's counts for a block. `words` start with the block's executions, which are
/// followed by the counts of its memory accesses. Returns `None` if a count is implausible.
fn add_counts(
    mut add: impl FnMut(&Member, &dyn Fn(&mut Counts)),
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
        add(members.get(instruction)?, &|counts| counts::add_site(counts, &site, tally));
        units[instruction] = units[instruction].max(tally.units.get() as f64);
    }
    for ((record, member), units) in block.instructions().zip(members).zip(units) {
        add(member, &|counts| counts::add_instruction(counts, &record, slot, executions, units));
    }
    Some(())
}
