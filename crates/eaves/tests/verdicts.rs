//! Each example in `examples/verdicts` gets its verdict, and its repaired twin does not.
//!
//! Verdicts rest on times against this machine's measured ceilings. So this is one test in a
//! program of its own, with nothing running beside it, and a busy host gets further attempts.

#![cfg(target_arch = "x86_64")]

use std::process::Command;

use eaves_testkit::{Built, allowed_cpus, compile, in_repository, need_hardware, run};

const ATTEMPTS: usize = 4;

/// The verdicts on the example's kernel. `None` if it had too few samples to get any.
fn verdicts(program: &Built) -> Option<Vec<String>> {
    let mut eaves = Command::new(env!("CARGO_BIN_EXE_eaves"));
    let report = run(eaves.args(["report", "--json", "-o", "-", "--"]).arg(program))
        .succeeded()
        .stdout_json();
    let kernel = report["loops"].as_array()?.iter().find(|row| row["name"] == "kernel")?;
    let kinds = kernel["verdicts"]
        .as_array()?
        .iter()
        .map(|verdict| verdict["kind"].as_str().unwrap().to_owned());
    (kernel["total"]["values"]["samples"].as_f64()? >= 50.0).then(|| kinds.collect())
}

#[test]
fn each_example_gets_its_verdict_and_its_twin_does_not() {
    need_hardware!(allowed_cpus().len() >= 2, "two CPUs");
    let examples = std::fs::read_dir(in_repository("examples/verdicts")).unwrap();
    let mut checked = 0;
    for path in examples.map(|entry| entry.unwrap().path()) {
        let kind = path.file_stem().unwrap().to_str().unwrap();
        for (variant, is_expected) in [("-DFLAWED", true), ("-DREPAIRED", false)] {
            let program = compile(
                "cc",
                path.to_str().unwrap(),
                &["-O3", "-march=native", "-g", "-fopenmp", variant],
            );
            let mut seen = Vec::new();
            let is_right = (0..ATTEMPTS).any(|_| {
                seen.push(verdicts(&program));
                seen.last()
                    .unwrap()
                    .as_ref()
                    .is_some_and(|kinds| kinds.iter().any(|it| it == kind) == is_expected)
            });
            println!("{kind} {variant}: {seen:?}");
            assert!(is_right, "{kind} {variant}: {seen:?}");
            checked += 1;
        }
    }
    assert_eq!(checked, 2 * 9);
}
