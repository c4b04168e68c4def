//! The functions of `eaves.h`, made safe to call.

use std::ffi::{c_int, CStr};

#[cfg(target_os = "linux")]
mod c {
    use std::ffi::{c_char, c_int, c_void};

    extern "C" {
        pub static eaves_functions: *const c_void;
        pub fn eaves_start(region: *const c_char);
        pub fn eaves_stop(region: *const c_char);
        pub fn eaves_start_process(region: *const c_char);
        pub fn eaves_stop_process(region: *const c_char);
        pub fn eaves_register(region: *const c_char);
        pub fn eaves_reset(region: *const c_char);
        pub fn eaves_read(region: *const c_char, what: *const c_char, value: *mut f64) -> c_int;
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Marker {
    Start,
    Stop,
    StartProcess,
    StopProcess,
    Register,
    Reset,
}

#[cfg(target_os = "linux")]
#[inline]
pub fn is_on() -> bool {
    // SAFETY: only a constructor writes it, before any Rust code of this library can run.
    unsafe { !c::eaves_functions.is_null() }
}

#[cfg(target_os = "linux")]
#[inline]
pub fn mark(marker: Marker, region: &CStr) {
    let function = match marker {
        Marker::Start => c::eaves_start,
        Marker::Stop => c::eaves_stop,
        Marker::StartProcess => c::eaves_start_process,
        Marker::StopProcess => c::eaves_stop_process,
        Marker::Register => c::eaves_register,
        Marker::Reset => c::eaves_reset,
    };
    // SAFETY: each function only reads the C string, and keeps no pointer to it.
    unsafe { function(region.as_ptr()) }
}

#[cfg(target_os = "linux")]
pub fn read(region: &CStr, quantity: &CStr, value: &mut f64) -> c_int {
    // SAFETY: the function reads two C strings, and writes one double to `value`.
    unsafe { c::eaves_read(region.as_ptr(), quantity.as_ptr(), value) }
}

#[cfg(not(target_os = "linux"))]
pub fn is_on() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn mark(_: Marker, _: &CStr) {}

#[cfg(not(target_os = "linux"))]
pub fn read(_: &CStr, _: &CStr, _: &mut f64) -> c_int {
    crate::OFF
}
