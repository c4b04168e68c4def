//! An instruction of the measured program as the engine passes it, and its location for messages.

use core::ffi::CStr;

use eaves_shared_counts::InstructionDescription;
use eaves_sys::sys::Text;

#[repr(C)]
pub struct AppInstruction {
    pub address: *const u8,
    code: *const u8,
    bytes: usize,
}

impl AppInstruction {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: only the C side creates this type, and it passes the bytes of a block's
        // instruction.
        unsafe { core::slice::from_raw_parts(self.code, self.bytes) }
    }
}

/// Writes the file and offset of an address, as a C string.
pub type Locate = unsafe extern "C" fn(address: *const u8, text: *mut u8, bytes: usize);

/// Records `what` and its location in `place`, unless an earlier instruction is recorded there.
pub fn describe(place: &InstructionDescription, locate: Locate, address: *const u8, what: &str) {
    if place.is_described() {
        return;
    }
    let mut location = [0; 128];
    // SAFETY: the callback writes at most the given length.
    unsafe { locate(address, location.as_mut_ptr(), location.len() - 1) };
    let location = CStr::from_bytes_until_nul(&location).unwrap_or_default().to_string_lossy();
    place.describe(Text::<190>::new(format_args!("{what} at {location}")).as_bytes());
}
