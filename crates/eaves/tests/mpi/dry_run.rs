//! Tests dry runs on a saved topology, which need no MPI.

use eaves_testkit::machine_tree::{SMALL, Shape};
use serde_json::{Value, json};

use crate::{Workdir, assert_says, each};

/// Plans for hosts whose socket 0 has the cores (0,8) to (3,11), in two NUMA nodes.
fn dry_run(variables: &str, options: &str) -> eaves_testkit::Ran {
    let tree = SMALL.tree().snapshot();
    Workdir::new().run(&format!(
        "{variables} eaves mpirun --dry-run --root {} --remote-eaves E {options} -- ./app 'a b'",
        tree.display()
    ))
}

fn plan(variables: &str, options: &str) -> Value {
    dry_run(variables, &format!("--json {options}")).succeeded().stdout_json()
}

#[test]
fn ranks_go_by_node_socket_numa_node_cache_or_expression() {
    let cpus = |options| each(&plan("", &format!("--launcher mpich {options}"))["ranks"], "/cpus");
    assert_eq!(cpus("--per-node 1"), json!([[0, 1, 2, 3, 4, 5, 6, 7]]));
    assert_eq!(cpus("--per-socket 1 -t 3"), json!([[0, 1, 2], [4, 5, 6]]));
    assert_eq!(cpus("--per-numa 1"), json!([[0, 1], [2, 3], [4, 5], [6, 7]]));
    assert_eq!(cpus("--per-cache 1 --smt -t 3"), json!([[0, 8, 1], [4, 12, 5]]));
    assert_eq!(cpus("-C S1:1,0 -C M0:0 -H a,b -n 3"), json!([[5, 4], [0], [5, 4]]));
    assert_eq!(
        each(&plan("", "--launcher mpich --per-numa 1")["ranks"], "/reads_sockets"),
        json!([[0], [], [1], []])
    );
    assert_says(
        &dry_run("", "--launcher mpich -C S0 -C M1"),
        125,
        "expressions 1 and 2 of -C both select CPU 2",
    );
}

#[test]
fn a_launcher_gets_no_option_that_nobody_asked_for() {
    let command = |variables, options| {
        let plan = plan(variables, options);
        let words: Vec<_> = plan["launcher_command"]
            .as_array()
            .unwrap()
            .iter()
            .map(|word| word.as_str().unwrap())
            .collect();
        words.join(" ").replace("mpirun.openmpi", "mpirun").replace("mpiexec.hydra", "mpirun")
    };
    assert_eq!(command("", "--launcher mpich -n 2"), "mpirun -n 2 -bind-to none E mpirun-rank");
    assert_eq!(
        command("", "--launcher openmpi -n 3 -H a:2,b:2 -l '--mca x \"\"' -l -v"),
        "mpirun -n 3 --host a:2,b:1 --bind-to none -x EAVES_MPIRUN --mca x  -v E mpirun-rank"
    );
    assert_eq!(
        command(
            "SLURM_JOB_NODELIST=n[09-10] SLURM_NTASKS=4 SLURM_CPUS_PER_TASK=4",
            "--launcher srun"
        ),
        "env -u SLURM_CPUS_PER_TASK srun --ntasks 4 --nodes 2 --nodelist n09,n10 --ntasks-per-node 2 --distribution block --cpu-bind none E mpirun-rank"
    );
}

#[test]
fn the_text_is_short_for_any_size_and_can_be_pasted() {
    let text = dry_run("", "--launcher openmpi -H n[0001-2500] --per-numa 1 -g flops_dp")
        .succeeded()
        .stdout;
    assert!(text.starts_with("10000 ranks on 2500 hosts") && text.lines().count() < 20, "{text}");
    assert!(
        text.ends_with("eaves stat -C 0-1 --helpers 8-9 -g FLOPS_DP --json -- ./app 'a b'\n"),
        "{text}"
    );
}

#[test]
fn hosts_may_have_topologies_of_their_own() {
    let other =
        Shape { cores: 3, threads: 1, cores_per_socket: 3, cores_per_node: 3, cores_per_l3: 3 }
            .tree()
            .snapshot();
    let plan =
        plan("", &format!("--launcher intel -H a,b --root {} --per-socket 1", other.display()));
    assert_eq!(each(&plan["ranks"], "/cpus"), json!([[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 2]]));
    assert_eq!(plan["host_file"], "a:2\nb:1\n");
}
