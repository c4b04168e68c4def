//! `mpirun … eaves pin` and `mpirun … eaves stat`.

use serde_json::json;

use crate::{MPIS, Scene, assert_says, each, masks, need_mpi, two_cores, work};

#[test]
fn ranks_keep_to_the_launchers_cpus_and_divide_those_that_they_share() {
    need_mpi!();
    let (scene, [a, b]) = (Scene::with_programs(), two_cores().unwrap());
    let placed = |command: String| masks(&scene.run(&command).succeeded().stdout);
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
    let bound = scene.run("OMP_NUM_THREADS=2 mpirun.mpich -n 1 eaves pin -C N:0 -- true");
    assert_says(&bound, 0, "OMP_NUM_THREADS is 2, and this rank has 1 CPU;");
    assert_says(
        &scene.run("mpirun.mpich -n 3 eaves pin -- true"),
        0,
        &format!("rank 1: another rank has CPU {a} too"),
    );
    assert_says(
        &scene.run("mpirun.mpich -n 1 eaves pin -- true : -n 1 true"),
        0,
        "did not hear from 1 other rank",
    );
}

#[test]
fn each_rank_writes_its_own_file_and_merge_joins_them() {
    need_mpi!();
    let (scene, host) = (Scene::with_programs(), nix::unistd::gethostname().unwrap());
    for mpi in MPIS {
        scene.run(&format!("PBS_JOBID={mpi}7 mpirun.{mpi} -bind-to none -n 2 eaves stat -m -C N -o %j/%h-%r.json -- ./{mpi}")).succeeded();
        assert_eq!(scene.json(&format!("{mpi}7/{}-1.json", host.display()))["rank"]["rank"], 1);
        let job = scene.run(&format!("eaves merge --json {mpi}7")).succeeded().stdout_json();
        assert_eq!(
            (each(&work(&job)["threads"], "/rank"), &job["job"]),
            (json!([0, 1]), &json!(format!("{mpi}7")))
        );
    }
    assert_says(&scene.run("eaves merge openmpi7 mpich7"), 1, "are from different jobs");

    // With no scheduler, MPICH's own name for the launch tells two runs apart.
    scene
        .run("for run in a b; do mpirun.mpich -n 2 eaves stat -o $run/%r.json -- true; done")
        .succeeded();
    scene.run("eaves merge a -o a/job.json && eaves merge a").succeeded();
    assert_says(&scene.run("eaves merge a/0.json b/1.json"), 1, "are from different jobs");

    scene.run("mpirun.mpich -n 2 eaves stat -o same.csv -- true").succeeded();
    let csv = scene.read("same.1.csv");
    assert!(
        csv.contains(",rank,host,schema\n") && csv.ends_with(&format!(",1,{},1\n", host.display())),
        "{csv}"
    );
    assert!(scene.path("same.0.csv").exists());
    assert_says(&scene.run("mpirun.mpich -n 2 eaves stat -- true"), 0, "Rank 1 of 2, on ");
}

#[test]
fn files_are_written_although_the_launcher_kills_the_job() {
    need_mpi!();
    let scene = Scene::with_programs();
    for mpi in MPIS {
        for how in ["segv", "abort"] {
            // The launcher does not wait for the files.
            let ran = scene.run(&format!(
                "mpirun.{mpi} -bind-to none -n 2 eaves stat -m -C N -o {mpi}-{how}.%j/%r.json -- ./{mpi} {how} 0 >/dev/null
                for try in $(seq 600); do eaves merge --json {mpi}-{how}.* >job.json && exit; sleep 0.1; done; false"
            ));
            ran.succeeded();
            assert_eq!(work(&scene.json("job.json"))["total"]["calls"], 2, "{mpi} {how}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_rank_is_not_advised_to_replay() {
    need_mpi!();
    for (command, advice) in [
        ("stat -g MEM --source exact", "a job cannot be replayed"),
        ("likwid perfctr -C N:0 -g FLOPS_DP --source exact", "run it again with -g CLOCK"),
    ] {
        let ran = Scene::new().run(&format!("mpirun.mpich -n 2 eaves {command} true")).succeeded();
        assert!(ran.stderr.contains(advice) && !ran.stderr.contains("--replay"), "{ran:?}");
    }
}

#[test]
fn a_rank_is_never_run_twice() {
    need_mpi!();
    let scene = Scene::new();
    for command in ["stat --replay -g FLOPS_DP", "report"] {
        assert_says(
            &scene.run(&format!("mpirun.mpich -n 2 eaves {command} -- touch ran")),
            125,
            "can join its job only once",
        );
    }
    assert!(!scene.path("ran").exists());
}
