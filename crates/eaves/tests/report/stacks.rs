//! Tests what call stacks add to a report. Other tests share the CPUs, so shares are compared as CPU times.

use std::process::Command;

use eaves_testkit::{Built, compile, in_repository, need_software, need_tool, python_with, run};
use serde_json::Value;

use crate::harness::eaves;
use crate::reporting::{Reported, assert_near, report, report_by, value};
use crate::sampling::{forbid, without_perf_events};

fn times(command: Command, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Reported {
    report_by(command, &["--times-only", "--folded", "folded.txt"], program, arguments)
}

fn callers() -> Built {
    compile("cc", "stacks/callers.c", &["-O2", "-g", "-fopenmp", "-fomit-frame-pointer"])
}

fn source(file: &str) -> String {
    in_repository("tests/programs/stacks").join(file).to_str().unwrap().into()
}

impl Reported {
    /// The largest row at the line of a file that has this mark in its comment.
    #[track_caller]
    fn at(&self, list: &str, file: &str, mark: &str) -> &Value {
        let text = std::fs::read_to_string(source(file)).unwrap();
        let line = 1 + text.lines().position(|it| it.ends_with(&format!("@{mark}"))).unwrap();
        let is_there = |row: &&Value| {
            row["place"]["line"] == line
                && row["place"]["file"].as_str().is_some_and(|it| it.ends_with(file))
        };
        self.rows(list)
            .iter()
            .find(is_there)
            .unwrap_or_else(|| panic!("no row at {mark}: {}", self.ran.stderr))
    }

    fn folded(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("folded.txt")).unwrap()
    }

    /// The share of the folded stacks that end in `leaf` which also have `caller`.
    fn share_below(&self, leaf: &str, caller: &str) -> f64 {
        let folded = self.folded();
        let stacks = folded
            .lines()
            .map(|line| line.rsplit_once(' ').unwrap())
            .filter(|(it, _)| it.ends_with(leaf));
        let time = |(_, time): (&str, &str)| time.parse::<f64>().unwrap();
        stacks.clone().filter(|(it, _)| it.contains(caller)).map(time).sum::<f64>()
            / stacks.map(time).sum::<f64>()
    }
}

#[test]
fn a_nest_is_one_row_at_its_own_statement_with_its_parts_and_small_callees() {
    const ROUNDS: f64 = 3000.0;
    let reported = report(compile("cc", "stacks/nests.c", &["-O3", "-g", "-fopenmp"]), &[]);
    let nest = |mark| reported.at("nests", "nests.c", mark);
    assert_eq!(value(nest("rows"), "flops"), ROUNDS * 500.0 * 9.0 * 2.0);
    // GCC's remainder of the vector loop is not a loop, and belongs to the one around it.
    assert_eq!(value(nest("parallel"), "flops"), ROUNDS * 8.0 * 1003.0 * 2.0);
    let inner = reported.at("loops", "nests.c", "columns");
    let parts = nest("rows")["parts"].as_array().unwrap();
    assert!(
        parts.iter().any(|part| reported.rows("loops")[part.as_u64().unwrap() as usize] == *inner)
    );
    // Two columns fit into a vector.
    assert_eq!(value(inner, "trip_count"), 4.0);
    let lines = nest("parallel")["place"]["source"].as_array().unwrap();
    let with_flops: Vec<_> = lines.iter().filter(|line| line["flops"].is_number()).collect();
    assert!(
        matches!(with_flops[..], [line] if line["text"].as_str().unwrap().contains("y[i] * 0.5")),
        "{lines:#?}"
    );
}

