//! Compiles the preload library, which `src/plan.rs` embeds.

use std::path::PathBuf;
use std::process::Command;

#[allow(dead_code)]
#[path = "src/protocol.rs"]
mod protocol;

fn main() {
    eaves_build::watch(&["crates/eaves-pin/preload", "crates/eaves-pin/src/protocol.rs"]);
    let mut sources: Vec<PathBuf> =
        std::fs::read_dir("preload").unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();

    let compiler = eaves_build::c_compiler();
    let mut command = Command::new(compiler.get_program());
    // A statically linked eaves still needs a shared library here.
    command.args(compiler.get_args().filter(|flag| *flag != "-static"));
    // Either would turn functions that the library defines into inline wrappers or aliases.
    command.args(["-U_FORTIFY_SOURCE", "-U_FILE_OFFSET_BITS"]);
    command.args(["-D_GNU_SOURCE", "-fvisibility=hidden", "-shared", "-s"]);
    // Binding at load keeps the loader out of signal handlers and the children of vfork.
    command.arg("-Wl,-z,now");
    command.args(protocol::definitions().iter().map(|definition| format!("-D{definition}")));
    command.args(sources).args(["-pthread", "-ldl", "-o"]);
    eaves_build::run(command.arg(eaves_build::out_dir().join("libeaves-pin.so")));
}
