//! The C side of the run-time: `crates/measure/marker/c/runtime.h` and the table in `include/eaves.h`.

use core::ffi::{CStr, c_char, c_int, c_void};

use eaves_shared_counts::Incident;

use crate::instance::{Instance, Origin};
use crate::name::Name;
use crate::read::{self, Refusal};
use crate::thread::{ANY, EXACT, Local, Marks, Mode, TIME};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Host {
    size: usize,
    pub shared_counts: *const c_char,
    pub random: *const [u64; 2],
    pub clock_gettime: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int,
    pub key_create:
        unsafe extern "C" fn(*mut libc::pthread_key_t, extern "C" fn(*mut c_void)) -> c_int,
    pub getspecific: unsafe extern "C" fn(libc::pthread_key_t) -> *mut c_void,
    pub setspecific: unsafe extern "C" fn(libc::pthread_key_t, *const c_void) -> c_int,
}

#[repr(C)]
pub struct Runtime {
    markers: extern "C" fn() -> Option<&'static Functions>,
    after_fork: extern "C" fn(),
    before_exit: extern "C" fn(),
    watch_threads: extern "C" fn(),
    begin_thread: extern "C" fn(),
}

/// The stub's thread-local variable, which caches the thread's state.
type Cache = *mut Option<&'static Local>;
type Marker = unsafe extern "C" fn(Cache, *const c_char);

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

pub static RUNTIME: Runtime =
    Runtime { markers, after_fork, before_exit, watch_threads, begin_thread };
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

/// Gives the first run-time that this process loaded, so that all its stubs share one.
///
/// # Safety
/// `host` is filled in as `load.c` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eaves_attach(host: &Host) -> Option<&'static Runtime> {
    // SAFETY: passed on.
    unsafe { Instance::attach(host) }
}

extern "C" fn markers() -> Option<&'static Functions> {
    let shared_counts = Instance::get()?.shared_counts;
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
    Instance::restart_in_child();
}

extern "C" fn before_exit() {
    if let Some(instance) = Instance::get() {
        instance.close();
    }
}

extern "C" fn watch_threads() {
    if let Some(instance) = Instance::get() {
        instance.process.knows_all_threads.set(1);
    }
}

extern "C" fn begin_thread() {
    if let Some(instance) = Instance::get() {
        instance.local(Origin::Cloned);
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
    action: impl FnOnce(&mut Marks, Name<'_>) -> T,
) -> Option<T> {
    // SAFETY: as the caller promises.
    let (cache, name) = unsafe { (&mut *cache, Name::new(name)) };
    if crate::fork::has_happened() {
        Instance::restart_in_child();
    }
    let local = match *cache {
        Some(local) => local,
        None => *cache.insert(Instance::get()?.local(Origin::Running)?),
    };
    let Some(name) = name else {
        Instance::get()?.shared_counts.report(Incident::BadName);
        return None;
    };
    crate::sampler::settle();
    local.with_marks(|marks| action(marks, name))
}

macro_rules! markers {
    ($($function:ident $(<$mode:ident>)?),*) => {$(
        unsafe extern "C" fn $function$(<const $mode: Mode>)?(cache: Cache, name: *const c_char) {
            // SAFETY: eaves.h passes its own variable and the user's string.
            unsafe { enter(cache, name, |marks, name| marks.$function$(::<$mode>)?(name)) };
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
        enter(cache, name, |marks, name| read::quantity(marks, name, quantity.to_bytes()))
    };
    match (result.unwrap_or(Err(Refusal::NoRegion)), value) {
        (Ok(found), Some(value)) => {
            *value = found;
            0
        }
        (Ok(_), None) => 0,
        (Err(refusal), _) => refusal as c_int,
    }
}
