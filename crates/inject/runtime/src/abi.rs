//! The run-time's C interface, as `crates/measure/preload/c/runtime.h` and `include/eaves.h`
//! declare it.

use core::ffi::{CStr, c_char, c_int};

use eaves_shared_counts::Incident;

use crate::context::{FirstSeen, Host};
use crate::instance::Instance;
use crate::lifecycle;
use crate::name::Name;
use crate::read::{self, ReadError};
use crate::thread_regions::{ANY, EXACT, Mode, TIME, ThreadRegions, ThreadState};

/// `struct eaves_runtime` in `runtime.h`.
#[repr(C)]
pub struct Runtime {
    markers: extern "C" fn() -> Option<&'static Functions>,
    after_fork: extern "C" fn(),
    before_exit: extern "C" fn(),
    watch_threads: extern "C" fn(),
    begin_thread: extern "C" fn(),
}

/// The stub's thread-local variable, which caches the thread's state.
type Cache = *mut Option<&'static ThreadState>;
type Marker = unsafe extern "C" fn(Cache, *const c_char);

/// `struct eaves_functions` in `eaves.h`.
#[repr(C)]
pub struct Functions {
    start: Marker,
    stop: Marker,
    start_process: Marker,
    stop_process: Marker,
    register: Marker,
    reset: Marker,
    read: unsafe extern "C" fn(Cache, *const c_char, *const c_char, Option<&mut f64>) -> c_int,
}

static RUNTIME: Runtime = Runtime { markers, after_fork, before_exit, watch_threads, begin_thread };
static FUNCTIONS: [Functions; 3] = [functions::<TIME>(), functions::<EXACT>(), functions::<ANY>()];

const fn functions<const MODE: Mode>() -> Functions {
    Functions {
        start: start::<MODE>,
        stop: stop::<MODE>,
        start_process,
        stop_process,
        register,
        reset,
        read,
    }
}

/// Returns the first run-time that this process loaded, so that all its stubs share one.
///
/// # Safety
/// `host` is filled in as `load.c` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_attach(host: &Host) -> Option<&'static Runtime> {
    let own_address = core::ptr::from_ref(&RUNTIME).expose_provenance();
    // SAFETY: the caller vouches for `host`. The address is that of `RUNTIME`, in this or an
    // earlier copy of the run-time, and no copy is ever unmapped.
    unsafe {
        let address = lifecycle::attach(host, own_address)?;
        core::ptr::with_exposed_provenance::<Runtime>(address).as_ref()
    }
}

extern "C" fn markers() -> Option<&'static Functions> {
    let shared_counts = Instance::get()?.context.shared_counts;
    let header = shared_counts.header();
    header.marked_processes.add_shared(1);
    let mode = match shared_counts.slots() {
        _ if header.shared_units.get() != 0 => ANY,
        slots if slots.count() == 1 => TIME,
        slots if slots.exact_range().start == 1 => EXACT,
        _ => ANY,
    };
    (header.markers.get() != 0).then_some(&FUNCTIONS[usize::from(mode)])
}

extern "C" fn after_fork() {
    lifecycle::restart_in_child();
}

extern "C" fn before_exit() {
    if let Some(instance) = Instance::get() {
        instance.close();
    }
}

extern "C" fn watch_threads() {
    if let Some(instance) = Instance::get() {
        instance.context.process.knows_all_threads.set(1);
    }
}

extern "C" fn begin_thread() {
    if let Some(instance) = Instance::get() {
        lifecycle::thread_state(instance, FirstSeen::Cloned);
    }
}

/// Runs `action` on the calling thread's state, unless a marker is already running on this thread.
///
/// # Safety
/// `cache` is the calling thread's, and `name` is null or a C string.
#[inline(always)]
unsafe fn enter<T>(
    cache: Cache,
    name: *const c_char,
    action: impl FnOnce(&mut ThreadRegions, Name<'_>) -> T,
) -> Option<T> {
    // SAFETY: the caller guarantees that only this thread uses `cache`, and that `name` is valid.
    let (cache, name) = unsafe { (&mut *cache, Name::new(name)) };
    if crate::fork::has_happened() {
        lifecycle::restart_in_child();
    }
    let state = match *cache {
        Some(state) => state,
        None => *cache.insert(lifecycle::thread_state(Instance::get()?, FirstSeen::Running)?),
    };
    let Some(name) = name else {
        Instance::get()?.context.shared_counts.report(Incident::BadName);
        return None;
    };
    crate::sampler::flush_simulation();
    state.with_regions(|regions| action(regions, name))
}

macro_rules! markers {
    ($($function:ident $(<$mode:ident>)?),*) => {$(
        unsafe extern "C" fn $function$(<const $mode: Mode>)?(cache: Cache, name: *const c_char) {
            // SAFETY: eaves.h passes its own variable and the user's string.
            unsafe { enter(cache, name, |regions, name| regions.$function$(::<$mode>)?(name)) };
        }
    )*};
}
markers!(start<MODE>, stop<MODE>, start_process, stop_process, register, reset);

unsafe extern "C" fn read(
    cache: Cache,
    name: *const c_char,
    quantity: *const c_char,
    value: Option<&mut f64>,
) -> c_int {
    // SAFETY: eaves.h passes its own variable and the user's strings.
    let result = unsafe {
        let quantity = if quantity.is_null() { c"" } else { CStr::from_ptr(quantity) };
        enter(cache, name, |regions, name| read::quantity(regions, name, quantity.to_bytes()))
    };
    match (result.unwrap_or(Err(ReadError::NoRegion)), value) {
        (Ok(found), Some(value)) => {
            *value = found;
            0
        }
        (Ok(_), None) => 0,
        (Err(error), _) => error as c_int,
    }
}
