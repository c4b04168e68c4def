//! Loads and calls a loop that the user wrote and compiled into a shared library.

use std::path::Path;

use crate::{BenchError, PageSize, Pages, Placement};

/// The padding on both sides of each stream, for loops that read neighbouring elements.
const MARGIN_BYTES: usize = 4096;

/// The user's function. It takes the number of elements and the address of each stream.
type Pass = unsafe extern "C" fn(usize, *const *mut u8);

/// A benchmark loop in a user's shared library.
pub struct Foreign {
    pass: Pass,
    streams: usize,
    /// The bytes of the initial value of every element.
    element: Vec<u8>,
    _library: libloading::Library,
}

impl Foreign {
    /// # Safety
    /// The library's `function` must have the type `Pass` and access no more than `streams` arrays.
    /// It is the user's own code, and runs with the user's rights.
    pub unsafe fn load(
        library: &Path,
        function: &str,
        streams: usize,
        element: &[u8],
    ) -> Result<Self, BenchError> {
        let failed = |cause| BenchError::system("load the kernel")(std::io::Error::other(cause));
        // SAFETY: the caller guarantees the function's type. `Self` keeps the library loaded for as
        // long as it holds the function.
        unsafe {
            let library = libloading::Library::new(library).map_err(failed)?;
            let pass = *library.get::<Pass>(function.as_bytes()).map_err(failed)?;
            Ok(Self { pass, streams, element: element.to_vec(), _library: library })
        }
    }

    pub(crate) fn bytes(&self, elements: usize) -> usize {
        self.streams * (elements * self.element.len() + 2 * MARGIN_BYTES)
    }
}

/// One thread's arrays for a foreign loop.
pub(crate) struct ForeignArrays<'a> {
    code: &'a Foreign,
    elements: usize,
    origins: Vec<*mut u8>,
    _pages: Vec<Pages>,
}

impl<'a> ForeignArrays<'a> {
    pub fn new(
        code: &'a Foreign,
        elements: usize,
        placements: &[Placement],
    ) -> Result<Self, BenchError> {
        let (size, mut all_pages, mut origins) = (code.element.len(), Vec::new(), Vec::new());
        for stream in 0..code.streams {
            let placement = placements.iter().find(|placement| placement.array == stream);
            let origin = MARGIN_BYTES + size * placement.map_or(0, |placement| placement.shift);
            let mut pages = Pages::new(origin + elements * size + MARGIN_BYTES, PageSize::Default)
                .map_err(BenchError::system("allocate the streams"))?;
            if let Some(nodes) = placement.and_then(|placement| placement.nodes.as_ref()) {
                let what = format!("place stream {stream} on node {nodes}");
                pages.place(0..pages.bytes().len(), nodes).map_err(BenchError::system(what))?;
            }
            let bytes = pages.bytes_mut();
            bytes.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&code.element));
            origins.push(bytes.as_mut_ptr().wrapping_add(origin));
            all_pages.push(pages);
        }
        Ok(Self { code, elements, origins, _pages: all_pages })
    }

    pub fn run(&mut self, passes: u64) {
        for _ in 0..passes {
            // SAFETY: the caller of `Foreign::load` guaranteed the function's type and number of streams,
            // and each stream has `elements` elements.
            unsafe { (self.code.pass)(self.elements, self.origins.as_ptr()) };
        }
    }
}
