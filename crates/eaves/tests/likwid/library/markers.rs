//! Tests LIKWID's markers under plain `eaves stat -m`. The programs make known numbers of
//! additions.

use std::ffi::OsStr;
use std::process::Command;

use eaves_testkit::{
    Built, Ran, allowed_cpus, compile, in_repository, need_software, need_tool, run,
};
use serde_json::{Value, json};

use super::{EAVES, PREFIX, build, build_with_prefix, in_prefix, real_library};

struct Counted(Ran, Value);

fn stat(
    group: &str,
    program: impl AsRef<OsStr>,
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) -> Counted {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(EAVES);
    command
        .args(["stat", "--source", "exact", "-m", "--json", "-g", group, "-o"])
        .arg(report.path());
    let ran =
        run(prepare(command.arg("--").arg(program).env_remove("LD_LIBRARY_PATH"))).succeeded();
    Counted(ran, serde_json::from_slice(&std::fs::read(report.path()).unwrap()).unwrap())
}

impl Counted {
    #[track_caller]
    fn total(&self, region: &str, figure: &str) -> f64 {
        let found = self.1["regions"].as_array().unwrap().iter().find(|it| it["name"] == region);
        let found = found.unwrap_or_else(|| panic!("no {region} in {:#}\n{:?}", self.1, self.0));
        found["total"]["values"][figure].as_f64().unwrap()
    }
}

/// Checks the results that `marked.c` must produce.
#[track_caller]
fn check_marked(program: &Built) {
    let counted = stat("FLOPS_DP,DATA", program, |it| it);
    assert_eq!([counted.total("both", "flops_dp"), counted.total("both", "calls")], [9000.0, 6.0]);
    assert_eq!(
        (counted.0.stdout.as_str(), counted.0.stderr.as_str()),
        (&*"1 3000 -1 1 3\n".repeat(3), "")
    );
    assert!(counted.total("empty", "loads") + counted.total("empty", "stores") <= 24.0);
}

#[test]
fn a_program_built_against_likwid_itself_gets_exact_flops_however_it_finds_the_library() {
    need_software!(real_library().is_some(), "likwid");
    let elsewhere = tempfile::tempdir().unwrap();
    std::fs::copy(real_library().unwrap(), elsewhere.path().join("liblikwid.so.5.2")).unwrap();
    let path =
        |tags| format!("-Wl,--{tags}-new-dtags,-z,now,-rpath,{}", elsewhere.path().display());
    for flags in [String::new(), path("enable"), path("disable")] {
        check_marked(&build("cc", "marked.c", &format!("-DLIKWID_PERFMON -llikwid {flags}")));
    }
}

#[test]
fn a_program_of_any_release_runs_where_no_likwid_is_installed() {
    for minor in [0, 1, 3, 4] {
        let [include, library] =
            ["include".into(), format!("lib/liblikwid.so.5.{minor}")].map(|it| in_prefix(&it));
        let program = build("cc", "marked.c", &format!("-DLIKWID_PERFMON -I{include} {library}"));
        assert_eq!(run(&mut Command::new(&program)).status, 127);
        check_marked(&program);
    }
}

#[test]
fn fortran_programs_get_exact_flops_with_either_module() {
    need_tool!("gfortran");
    need_software!(real_library().is_some(), "likwid");
    for program in [
        build("gfortran", "marked.f90", "-I/usr/include -llikwid"),
        build_with_prefix("gfortran", "marked.f90", "-llikwid"),
    ] {
        let counted = stat("FLOPS_DP", &program, |it| it);
        assert_eq!(
            (counted.total("a sum", "flops_dp"), counted.0.stdout.as_str()),
            (3000.0, "3 3000\n")
        );
    }
}

#[test]
fn a_library_that_is_opened_by_name_or_path_is_replaced_and_no_other() {
    need_software!(real_library().is_some(), "likwid");
    let plugin = compile("cc", "count/unmarked.c", &["-shared", "-fPIC", "-pthread"]);
    let program = build(
        "cc",
        "opens.c",
        &format!("-ldl -Wl,-rpath,{}", plugin.path.parent().unwrap().display()),
    );
    for name in [real_library().unwrap(), "liblikwid.so".into(), "liblikwid.so.5.4".into()] {
        assert_eq!(
            stat("FLOPS_DP", &program, |it| it.arg(name)).total("opened", "flops_dp"),
            500.0
        );
    }
    // The caller's RUNPATH must still apply.
    assert!(
        stat("FLOPS_DP", &program, |it| it.arg("unmarked")).1["warnings"][0]
            .as_str()
            .unwrap()
            .contains("found no markers")
    );
}

