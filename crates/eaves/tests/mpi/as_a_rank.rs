//! Tests `eaves pin` and `eaves stat` as ranks under the user's own launcher.

use serde_json::json;

use crate::{MPIS, Workdir, assert_says, each, masks, need_mpi, two_cores, work};

#[test]
fn ranks_keep_to_the_launchers_cpus_and_divide_those_that_they_share() {
    need_mpi!();
    let (dir, [a, b]) = (Workdir::with_programs(), two_cores().unwrap());
    let placed = |command: String| masks(&dir.run(&command).succeeded().stdout);
    assert_eq!(
        placed(format!("mpirun.mpich -n 2 -bind-to user:{b},{a} eaves pin -- ./mpich")),
        "0/2.0=B 1/2.0=A"
    );
    for mpi in MPIS {
        let unbound = format!("mpirun.{mpi} -bind-to none");
        assert_eq!(placed(format!("{unbound} -n 1 eaves pin -- ./{mpi}")), "0/1.0=A 0/1.1=B");
        // The shell puts each rank's eaves under a parent of its own.
        assert_eq!(
            placed(format!("{unbound} -n 2 sh -c 'eaves stat -C cores -- ./{mpi}; true'")),
            "0/2.0=A 1/2.0=B"
        );
    }
    assert_eq!(
        placed(format!(
            "mpirun.mpich -n 1 eaves pin -C {b} -- ./mpich : -n 1 eaves pin -C {a} -- ./mpich"
        )),
        "0/2.0=B 1/2.0=A"
    );
    let bound = dir.run("OMP_NUM_THREADS=2 mpirun.mpich -n 1 eaves pin -C N:0 -- true");
    assert_says(&bound, 0, "OMP_NUM_THREADS is 2, and this rank has 1 CPU;");
    assert_says(
        &dir.run("mpirun.mpich -n 3 eaves pin -- true"),
        0,
        &format!("rank 1: another rank has CPU {a} too"),
    );
    assert_says(
        &dir.run("mpirun.mpich -n 1 eaves pin -- true : -n 1 true"),
        0,
        "did not hear from 1 other rank",
    );
}

#[test]
fn each_rank_writes_its_own_file_and_merge_joins_them() {
    need_mpi!();
    let (dir, host) = (Workdir::with_programs(), nix::unistd::gethostname().unwrap());
    for mpi in MPIS {
        dir.run(&format!("PBS_JOBID={mpi}7 mpirun.{mpi} -bind-to none -n 2 eaves stat -m -C N -o %j/%h-%r.json -- ./{mpi}")).succeeded();
        assert_eq!(dir.json(&format!("{mpi}7/{}-1.json", host.display()))["rank"]["rank"], 1);
        let job = dir.run(&format!("eaves merge --json {mpi}7")).succeeded().stdout_json();
        assert_eq!(
            (each(&work(&job)["threads"], "/rank"), &job["job"]),
            (json!([0, 1]), &json!(format!("{mpi}7")))
        );
    }
    assert_says(&dir.run("eaves merge openmpi7 mpich7"), 1, "are from different jobs");

    // With no scheduler, MPICH's own name for the launch tells two runs apart.
    dir.run("for run in a b; do mpirun.mpich -n 2 eaves stat -o $run/%r.json -- true; done")
        .succeeded();
    dir.run("eaves merge a -o a/job.json && eaves merge a").succeeded();
    assert_says(&dir.run("eaves merge a/0.json b/1.json"), 1, "are from different jobs");

    dir.run("mpirun.mpich -n 2 eaves stat -o same.csv -- true").succeeded();
    let csv = dir.read("same.1.csv");
    assert!(
        csv.contains(",rank,host,schema\n") && csv.ends_with(&format!(",1,{},1\n", host.display())),
        "{csv}"
    );
    assert!(dir.path("same.0.csv").exists());
    assert_says(&dir.run("mpirun.mpich -n 2 eaves stat -- true"), 0, "Rank 1 of 2, on ");
}

#[test]
fn files_are_written_although_the_launcher_kills_the_job() {
    need_mpi!();
    let dir = Workdir::with_programs();
    for mpi in MPIS {
        for how in ["segv", "abort"] {
            // The launcher does not wait for the files.
            let ran = dir.run(&format!(
                "mpirun.{mpi} -bind-to none -n 2 eaves stat -m -C N -o {mpi}-{how}.%j/%r.json -- ./{mpi} {how} 0 >/dev/null
                for try in $(seq 600); do eaves merge --json {mpi}-{how}.* >job.json && exit; sleep 0.1; done; false"
            ));
            ran.succeeded();
            assert_eq!(work(&dir.json("job.json"))["total"]["calls"], 2, "{mpi} {how}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_rank_is_not_advised_to_replay() {
    need_mpi!();
    for (command, advice) in [
        ("stat -g MEM --source exact", "use --source windows"),
        ("likwid perfctr -C N:0 -g FLOPS_DP --source exact", "use --source windows"),
    ] {
        let ran =
            Workdir::new().run(&format!("mpirun.mpich -n 2 eaves {command} true")).succeeded();
        assert!(ran.stderr.contains(advice) && !ran.stderr.contains("--replay"), "{ran:?}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_merged_job_is_not_advised_to_replay() {
    need_mpi!();
    let dir = Workdir::new();
    dir.run("eaves mpirun -n 1 --launcher mpich -g MEM --source exact -o job.json -- true")
        .succeeded();
    let job = dir.read("job.json");
    assert!(job.contains("use --source windows") && !job.contains("--replay"), "{job}");
}

#[test]
fn a_rank_is_never_run_twice() {
    need_mpi!();
    let dir = Workdir::new();
    for command in ["stat --replay -g FLOPS_DP", "report --replay"] {
        assert_says(
            &dir.run(&format!("mpirun.mpich -n 2 eaves {command} -- touch ran")),
            125,
            "can join its job only once",
        );
    }
    assert!(!dir.path("ran").exists());
}
