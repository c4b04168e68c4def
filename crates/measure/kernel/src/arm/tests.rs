//! Checks the AArch64 encodings against the GNU assembler.

use std::process::Command;

use eaves_result::{Architecture, Isa, Precision};
use eaves_testkit::{need_tool, run};

use crate::language::Settings;
use crate::library::Library;
use crate::lower::{BuildOptions, Variant};
use crate::target::Target;

/// These kernels cover every form of every operation, with small and large offsets.
const KERNELS: [&str; 3] = [
    "a[i] = b[i-1] * x - sqrt(abs(-b[i+1])) / min(c[i], 2) + max(b[i+70000], y); s -= a[i] * c[i]; t += c[i] - x",
    "a[3*i] = b[k[i]] * x + c[5*i+1]; d[k[i]] = a[3*i]",
    "t = b[i]; a[i] = t + t * t; c[i] = t",
];

/// The listing is written separately from the encoding, so the two could disagree.
#[test]
fn the_gnu_assembler_turns_the_listing_into_the_same_bytes() {
    need_tool!("aarch64-linux-gnu-as");
    let (mut bytes, mut text) = (Vec::new(), String::new());
    for (source, precision) in
        KERNELS.into_iter().flat_map(|source| Precision::BOTH.map(|each| (source, each)))
    {
        let kernel = Library::built_in()
            .load(source, &Settings { precision, line_bytes: 64, defines: Vec::new() })
            .unwrap();
        for isa in [Isa::Scalar, Isa::ScalarFma, Isa::Neon, Isa::Sve] {
            let build = BuildOptions {
                target: Target { arch: Architecture::Aarch64, isa, sve_bytes: 64 },
                variant: Variant {
                    unroll: 10,
                    split: 2,
                    prefetch_bytes: 512,
                    fused: true,
                    staggered: true,
                },
                non_temporal: source == KERNELS[2],
                iterations: 10_000_019,
                shifts: vec![1; kernel.arrays.len()],
            };
            let encoded = crate::encode::encode(&kernel.build(&build).unwrap().program, true);
            bytes.extend(encoded.bytes);
            text += &(encoded.text.join("\n") + "\n");
        }
    }
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("all.s"), &text).unwrap();
    let script = "aarch64-linux-gnu-as -march=armv8.2-a+sve all.s -o all.o && aarch64-linux-gnu-objcopy -O binary all.o all.bin";
    run(Command::new("sh").args(["-c", script]).current_dir(&dir)).succeeded();
    let theirs = std::fs::read(dir.path().join("all.bin")).unwrap();
    let differing =
        bytes.chunks(4).zip(theirs.chunks(4)).zip(text.lines()).find(|((a, b), _)| a != b);
    assert_eq!((differing, bytes.len()), (None, theirs.len()));
}
