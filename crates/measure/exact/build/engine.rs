//! Patches DynamoRIO's source and builds its core library. All Cargo profiles share the result.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_build::{c_compiler, package_source, run, shared_dir};

/// The built engine, relative to the build directory.
pub const LIBRARY: &str = "lib64/release/libdynamorio.so";
pub const LICENCE: &str = "source/License.txt";

const CMAKE_SETTINGS: &[&str] = &[
    "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
    "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
    "-DDISABLE_WARNINGS=ON",
    // With annotations on, the engine would change blocks that look like Valgrind's client
    // requests.
    "-DANNOTATIONS=OFF",
    "-DBUILD_CLIENTS=OFF",
    "-DBUILD_DOCS=OFF",
    "-DBUILD_EXT=OFF",
    "-DBUILD_SAMPLES=OFF",
    "-DBUILD_TESTS=OFF",
    "-DBUILD_TOOLS=OFF",
];

/// Keeps the build machine's paths out of the engine's messages. `-ffile-prefix-map` would need GCC
/// 8.
const HIDE_SOURCE_PATHS: &str = r#"-Wno-builtin-macro-redefined -D__FILE__='"DynamoRIO"'"#;

/// Builds the engine for the target `architecture`, unless an identical build exists, and returns
/// the build directory.
pub fn build(architecture: &str) -> PathBuf {
    let (source, patches) = (package_source("dynamorio-sys").join("dynamorio"), patch_diffs());
    let mut hasher = DefaultHasher::new();
    let is_arm = architecture == "aarch64";
    // Debugging information would only be stripped. Arm's generated decoder takes minutes to
    // compile at -O3. The library is linked with -Bsymbolic, so its exported functions may be inlined.
    let flags = if is_arm { "-O2 -g0" } else { "-g0 -fno-semantic-interposition" };
    (source.parent().and_then(Path::file_name), &patches, CMAKE_SETTINGS, flags, HIDE_SOURCE_PATHS)
        .hash(&mut hasher);
    let for_target = cross_settings(architecture);
    for_target.iter().for_each(|setting| setting.hash(&mut hasher));
    let dir = shared_dir("engine").join(format!("{:016x}", hasher.finish()));
    fs::create_dir_all(&dir).expect("the target directory is writable");
    let lock = File::create(dir.join("lock")).expect("the target directory is writable");
    // Some network file systems have no locks.
    let _ = lock.lock();
    if dir.join("finished").exists() {
        return dir;
    }

    for tool in ["cmake", "make", "perl", "c++"].into_iter().chain(is_arm.then_some("python3")) {
        let found = Command::new(tool).arg("--version").output().is_ok();
        assert!(
            found,
            "building the instrumentation engine needs `{tool}`; scripts/setup installs it"
        );
    }
    copy_tree(&source, &dir.join("source"));
    patches.iter().for_each(|patch| apply(patch, &dir.join("source")));
    let cmake = || {
        let mut cmake = Command::new("cmake");
        // The engine's build is sensitive to compiler flags, so it inherits none.
        cmake.current_dir(&dir).env_remove("CXXFLAGS").env_remove("LDFLAGS");
        cmake.env("CFLAGS", format!("{flags} {HIDE_SOURCE_PATHS}"));
        cmake
    };
    run(cmake().args(["-G", "Unix Makefiles", "source"]).args(CMAKE_SETTINGS).args(for_target));
    let jobs = std::env::var("NUM_JOBS").unwrap_or_else(|_| "1".into());
    run(cmake().args([
        "--build",
        ".",
        "--target",
        "dynamorio",
        "api_headers",
        "--parallel",
        &jobs,
    ]));
    File::create(dir.join("finished")).expect("the target directory is writable");
    dir
}

/// Returns CMake's settings for a cross build. No C++ is compiled, so the host's compiler serves to
/// pass CMake's check for one.
fn cross_settings(architecture: &str) -> Vec<String> {
    if architecture == std::env::consts::ARCH {
        return Vec::new();
    }
    let assembler = run(c_compiler().arg("-print-prog-name=as"));
    vec![
        "-DCMAKE_SYSTEM_NAME=Linux".into(),
        format!("-DCMAKE_SYSTEM_PROCESSOR={architecture}"),
        format!("-DCMAKE_C_COMPILER={}", c_compiler().get_program().display()),
        format!("-DCMAKE_ASM_COMPILER={}", assembler.trim()),
        "-DCMAKE_CXX_COMPILER=c++".into(),
    ]
}

/// Returns the diffs of each patch file, in order. The description on top of a file is left out, so
/// that rewording it does not rebuild the engine.
fn patch_diffs() -> Vec<String> {
    let mut paths: Vec<_> =
        fs::read_dir("patches").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let diffs =
        |text: String| text[text.find("\n--- a/").expect("a patch has a diff")..].to_owned();
    paths.iter().map(|path| diffs(fs::read_to_string(path).unwrap())).collect()
}

/// Applies the diffs of one patch file, which has a unified diff for each source file.
fn apply(patch: &str, source: &Path) {
    for diff in patch.split("\n--- a/").skip(1) {
        let file = source.join(diff.lines().next().unwrap());
        let diff = format!("--- a/{}\n", diff.strip_suffix('\n').unwrap_or(diff));
        let patched = diffy::apply(
            &fs::read_to_string(&file).unwrap(),
            &diffy::Patch::from_str(&diff).unwrap(),
        );
        fs::write(&file, patched.unwrap_or_else(|error| panic!("{}: {error}", file.display())))
            .unwrap();
    }
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        match entry.path().is_dir() {
            true => copy_tree(&entry.path(), &target),
            // `fs::copy` would keep a read-only mode.
            false => fs::write(&target, fs::read(entry.path()).unwrap()).unwrap(),
        }
        if target.extension().is_some_and(|extension| extension == "py") {
            fs::set_permissions(&target, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
}
