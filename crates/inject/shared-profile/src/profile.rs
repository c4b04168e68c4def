//! The list of blocks, and each seat's counts for them.
//!
//! A block has the same place in every seat's tallies: its executions, and then its sites. Tallies
//! come in chunks that a seat gets when it first needs them, so memory follows the code that ran
//! and the threads that were alive at once, never the length of the run.

use eaves_shared_counts::Word;

use crate::{BlockHead, Flow, InstructionRecord, SharedProfile, SiteRecord, SiteTally};

pub const CHUNK_WORDS: usize = 8192;
const CHUNKS: usize = 8192;
const MAX_PATH_BYTES: usize = 4096;
/// The next block, the module, the address, the target, the place, and the rest packed.
const HEAD_WORDS: usize = 6;

pub struct BlockView<'a> {
    pub head: BlockHead,
    /// In each seat's tallies.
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

    /// Gives the block's place in the tallies.
    pub fn add_block(
        &self,
        head: &BlockHead,
        instructions: &[InstructionRecord],
        sites: &[SiteRecord],
    ) -> Option<u64> {
        let place = self.new_place(1 + sites.len() * SiteTally::WORDS)?;
        let (offset, words) = self.allocate(HEAD_WORDS + 2 * instructions.len() + sites.len())?;
        let rest = instructions.len() as u64
            | (sites.len() as u64) << 16
            | (head.flow as u64) << 32
            | u64::from(head.is_waiting) << 40;
        let values = [0, head.module, head.address, head.target, place, rest]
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

    /// A place that lies within one chunk.
    fn new_place(&self, words: usize) -> Option<u64> {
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

    /// The newest first. A damaged list ends in one `None`.
    pub fn blocks(&self) -> impl Iterator<Item = Option<BlockView<'a>>> + use<'a> {
        let (shared_profile, mut offset) = (*self, self.header().blocks.acquire());
        // Brent's test for a list that bites its own tail.
        let (mut landmark, mut steps) = (0, 0u64);
        core::iter::from_fn(move || {
            let found = (offset != 0)
                .then(|| shared_profile.block_at(offset).filter(|_| offset != landmark))?;
            steps += 1;
            if steps.is_power_of_two() {
                landmark = offset;
            }
            offset = found.as_ref().map_or(0, |&(next, _)| next);
            Some(found.map(|(_, block)| block))
        })
    }

    fn block_at(&self, offset: u64) -> Option<(u64, BlockView<'a>)> {
        let head: &[Word; HEAD_WORDS] = self.span(offset, HEAD_WORDS)?.try_into().ok()?;
        let [next, module, address, target, place, rest] = head.each_ref().map(Word::get);
        let (instruction_words, sites) =
            (2 * usize::from(rest as u16), usize::from((rest >> 16) as u16));
        let tail = self.span(offset + HEAD_WORDS as u64, instruction_words + sites)?;
        let (instructions, sites) = tail.split_at(instruction_words);
        let flow = *Flow::ALL.get(usize::from((rest >> 32) as u8))?;
        let head = BlockHead { module, address, flow, target, is_waiting: rest >> 40 != 0 };
        Some((next, BlockView { head, place, instructions, sites }))
    }

    /// The seats that have tallies.
    pub fn used_seats(&self) -> impl Iterator<Item = usize> + use<'a> {
        let directories = self.header().directories.iter().enumerate();
        directories.filter(|(_, directory)| directory.get() != 0).map(|(seat, _)| seat)
    }

    /// The chunk that holds a place. `None` if the seat never ran a block of it.
    #[inline]
    pub fn chunk(&self, seat: usize, place: u64) -> Option<&'a [Word]> {
        let nonzero = |word: &Word| Some(word.get()).filter(|&offset| offset != 0);
        let directory = self.span(nonzero(self.header().directories.get(seat)?)?, CHUNKS)?;
        self.span(nonzero(directory.get(place as usize / CHUNK_WORDS)?)?, CHUNK_WORDS)
    }

    /// For the thread on the seat, where [`Self::chunk`] has none.
    #[cold]
    pub fn add_chunk(&self, seat: usize, place: u64) -> Option<&'a [Word]> {
        let directory = &self.header().directories[seat];
        if directory.get() == 0 {
            directory.set(self.allocate(CHUNKS)?.0);
        }
        let entry = self.span(directory.get(), CHUNKS)?.get(place as usize / CHUNK_WORDS)?;
        let (offset, chunk) = self.allocate(CHUNK_WORDS)?;
        entry.publish(offset);
        Some(chunk)
    }
}
