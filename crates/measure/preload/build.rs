//! Links the preload once for each combination of its parts. `src/lib.rs` embeds the results.

use std::path::PathBuf;
use std::process::Command;

#[allow(dead_code)]
#[path = "src/protocol.rs"]
mod protocol;

fn add_counting(link: &mut Command) {
    link.args(["-DEAVES_COUNTING", "c/load.c"]);
}

fn add_placement(link: &mut Command) {
    let mut sources: Vec<PathBuf> =
        std::fs::read_dir("c/placement").unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    // Binding at load keeps the loader out of signal handlers and the children of vfork.
    link.args(["-DEAVES_PLACEMENT", "-Wl,-z,now"]);
    link.args(protocol::definitions().iter().map(|definition| format!("-D{definition}")));
    link.args(sources);
}

fn build(name: &str, parts: &[fn(&mut Command)]) {
    let mut link = eaves_build::link_preload(name);
    link.args(["-fvisibility=hidden", "c/wrappers.c"]);
    parts.iter().for_each(|add| add(&mut link));
    eaves_build::run(link.arg("-lgcc"));
}

fn main() {
    eaves_build::watch(&["crates/measure/preload/c", "crates/measure/preload/src/protocol.rs"]);
    build("libeaves-pin.so", &[add_placement]);
    build("libeaves-threads.so", &[add_counting]);
    build("libeaves-pin-threads.so", &[add_placement, add_counting]);
}
