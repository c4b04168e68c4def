//! LLVM's libomp and Intel's libiomp5, through the `__kmpc` calls that Clang emits.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Api, OpenMpError, add_atomically, function, open};

/// Gets the runtime's id of the thread, and its number in the team.
type Body<'a> = &'a (dyn Fn(i32, usize) + Sync);
type Outlined = unsafe extern "C" fn(*const i32, *const i32, *const c_void);
type Join = unsafe extern "C" fn(*mut f64, *const f64);
type Lock = [AtomicU64; 4];

/// The runtime's `ident_t`.
#[repr(C)]
struct Place([i32; 4], *const c_char);

// SAFETY: it points to a constant string.
unsafe impl Sync for Place {}

/// Made by a compiler, which has also written an atomic reduction.
static PLACE: Place = Place([0, 0x02 | 0x10, 0, 0], c";unknown;unknown;0;0;;".as_ptr());
static REDUCTION_LOCK: Lock = [const { AtomicU64::new(0) }; 4];
const STATIC_SCHEDULE: i32 = 34;

pub struct Llvm {
    fork: unsafe extern "C" fn(&Place, i32, Outlined, ...),
    barrier: extern "C" fn(&Place, i32),
    start_loop: extern "C" fn(&Place, i32, i32, &mut i32, &mut i32, &mut i32, &mut i32, i32, i32),
    end_loop: extern "C" fn(&Place, i32),
    start_reduction: unsafe extern "C" fn(&Place, i32, i32, usize, *mut f64, Join, &Lock) -> c_int,
    end_reduction: extern "C" fn(&Place, i32, &Lock),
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
            // SAFETY: the runtime passes its two ids, and then what `region` passed.
            unsafe { (*body.cast::<Body>())(*id, *number as usize) }
        }
        // SAFETY: one pointer follows, as told, and the call returns only when all have left `body`.
        unsafe { (self.fork)(&PLACE, 1, outlined, &raw const body) }
    }

    /// How many iterations this thread has.
    fn share(&self, id: i32, iterations: i32) -> i32 {
        let (mut is_last, mut first, mut last, mut stride) = (0, 0, iterations - 1, 1);
        (self.start_loop)(
            &PLACE,
            id,
            STATIC_SCHEDULE,
            &mut is_last,
            &mut first,
            &mut last,
            &mut stride,
            1,
            1,
        );
        (self.end_loop)(&PLACE, id);
        last + 1 - first
    }
}

impl Api for Llvm {
    fn parallel(&self, body: &(dyn Fn(usize) + Sync)) {
        self.region(&|_, number| body(number));
    }

    fn barriers(&self, count: u64) {
        self.region(&|id, _| (0..count).for_each(|_| (self.barrier)(&PLACE, id)));
    }

    fn parallel_for(&self, iterations: i32) {
        self.region(&|id, _| _ = self.share(id, iterations));
    }

    fn reduction(&self, iterations: i32) -> f64 {
        unsafe extern "C" fn join(into: *mut f64, other: *const f64) {
            // SAFETY: both are some thread's `part`, and those threads wait meanwhile.
            unsafe { *into += *other }
        }
        let sum = AtomicU64::new(0);
        self.region(&|id, _| {
            let mut part = f64::from(self.share(id, iterations));
            // SAFETY: `part` lives until the call returns, by when it has been joined or is ours to add.
            match unsafe {
                (self.start_reduction)(
                    &PLACE,
                    id,
                    1,
                    size_of::<f64>(),
                    &raw mut part,
                    join,
                    &REDUCTION_LOCK,
                )
            } {
                1 => {
                    sum.store((f64::from_bits(sum.load(Relaxed)) + part).to_bits(), Relaxed);
                    (self.end_reduction)(&PLACE, id, &REDUCTION_LOCK);
                }
                2 => add_atomically(&sum, part),
                _ => {}
            }
        });
        f64::from_bits(sum.into_inner())
    }
}
