//! Tests the reports on this machine, and on copies of others.

use eaves_testkit::{allowed_cpus, has_cpu_flag};
use serde_json::json;

use crate::eaves;

/// A copy of a VM with two SMT siblings. `files` are added below sys/devices/system/cpu.
fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let tree = tempfile::tempdir().unwrap();
    let common = [
        ("../../../../proc/cpuinfo", "vendor_id : GenuineIntel\nflags : hypervisor"),
        ("online", "0-1"),
        ("cpu0/topology/thread_siblings_list", "0-1"),
        ("cpu1/topology/thread_siblings_list", "0-1"),
    ];
    for (path, text) in common.iter().chain(files) {
        let path = tree.path().join("sys/devices/system/cpu").join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    tree
}

#[test]
fn a_machine_without_the_features_gives_causes_and_no_figures() {
    let tree = tree(&[("smt/control", "forceoff")]);
    let shown = |words: &[&str]| {
        eaves(&[words, &["--root", tree.path().to_str().unwrap()]].concat()).succeeded()
    };
    for words in [&["freq"][..], &["power", "--info"]] {
        let text = shown(words).stdout;
        assert!(
            text.contains("this is a virtual machine")
                && text.contains("fix: ")
                && !text.contains("Hz"),
            "{text}"
        );
    }
    let info = shown(&["power", "--info", "--json"]).stdout_json();
    assert_eq!(
        [&info["base_hertz"], &info["turbo"], &info["zones"]],
        [&json!(null), &json!(null), &json!([])]
    );
    assert!(shown(&["freq", "--csv"]).stderr.contains("virtual machine"));
    assert!(shown(&["smt"]).stdout.contains("nosmt=force"));
}

#[test]
fn limits_are_given_in_hertz_with_their_policys_cpus() {
    let files = [
        ("affected_cpus", "0 1"),
        ("scaling_driver", "amd-pstate-epp"),
        ("scaling_governor", "=powersave"),
        ("scaling_min_freq", "400000"),
        ("scaling_max_freq", "2450000"),
        ("cpuinfo_min_freq", "400000"),
        ("cpuinfo_max_freq", "3529052"),
    ]
    .map(|(name, text)| (format!("cpufreq/policy0/{name}"), text));
    let tree = tree(&files.each_ref().map(|(path, text)| (path.as_str(), *text)));
    let shown = |form: &[&str]| {
        eaves(&[&["freq", "--root", tree.path().to_str().unwrap()], form].concat())
            .succeeded()
            .stdout
    };
    assert!(
        shown(&[]).contains("0.40 GHz  2.45 GHz  n/a   0.40 GHz to 3.529 GHz"),
        "{}",
        shown(&[])
    );
    assert_eq!(
        shown(&["--csv"]).lines().nth(1),
        Some(
            "policy0,0-1,amd-pstate-epp,'=powersave,400000000,2450000000,400000000,3529052000,,,1"
        )
    );
}

#[test]
fn top_has_every_cpu_once_in_each_sample() {
    let report =
        eaves(&["top", "-n", "2", "-t", "50ms", "-C", "N", "--json"]).succeeded().stdout_json();
    let threads = report["samples"][1]["cores"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|core| core["threads"].as_array().unwrap());
    let mut cpus: Vec<u32> = threads.map(|thread| thread["cpu"].as_u64().unwrap() as u32).collect();
    cpus.sort_unstable();
    assert_eq!(cpus, allowed_cpus());
}

#[test]
fn a_metric_in_top_has_values_or_a_cause() {
    let report = eaves(&["top", "-g", "CPI", "-t", "50ms", "--json"]).succeeded().stdout_json();
    let metric = &report["samples"][0]["metrics"][0];
    let mut lacking = report["unavailable"].as_array().unwrap().iter();
    let has_cause =
        lacking.any(|entry| entry["figures"].as_array().unwrap().contains(&metric["name"]));
    assert!(metric["name"].is_string() && (has_cause || metric["cpus"] != json!({})), "{report}");
}

#[test]
fn the_clock_is_measured_under_each_width_that_the_processor_has() {
    let report = eaves(&["freq", "--measure", "-C", &allowed_cpus()[0].to_string(), "--json"])
        .succeeded()
        .stdout_json();
    let loads: Vec<&str> = report["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["isa"].as_str().unwrap())
        .collect();
    assert!(loads[0].starts_with("scalar"));
    assert_eq!(
        [loads.contains(&"avx2"), loads.contains(&"avx512")],
        ["avx2", "avx512vl"].map(has_cpu_flag)
    );
}

#[test]
fn power_either_measures_or_does_not_start_the_program() {
    let ran = eaves(&["power", "--", "sh", "-c", "echo ran; exit 3"]);
    match ran.status {
        3 => assert!(ran.stdout == "ran\n" && ran.stderr.contains("Energy of"), "{ran:?}"),
        status => assert!(
            status == 125 && ran.stdout.is_empty() && ran.stderr.contains("\n  fix: "),
            "{ran:?}"
        ),
    }
    assert_eq!(eaves(&["power", "-S", "3"]).status, 2);
}
