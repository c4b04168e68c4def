//! Builds the marker run-time, the marker library and two test programs, which `src/lib.rs` embeds.

use std::process::Command;

use eaves_build::{c_compiler, link_freestanding, out_dir, run, watch, workspace};

fn main() {
    watch(&["crates/measure/marker/c", "crates/measure/preload/c", "include"]);
    let out = out_dir();
    let compile = |output: &str| -> Command {
        let mut compiler = c_compiler();
        compiler
            .arg("-I")
            .arg(workspace().join("include"))
            .args(["-I../preload/c", "-pthread"])
            .arg("-o")
            .arg(out.join(output));
        compiler
    };

    // The preload's load.c maps this itself, so it may need nothing but relative relocations.
    run(link_freestanding("eaves-runtime", &["c/entry.c".into()])
        .args(["-static-pie", "-Wl,-e,eaves_entry", "-Wl,-z,text", "-o"])
        .arg(out.join("runtime")));

    let library = out.join("libeaves.a");
    let _ = std::fs::remove_file(&library);
    let mut archiver = cc::Build::new().get_archiver();
    archiver.arg("crsD").arg(&library);
    let objects: [(&str, &[&str]); 3] = [
        ("markers", &["c/markers.c"]),
        ("load", &["../preload/c/load.c"]),
        ("threads", &["-DEAVES_COUNTING", "-DEAVES_STATIC", "../preload/c/wrappers.c"]),
    ];
    for (name, arguments) in objects {
        run(compile(&format!("{name}.o")).args(["-c", "-fno-lto"]).args(arguments));
        archiver.arg(out.join(format!("{name}.o")));
    }
    run(&mut archiver);

    // The library is never unloaded, since the run-time calls back into it at each fork and thread
    // exit.
    run(compile("libeaves-shared.so")
        .args(["-shared", "-s", "-Wl,-soname,libeaves-shared.so,-z,nodelete,-u,eaves_start"])
        .arg(&library));
    for name in ["cost", "known"] {
        run(compile(name).args(["-s", "-fPIE", &format!("c/{name}.c")]).arg(&library));
    }
}
