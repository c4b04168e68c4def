//! Tests `eaves tune` as a user runs it. The programs print their own figure, so no result depends on timing.

use std::process::Command;

use eaves_testkit::{Ran, allowed_cpus, compile, in_repository, need_hardware, run};
use serde_json::Value;

const EAVES: &str = env!("CARGO_BIN_EXE_eaves");
/// It fails for the setting that would be best, and gives a wrong answer for the next one.
const SCORED: &str = r#"[ "$A" = 9 ] && exit 3; echo "score $((${A:-1} * ${B:-1})) for <$1>"; [ "$A" = 8 ] || echo right"#;

fn tune(options: &[&str], command: &[&str]) -> Ran {
    let mut eaves = Command::new(EAVES);
    run(eaves.args(["tune", "--budget", "1h"]).args(options).arg("--").args(command))
}

fn document(options: &[&str], command: &[&str]) -> (Ran, Value) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("tuned.json");
    let ran = tune(&[options, &["-o", file.to_str().unwrap()]].concat(), command);
    let text = std::fs::read(&file).unwrap_or_else(|_| panic!("{ran:#?}"));
    (ran, serde_json::from_slice(&text).unwrap())
}

const SCORE: [&str; 4] = ["--try", "variables", "--higher", r"score (\d+)"];

#[test]
fn the_best_values_that_pass_are_combined_and_the_line_can_be_pasted() {
    let options =
        [&SCORE[..], &["--set", "A=2,9,8,3", "--set", "B=1,5", "--check", "grep -q right"]]
            .concat();
    let (ran, tuned) = document(&options, &["sh", "-c", SCORED, "sh", "it's \"a\tb\" $x"]);
    assert!(ran.status == 0 && ran.stderr.contains("safe to repeat"), "{ran:#?}");
    assert_eq!(ran.stdout.matches("score").count(), 1);
    let best = &tuned["best"];
    assert_eq!(best["prefix"], serde_json::json!(["env", "B=5", "A=3"]), "{tuned:#}");
    assert!((best["speedup"].as_f64().unwrap() - 15.0).abs() < 1e-9 && best["confirmed"] == true);
    assert_eq!(
        [2, 3].map(|it| tuned["trials"][it]["failure"].clone()),
        ["ended with status 3", "failed the check"]
    );
    let pasted = run(Command::new("bash").args(["-c", best["line"].as_str().unwrap()]));
    assert_eq!(pasted.stdout, "score 15 for <it's \"a\tb\" $x>\nright\n");
}

#[test]
fn nothing_helps_a_program_that_ignores_the_settings() {
    let ran = tune(&[&SCORE[..], &["--set", "C=1,2"]].concat(), &["sh", "-c", SCORED]);
    assert!(ran.status == 0 && ran.stderr.contains("nothing helps"), "{ran:#?}");
}

#[test]
fn ctrl_c_gives_the_best_so_far() {
    let script = format!(r#"[ "$A" = 4 ] && kill -INT $PPID; {SCORED}"#);
    let (ran, tuned) = document(
        &[&SCORE[..], &["--set", "A=2,3,4"]].concat(),
        &["sh", "-c", &format!("{script}; [ \"$A\" != 4 ] || exec sleep 60")],
    );
    assert_eq!((ran.status, &tuned["best"]["confirmed"]), (130, &false.into()), "{ran:#?}");
    assert_eq!(tuned["best"]["settings"][0], "A=3");
}

#[test]
fn a_run_that_hangs_is_stopped() {
    let (_, tuned) =
        document(&["--try", "variables", "--set", "A=600"], &["sh", "-c", "sleep ${A:-0}"]);
    assert!(
        tuned["trials"][1]["failure"].as_str().unwrap().starts_with("was stopped"),
        "{tuned:#}"
    );
}

#[test]
fn a_program_or_an_aim_that_fails_as_given_ends_it_with_the_cause() {
    for (options, script, cause) in [
        (&[][..], "exit 7", "status 7"),
        (&SCORE, "true", "printed no positive number"),
        (&["--check", "false"], "true", "failed the check"),
        (&["--region", "solve"], "true", "did not time that region"),
    ] {
        let ran = tune(options, &["sh", "-c", script]);
        assert!(ran.status == 1 && ran.stderr.contains(cause), "{ran:#?}");
    }
}

#[test]
fn page_faults_bring_the_allocator_in_and_a_program_without_them_gets_no_such_trial() {
    let source = in_repository("examples/verdicts/page-faults.c");
    let program = compile("cc", source.to_str().unwrap(), &["-O2"]);
    let tries_malloc = |command: &[&str]| {
        // Every setting fails this check, which keeps the test short.
        let script = r#""$@"; [ -z "$MALLOC_MMAP_MAX_$GLIBC_TUNABLES$LD_PRELOAD" ] || echo tuned"#;
        let (_, tuned) = document(
            &["--check", "! grep -q tuned"],
            &[&["sh", "-c", script, "sh"], command].concat(),
        );
        tuned["trials"].to_string().contains("MALLOC_TRIM_THRESHOLD_")
    };
    assert!(tries_malloc(&[program.path.to_str().unwrap()]));
    assert!(!tries_malloc(&["sleep", "1"]));
}

#[test]
fn a_scaling_study_pins_each_count_and_finds_where_the_gain_ends() {
    need_hardware!(allowed_cpus().len() > 1, "two CPUs");
    let directory = tempfile::tempdir().unwrap();
    let picture = directory.path().join("scaling.svg");
    let options =
        ["--try", "threads", "--higher", r"score (\d+)", "--svg", picture.to_str().unwrap()];
    let (_, tuned) =
        document(&options, &["sh", "-c", "echo score $((100000 + {threads} + $(nproc)))"]);
    let second = &tuned["scaling"][1];
    assert!((second["speedup"].as_f64().unwrap() - 100004.0 / 100002.0).abs() < 1e-9, "{tuned:#}");
    assert!(
        tuned["saturation_threads"] == 1
            && std::fs::read_to_string(picture).unwrap().contains("over one thread")
    );
}
