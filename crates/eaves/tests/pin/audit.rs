//! Tests `--audit`, and the warnings that are printed without it.

use eaves_testkit::{Ran, need_hardware, need_software, run, try_compile};
use serde_json::{Value, json};

use crate::{assert_places, list, need_two_cpus, pin, reports, steps};

/// The report of `pin --json`, which follows whatever the program wrote to standard error.
pub fn parse(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stderr[ran.stderr.find("{\n  \"schema\"").unwrap()..]).unwrap()
}

fn cpus() -> [u32; 2] {
    list().map(|cpu| cpu.parse().unwrap())
}

#[test]
fn each_thread_is_listed_with_its_starter_its_cpu_and_its_time() {
    need_two_cpus!();
    let work = ["start:1", "join", "work:0.2", "each:0.1", "start:1"];
    let audit = parse(&run(pin(&["--json", "-s", "1"], &steps()).args(work)).succeeded());
    let [a, b] = cpus();
    let [main, skipped, worker] = &audit["threads"].as_array().unwrap()[..] else {
        panic!("{audit:#}")
    };
    let summary = |t: &Value| {
        json!([t["role"], t["started_by"], t["parent_tid"], t["affinity"], t["complete"]])
    };
    assert_eq!(summary(main), json!(["main", "eaves", null, [a], true]));
    assert_eq!(summary(skipped), json!(["skipped", "steps", main["tid"], [b, a], true]));
    assert_eq!(summary(worker), json!(["worker", "steps", main["tid"], [b], true]));
    assert_eq!(worker["ran_on"], json!([b]));
    let seconds = [main, skipped, worker].map(|thread| thread["cpu_seconds"].as_f64().unwrap());
    assert!(seconds[0] >= 0.2 && seconds[2] >= 0.1 && seconds[1] < seconds[2], "{seconds:?}");
    assert!(seconds[2] <= audit["seconds"].as_f64().unwrap() - 0.2, "{audit:#}");
    assert_eq!(audit["warnings"], json!([]));
}

#[test]
fn the_pages_of_a_program_that_ends_at_once_are_found() {
    need_two_cpus!();
    need_hardware!(std::path::Path::new("/proc/self/numa_maps").exists(), "a kernel with NUMA");
    let audit = parse(&run(pin(&["--json"], &steps()).arg("touch:16")).succeeded());
    let nodes = audit["memory"][0]["nodes"].as_array().unwrap();
    let bytes: u64 = nodes.iter().map(|node| node["bytes"].as_u64().unwrap()).sum();
    assert!((16 << 20..24 << 20).contains(&bytes), "{audit:#}");
}

#[test]
fn a_killed_program_is_audited_as_far_as_it_was_seen() {
    need_two_cpus!();
    let ran = run(pin(&["--audit"], &steps()).args(["each:60", "start:1", "work:0.2", "die"]));
    assert_eq!(ran.status, 137);
    let row = |role| ran.stderr.lines().find(|line| line.contains(role)).unwrap();
    assert!(!row(" main ").contains('>') && row(" worker ").contains('>'), "{}", ran.stderr);
}

#[test]
fn csv_has_a_row_for_each_thread_and_leaves_the_programs_streams_alone() {
    need_two_cpus!();
    let steps = steps();
    let path = steps.path.with_extension("csv");
    assert_places(
        pin(&["-o", path.to_str().unwrap()], &steps).arg("start:2"),
        "worker1=B worker2=A",
    );
    let csv = std::fs::read_to_string(path).unwrap();
    assert_eq!(csv.lines().filter(|row| row.starts_with("thread,")).count(), 3, "{csv}");
}

#[test]
fn busy_threads_on_one_cpu_get_a_warning() {
    need_two_cpus!();
    let ran = run(pin(&[], &steps()).args(["each:0.2", "start:3"])).succeeded();
    assert!(
        ran.stderr.contains(&format!("busy threads shared CPU {} ", list()[1])),
        "{}",
        ran.stderr
    );
    assert_eq!(ran.stderr.matches("(from steps)").count(), 2, "{}", ran.stderr);
}

#[test]
fn busy_threads_that_take_turns_on_a_cpu_get_no_warning() {
    need_two_cpus!();
    assert_places(
        pin(&[], &steps()).args(["work:0.15", "each:0.15", "start:2"]),
        "worker1=B worker2=A",
    );
}

#[test]
fn a_program_that_pins_itself_keeps_its_mask_and_gets_a_warning() {
    need_two_cpus!();
    let (steps, [a, b]) = (steps(), list());
    let cases = [
        (vec![format!("move:{b}"), "say:main".into()], "main0=B", &b),
        (vec![format!("start-on:{a}")], "worker1=A", &a),
        (vec![format!("move:{b}"), "exec:true".into()], "", &b),
        (vec![format!("move:{b}"), "die".into()], "", &b),
    ];
    for (args, expected, cpu) in cases {
        let ran = run(pin(&[], &steps).args(&args));
        assert_eq!(reports(&ran), expected);
        let is_warned = ran.stderr.contains("re-pinned itself")
            && ran.stderr.ends_with(&format!("to CPU {cpu}\n"));
        assert!(is_warned, "{args:?}: {}", ran.stderr);
    }
}

#[test]
fn a_visit_to_another_cpu_is_not_reported_as_repinning() {
    need_two_cpus!();
    let [a, b] = list();
    let visits = [format!("visit:{b}"), format!("visit:{a}")];
    assert_places(pin(&[], &steps()).args(visits).args(["say:main", "fork"]), "fork0=AB main0=A");
}

#[test]
fn static_threads_are_kept_within_the_list_and_said_to_be_unplaced() {
    need_two_cpus!();
    let program = try_compile("cc", "placement/steps.c", &["-static", "-pthread", "-ldl"]);
    need_software!(program.is_ok(), "a static C library");
    let program = program.unwrap();
    let direct = run(pin(&[], &program).arg("start:1")).succeeded();
    assert_eq!(reports(&direct), "worker1=AB");
    assert!(direct.stderr.contains("statically linked"), "{}", direct.stderr);
    let scripted = run(pin(&[], "sh").args(["-c", "\"$0\" each:0.3 start:1; true"]).arg(&program));
    assert!(scripted.stderr.contains("were not placed"), "{}", scripted.stderr);
}

#[test]
fn a_program_that_may_have_counted_one_cpu_is_told_of_float_main() {
    need_two_cpus!();
    let ran = run(pin(&[], &steps()).args(["say:main", "work:0.5"])).succeeded();
    assert!(ran.stderr.contains("add --float-main"), "{}", ran.stderr);
}
