//! Searches a program's executable file for signs of how it uses OpenMP.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memchr::memmem;

const BLOCK_BYTES: u64 = 1 << 20;
/// Blocks overlap by more than the length of any word that is searched for.
const OVERLAP: usize = 64;

/// Whether the program calls a function that enables nested parallelism. The names that it imports
/// lie near the start of the file.
pub fn enables_nesting(image: &Path) -> bool {
    mentions(image, &["omp_set_nested", "omp_set_max_active_levels"], 1)
}

/// Whether a statically linked program contains an OpenMP runtime.
pub fn holds_openmp_runtime(image: &Path) -> bool {
    mentions(image, &["OMP_PLACES"], usize::MAX)
}

fn mentions(path: &Path, words: &[&str], blocks: usize) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let mut bytes = Vec::new();
    for _ in 0..blocks {
        bytes.drain(..bytes.len().saturating_sub(OVERLAP));
        if !matches!((&file).take(BLOCK_BYTES).read_to_end(&mut bytes), Ok(1..)) {
            break;
        }
        if words.iter().any(|word| memmem::find(&bytes, word.as_bytes()).is_some()) {
            return true;
        }
    }
    false
}
