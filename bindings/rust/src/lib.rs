//! Marks regions of a program for `eaves stat -m`.
//!
//! ```
//! # fn solve() {}
//! {
//!     let _region = eaves_regions::region("solve");
//!     solve();
//! }
//! assert_eq!(eaves_regions::read("solve", "calls"), Err(eaves_regions::ReadError::Off));
//! ```
//!
//! Without eaves a region is a load and a branch, and the program needs nothing of eaves to run.

#![warn(missing_docs)]

mod stub;

use std::borrow::Cow;
use std::ffi::{c_int, CStr, CString};
use std::marker::PhantomData;

use stub::Marker;

const OFF: c_int = 1;
const NO_REGION: c_int = 2;

/// A region's name, of at most 4,096 bytes. While measuring, a `str` is copied and a `c"literal"` is not.
pub trait Name {
    /// The name as C takes it.
    fn terminated(&self) -> Cow<'_, CStr>;
}

impl Name for CStr {
    fn terminated(&self) -> Cow<'_, CStr> {
        Cow::Borrowed(self)
    }
}

impl Name for str {
    /// A NUL becomes `\x00`, which is how eaves shows other bytes that it cannot print.
    fn terminated(&self) -> Cow<'_, CStr> {
        let spelled = || CString::new(self.replace('\0', "\\x00"));
        Cow::Owned(CString::new(self).or_else(|_| spelled()).unwrap_or_default())
    }
}

impl Name for String {
    fn terminated(&self) -> Cow<'_, CStr> {
        self.as_str().terminated()
    }
}

/// Whether the program runs under `eaves stat -m`.
#[inline]
pub fn is_on() -> bool {
    stub::is_on()
}

#[derive(Debug)]
struct OpenRegion<'a> {
    name: Cow<'a, CStr>,
    stop: Marker,
}

impl<'a> OpenRegion<'a> {
    #[inline]
    fn new(name: &'a (impl Name + ?Sized), start: Marker, stop: Marker) -> Option<Self> {
        let name = is_on().then(|| name.terminated())?;
        stub::mark(start, &name);
        Some(Self { name, stop })
    }
}

impl Drop for OpenRegion<'_> {
    #[inline]
    fn drop(&mut self) {
        stub::mark(self.stop, &self.name);
    }
}

/// Stops its region when it is dropped, also by a panic. It stays on the thread that started it,
/// so it cannot be held across an `.await` of a task that may move:
///
/// ```compile_fail
/// let region = eaves_regions::region("solve");
/// std::thread::spawn(move || drop(region));
/// ```
#[derive(Debug)]
#[must_use = "the region stops when this is dropped; bind it to a name such as `_region`"]
pub struct Region<'a> {
    _open: Option<OpenRegion<'a>>,
    _thread: PhantomData<*const ()>,
}

/// Stops its process-wide region when it is dropped, on any thread.
#[derive(Debug)]
#[must_use = "the region stops when this is dropped; bind it to a name such as `_region`"]
pub struct ProcessRegion<'a> {
    _open: Option<OpenRegion<'a>>,
}

/// Starts a region of the calling thread. Regions may nest, overlap and recurse.
#[inline]
pub fn region(name: &(impl Name + ?Sized)) -> Region<'_> {
    Region { _open: OpenRegion::new(name, Marker::Start, Marker::Stop), _thread: PhantomData }
}

/// Starts a region of every thread in the process, such as one around a call into Rayon.
#[inline]
pub fn process_region(name: &(impl Name + ?Sized)) -> ProcessRegion<'_> {
    ProcessRegion { _open: OpenRegion::new(name, Marker::StartProcess, Marker::StopProcess) }
}

/// Does the one-time work of this thread's first [`region`] now, outside any enclosing one.
pub fn register(name: &(impl Name + ?Sized)) {
    if is_on() {
        stub::mark(Marker::Register, &name.terminated());
    }
}

/// Discards the region's calls so far, such as a warm-up.
pub fn reset(name: &(impl Name + ?Sized)) {
    if is_on() {
        stub::mark(Marker::Reset, &name.terminated());
    }
}

/// Why [`read`] has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadError {
    /// The program is not running under `eaves stat -m`.
    Off,
    /// No region of that name has been started or registered.
    NoRegion,
    /// This run does not count the quantity, or could not in this region.
    Unavailable,
}

impl std::fmt::Display for ReadError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Off => "the program is not running under `eaves stat -m`",
            Self::NoRegion => "no region of that name has been started",
            Self::Unavailable => "this run does not count that quantity",
        })
    }
}

impl std::error::Error for ReadError {}

/// A region's total over its completed calls: `calls`, `seconds`, or a quantity such as `flops_dp`.
pub fn read(name: &(impl Name + ?Sized), quantity: &str) -> Result<f64, ReadError> {
    let mut value = f64::NAN;
    match stub::read(&name.terminated(), &quantity.terminated(), &mut value) {
        0 => Ok(value),
        OFF => Err(ReadError::Off),
        NO_REGION => Err(ReadError::NoRegion),
        _ => Err(ReadError::Unavailable),
    }
}
