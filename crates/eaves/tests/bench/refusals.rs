//! Tests that a request which cannot run is a usage error that names its cause.

use eaves_testkit::{allowed_cpus, run};

use crate::bench;

#[test]
fn each_refusal_names_its_cause() {
    let foreign = if cfg!(target_arch = "x86_64") { "--isa neon" } else { "--isa avx2" };
    let twice = format!("-C {0},{0}", allowed_cpus()[0]);
    for (first, others, cause) in [
        ("triad", "-w N:900TB:1", "of memory"),
        ("triad", "--sweep --to 1000PB", "of memory"),
        ("triad", "--length 1000000000000", "of memory"),
        ("latency", "--size 900TB", "of memory"),
        ("triad", "-w N:1MB:0", "number of threads"),
        ("triad", "-w N:1MB:100000", "too few for 100000 threads"),
        ("triad", "-w N:100B:1", "too small"),
        ("triad", "--size 100", "with its unit"),
        ("triad", foreign, "this CPU lacks"),
        ("triad", &twice, "names a CPU twice"),
        ("triad", "--points 5", "belong to --sweep"),
        ("triad", "--sweep --from 2MB --to 1MB", "--from below --to"),
        ("triad", "--isa scalar --fma yes", "has no FMA"),
        ("triad", "--svg same.svg -o ./same.svg", "named twice"),
        ("triad", "--split 4", "more than 12 pointers"),
        ("triad", "-D n=1", "no constant or scalar 'n'"),
        ("strided", "-D stride=0.5", "must be whole"),
        ("load", "--nt", "stores nothing"),
        ("clcopy", "--nt", "not written contiguously"),
        ("traid", "", "did you mean triad?"),
        ("missing.kernel", "", "cannot read the kernel missing.kernel"),
        ("a[i] = b[i]\nc[i] = * 2", "", "kernel:2:8: expected a number"),
    ] {
        let refusal = bench(first, others);
        assert!(
            refusal.status == 2 && refusal.stderr.contains(cause) && refusal.stdout.is_empty(),
            "{others}: {refusal:?}"
        );
    }
}

#[test]
fn a_failed_allocation_is_an_error_and_no_crash() {
    let script =
        format!("ulimit -v 600000; exec {} bench copy --size 1GB", env!("CARGO_BIN_EXE_eaves"));
    let ran = run(std::process::Command::new("sh").args(["-c", &script]));
    assert!(
        ran.stderr.contains("cannot allocate the arrays") || ran.stderr.contains("of memory"),
        "{ran:?}"
    );
    assert!(matches!(ran.status, 1 | 2));
}
