//! Tests `eaves diff` on results of real runs and on edited ones.

use eaves_testkit::{Ran, compile, run};
use serde_json::{Value, json};

use crate::harness::{PROGRAM, Stat, build, eaves, send, stat};
use crate::reporting::{assert_near, report, report_with, small_machine};

fn diff(options: &str, old: &Value, new: &Value) -> Ran {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("old.json"), old.to_string()).unwrap();
    // As an editor on another system might save it.
    std::fs::write(dir.path().join("new.json"), format!("\u{feff}{new:#}").replace('\n', "\r\n"))
        .unwrap();
    run(eaves(&format!("diff {options} old.json new.json")).current_dir(&dir))
}

#[test]
fn a_region_that_moves_more_fails_and_one_that_moves_less_passes() {
    let (program, options) = (
        build("cc", "../cache/kernels.c", "-O2 -pthread"),
        format!("-m -g MEM_DP --source exact --machine {}", small_machine().display()),
    );
    let [streaming, again, plain] = ["triad_nt", "triad_nt", "triad"]
        .map(|kernel| stat(&options, &program, &[kernel, "400000"]).json);
    diff("--threshold 0.5%", &streaming, &again).succeeded();
    diff("--threshold 0.5%", &plain, &streaming).succeeded();
    diff("--threshold 26", &streaming, &plain).succeeded();
    diff("--threshold 0 --figure FLOPS_DP", &streaming, &plain).succeeded();
    diff("", &streaming, &plain).succeeded();

    let failed = diff("--threshold 24% --region kernel --json", &streaming, &plain);
    let json = failed.stdout_json();
    let failures: Vec<_> = json["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|change| change["fails"] == true)
        .collect();
    assert_eq!(
        (failed.status, failures.len(), &failures[0]["figure"]),
        (3, 1, &"mem_bytes".into())
    );
    assert_near(failures[0]["change"].as_f64().unwrap(), 100.0 * (40.0 / 32.0 - 1.0), 1.0);
}

#[test]
fn waiting_does_not_move_a_report_and_more_work_names_its_function() {
    let waiting = compile("cc", "cache/waiting.c", &["-O2", "-fopenmp"]);
    let report_of_wait = |microseconds| {
        // With lazy binding, a race decides whether one thread or both resolve the same symbol.
        let mut command = eaves("");
        command.env("LD_BIND_NOW", "1");
        report_with(command, &waiting, &[microseconds]).json
    };
    diff("--threshold 1%", &report_of_wait("100001"), &report_of_wait("300000")).succeeded();
    let loops = compile("cc", "report/loops.c", &["-O2"]);
    let more = diff("--threshold 1%", &report(&loops, &["10"]).json, &report(&loops, &["11"]).json);
    let names_caller =
        more.stdout.split("Functions").nth(1).is_some_and(|rest| rest.contains("caller"));
    assert!(more.status == 3 && more.stdout.contains("+10.00%") && names_caller, "{}", more.stdout);
}

#[test]
fn what_cannot_be_compared_does_not_pass() {
    let result = |name: &str, figure: &str, value: Value, code: u8| {
        let region = json!({"name": name, "total": {"values": {figure: value}}, "origin": {figure: if value.is_null() { "unavailable" } else { "exact" }}});
        json!({"schema": 1, "exit": {"code": code}, "regions": [region]})
    };
    let old = result("a", "flops_dp", json!(5), 0);
    diff("--threshold 0", &old, &old).succeeded();
    let [mut partial, mut running] = [old.clone(), old.clone()];
    (partial["complete"], running["exit"]) = (false.into(), json!({"code": null, "signal": null}));
    for (options, old, new, words) in [
        ("", &old, result("b", "flops_dp", json!(5), 0), "\"a\" is missing"),
        ("", &old, result("a", "flops_dp", Value::Null, 0), "lacks values of flops_dp"),
        ("", &old, result("a", "cycles", json!(5), 0), "cannot be compared"),
        ("", &old, result("a", "flops_dp", json!(1), 9), "the new run failed"),
        ("", &result("a", "flops_dp", json!(9), 9), old.clone(), "the old run failed"),
        ("", &result("a", "flops_dp", json!(0), 0), old.clone(), "from 0"),
        (
            "",
            &result("a", "cycles", json!(5), 0),
            result("a", "cycles", json!(5), 0),
            "share no exact",
        ),
        ("", &old, partial, "lacks some"),
        ("", &running, running.clone(), "before its program ended"),
        ("--figure flop_dp", &old, old.clone(), "no value of \"flop_dp\""),
        ("--region b", &old, old.clone(), "neither result has"),
    ] {
        let ran = diff(&format!("--threshold 50 {options}"), old, &new);
        assert!(ran.status == 3 && ran.stdout.contains(words), "{words}: {ran:#?}");
    }
    assert!(diff("--threshold 1 --region b", &old, &old).stdout.ends_with("cannot be compared\n"));
    for (options, words) in [("-o old.json", "named twice"), ("-o a.html", "no web page")] {
        let ran = diff(options, &old, &old);
        assert!(ran.status == 2 && ran.stderr.contains(words), "{ran:#?}");
    }
    assert_eq!(diff("--threshold -1", &old, &old).status, 2);
    assert_eq!(diff("", &old, &json!([])).status, 1);
}

#[track_caller]
fn assert_fails(options: &str, old: &Value, new: &Value, words: &str) {
    let ran = diff(&format!("--threshold 50 --json {options}"), old, new);
    let problems = ran.stdout_json()["problems"].to_string();
    assert!(ran.status == 3 && problems.contains(words), "{words}: {ran:#?}");
}

/// The result as it was written by a release without the field `incomplete`.
fn without_omissions(result: &Value) -> Value {
    let mut stored = result.clone();
    stored.as_object_mut().unwrap().remove("incomplete").unwrap();
    stored
}

#[test]
fn an_incomplete_result_fails_on_either_side() {
    let program = build("cc", "partial.c", "-O2");
    let count = |ending| stat("-m -g FLOPS_DP --source exact", &program, &[ending]);
    let whole = count("whole").json;
    assert_eq!(whole["incomplete"], json!([]));
    for (ending, omission, words) in [
        ("daemon", json!({"kind": "running_processes", "region": null}), "still running"),
        ("open", json!({"kind": "open_call", "region": "second"}), "still open"),
        ("stray", json!({"kind": "ignored_markers", "region": "second"}), "were ignored"),
    ] {
        let partial = count(ending).json;
        assert_eq!(partial["incomplete"], json!([omission]));
        let mut silent = partial.clone();
        silent["warnings"] = json!([]);
        for partial in [silent, without_omissions(&partial)] {
            assert_fails("--region second", &whole, &partial, words);
            assert_fails("--region second", &partial, &whole, words);
            assert_fails("", &partial, &partial, words);
            let other_region = diff("--threshold 0 --region first", &whole, &partial);
            assert_eq!(other_region.status, if ending == "daemon" { 3 } else { 0 });
        }
    }
    let [whole, open] = ["whole", "open"].map(|ending| report(&program, &[ending]).json);
    assert_fails("", &whole, &open, "still open");
    assert_fails("", &whole, &without_omissions(&open), "still open");
}

#[test]
fn a_helper_that_ends_with_the_program_is_counted_and_a_daemon_leaves_no_total() {
    let program = build("cc", "partial.c", "-O2");
    let helped = stat("-m -g FLOPS_DP --source exact", &program, &["helper"]);
    assert_eq!(
        (helped.total(PROGRAM, "flops_dp"), &helped.json["incomplete"]),
        (3000.0, &json!([]))
    );
    let left = stat("-m -g FLOPS_DP --source exact", &program, &["daemon"]);
    assert!(left.cause(PROGRAM, "flops_dp").contains("still running"));
    assert_eq!(left.total("first", "flops_dp"), 1000.0);
}

#[test]
fn a_run_that_was_interrupted_fails_although_its_program_succeeded() {
    let script = "trap 'exit 0' TERM; echo ready; while :; do :; done";
    let mut run = Stat::new("-g FLOPS_DP --source exact", "sh", &["-c", script]);
    let (child, _) = run.start();
    send(libc::SIGTERM, child.id() as i32);
    let interrupted = run.finish(child).json;
    assert_eq!(interrupted["exit"]["code"], 0);
    assert_fails("", &interrupted, &interrupted, "interrupted");
}

#[test]
fn a_job_is_as_incomplete_as_its_ranks() {
    let (program, dir) = (build("cc", "partial.c", "-O2"), tempfile::tempdir().unwrap());
    let [whole, open] =
        ["whole", "open"].map(|it| stat("-m -g FLOPS_DP --source exact", &program, &[it]).json);
    let merge = |ranks: [&Value; 2]| {
        for (rank, result) in ranks.into_iter().enumerate() {
            let mut result = result.clone();
            result["rank"] = json!({"rank": rank, "size": 2, "host": "a"});
            std::fs::write(dir.path().join(format!("{rank}.json")), result.to_string()).unwrap();
        }
        run(eaves("merge --json 0.json 1.json").current_dir(&dir)).stdout_json()
    };
    let complete = merge([&whole, &whole]);
    diff("--threshold 0", &complete, &complete).succeeded();
    assert_fails("", &complete, &merge([&whole, &open]), "still open");
    assert_fails("", &complete, &merge([&whole, &without_omissions(&open)]), "still open");
}

#[test]
fn results_that_are_partial_in_the_same_way_fail_too() {
    let with = |field: &str, value: Value| {
        let mut result = whole_run("flops_dp", 5.0, "exact");
        result[field] = value;
        result
    };
    let of_threads = json!([{"kind": "other_threads", "region": "a"}]);
    for (result, words) in [
        (with("exit", json!({"signal": 9})), "run failed"),
        (with("exit", json!({"code": 124})), "run failed"),
        (with("exit", json!({"code": 137})), "run failed"),
        (with("same_work", false.into()), "runs differed"),
        (
            with("incomplete", json!([{"kind": "from a later release", "region": null}])),
            "incomplete",
        ),
        (
            with(
                "warnings",
                json!(["the memory for counts ran out, so later threads and regions are missing"]),
            ),
            "were lost",
        ),
    ] {
        assert_fails("", &result, &result, words);
    }
    for result in [with("exit", json!({"code": 1})), with("incomplete", of_threads.clone())] {
        diff("--threshold 0", &result, &result).succeeded();
    }
    let whole = with("incomplete", json!([]));
    assert_fails("", &whole, &with("incomplete", of_threads), "other threads");
    assert_fails("", &json!({"schema": 1, "time": 1.0}), &whole, "before its program ended");
}

#[test]
fn a_count_that_is_unavailable_fails_unless_its_machine_cannot_have_it() {
    let result = |traffic: Value, source: Value| {
        let origin = if traffic.is_null() { "unavailable" } else { "simulated" };
        let mut result = whole_run("flops_dp", 5.0, "exact");
        result["regions"][0]["total"]["values"]["l3_bytes"] = traffic;
        result["regions"][0]["origin"]["l3_bytes"] = origin.into();
        result["figures"] = json!({"l3_bytes": {"source": source}});
        result
    };
    let (lost, absent) = (result(Value::Null, "exact".into()), result(Value::Null, Value::Null));
    for new in [&result(7.into(), "exact".into()), &lost] {
        assert_fails("", &lost, new, "the old result lacks values of l3_bytes");
    }
    diff("--threshold 0", &absent, &absent).succeeded();
}

#[test]
fn higher_cannot_reverse_a_built_in_figure() {
    let status = |figure: &str, note: Value| {
        let [mut old, new] = [1.0, 2.0].map(|value| whole_run(figure, value, "exact"));
        old["figures"] = json!({figure: note});
        diff(&format!("--threshold 2 --higher {}", figure.to_uppercase()), &old, &new).status
    };
    for figure in ["flops_dp", "mem_bytes", "seconds", "cpi"] {
        assert_eq!(status(figure, json!({})), 2, "{figure}");
    }
    assert_eq!(status("flops", json!({"meaning": "floating-point operations"})), 2);
    assert_eq!(status("ipc", json!({})), 0);
    assert_eq!(status("cpi", json!({"formula": "calls / instructions"})), 0);
}

fn whole_run(figure: &str, value: f64, origin: &str) -> Value {
    let (total, origin) = (json!({"values": {figure: value}}), json!({figure: origin}));
    json!({"schema": 1, "regions": [{"name": "a", "scope": "program", "total": total, "origin": origin}]})
}

#[test]
fn a_figure_of_which_more_is_better_fails_when_it_falls() {
    for (option, figure, falling_fails) in [
        ("--figure", "dp_vectorisation", true),
        ("--figure", "vectorisation", true),
        ("--figure", "ipc", true),
        ("--higher", "own", true),
        ("--figure", "own", false),
        ("--figure", "cpi", false),
    ] {
        let [high, low] = [100.0, 0.0].map(|value| whole_run(figure, value, "exact"));
        let fails =
            |old, new| diff(&format!("--threshold 2 {option} {figure}"), old, new).status == 3;
        assert_eq!(
            [fails(&high, &low), fails(&low, &high)],
            [falling_fails, !falling_fails],
            "{figure}"
        );
    }
}

#[test]
fn a_change_is_as_uncertain_as_either_side() {
    let [slowed, native] =
        ["perturbed", "measured"].map(|origin| whole_run("seconds", 1.0, origin));
    for (old, new) in [(&slowed, &native), (&native, &slowed)] {
        let json = diff("--json", old, new).stdout_json();
        assert_eq!(json["changes"][0]["origin"], "perturbed");
        assert!(json["warnings"][0].as_str().unwrap().contains("--replay"));
    }
}

#[test]
fn markdown_has_the_outcome_and_keeps_names_as_code() {
    let result = |flops: f64| {
        let total = json!({"values": {"flops_dp": flops}});
        json!({"schema": 1, "regions": [{"name": "a|<b>", "total": total, "origin": {"flops_dp": "exact"}}]})
    };
    let ran = diff("--threshold 2% --markdown", &result(100.0), &result(150.0));
    assert!(ran.status == 3 && ran.stdout.contains("**Fails:** 1 of 1 figures"), "{ran:#?}");
    let row = r"| ` a\|<b> ` | ` flops_dp ` | 100 | 150 | +50.00% | exact | **FAILS** |";
    assert!(ran.stdout.lines().any(|line| line == row), "{}", ran.stdout);
}
