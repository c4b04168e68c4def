//! Lists and encodes hardware events with an embedded libpfm4. The catalogue of any model can be
//! read on any machine, except that the x86 catalogues are built only on x86-64.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{Mutex, OnceLock, PoisonError};

use eaves_launch::{Bundle, Embedded};

const LIBRARY: Embedded = Embedded {
    path: "libeaves-pfm.so",
    contents: include_bytes!(concat!(env!("OUT_DIR"), "/libeaves-pfm.so")),
};
const LICENCE: Embedded =
    Embedded { path: "COPYING", contents: include_bytes!(concat!(env!("OUT_DIR"), "/COPYING")) };

/// libpfm4 formats names into buffers of a fixed size.
const MAX_EVENT_BYTES: usize = 200;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cannot load the catalogue of events: {0}")]
    Unloadable(String),
    #[error("there is no such event")]
    Unknown,
    #[error("{0}")]
    Invalid(String),
}

/// An event, or one of its unit masks, in a model's catalogue.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// The name, as `EVENT` or `EVENT:MASK`.
    pub name: String,
    pub description: String,
}

/// The values of an event's registers: the event selector, then any offcore mask or filters.
pub type Codes = [u64; 4];

type Text = *const c_char;
type Visitor = unsafe extern "C" fn(*mut c_void, Text, Text, Text, Text);

/// The functions of `c/catalogue.c`.
struct Functions {
    list: unsafe extern "C" fn(Text, Visitor, *mut c_void),
    encode: unsafe extern "C" fn(Text, *mut u64, c_int, *mut c_int) -> Text,
    _library: libloading::Library,
}

fn load() -> Result<Functions, Box<dyn std::error::Error>> {
    let path = Bundle { name: "libpfm", files: &[LIBRARY, LICENCE] }.unpack()?.join(LIBRARY.path);
    // SAFETY: The library is the embedded one, which runs no code when it is loaded. The function
    // types match `c/catalogue.c`, and the pointers are stored with the library that they point
    // into.
    unsafe {
        let library = libloading::Library::new(path)?;
        let (list, encode) = (*library.get(b"catalogue_list")?, *library.get(b"catalogue_encode")?);
        Ok(Functions { list, encode, _library: library })
    }
}

fn with_library<T>(action: impl FnOnce(&Functions) -> T) -> Result<T, Error> {
    static LOADED: OnceLock<Result<Mutex<Functions>, Error>> = OnceLock::new();
    let unloadable = |error: Box<dyn std::error::Error>| Error::Unloadable(error.to_string());
    match LOADED.get_or_init(|| load().map(Mutex::new).map_err(unloadable)) {
        Ok(functions) => Ok(action(&functions.lock().unwrap_or_else(PoisonError::into_inner))),
        Err(error) => Err(error.clone()),
    }
}

/// # Safety
/// `text` must be null or point to a NUL-terminated string.
unsafe fn owned(text: Text) -> Option<String> {
    // SAFETY: The pointer is not null, so the caller guarantees a NUL-terminated string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().trim().to_owned())
}

/// Lists every event and unit mask of a model such as `skx`. The list is empty for a model that
/// this build lacks.
pub fn list(model: &str) -> Result<Vec<Entry>, Error> {
    unsafe extern "C" fn visit(to: *mut c_void, event: Text, about: Text, mask: Text, more: Text) {
        // SAFETY: `to` points to the vector that `list` passes, and each text is null or a C
        // string.
        let (entries, [event, about, mask, more]) = unsafe {
            (&mut *to.cast::<Vec<Entry>>(), [event, about, mask, more].map(|t| owned(t)))
        };
        let name = [event, mask].into_iter().flatten().collect::<Vec<_>>().join(":");
        entries.push(Entry { name, description: more.or(about).unwrap_or_default() });
    }
    let (model, mut entries) = (CString::new(model).unwrap_or_default(), Vec::<Entry>::new());
    // SAFETY: The model's name and the vector outlive the call, which keeps neither pointer.
    with_library(|library| unsafe {
        (library.list)(model.as_ptr(), visit, (&raw mut entries).cast());
    })?;
    Ok(entries)
}

/// Encodes an event, given with any unit masks and libpfm4 modifiers, as in `L2_RQSTS:MISS`.
pub fn encode(model: &str, event: &str) -> Result<Codes, Error> {
    if event.len() > MAX_EVENT_BYTES {
        return Err(Error::Invalid(format!("it is longer than {MAX_EVENT_BYTES} bytes")));
    }
    let name = CString::new(format!("{model}::{event}")).map_err(|_| Error::Unknown)?;
    let (mut codes, mut is_unknown) = (Codes::default(), 0);
    // SAFETY: The pointers outlive the call, which writes at most `room` codes and returns null or
    // a static C string.
    let problem = with_library(|library| unsafe {
        let room = codes.len() as c_int;
        owned((library.encode)(name.as_ptr(), codes.as_mut_ptr(), room, &raw mut is_unknown))
    })?;
    match problem {
        None => Ok(codes),
        Some(_) if is_unknown != 0 => Err(Error::Unknown),
        Some(problem) => Err(Error::Invalid(problem)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_processors_events_are_listed_and_encoded() {
        // INST_RETIRED is event 8 in the Arm architecture.
        assert_eq!(encode("arm_n1", "inst_retired").unwrap()[0] & 0xffff, 8);
        assert!(list("arm_n1").unwrap().iter().any(|entry| entry.name == "INST_RETIRED"));
        assert_eq!(encode("arm_n1", "NO_SUCH"), Err(Error::Unknown));
        assert!(matches!(encode("arm_n1", "INST_RETIRED:NO_SUCH"), Err(Error::Invalid(_))));
        assert_eq!(list("no such model"), Ok(Vec::new()));
    }
}
