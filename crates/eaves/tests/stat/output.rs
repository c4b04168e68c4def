//! Tests of the text, JSON and CSV forms of the report.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use eaves_testkit::{need_tool, run};

use crate::harness::{EAVES, PROGRAM, Stat, eaves, marked, stat};

const NAMES: [&str; 6] =
    ["two words", "a,b", "say \"hi\"", "=1+1", "größe 行列", "line\nbreak \u{1b}[31m"];

#[test]
fn special_characters_in_names_are_escaped_in_every_format() {
    let program = marked();
    let report = |form: &str| {
        run(eaves(&format!("stat -g TIME -m {form} --")).arg(&program).arg("names").args(NAMES))
            .succeeded()
            .stderr
    };
    assert_eq!(
        stat("-g TIME -m", &program, &[&["names"], &NAMES[..]].concat()).names()[1..],
        NAMES
    );

    let text = report("");
    let headings: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("Region ")).collect();
    assert_eq!(headings[..5], NAMES[..5]);
    assert_eq!(headings[5], "line\\nbreak \\u{1b}[31m");
    assert!(!text.contains('\u{1b}'));

    let csv = report("--csv");
    let mut names: Vec<_> = csv::Reader::from_reader(csv.as_bytes())
        .records()
        .map(|row| row.unwrap()[0].to_owned())
        .collect();
    names.dedup();
    assert_eq!(names[1..], [&NAMES[..3], &["'=1+1", NAMES[4], headings[5]]].concat());
}

#[test]
fn names_that_are_not_utf8_stay_distinct() {
    let program = marked();
    let mut stat = Stat::new("-g TIME -m", &program, &["names"]);
    stat.command.args([b"caf\xe9", b"caf\xe8"].map(|name| OsStr::from_bytes(name)));
    assert_eq!(stat.run().succeeded().names(), [PROGRAM, "caf\\xe9", "caf\\xe8"]);
}

#[test]
fn the_json_has_the_documented_fields() {
    let json = stat("-g TIME", "true", &["an argument"]).json;
    assert_eq!(
        (&json["schema"], &json["command"]),
        (&1.into(), &serde_json::json!(["true", "an argument"]))
    );
    let region = "/regions/0";
    let thread = ["pid", "tid", "cpu", "calls", "seconds", "values/seconds_per_call"]
        .map(|field| format!("{region}/threads/0/{field}"));
    let rest =
        ["name", "domains", "total/calls", "total/seconds", "total/values", "origin/seconds"]
            .map(|field| format!("{region}/{field}"));
    let figure =
        ["unit", "share", "cause", "remedy"].map(|field| format!("/figures/seconds/{field}"));
    for field in thread.iter().chain(&rest).chain(&figure).map(String::as_str).chain([
        "/exit/code",
        "/exit/signal",
        "/warnings",
    ]) {
        assert!(json.pointer(field).is_some(), "{field}");
    }
}

#[test]
fn csv_and_text_have_each_thread_and_sum_min_max_mean() {
    let program = marked();
    let report = |form: &str| {
        run(eaves(&format!("stat -g TIME -m {form} --")).arg(&program).args(["many_threads", "2"]))
            .succeeded()
            .stderr
    };
    let csv = report("--csv");
    let calls = csv::Reader::from_reader(csv.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .filter(|row| &row[0] == "shared" && &row[6] == "calls");
    let calls: Vec<_> = calls.map(|row| format!("{}={}", &row[2], &row[7])).collect();
    assert_eq!(calls, ["1=1", "2=2", "sum=3", "min=1", "max=2", "mean=1.5"]);

    let text = report("");
    let lines: Vec<_> = text
        .split_once("Region shared")
        .unwrap()
        .1
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        [&lines[1], &lines[3]],
        ["thread 1 thread 2 sum min max mean origin", "calls 1 2 3 1 2 1.5 exact"]
    );
}

#[test]
fn a_report_of_192_threads_fits_a_screen_and_can_list_them_all() {
    let program = marked();
    let report = |flag: &str| {
        run(eaves(&format!("stat -g OS -m {flag} --")).arg(&program).args(["many_threads", "192"]))
            .succeeded()
            .stderr
    };
    let (summary, all) = (report(""), report("--per-thread"));
    assert!(
        summary.lines().count() < 40 && summary.contains("Region shared (192 threads)"),
        "{summary}"
    );
    assert!(summary.contains("18,528"), "192 × 193 / 2 calls");
    assert!(
        all.lines().filter(|line| line.starts_with("  ")).all(|line| line.chars().count() <= 120)
    );
    let listed = all.split_once("Region shared").unwrap().1.lines().filter_map(|line| {
        let cells: Vec<_> = line.split_whitespace().collect();
        (cells.len() > 2 && cells[0] == cells[2]).then(|| cells[0].parse::<u32>().ok())?
    });
    assert_eq!(
        listed.collect::<std::collections::BTreeSet<_>>(),
        (1..=192).collect(),
        "thread n made n calls"
    );
}

#[test]
fn colour_is_for_terminals_only() {
    need_tool!("script");
    let on_terminal = |no_colour| {
        let mut script = Command::new("script");
        script
            .args(["-qec", "\"$EAVES\" stat true", "/dev/null"])
            .env("EAVES", EAVES)
            .env("TERM", "xterm")
            .env("NO_COLOR", no_colour);
        run(&mut script).succeeded().stdout.contains('\u{1b}')
    };
    assert_eq!([on_terminal(""), on_terminal("1")], [true, false]);
    assert!(!run(&mut eaves("stat true")).succeeded().stderr.contains('\u{1b}'));
}

#[test]
fn the_programs_streams_and_arguments_are_left_alone() {
    let script = "cat; printf '[%s]' \"$@\"; echo oops >&2";
    for group in ["TIME", "DATA"] {
        let ran = stat(&format!("-g {group}"), "sh", &["-c", script, "sh", "a b", "", "-g"]).ran;
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("[a b][][-g]", "oops\n"));
    }
}

#[test]
fn a_missing_figure_is_explained_once() {
    let program = marked();
    let text = run(eaves("stat -g FLOPS_DP --source os -m --").arg(&program).arg("shapes"))
        .succeeded()
        .stderr;
    assert!(
        text.lines()
            .filter(|line| line.starts_with("  flops_dp "))
            .all(|line| line.contains(" n/a "))
    );
    assert_eq!(
        [
            text.matches("the kernel does not count this").count(),
            text.matches("fix: use --source auto").count()
        ],
        [1, 1]
    );
}

#[test]
fn without_a_group_the_program_is_not_slowed() {
    let report = stat("", "true", &[]);
    assert_eq!(report.region(PROGRAM)["origin"]["cpu_seconds"], "measured");
}

#[test]
fn a_wide_table_is_split_and_keeps_a_column_for_each_thread() {
    let program = marked();
    let text = run(eaves("stat -g OS -m --").arg(&program).args(["many_threads", "16"]))
        .succeeded()
        .stderr;
    let region = text.split_once("Region shared").unwrap().1;
    assert!(
        region
            .lines()
            .filter(|line| line.starts_with("  "))
            .all(|line| line.chars().count() <= 120)
    );
    let calls =
        region.lines().filter_map(|line| line.strip_prefix("  calls ")?.strip_suffix("exact"));
    let expected =
        (1..=16).map(|calls| calls.to_string()).chain(["136", "1", "16", "8.5"].map(String::from));
    assert_eq!(
        calls.flat_map(str::split_whitespace).collect::<Vec<_>>(),
        expected.collect::<Vec<_>>()
    );
}
