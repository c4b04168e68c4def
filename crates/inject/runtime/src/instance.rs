//! The run-time's state in one process, and the life of its threads' records.

use core::ffi::{CStr, c_void};
use core::sync::atomic::{AtomicPtr, Ordering};

use eaves_shared_counts::{Process, SharedCounts, Thread};
use eaves_sys::os::Task;
use eaves_sys::sys;

use crate::abi::{Host, RUNTIME, Runtime};
use crate::process_wide::ProcessWide;
use crate::sampler;
use crate::shared_units::SharedUnits;
use crate::thread::{Local, Marks};
use crate::{arena, fork, pmu};

pub struct Instance {
    pub shared_counts: SharedCounts<'static>,
    pub process: &'static Process,
    pub host: Host,
    pub process_wide: ProcessWide,
    /// `None` unless the run counts some.
    pub shared_units: Option<SharedUnits>,
    pub pid: u32,
    /// Finds a thread's state, and tells us when the thread ends.
    key: libc::pthread_key_t,
}

/// How far a thread has come when the run-time first sees it.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Straight from `pthread_create` or `fork`.
    Cloned,
    /// A main thread, after the dynamic loader's work.
    Loaded,
    Running,
}

static CURRENT: AtomicPtr<Instance> = AtomicPtr::new(core::ptr::null_mut());

