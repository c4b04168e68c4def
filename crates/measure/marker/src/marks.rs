//! Markers for code that runs in eaves itself.

use std::ffi::{CString, c_char};

#[derive(Debug, thiserror::Error)]
pub enum MarksError {
    #[error(transparent)]
    Cache(#[from] eaves_launch::CacheError),
    #[error("cannot load the marker library: {0}")]
    Load(#[from] libloading::Error),
}

type Marker = unsafe extern "C" fn(*const c_char);

pub struct Marks {
    start: Marker,
    stop: Marker,
}

impl Marks {
    pub fn load() -> Result<Self, MarksError> {
        let path = crate::unpack_program(&crate::SHARED)?;
        // SAFETY: our own library, with the types of `eaves.h`. It is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            Ok(Self { start: *library.get(b"eaves_start")?, stop: *library.get(b"eaves_stop")? })
        }
    }

    pub fn around(&self, region: &str, work: impl FnOnce()) {
        let name = CString::new(region).unwrap_or_default();
        // SAFETY: the name outlives the call.
        let mark = |marker: Marker| unsafe { marker(name.as_ptr()) };
        mark(self.start);
        work();
        mark(self.stop);
    }
}
