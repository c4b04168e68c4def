//! Follows the preload's table of a process's large heap blocks.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use eaves_binary::Elf;
use eaves_preload::protocol::*;
use eaves_sample::{Registers, Sampler};
use eaves_tracee::memory::{Mapping, Memory};

use crate::storage::{DataUses, Storage};

const WORD_BYTES: usize = size_of::<u64>();
/// The table starts with each slot's address, and then each slot's size and serial number.
const INDEX_BYTES: usize = 3 * BLOCK_SLOTS * WORD_BYTES;

struct Block {
    slot: usize,
    serial: u64,
    address: u64,
    bytes: u64,
    is_live: bool,
    /// The copy of its allocation's stack, until that has been unwound.
    origin: Vec<u8>,
    storage: Option<usize>,
}

#[derive(Default)]
pub struct Heap {
    /// The table's address, once it has been found.
    table: Option<u64>,
    /// The live blocks, and those that were freed during this window.
    blocks: Vec<Block>,
    /// The index of each live block, by its address.
    by_address: BTreeMap<u64, usize>,
}

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    bytes.get(index * WORD_BYTES..)?.first_chunk().copied().map(u64::from_ne_bytes)
}

fn find_table(mappings: &[Mapping]) -> Option<u64> {
    let library = mappings.iter().find(|it| it.name.ends_with(ALLOCATIONS_LIBRARY.as_bytes()))?;
    let symbol = Elf::open(OsStr::from_bytes(&library.name).as_ref()).symbol(BLOCK_TABLE, false)?;
    library.range.start.checked_add(symbol)
}

impl Heap {
    /// Reads which blocks are live now.
    pub fn update(&mut self, memory: &Memory, mappings: &[Mapping]) -> Option<()> {
        self.table = self.table.or_else(|| find_table(mappings));
        let (table, index) = (self.table?, memory.read(self.table?, INDEX_BYTES));
        let entry = |slot: usize| {
            let address = word(&index, slot).filter(|&it| it > BLOCK_CLAIMED)?;
            let [bytes, serial] = [0, 1].map(|it| word(&index, BLOCK_SLOTS + 2 * slot + it));
            Some((address, bytes?, serial?))
        };
        let (blocks, mut is_known) = (&mut self.blocks, [false; BLOCK_SLOTS]);
        self.by_address.retain(|_, &mut known| {
            let Block { slot, serial, address, bytes, is_live, .. } = &mut blocks[known];
            *is_live = entry(*slot) == Some((*address, *bytes, *serial));
            is_known[*slot] |= *is_live;
            *is_live
        });
        for slot in (0..BLOCK_SLOTS).filter(|&it| !is_known[it]) {
            let Some((address, bytes, serial)) = entry(slot) else { continue };
            let offset = INDEX_BYTES + slot * ORIGIN_WORDS * WORD_BYTES;
            let origin = memory.read(table + offset as u64, ORIGIN_WORDS * WORD_BYTES);
            self.by_address.insert(address, blocks.len());
            blocks.push(Block {
                slot,
                serial,
                address,
                bytes,
                is_live: true,
                origin,
                storage: None,
            });
        }
        Some(())
    }

    pub fn block_at(&self, address: u64) -> Option<usize> {
        let (start, &index) = self.by_address.range(..=address).next_back()?;
        (address - start < self.blocks[index].bytes).then_some(index)
    }

    /// Returns each block's storage, and then forgets the freed ones.
    pub fn name(&mut self, pid: u32, sampler: &mut Sampler, uses: &mut DataUses) -> Vec<usize> {
        let (mut storages, mut live_bytes) = (Vec::new(), HashMap::<usize, u64>::new());
        for block in &mut self.blocks {
            let storage = *block.storage.get_or_insert_with(|| {
                let stack = unwind(&std::mem::take(&mut block.origin), pid, sampler);
                uses.index_of(stack.map_or(Storage::Heap, Storage::Allocation))
            });
            let live = live_bytes.entry(storage).or_default();
            *live = live.saturating_add(if block.is_live { block.bytes } else { 0 });
            let extent = &mut uses.storages[storage];
            extent.bytes = extent.bytes.max(block.bytes).max(*live);
            extent.frees += u64::from(!block.is_live);
            storages.push(storage);
        }
        self.blocks.retain(|it| it.is_live);
        self.by_address = self.blocks.iter().map(|it| it.address).zip(0..).collect();
        storages
    }
}

fn unwind(origin: &[u8], pid: u32, sampler: &mut Sampler) -> Option<eaves_sample::Stack> {
    let registers = Registers {
        // This is within the call, whose line may differ from that of the instruction after it.
        pc: word(origin, ORIGIN_RETURN)?.checked_sub(1)?,
        stack: word(origin, ORIGIN_STACK)?,
        frame: word(origin, ORIGIN_FRAME)?,
        link: 0,
    };
    let bytes = (word(origin, ORIGIN_LENGTH)? as usize).checked_mul(WORD_BYTES)?;
    sampler.unwind_copy(pid, registers, origin.get(ORIGIN_COPY * WORD_BYTES..)?.get(..bytes)?)
}
