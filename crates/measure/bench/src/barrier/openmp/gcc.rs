//! Calls libgomp as GCC's code does: it splits a static loop inline, and ends a reduction with an
//! atomic addition.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::AtomicU64;

use super::api::{Api, OpenMpError, add_atomically, function, open};

type Body<'a> = &'a (dyn Fn() + Sync);

pub struct Gcc {
    parallel: unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint),
    barrier: extern "C" fn(),
    thread_number: extern "C" fn() -> c_int,
    threads: extern "C" fn() -> c_int,
}

impl Gcc {
    pub fn load() -> Result<Self, OpenMpError> {
        let library = open(&["libgomp.so.1"])?;
        // SAFETY: the fields have the types of libgomp's ABI.
        unsafe {
            Ok(Self {
                parallel: function(library, "GOMP_parallel")?,
                barrier: function(library, "GOMP_barrier")?,
                thread_number: function(library, "omp_get_thread_num")?,
                threads: function(library, "omp_get_num_threads")?,
            })
        }
    }

    fn region(&self, mut body: Body) {
        unsafe extern "C" fn outlined(body: *mut c_void) {
            // SAFETY: the runtime passes on the pointer to a live `Body` that `region` gave it.
            unsafe { (*body.cast::<Body>())() }
        }
        // SAFETY: the call returns only when all threads have left `body`.
        unsafe { (self.parallel)(outlined, (&raw mut body).cast(), 0, 0) }
    }

    /// The number of iterations that a static schedule gives this thread.
    fn own_iterations(&self, iterations: i32) -> i32 {
        let (number, threads) = ((self.thread_number)(), (self.threads)());
        iterations / threads + i32::from(number < iterations % threads)
    }
}

impl Api for Gcc {
    fn parallel(&self, body: &(dyn Fn(usize) + Sync)) {
        self.region(&|| body((self.thread_number)() as usize));
    }

    fn barriers(&self, count: u64) {
        self.region(&|| (0..count).for_each(|_| (self.barrier)()));
    }

    fn parallel_for(&self, iterations: i32) {
        self.region(&|| _ = std::hint::black_box(self.own_iterations(iterations)));
    }

    fn reduction(&self, iterations: i32) -> f64 {
        let sum = AtomicU64::new(0);
        self.region(&|| add_atomically(&sum, self.own_iterations(iterations).into()));
        f64::from_bits(sum.into_inner())
    }
}
