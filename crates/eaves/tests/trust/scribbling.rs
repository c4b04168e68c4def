//! Tests programs that overwrite the shared memory which holds their counts.

use std::process::Command;

use eaves_testkit::{Built, in_repository, run};
use serde_json::Value;

use crate::{EAVES, marked};

const REAL: &str = "0x3ff0000000000000";
const POINTER: &str = "0x7ffd12345678";

/// Returns each document that eaves wrote.
fn results(options: &str, program: &Built, harm: &str) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(EAVES);
    command
        .args(options.split(' '))
        .args(["--json", "-o"])
        .arg(file.path())
        .current_dir(in_repository(""));
    let ran = run(command.arg("--").arg(program).args(harm.split(' ')));
    assert!(!ran.stderr.contains("panicked"), "{options}, {harm}: {ran:?}");
    let text = std::fs::read_to_string(file.path()).unwrap();
    let documents = serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap);
    Some(Vec::from_iter(documents))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| panic!("{options}, {harm}: {ran:?}"))
}

fn is_damaged(result: &Value) -> bool {
    result["warnings"].to_string().contains("the program overwrote the memory")
}

#[test]
fn overwritten_shared_counts_leave_only_the_kernels_figures() {
    let program = marked("scribbler.c");
    for options in ["stat -m -g OS", "stat -m -g FLOPS_DP --source exact"] {
        let sound = &results(options, &program, "eaves-shared-counts replace 12345")[0];
        assert!(!is_damaged(sound) && sound["regions"][1]["total"]["calls"] == 12345, "{sound}");
        for harm in
            ["fill 0", "fill 255", &format!("replace {REAL}"), &format!("replace {POINTER}")]
        {
            let result = &results(options, &program, &format!("eaves-shared-counts {harm}"))[0];
            let [whole] = &result["regions"].as_array().unwrap()[..] else {
                panic!("{harm}: {result}")
            };
            assert!(
                is_damaged(result) && whole["total"]["values"]["flops_dp"].is_null(),
                "{harm}: {result}"
            );
            // The engine's share of the time was in the shared counts too.
            let is_native = !options.contains("exact");
            assert_eq!(whole["total"]["seconds"].as_f64() > Some(0.0), is_native);
        }
    }
}

#[test]
fn stray_stores_reach_no_figure_of_a_result_or_a_timeline() {
    let program = marked("scribbler.c");
    let options = "stat -m -g FLOPS_DP --source exact -t 10ms";
    for harm in ["fill 255", &format!("replace {REAL}"), "stray 1", "stray 2", "stray 3"] {
        for line in results(options, &program, &format!("eaves-shared-counts {harm}")) {
            // The program adds 12,345 times, and a random word is some 10¹⁹.
            let counts = line.to_string();
            let mut counts = counts
                .split("\"flops_dp\":")
                .skip(1)
                .flat_map(|rest| rest.split([',', '}']).next()?.parse::<f64>().ok());
            assert!(counts.all(|count| count < 20_000.0), "{harm}: {line}");
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_overwritten_shared_profile_gives_no_loop_counts() {
    let (program, options) =
        (marked("scribbler.c"), "report --replay --machine machines/haswell-ep-2695v3.toml");
    let flops = |harm: &str| {
        let result = results(options, &program, &format!("eaves-shared-profile {harm}")).remove(0);
        let functions = result["functions"].as_array().cloned().unwrap_or_default();
        functions.iter().filter_map(|it| it["total"]["values"]["flops"].as_f64()).reduce(f64::max)
    };
    assert_eq!(flops("replace 12345"), Some(12345.0));
    for harm in [&format!("replace {REAL}"), &format!("replace {POINTER}"), "fill 0"] {
        assert_eq!(flops(harm), None, "{harm}");
    }
}
