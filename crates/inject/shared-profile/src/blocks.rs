//! The list of basic blocks, and each thread slot's counts for them.
//!
//! A block's counts, its *tallies*, are its executions followed by a [`SiteTally`] for each access
//! site. They have the same offset in every thread slot. A slot gets its tallies in chunks, when it
//! first needs them. So memory use depends on the code that ran and the threads that were alive at
//! once, and not on the length of the run.

use eaves_shared_counts::Word;

use crate::records::{BlockHead, Flow, InstructionRecord, SiteRecord, SiteTally};
use crate::shared_profile::SharedProfile;

/// The size of a chunk of tallies. No block's tallies span two chunks.
pub const CHUNK_WORDS: usize = 8192;
const CHUNKS: usize = 8192;
const MAX_PATH_BYTES: usize = 4096;
/// A block's record starts with the next block, the module, the address, the branch target, the
/// offset of the tallies, and a word of packed fields.
const HEAD_WORDS: usize = 6;

/// A basic block as it is stored in the profile.
pub struct BlockView<'a> {
    pub head: BlockHead,
    /// The offset of the block's tallies in each thread slot.
    pub place: u64,
    instructions: &'a [Word],
    sites: &'a [Word],
}

impl BlockView<'_> {
    pub fn instructions(&self) -> impl ExactSizeIterator<Item = InstructionRecord> {
        let pairs = self.instructions.as_chunks().0.iter();
        pairs.map(|pair: &[Word; 2]| InstructionRecord::unpack(pair.each_ref().map(Word::get)))
    }

    pub fn sites(&self) -> impl ExactSizeIterator<Item = SiteRecord> {
        self.sites.iter().map(|word| SiteRecord::unpack(word.get()))
    }
}

impl<'a> SharedProfile<'a> {
    /// Stores the path of an executable or library, and returns the module's id.
    pub fn add_module(&self, path: &[u8]) -> Option<u64> {
        let path = &path[..path.len().min(MAX_PATH_BYTES)];
        let (offset, words) = self.allocate(1 + path.len().div_ceil(8))?;
        words[0].set(path.len() as u64);
        eaves_shared_counts::store_text(&words[1..], path);
        Some(offset)
    }

    pub fn module_path(&self, module: u64) -> Option<impl Iterator<Item = u8> + use<'a>> {
        let bytes =
            Some(self.span(module, 1)?[0].get() as usize).filter(|&n| n <= MAX_PATH_BYTES)?;
        Some(eaves_shared_counts::text_of(self.span(module + 1, bytes.div_ceil(8))?))
    }

    /// Adds a block to the list, and returns the offset of its tallies.
    pub fn add_block(
        &self,
        head: &BlockHead,
        instructions: &[InstructionRecord],
        sites: &[SiteRecord],
    ) -> Option<u64> {
        let place = self.allocate_tallies(1 + sites.len() * SiteTally::WORDS)?;
        let (offset, words) = self.allocate(HEAD_WORDS + 2 * instructions.len() + sites.len())?;
        let packed = instructions.len() as u64
            | (sites.len() as u64) << 16
            | (head.flow as u64) << 32
            | u64::from(head.is_waiting) << 40;
        let values = [0, head.module, head.address, head.target, place, packed]
            .into_iter()
            .chain(instructions.iter().flat_map(InstructionRecord::pack))
            .chain(sites.iter().map(SiteRecord::pack));
        words.iter().zip(values).for_each(|(word, value)| word.set(value));
        let list = &self.header().blocks;
        loop {
            words[0].set(list.acquire());
            if list.replace(words[0].get(), offset) {
                return Some(place);
            }
        }
    }

    /// Reserves tallies that lie within one chunk, and returns their offset.
    fn allocate_tallies(&self, words: usize) -> Option<u64> {
        loop {
            let place = self.header().tally_words.add_shared(words as u64) as usize;
            if words > CHUNK_WORDS || place >= CHUNKS * CHUNK_WORDS {
                self.header().overflowed.set(1);
                return None;
            }
            if place % CHUNK_WORDS + words <= CHUNK_WORDS {
                return Some(place as u64);
            }
        }
    }

    /// Iterates over the blocks, newest first. A corrupted list ends in one `None`.
    pub fn blocks(&self) -> impl Iterator<Item = Option<BlockView<'a>>> + use<'a> {
        let (shared_profile, mut offset) = (*self, self.header().blocks.acquire());
        // Brent's algorithm detects a list that has become a cycle.
        let (mut checkpoint, mut steps) = (0, 0u64);
        core::iter::from_fn(move || {
            let found = (offset != 0)
                .then(|| shared_profile.block_at(offset).filter(|_| offset != checkpoint))?;
            steps += 1;
            if steps.is_power_of_two() {
                checkpoint = offset;
            }
            offset = found.as_ref().map_or(0, |&(next, _)| next);
            Some(found.map(|(_, block)| block))
        })
    }

    fn block_at(&self, offset: u64) -> Option<(u64, BlockView<'a>)> {
        let head: &[Word; HEAD_WORDS] = self.span(offset, HEAD_WORDS)?.try_into().ok()?;
        let [next, module, address, target, place, packed] = head.each_ref().map(Word::get);
        let (instruction_words, sites) =
            (2 * usize::from(packed as u16), usize::from((packed >> 16) as u16));
        let tail = self.span(offset + HEAD_WORDS as u64, instruction_words + sites)?;
        let (instructions, sites) = tail.split_at(instruction_words);
        let flow = *Flow::ALL.get(usize::from((packed >> 32) as u8))?;
        let head = BlockHead { module, address, flow, target, is_waiting: packed >> 40 != 0 };
        Some((next, BlockView { head, place, instructions, sites }))
    }

    /// Returns the thread slots that have tallies.
    pub fn used_thread_slots(&self) -> impl Iterator<Item = usize> + use<'a> {
        let directories = self.header().directories.iter().enumerate();
        directories
            .filter(|(_, directory)| directory.get() != 0)
            .map(|(thread_slot, _)| thread_slot)
    }

    /// Returns the chunk that holds the tallies at offset `place`, or `None` if the slot's threads
    /// never ran a block of that chunk.
    #[inline]
    pub fn chunk(&self, thread_slot: usize, place: u64) -> Option<&'a [Word]> {
        let nonzero = |word: &Word| Some(word.get()).filter(|&offset| offset != 0);
        let directory = self.span(nonzero(self.header().directories.get(thread_slot)?)?, CHUNKS)?;
        self.span(nonzero(directory.get(place as usize / CHUNK_WORDS)?)?, CHUNK_WORDS)
    }

    /// Allocates a chunk that [`Self::chunk`] did not find. Only the slot's own thread may call
    /// this.
    #[cold]
    pub fn add_chunk(&self, thread_slot: usize, place: u64) -> Option<&'a [Word]> {
        let directory = &self.header().directories[thread_slot];
        if directory.get() == 0 {
            let (offset, _) = self.allocate(CHUNKS)?;
            directory.set(offset);
        }
        let entry = self.span(directory.get(), CHUNKS)?.get(place as usize / CHUNK_WORDS)?;
        let (offset, chunk) = self.allocate(CHUNK_WORDS)?;
        entry.publish(offset);
        Some(chunk)
    }
}
