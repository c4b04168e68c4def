//! Builds libpfm4 and `c/catalogue.c` into a shared library, which `src/lib.rs` embeds. If libpfm4
//! were linked into eaves, its tables would be relocated at every start.

use eaves_build::{c_compiler, out_dir, package_source, run, watch};

fn main() {
    watch(&["crates/measure/pfm/c"]);
    let source = package_source("pfm-sys").join("libpfm4");
    let mut compiler = c_compiler();
    let mut families = vec!["common", "arm.", "arm_armv8", "arm_armv9"];
    // libpfm4's x86 code has inline assembly, while its Arm code compiles anywhere.
    if std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("x86_64") {
        families.extend(["amd64", "intel"]);
        compiler.args(["-DCONFIG_PFMLIB_ARCH_X86", "-DCONFIG_PFMLIB_ARCH_X86_64"]);
    }
    let is_wanted = |name: &str| {
        families.iter().any(|family| name.starts_with(&format!("pfmlib_{family}")))
            && name.ends_with(".c")
            && !name.contains("perf_event")
    };
    let mut files: Vec<_> = (source.join("lib").read_dir().expect("libpfm4 has lib/").flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_wanted))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    run(compiler
        // Without `__linux__`, libpfm4 only encodes events and never inspects the machine.
        .args(["-DCONFIG_PFMLIB_ARCH_ARM64", "-U__linux__", "-Dgetenv=catalogue_setting"])
        // Two uncore models that eaves never uses have their encoders in the omitted files.
        .args(
            ["kunpeng", "tx2"]
                .map(|model| format!("-Dpfm_{model}_unc_get_event_encoding=pfm_arm_get_encoding")),
        )
        .args(["-O0", "-w", "-s", "-shared", "-fvisibility=hidden", "-Wl,-z,defs,-Bsymbolic", "-I"])
        .arg(source.join("include"))
        .args(files)
        .args(["c/catalogue.c", "-o"])
        .arg(out_dir().join("libeaves-pfm.so")));
    let licence = std::fs::read(source.join("COPYING")).expect("libpfm4 has its licence");
    std::fs::write(out_dir().join("COPYING"), licence).expect("the target directory is writable");
}