impl Instance {
    pub fn get() -> Option<&'static Self> {
        // SAFETY: null, or leaked by `install`.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    /// # Safety
    /// The host's pointers are null or valid, and its functions are the C library's.
    pub unsafe fn attach(host: &Host) -> Option<&'static Runtime> {
        if host.shared_counts.is_null() || host.random.is_null() {
            return None;
        }
        // SAFETY: as promised.
        let (shared_counts, random) = unsafe {
            (
                SharedCounts::attach(CStr::from_ptr(host.shared_counts))?,
                host.random.read_unaligned(),
            )
        };
        // Mixed, because the C library makes its stack canary from these bytes.
        let image = random[0] ^ random[1] | 1;
        if let Some(process) =
            shared_counts.newest_process(sys::pid()).filter(|process| process.image.get() == image)
        {
            // SAFETY: the shared counts was mapped just now, and an earlier run-time in this image stored
            // the address of its own table.
            unsafe {
                let first =
                    core::ptr::with_exposed_provenance::<Runtime>(process.runtime.get() as usize)
                        .as_ref();
                shared_counts.detach();
                return first;
            }
        }
        let mut key = 0;
        // SAFETY: the C library's function, with a place for the key.
        if unsafe { (host.key_create)(&raw mut key, end_thread) } != 0 {
            return None;
        }
        Self::install(shared_counts, *host, key, image)?.local(if sys::tid() == sys::pid() {
            Origin::Loaded
        } else {
            Origin::Running
        });
        Some(&RUNTIME)
    }

    fn install(
        shared_counts: SharedCounts<'static>,
        host: Host,
        key: libc::pthread_key_t,
        image: u64,
    ) -> Option<&'static Self> {
        let pid = sys::pid();
        let instrumented = !shared_counts.slots().exact.is_empty();
        // Under instrumentation the client has made the records already.
        let process = match instrumented {
            true => {
                shared_counts.newest_process(pid).filter(|process| process.in_exec.get() == 0)?
            }
            false => shared_counts.add_process(pid)?,
        };
        process.runtime.set(core::ptr::from_ref(&RUNTIME).expose_provenance() as u64);
        process.image.publish(image);
        let instance = arena::leak(Self {
            shared_counts,
            process,
            host,
            process_wide: ProcessWide::new(),
            shared_units: (shared_counts.header().shared_units.get() != 0).then(SharedUnits::new),
            pid,
            key,
        })?;
        CURRENT.store(instance, Ordering::Release);
        fork::note_process();
        Self::get()
    }

    /// After `fork`: the child must not write to its parent's records.
    #[cold]
    pub fn restart_in_child() {
        // Every stub in the process registers this handler.
        let Some(parent) = Self::get().filter(|parent| parent.pid != sys::pid()) else { return };
        CURRENT.store(core::ptr::null_mut(), Ordering::Release);
        fork::note_process();
        for thread in parent.shared_counts.threads(parent.process).flatten() {
            let open = pmu::descriptors(thread).filter(|_| thread.end_ticks.get() == 0);
            open.for_each(|descriptor| drop(sys::Fd(descriptor)));
        }
        let child = Self::install(
            parent.shared_counts,
            parent.host,
            parent.key,
            parent.process.image.get(),
        );
        if let Some(child) = child {
            child.process.knows_all_threads.add(parent.process.knows_all_threads.get());
        }
        match parent.known_local() {
            // In place, because the stubs have cached its address.
            Some(local) => local.replace(child.and_then(|child| child.new_marks(Origin::Cloned))),
            None => drop(child.and_then(|child| child.local(Origin::Cloned))),
        }
    }

    fn known_local(&self) -> Option<&'static Local> {
        // SAFETY: the C library's function. The key holds null or a leaked `Local`.
        unsafe { (self.host.getspecific)(self.key).cast::<Local>().as_ref() }
    }

    /// The calling thread's state.
    #[cold]
    pub fn local(&'static self, origin: Origin) -> Option<&'static Local> {
        let guard = self.own_record().map(sampler::Uncounted::new);
        if let Some(known) = self.known_local() {
            return Some(known);
        }
        let local: &'static Local = arena::leak(Local::new(self.new_marks(origin)))?;
        // SAFETY: the C library's function.
        unsafe { (self.host.setspecific)(self.key, core::ptr::from_ref(local).cast()) };
        drop(guard);
        Some(local)
    }

    /// The record that the instrumentation client made for the calling thread.
    fn own_record(&self) -> Option<&'static Thread> {
        if self.shared_counts.slots().exact.is_empty() {
            return None;
        }
        let tid = sys::tid().into();
        self.shared_counts.threads(self.process).flatten().find(|thread| thread.tid.get() == tid)
    }

    fn new_marks(&'static self, origin: Origin) -> Option<Marks> {
        let record = match self.shared_counts.slots().exact.is_empty() {
            true => self.shared_counts.add_thread(
                self.process,
                sys::tid(),
                if origin != Origin::Running { self.shared_counts.header().ticks() } else { 0 },
            ),
            false => self.own_record(),
        };
        Some(Marks::new(self, record?, origin))
    }

    pub fn task(&self, thread: &Thread) -> Task {
        Task { pid: self.pid, tid: thread.tid.get() as u32 }
    }

    /// Takes the last sample of every thread that is still running.
    pub fn close(&self) {
        // A child of vfork shares this memory.
        if self.pid != sys::pid() {
            return;
        }
        for thread in self
            .shared_counts
            .threads(self.process)
            .flatten()
            .filter(|thread| thread.end_ticks.get() == 0)
        {
            self.keep_last_sample(thread);
            thread.seen_on(self.task(thread).last_cpu());
        }
        self.process.end_ticks.publish(self.shared_counts.header().ticks());
    }

    pub fn keep_last_sample(&self, thread: &Thread) {
        let (sample, unread) = sampler::any_thread(self, thread);
        thread.set_last_sample(&sample, !unread);
    }
}

extern "C" fn end_thread(key_value: *mut c_void) {
    // SAFETY: the key holds a leaked `Local`, and its destructor runs only if that is not null.
    unsafe { &*key_value.cast::<Local>() }.with_marks(|marks| {
        // The program's own destructors run after this one, so ask to be called in a second round.
        // SAFETY: the C library's function.
        let again = marks.begin_ending()
            && unsafe { (marks.instance.host.setspecific)(marks.instance.key, key_value) } == 0;
        if !again {
            marks.end();
        }
    });
}
