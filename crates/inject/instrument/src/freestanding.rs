//! The allocator and panic handler for the build that has no C library.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::c_char;

use eaves_sys::sys::Text;

unsafe extern "C" {
    fn dr_global_alloc(bytes: usize) -> *mut u8;
    fn dr_global_free(memory: *mut u8, bytes: usize);
    fn eaves_fail(message: *const c_char) -> !;
}

struct EngineHeap;

// SAFETY: the engine's heap is thread-safe and aligns to pointers, and `alloc` refuses stricter
// alignments.
unsafe impl GlobalAlloc for EngineHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() > align_of::<usize>() {
            return core::ptr::null_mut();
        }
        // SAFETY: the engine accepts any size.
        unsafe { dr_global_alloc(layout.size()) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got this memory from the engine, with the same size.
        unsafe { dr_global_free(memory, layout.size()) }
    }
}

#[global_allocator]
static HEAP: EngineHeap = EngineHeap;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    // SAFETY: the message is a C string.
    unsafe { eaves_fail(Text::<512>::new(format_args!("{info}")).as_c_str().as_ptr()) }
}
