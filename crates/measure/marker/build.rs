use std::process::Command;

use eaves_build::{c_compiler, link_freestanding, link_preload, out_dir, run, watch, workspace};

fn main() {
    watch(&["crates/measure/marker/c", "include"]);
    let out = out_dir();
    let compile = |output: &str| -> Command {
        let mut compiler = c_compiler();
        compiler
            .arg("-I")
            .arg(workspace().join("include"))
            .arg("-pthread")
            .arg("-o")
            .arg(out.join(output));
        compiler
    };

    // c/load.c maps this by hand, so it must need nothing but relative relocations.
    run(link_freestanding("eaves-runtime", &["c/entry.c".into()])
        .args(["-static-pie", "-Wl,-e,eaves_entry", "-Wl,-z,text", "-o"])
        .arg(out.join("runtime")));

    run(link_preload("libeaves-threads.so").args([
        "-DEAVES_PRELOAD",
        "c/threads.c",
        "c/load.c",
        "-lgcc",
    ]));

    let library = out.join("libeaves.a");
    let _ = std::fs::remove_file(&library);
    let mut archiver = cc::Build::new().get_archiver();
    archiver.arg("crsD").arg(&library);
    for name in ["markers", "load", "threads"] {
        run(compile(&format!("{name}.o")).args(["-c", "-fno-lto", &format!("c/{name}.c")]));
        archiver.arg(out.join(format!("{name}.o")));
    }
    run(&mut archiver);

    // It stays loaded, since the run-time calls back into it at each fork and thread's end.
    run(compile("libeaves-shared.so")
        .args(["-shared", "-s", "-Wl,-soname,libeaves-shared.so,-z,nodelete,-u,eaves_start"])
        .arg(&library));
    for name in ["cost", "known"] {
        run(compile(name).args(["-s", "-fPIE", &format!("c/{name}.c")]).arg(&library));
    }
}
