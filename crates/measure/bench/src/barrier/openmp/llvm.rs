//! Calls LLVM's libomp or Intel's libiomp5 through the `__kmpc` functions, as Clang's code does.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::api::{Api, OpenMpError, add_atomically, function, open};

/// The body of a parallel region. It receives the thread's global id and its number in the team.
type Body<'a> = &'a (dyn Fn(i32, usize) + Sync);
type Outlined = unsafe extern "C" fn(*const i32, *const i32, *const c_void);
type Join = unsafe extern "C" fn(*mut f64, *const f64);
type Lock = [AtomicU64; 4];

/// The runtime's `ident_t`.
#[repr(C)]
struct Ident {
    reserved_1: i32,
    flags: i32,
    reserved_2: i32,
    reserved_3: i32,
    source: *const c_char,
}

// SAFETY: the only pointer is to a constant string, which nothing writes to.
unsafe impl Sync for Ident {}

const IDENT_KMPC: i32 = 0x02;
/// Tells the runtime that the caller can also finish a reduction with atomic operations.
const IDENT_ATOMIC_REDUCE: i32 = 0x10;
static IDENT: Ident = Ident {
    reserved_1: 0,
    flags: IDENT_KMPC | IDENT_ATOMIC_REDUCE,
    reserved_2: 0,
    reserved_3: 0,
    source: c";unknown;unknown;0;0;;".as_ptr(),
};
static REDUCTION_LOCK: Lock = [const { AtomicU64::new(0) }; 4];
const STATIC_SCHEDULE: i32 = 34;
/// The answers of `__kmpc_reduce_nowait` that leave the calling thread something to add.
const REDUCE_EXCLUSIVELY: c_int = 1;
const REDUCE_ATOMICALLY: c_int = 2;

pub struct Llvm {
    fork: unsafe extern "C" fn(&Ident, i32, Outlined, ...),
    barrier: extern "C" fn(&Ident, i32),
    start_loop: extern "C" fn(&Ident, i32, i32, &mut i32, &mut i32, &mut i32, &mut i32, i32, i32),
    end_loop: extern "C" fn(&Ident, i32),
    start_reduction: unsafe extern "C" fn(&Ident, i32, i32, usize, *mut f64, Join, &Lock) -> c_int,
    end_reduction: extern "C" fn(&Ident, i32, &Lock),
}

impl Llvm {
    pub fn load() -> Result<Self, OpenMpError> {
        let library = open(&["libomp.so.5", "libomp.so", "libiomp5.so"])?;
        // SAFETY: the fields have the types of the runtime's ABI.
        unsafe {
            Ok(Self {
                fork: function(library, "__kmpc_fork_call")?,
                barrier: function(library, "__kmpc_barrier")?,
                start_loop: function(library, "__kmpc_for_static_init_4")?,
                end_loop: function(library, "__kmpc_for_static_fini")?,
                start_reduction: function(library, "__kmpc_reduce_nowait")?,
                end_reduction: function(library, "__kmpc_end_reduce_nowait")?,
            })
        }
    }

    fn region(&self, body: Body) {
        unsafe extern "C" fn outlined(id: *const i32, number: *const i32, body: *const c_void) {
            // SAFETY: the runtime passes valid pointers to its two ids, and then the pointer to a live
            // `Body` that `region` gave it.
            unsafe { (*body.cast::<Body>())(*id, *number as usize) }
        }
        // SAFETY: exactly one pointer follows, as the count says. The call returns only when all
        // threads have left `body`.
        unsafe { (self.fork)(&IDENT, 1, outlined, &raw const body) }
    }

    /// The number of iterations that a static schedule gives this thread.
    fn own_iterations(&self, id: i32, iterations: i32) -> i32 {
        let (mut is_last, mut first, mut last, mut stride) = (0, 0, iterations - 1, 1);
        (self.start_loop)(
            &IDENT,
            id,
            STATIC_SCHEDULE,
            &mut is_last,
            &mut first,
            &mut last,
            &mut stride,
            1,
            1,
        );
        (self.end_loop)(&IDENT, id);
        last + 1 - first
    }
}

impl Api for Llvm {
    fn parallel(&self, body: &(dyn Fn(usize) + Sync)) {
        self.region(&|_, number| body(number));
    }

    fn barriers(&self, count: u64) {
        self.region(&|id, _| (0..count).for_each(|_| (self.barrier)(&IDENT, id)));
    }

    fn parallel_for(&self, iterations: i32) {
        self.region(&|id, _| _ = self.own_iterations(id, iterations));
    }

    fn reduction(&self, iterations: i32) -> f64 {
        unsafe extern "C" fn join(into: *mut f64, other: *const f64) {
            // SAFETY: each points to a thread's `part`, and those threads are blocked in the runtime.
            unsafe { *into += *other }
        }
        let sum = AtomicU64::new(0);
        self.region(&|id, _| {
            let mut part = f64::from(self.own_iterations(id, iterations));
            // SAFETY: `part` outlives the call. By then the runtime has joined it, or has left that
            // to this thread.
            match unsafe {
                (self.start_reduction)(
                    &IDENT,
                    id,
                    1,
                    size_of::<f64>(),
                    &raw mut part,
                    join,
                    &REDUCTION_LOCK,
                )
            } {
                REDUCE_EXCLUSIVELY => {
                    sum.store((f64::from_bits(sum.load(Relaxed)) + part).to_bits(), Relaxed);
                    (self.end_reduction)(&IDENT, id, &REDUCTION_LOCK);
                }
                REDUCE_ATOMICALLY => add_atomically(&sum, part),
                _ => {}
            }
        });
        f64::from_bits(sum.into_inner())
    }
}
