//! Builds DynamoRIO and the client, for `src/lib.rs` to embed.

mod engine;

use eaves_build::{link_freestanding, out_dir, run, watch};

fn main() {
    watch(&["crates/measure/exact/c", "crates/measure/exact/patches"]);
    let architecture = std::env::var("CARGO_CFG_TARGET_ARCH").expect("Cargo sets it");
    let (built, out) = (engine::build(&architecture), out_dir());
    for file in [engine::LIBRARY, engine::LICENCE] {
        let source = built.join(file);
        std::fs::copy(&source, out.join(source.file_name().unwrap()))
            .expect("the engine has been built");
    }
    run(link_freestanding("eaves-instrument", &["c/client.c".into()])
        .args([
            "-DLINUX",
            if architecture == "aarch64" { "-DARM_64" } else { "-DX86_64" },
            "-Wno-unused-parameter",
            "-shared",
            "-s",
            "-Wl,--exclude-libs,ALL",
            "-Wl,-z,defs",
            "-I",
        ])
        .arg(built.join("include"))
        .arg(built.join(engine::LIBRARY))
        .arg("-o")
        .arg(out.join("libeaves-client.so")));
}
