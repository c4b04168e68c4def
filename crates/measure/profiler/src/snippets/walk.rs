//! Follows the path of a burst through its blocks, and notes what happens to each instruction.

use std::ops::Range;

use eaves_profile::snippets::{Execution, Snippets, Step};
use eaves_shared_profile::{Flow, SiteTally};
use eaves_window::{ActiveBlock, Burst, Traced};
use rustc_hash::FxHashMap;

use super::decode;
use super::denormals::VectorContents;
use super::predictor::Predictor;
use super::sharing::LineUses;
use super::site::{LINE_BYTES, MissCorrection, RecentLines, Site};
use super::stores::StoreBuffer;
use crate::blocks::Seen;

/// A snippet is the end of a burst. What comes before it warms the branch predictor up.
const SNIPPET_STEPS: usize = 12_000;
/// The contents of the registers are followed for this many words of the path before a stop.
const WORDS_BEFORE_STOP: usize = 200;

struct Block<'a> {
    active: &'a ActiveBlock,
    /// Its indices in the snippets' instructions.
    instructions: Range<usize>,
    sites: Vec<Site>,
    is_predicted: bool,
    /// Its module, and the distance from an address there to the same one in memory.
    module: Option<(usize, u64)>,
}

pub struct Walk<'a> {
    pub snippets: Snippets,
    processes: &'a [Traced],
    seen: &'a Seen<'a>,
    corrections: &'a [MissCorrection],
    blocks: Vec<Block<'a>>,
    /// The index of each block, by the offset of its tallies.
    indices: FxHashMap<u64, usize>,
    predictor: Predictor,
    random: fastrand::Rng,
}

