//! Tests `eaves mpirun` with no scheduler and no host file.

use eaves_testkit::{Ran, need_hardware, need_tool};
use serde_json::json;

use crate::{MPIS, Workdir, assert_says, each, masks, need_mpi, work};

#[test]
fn every_worker_is_on_its_cpu_and_flops_add_up() {
    need_mpi!();
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let dir = Workdir::with_programs();
    for mpi in MPIS {
        let ran = dir.run(&format!("eaves mpirun -n 2 -- ./{mpi}")).succeeded();
        assert_eq!(
            (masks(&ran.stdout).as_str(), ran.stderr.contains("eaves:")),
            ("0/2.0=A 1/2.0=B", false)
        );

        let options = "-n 2 --threads 2 --oversubscribe -g FLOPS_DP -m -o job.json";
        let ran = dir.run(&format!("OMP_NUM_THREADS=5 eaves mpirun {options} -- ./{mpi}"));
        assert_says(&ran, 0, "OMP_NUM_THREADS=5 conflicts with --threads 2");
        assert_eq!(masks(&ran.stdout), "0/2.0=A 0/2.1=B 1/2.0=A 1/2.1=B");
        let job = dir.json("job.json");
        assert_eq!(
            each(&work(&job)["threads"], "/values/flops_dp"),
            json!([2000, 2000, 4000, 4000])
        );
        assert_eq!(each(&work(&job)["threads"], "/rank"), json!([0, 0, 1, 1]));
        assert_eq!(
            [&work(&job)["total"]["values"]["flops_dp"], &work(&job)["origin"]["flops_dp"]],
            [&json!(12_000), &json!("exact")]
        );
    }
}

#[test]
fn helper_threads_get_the_cpus_that_no_worker_has() {
    need_mpi!();
    let (dir, [first, second]) = (Workdir::with_programs(), crate::two_cores().unwrap());
    for mpi in MPIS {
        let options = format!("-C {second} -x MPIR_CVAR_ASYNC_PROGRESS=1 --audit -o job.json");
        assert_eq!(
            masks(&dir.run(&format!("eaves mpirun {options} -- ./{mpi}")).succeeded().stdout),
            "0/1.0=B"
        );
        let job = dir.json("job.json");
        let threads = job["ranks"][0]["audit"]["threads"].as_array().unwrap();
        let helpers: Vec<_> = threads.iter().filter(|thread| thread["role"] == "helper").collect();
        assert!(
            !helpers.is_empty()
                && helpers.iter().all(|thread| thread["affinity"] == json!([first])),
            "{threads:#?}"
        );
    }
}

