//! `eaves diff`, on results of real runs and on edited ones.

use eaves_testkit::{Ran, compile, run};
use serde_json::{Value, json};

use crate::harness::{build, eaves, stat};
use crate::reporting::{assert_near, report, small_machine};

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
        format!("-m -g MEM_DP --machine {}", small_machine().display()),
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
    diff(
        "--threshold 1%",
        &report(&waiting, &["100001"]).json,
        &report(&waiting, &["300000"]).json,
    )
    .succeeded();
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
