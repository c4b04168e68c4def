//! Builds and runs each language binding's example from an installed prefix. All do the same
//! arithmetic.

use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_testkit::{in_repository, need_software, need_tool, run};

use crate::harness::{Report, Stat, eaves, stat};

const COUNT: &str = "-g FLOPS_DP -m";

/// A directory to work in, with the SDK under `prefix`. It has been moved since it was installed.
struct Installed(tempfile::TempDir);

impl Installed {
    fn new() -> Self {
        let installed = Self(tempfile::tempdir().unwrap());
        run(eaves("sdk install").arg(installed.path("first"))).succeeded();
        std::fs::rename(installed.path("first"), installed.path("prefix")).unwrap();
        installed
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn shell(&self, script: &str) -> eaves_testkit::Ran {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0).env("eaves", crate::harness::EAVES);
        run(shell.env("examples", in_repository("examples/bindings")))
    }
}

/// Two threads each did a triad of 1,000 elements. An interpreter may add a little of its own.
#[track_caller]
fn assert_triads(report: &Report, slack: f64) {
    assert_eq!(report.per_thread("triad", "flops_dp"), [2000.0; 2]);
    assert!((4000.0..=4000.0 + slack).contains(&report.total("both", "flops_dp")));
    assert_eq!(report.region("both")["scope"], "process");
    assert_eq!(report.ran.stdout, "2000 FLOPs on this thread\n");
}

#[track_caller]
fn assert_marked(program: &Path) {
    assert_triads(&stat(COUNT, program, &[]), 0.0);
    assert!(!run(&mut Command::new(program)).succeeded().stdout.contains("FLOPs"));
}

#[test]
fn the_cmake_package_builds_cpp_and_fortran_programs() {
    need_tool!("cmake");
    need_tool!("gfortran");
    let sdk = Installed::new();
    sdk.shell("cmake -S $examples -B . -DCMAKE_PREFIX_PATH=$PWD/prefix && cmake --build .")
        .succeeded();
    for program in ["triad-cpp", "triad-static", "triad-fortran"] {
        assert_marked(&sdk.path(program));
    }
    assert_eq!(
        stat("-g OS -m", sdk.path("triad-static"), &[]).per_thread("both", "cpu_seconds").len(),
        2
    );
    stat("-m", sdk.path("triad-unmarked"), &[]).warning("found no markers");
}

#[test]
fn pkg_config_and_eaves_sdk_give_working_flags() {
    need_tool!("pkg-config");
    need_tool!("gfortran");
    let sdk = Installed::new();
    sdk.shell(concat!(
        "export PKG_CONFIG_PATH=prefix/lib/pkgconfig
        c++ -O2 $(pkg-config --cflags --libs eaves) $examples/triad.cpp -o cpp
        gfortran -O2 -fopenmp -std=f2008 -Wall -Wextra -Werror -fcheck=all $($eaves sdk --fortran) \
            $examples/triad.f90 $($eaves sdk --libs) -o fortran
        pkg-config --exact-version=",
        env!("CARGO_PKG_VERSION"),
        " eaves && test -f $(pkg-config --variable=fortran eaves)"
    ))
    .succeeded();
    assert_marked(&sdk.path("cpp"));
    assert_marked(&sdk.path("fortran"));
}

#[test]
fn a_scope_guard_rejects_a_name_that_does_not_outlive_it() {
    let sdk = Installed::new();
    let compiles = |body: &str| {
        let source = format!("#include <eaves.h>\n#include <string>\nvoid f() {{ {body} }}");
        std::fs::write(sdk.path("f.cpp"), source).unwrap();
        sdk.shell("c++ -std=c++20 -Werror -fsyntax-only -Iprefix/include f.cpp").status == 0
    };
    assert!(compiles("std::string s; char t[] = \"t\"; eaves::Scope a(s), b(t);"));
    assert!(!compiles("eaves::Scope a(std::string(\"s\") + \"t\");"));
    assert!(!compiles("const std::string g(); eaves::Scope a(g());"));
    assert!(!compiles("eaves::Scope(\"ends at once\");"));
}

#[test]
fn the_rust_crate_builds_from_the_prefix() {
    let sdk = Installed::new();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--offline", "--example", "triad", "--target-dir"])
        .arg(sdk.path("target"));
    run(cargo.current_dir(sdk.path("prefix/share/eaves/rust"))).succeeded();
    assert_marked(&sdk.path("target/debug/examples/triad"));
}

#[test]
fn the_bindings_have_the_version_of_eaves() {
    let line = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"), "\"\n");
    for manifest in ["bindings/rust/Cargo.toml", "bindings/python/pyproject.toml"] {
        assert!(std::fs::read_to_string(in_repository(manifest)).unwrap().contains(line));
    }
}

fn python_has(module: &str) -> bool {
    run(Command::new("python3").args(["-c", &format!("import {module}")])).status == 0
}

#[test]
fn the_python_package_installs_and_marks_regions() {
    need_tool!("python3");
    need_software!(python_has("flit_core, pip"), "the Python packages flit_core and pip");
    let sdk = Installed::new();
    sdk.shell("python3 -m pip install --no-index --no-build-isolation --target site prefix/share/eaves/python")
        .succeeded();
    assert!(sdk.path("site/eaves/py.typed").exists());
    let example = in_repository("examples/bindings/triad.py");
    let counted = Stat::new(COUNT, "python3", &[example.to_str().unwrap()]);
    assert_triads(&counted.env("PYTHONPATH", sdk.path("site")).run().succeeded(), 100.0);
    assert_eq!(sdk.shell("PYTHONPATH=site python3 $examples/triad.py").succeeded().stdout, "");
}

#[test]
fn the_tests_that_are_written_in_python_pass() {
    need_tool!("python3");
    need_software!(python_has("pandas, jsonschema"), "the Python packages pandas and jsonschema");
    let mut python = Command::new("python3");
    python.args(["-B", "-m", "unittest", "discover"]).arg(in_repository("tests/python"));
    python.env("PYTHONPATH", in_repository("bindings/python/src"));
    let ran = run(python.env("EAVES", crate::harness::EAVES)).succeeded();
    assert!(!ran.stderr.contains("Ran 0 tests"));
}
