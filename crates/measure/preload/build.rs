//! Links the preload once for each combination of its parts. `src/lib.rs` embeds the results.

use std::path::PathBuf;
use std::process::Command;

#[allow(dead_code)]
#[path = "src/protocol.rs"]
mod protocol;

fn add_wrappers(link: &mut Command) {
    link.arg("c/wrappers.c");
}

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
    link.args(sources);
}

fn add_allocations(link: &mut Command) {
    link.args(["-Wl,-z,now", "-fno-builtin", "c/allocations.c"]);
}

fn build(name: &str, parts: &[fn(&mut Command)]) {
    let mut link = eaves_build::link_preload(name);
    link.arg("-fvisibility=hidden");
    link.args(protocol::definitions().iter().map(|definition| format!("-D{definition}")));
    parts.iter().for_each(|add| add(&mut link));
    eaves_build::run(link.arg("-lgcc"));
}

fn main() {
    eaves_build::watch(&["crates/measure/preload/c", "crates/measure/preload/src/protocol.rs"]);
    build("libeaves-pin.so", &[add_wrappers, add_placement]);
    build("libeaves-threads.so", &[add_wrappers, add_counting]);
    build("libeaves-pin-threads.so", &[add_wrappers, add_placement, add_counting]);
    build(protocol::ALLOCATIONS_LIBRARY, &[add_allocations]);
}
