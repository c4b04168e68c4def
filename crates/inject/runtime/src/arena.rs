//! A bump allocator. It never frees, because a thread's last destructor may still call a marker.

use core::sync::atomic::{AtomicUsize, Ordering};

use eaves_sys::sys;

const CHUNK_BYTES: usize = 1 << 18;
/// Allocations are aligned to cache lines, so that two threads never share one.
const ALIGN: usize = 64;
const ADDRESS_BITS: u32 = 48;

/// The low bits hold the next free address, and the high bits the number of aligned units left. A
/// single word needs no lock, which a `fork` could leave held.
static FREE: AtomicUsize = AtomicUsize::new(0);

fn map_zeroed(bytes: usize) -> Option<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    Some(sys::map(bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1)?.expose_provenance())
}

fn zeroed_bytes(bytes: usize) -> Option<*mut u8> {
    let units = bytes.div_ceil(ALIGN);
    if bytes > CHUNK_BYTES / 8 {
        return map_zeroed(bytes).map(core::ptr::with_exposed_provenance_mut);
    }
    let taken = |free: usize| free + units * ALIGN - (units << ADDRESS_BITS);
    let enough = |free: usize| (free >> ADDRESS_BITS >= units).then(|| taken(free));
    let free =
        FREE.fetch_update(Ordering::Relaxed, Ordering::Relaxed, enough).ok().or_else(|| {
            let free = map_zeroed(CHUNK_BYTES)? | (CHUNK_BYTES / ALIGN) << ADDRESS_BITS;
            FREE.store(taken(free), Ordering::Relaxed);
            Some(free)
        })?;
    Some(core::ptr::with_exposed_provenance_mut(free & ((1 << ADDRESS_BITS) - 1)))
}

pub fn leak<T>(value: T) -> Option<&'static mut T> {
    let place = zeroed_bytes(size_of::<T>())?.cast::<T>();
    // SAFETY: the memory is new, large enough, and aligned for every type in this crate.
    unsafe {
        place.write(value);
        Some(&mut *place)
    }
}

pub fn leak_slice<T: Copy>(len: usize, value: T) -> Option<&'static mut [T]> {
    let start = zeroed_bytes(len * size_of::<T>())?.cast::<T>();
    // SAFETY: the memory is new, has room for `len` values, and is aligned for every type in this
    // crate.
    unsafe {
        (0..len).for_each(|index| start.add(index).write(value));
        Some(core::slice::from_raw_parts_mut(start, len))
    }
}

pub fn copy_of(bytes: &[u8]) -> Option<&'static [u8]> {
    let copy = leak_slice(bytes.len(), 0)?;
    copy.copy_from_slice(bytes);
    Some(copy)
}
