//! Reads the journal, the shared memory in which the preload keeps a record of each thread.
//!
//! The program can write anything into it, so nothing that is read is trusted.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use eaves_launch::SharedMemory;
use eaves_preload::protocol::*;
use eaves_result::audit::Role;
use eaves_topo::{IdSet, Root};

/// The number of records under an audit.
const CAPACITY: usize = 1 << 16;
/// The number of records without an audit. It is small because the whole journal counts against
/// `ulimit -l` in a program that calls `mlockall`.
const SMALL_CAPACITY: usize = 1 << 13;
/// The room for copies of `numa_maps` under an audit.
const PAGE_WORDS: usize = 4 << 20;

pub struct Journal {
    memory: SharedMemory,
    run: u64,
    mask_words: usize,
    capacity: usize,
    page_words: usize,
}

/// How a thread was started.
#[derive(Debug, Clone)]
pub struct ThreadStart {
    pub pid: u32,
    pub tid: u32,
    pub creator: Option<u32>,
    pub role: Role,
    /// The file name of the program or library that asked for the thread.
    pub starter: String,
}

/// The state of a thread at one moment.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    pub name: Option<String>,
    pub cpu_ns: u64,
    /// The time for which the thread was runnable but had no CPU.
    pub wait_ns: Option<u64>,
    pub last_cpu: Option<u32>,
    pub mask: Option<IdSet>,
}

/// The text of `numa_maps` that a process copied as it exited.
pub struct PageMap {
    pub pid: u32,
    pub text: String,
}

/// One thread's entry in the journal.
#[derive(Clone, Copy)]
pub struct Record<'a>(&'a [AtomicU64]);

impl Journal {
    pub fn new(with_pages: bool) -> io::Result<Self> {
        let possible = Root::live().text("sys/devices/system/cpu/possible").unwrap_or_default();
        let highest = possible.parse::<IdSet>().ok().and_then(|cpus| cpus.iter().next_back());
        let mask_words = highest.unwrap_or(8191) as usize / 64 + 1;
        let (fixed, record_words) = (HEADER_WORDS + 64 * mask_words, RECORD_MASK + mask_words);
        let (records, page_words) =
            if with_pages { (CAPACITY, PAGE_WORDS) } else { (SMALL_CAPACITY, 0) };
        let memory =
            SharedMemory::new("eaves-pin", 8 * (fixed + records * record_words + page_words))?;

        let room = memory.words().len().checked_sub(fixed).ok_or(io::ErrorKind::FileTooLarge)?;
        let page_words = page_words.min(room * 7 / 8);
        let capacity = (room - page_words) / record_words;
        let run = RandomState::new().hash_one(0);
        let sizes = [
            (HEADER_MASK_WORDS, mask_words),
            (HEADER_CAPACITY, capacity),
            (HEADER_PAGE_WORDS, page_words),
        ];
        for (field, size) in sizes {
            memory.words()[field].store(size as u64, Ordering::Release);
        }
        memory.words()[HEADER_RUN].store(run, Ordering::Release);
        Ok(Self { memory, run, mask_words, capacity, page_words })
    }

    pub fn path(&self) -> String {
        self.memory.path()
    }

    /// The random number with which the journal starts.
    pub fn run(&self) -> u64 {
        self.run
    }

    /// Whether the preload has set this word of the header.
    pub fn is_flagged(&self, field: usize) -> bool {
        self.memory.words()[field].load(Ordering::Acquire) != 0
    }

    fn requested_records(&self) -> usize {
        self.memory.words()[HEADER_RECORDS].load(Ordering::Acquire) as usize
    }

    pub fn record_count(&self) -> usize {
        self.requested_records().min(self.capacity)
    }

    /// How many threads found the journal full.
    pub fn overflow(&self) -> usize {
        self.requested_records().saturating_sub(self.capacity)
    }

    fn record_start(&self, index: usize) -> usize {
        HEADER_WORDS + 64 * self.mask_words + index * (RECORD_MASK + self.mask_words)
    }

