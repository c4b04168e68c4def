//! What a program's file gives away about its use of OpenMP.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memchr::memmem;

const BLOCK_BYTES: u64 = 1 << 20;
/// Longer than any word that is searched for.
const OVERLAP: usize = 64;

/// Whether it calls for nested parallelism. The names that it imports lie near the file's start.
pub fn enables_nesting(image: &Path) -> bool {
    mentions(image, &["omp_set_nested", "omp_set_max_active_levels"], 1)
}

/// For a statically linked program.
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
