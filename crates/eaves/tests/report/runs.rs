//! Tests reports on programs that fail or change between runs, saved results, and refused options.

use eaves_testkit::{compile, run};
use serde_json::Value;

use crate::harness::{build, eaves};
use crate::reporting::{Reported, assert_near, report, small_machine, value};

fn moody(mood: &str) -> Reported {
    report(compile("cc", "report/moody.c", &["-O1", "-g"]), &[mood])
}

#[track_caller]
fn assert_says(reported: &Reported, words: &str) {
    let page = std::fs::read_to_string(reported.dir.path().join("report.html")).unwrap();
    assert!(reported.ran.stderr.contains(words) && page.contains(words), "{}", reported.ran.stderr);
}

#[test]
fn a_program_that_fails_gets_a_report_that_says_so() {
    for (mood, status, ending) in
        [("fails", 7, "exit status 7"), ("crashes", 137, "killed by signal 9")]
    {
        let reported = moody(mood);
        assert_eq!(reported.ran.status, status);
        assert_says(&reported, &format!("the program failed ({ending})"));
        assert_eq!(value(reported.main_loop("add"), "flops_dp"), 6e7);
        assert!(reported.ran.stderr.starts_with("eaves: the program will run twice"));
    }
}

#[test]
fn a_second_run_that_differs_gives_no_rates() {
    for mood in ["status", "path"] {
        let reported = moody(mood);
        assert_says(&reported, "behaved differently");
        assert_eq!((reported.ran.status, &reported.json["same_work"]), (0, &false.into()));
        for row in reported.rows("loops").iter().chain(reported.rows("regions")) {
            assert_eq!(row["total"]["values"]["flop_rate"], Value::Null);
            assert_eq!(row["verdicts"], Value::Array(Vec::new()));
        }
        let hottest = &reported.rows("loops")[0];
        assert_eq!(hottest["scope"], if mood == "path" { "function" } else { "loop" });
        assert!(hottest["name"] == "add" && !reported.ran.stderr.contains("--replay"));
    }
}

#[test]
fn an_interrupted_report_says_so_and_is_no_success() {
    for script in
        ["kill $PPID; exec sleep 9", "[ ! -e ran ] || { kill $PPID; exec sleep 9; }; touch ran"]
    {
        let reported = report("sh", &["-c", script]);
        assert_says(&reported, "eaves was interrupted");
        assert_eq!(reported.ran.status, 143);
        let text = reported.json.to_string();
        assert!(!text.contains("differently") && !text.contains("failed"), "{text}");
    }
}

#[test]
fn a_program_that_mostly_sleeps_gets_a_report_that_says_so() {
    assert_says(&report("sleep", &["1"]), "the program slept");
}

#[test]
fn yielding_the_processor_is_waiting() {
    let reported = report(compile("cc", "report/calls.c", &["-O2", "-lm"]), &["yield"]);
    let rows = reported.rows("loops");
    assert!(rows.iter().any(|row| row["scope"] == "waiting"), "{}", reported.ran.stderr);
    assert!(rows.iter().all(|row| !row["name"].as_str().unwrap().ends_with("sched_yield")));
}

#[test]
fn a_saved_report_is_shown_as_it_was() {
    let reported = report(compile("cc", "report/loops.c", &["-O2", "-g"]), &["100"]);
    let again = |arguments| run(eaves(arguments).current_dir(&reported.dir)).succeeded().stdout;
    let read = |name| std::fs::read_to_string(reported.dir.path().join(name)).unwrap();
    let summary = again("report -o again.HTML report.json");
    assert_eq!(read("again.HTML"), read("report.html"));
    assert!(reported.ran.stderr.ends_with(&summary.replace("again.HTML", "report.html")));
    assert!(
        read("report.html").contains("b[i] + c[i]")
            && !again("report --no-source --json report.json").contains("b[i] + c[i]")
    );
    assert!(again("report --csv report.json").lines().any(|line| line.contains(",triad,") && line.contains(",flops_dp,40000000,FLOP,exact,")));
}

#[test]
fn a_result_of_stat_is_shown_too_and_has_rates_only_from_a_native_run() {
    let (dir, program) =
        (tempfile::tempdir().unwrap(), build("cc", "../cache/kernels.c", "-O2 -pthread"));
    let region = |options: &str| {
        let mut stat =
            eaves(&format!("stat -m -g MEM_DP --source exact -o s.json {options} --machine"));
        run(stat
            .current_dir(&dir)
            .arg(small_machine())
            .arg("--")
            .arg(&program)
            .args(["triad", "400000"]))
        .succeeded();
        let shown =
            run(eaves("report --json s.json --machine").arg(small_machine()).current_dir(&dir));
        shown.succeeded().stdout_json()["regions"][1].take()
    };
    let replayed = region("--replay");
    assert_near(value(&replayed, "mem_intensity"), 2.0 / 40.0, 2.0);
    assert_near(
        value(&replayed, "speedup_left"),
        value(&replayed, "seconds") / (4.0 * 40.0 * 4e5 / 250e9),
        2.0,
    );
    assert_eq!(region("")["total"]["values"]["flop_rate"], Value::Null);
    let text = run(eaves("report s.json").current_dir(&dir)).succeeded().stdout;
    assert!(text.contains("cache simulation slows") && text.contains(" MB simulated"), "{text}");
}

#[test]
fn mistakes_are_refused_before_the_program_runs() {
    let dir = tempfile::tempdir().unwrap();
    let no_ways = std::fs::read_to_string(small_machine()).unwrap().replace("ways = 20,", "");
    std::fs::write(dir.path().join("no-ways.toml"), no_ways).unwrap();
    for (arguments, status, words) in [
        ("report", 125, "<RESULT>"),
        ("report /bin/sh", 125, "fix: eaves report -- /bin/sh"),
        ("report no-ways.toml", 125, "not a JSON result"),
        ("report missing.json", 125, "cannot read missing.json"),
        ("report -o nowhere/a.html -- touch ran", 125, "its directory does not exist"),
        ("report --machine no-ways.toml -- touch ran", 125, "does not give the ways of L3"),
        ("report -o no-ways.toml -- ./no-ways.toml", 125, "named twice"),
        ("report -o no-ways.toml no-ways.toml", 125, "named twice"),
        ("report -o a.html --save a.html -- touch ran", 125, "named twice"),
        ("report -- ./missing", 127, "no such program"),
    ] {
        let ran = run(eaves(arguments).current_dir(&dir));
        assert!(ran.status == status && ran.stderr.contains(words), "{arguments}: {ran:#?}");
    }
    assert!(!dir.path().join("ran").exists());
}
