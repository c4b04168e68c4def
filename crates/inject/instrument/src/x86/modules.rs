//! The list of the executables and libraries that the program has loaded.

use alloc::boxed::Box;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use eaves_shared_profile::SharedProfile;

pub struct Module {
    pub start: u64,
    /// This is 0 once the module is unloaded.
    end: AtomicU64,
    /// The module's id in the profile, or 0.
    pub id: u64,
    pub is_thread_runtime: bool,
    older: Option<&'static Module>,
}

impl Module {
    /// Describes a module that is not in the list.
    pub fn unlisted(start: u64, id: u64, is_thread_runtime: bool) -> Self {
        Self { start, end: 0.into(), id, is_thread_runtime, older: None }
    }
}

static NEWEST: AtomicPtr<Module> = AtomicPtr::new(core::ptr::null_mut());

fn newest() -> Option<&'static Module> {
    // SAFETY: the pointer is null, or was leaked by `add`.
    unsafe { NEWEST.load(Ordering::Acquire).as_ref() }
}

pub fn add(shared_profile: SharedProfile<'_>, start: u64, end: u64, path: &[u8]) {
    let id = (shared_profile.header().profiles.get() != 0)
        .then(|| shared_profile.add_module(path))
        .flatten();
    let is_thread_runtime = eaves_shared_profile::is_thread_runtime(path);
    let module =
        Module { end: end.into(), ..Module::unlisted(start, id.unwrap_or(0), is_thread_runtime) };
    let module = Box::into_raw(Box::new(module));
    let _ = NEWEST.fetch_update(Ordering::AcqRel, Ordering::Acquire, |older| {
        // SAFETY: no other thread has the new module yet, and the older one is null or leaked.
        unsafe { (*module).older = older.as_ref() };
        Some(module)
    });
}

pub fn remove(start: u64) {
    containing(start).inspect(|module| module.end.store(0, Ordering::Relaxed));
}

pub fn containing(address: u64) -> Option<&'static Module> {
    core::iter::successors(newest(), |module| module.older)
        .find(|module| (module.start..module.end.load(Ordering::Relaxed)).contains(&address))
}
