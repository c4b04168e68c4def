//! Tests the installed prefix, its library, and programs that were built against LIKWID itself.

mod calls;
mod install;
#[cfg(target_arch = "x86_64")]
mod markers;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use eaves_testkit::{Built, compile, run};

use crate::EAVES;

/// An installation prefix. It is moved after installing, so every test shows that it is
/// relocatable.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let [first, last] = ["first", "moved"]
        .map(|name| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("likwid-{name}")));
    let _ = [&first, &last].map(std::fs::remove_dir_all);
    run(install(&first).env_remove("FC")).succeeded();
    std::fs::rename(first, &last).unwrap();
    last
});

fn install(prefix: &Path) -> Command {
    let mut command = Command::new(EAVES);
    command.args(["sdk", "install", "--likwid"]).arg(prefix);
    command
}

fn in_prefix(path: &str) -> String {
    PREFIX.join(path).display().to_string()
}

/// Debian's library.
fn real_library() -> Option<PathBuf> {
    let path = format!("/usr/lib/{}-linux-gnu/liblikwid.so.5.2", std::env::consts::ARCH);
    Some(PathBuf::from(path)).filter(|path| path.exists())
}

/// Builds a program against the system's own LIKWID.
fn build(compiler: &str, source: &str, flags: &str) -> Built {
    let flags: Vec<&str> =
        ["-O2", "-pthread"].into_iter().chain(flags.split_whitespace()).collect();
    compile(compiler, &format!("likwid/{source}"), &flags)
}

fn build_with_prefix(compiler: &str, source: &str, flags: &str) -> Built {
    let [include, lib] = ["include", "lib"].map(in_prefix);
    build(compiler, source, &format!("-I{include} -L{lib} -Wl,-rpath,{lib} {flags}"))
}
