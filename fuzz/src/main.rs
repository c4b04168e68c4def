//! Hands libFuzzer's inputs to the target that `EAVES_FUZZ_TARGET` names.

#![no_main]

mod targets;

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use targets::{TARGETS, Target};

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("EAVES_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("the targets are {:?}", Vec::from_iter(TARGETS.iter().map(|it| it.name)));
        std::process::exit(2)
    })
});

fn plant_seeds() {
    let Some(corpus) = env::var_os("EAVES_FUZZ_CORPUS") else { return };
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for (number, seed) in CHOSEN.seeds(&repository).into_iter().enumerate() {
        std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    (CHOSEN.run)(input);
});

/// Boundary values at which arithmetic breaks. Byte mutations rarely turn an ordinary number into one.
const EDGES: &str = "0 1 -1 255 65536 2147483647 4294967295 72057594037927936 4611686018427387904 \
    9223372036854775807 18446744073709551615 1e18 1e308 1e-15 1e-308";

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let (seed, edges) = (seed as usize, Vec::from_iter(EDGES.split(' ')));
    let from = (seed >> 8) % size.max(1);
    let Some(start) =
        (from..size).find(|&at| data[at].is_ascii_digit()).filter(|_| seed.is_multiple_of(3))
    else {
        return libfuzzer_sys::fuzzer_mutate(data, size, most);
    };
    let end = (start..size).find(|&at| !data[at].is_ascii_digit()).unwrap_or(size);
    let changed =
        [&data[..start], edges[seed / 3 % edges.len()].as_bytes(), &data[end..size]].concat();
    let length = changed.len().min(most);
    data[..length].copy_from_slice(&changed[..length]);
    length
});
