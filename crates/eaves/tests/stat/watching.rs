//! Tests of counting CPUs and processes that eaves has not started.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use eaves_testkit::{allowed_cpus, need_hardware, run};
use serde_json::Value;

use crate::events::{PAGES, has_perf};
use crate::harness::{build, eaves, send};

fn last_line(lines: impl BufRead) -> Value {
    serde_json::from_str(&lines.lines().last().unwrap().unwrap()).unwrap()
}

#[test]
fn an_attached_process_is_counted_with_its_children_until_it_ends() {
    need_hardware!(has_perf(), "perf_event_open");
    let toucher = build("cc", "toucher.c", "-O2");
    let mut shell = Command::new("sh")
        .args(["-c", "read go; $0 processes"])
        .arg(&toucher)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let options = format!("stat -g OS -p {} -t 10ms --json -o -", shell.id());
    let mut counting = eaves(&options).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(counting.stdout.take().unwrap());
    lines.read_line(&mut String::new()).unwrap();
    writeln!(shell.stdin.as_ref().unwrap()).unwrap();

    let report = last_line(lines);
    let faults = report["regions"][0]["total"]["values"]["page_faults"].as_f64().unwrap();
    assert!((10.0 * PAGES..10.5 * PAGES).contains(&faults), "{faults}");
    assert_eq!(report["watched"]["pid"], shell.id());
    assert!(counting.wait().unwrap().success() && shell.wait().unwrap().success());
}

#[test]
fn cpus_are_watched_until_a_signal() {
    let cpu = allowed_cpus()[0];
    let mut counting = eaves(&format!("stat --per-cpu -C {cpu} -t 10ms --json -o -"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(counting.stdout.take().unwrap());
    lines.read_line(&mut String::new()).unwrap();
    send(libc::SIGTERM, counting.id() as i32);
    let region = &last_line(lines)["regions"][0];
    assert_eq!(
        (&region["scope"], region["threads"].as_array().unwrap().len()),
        (&"cpus".into(), 1)
    );
    assert_eq!(
        (&region["threads"][0]["cpu"], &region["threads"][0]["pid"]),
        (&cpu.into(), &Value::Null)
    );
    assert!(counting.wait().unwrap().success());
}

#[test]
fn watching_for_a_fixed_time_needs_no_program() {
    let report = run(&mut eaves("stat -S 50ms --json -o -")).succeeded().stdout_json();
    assert!(report["regions"][0]["total"]["seconds"].as_f64().unwrap() >= 0.05);
    assert!(report["regions"][0]["total"]["values"]["cpu_seconds"].is_number());
}

#[test]
fn what_cannot_be_watched_is_refused() {
    for (options, words) in [
        ("-p 2147483647", "there is no process 2147483647"),
        ("--cgroup /no/such -S 1ms", "cannot open the cgroup /no/such"),
        ("-S 1ms --source exact", "only in a program that eaves starts"),
        ("-S 1ms -m", "cannot be used with"),
        ("-S 1ms true", "cannot be used with"),
        ("-S 5", "with its unit"),
        ("-S 1ms -t 1ms --plot=nothing", "choose from calls, seconds"),
        ("-S 1ms -t 1ms --prometheus /no/such/file", "its directory does not exist"),
    ] {
        let ran = run(&mut eaves(&format!("stat {options}")));
        assert!(ran.status == 125 && ran.stderr.contains(words), "{options}: {ran:?}");
    }
}

#[test]
fn a_child_that_is_already_running_is_counted_too() {
    need_hardware!(has_perf(), "perf_event_open");
    let toucher = build("cc", "toucher.c", "-O2");
    let mut shell = Command::new("sh");
    shell.args(["-c", "(echo ready; read go; $0 processes); true"]).arg(&toucher);
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(shell.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let options = format!("stat -g OS -p {} -t 10ms --json -o -", shell.id());
    let mut counting = eaves(&options).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(counting.stdout.take().unwrap());
    lines.read_line(&mut String::new()).unwrap();
    writeln!(shell.stdin.as_ref().unwrap()).unwrap();

    let region = &last_line(lines)["regions"][0];
    let child = &region["threads"][1];
    let faults = child["values"]["page_faults"].as_f64().unwrap();
    assert!((10.0 * PAGES..10.5 * PAGES).contains(&faults), "{region:#}");
    assert!(child["pid"] == child["tid"] && child["pid"] != shell.id(), "{region:#}");
    assert!(counting.wait().unwrap().success() && shell.wait().unwrap().success());
}
