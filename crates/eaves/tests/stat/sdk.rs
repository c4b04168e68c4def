//! Tests of building against the marker SDK, and of the commands that try the markers out.

use std::process::Command;

use eaves_testkit::{compile, in_repository, need_tool, run};

use crate::harness::{EAVES, Stat, build, eaves, stat};

#[test]
fn a_marked_program_does_not_depend_on_the_sdk_that_built_it() {
    let home = tempfile::tempdir().unwrap();
    let flags = run(eaves("sdk --cflags --libs").env("EAVES_CACHE", home.path().join("cache")))
        .succeeded()
        .stdout;
    let program = compile("cc", "count/triad.c", &flags.split_whitespace().collect::<Vec<_>>());
    drop(home);
    run(Command::new(&program).arg("10").env_clear()).succeeded();
    run(Command::new(&program)
        .arg("10")
        .env("EAVES_RUNTIME", "/bin/missing")
        .env("EAVES_LEDGER", "0:/dev/null"))
    .succeeded();
    assert_eq!(stat("-m", &program, &["10"]).total("triad", "calls"), 1.0);
}

#[test]
fn an_installed_sdk_works_for_any_build() {
    let prefix = tempfile::tempdir().unwrap();
    run(eaves("sdk install").arg(prefix.path())).succeeded();
    let [include, library] = [("-I", "include"), ("-L", "lib")]
        .map(|(flag, dir)| format!("{flag}{}", prefix.path().join(dir).display()));
    let program = compile("cc", "count/triad.c", &[&include, &library, "-leaves", "-pthread"]);
    assert_eq!(stat("-m", &program, &["10"]).total("triad", "calls"), 1.0);

    let disabled = compile("cc", "count/triad.c", &[&include, "-DEAVES_DISABLE"]);
    stat("-m", &disabled, &["10"]).warning("found no markers");
}

#[test]
fn the_header_compiles_without_warnings_in_old_and_new_c_and_cpp() {
    need_tool!("clang");
    for (compiler, language, standard) in [
        ("cc", "c", "c89"),
        ("cc", "c", "c17"),
        ("cc", "c++", "c++98"),
        ("clang", "c", "c99"),
        ("clang", "c++", "c++20"),
    ] {
        for switch in ["-UEAVES_DISABLE", "-DEAVES_DISABLE"] {
            let mut check = Command::new(compiler);
            check.args([
                "-fsyntax-only",
                "-Wall",
                "-Wextra",
                "-Wpedantic",
                "-Werror",
                switch,
                &format!("-std={standard}"),
                "-x",
                language,
            ]);
            run(check.arg("-include").arg(in_repository("include/eaves.h")).arg("/dev/null"))
                .succeeded();
        }
    }
}

#[test]
fn the_functions_can_be_called_without_the_header() {
    assert_eq!(stat("-m", build("cc", "headerless.c", ""), &[]).total("plain", "calls"), 1.0);
}

#[test]
fn doctor_tries_each_source_and_has_a_remedy_for_what_fails() {
    let report = run(&mut eaves("doctor --json")).succeeded().stdout_json();
    let checks = report["checks"].as_array().unwrap();
    let works = |name| checks.iter().find(|check| check["name"] == name).unwrap()["works"] == true;
    assert!(
        works("markers") && works("cache") && works("exact") == cfg!(target_arch = "x86_64"),
        "{report:#}"
    );
    assert!(checks.iter().all(|check| check["works"] == check["remedy"].is_null()));

    let broken = run(eaves("doctor").env("EAVES_CACHE", "/proc/none")).succeeded().stdout;
    assert!(broken.contains("no  cache") && broken.contains("fix: set EAVES_CACHE"), "{broken}");
}

#[test]
fn doctor_gives_the_remedy_of_an_engine_error() {
    eaves_testkit::need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let nested = Stat::new("-g FLOPS_DP", EAVES, &["doctor", "--json"]).run().ran;
    let report = nested.succeeded().stdout_json();
    let exact =
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "exact").unwrap();
    assert_eq!(
        exact["finding"],
        "eaves is itself being instrumented, and instrumentation does not nest"
    );
    assert_eq!(exact["remedy"], "run one of the two with --source os");
}

#[test]
fn the_marker_benchmark_gives_each_case_a_time_or_a_cause() {
    let report = run(&mut eaves("bench markers --json")).succeeded().stdout_json();
    let points = report["points"].as_array().unwrap();
    assert!(points.iter().any(|point| point["case"] == "-g TIME"
        && point["regions"] == 10_000
        && point["ratio"].is_number()));
    assert!(
        points.iter().all(|point| point["seconds"].as_f64().is_some_and(|seconds| seconds > 0.0)
            != point["cause"].is_string())
    );
}
