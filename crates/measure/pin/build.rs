//! Compiles the preload library, which `src/plan.rs` embeds.

use std::path::PathBuf;

#[allow(dead_code)]
#[path = "src/protocol.rs"]
mod protocol;

fn main() {
    eaves_build::watch(&["crates/measure/pin/preload", "crates/measure/pin/src/protocol.rs"]);
    let mut sources: Vec<PathBuf> =
        std::fs::read_dir("preload").unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();

    let mut command = eaves_build::link_preload("libeaves-pin.so");
    command.arg("-fvisibility=hidden");
    // Binding at load keeps the loader out of signal handlers and the children of vfork.
    command.arg("-Wl,-z,now");
    command.args(protocol::definitions().iter().map(|definition| format!("-D{definition}")));
    eaves_build::run(command.args(sources).arg("-lgcc"));
}
