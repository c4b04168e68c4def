//! Tests which code `--validate` times, and that the same code is predicted.

use eaves_testkit::{need_hardware, need_tool, run};
use serde_json::Value;

use crate::{HASWELL, command, model, only_loop};

const VALIDATE: &str = "--validate --time-only";

fn is_scalar(it: &Value) -> bool {
    !it["in_core"]["assembly"].to_string().contains("addpd")
}

#[test]
fn a_loop_that_the_build_leaves_scalar_is_timed_as_such() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gfortran");
    let words = |function: &str| {
        format!(
            "tests/programs/model/overlapping.f90 -f {function} -D n=500 {HASWELL} --fflags '-O3 -fopenmp'"
        )
    };
    let (built, own) =
        (only_loop(&words("alone")), only_loop(&format!("{} {VALIDATE}", words("alone"))));
    assert_eq!(own["validation"]["timed"]["code"], "function");
    assert!(
        is_scalar(&built) && own["in_core"]["assembly"] == built["in_core"]["assembly"],
        "{own:#}"
    );
    // It stores each element twice, and is still one iteration.
    assert!(own["in_core"]["method"].as_str().unwrap().ends_with("for 1 iteration"), "{own:#}");

    let copy = only_loop(&format!("{} {VALIDATE}", words("with_a_call")));
    assert!(copy["validation"]["timed"]["code"] == "copy" && is_scalar(&copy), "{copy:#}");
}

#[test]
fn a_copy_that_differs_from_the_build_gets_a_warning() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gcc");
    let directory = tempfile::tempdir().unwrap();
    let source = directory.path().join("x.c");
    let text = "#define N 10\ndouble fmax(double, double), a[N];\n\
        void f(void) { for (int i = 0; i < N; i++) a[i] = fmax(a[i], 1); }";
    std::fs::write(&source, text).unwrap();
    let words =
        format!("{} -D N=500 {HASWELL} --cc gcc --cflags '-O2 -fno-builtin'", source.display());
    let cause = only_loop(&words)["unavailable"]["in_core"].to_string();
    assert!(cause.contains("calls fmax"), "{cause}");
    let text = model(&format!("{words} {VALIDATE}")).succeeded().stdout;
    assert!(text.contains("your build differs") && text.contains("a call to fmax"), "{text}");
}

#[test]
fn complex_loops_run_as_clang_and_gcc_build_them() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("gcc");
    need_tool!("clang");
    for compiler in ["gcc", "clang"] {
        let it = only_loop(&format!(
            "tests/programs/model/complex.c -f multiply_add -D n=500 {HASWELL} --cc {compiler} {VALIDATE}"
        ));
        assert_eq!(it["validation"]["timed"]["code"], "function", "{:#}", it["validation"]);
    }
}

#[test]
fn a_version_that_the_sizes_do_not_run_is_not_predicted() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gcc");
    need_tool!("clang");
    let words = |function: &str, k: u32, compiler: &str| {
        format!(
            "tests/programs/model/versions.c -f {function} -D n=500 -D k={k} {HASWELL} --cc {compiler} --cflags -O3"
        )
    };
    // With GCC, each of these instructions is only in the version for another k.
    for (function, k, foreign) in
        [("strided", 2, "movups %"), ("switched", 0, "div"), ("recurrent", 1, "addpd")]
    {
        for (compiler, more) in [("gcc", VALIDATE), ("clang", "")] {
            let it = only_loop(&format!("{} {more}", words(function, k, compiler)));
            let assembly = it["in_core"]["assembly"].to_string();
            assert!(assembly.contains("add") && !assembly.contains(foreign), "{it:#}");
            if more.is_empty() {
                assert!(it["notes"].to_string().contains("compiled by itself"), "{it:#}");
            } else {
                let timed = &it["validation"]["timed"];
                assert_eq!(timed["code"], "copy");
                assert!(timed["difference"].to_string().contains("value of k"), "{timed}");
            }
        }
    }
    // Rows that are far apart pass the run-time aliasing check, so the vector loop runs.
    let it = only_loop(&format!("{} {VALIDATE}", words("by_rows", 9, "gcc")));
    assert!(it["validation"]["timed"]["code"] == "function" && !is_scalar(&it), "{it:#}");
}

#[test]
fn the_counting_run_prints_nothing() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("gcc");
    let directory = tempfile::tempdir().unwrap();
    let source = directory.path().join("x.c");
    let text = "void f(int n, double *a) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) a[i] += 1; }";
    std::fs::write(&source, text).unwrap();
    let words = format!(
        "{} -D n=99999 {HASWELL} --cc gcc --cflags '-O2 -fopenmp' --validate --json",
        source.display()
    );
    // The OpenMP runtime then prints its settings before `main` starts.
    let ran = run(command(&words).env("OMP_DISPLAY_ENV", "true")).succeeded();
    assert!(!ran.stderr.contains("OPENMP"), "{ran:?}");
    let validation = &ran.stdout_json()["loops"][0]["validation"];
    assert_eq!(validation["timed"]["code"], "function", "{validation:#}");
    assert!(validation["counted"]["L1-L2"]["lines"].is_f64(), "{validation:#}");
}

#[test]
fn a_signal_after_a_counting_run_still_ends_a_sweep() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("gcc");
    let directory = tempfile::tempdir().unwrap();
    let compiler = directory.path().join("compiler");
    // It signals eaves while it links the harness of the second point.
    let script = r#"case "$*" in *libeaves.a*) [ -e "$0.seen" ] && kill -TERM $PPID; : >"$0.seen"; esac
        exec gcc "$@""#;
    std::fs::write(&compiler, script).unwrap();
    let ran = model(&format!(
        "tests/programs/model/triad.c {HASWELL} --incore counts --sweep N=9000,9001 --validate --cc 'sh {}'",
        compiler.display()
    ));
    assert!(ran.status == 128 + libc::SIGTERM && ran.stdout.is_empty(), "{ran:?}");
}
