//! Tests jobs on two hosts that share no files, and are reached by a remote shell.

use serde_json::json;

use crate::{Workdir, assert_says, each, masks, need_namespaces, two_cores, work};

/// Each launcher's way to name the remote shell.
const LAUNCHERS: [(&str, &str); 2] =
    [("openmpi", "--mca plm_rsh_agent $RSH"), ("mpich", "-launcher ssh -launcher-exec $RSH")];

const FOUR_OF_TWO: &str =
    "0/4@n1.0=A 0/4@n1.1=B 1/4@n1.0=A 1/4@n1.1=B 2/4@n2.0=A 2/4@n2.1=B 3/4@n2.0=A 3/4@n2.1=B";

#[test]
fn a_job_on_two_hosts_starts_all_its_ranks_or_none() {
    need_namespaces!();
    eaves_testkit::need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    for (mpi, options) in LAUNCHERS {
        let dir = Workdir::with_programs();
        dir.write("hostfile", "\u{feff}# two hosts\r\nn1\r\n\tn2\r\n");
        let job = format!("eaves mpirun -n 4 -t 2 -f hostfile -l \"{options}\"");
        // Only n1 has the group's file, and only it can write the result's.
        let ran = dir.run_on_cluster(
            &[],
            &format!(
                "{job} -- ./{mpi}
                echo 'metrics.twice.formula = \"2 * flops_dp\"' >private/own.toml
                {job} --oversubscribe -g private/own.toml -m -o private/job.json -- ./{mpi} && cp private/job.json ."
            ),
        );
        assert_says(
            &ran,
            0,
            "8 cores, but there is room for 2 ranks:\n    n1: 2 cores ÷ 2 threads → 1 rank\n    n2: 2 cores",
        );
        assert_eq!(masks(&ran.stdout), FOUR_OF_TWO);
        let job = dir.json("job.json");
        assert_eq!(each(&work(&job)["hosts"], "/host"), json!(["n1", "n2"]));
        assert_eq!(
            each(&work(&job)["hosts"], "/values/flops_dp"),
            json!([4000 * (1 + 2), 4000 * (3 + 4)])
        );
        assert_eq!(work(&job)["total"]["values"]["twice"], 2 * 4000 * (1 + 2 + 3 + 4));
    }
}

#[test]
fn each_host_places_from_its_own_cpus() {
    need_namespaces!();
    for (mpi, options) in LAUNCHERS {
        let dir = Workdir::with_programs();
        let real = eaves_testkit::in_repository("tests/cluster/rsh");
        dir.write(
            "narrow",
            format!(
                "#!/bin/sh\nexec taskset -c {} {} \"$@\"\n",
                two_cores().unwrap()[1],
                real.display()
            ),
        );
        let job = format!("eaves mpirun -l \"{options}\"");
        let ran = dir.run_on_cluster(
            &[],
            &format!(
                "chmod +x narrow; RSH=$PWD/narrow
                {job} -H n[1-2] --per-node 1 -- ./{mpi} >filled
                {job} -H n[1-2] -n 3 -m -- ./{mpi} vanish 2 >uneven
                {job} -H n1,n3 -n 2 --start-timeout 5s -- ./{mpi}"
            ),
        );
        assert_eq!(masks(&dir.read("filled")), "0/2@n1.0=A 0/2@n1.1=B 1/2@n2.0=B", "{ran:#?}");
        assert_eq!(masks(&dir.read("uneven")), "0/3@n1.0=A 1/3@n1.0=B 2/3@n2.0=B");
        for words in [
            "no result from rank 2 on n2",
            "Region work (2 of 3 ranks",
            "there is no host n3",
            "eaves did not start on ",
        ] {
            assert_says(&ran, 125, words);
        }
    }
}
