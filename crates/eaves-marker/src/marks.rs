//! Markers for code that runs in eaves itself.

use std::ffi::{CString, c_char, c_int};

#[derive(Debug, thiserror::Error)]
pub enum MarksError {
    #[error(transparent)]
    Cache(#[from] eaves_launch::CacheError),
    #[error("cannot load the marker library: {0}")]
    Load(#[from] libloading::Error),
}

/// The function of `c/marks.c`.
pub struct Marks(unsafe extern "C" fn(c_int, *const c_char));

impl Marks {
    pub fn load() -> Result<Self, MarksError> {
        let path = crate::unpack_program(&crate::MARKS)?;
        // SAFETY: our own library, with the type of its source. It is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            Ok(Self(*library.get(b"mark")?))
        }
    }

    pub fn around(&self, region: &str, work: impl FnOnce()) {
        let name = CString::new(region).unwrap_or_default();
        // SAFETY: the name outlives the call.
        let mark = |is_start: bool| unsafe { (self.0)(is_start.into(), name.as_ptr()) };
        mark(true);
        work();
        mark(false);
    }
}
