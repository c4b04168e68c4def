//! Tests each loop's counts and source location, in each language.

use std::process::Command;

use eaves_testkit::{Built, compile, in_repository, need_tool, run};
use serde_json::Value;

use crate::harness::eaves;
use crate::reporting::{assert_near, report, value};

const FLAGS: &[&str] = &["-O2", "-g", "-fno-tree-vectorize", "-fno-unroll-loops"];
const ROUNDS: f64 = 20.0;
const N: f64 = 200_000.0;

fn line_of(source: &str, marker: &str) -> usize {
    let text =
        std::fs::read_to_string(in_repository("tests/programs/report").join(source)).unwrap();
    1 + text.lines().position(|line| line.contains(marker)).unwrap()
}

fn loops() -> Built {
    compile("cc", "report/loops.c", FLAGS)
}

#[track_caller]
fn assert_is_triad(row: &Value) {
    assert_eq!(
        [value(row, "iterations"), value(row, "flops_dp"), value(row, "l1_bytes")],
        [1.0, 2.0, 32.0].map(|each| each * ROUNDS * N)
    );
    for level in ["l2_bytes", "l3_bytes", "mem_bytes"] {
        assert_near(value(row, level), 40.0 * ROUNDS * N, 2.0);
    }
}

#[test]
fn each_loop_has_its_own_counts_and_its_line() {
    let reported = report(loops(), &["20"]);
    let triad = reported.main_loop("triad");
    assert_is_triad(triad);
    assert_eq!(
        (&triad["vector_width"], &triad["origin"]["mem_bytes"]),
        (&"scalar".into(), &"simulated".into())
    );
    assert_near(value(triad, "mem_intensity"), 2.0 / 40.0, 2.0);
    let place = &triad["place"];
    assert_eq!(
        (&place["function"], &place["line"]),
        (&"caller".into(), &line_of("loops.c", "/* triad").into())
    );
    assert_eq!(
        place["inlined_from"][0],
        format!("caller at loops.c:{}", line_of("loops.c", "/* call"))
    );
    assert!(place["source"].to_string().contains("to[i] = b[i] + c[i] * d[i]"));

    let inner = reported.main_loop("nest");
    assert_eq!(
        (value(inner, "flops_sp"), &inner["place"]["depth"]),
        (ROUNDS * 30_000.0, &1.into())
    );
    assert_eq!(inner["place"]["line"], line_of("loops.c", "/* inner"));
    assert_near(value(reported.main_loop("interpreter"), "flops_dp"), ROUNDS * 30_000.0, 0.01);

    let caller = reported.rows("functions").iter().find(|row| row["name"] == "caller").unwrap();
    assert_eq!(value(caller, "flops_dp"), 2.0 * ROUNDS * N);
    assert_eq!(value(&reported.rows("regions")[0], "flops"), ROUNDS * (2.0 * N + 60_000.0));
}

#[test]
fn the_speedup_left_is_the_time_over_what_the_nearest_roof_allows() {
    let reported = report(loops(), &["800"]);
    let triad = reported.main_loop("triad");
    // The made-up memory gives 250 GB/s.
    let least_seconds = 40.0 * 800.0 * N / 250e9;
    assert_eq!(triad["ceilings"][0]["kind"], "mem");
    assert_near(value(triad, "speedup_left"), value(triad, "seconds") / least_seconds, 2.0);
    assert_near(value(triad, "flop_rate"), 2.0 * 800.0 * N / value(triad, "seconds"), 0.001);
}

#[test]
fn the_command_that_a_report_suggests_models_the_same_loop() {
    let reported = report(loops(), &["200"]);
    let page = std::fs::read_to_string(reported.dir.path().join("report.html")).unwrap();
    let line = line_of("loops.c", "/* triad");
    let mut suggestions = page.split("<code>eaves ").filter_map(|rest| rest.split('<').next());
    let arguments = suggestions.find(|it| it.ends_with(&format!("--line {line}"))).unwrap();
    assert!(reported.ran.stderr.contains("eaves model "));
    let modelled = run(&mut eaves(&format!("{arguments} --machine haswell-ep-2695v3 --json")));
    let nest = &modelled.succeeded().stdout_json()["loops"][0];
    assert_eq!((&nest["line"], nest["lines"]["L1-L2"].as_f64()), (&line.into(), Some(5.0)));
}

#[test]
fn a_stripped_program_has_its_loops_by_address_until_its_symbols_are_linked() {
    let program = loops();
    let (path, debug) =
        (program.path.to_str().unwrap(), format!("{}.debug", program.path.display()));
    let named = report(&program, &["20"]);
    let address = &named.main_loop("triad")["place"]["address"];
    run(Command::new("objcopy").args(["--only-keep-debug", path, &debug])).succeeded();
    run(Command::new("strip").arg(path)).succeeded();
    let stripped = report(&program, &["20"]);
    assert!(stripped.ran.stderr.contains("Build with -g"), "{}", stripped.ran.stderr);
    let triad = stripped.main_loop("loops+0x");
    assert_is_triad(triad);
    assert_eq!((&triad["place"]["address"], &triad["place"]["file"]), (address, &Value::Null));
    run(Command::new("objcopy").args([&format!("--add-gnu-debuglink={debug}"), path])).succeeded();
    assert_eq!(
        report(&program, &["20"]).main_loop("triad")["place"]["line"],
        line_of("loops.c", "/* triad")
    );
}

#[test]
fn a_static_program_under_a_shell_is_followed() {
    let program = compile("cc", "report/loops.c", &[FLAGS, &["-static"]].concat());
    assert_is_triad(
        report("sh", &["-c", "\"$0\" 20; true", program.path.to_str().unwrap()]).main_loop("triad"),
    );
}

#[test]
fn cxx_names_are_demangled() {
    need_tool!("g++");
    let reported = report(compile("g++", "report/loops.c", FLAGS), &["20"]);
    assert_eq!(reported.main_loop("triad<double>")["place"]["function"], "caller(long)");
}

#[test]
fn a_loop_of_the_standard_library_is_found_at_its_call() {
    need_tool!("g++");
    let reported = report(compile("g++", "report/library.cpp", FLAGS), &[]);
    let place = &reported.main_loop("dot")["place"];
    assert_eq!(place["line"], line_of("library.cpp", "// call"));
    assert!(place["file"].as_str().unwrap().ends_with("report/library.cpp"));
}

#[test]
fn fortran_names_are_demangled() {
    need_tool!("gfortran");
    let reported =
        report(compile("gfortran", "report/loops.f90", &["-O1", "-g", "-fno-inline"]), &[]);
    let relax = reported.main_loop("grid::relax");
    assert_eq!(
        (value(relax, "flops_dp"), &relax["place"]["line"]),
        (2e6, &line_of("loops.f90", "! triad").into())
    );
}

#[test]
fn a_rust_loop_is_found_in_its_function_and_not_in_its_iterator() {
    need_tool!("rustc");
    let reported = report(compile("rustc", "report/loops.rs", &["-O", "-g"]), &[]);
    let relax = reported.main_loop("loops::grid::relax");
    assert_eq!(
        (value(relax, "flops_dp"), &relax["vector_width"]),
        (2.0 * 1024.0 * 1000.0, &"128".into())
    );
    assert!(relax["place"]["file"].as_str().unwrap().ends_with("report/loops.rs"));
}
