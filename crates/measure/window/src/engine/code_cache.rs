//! The translated code of one process. It stays from one window to the next.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use eaves_cache::AccessType;
use eaves_instrument::remote::{self, Descriptors, SEARCH_BYTES};
use eaves_shared_profile::SharedProfile;
use eaves_tracee::assembler::{Assembled, Assembler, JUMP_OPCODE};
use eaves_tracee::memory::{Mapping, Memory, mapping_at};
use iced_x86::Instruction;

use super::decode::{self, Step};
use super::modules::{Modules, Origin};
use super::stubs::Stubs;
use super::translate::{Recovery, Source, Translator};
use crate::activity::{BlockCode, Operand};

/// This is only address space. It holds about 100,000 blocks.
pub const CACHE_BYTES: u64 = 48 << 20;
/// A miss stops the thread, so it also translates up to this many blocks that may follow.
const BLOCKS_PER_MISS: usize = 8;

/// What translation needs beyond one process.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub shared_profile: SharedProfile<'a>,
    pub modules: &'a Modules,
    pub line_bytes: u32,
}

/// A block that has tallies. A block whose code has changed is there once for each version.
pub struct Block {
    pub range: Range<u64>,
    pub instructions: usize,
    /// The offset of its tallies.
    pub place: u64,
    pub sites: usize,
    pub is_waiting: bool,
    pub steps: Vec<Step>,
    pub code: Arc<BlockCode>,
}

/// An entry of the threads' tables.
#[derive(Clone, Copy)]
pub struct Entry {
    pub address: u64,
    pub offset: u32,
}

pub struct CodeCache {
    pub stubs: Stubs,
    /// The address of the next translation.
    end: u64,
    pub mappings: Vec<Mapping>,
    pub blocks: Vec<Block>,
    /// The number of sites of each block, by its place.
    pub sites: HashMap<u64, usize>,
    /// The index of the newest block that starts at each address.
    pub by_address: BTreeMap<u64, usize>,
    /// Every entry, oldest first. A thread's table catches up with this list at each miss.
    pub entries: Vec<Entry>,
    /// The newest entry for the low 16 bits of an address.
    newest: HashMap<u16, u64>,
    /// The bytes from which each address was last translated.
    translated: HashMap<u64, Vec<u8>>,
    system_calls: HashMap<u64, u64>,
    recoveries: Vec<Recovery>,
    pub descriptors: Descriptors,
    /// The program's own byte at each address that a probe has changed.
    pub patches: BTreeMap<u64, u8>,
    /// The code of probes, in which a thread cannot be taken over.
    pub detours: Vec<Range<u64>>,
    /// The code of the markers.
    pub markers: Option<Range<u64>>,
}

/// Some code of the program.
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub original: Vec<u8>,
    pub in_memory: Vec<u8>,
}

impl CodeCache {
    /// Writes the stubs into fresh executable memory.
    pub fn new(memory: &Memory, start: u64) -> Option<Self> {
        let mut code = Assembler::new(start);
        let (stubs, end) = (Stubs::emit(&mut code).ok()?, code.here());
        memory.write(start, &code.finish())?;
        Some(Self {
            stubs,
            end,
            mappings: Vec::new(),
            blocks: Vec::new(),
            sites: HashMap::new(),
            by_address: BTreeMap::new(),
            entries: Vec::new(),
            newest: HashMap::new(),
            translated: HashMap::new(),
            system_calls: HashMap::new(),
            recoveries: Vec::new(),
            descriptors: Descriptors::default(),
            patches: BTreeMap::new(),
            detours: Vec::new(),
            markers: None,
        })
    }

    pub fn range(&self) -> Range<u64> {
        self.stubs.miss..self.stubs.miss + CACHE_BYTES
    }

    pub fn is_own_code(&self, address: u64) -> bool {
        self.detours.iter().chain([&self.range()]).any(|code| code.contains(&address))
    }

    pub fn recovery(&self, address: u64) -> Option<Recovery> {
        self.recoveries[..self.recoveries.partition_point(|it| it.start <= address)].last().copied()
    }

    /// The newest blocks that start in a range of addresses.
    pub fn blocks_in(&self, range: Range<u64>) -> impl Iterator<Item = &Block> {
        self.by_address.range(range).map(|(_, &index)| &self.blocks[index])
    }

    /// Reads and decodes the block at an address, unless that is not executable.
    pub fn read(&self, memory: &Memory, address: u64) -> Option<Code> {
        let mapping = mapping_at(&self.mappings, address).filter(|it| it.is_executable)?;
        let in_memory =
            memory.read(address, decode::MAX_BYTES.min((mapping.range.end - address) as usize));
        let mut original = in_memory.clone();
        for (patched, &byte) in self.patches.range(address..address + in_memory.len() as u64) {
            let patched = &mut original[(patched - address) as usize];
            // Another library may have taken the place of the one with the probe.
            *patched = if *patched == JUMP_OPCODE { byte } else { *patched };
        }
        let may_change = mapping.is_writable || !mapping.is_private;
        Some(Code {
            instructions: decode::block(&original, address, may_change),
            original,
            in_memory,
        })
    }