#[test]
fn get_follows_the_switch_through_the_groups_that_likwid_events_names() {
    let program = build_with_prefix("cc", "marked.c", "-DLIKWID_PERFMON -llikwid");
    let counted = stat("FLOPS_DP", &program, |it| {
        it.env("LIKWID_EVENTS", "flops_dp:PMC0|branch_misses:PMC0")
    });
    assert_eq!(counted.0.stdout, "1 3000 -1 1 3\n1 nan -1 1 3\n1 3000 -1 1 3\n");

    let alone = run(&mut Command::new(&program)).succeeded();
    assert_eq!((alone.stdout, alone.stderr.lines().count()), ("0 -1 -1 0 0\n".repeat(3), 1));
}

#[test]
fn gpu_markers_build_and_say_once_that_they_measure_nothing() {
    let program = build_with_prefix(
        "cc",
        "gpu.c",
        "-DLIKWID_PERFMON -DLIKWID_NVMON -DLIKWID_ROCMON -Werror -llikwid",
    );
    let counted = stat("FLOPS_DP", &program, |it| it);
    assert_eq!(
        (counted.total("cpu", "calls"), counted.0.stderr.matches("GPU markers").count()),
        (1.0, 1)
    );
    let without = build_with_prefix("cc", "gpu.c", "");
    assert_eq!(run(&mut Command::new(&without)).status, 2);
}

#[test]
fn debians_likwid_bench_runs_on_this_library_and_its_flops_are_counted() {
    need_software!(real_library().is_some(), "likwid");
    let words = ["-t", "triad_sse", "-i", "100", "-w", "N:32kB:1"];
    let field = |ran: &Ran, label: &str| -> f64 {
        let line = ran.stdout.lines().find_map(|line| line.strip_prefix(label));
        line.unwrap_or_else(|| panic!("{ran:#?}"))
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    let alone = run(Command::new("/usr/bin/likwid-bench")
        .args(words)
        .env("LD_LIBRARY_PATH", in_prefix("lib")))
    .succeeded();
    assert!(alone.stderr.contains("eaves: likwid_markerInit") && field(&alone, "MByte/s:") > 0.0);

    // 100 sweeps over 1,000 elements, with a product and a sum for each.
    let counted = stat("FLOPS_DP", "/usr/bin/likwid-bench", |it| it.args(words));
    assert_eq!(
        [field(&counted.0, "Number of Flops:"), counted.total("bench", "flops_dp")],
        [200_000.0; 2]
    );
}

#[test]
fn pylikwid_builds_against_the_prefix_and_works() {
    need_tool!("python3");
    let site = tempfile::tempdir().unwrap();
    let mut pip = Command::new("python3");
    pip.args(
        "-m pip install --quiet --no-cache-dir --use-pep517 pylikwid==0.4.2 --target".split(' '),
    );
    let built = run(pip.arg(site.path()).env("LIKWID_PREFIX", &*PREFIX).env("CFLAGS", "-O0"));
    let is_offline = ["No matching distribution", "No module named pip"]
        .iter()
        .any(|it| built.stderr.contains(it));
    need_software!(!is_offline, "pip, and a way to PyPI");
    built.succeeded();

    let script = in_repository("tests/programs/likwid/client.py");
    let mut python = Command::new("python3");
    python.args([OsStr::new("-S"), script.as_ref()]).env("PYTHONPATH", site.path());
    let found = run(python.env("LD_LIBRARY_PATH", in_prefix("lib"))).succeeded().stdout_json();
    let cpus = allowed_cpus();
    let expected = json!({
        "region": [0, [], 0], "threads": cpus.len(), "domain": "N", "cpus": cpus, "bad_cpus": null, "mode": -1,
        "ticks": true, "statuses": [0, 0, null, 0], "event": "cpu_seconds",
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&found[key], value, "{key}"));
    assert!(found["groups"].as_array().unwrap().contains(&json!("FLOPS_DP")));
    assert!(
        std::fs::read_to_string("/proc/cpuinfo").unwrap().contains(found["name"].as_str().unwrap())
    );
    assert!((0.0..1.5).contains(&found["busy"].as_f64().unwrap()));
    let has_driver =
        std::path::Path::new(&format!("/sys/devices/system/cpu/cpu{}/cpufreq", cpus[0])).exists();
    assert_eq!([found["governor"].is_string(), found["has_clock"] == true], [has_driver; 2]);
    assert!(found["has_power"] == true || found["has_joules"] == false);

    let interpreter =
        run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])).stdout;
    let counted = stat("FLOPS_DP", interpreter.trim(), |it| {
        it.arg("-S").arg(script).env("PYTHONPATH", site.path())
    });
    assert_eq!(
        [counted.total("python", "flops_dp"), counted.total("python", "calls")],
        [2000.0, 2.0]
    );
    assert_eq!(counted.0.stdout_json()["region"], json!([6, [2000.0], 2]));
}
