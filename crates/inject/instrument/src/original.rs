//! An instruction of the program as the engine shows it, and its place in messages.

use core::ffi::CStr;

use eaves_shared_counts::Place;
use eaves_sys::sys::Text;

#[repr(C)]
pub struct Original {
    pub address: *const u8,
    code: *const u8,
    bytes: usize,
}

impl Original {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: only the C side makes these, from a block's instructions.
        unsafe { core::slice::from_raw_parts(self.code, self.bytes) }
    }
}

/// Writes the file and offset of an address, as a C string.
pub type Locate = unsafe extern "C" fn(address: *const u8, text: *mut u8, bytes: usize);

pub fn describe(place: &Place, locate: Locate, address: *const u8, what: &str) {
    if place.is_described() {
        return;
    }
    let mut location = [0; 128];
    // SAFETY: it writes at most the length that it is given.
    unsafe { locate(address, location.as_mut_ptr(), location.len() - 1) };
    let location = CStr::from_bytes_until_nul(&location).unwrap_or_default().to_string_lossy();
    place.describe(Text::<190>::new(format_args!("{what} at {location}")).as_bytes());
}
