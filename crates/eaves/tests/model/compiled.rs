//! Tests that need a compiler: the in-core time from llvm-mca, and validation.

use eaves_testkit::{need_hardware, need_tool, run};
use eaves_text::counted;

use crate::{HASWELL, LOOPS, SHAPES, assert_near, command, lines, only_loop};

#[test]
fn the_iterations_of_a_compiled_trip_are_found() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("clang");
    need_tool!("gfortran");
    let pressure = |words: &str, port: &str| {
        let it = only_loop(&format!("{words} {HASWELL} --incore llvm-mca"));
        it["in_core"]["ports"].as_array().unwrap().iter().find(|it| it["name"] == port).unwrap()["cycles"].clone()
    };
    // Haswell's port 4 takes one store in a cycle, so a line needs two with AVX, whatever the unrolling.
    for compiler in ["gcc", "clang"] {
        for layout in ["", "-D SHORT_INDEX_LAST"] {
            let it = only_loop(&format!(
                "examples/himeno.c -f relax {layout} {HASWELL} --incore llvm-mca --cc {compiler}"
            ));
            let stores =
                it["in_core"]["assembly"].as_array().unwrap().iter().filter_map(|it| it.as_str());
            let stores = stores
                .filter(|it| it.ends_with(')') && !it.contains("%rsp") && !it.contains("%rbp)"));
            let elements = |it: &str| {
                8 * u32::from(it.starts_with("vmovups %ymm"))
                    + u32::from(it.starts_with("vmovss %"))
            };
            let ending =
                format!("for {}", counted(stores.map(elements).sum::<u32>() as usize, "iteration"));
            assert!(it["in_core"]["method"].as_str().unwrap().ends_with(&ending), "{it:#}");
        }
        let star = format!("{LOOPS} -f star -D m=999 -D n=999 --cc {compiler}");
        assert_near(&pressure(&star, "HWPort4"), 2.0, 0.05);
        assert_near(
            &pressure(&format!("{star} --cflags '-O2 -fno-tree-vectorize'"), "HWPort4"),
            8.0,
            0.05,
        );
    }
    assert_near(&pressure("examples/jacobi.f90 -f sweep_in_blocks", "HWPort4"), 2.0, 0.05);
}

#[test]
fn an_ordered_reduction_waits_for_each_add() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("aarch64-linux-gnu-gcc");
    // Eight adds of 3 cycles on Haswell, and of 6 on ThunderX2.
    for (machine, cycles) in [(HASWELL, 24.0), ("--machine thunderx2-cn9980", 48.0)] {
        let it = only_loop(&format!("{LOOPS} -f sum -D n=999 {machine} --incore llvm-mca"));
        assert_eq!(
            (&it["in_core"]["dependency"], &it["ecm"]["cycles"]),
            (&cycles.into(), &cycles.into())
        );
    }
}

#[test]
fn a_fully_unrolled_loop_keeps_its_iteration_count() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("clang");
    for (compiler, taps) in [("gcc", 9), ("gcc", 12), ("gcc", 16), ("clang", 12), ("clang", 40)] {
        let it = only_loop(&format!(
            "{SHAPES} -f filter -D TAPS={taps} {HASWELL} --incore llvm-mca --cc {compiler}"
        ));
        let assembly =
            it["in_core"]["assembly"].as_array().unwrap().iter().filter_map(|it| it.as_str());
        // Each iteration has one product.
        let products = assembly.filter(|it| it.starts_with("vfmadd") || it.starts_with("vmul"));
        let lanes = |it: &str| {
            if it.contains("sd ") {
                1
            } else if it.contains("%ymm") {
                4
            } else {
                2
            }
        };
        let ending = format!("for {} iterations", products.map(lanes).sum::<u32>());
        assert!(
            it["in_core"]["method"].as_str().unwrap().ends_with(&ending),
            "{compiler}: {:#}",
            it["in_core"]
        );
    }
}

#[test]
fn the_scalar_remainder_of_an_unrolled_loop_is_not_taken_for_the_loop() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gcc");
    // A row of 63 points has three whole vectors of 16, which gcc unrolls.
    let flags =
        "--cc gcc --cflags '-O3 -fopenmp-simd -march=skylake-avx512 -mprefer-vector-width=512'";
    let it =
        only_loop(&format!("examples/himeno.c -f relax -D N=65 --machine skylake-sp-6148 {flags}"));
    assert!(it["in_core"]["method"].as_str().unwrap().ends_with("for 16 iterations"), "{it:#}");
}

#[test]
fn the_loop_that_makes_a_mask_is_not_taken_for_the_work() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gfortran");
    // Eight roots, at 7 cycles each in vectors and 14 alone.
    let it = only_loop(&format!("tests/programs/model/arrays.f90 --line 12 -D n=999 {HASWELL}"));
    assert!(it["in_core"]["overlap"].as_f64().unwrap() > 55.0, "{:#}", it["in_core"]);
}

