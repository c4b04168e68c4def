//! Tests of timelines (`-t`) in each output form.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use eaves_testkit::{need_software, run};
use serde_json::Value;

use crate::harness::{build, eaves};

#[cfg(target_arch = "x86_64")]
#[test]
fn the_intervals_add_up_to_the_whole_run() {
    let program = build("cc", "toucher.c", "-O2");
    let ran =
        run(eaves("stat -g DATA -t 2ms --json -o -").arg(&program).arg("processes")).succeeded();
    let mut lines: Vec<Value> =
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let whole = lines.pop().unwrap()["regions"][0]["total"]["values"]["stores"].as_u64().unwrap();
    let stores = lines.iter().map(|line| line["total"]["values"]["stores"].as_u64().unwrap());
    assert!(lines.len() > 1 && whole > 20_000);
    assert_eq!(stores.sum::<u64>(), whole);
    assert!(lines.is_sorted_by(|a, b| a["time"].as_f64() < b["time"].as_f64()));
    assert!(lines.iter().all(|line| line["schema"] == 1 && line["origin"]["stores"] == "exact"));
}

#[test]
fn csv_rows_arrive_while_the_program_runs() {
    let mut child = eaves("stat -g OS -t 10ms --csv -o - cat")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let header = lines.next().unwrap();
    assert!(header.starts_with("time,region,") && header.ends_with(",schema"));
    assert!(lines.next().unwrap().split(',').next().unwrap().parse::<f64>().unwrap() >= 0.01);
    drop(child.stdin.take());
    let rest: Vec<_> = lines.collect();
    assert!(rest.last().unwrap().starts_with(",(program),") && !rest.contains(&header));
    assert!(child.wait().unwrap().success());
}

#[test]
fn watching_ends_when_the_timelines_reader_has_gone() {
    let (spare, mut stat) = (tempfile::tempdir().unwrap(), eaves("stat --per-cpu -t 5ms -o -"));
    let mut child = stat.env("TMPDIR", spare.path()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_plot_in_a_pipe_is_drawn_once() {
    let text = run(&mut eaves("stat -g OS -t 5ms --plot=page_faults,CPUS_BUSY sleep 0.05"))
        .succeeded()
        .stderr;
    assert_eq!(
        ["page_faults (measured)", "cpus_busy (measured)", "\x1b"]
            .map(|it| text.matches(it).count()),
        [1, 1, 0]
    );
}

#[test]
fn the_prometheus_parser_accepts_the_file_and_names_are_escaped() {
    const PYTHON: &str = "/usr/bin/python3";
    let has_parser = Command::new(PYTHON)
        .args(["-c", "import prometheus_client"])
        .output()
        .is_ok_and(|it| it.status.success());
    need_software!(has_parser, "python3-prometheus-client");
    let dir = tempfile::tempdir().unwrap();
    let (group, file) = (dir.path().join("odd.toml"), dir.path().join("node.prom"));
    std::fs::write(
        &group,
        "[metrics.\"a\\\"} 1\\nb\\\\\"]\nformula = '6 * 7'\n[metrics.never]\nformula = '1 / 0'",
    )
    .unwrap();
    let mut command = eaves("stat -S 400ms -t 200ms -g OS -g");
    run(command.arg(&group).arg("--prometheus").arg(&file)).succeeded();

    let script = "import json, sys; from prometheus_client.parser import text_string_to_metric_families as parse\n\
        print(json.dumps({f.name: [f.type, [[s.labels, s.value] for s in f.samples]] for f in parse(open(sys.argv[1]).read())}))";
    let families =
        run(Command::new(PYTHON).args(["-c", script]).arg(&file)).succeeded().stdout_json();
    let odd = families["eaves_metric"][1].as_array().unwrap();
    assert!(
        odd.iter().all(|sample| sample[0]["name"] == "a\"} 1\nb\\" && sample[1] == 42.0),
        "{odd:?}"
    );
    assert_eq!(families["eaves_cpu_seconds"][0], "counter");
    assert!(
        families["eaves_cpu_seconds"][1]
            .as_array()
            .unwrap()
            .iter()
            .all(|sample| sample[0]["cpu"].is_string())
    );
    assert!(families["eaves_never"].is_null() && families["eaves_schema"][1][0][1] == 1.0);
    assert_eq!(dir.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_static_child_is_counted_while_it_runs() {
    let program =
        eaves_testkit::try_compile("cc", "placement/steps.c", &["-static", "-pthread", "-ldl"]);
    need_software!(program.is_ok(), "a static C library");
    let (program, mut command) = (program.unwrap(), eaves("stat -g OS -t 10ms --json -o - sh -c"));
    // It works, and then waits for the end of its input.
    command.arg("\"$0\" work:0.1 system:cat; true").arg(&program);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut seconds = 0.0;
    // The kernel may round another process's time down to a tick.
    let is_found = lines.by_ref().take(3000).any(|line| {
        let interval: Value = serde_json::from_str(&line.unwrap()).unwrap();
        seconds += interval["total"]["values"]["cpu_seconds"].as_f64().unwrap();
        seconds >= 0.08
    });
    drop(child.stdin.take());
    lines.for_each(drop);
    assert!(child.wait().unwrap().success() && is_found, "{seconds}");
}
