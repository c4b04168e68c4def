//! Tests one report for a job on two hosts, from `eaves mpirun` and from the user's own launcher.
#![cfg(target_arch = "x86_64")]

use eaves_testkit::{compile, in_repository};
use serde_json::json;

use crate::{Workdir, each, need_namespaces};

#[test]
fn a_job_on_two_hosts_gets_one_report_with_the_work_of_all_ranks() {
    need_namespaces!();
    let dir = Workdir::new();
    let program = compile("mpicc.openmpi", "mpi/steps.c", &["-O1", "-g"]);
    std::fs::copy(&program.path, dir.path("steps")).unwrap();
    std::fs::copy(in_repository("tests/programs/cache/small.toml"), dir.path("small.toml"))
        .unwrap();
    let shell = "--mca plm_rsh_agent $RSH";
    let script = format!(
        "set -e
        eaves mpirun -n 2 -H n1:1,n2:1 -l \"{shell}\" --report --machine small.toml -o job.json -- ./steps
        mpirun.openmpi -n 2 -H n1,n2 --bind-to none {shell} $(command -v eaves) report --machine small.toml -o ranks/%r.json -- ./steps
        eaves merge ranks -o merged.json"
    );
    dir.run_on_cluster(&[], &script).succeeded();
    for report in ["job.json", "merged.json"].map(|name| dir.json(name)) {
        assert_eq!(each(&report["ranks"], "/host"), json!(["n1", "n2"]));
        let loops = report["loops"].as_array().unwrap();
        let hottest = loops.iter().find(|row| row["name"] == "multiply").unwrap();
        let flops = hottest["total"]["values"]["flops"].as_f64();
        // On a busy host the windows see little, but one rank alone would give half.
        assert!(flops.is_some_and(|it| (it / 16e9 - 1.0).abs() < 0.25), "{hottest:#}");
    }
}

#[test]
fn a_jobs_report_names_the_call_the_ranks_that_wait_and_those_they_wait_for() {
    need_namespaces!();
    let (dir, program) = (Workdir::new(), compile("mpicc.openmpi", "mpi/late.c", &["-O1", "-g"]));
    std::fs::copy(&program.path, dir.path("late")).unwrap();
    let script = "eaves mpirun -n 2 -H n1:1,n2:1 -l \"--mca plm_rsh_agent $RSH\" --report --times-only -o job.json -- ./late";
    dir.run_on_cluster(&[], script).succeeded();
    let report = dir.json("job.json");
    let call =
        report["activities"].as_array().unwrap().iter().find(|row| row["name"] == "MPI_Allreduce");
    let call = call.unwrap_or_else(|| panic!("{:#}", report["activities"]));
    let verdict = call["verdicts"][0]["text"].as_str().unwrap_or_default();
    assert!(verdict.contains("rank 1 waits") && verdict.contains("for rank 0."), "{call:#}");
    assert_eq!(call["place"]["line"], 11);
    assert_eq!(each(&report["call_tree"]["timeline"], "/name"), json!(["rank 0", "rank 1"]));
}