    /// Makes sure that the code at an address has a current translation. Returns `None` if it must run
    /// natively.
    pub fn translate(&mut self, memory: &Memory, context: Context<'_>, address: u64) -> Option<()> {
        if mapping_at(&self.mappings, address).is_none_or(|mapping| !mapping.is_executable) {
            self.mappings = memory.mappings();
        }
        let mut queue = VecDeque::from_iter(self.translate_one(memory, context, address)?);
        let mut left = BLOCKS_PER_MISS;
        while let Some(next) = queue.pop_front().filter(|_| left != 0) {
            if !self.translated.contains_key(&next) {
                queue.extend(self.translate_one(memory, context, next).into_iter().flatten());
                left -= 1;
            }
        }
        Some(())
    }

    /// Returns the addresses that the block leads to.
    fn translate_one(
        &mut self,
        memory: &Memory,
        context: Context<'_>,
        address: u64,
    ) -> Option<Vec<u64>> {
        let Code { instructions, original, in_memory } = self.read(memory, address)?;
        let last = *instructions.last()?;
        let in_memory = &in_memory[..(last.next_ip() - address) as usize];
        if self.translated.get(&address).is_some_and(|known| known == in_memory) {
            return Some(Vec::new());
        }
        let insertions =
            self.trace(memory, context, &instructions, &original[..in_memory.len()])?;
        let source = Source {
            instructions: &instructions,
            original: &original,
            in_memory,
            insertions: &insertions,
        };
        let older = self.newest.get(&(address as u16)).copied().unwrap_or(self.stubs.miss);
        let mut entry = 0;
        self.append(memory, |translator| translator.block(&source, older).map(|it| entry = it))?;
        self.newest.insert(address as u16, entry);
        self.entries.push(Entry { address, offset: (entry - self.stubs.miss) as u32 });
        self.translated.insert(address, in_memory.to_vec());
        Some(decode::successors(&last).collect())
    }

    /// Adds a block to the profile, and returns its tracing code.
    fn trace(
        &mut self,
        memory: &Memory,
        context: Context<'_>,
        instructions: &[Instruction],
        bytes: &[u8],
    ) -> Option<Vec<remote::Insertion>> {
        let range = instructions[0].ip()..instructions.last()?.next_ip();
        let mapping = mapping_at(&self.mappings, range.start)?;
        let file = match context.modules.origin(context.shared_profile, &self.mappings, mapping) {
            Origin::File(file) => Some(file),
            Origin::Generated => None,
            Origin::Immovable => return None,
            Origin::Markers => {
                self.markers = Some(mapping.range.clone());
                return remote::drain_first(range.start).ok();
            }
        };
        let surrounding_code = || {
            let code = memory.read(range.start.wrapping_sub(SEARCH_BYTES as u64), 2 * SEARCH_BYTES);
            code.try_into().unwrap_or([0; _])
        };
        let mut traced = remote::trace(
            context.shared_profile,
            context.line_bytes,
            file,
            instructions,
            surrounding_code,
        )
        .ok()?;
        self.descriptors.adopt(&mut traced);
        let (place, sites, is_waiting) = (traced.place?, traced.sites, traced.is_waiting);
        let steps = instructions.iter().filter_map(Step::of).collect();
        self.by_address.insert(range.start, self.blocks.len());
        self.blocks.push(Block {
            range,
            instructions: instructions.len(),
            place,
            sites,
            is_waiting,
            steps,
            code: BlockCode {
                bytes: bytes.into(),
                operands: traced.operands.iter().map(operand).collect(),
            }
            .into(),
        });
        self.sites.extend(self.blocks.last().map(|it| (it.place, it.sites)));
        Some(traced.insertions)
    }

    /// Returns the entry of code that makes the system call at an address.
    pub fn system_call(&mut self, memory: &Memory, address: u64) -> Option<u64> {
        let mut entry = self.system_calls.get(&address).copied();
        if entry.is_none() {
            self.append(memory, |translator| {
                translator.system_call(address).map(|it| entry = Some(it))
            })?;
            self.system_calls.insert(address, entry?);
        }
        entry
    }

    /// Adds code, and returns its address. Returns `None` if the cache is full.
    fn append(
        &mut self,
        memory: &Memory,
        emit: impl FnOnce(&mut Translator<'_>) -> Assembled,
    ) -> Option<u64> {
        let (start, mut recoveries) = (self.end.next_multiple_of(8), Vec::new());
        let mut code = Assembler::new(start);
        emit(&mut Translator {
            code: &mut code,
            recoveries: &mut recoveries,
            cache: self.stubs.miss,
        })
        .ok()?;
        let end = Some(code.here()).filter(|end| self.range().contains(end))?;
        memory.write(start, &code.finish())?;
        self.end = end;
        self.recoveries.append(&mut recoveries);
        Some(start)
    }
}

fn operand(
    &remote::Operand { instruction, site, offset, bytes, access_type }: &remote::Operand,
) -> Operand {
    Operand {
        instruction: instruction.into(),
        site: site.into(),
        offset: offset.into(),
        bytes: bytes.into(),
        loads: matches!(access_type, AccessType::Load | AccessType::Modify),
        stores: !matches!(access_type, AccessType::Load | AccessType::Flush),
    }
}