#[test]
fn what_llvm_mca_cannot_see_is_added() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("llvm-mca");
    need_tool!("gcc");
    let in_core = |function: &str| {
        only_loop(&format!("{SHAPES} -f {function} {HASWELL} --incore llvm-mca --cc gcc"))["in_core"].clone()
    };
    // A line takes six vector loads. Two of them are split across lines, and two loads run per cycle.
    assert_near(&in_core("smooth")["non_overlap"], 4.0, 1e-9);
    // Two reductions that may alias stay in memory. Each of 8 iterations has a store, a load and an add.
    assert!(in_core("aliased_sums")["dependency"].as_f64().unwrap() >= 8.0 * (1.0 + 4.0 + 3.0));
}

#[test]
fn two_cores_run_the_chunks_of_the_schedule() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let ran = crate::model(&format!(
        "{SHAPES} -f by_rows {HASWELL} --incore counts --cores 2 --validate --json"
    ));
    need_hardware!(cores > 1 && !ran.stderr.contains("may use only 1"), "two cores");
    // Each thread reads both neighbours of every other row: two rows of a for each of b.
    let it = &ran.succeeded().stdout_json()["loops"][0];
    let counted = &it["validation"]["counted"]["L1-L2"];
    assert_near(&counted["lines"], 4.0, if counted["origin"] == "simulated" { 0.15 } else { 2.0 });
    assert_eq!(it["validation"]["cpus"].as_array().unwrap().len(), 2);
}

#[test]
fn without_an_analyser_the_fallback_is_marked() {
    let words = format!("{LOOPS} -f sum -D n=999 {HASWELL}");
    let it = run(command(&format!("{words} --json")).env("PATH", "").env_remove("LLVM_MCA"))
        .succeeded()
        .stdout_json();
    assert_eq!(it["loops"][0]["in_core"]["origin"], "counts");
    assert!(it["loops"][0]["notes"].to_string().contains("llvm-mca is not installed"));
    let forced =
        run(command(&format!("{words} --incore llvm-mca")).env("PATH", "").env_remove("LLVM_MCA"));
    assert!(forced.status == 1 && forced.stderr.contains("llvm-mca is not installed"));
}

#[test]
fn validation_counts_the_traffic_that_arithmetic_gives() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("gfortran");
    // Three rows of 4,001 doubles fit in no L1, and three of 200 fit in any. A particle has 56 bytes.
    for (words, expected) in [
        (format!("{LOOPS} -f star -D m=300 -D n=4001"), 5.0),
        ("examples/jacobi.f90 -f sweep_in_blocks -D n=4001 -D width=500".into(), 3.0),
        (format!("{LOOPS} -f push -D n=100000 --cflags '-O3 -ffast-math'"), 14.0),
    ] {
        let it = only_loop(&format!("{words} {HASWELL} --validate"));
        assert_eq!(lines(&it)[0], expected);
        let (validation, counted) = (&it["validation"], &it["validation"]["counted"]["L1-L2"]);
        // Hardware counters also see what the prefetchers fetch.
        assert_near(
            &counted["lines"],
            expected,
            expected * if counted["origin"] == "simulated" { 0.04 } else { 0.5 },
        );
        assert!(
            validation["measured"]["cycles"].as_f64().unwrap() > 1.0
                && validation["error"].is_f64()
        );
    }
}

/// The copy of the stencil has a line of more than 132 columns, for which gfortran needs a flag.
#[test]
fn gfortran_is_known_under_another_name() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    need_tool!("mpifort");
    let words = "examples/jacobi.f90 -f sweep_in_blocks -D n=401 -D width=100 --fc mpifort";
    let it = only_loop(&format!("{words} {HASWELL} --validate --time-only"));
    assert!(it["validation"]["measured"].is_object(), "{it}");
}

#[test]
fn without_llvm_mca_the_model_of_the_core_times_the_compiled_loop() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let directory = tempfile::tempdir().unwrap();
    let source = directory.path().join("sum.c");
    let compiler = run(std::process::Command::new("sh").args(["-c", "command -v cc"])).stdout;
    std::os::unix::fs::symlink(compiler.trim(), directory.path().join("cc")).unwrap();
    std::fs::write(&source, "double a[512]; double sum(void) { double s = 0; for (int i = 0; i < 512; i++) s += a[i]; return s; }").unwrap();
    let words = format!(
        "{} --machine tests/programs/report/zen3.toml --cflags -O1 --json",
        source.display()
    );
    let document = run(command(&words).env("PATH", directory.path())).succeeded().stdout_json();
    let in_core = &document["loops"][0]["in_core"];
    // Each of a line's eight additions takes three cycles on that machine.
    assert_eq!(in_core["origin"], "core", "{document:#}");
    assert_near(&in_core["dependency"], 24.0, 0.1);
}
