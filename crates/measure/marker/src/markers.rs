//! Markers for code that runs inside eaves itself, such as the benchmark kernels.

use std::ffi::{CString, c_char};

use crate::{SHARED, unpack_program};

#[derive(Debug, thiserror::Error)]
pub enum MarksError {
    #[error(transparent)]
    Cache(#[from] eaves_launch::CacheError),
    #[error("cannot load the marker library: {0}")]
    Load(#[from] libloading::Error),
}

type Marker = unsafe extern "C" fn(*const c_char);

/// The marker functions, loaded into this process.
pub struct Markers {
    start: Marker,
    stop: Marker,
}

impl Markers {
    pub fn load() -> Result<Self, MarksError> {
        let path = unpack_program(&SHARED)?;
        // SAFETY: this is our own library, whose functions have the types in `eaves.h`. It is
        // leaked, so they stay valid.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            Ok(Self { start: *library.get(b"eaves_start")?, stop: *library.get(b"eaves_stop")? })
        }
    }

    /// Runs `work` inside a region of the calling thread.
    pub fn around(&self, region: &str, work: impl FnOnce()) {
        let name = CString::new(region).unwrap_or_default();
        // SAFETY: the name outlives the call.
        let mark = |marker: Marker| unsafe { marker(name.as_ptr()) };
        mark(self.start);
        work();
        mark(self.stop);
    }
}