    pub fn record(&self, index: usize) -> Record<'_> {
        Record(&self.memory.words()[self.record_start(index)..self.record_start(index + 1)])
    }

    pub fn page_maps(&self) -> Vec<PageMap> {
        let mut rest = &self.memory.words()[self.record_start(self.capacity)..][..self.page_words];
        let mut maps = Vec::new();
        while rest.len() >= PAGES_TEXT {
            let [pid, bytes] = [PAGES_PID, PAGES_BYTES].map(|at| rest[at].load(Ordering::Acquire));
            let split = rest[PAGES_TEXT..].split_at_checked(bytes.div_ceil(8) as usize);
            let Some((words, after)) = split.filter(|_| pid != 0 || bytes != 0) else { break };
            if pid != 0 {
                maps.push(PageMap { pid: pid as u32, text: text(words) });
            }
            rest = after;
        }
        maps
    }
}

fn text(words: &[AtomicU64]) -> String {
    let bytes = words.iter().flat_map(|word| word.load(Ordering::Acquire).to_ne_bytes());
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}

impl Record<'_> {
    fn get(self, field: usize) -> u64 {
        self.0[field].load(Ordering::Acquire)
    }

    fn optional(self, field: usize) -> Option<u64> {
        self.get(field).checked_sub(1)
    }

    /// Returns `None` until the record is complete.
    pub fn start(self) -> Option<ThreadStart> {
        if !matches!(self.get(RECORD_STATE), STATE_OPEN | STATE_CLOSED) {
            return None;
        }
        Some(ThreadStart {
            pid: self.get(RECORD_PID) as u32,
            tid: self.get(RECORD_TID) as u32,
            creator: Some(self.get(RECORD_CREATOR) as u32).filter(|&tid| tid != 0),
            role: self.role()?,
            starter: text(&self.0[RECORD_STARTER..RECORD_NAME]),
        })
    }

    pub fn role(self) -> Option<Role> {
        match self.get(RECORD_ROLE) {
            ROLE_MAIN => Some(Role::Main),
            ROLE_WORKER => Some(Role::Worker),
            ROLE_OPENMP => Some(Role::OpenMp),
            ROLE_HELPER => Some(Role::Helper),
            ROLE_SKIPPED => Some(Role::Skipped),
            _ => None,
        }
    }

    pub fn assigned(self) -> Option<u32> {
        self.optional(RECORD_ASSIGNED).map(|cpu| cpu as u32)
    }

    pub fn saw_one_cpu(self) -> bool {
        self.get(RECORD_SAW_ONE_CPU) != 0
    }

    /// The mask that the thread gave itself in place of ours.
    pub fn moved_to(self) -> Option<IdSet> {
        (self.get(RECORD_MOVED) != 0).then(|| self.mask())?
    }

    /// The sample that the thread wrote as it ended.
    pub fn last_sample(self) -> Option<Sample> {
        (self.get(RECORD_STATE) == STATE_CLOSED).then(|| Sample {
            name: Some(text(&self.0[RECORD_NAME..RECORD_MASK])).filter(|name| !name.is_empty()),
            cpu_ns: self.get(RECORD_CPU_NS),
            wait_ns: self.optional(RECORD_WAIT_NS),
            last_cpu: self.optional(RECORD_LAST_CPU).map(|cpu| cpu as u32),
            mask: self.mask(),
        })
    }

    fn mask(self) -> Option<IdSet> {
        let words = (RECORD_MASK..self.0.len()).map(|field| self.get(field)).zip((0..).step_by(64));
        let cpus = words.filter(|(word, _)| *word != 0).flat_map(|(word, first): (u64, u32)| {
            (0..64).filter(move |bit| word >> bit & 1 != 0).map(move |bit| first + bit)
        });
        Some(cpus.collect()).filter(|cpus: &IdSet| !cpus.is_empty())
    }
}
