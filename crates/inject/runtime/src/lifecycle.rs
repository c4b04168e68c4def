//! Sets up the run-time's state when a process or a thread starts, and closes it when a thread ends.

use core::ffi::{CStr, c_void};

use eaves_shared_counts::{SharedCounts, Thread};
use eaves_sys::sys;

use crate::context::{Context, FirstSeen, Host};
use crate::instance::Instance;
use crate::process_wide::ProcessWide;
use crate::shared_units::SharedUnits;
use crate::thread_regions::{ThreadRegions, ThreadState};
use crate::{arena, fork, pmu, sampler};

/// Maps the shared counts, and returns the address of the table of functions that the stub should
/// use: `own_address`, or that of a run-time which this process loaded earlier.
///
/// # Safety
/// The host's pointers are null or valid, and its functions are the C library's.
pub unsafe fn attach(host: &Host, own_address: usize) -> Option<usize> {
    if host.shared_counts.is_null() || host.random.is_null() {
        return None;
    }
    // SAFETY: neither pointer is null, so the caller guarantees that both are valid.
    let (address, random) =
        unsafe { (CStr::from_ptr(host.shared_counts), host.random.read_unaligned()) };
    let shared_counts = SharedCounts::attach(address)?;
    // The words are mixed because the C library makes its stack canary from them.
    let image = random[0] ^ random[1] | 1;
    if let Some(process) =
        shared_counts.newest_process(sys::pid()).filter(|process| process.image.get() == image)
    {
        let earlier_address = process.runtime.get() as usize;
        // SAFETY: this mapping was made just above, and nothing from it is used again.
        unsafe { shared_counts.detach() };
        return Some(earlier_address);
    }
    let mut key = 0;
    // SAFETY: this is `pthread_key_create`, and `key` is writable.
    if unsafe { (host.key_create)(&raw mut key, end_thread) } != 0 {
        return None;
    }
    let instance = install(shared_counts, *host, key, image, own_address)?;
    let is_main_thread = sys::tid() == sys::pid();
    thread_state(instance, if is_main_thread { FirstSeen::Loaded } else { FirstSeen::Running });
    Some(own_address)
}

fn install(
    shared_counts: SharedCounts<'static>,
    host: Host,
    key: libc::pthread_key_t,
    image: u64,
    runtime_address: usize,
) -> Option<&'static Instance> {
    let pid = sys::pid();
    let instrumented = !shared_counts.slots().exact.is_empty();
    // Under instrumentation the client has made the records already.
    let process = match instrumented {
        true => shared_counts.newest_process(pid).filter(|process| process.in_exec.get() == 0)?,
        false => shared_counts.add_process(pid)?,
    };
    process.runtime.set(runtime_address as u64);
    process.image.publish(image);
    let instance = &*arena::leak(Instance {
        context: Context { shared_counts, process, host, pid },
        process_wide: ProcessWide::new(),
        shared_units: (shared_counts.header().shared_units.get() != 0).then(SharedUnits::new),
        key,
        runtime_address,
    })?;
    Instance::set(Some(instance));
    fork::note_process();
    Some(instance)
}

/// Gives the child of a `fork` records of its own, so that it does not write to its parent's.
#[cold]
pub fn restart_in_child() {
    // Every stub in the process registers this handler, so the work may be done already.
    let Some(parent) = Instance::get().filter(|parent| parent.context.pid != sys::pid()) else {
        return;
    };
    let Context { shared_counts, process, host, .. } = parent.context;
    Instance::set(None);
    fork::note_process();
    for thread in shared_counts.threads(process).flatten() {
        let open = pmu::descriptors(thread).filter(|_| thread.end_ticks.get() == 0);
        open.for_each(|descriptor| drop(sys::Fd(descriptor)));
    }
    let child =
        install(shared_counts, host, parent.key, process.image.get(), parent.runtime_address);
    if let Some(child) = child {
        child.context.process.knows_all_threads.add(process.knows_all_threads.get());
    }
    match existing_thread_state(parent) {
        // The state is replaced in place, because the stubs have cached its address.
        Some(state) => state.replace(child.and_then(|child| new_regions(child, FirstSeen::Cloned))),
        None => drop(child.and_then(|child| thread_state(child, FirstSeen::Cloned))),
    }
}

fn existing_thread_state(instance: &Instance) -> Option<&'static ThreadState> {
    // SAFETY: this is `pthread_getspecific`, and the key holds null or a leaked `ThreadState`.
    unsafe { (instance.context.host.getspecific)(instance.key).cast::<ThreadState>().as_ref() }
}

/// Returns the calling thread's state, which the first call creates.
#[cold]
pub fn thread_state(
    instance: &'static Instance,
    first_seen: FirstSeen,
) -> Option<&'static ThreadState> {
    let guard = instrumented_record(&instance.context)
        .map(|record| sampler::Uncounted::new(record, instance.context.shared_counts.slots()));
    if let Some(known) = existing_thread_state(instance) {
        return Some(known);
    }
    let state = &*arena::leak(ThreadState::new(new_regions(instance, first_seen)))?;
    // SAFETY: this is `pthread_setspecific`, and the state is never freed.
    unsafe { (instance.context.host.setspecific)(instance.key, core::ptr::from_ref(state).cast()) };
    drop(guard);
    Some(state)
}

/// The record that the instrumentation client made for the calling thread.
fn instrumented_record(context: &Context) -> Option<&'static Thread> {
    if context.shared_counts.slots().exact.is_empty() {
        return None;
    }
    let tid = sys::tid().into();
    context.shared_counts.threads(context.process).flatten().find(|thread| thread.tid.get() == tid)
}

fn new_regions(instance: &'static Instance, first_seen: FirstSeen) -> Option<ThreadRegions> {
    let Context { shared_counts, process, .. } = instance.context;
    let record = match shared_counts.slots().exact.is_empty() {
        true => shared_counts.add_thread(
            process,
            sys::tid(),
            if first_seen != FirstSeen::Running { shared_counts.header().ticks() } else { 0 },
        ),
        false => instrumented_record(&instance.context),
    };
    Some(ThreadRegions::new(instance, record?, first_seen))
}

extern "C" fn end_thread(key_value: *mut c_void) {
    // SAFETY: the key holds a leaked `ThreadState`, and its destructor never runs for null.
    unsafe { &*key_value.cast::<ThreadState>() }.with_regions(|regions| {
        let Instance { context, key, .. } = regions.instance;
        // The program's own destructors run after this one, so ask to be called in a second round.
        // SAFETY: this is `pthread_setspecific`, with the value that the key held before.
        let again =
            regions.begin_ending() && unsafe { (context.host.setspecific)(*key, key_value) } == 0;
        if !again {
            regions.end();
        }
    });
}
