//! Compares the hot functions of programs that were not written for eaves with `perf record`.

use std::collections::HashMap;
use std::process::Command;

use eaves_testkit::{compile, in_repository, need_software, need_tool, run};

use crate::harness::EAVES;
use crate::reporting::report_with;

/// perf samples the same native run, so its shares differ only by sampling noise. Returns the number
/// of functions that were compared, which are those with 5% of the time.
fn compare_with_perf(program: &str, arguments: &[&str]) -> usize {
    let dir = tempfile::tempdir().unwrap();
    let data = dir.path().join("perf.data");
    let mut perf = Command::new("perf");
    perf.args(["record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", "1499", "-o"])
        .arg(&data)
        .args(["--", EAVES]);
    perf.env("OPENBLAS_NUM_THREADS", "1");
    let reported = report_with(perf, program, arguments);
    assert_eq!(
        (reported.ran.status, &reported.json["same_work"]),
        (0, &true.into()),
        "{}",
        reported.ran.stderr
    );

    // The second run's code is the engine's copy, which lies in no file of the program.
    let script = run(Command::new("perf").args(["script", "-F", "ip,sym,dso", "-i"]).arg(&data))
        .succeeded()
        .stdout;
    let (mut by_module, mut by_symbol) = (HashMap::<&str, f64>::new(), HashMap::<&str, f64>::new());
    for line in script.lines() {
        let (rest, module) = line.trim().trim_end_matches(')').rsplit_once(" (").unwrap();
        *by_module.entry(module).or_default() += 1.0 / 1499.0;
        *by_symbol.entry(rest.split_once(' ').unwrap().1).or_default() += 1.0 / 1499.0;
    }
    let seconds =
        |row: &serde_json::Value| row["total"]["values"]["cpu_seconds"].as_f64().unwrap_or(0.0);
    let all: f64 = reported.rows("functions").iter().map(seconds).sum();
    let hot = reported.rows("functions").iter().filter(|row| seconds(row) > 0.05 * all);
    let compared =
        hot.filter(|row| !row["place"]["module"].as_str().unwrap().contains("/libc.")).map(|row| {
            let (name, module) =
                (row["name"].as_str().unwrap(), row["place"]["module"].as_str().unwrap());
            let in_module = || {
                reported
                    .rows("functions")
                    .iter()
                    .filter(|it| it["place"]["module"] == module)
                    .map(seconds)
                    .sum()
            };
            // perf has no functions in a stripped file.
            let (ours, theirs) = by_symbol
                .get(name)
                .map_or_else(|| (in_module(), by_module[module]), |&it| (seconds(row), it));
            println!("{name}: {:.1}% and {:.1}%", 100.0 * ours / all, 100.0 * theirs / all);
            // Five standard deviations of two samplings, and a margin for ticks that the kernel drops.
            let noise = 5.0 * ((ours + theirs) / 1499.0).sqrt() + 0.1 * ours.max(theirs);
            assert!((ours - theirs).abs() < noise, "{name}: {ours} s, and {theirs} s by perf");
        });
    compared.count()
}

fn perf_works() -> bool {
    let arguments =
        ["record", "--no-buildid-cache", "-e", "cpu-clock:u", "-o", "/dev/null", "true"];
    Command::new("perf").args(arguments).output().is_ok_and(|it| it.status.success())
}

#[test]
fn himeno() {
    need_tool!("perf");
    eaves_testkit::need_hardware!(perf_works(), "a kernel that allows perf_event_open");
    let solver = compile("cc", "../../examples/himeno.c", &["-O3", "-march=native", "-g"]);
    assert!(compare_with_perf(solver.path.to_str().unwrap(), &["40"]) >= 1);
}

#[test]
fn numpy() {
    need_tool!("perf");
    eaves_testkit::need_hardware!(perf_works(), "a kernel that allows perf_event_open");
    let has_numpy = Command::new("/usr/bin/python3").args(["-c", "import numpy"]).output();
    need_software!(has_numpy.is_ok_and(|it| it.status.success()), "the system's NumPy");
    let script = in_repository("tests/programs/report/arrays.py");
    assert!(compare_with_perf("/usr/bin/python3", &[script.to_str().unwrap()]) >= 2);
}

#[test]
fn hpcc() {
    need_tool!("perf");
    need_tool!("hpcc");
    eaves_testkit::need_hardware!(perf_works(), "a kernel that allows perf_event_open");
    let input = in_repository("tests/programs/report/hpccinf.txt");
    let script = "cp \"$0\" . && exec hpcc";
    assert!(compare_with_perf("sh", &["-c", script, input.to_str().unwrap()]) >= 1);
}
