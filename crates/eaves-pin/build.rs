//! Compiles the preload library, which `src/plan.rs` embeds.

use std::path::PathBuf;

#[allow(dead_code)]
#[path = "src/protocol.rs"]
mod protocol;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=src/protocol.rs");
    let library = PathBuf::from(std::env::var_os("OUT_DIR").unwrap()).join("libeaves-pin.so");
    let mut sources: Vec<PathBuf> =
        std::fs::read_dir("preload").unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();

    let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler();
    let mut command = std::process::Command::new(compiler.path());
    // A statically linked eaves still needs a shared library here.
    command.args(compiler.args().iter().filter(|flag| *flag != "-static"));
    command.args(["-std=gnu11", "-D_GNU_SOURCE", "-fvisibility=hidden", "-shared", "-s"]);
    // Binding at load keeps the loader out of signal handlers and the children of vfork.
    command.args(["-Wl,-z,now", "-Wl,-z,noseparate-code"]);
    command.args(protocol::definitions().iter().map(|definition| format!("-D{definition}")));
    command.args(sources).arg("-o").arg(library).args(["-pthread", "-ldl"]);
    let output = command.output().expect("the C compiler should start");
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "the preload library does not compile:\n{messages}");
    messages.lines().for_each(|line| println!("cargo::warning={line}"));
}
