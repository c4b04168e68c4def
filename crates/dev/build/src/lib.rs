//! Helps build scripts to compile the code that runs inside users' programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR").into()
}

pub fn workspace() -> PathBuf {
    let package =
        PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("Cargo sets CARGO_MANIFEST_DIR"));
    let root = package.ancestors().find(|dir| dir.join("Cargo.lock").exists());
    root.expect("the workspace has a lock file").to_owned()
}

/// A directory that debug, release and Clippy builds share, for output that is the same in all of
/// them.
pub fn shared_dir(name: &str) -> PathBuf {
    let out = out_dir();
    let profile = out.ancestors().find(|dir| dir.ends_with("build")).and_then(Path::parent);
    profile.and_then(Path::parent).unwrap_or(&out).join(name)
}

/// Reruns the build script when anything at these paths changes. They are relative to the
/// workspace.
pub fn watch(paths: &[&str]) {
    for path in paths {
        println!("cargo::rerun-if-changed={}", workspace().join(path).display());
    }
}

/// Writes `OUT_DIR/DIRECTORY.rs`, which lists the name and text of each file in a directory of the
/// workspace. A new file is then embedded without a change to any code.
pub fn embed_directory(directory: &str, extension: &str) {
    watch(&[directory]);
    let files = workspace().join(directory).read_dir().expect("the workspace has the directory");
    let mut paths: Vec<_> = files.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == extension));
    paths.sort();
    let entries = paths.iter().map(|path| {
        format!("({:?}, include_str!({path:?})),\n", path.file_stem().unwrap_or_default())
    });
    let list = format!("&[\n{}]", entries.collect::<String>());
    std::fs::write(out_dir().join(format!("{directory}.rs")), list)
        .expect("the target directory is writable");
}

/// Runs the command and returns its standard output. If it fails, the build ends with all that it
/// printed.
pub fn run(command: &mut Command) -> String {
    // The command's `Debug` form is avoided, because it may list the whole environment.
    let line = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{line} failed:\n{stdout}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

/// Starts a Cargo command in this workspace.
pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").expect("Cargo sets CARGO"));
    cargo.current_dir(workspace()).args([subcommand, "--locked"]);
    // Flags meant for eaves itself, such as target-cpu or coverage, would break embedded code.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_ENCODED_RUSTFLAGS", anonymous_paths());
    cargo
}

/// The flag that keeps the builder's home directory out of panic messages.
fn anonymous_paths() -> String {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo"))).unwrap_or_default();
    format!("--remap-path-prefix={}=crates.io", home.join("registry/src").display())
}

/// The directory into which Cargo has unpacked a dependency.
pub fn package_source(name: &str) -> PathBuf {
    let metadata: serde_json::Value =
        serde_json::from_str(&run(cargo("metadata").arg("--format-version=1"))).unwrap();
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == name).expect("Cargo.toml names it");
    Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}

/// The target's C compiler, with optimisation in every profile.
pub fn c_compiler() -> Command {
    let mut command =
        cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler().to_command();
    command.args(["-std=gnu11", "-Wall", "-Wextra"]);
    command
}

/// Starts the command that builds a library for `LD_PRELOAD`. Add C sources and flags to it.
///
/// A preload goes into every program of a run, and one that cannot be loaded ends the program. So it
/// is not linked with this machine's C library, and takes each function from the program's own.
pub fn link_preload(name: &str) -> Command {
    watch(&["crates/dev/build/c"]);
    let shared_library = |output: PathBuf| {
        let compiler = c_compiler();
        let mut link = Command::new(compiler.get_program());
        // A statically linked eaves still needs shared libraries here.
        link.args(compiler.get_args().filter(|flag| *flag != "-static"));
        link.args(["-shared", "-s", "-nodefaultlibs", "-o"]).arg(output);
        link
    };
    let mut link = shared_library(out_dir().join(name));
    // These options would turn functions into inline wrappers or aliases of other names.
    link.args(["-U_FORTIFY_SOURCE", "-U_FILE_OFFSET_BITS", "-fno-stack-protector"]);
    let portable = workspace().join("crates/dev/build/c/any_libc");
    link.arg("-include").arg(portable.with_extension("h")).arg(portable.with_extension("c"));
    // Before glibc 2.34, the functions are spread over these libraries. Linking with empty
    // stand-ins records their names, but no symbol versions.
    link.arg("-Wl,--no-as-needed");
    for library in ["libc.so.6", "libpthread.so.0", "libdl.so.2"] {
        let stand_in = out_dir().join(format!("empty-{library}"));
        run(shared_library(stand_in.clone()).args([
            "-xc",
            "/dev/null",
            &format!("-Wl,-soname,{library}"),
        ]));
        link.arg(stand_in);
    }
    link
}

/// Starts the command that links a `no_std` package of this workspace without a C library. Add C
/// sources, flags and the output to it.
pub fn link_freestanding(package: &str, sources: &[PathBuf]) -> Command {
    watch(&["crates/inject", "crates/dev/build/c", "Cargo.lock"]);
    let (target, dir) = (env::var("TARGET").expect("Cargo sets TARGET"), shared_dir("embedded"));
    run(cargo("rustc")
        .args(["--package", package, "--lib", "--crate-type=staticlib", "--features=freestanding"])
        .args(["--profile=embedded", "--target", &target, "--target-dir"])
        .arg(&dir)
        .env_remove("CARGO_BUILD_BUILD_DIR"));
    let mut link = c_compiler();
    link.args([
        "-nostdlib",
        "-ffreestanding",
        "-fno-builtin",
        "-fno-stack-protector",
        "-U_FORTIFY_SOURCE",
    ])
    .args(["-Wl,--gc-sections", "-Wl,-z,noexecstack", "-Wl,--strip-debug"])
    .args(sources)
    .arg(workspace().join("crates/dev/build/c/freestanding.c"))
    .arg(dir.join(target).join(format!("embedded/lib{}.a", package.replace('-', "_"))));
    link
}
