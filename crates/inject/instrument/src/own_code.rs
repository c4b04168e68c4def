//! Recognises the code of eaves's marker runtime, which must not be counted as the program's.

use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The no-op with which the runtime's entry point begins; see `crates/measure/marker/c/entry.c`.
#[cfg(target_arch = "x86_64")]
const SIGNATURE: [u8; 8] = *b"\x0f\x1f\x84\x00EAVS";
/// `bti c` and `movz xzr, #0xeae5`.
#[cfg(target_arch = "aarch64")]
const SIGNATURE: [u8; 8] = 0xd29d_5cbf_d503_245f_u64.to_le_bytes();
/// The signature is followed by a jump, and then by the offsets of the runtime's start and of its
/// code's end.
const BOUNDS_OFFSET: usize = SIGNATURE.len() + if cfg!(target_arch = "x86_64") { 5 } else { 4 };

/// The no-op at which the runtime needs the thread's simulated counters to be up to date.
#[cfg(target_arch = "x86_64")]
pub const SETTLE: [u8; 8] = *b"\x0f\x1f\x84\x00EAVF";

/// The runtime's address range. Only the first runtime that a process loads stays in use.
static CODE: Range<AtomicUsize> = AtomicUsize::new(0)..AtomicUsize::new(0);

/// Whether the block that begins with the code `first` belongs to the runtime.
///
/// # Safety
/// `start` is the instruction's address in the program's memory.
pub unsafe fn contains(start: *const u8, first: &[u8]) -> bool {
    let address = start.addr();
    if first == SIGNATURE && CODE.end.load(Relaxed) == 0 {
        // SAFETY: the bounds follow the signature.
        let [start, end] = unsafe { start.add(BOUNDS_OFFSET).cast::<[i32; 2]>().read_unaligned() };
        CODE.start.store(address.wrapping_add_signed(start as isize), Relaxed);
        CODE.end.store(address.wrapping_add_signed(end as isize), Relaxed);
    }
    (CODE.start.load(Relaxed)..CODE.end.load(Relaxed)).contains(&address)
}
