//! Tests `likwid-mpirun`. In `hybrid`, each thread of rank r does 2,000 × (r + 1) FLOPs in "work".

use eaves_testkit::{allowed_cpus, need_hardware, need_tool};

use crate::{Home, cpus_in_order, fields};

const AS_ANYONE: &str = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;";

#[cfg(target_arch = "x86_64")]
#[test]
fn each_ranks_cpu_has_a_column() {
    need_tool!("mpicc.openmpi");
    need_hardware!(allowed_cpus().len() > 1, "two CPUs");
    let home = Home::new().with("mpicc.openmpi", "mpi/hybrid.c", "-O1 -fopenmp");
    let csv = home.output(&format!(
        "{AS_ANYONE} EAVES_LIKWID_STAT='--source exact' likwid-mpirun -pin N:1_N:0 -g FLOPS_DP -m -O hybrid"
    ));
    let (cpus, labels) = (cpus_in_order(&home), fields(&csv, "Metric"));
    assert!(
        labels[0].ends_with(&format!(":0:{}", cpus[1]))
            && labels[1].ends_with(&format!(":1:{}", cpus[0]))
    );
    assert_eq!(fields(&csv, "FLOPS_DP"), ["PMC4", "2000", "4000"]);
    assert_eq!(fields(&csv, "FLOPS_DP STAT"), ["PMC4", "6000", "2000", "4000", "3000"]);
    assert_eq!(fields(&csv, "Region calls"), ["CTR", "1", "1"]);

    let script = "sh -c 'echo $OMP_NUM_THREADS $X; exit 5'";
    let ran = home.run(&format!(
        "{AS_ANYONE} likwid-mpirun -mpi openmpi -nperdomain N:1 -e 'X=a b' {script}"
    ));
    assert_eq!((ran.status, ran.stdout.as_str()), (5, "1 a b\n"));
}

#[test]
fn a_job_that_did_not_run_is_a_failure() {
    need_tool!("mpirun.openmpi");
    let home = Home::new();
    for script in [
        "PATH=$HOME/bin likwid-mpirun -np 1 /bin/true",
        "likwid-mpirun -np 1 -mpi openmpi --mpiopts --no-such-option true",
    ] {
        assert_ne!(home.run(script).status, 0, "{script}");
    }
    home.refuses("likwid-mpirun -np 2 --dist 2 touch ran", "--dist is not supported");
    home.refuses("likwid-mpirun -nperdomain X:1 touch ran", "-nperdomain X:1: expected N, S");
    home.refuses("likwid-mpirun -np 1 -m touch ran", "-m has no effect without -g");
}
