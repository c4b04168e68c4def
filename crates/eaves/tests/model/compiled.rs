//! What needs a compiler: in-core time through llvm-mca, and validation.

use eaves_testkit::{need_hardware, need_tool, run};

use crate::{HASWELL, LOOPS, assert_near, command, lines, only_loop};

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
            let ending = format!("for {} iterations", stores.map(elements).sum::<u32>());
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
fn a_plain_sum_waits_for_each_add() {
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
    // Three rows of 4,001 doubles fit no L1, and three of 200 fit any. A particle has 56 bytes.
    for (words, expected) in [
        (format!("{LOOPS} -f star -D m=300 -D n=4001"), 5.0),
        ("examples/jacobi.f90 -f sweep_in_blocks -D n=4001 -D width=500".into(), 3.0),
        (format!("{LOOPS} -f push -D n=100000"), 14.0),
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