#[test]
fn arguments_input_and_variables_arrive_unchanged() {
    need_mpi!();
    let dir = Workdir::new();
    dir.write("show", r#"printf '<%s>' "$@" "$V" "$(cat)" | od -An -v -tx1"#);
    let words = r#"'a b' "it's" '"q"' '' : -np --mca '$HOME' '*' %t $'\n\xff' --"#;
    let expected = dir.run(&format!("echo input | V='x = y' sh show {words}")).stdout;
    for mpi in MPIS {
        let ran = dir.run(&format!(
            "echo input | eaves mpirun -n 1 --launcher {mpi} -x 'V=x = y' -g OS -- sh show {words}"
        ));
        assert_eq!(ran.succeeded().stdout, expected, "{mpi}");
    }
}

#[test]
fn a_failing_rank_does_not_lose_the_results_of_others() {
    need_mpi!();
    let dir = Workdir::with_programs();
    for mpi in MPIS {
        for (how, status) in [("segv", Some(139)), ("exit", Some(3)), ("abort", None)] {
            let ran = dir.run(&format!(
                "rm -f job.json; eaves mpirun -n 2 -m -o job.json -- ./{mpi} {how} 1"
            ));
            assert!(
                status.map_or(ran.status != 0, |status| ran.status == status),
                "{mpi} {how}: {ran:#?}"
            );
            let job = dir.json("job.json");
            assert_eq!(
                (&job["complete"], &work(&job)["total"]["calls"]),
                (&json!(true), &json!(2)),
                "{mpi} {how}"
            );
        }
        let ran = dir.run(&format!("eaves mpirun -n 2 -m -o job.json -- ./{mpi} vanish 1"));
        assert!(ran.status != 0 && ran.stderr.contains("no result from rank 1 on "), "{ran:#?}");
        let job = dir.json("job.json");
        assert_eq!(
            [each(&job["missing"], "/rank"), each(&work(&job)["ranks"], "/rank")],
            [json!([1]), json!([0])]
        );
    }
}

#[test]
fn the_rank_that_brought_a_job_down_is_named() {
    need_mpi!();
    let dir = Workdir::new();
    let ran = dir.run(
        "eaves mpirun -n 2 -g OS --launcher mpich -o job.json -- sh -c '[ $PMI_RANK = 1 ] && kill -9 $$; exec sleep 600'",
    );
    assert_says(&ran, 137, "ended first: killed by signal 9");
    assert!(ran.stderr.contains("warning: rank 1 on "), "{ran:#?}");
    assert_eq!(dir.json("job.json")["exit"]["signal"], 9);
}

#[test]
fn a_program_does_not_outlive_its_eaves() {
    need_mpi!();
    let ran = Workdir::new().run(
        "eaves mpirun -n 2 -g OS --launcher mpich -- sh -c 'echo $$ >pid$PMI_RANK; [ $PMI_RANK = 1 ] && kill -9 $PPID; exec sleep 600'
        for try in $(seq 300); do grep -qs '^State:.[^Z]' /proc/$(cat pid1)/status || exit 0; sleep 0.1; done; false",
    );
    assert_says(&ran, 0, "no result from rank 1");
}

#[test]
fn a_wrapper_does_not_hide_the_programs_mpi_unnoticed() {
    need_mpi!();
    let dir = Workdir::with_programs();
    for mpi in MPIS {
        let ran = dir.run(&format!("eaves mpirun -n 2 -- env A=1 ./{mpi}")).succeeded();
        assert_eq!((masks(&ran.stdout).as_str(), ran.stderr.as_str()), ("0/2.0=A 1/2.0=B", ""));
    }
    assert_says(&dir.run("eaves mpirun -n 1 -- sh -c true"), 0, "cannot see which MPI");
}

#[test]
fn the_mpi_is_found_behind_scripts_and_libraries() {
    need_mpi!();
    let dir = Workdir::new();
    let sources = eaves_testkit::in_repository("tests/programs/mpi");
    dir.write("inner.sh", "# Not ./other\ncd . && exec \"./app\"\n");
    dir.write("job.sh", "#!/bin/sh\nsh inner.sh\n");
    // MPICH, because Open MPI's launcher is the first in PATH.
    let ran = dir.run(&format!(
        "mpicc.mpich -fopenmp -shared -fPIC -Dmain=hybrid {0}/hybrid.c -o libhybrid.so $(eaves sdk --cflags --libs)
        cc {0}/indirect.c -o app -Wl,--as-needed ./libhybrid.so; chmod +x job.sh
        eaves mpirun -n 2 -- ./job.sh",
        sources.display()
    ));
    let ran = ran.succeeded();
    assert_eq!((masks(&ran.stdout).as_str(), ran.stderr.as_str()), ("0/2.0=A 1/2.0=B", ""));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn ranks_share_the_simulated_last_level() {
    need_mpi!();
    let dir = Workdir::new();
    dir.write(
        "machine.toml",
        r#"name = "two cores"
        clock = "1 GHz"
        topology = { sockets = 1, numa_nodes = 1, cores = 2, threads_per_core = 1 }
        caches = [
          { level = 1, size = "32 KiB", line = "64 B", ways = 8, cores = 1 },
          { level = 2, size = "64 KiB", line = "64 B", ways = 8, cores = 1 },
          { level = 3, size = "1 MiB", line = "64 B", ways = 16, cores = 2 },
        ]"#,
    );
    let source = eaves_testkit::in_repository("tests/programs/mpi/sweep.c");
    dir.run(&format!("cc -O1 {} -o sweep $(eaves sdk --cflags --libs)", source.display()))
        .succeeded();
    // Three quarters of the cache fit for one rank. For two, each line is evicted before its next use.
    let bytes = 768 << 10;
    let read = |launch: &str| {
        let count = format!("-g MEM -m --source exact --machine machine.toml -- ./sweep {bytes}");
        dir.run(&launch.replace("COUNT", &count)).succeeded();
        let job = dir.json("job.json");
        let mut regions = job["regions"].as_array().unwrap().iter();
        let again = regions.find(|region| region["name"] == "again").unwrap();
        again["total"]["values"]["mem_read_bytes"].as_f64().unwrap() / f64::from(bytes)
    };
    assert!(read("eaves mpirun --launcher mpich -n 1 -o job.json COUNT") < 0.02);
    for launch in [
        "eaves mpirun --launcher mpich -n 2 -o job.json COUNT",
        "mpirun.mpich -n 2 eaves stat -o ranks/%r.json COUNT && eaves merge ranks -o job.json",
    ] {
        let times = read(launch);
        assert!((1.98..2.02).contains(&times), "{launch}: {times}");
    }
}

#[test]
fn a_signal_ends_even_programs_that_ignore_it_and_keeps_the_results() {
    need_mpi!();
    let dir = Workdir::with_programs();
    for (mpi, prelude, signal) in [("openmpi", "", 15), ("mpich", "trap \"\" TERM;", 9)] {
        let ran = dir.run(&format!(
            "rm -f out; eaves mpirun -n 2 -m --grace 2s --launcher {mpi} -o job.json -- sh -c '{prelude} exec ./{mpi} wait' >out &
            until grep -qs waiting out; do kill -0 $! || exit; sleep 0.05; done; kill $!; wait $!"
        ));
        assert_says(&ran, 128 + signal, "eaves got SIGTERM");
        let job = dir.json("job.json");
        assert_eq!(
            (each(&job["ranks"], "/exit/signal"), &work(&job)["total"]["calls"]),
            (json!([signal, signal]), &json!(2))
        );
    }
}

#[test]
fn ranks_save_their_results_if_eaves_mpirun_dies() {
    need_mpi!();
    let dir = Workdir::new();
    let ran = dir.run(
        "eaves mpirun -n 2 -g OS --launcher mpich -- sh -c 'echo up; until [ -e go ]; do sleep 0.05; done' >out 2>err &
        until [ $(grep -cs up out) = 2 ]; do kill -0 $! || exit; sleep 0.05; done; kill -9 $!; wait $!; touch go
        until [ $(grep -c 'the result is in' err) = 2 ]; do sleep 0.05; done; eaves merge --json eaves-rank*.json",
    );
    assert_eq!(ran.succeeded().stdout_json()["complete"], true);
}

/// Waits until both ranks of `hybrid.c` have saved their region, and then kills some of eaves.
fn killed_after_a_save(dir: &Workdir, kill: &str) -> Ran {
    dir.run(&format!(
        "eaves mpirun -n 2 -g FLOPS_DP -m --stat-options '--save-after 200ms' -o job.json -- ./mpich wait &
        until [ $(grep -ls '\"work\"' job.json.partial-*/?.json | wc -l) = 2 ]; do kill -0 $! || exit; sleep 0.05; done
        programs=$(jq '.regions[0].threads[0].pid' job.json.partial-*/?.json)
        ranks=$(for pid in $programs; do cut -d' ' -f4 /proc/$pid/stat; done)
        {kill}"
    ))
}

#[test]
fn ranks_that_die_with_their_eaves_count_as_far_as_they_had_saved() {
    need_mpi!();
    need_tool!("jq");
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let coordinator_survives = "kill -9 $ranks $programs; wait $!";
    let all_die = "kill -9 $! $ranks $programs; eaves merge -o job.json job.json.partial-*";
    for kill in [coordinator_survives, all_die] {
        let dir = Workdir::with_programs();
        let ran = killed_after_a_save(&dir, kill);
        assert!(ran.status != 0 && ran.stderr.contains("ranks 0-1: not seen to end"), "{ran:#?}");
        assert!(ran.stderr.contains("s into the run; later work"), "{ran:#?}");
        let job = dir.json("job.json");
        assert_eq!((&job["complete"], &job["missing"]), (&json!(false), &json!([])));
        assert_eq!(work(&job)["total"]["values"]["flops_dp"], 2000 * (1 + 2));
        let is_left = dir.run("ls -d job.json.partial-*").status == 0;
        assert_eq!(is_left, kill == all_die);
    }
}

#[test]
fn refusals_come_before_the_program_and_are_never_a_success() {
    need_mpi!();
    let dir = Workdir::with_programs();
    for (command, status, words) in [
        (
            "-n 3 -t 2 -- touch ran",
            125,
            "3 ranks × 2 threads = 6 cores, but there is room for 1 rank",
        ),
        ("-- touch ran", 125, "needs a number of ranks"),
        ("-np 2 touch ran", 125, "write -n in place of -np"),
        ("-n 1 -m --audit -- touch ran", 125, "only JSON holds both"),
        ("-n 1 --stat-options '--save-after 5' -- touch ran", 125, "--save-after"),
        ("-n 1 -- ./absent", 127, "no such program"),
        ("-n 1 -g NOPE -- touch ran", 125, "no group \"NOPE\""),
        ("-n 1 --source magic -- touch ran", 125, "invalid value 'magic'"),
        ("-n 1 --stat-options --replay -- touch ran", 125, "cannot take --replay"),
        ("-n 1 --stat-options '-mt 1s' -- touch ran", 125, "cannot take --interval"),
        ("-n 1 --stat-options '-C 0' -- touch ran", 125, "cannot be used multiple times"),
        ("-n 1 --stat-options stray -- touch ran", 125, "cannot take stray"),
        ("-n 1 -m -o absent/job.json -- touch ran", 125, "its directory does not exist"),
        ("-n 1 --launcher mpich -- ./openmpi", 125, "the program uses Open MPI"),
        (
            "-n 1 --launcher openmpi -l '--bind-to core' -- touch ran",
            125,
            "sets the launcher's --bind-to itself",
        ),
        (
            "-n 2 --launcher mpich -l -no-such-option -- touch ran",
            125,
            "after starting 0 of 2 ranks",
        ),
        (
            "-n 2 --launcher mpich --remote-eaves /bin/true -- touch ran",
            125,
            "status 0 after starting 0 of 2 ranks",
        ),
    ] {
        assert_says(&dir.run(&format!("eaves mpirun {command}")), status, words);
    }
    assert_says(
        &dir.run("PATH=$(dirname $(which eaves)) eaves mpirun -n 1 -- /bin/touch ran"),
        125,
        "found no mpirun",
    );
    assert_says(
        &dir.run("mpirun.mpich -n 2 eaves mpirun -n 1 -- touch ran"),
        125,
        "each would start a job",
    );
    assert!(!dir.path("ran").exists());
}

#[test]
fn a_remote_eaves_of_another_version_is_refused() {
    need_mpi!();
    let dir = Workdir::new();
    // The agent compares its own version with the one at the start of this variable.
    dir.write("other", "#!/bin/sh\nEAVES_MPIRUN=0/0.0.1+${EAVES_MPIRUN#*+} exec eaves \"$@\"\n");
    let ran = dir.run(
        "chmod +x other; eaves mpirun -n 2 --launcher mpich --remote-eaves $PWD/other -- touch ran",
    );
    assert_says(&ran, 125, "the one that started the job is version 0/0.0.1");
    assert!(!dir.path("ran").exists());
}

#[test]
fn a_job_that_is_only_placed_shows_the_audit_of_each_rank() {
    need_mpi!();
    let ran = Workdir::new().run("eaves mpirun -n 2 --launcher mpich --audit -- true");
    for heading in ["Rank 0 of 2, on ", "Rank 1 of 2, on "] {
        assert_says(&ran, 0, heading);
    }
}

#[test]
fn debians_hpcc_runs_unmodified() {
    need_mpi!();
    need_tool!("hpcc");
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let dir = Workdir::new();
    // hpcc reads the first word of each line: one problem of order 256 on 1 × 2 processes, then
    // HPL's usual settings, and no further sizes for PTRANS.
    let input =
        "- - HPL.out 8 1 256 1 32 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0";
    dir.write("hpccinf.txt", input.replace(' ', "\n") + "\n");
    dir.run("eaves mpirun -n 2 -g FLOPS_DP -o job.json -- hpcc").succeeded();
    let output = dir.read("hpccoutf.txt");
    for line in ["Success=1", "CommWorldProcs=2", "HPL_N=256"] {
        assert!(output.lines().any(|found| found == line), "{output}");
    }
    // Each rank multiplies two matrices, and one of them does so again. HPL adds 2/3 n³.
    let order: f64 =
        output.lines().find_map(|line| line.strip_prefix("DGEMM_N=")).unwrap().parse().unwrap();
    let least = 3.0 * 2.0 * order.powi(3) + 2.0 / 3.0 * 256f64.powi(3);
    let flops = dir.json("job.json")["regions"][0]["total"]["values"]["flops_dp"].as_f64();
    assert!(flops > Some(least), "{flops:?} FLOPs, expected more than {least}");
}
