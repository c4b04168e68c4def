//! Tests jobs under a real slurmctld, with a slurmd on each of two hosts.

use eaves_testkit::{need_hardware, need_tool};
use serde_json::json;

use crate::{Workdir, assert_says, each, masks, need_namespaces, work};

macro_rules! need_slurm {
    () => {
        need_namespaces!();
        need_tool!("slurmctld");
        need_tool!("slurmd");
        need_tool!("srun");
    };
}

/// How many CPUs each thread may use, since Slurm chooses which.
fn widths(output: &str) -> String {
    let width =
        |report: &str| report.split_once('=').map(|(who, cpus)| format!("{who}={}", cpus.len()));
    masks(output).split(' ').filter_map(width).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_allocation_gives_hosts_ranks_and_threads() {
    need_slurm!();
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let dir = Workdir::with_programs();
    dir.write(
        "script",
        "eaves mpirun --smt -g FLOPS_DP -m -o job.json -- ./mpich >mpich.out
        eaves mpirun --smt -- ./openmpi >openmpi.out
        eaves mpirun --smt --launcher srun -l --mpi=pmi2 -- ./mpich >srun.out
        eaves mpirun --smt -n 3 -t 1 -- ./openmpi >uneven-openmpi.out
        eaves mpirun --smt -n 3 -t 1 --launcher srun -l --mpi=pmi2 -m -o crash.json -- ./mpich segv 2 >uneven-srun.out
        eaves mpirun --smt --launcher srun -- ./mpich >alone.out 2>alone.err
        srun --mpi=pmi2 -c 2 eaves pin -- ./mpich >pin.out
        srun --mpi=pmi2 -n 4 -c 1 eaves stat -m -C N -o run-%j/%h.%r.json -- ./mpich >stat.out
        eaves merge -o merged.json run-$SLURM_JOB_ID
        eaves mpirun -n 3 -- ./mpich",
    );
    let ran = dir
        .run_on_cluster(&["--slurm"], "salloc --nodes 2 --ntasks 2 --cpus-per-task 2 bash script");
    assert_says(&ran, 125, "3 ranks × 2 threads = 6 CPUs, but the allocation has 4 on 2 hosts");
    let is_like_this_test = eaves_testkit::allowed_cpus().len() == 2;
    let check = |file: &str, expected: &str| {
        let output = dir.read(file);
        assert_eq!(widths(&output), expected.replace(['A', 'B'], "1"), "{file}: {ran:#?}");
        assert!(!is_like_this_test || masks(&output) == expected, "{file}: {output}");
    };
    for file in ["mpich.out", "openmpi.out", "srun.out", "pin.out"] {
        check(file, "0/2@n1.0=A 0/2@n1.1=B 1/2@n2.0=A 1/2@n2.1=B");
    }
    for file in ["uneven-openmpi.out", "uneven-srun.out"] {
        check(file, "0/3@n1.0=A 1/3@n1.0=B 2/3@n2.0=A");
    }
    check("stat.out", "0/4@n1.0=A 1/4@n1.0=B 2/4@n2.0=A 3/4@n2.0=B");
    assert_eq!(work(&dir.json("job.json"))["total"]["values"]["flops_dp"], 4000 * (1 + 2));
    assert_eq!(each(&dir.json("crash.json")["ranks"], "/exit/signal"), json!([15, 15, 11]));
    assert_eq!(
        each(&work(&dir.json("merged.json"))["ranks"], "/host"),
        json!(["n1", "n1", "n2", "n2"])
    );
    // With no PMI, each rank would be rank 0 of a world of its own.
    assert_eq!(dir.read("alone.out"), "");
    assert!(
        dir.read("alone.err").contains("srun gave the ranks no PMI"),
        "{}",
        dir.read("alone.err")
    );
}

/// The batch script ends at once, so Slurm's SIGKILL races with each eaves. Whichever wins, the
/// completed calls are in the job's file or in the ranks' saved ones.
#[test]
fn a_job_that_hits_its_time_limit_keeps_its_results() {
    need_slurm!();
    need_tool!("pkill");
    let dir = Workdir::with_programs();
    dir.write(
        "script",
        "#!/bin/bash
        export SLURM_OVERLAP=1
        job() { eaves mpirun -m --stat-options '--save-after 500ms' \"$@\" wait; }
        job -n 1 -o 1.json -- ./openmpi &
        job -n 2 -o 2.json --launcher srun -l '--mpi=pmi2 --overlap' -- ./mpich &
        job -n 4 --smt -o 4.json -- ./mpich &
        srun --overlap --mpi=pmi2 -n 3 eaves stat -m --save-after 500ms -o 3.json.partial-%j/%r.json -- ./mpich wait &
        wait",
    );
    // Limits are in minutes, but the end of a running job can be brought forward.
    let ran = dir.run_on_cluster(
        &["--slurm"],
        "sbatch --nodes 2 --ntasks 4 --time 10 --output log script
        until [ $(grep -ls '\"work\"' ?.json.partial-*/?.json | wc -l) = 10 ]; do
            squeue -h | grep -q . || break; sleep 0.2
        done
        scontrol update JobId=1 EndTime=now+1seconds
        while squeue -h | grep -q .; do sleep 0.5; done
        pkill -KILL --ns $$ --nslist pid -x eaves
        cat log; scontrol show job 1
        for n in 1 2 3 4; do [ -e $n.json ] || eaves merge -o $n.json $n.json.partial-*; done",
    );
    assert!(ran.stdout.contains("JobState=TIMEOUT"), "{ran:#?}");
    for ranks in 1..=4 {
        assert!(dir.path(&format!("{ranks}.json")).exists(), "{ranks}: {ran:#?}");
        assert_eq!(work(&dir.json(&format!("{ranks}.json")))["rank_count"], ranks, "{ran:#?}");
    }
}
