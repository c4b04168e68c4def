//! The run-time's state in one process.

use core::sync::atomic::{AtomicPtr, Ordering};

use eaves_shared_counts::Thread;
use eaves_sys::sys;

use crate::context::Context;
use crate::process_wide::ProcessWide;
use crate::sampler;
use crate::shared_units::SharedUnits;

pub struct Instance {
    pub context: Context,
    pub process_wide: ProcessWide,
    /// `None` unless the run reads counters that belong to a socket.
    pub shared_units: Option<SharedUnits>,
    /// The key that holds each thread's state. Its destructor tells us when the thread ends.
    pub key: libc::pthread_key_t,
    /// The address of this run-time's table of functions, which later stubs in the process use too.
    pub runtime_address: usize,
}

static CURRENT: AtomicPtr<Instance> = AtomicPtr::new(core::ptr::null_mut());

impl Instance {
    pub fn get() -> Option<&'static Self> {
        // SAFETY: `set` stores only null or a `'static` reference.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    pub fn set(instance: Option<&'static Self>) {
        let pointer = instance.map_or(core::ptr::null(), core::ptr::from_ref);
        CURRENT.store(pointer.cast_mut(), Ordering::Release);
    }

    /// Takes the last sample of every thread that is still running, as the process exits.
    pub fn close(&self) {
        let Context { shared_counts, process, pid, .. } = self.context;
        // A child of vfork shares this memory, and must leave its parent's records alone.
        if pid != sys::pid() {
            return;
        }
        let threads = shared_counts.threads(process).flatten();
        for thread in threads.filter(|thread| thread.end_ticks.get() == 0) {
            self.keep_last_sample(thread);
            thread.seen_on(self.context.task(thread).last_cpu());
        }
        process.end_ticks.publish(shared_counts.header().ticks());
    }

    pub fn keep_last_sample(&self, thread: &Thread) {
        let (sample, unread) = sampler::sample_thread(&self.context, thread);
        thread.set_last_sample(&sample, !unread);
    }
}
