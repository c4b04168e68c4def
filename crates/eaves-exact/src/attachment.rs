//! What a run asks of the engine beyond counting, and the memory that carries it there and back.

use std::hash::{BuildHasher, RandomState};
use std::{fmt, io};

use eaves_launch::SharedMemory;
use eaves_trace::Board;

use crate::Caches;

/// Address space only: a page takes memory once it is touched.
const BOARD_BYTES: usize = 1 << 33;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Where a run simulates, these in place of the host's.
    pub caches: Option<Caches>,
    /// Leave spin loops and the OpenMP runtimes uncounted.
    pub skip_waiting: bool,
    /// Where a run simulates, also count by block of code.
    pub profile: bool,
}

/// Lives as long as the instrumented program, and then holds what that left.
pub struct Attachment {
    memory: SharedMemory,
    token: u64,
    /// What was simulated.
    pub caches: Option<Caches>,
}

impl Attachment {
    /// `None` if the run needs no more than the ledger.
    pub(crate) fn new(settings: &Settings, simulates: bool) -> io::Result<Option<Self>> {
        let caches = settings.caches.clone().filter(|_| simulates);
        if caches.is_none() && !settings.skip_waiting {
            return Ok(None);
        }
        let too_small = || io::Error::other("`ulimit -f` or `ulimit -v` is too low");
        let memory = SharedMemory::new("eaves-board", BOARD_BYTES)?;
        let token = RandomState::new().hash_one(std::process::id());
        let board = Board::create(memory.words(), token).ok_or_else(too_small)?;
        let header = board.header();
        header.skips_waiting.set(settings.skip_waiting.into());
        if let Some(caches) = &caches {
            header.profiles.set(settings.profile.into());
            board.set_hierarchy(&caches.hierarchy, caches.cores).ok_or_else(too_small)?;
            for (level, instances) in caches.instances.iter().enumerate() {
                for (instance, cpus) in instances.iter().enumerate() {
                    cpus.iter().for_each(|cpu| board.set_instance(level, cpu, instance));
                }
            }
        }
        Ok(Some(Self { memory, token, caches }))
    }

    pub(crate) fn address(&self) -> String {
        format!("{:x}:{}", self.token, self.memory.path())
    }

    /// `None` if the program has overwritten it.
    pub fn board(&self) -> Option<Board<'_>> {
        Board::over(self.memory.words()).filter(|board| board.is_intact(self.token))
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("caches", &self.caches).finish_non_exhaustive()
    }
}
