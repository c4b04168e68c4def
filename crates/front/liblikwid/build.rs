use std::process::Command;

use eaves_build::{c_compiler, link_preload, out_dir, run, watch, workspace};

/// The source files that are the same in every release.
const COMMON: [&str; 10] = [
    "absent",
    "ask",
    "configuration",
    "connect",
    "control",
    "fortran",
    "markers",
    "perfmon",
    "placement",
    "timer",
];

fn with_flags(mut compiler: Command) -> Command {
    compiler.args(["-fvisibility=hidden", "-DEAVES_LIKWID_OWN_BSTRING", "-Iinclude"]);
    // A marker then finds its thread with one load, and little of it counts in the region.
    compiler.args(["-ftls-model=initial-exec", "-I"]).arg(workspace().join("include"));
    compiler
}

fn compiler() -> Command {
    let mut compiler = with_flags(c_compiler());
    compiler.arg("-pthread");
    compiler
}

fn shared_library(name: &str) -> Command {
    let mut link = compiler();
    // The library is never unloaded, because the marker runtime has handlers in it. LIKWID itself
    // may be loaded beside it.
    link.args(["-shared", "-s", "-Wl,-z,nodelete,-z,now,-z,defs,-Bsymbolic-functions", "-o"]);
    link.arg(out_dir().join(name)).arg(format!("-Wl,-soname,{name}"));
    link
}

fn main() {
    watch(&[
        "crates/front/liblikwid/c",
        "crates/front/liblikwid/include",
        "crates/measure/marker/c",
        "crates/measure/preload/c",
        "include/eaves.h",
    ]);
    let common = out_dir().join("common.o");
    run(compiler()
        .args(["-r", "-nostdlib", "-o"])
        .arg(&common)
        .args(COMMON.map(|name| format!("c/{name}.c")))
        .arg("-I../../measure/preload/c")
        .args(["../../measure/marker/c/markers.c", "../../measure/preload/c/load.c"]));
    for minor in 0..=4 {
        run(shared_library(&format!("liblikwid.so.5.{minor}"))
            .arg(format!("-DEAVES_LIKWID_LAYOUT=5{minor}"))
            .args(["-Os", "-Wl,--version-script=c/exports.map", "c/topology.c", "c/power.c"])
            .arg(&common));
    }
    run(with_flags(link_preload("libeaves-likwid.so"))
        .args(["-Wl,-z,nodelete,-z,now,-Bsymbolic-functions", "-foptimize-sibling-calls"])
        .args(["-DWITHOUT_GPUS", "c/preload.c", "c/fortran.c", "-lgcc"]));
}
