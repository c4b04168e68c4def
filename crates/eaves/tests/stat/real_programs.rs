//! Checks the counts of third-party programs against their mathematics or their own output.

use std::process::Command;

use eaves_testkit::{
    allowed_cpus, has_cpu_flag, need_hardware, need_software, need_tool, python_with, run,
};

use crate::harness::{PROGRAM, Stat, build, stat};

const N: f64 = 1000.0;
const PRODUCT: f64 = 2.0 * N * N * N;

#[track_caller]
fn assert_within_a_percent(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 0.01, "{found} against {expected}");
}

fn first_cpus(count: usize) -> String {
    allowed_cpus()[..count].iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

fn dgemm(threads: usize) {
    let library = run(Command::new("cc").arg("-print-file-name=libopenblas.so")).stdout;
    need_software!(library.starts_with('/'), "OpenBLAS");
    need_hardware!(allowed_cpus().len() >= threads, "two CPUs");
    let report = stat(
        &format!("-C {} -g FLOPS_DP -m", first_cpus(threads)),
        build("cc", "dgemm.c", "-O2 -lopenblas"),
        &[&N.to_string()],
    );
    assert_within_a_percent(report.total("all", "flops_dp"), PRODUCT);
    assert_within_a_percent(report.total(PROGRAM, "flops_dp"), 2.0 * PRODUCT);
    let workers =
        report.per_thread("all", "flops_dp").into_iter().filter(|&flops| flops > PRODUCT / 4.0);
    assert_eq!(workers.count(), threads);
    match threads {
        1 => assert_within_a_percent(report.total("caller", "flops_dp"), PRODUCT),
        _ => assert!(report.warning("other threads worked").starts_with("region \"caller\":")),
    }
}

#[test]
fn openblas_dgemm_is_counted_on_one_thread() {
    dgemm(1);
}

#[test]
fn openblas_dgemm_is_counted_on_two_threads() {
    dgemm(2);
}

fn numpy(threads: usize) {
    let python = python_with("numpy");
    need_software!(python.is_some(), "NumPy");
    need_hardware!(allowed_cpus().len() >= threads, "two CPUs");
    let script =
        format!("import numpy; a = numpy.ones(({N}, {N})); assert (a @ a.copy())[0, 0] == {N}");
    let report = Stat::new(
        &format!("-C {} -g FLOPS_DP", first_cpus(threads)),
        &python.unwrap(),
        &["-c", &script],
    )
    .run()
    .succeeded();
    assert_within_a_percent(report.total(PROGRAM, "flops_dp"), PRODUCT);
    assert_eq!(
        report
            .per_thread(PROGRAM, "flops_dp")
            .into_iter()
            .filter(|&flops| flops > PRODUCT / 4.0)
            .count(),
        threads
    );
}

#[test]
fn numpy_is_counted_on_one_thread() {
    numpy(1);
}

#[test]
fn numpy_is_counted_on_two_threads() {
    numpy(2);
}

#[test]
fn likwid_bench_executes_the_flops_that_it_prints() {
    need_tool!("likwid-bench");
    let kernels = [
        ("triad", "sse2", "dp"),
        ("ddot_sp_sse", "sse2", "sp"),
        ("triad_avx_fma", "fma", "dp"),
        ("stream_avx512", "avx512f", "dp"),
    ];
    for (kernel, _, precision) in kernels.into_iter().filter(|(_, flag, _)| has_cpu_flag(flag)) {
        let workgroup = format!("N:64kB:{}", allowed_cpus().len().min(2));
        let arguments = ["-t", kernel, "-w", &workgroup, "-i", "2000"];
        // The last kernel, which LIKWID may refuse by itself on a CPU that it does not know.
        if kernel.ends_with("avx512") {
            need_hardware!(
                run(Command::new("likwid-bench").args(arguments)).status == 0,
                "a CPU whose AVX-512 LIKWID knows"
            );
        }
        let report = stat("-g FLOPS_DP,FLOPS_SP", "likwid-bench", &arguments);
        let printed = report
            .ran
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix("Number of Flops:"))
            .unwrap();
        // The excess is its own arithmetic for the lines that it prints.
        let rest = report.total(PROGRAM, &format!("flops_{precision}"))
            - printed.trim().parse::<f64>().unwrap();
        assert!((0.0..200.0).contains(&rest), "{kernel}: {rest} more than {printed}");
    }
}
