//! The interface that both OpenMP runtimes implement, and the helpers for loading them.

/// The constructs that a loaded runtime can execute.
pub trait Api {
    /// Runs `body` on each thread of a new parallel region, and passes it the thread's number.
    fn parallel(&self, body: &(dyn Fn(usize) + Sync));
    /// Runs one parallel region that contains `count` barriers.
    fn barriers(&self, count: u64);
    fn parallel_for(&self, iterations: i32);
    /// Runs a parallel loop whose reduction adds 1 in each iteration, and returns the sum.
    fn reduction(&self, iterations: i32) -> f64;
}

/// Why an OpenMP runtime could not be measured.
#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum OpenMpError {
    #[error("it is not installed: {0} was not found")]
    Missing(String),
    #[error("it ran its threads on CPUs {found:?} instead of {asked:?}")]
    Misplaced { asked: Vec<u32>, found: Vec<Option<u32>> },
    #[error("its reduction gave {0} instead of the number of iterations")]
    WrongSum(f64),
}

/// Loads the first of these libraries that exists. It is never unloaded, because its threads stay.
pub fn open(names: &[&str]) -> Result<&'static libloading::Library, OpenMpError> {
    // SAFETY: an OpenMP runtime's constructors only read the environment and bind this thread.
    let library = names.iter().find_map(|name| unsafe { libloading::Library::new(name) }.ok());
    library
        .map(|library| &*Box::leak(Box::new(library)))
        .ok_or_else(|| OpenMpError::Missing(names[0].into()))
}

/// Looks up a function in the runtime.
///
/// # Safety
/// `F` must be the type of the function.
pub unsafe fn function<F: Copy>(
    library: &'static libloading::Library,
    name: &str,
) -> Result<F, OpenMpError> {
    // SAFETY: the caller guarantees the type, and the library is never unloaded.
    unsafe { library.get::<F>(name.as_bytes()) }
        .map(|symbol| *symbol)
        .map_err(|_| OpenMpError::Missing(name.into()))
}

/// Adds to a shared double with a compare-and-swap loop, as compilers do.
pub fn add_atomically(sum: &std::sync::atomic::AtomicU64, part: f64) {
    use std::sync::atomic::Ordering::Relaxed;
    let mut old = sum.load(Relaxed);
    while let Err(now) =
        sum.compare_exchange_weak(old, (f64::from_bits(old) + part).to_bits(), Relaxed, Relaxed)
    {
        old = now;
    }
}
