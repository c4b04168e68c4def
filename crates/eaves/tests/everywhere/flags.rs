//! Tests that a flag which several commands share takes the same values in all of them.

use eaves_testkit::{need_tool, run};
use serde_json::{Value, json};

use crate::Desk;

fn json_of(arguments: &str) -> Value {
    run(&mut Desk::new().shell(&format!("$EAVES {arguments}"))).succeeded().stdout_json()
}

#[test]
fn groups_may_be_a_list() {
    need_tool!("mpirun");
    for command in ["stat", "mpirun -n 1"] {
        let result = json_of(&format!("{command} -g TIME,OS --json -o - true"));
        assert_eq!(result["groups"], json!(["TIME", "OS"]), "{command}");
    }
    assert_eq!(json_of("list groups TIME,OS --json")["groups"][1]["name"], "OS");
    let top = json_of("top -g CPI,BRANCH -t 10ms --json").to_string();
    assert!(top.contains("\"cpi\"") && top.contains("\"branch_"), "{top}");
}

#[test]
fn a_job_takes_events_and_bundled_machines_as_stat_does() {
    need_tool!("mpirun");
    let options = "-e page-faults --machine zen2-epyc-7452 --json -o - true";
    for command in ["stat", "mpirun -n 1"] {
        let result = json_of(&format!("{command} {options}"));
        assert!(result["figures"]["page-faults"].is_object(), "{command}: {result}");
    }
}

#[test]
fn a_machines_rates_are_numbers_in_json() {
    // The file has "32 B/cy" for L2.
    let l2 = &json_of("machine --show zen2-epyc-7452 --json")["transfers"][1];
    assert_eq!([&l2["bytes_per_cycle"], &l2["bytes_per_second"]], [&json!(32.0), &Value::Null]);
}

#[test]
fn every_command_takes_the_measuring_time_as_a_duration() {
    for command in ["stat --per-cpu -o -", "bench load --size 16kB --plain"] {
        assert_eq!(json_of(&format!("{command} --duration 20ms --json"))["schema"], 1);
    }
}

#[test]
fn a_marked_source_is_modelled_without_the_flags_of_the_sdk() {
    need_tool!("llvm-mca");
    let desk = Desk::new();
    let source = "#include \"eaves.h\"
        void scale(int n, double *restrict a, const double *restrict b) {
            eaves_start(\"scale\");
            for (int i = 0; i < n; i++) a[i] = 2 * b[i];
            eaves_stop(\"scale\");
        }\n";
    std::fs::write(desk.path("marked.c"), source).unwrap();
    let machine = if cfg!(target_arch = "x86_64") { "zen2-epyc-7452" } else { "thunderx2-cn9980" };
    let text = run(&mut desk.shell(&format!("$EAVES model marked.c -D n=9000 -m {machine}")))
        .succeeded()
        .stdout;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("on the file as") && !text.contains("warning"), "{text}");
}
