//! What the engine keeps for one address space: its code cache, and the areas of its threads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};

use eaves_instrument::remote::{BUFFER_ALIGNMENT, BUFFER_BYTES, SimulatedCore};
use eaves_result::Problem;
use eaves_sys::os::Task;
use eaves_tracee::Stopped;
use eaves_tracee::memory::{Memory, PAGE_BYTES, read_stopped};
use eaves_tracee::system_call::{Caller, Purpose};

use super::code_cache::{CACHE_BYTES, CodeCache};
use super::stubs::AREA_BYTES;
use crate::refusal;

pub struct Process {
    pub pid: u32,
    /// The number that keeps its lines apart from those of other processes in the simulated caches.
    pub number: u32,
    pub memory: Memory,
    caller: Caller,
    /// The address of the random bytes that the kernel gives each new program.
    random_bytes: u64,
    has_left: AtomicBool,
    /// This is `None` until a thread has been made to map it.
    cache: RwLock<Option<CodeCache>>,
    idle_areas: Mutex<Vec<Area>>,
}

/// The memory in which a thread runs during a window, and its simulated core.
pub struct Area {
    /// The thread that used it last.
    pub task: Task,
    /// The address of the trace buffer. The slots and the table follow it.
    pub buffer: u64,
    /// The number of the code cache's entries that are in the table.
    pub known_entries: usize,
    pub core: SimulatedCore,
}

impl Area {
    pub fn base(&self) -> u64 {
        self.buffer + BUFFER_BYTES as u64
    }
}

pub enum Access {
    Code,
    Data,
}

/// The result of a step that needs the thread: `None` if it has been lost, and otherwise the thread with
/// the step's own result.
pub type WithThread<T> = Option<(Stopped, Option<T>)>;

/// A view of a code cache that exists.
pub struct Cache<G>(G);

impl<G: std::ops::Deref<Target = Option<CodeCache>>> std::ops::Deref for Cache<G> {
    type Target = CodeCache;

    fn deref(&self) -> &CodeCache {
        self.0.as_ref().expect("the cache was checked to exist")
    }
}

impl<G: std::ops::DerefMut<Target = Option<CodeCache>>> std::ops::DerefMut for Cache<G> {
    fn deref_mut(&mut self) -> &mut CodeCache {
        self.0.as_mut().expect("the cache was checked to exist")
    }
}