impl<'a> Walk<'a> {
    pub fn new(
        processes: &'a [Traced],
        seen: &'a Seen<'a>,
        corrections: &'a [MissCorrection],
    ) -> Self {
        let (snippets, blocks, indices, predictor) = Default::default();
        Self {
            snippets,
            processes,
            seen,
            corrections,
            blocks,
            indices,
            predictor,
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn module_of(&self, instruction: usize) -> Option<(usize, u64)> {
        self.blocks[self.blocks.partition_point(|it| it.instructions.end <= instruction)].module
    }

    /// Returns the index of a block, and decodes it if it is new.
    fn block(&mut self, place: u64) -> Option<usize> {
        if let Some(&known) = self.indices.get(&place) {
            return Some(known);
        }
        let active = self.processes.iter().find_map(|it| it.activity.blocks.get(&place))?;
        let ((block, members), words) =
            (self.seen.blocks.get(&place)?, self.seen.tallies.get(&place)?);
        let mut decoded = decode::block(&active.code.bytes, block.view.instructions());
        (decoded.len() == members.len()).then_some(())?;
        for (instruction, member) in decoded.iter_mut().zip(members) {
            (instruction.code, instruction.address) = (member.code, member.address);
        }
        let records = Vec::from_iter(block.view.sites());
        for operand in &active.code.operands {
            decoded[operand.instruction].follows_access =
                usize::from(records[operand.site].instruction) != operand.instruction;
        }
        let sites = records.iter().zip(SiteTally::over(&words[1..])).map(|(site, tally)| {
            let code = members[usize::from(site.instruction)].code;
            Site::new(tally, words[0].get() as f64, self.corrections[code])
        });
        let first = self.snippets.instructions.len();
        self.blocks.push(Block {
            active,
            instructions: first..first + decoded.len(),
            sites: sites.collect(),
            is_predicted: matches!(block.view.head.flow, Flow::Branch | Flow::IndirectJump)
                || decoded.last()?.execution == Execution::Call,
            module: block
                .module
                .map(|it| (it, active.range.start.wrapping_sub(members[0].address))),
        });
        self.snippets.instructions.append(&mut decoded);
        self.indices.insert(place, self.blocks.len() - 1);
        Some(self.blocks.len() - 1)
    }

    /// Lists a path's blocks, each with the position of its addresses. Returns `None` if the program has overwritten it.
    fn split(&mut self, path: &[u64]) -> Option<Vec<(usize, usize)>> {
        let (mut blocks, mut position) = (Vec::new(), 0);
        while let Some(&place) = path.get(position) {
            let block = self.block(place)?;
            blocks.push((block, position + 1));
            position += 1 + self.blocks[block].sites.len();
        }
        (position == path.len()).then_some(blocks)
    }

    /// Adds a burst's snippet. It returns what the thread did to each line, which is empty unless that is wanted.
    pub fn burst(&mut self, burst: &Burst, wants_lines: bool) -> Option<LineUses> {
        let path = self.split(&burst.path)?;
        self.inspect_stops(burst, &path);
        let length: usize =
            path.iter().map(|&(block, _)| self.blocks[block].instructions.len()).sum();
        let (mut steps, mut stores, mut uses) =
            (Vec::new(), StoreBuffer::default(), LineUses::new(burst.tid, burst.running.clone()));
        let (mut events, mut recent) = (Vec::new(), RecentLines::default());
        for pair in path.windows(2) {
            let ((index, position), (next, _)) = (pair[0], pair[1]);
            let is_taken =
                self.blocks[next].active.range.start != self.blocks[index].active.range.end;
            let Block { active, instructions, sites, is_predicted, .. } = &mut self.blocks[index];
            let (addresses, first) = (&burst.path[position..], steps.len());
            let is_kept = uses.clock + SNIPPET_STEPS >= length;
            events.clear();
            events.extend(sites.iter_mut().zip(addresses).map(|(site, &address)| {
                site.access(
                    address,
                    &mut recent,
                    || is_in(&burst.small_pages, address),
                    &mut self.random,
                )
            }));
            if is_kept {
                steps.extend(
                    instructions
                        .clone()
                        .map(|it| Step { instruction: it as u32, ..Step::default() }),
                );
            }
            for operand in active.code.operands.iter().filter(|_| is_kept || wants_lines) {
                let start = addresses[operand.site].wrapping_add(operand.offset);
                let (bytes, at) =
                    (start..start.saturating_add(operand.bytes), first + operand.instruction);
                if wants_lines {
                    uses.add(&bytes, instructions.start + operand.instruction, operand.stores);
                }
                let Some(step) = steps.get_mut(at) else { continue };
                let is_split = start % LINE_BYTES + operand.bytes > LINE_BYTES;
                *step = Step { instruction: step.instruction, is_split, ..events[operand.site] };
                if let Some((store, is_blocked)) =
                    operand.loads.then(|| stores.load(&bytes)).flatten()
                {
                    (step.store_distance, step.is_blocked) =
                        ((at - store) as u16, is_blocked && at != store);
                }
                if operand.stores {
                    stores.store(bytes, at);
                }
            }
            let is_conditional =
                self.snippets.instructions[instructions.end - 1].execution == Execution::Branch;
            let outcome = if is_conditional { is_taken } else { next.count_ones() % 2 == 0 };
            let is_mispredicted =
                *is_predicted && self.predictor.mispredicts(index as u64, next as u32, outcome);
            if let Some(last) = steps.last_mut() {
                (last.is_taken, last.is_mispredicted) = (is_taken, is_mispredicted);
            }
            uses.clock += instructions.len();
        }
        self.snippets.paths.push(steps);
        Some(uses)
    }

    fn inspect_stops(&mut self, burst: &Burst, path: &[(usize, usize)]) {
        for stop in &burst.stops {
            let until = |end: usize| path.partition_point(|&(_, position)| position <= end);
            let recent =
                &path[until(stop.position.saturating_sub(WORDS_BEFORE_STOP))..until(stop.position)];
            let indices =
                || recent.iter().flat_map(|&(block, _)| self.blocks[block].instructions.clone());
            let (mut contents, all) = (VectorContents::default(), &mut self.snippets.instructions);
            indices().for_each(|index| contents.follow(index, &all[index]));
            let found = contents.find_denormal(&stop.vectors);
            if let Some(index) = found.or(indices().next_back()) {
                all[index].inspections += 1;
                all[index].denormals += u32::from(found.is_some());
            }
        }
    }
}

fn is_in(sorted: &[Range<u64>], address: u64) -> bool {
    sorted
        .get(sorted.partition_point(|it| it.end <= address))
        .is_some_and(|it| it.contains(&address))
}