#[test]
fn a_small_callee_counts_for_the_loop_that_calls_it() {
    let program = compile("cc", "stacks/nests.c", &["-O3", "-g", "-fopenmp", "-DONLY_CALLS"]);
    let reported = report(program, &[]);
    // The polynomial has 4 of the 5 FLOPs of an iteration.
    let nest = reported.at("nests", "nests.c", "calling");
    assert_near(value(nest, "flops"), 60_000.0 * 1003.0 * 5.0, 5.0);
    let names = nest["parts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &reported.rows("loops")[it.as_u64().unwrap() as usize]);
    let callee = names.into_iter().find(|part| part["name"] == "polynomial").unwrap();
    assert!(
        callee["place"]["assembly"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["text"].as_str().unwrap().starts_with("mulsd"))
    );
}

#[test]
fn a_line_has_the_time_and_the_flops_of_what_it_calls() {
    let (program, forbid) = (callers(), forbid());
    let with_counts = report_by(eaves(""), &[], &program, &["shares"]);
    for (mark, steps) in [("three", 6e8), ("one", 2e8)] {
        assert_near(
            value(with_counts.at("callers", "callers.c", mark), "flops"),
            2.0 * steps,
            25.0,
        );
    }
    for reported in [with_counts, times(without_perf_events(&forbid), &program, &["shares"])] {
        let [three, one, inlined] = ["three", "one", "inlined"]
            .map(|it| value(reported.at("callers", "callers.c", it), "cpu_seconds"));
        assert_near(three / (three + one), 0.75, 15.0);
        assert_eq!(three, inlined);
    }
}

#[test]
fn stacks_reach_main_through_large_frames_wrong_tables_and_openmp() {
    let reported = times(eaves(""), callers(), &["hard"]);
    assert!(reported.share_below("work", "main;") > 0.9, "{}", reported.folded());
    assert!(reported.share_below("handwritten", "main;handwritten") > 0.9, "{}", reported.folded());
    let [large, parallel] = ["large", "parallel"]
        .map(|it| value(reported.at("callers", "callers.c", it), "cpu_seconds"));
    // Both threads of the region do the work of the other line.
    assert!(parallel > 1.4 * large, "{}", reported.folded());
}

#[test]
fn a_deep_recursion_is_shortened_and_says_so() {
    let reported = times(eaves(""), callers(), &["deep"]);
    assert!(
        reported.share_below("work", "(frames missing);recursive;recursive") > 0.9,
        "{}",
        reported.folded()
    );
    assert!(reported.folded().lines().all(|line| line.matches(';').count() < 300));
}

#[test]
fn the_kernel_and_waiting_are_rows_at_their_lines_and_all_shares_add_up() {
    let (program, forbid) =
        (compile("cc", "stacks/absent.c", &["-O2", "-g", "-pthread"]), forbid());
    for command in [eaves(""), without_perf_events(&forbid)] {
        let reported = times(command, &program, &[]);
        assert_eq!(reported.ran.stdout, "0 short reads\n");
        for (mark, scope, least) in [
            ("faults", "page faults", 0.1),
            ("read", "io", 0.2),
            ("sleep", "sleep", 0.45),
            ("lock", "lock", 0.3),
        ] {
            let row = reported.at("activities", "absent.c", mark);
            assert!(
                row["scope"] == scope && value(row, "thread_seconds") > least,
                "{mark}: {}",
                reported.ran.stderr
            );
        }
        let rows = reported.rows("nests").iter().chain(reported.rows("activities"));
        assert_near(
            rows.filter_map(|row| row["total"]["values"]["time_share"].as_f64()).sum(),
            100.0,
            5.0,
        );
        // The second thread lives for as long as the first sleeps.
        let elapsed = value(&reported.rows("regions")[0], "seconds") + 0.6;
        assert_near(reported.json["time"]["thread_seconds"].as_f64().unwrap(), elapsed, 20.0);
    }
}

#[test]
fn python_has_its_lines_among_the_native_frames() {
    let python = python_with("zlib; assert sys.version_info >= (3, 11)");
    need_software!(python.is_some(), "Python 3.11 or later");
    let reported = times(eaves(""), python.unwrap(), &[&source("lines.py")]);
    let line = |mark| reported.at("callers", "lines.py", mark);
    let [three, one] = ["three", "one"].map(|it| value(line(it), "cpu_seconds"));
    assert_near(three / (three + one), 0.75, 15.0);
    assert_eq!(line("library")["name"], "größe");
    assert!(
        reported
            .folded()
            .lines()
            .any(|it| it.contains("größe (lines.py:") && it.contains(";deflate"))
    );
    assert_eq!(reported.at("activities", "lines.py", "sleep")["scope"], "sleep");
}

#[test]
fn generated_code_is_named_from_the_list_for_debuggers() {
    let reported = report_by(
        eaves(""),
        &[],
        compile("cc", "stacks/registered.c", &["-O1", "-g", "-rdynamic"]),
        &[],
    );
    assert_eq!(reported.rows("nests")[0]["name"], "squares", "{}", reported.ran.stderr);
    let [line, nest] = [reported.at("callers", "registered.c", "call"), &reported.rows("nests")[0]];
    assert_near(value(line, "cpu_seconds"), value(nest, "cpu_seconds"), 10.0);
}

#[test]
fn java_and_node_name_their_code_and_leave_no_map() {
    need_tool!("node");
    let node = times(eaves(""), "node", &[&source("named.js")]);
    let row = node.rows("nests").iter().find(|row| row["name"] == "chain");
    assert_eq!(
        row.map(|it| &it["place"]["file"]),
        Some(&source("named.js").into()),
        "{}",
        node.ran.stderr
    );
    let pid = node.ran.stdout.split(' ').next().unwrap();
    assert!(!std::path::Path::new(&format!("/tmp/perf-{pid}.map")).exists());
    need_tool!("javac");
    let classes = tempfile::tempdir().unwrap();
    run(Command::new("javac").arg("-d").arg(classes.path()).arg(source("Named.java"))).succeeded();
    let java = times(eaves(""), "java", &["-cp", classes.path().to_str().unwrap(), "Named"]);
    assert!(
        java.rows("nests")[0]["name"].as_str().unwrap().starts_with("Named."),
        "{}",
        java.ran.stderr
    );
}

#[test]
fn a_saved_report_gives_a_firefox_profile_and_a_damaged_tree_is_refused() {
    let mut reported = times(eaves(""), callers(), &["deep"]);
    let dir = reported.dir.path();
    run(eaves("report --profile firefox.json report.json").current_dir(dir)).succeeded();
    let profile: Value =
        serde_json::from_slice(&std::fs::read(dir.join("firefox.json")).unwrap()).unwrap();
    let (thread, lane) = (&profile["threads"][0], &reported.json["call_tree"]["timeline"][0]);
    assert_eq!(thread["samples"]["length"], lane["samples"].as_array().unwrap().len());
    assert!(thread["stringArray"].as_array().unwrap().contains(&"work".into()));

    reported.json["call_tree"]["nodes"][0]["caller"] = 0.into();
    std::fs::write(dir.join("damaged.json"), reported.json.to_string()).unwrap();
    let refused = run(eaves("report damaged.json").current_dir(dir));
    assert!(
        refused.status != 0 && refused.stderr.contains("node 0 of its call tree is damaged"),
        "{refused:#?}"
    );
    let old = run(eaves("report --folded folded.txt")
        .arg(in_repository("tests/data/stored/1/report.json"))
        .current_dir(dir));
    assert!(
        old.status != 0 && old.stderr.contains("no call stacks") && !reported.folded().is_empty(),
        "{old:#?}"
    );
}