impl Process {
    /// Checks that the engine may enter the process. It changes nothing in it yet.
    pub fn open(task: Task, number: u32) -> Result<Self, &'static Problem> {
        // What was changed in a child of `vfork` would also change its parent.
        let is_young = task.tid == task.pid
            && task.schedstat().is_some_and(|it| it.cpu_ns < MIN_CPU_NANOSECONDS);
        if is_young || may_share_memory_with_parent(task) {
            return Err(&refusal::TOO_SHORT);
        }
        let memory = Memory::open(task).map_err(|_| &refusal::NOT_TRACEABLE)?;
        let caller = Caller::find(&memory, Purpose::Window).ok_or(&refusal::NO_MEMORY)?;
        Ok(Self {
            pid: task.pid,
            number,
            memory,
            caller,
            random_bytes: random_bytes(task).ok_or(&refusal::FOREIGN)?,
            has_left: false.into(),
            cache: None.into(),
            idle_areas: Mutex::default(),
        })
    }

    /// Whether the process still runs the program that it ran when it was opened.
    pub fn is_current(&self) -> bool {
        !self.has_left.load(Relaxed) && self.memory.touched_pages(0..PAGE_BYTES).is_some()
    }

    /// Whether a stopped thread is still in this address space. After an `exec`, another process may keep
    /// the old one alive.
    pub fn contains(&self, thread: &Stopped) -> bool {
        let mut own = [0];
        let is_same = read_stopped(thread.tid, self.random_bytes, &mut own).is_some()
            && self.memory.word(self.random_bytes) == Some(own[0]);
        if !is_same && !(Task { pid: self.pid, tid: thread.tid }).has_ended() {
            self.has_left.store(true, Relaxed);
        }
        is_same
    }

    pub fn cache(&self) -> Option<Cache<RwLockReadGuard<'_, Option<CodeCache>>>> {
        self.cache.read().ok().filter(|cache| cache.is_some()).map(Cache)
    }

    pub fn cache_mut(&self) -> Option<Cache<RwLockWriteGuard<'_, Option<CodeCache>>>> {
        self.cache.write().ok().filter(|cache| cache.is_some()).map(Cache)
    }

    /// Maps private memory, at `address` if that is given. No page of it takes room before its first use.
    pub fn map(
        &self,
        thread: Stopped,
        address: Option<u64>,
        bytes: u64,
        access: Access,
    ) -> WithThread<u64> {
        let protection = libc::PROT_READ
            | match access {
                Access::Code => libc::PROT_EXEC,
                Access::Data => libc::PROT_WRITE,
            };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let arguments = [address.unwrap_or(0), bytes, protection as u64, flags as u64, u64::MAX, 0];
        let (thread, result) = self.caller.call(&self.memory, thread, libc::SYS_mmap, arguments)?;
        match u64::try_from(result) {
            Ok(start) if address.is_some_and(|wanted| wanted != start) => {
                Some((self.unmap(thread, start, bytes)?, None))
            }
            Ok(start) if bytes > PAGE_BYTES * 2 => {
                // A huge page would make all of it resident at once.
                let arguments = [start, bytes, libc::MADV_NOHUGEPAGE as u64, 0, 0, 0];
                let (thread, _) =
                    self.caller.call(&self.memory, thread, libc::SYS_madvise, arguments)?;
                Some((thread, Some(start)))
            }
            start => Some((thread, start.ok())),
        }
    }

    pub fn unmap(&self, thread: Stopped, start: u64, bytes: u64) -> Option<Stopped> {
        let arguments = [start, bytes, 0, 0, 0, 0];
        self.caller
            .call(&self.memory, thread, libc::SYS_munmap, arguments)
            .map(|(thread, _)| thread)
    }

    /// Creates the code cache, unless it exists.
    pub fn prepare(&self, thread: Stopped) -> WithThread<()> {
        if self.cache().is_some() {
            return Some((thread, Some(())));
        }
        let mut cache = self.cache.write().ok()?;
        if cache.is_some() {
            return Some((thread, Some(())));
        }
        let (thread, start) = self.map(thread, None, CACHE_BYTES, Access::Code)?;
        *cache = start.and_then(|start| CodeCache::new(&self.memory, start));
        Some((thread, cache.is_some().then_some(())))
    }

    fn idle_areas(&self) -> MutexGuard<'_, Vec<Area>> {
        self.idle_areas.lock().expect("no thread panics with this lock")
    }

    /// Returns the area that the thread had before, or that of a thread that has ended, or a new one.
    pub fn take_area(
        &self,
        thread: Stopped,
        task: Task,
        core: impl FnOnce() -> SimulatedCore,
    ) -> WithThread<Area> {
        let mut idle = self.idle_areas();
        let own = idle.iter().position(|area| area.task == task);
        let unused = || idle.iter().position(|area| area.task.has_ended());
        let oldest = (idle.len() >= MAX_IDLE_AREAS).then_some(0);
        if let Some(index) = own.or_else(unused).or(oldest) {
            return Some((thread, Some(Area { task, ..idle.remove(index) })));
        }
        drop(idle);
        let (alignment, bytes) = (BUFFER_ALIGNMENT as u64, AREA_AND_BUFFER_BYTES);
        let (mut thread, start) = self.map(thread, None, alignment + bytes, Access::Data)?;
        let Some(start) = start else { return Some((thread, None)) };
        let buffer = start.next_multiple_of(alignment);
        for excess in [start..buffer, buffer + bytes..start + alignment + bytes] {
            thread = self.unmap(thread, excess.start, excess.end - excess.start)?;
        }
        Some((thread, Some(Area { task, buffer, known_entries: 0, core: core() })))
    }

    pub fn return_area(&self, area: Area) {
        self.idle_areas().push(area);
    }

    /// Unmaps the areas and the code cache.
    pub fn release(&self, mut thread: Stopped) -> Option<Stopped> {
        for area in self.idle_areas().drain(..) {
            thread = self.unmap(thread, area.buffer, AREA_AND_BUFFER_BYTES)?;
        }
        match self.cache.write().ok()?.take() {
            Some(cache) => self.unmap(thread, cache.range().start, CACHE_BYTES),
            None => Some(thread),
        }
    }
}

/// A container forbids `kcmp`, but two address spaces seldom have the very same sizes.
fn may_share_memory_with_parent(task: Task) -> bool {
    let sizes = |pid: u32| std::fs::read(format!("/proc/{pid}/statm")).ok();
    task.parent().is_some_and(|parent| {
        let (before, own) = (sizes(parent), sizes(task.pid));
        own.is_some() && (own == before || own == sizes(parent))
    })
}

fn random_bytes(Task { pid, tid }: Task) -> Option<u64> {
    let vector = std::fs::read(format!("/proc/{pid}/task/{tid}/auxv")).ok()?;
    let words: Vec<_> = vector.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)).collect();
    words.as_chunks().0.iter().find(|[key, _]| *key == libc::AT_RANDOM).map(|&[_, address]| address)
}

/// A process is left alone until it has run for this long.
const MIN_CPU_NANOSECONDS: u64 = 2_000_000;
const AREA_AND_BUFFER_BYTES: u64 = (BUFFER_BYTES + AREA_BYTES) as u64;
/// Beyond this many idle areas, a new thread takes the one that has been idle longest.
const MAX_IDLE_AREAS: usize = 512;
