//! Allocates memory and touches every page of it, so that the kernel must really provide it.

use eaves_bench::{PageSize, Pages};
use eaves_result::Problem;

/// Gives every page different contents, so that the kernel neither merges pages nor maps the zero
/// page.
pub fn touched(bytes: u64) -> Result<Pages, Problem> {
    const MIN_PAGE_BYTES: usize = 4096;
    let pages = Pages::new(bytes as usize, PageSize::Default);
    let mut pages = pages.map_err(|error| {
        Problem::new(
            format!("cannot allocate memory: {error}"),
            "raise `ulimit -v`, or vm.overcommit_ratio",
        )
    })?;
    for page in pages.bytes_mut().chunks_exact_mut(MIN_PAGE_BYTES) {
        let address = page.as_ptr().addr().to_ne_bytes();
        page[..address.len()].copy_from_slice(&address);
    }
    Ok(std::hint::black_box(pages))
}
