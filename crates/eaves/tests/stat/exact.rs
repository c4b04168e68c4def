//! Checks the `exact` source against counts that follow from the programs' arithmetic.

use eaves_testkit::{has_cpu_flag, need_hardware, need_tool, run};

use crate::harness::{PROGRAM, Stat, build, stat, unmarked};

/// Every vector loop has a remainder, but never one of two floats: gcc does those with a four-lane
/// instruction, which really executes the other two lanes.
const ELEMENTS: f64 = 100_013.0;

/// Compiler flags, and the vector width under which the FLOPs must then be counted.
struct Target {
    flags: &'static str,
    width: &'static str,
}

const SCALAR: Target = Target { flags: "-fno-tree-vectorize", width: "scalar" };
const SSE: Target = Target { flags: "", width: "128" };
const AVX2: Target = Target { flags: "-mavx2 -mfma", width: "256" };
const AVX512: Target =
    Target { flags: "-march=skylake-avx512 -mprefer-vector-width=512", width: "512" };

fn triads(compiler: &str, Target { flags, width }: Target) {
    for (real, precision, other) in [("double", "dp", "sp"), ("float", "sp", "dp")] {
        let program = build(compiler, "triad.c", &format!("-O3 -DREAL={real} {flags}"));
        let report = stat("-g FLOPS_DP -g FLOPS_SP -m", &program, &[&ELEMENTS.to_string()]);
        let total = |figure: String| report.total("triad", &figure);
        assert_eq!(total(format!("flops_{precision}")), 2.0 * ELEMENTS, "{compiler} {real}");
        assert_eq!(total(format!("flops_{other}")), 0.0);
        assert!(
            total(format!("flops_{precision}_{width}")) > 0.99 * 2.0 * ELEMENTS,
            "{compiler} {real}"
        );
        let vectorised = total(format!("{precision}_vectorisation"));
        assert!(
            if width == "scalar" { vectorised == 0.0 } else { vectorised > 98.0 },
            "{vectorised}"
        );
        assert_eq!(report.region("triad")["origin"][format!("flops_{precision}")], "exact");
    }
}

macro_rules! triad_tests {
    ($($module:ident: $compiler:literal),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn scalar_and_sse_triads_have_2n_flops() {
                need_tool!($compiler);
                triads($compiler, SCALAR);
                triads($compiler, SSE);
            }

            #[test]
            fn an_avx2_triad_has_2n_flops() {
                need_tool!($compiler);
                need_hardware!(has_cpu_flag("avx2"), "AVX2");
                triads($compiler, AVX2);
            }

            #[test]
            fn an_avx512_triad_has_2n_flops() {
                need_tool!($compiler);
                need_hardware!(has_cpu_flag("avx512vl"), "AVX-512");
                triads($compiler, AVX512);
            }
        }
    )*};
}
triad_tests!(gcc: "gcc", gxx: "g++", clang: "clang", clangxx: "clang++");

#[test]
fn an_x87_triad_has_2n_flops() {
    let report = stat(
        "-g FLOPS_DP -m",
        build("cc", "triad.c", "-O2 -mno-sse2 -mfpmath=387 -mno-sse"),
        &["1001"],
    );
    assert_eq!(
        [report.total("triad", "flops_dp"), report.total("triad", "flops_x87")],
        [2002.0; 2]
    );
}

#[test]
fn a_triad_loads_24_bytes_and_stores_8_for_each_element() {
    let program = build("cc", "triad.c", "-O3");
    let [short, long] = ["1000", "3000"].map(|elements| stat("-g DATA -m", &program, &[elements]));
    let more = |figure| long.total("triad", figure) - short.total("triad", figure);
    assert_eq!([more("load_bytes"), more("store_bytes")], [24.0 * 2000.0, 8.0 * 2000.0]);
}

/// The program checks its own counts.
fn instructions(set: &str) -> crate::harness::Report {
    stat(
        "-g FLOPS_DP,FLOPS_SP,DATA,BRANCH -m --source exact",
        build("cc", "instructions.c", "-O2 -mno-red-zone"),
        &[set],
    )
}

/// The program fails if a signal changes one of its registers.
fn signals(isa: &str) {
    let report = stat("-g FLOPS_DP -m", build("cc", "signals.c", "-O2 -mno-red-zone"), &[isa]);
    assert_eq!(report.total("sums", "flops_dp"), report.ran.stdout.trim().parse::<f64>().unwrap());
}

#[test]
fn integer_x87_and_sse_instructions_are_counted_exactly() {
    instructions("base");
    signals("sse");
}

#[test]
fn avx2_instructions_are_counted_exactly() {
    need_hardware!(has_cpu_flag("avx2"), "AVX2");
    instructions("avx2");
    signals("avx2");
}

#[test]
fn avx512_instructions_are_counted_exactly() {
    need_hardware!(has_cpu_flag("avx512bw"), "AVX-512");
    instructions("avx512");
    signals("avx512");
}

#[test]
fn half_precision_code_runs_and_bfloat_flops_are_unavailable() {
    need_hardware!(has_cpu_flag("avx512_fp16") && has_cpu_flag("avx512_bf16"), "AVX512-FP16");
    assert!(instructions("fp16").cause(PROGRAM, "flops_sp").contains("vdpbf16ps at 0x"));
}

#[test]
fn amx_code_runs_and_its_unknown_counts_are_unavailable() {
    need_hardware!(has_cpu_flag("amx_bf16"), "AMX");
    assert!(instructions("amx").cause(PROGRAM, "loads").contains("tileloadd at 0x"));
    signals("amx");
}

#[test]
fn threads_forks_and_execs_are_followed_in_stripped_and_static_programs() {
    for flags in [&["-s"][..], &["-static"], &["-no-pie"]] {
        let report = stat("-g FLOPS_DP", unmarked(flags), &["family"]);
        // The first thread continues in a new image after `exec`.
        assert_eq!(
            report.per_thread(PROGRAM, "flops_dp"),
            [1500.0, 2000.0, 3000.0, 4000.0, 500.0],
            "{flags:?}"
        );
        assert_eq!(report.total(PROGRAM, "flops_dp"), 11_000.0);
        assert_eq!(report.warnings(), [""; 0]);
    }
}

#[test]
fn a_program_with_another_c_library_is_counted() {
    need_tool!("musl-gcc");
    let program = eaves_testkit::compile("musl-gcc", "count/unmarked.c", &["-O2", "-static"]);
    assert_eq!(stat("-g FLOPS_DP", &program, &["family"]).total(PROGRAM, "flops_dp"), 11_000.0);
}

#[test]
fn a_script_is_followed_even_through_an_emptied_environment() {
    let (program, dir) = (unmarked(&[]), tempfile::tempdir().unwrap());
    let script = dir.path().join("job");
    // A child process writes the script. If this process did, another test's fork could inherit the
    // descriptor and keep the file busy.
    let write = r#"printf '#!/bin/sh\n"$1" 100 && env -i "$1" 20\n' >"$0" && chmod +x "$0""#;
    run(std::process::Command::new("sh").args(["-c", write]).arg(&script)).succeeded();
    assert_eq!(
        stat("-g FLOPS_DP", &script, &[program.path.to_str().unwrap()]).total(PROGRAM, "flops_dp"),
        120.0
    );
}

#[test]
fn generated_code_is_counted_again_when_it_changes() {
    assert_eq!(
        stat("-g FLOPS_DP", unmarked(&[]), &["generated"]).total(PROGRAM, "flops_dp"),
        300.0
    );
}

#[test]
fn the_whole_runs_counts_survive_sigkill() {
    let report = Stat::new("-g FLOPS_DP", &unmarked(&[]), &["killed"]).run();
    assert_eq!((report.ran.status, report.total(PROGRAM, "flops_dp")), (137, 7000.0));
}

#[test]
fn an_exec_through_a_file_descriptor_is_followed() {
    assert_eq!(stat("-g FLOPS_DP", unmarked(&[]), &["fexecve"]).total(PROGRAM, "flops_dp"), 500.0);
}

#[test]
fn an_undecodable_instruction_is_named_with_its_address() {
    let report = Stat::new("-g FLOPS_DP", &unmarked(&[]), &["undecodable"]).run();
    assert_eq!(report.ran.status, 128 + libc::SIGILL);
    assert!(report.warning("cannot decode").contains("(unmarked+0x"));
}

#[test]
fn the_users_tunables_and_preloads_reach_the_program() {
    let show = ["-c", "echo $GLIBC_TUNABLES $LD_PRELOAD"];
    let stat = Stat::new("-g FLOPS_DP,OS", "sh", &show)
        .env("GLIBC_TUNABLES", "glibc.pthread.rseq=0")
        .env("LD_PRELOAD", "libm.so.6");
    assert!(stat.run().succeeded().ran.stdout.starts_with("glibc.pthread.rseq=0 libm.so.6:"));
}

#[test]
fn the_program_sees_the_cpus_real_features() {
    let program = eaves_testkit::compile("cc", "count/features.c", &[]);
    let native = run(&mut std::process::Command::new(&program)).succeeded().stdout;
    assert_eq!(stat("-g FLOPS_DP", &program, &[]).ran.stdout, native);
}

#[test]
fn a_program_may_close_all_its_descriptors() {
    stat("-g FLOPS_DP", unmarked(&[]), &["closes"]);
}

#[test]
fn closing_standard_output_ends_the_pipe_at_once() {
    // The writer waits for its reader, and the reader for the end of the pipe.
    let dir = tempfile::tempdir().unwrap();
    let script = "cd \"$0\"; mkfifo done; (exec >&-; read line <done) | (cat; echo >done)";
    stat("-g FLOPS_DP", "sh", &["-c", script, dir.path().to_str().unwrap()]);
}

#[test]
fn counting_works_under_a_limit_on_address_space() {
    let program = build("cc", "triad.c", "-O2");
    let script = "ulimit -v 1000000; exec \"$0\" stat -g FLOPS_DP -m --json -o - -- \"$1\" 1000";
    let ran = run(std::process::Command::new("sh")
        .args(["-c", script, crate::harness::EAVES])
        .arg(&program))
    .succeeded();
    assert_eq!(ran.stdout_json()["regions"][1]["total"]["values"]["flops_dp"], 2000);
}

#[test]
fn a_program_keeps_its_descriptors_and_can_use_popen() {
    stat("-g FLOPS_DP", unmarked(&[]), &["popen"]);
}

#[test]
fn instrumentation_inside_instrumentation_is_refused() {
    let inner =
        Stat::new("-g FLOPS_DP", crate::harness::EAVES, &["stat", "-g", "DATA", "true"]).run().ran;
    assert!(inner.status == 125 && inner.stderr.contains("does not nest"), "{inner:?}");
}

#[test]
fn the_engine_is_in_no_time_and_a_time_that_it_hides_is_unavailable() {
    let report = stat("-g FLOPS_DP,OS -m", build("cc", "slowed.c", "-O1"), &[]);
    let (seconds, own_clock) =
        (report.total("translated", "seconds"), report.ran.stdout.trim().parse::<f64>().unwrap());
    // The region sleeps for a second, and has 10,000 blocks that take over a microsecond each to translate.
    assert!(seconds > 0.9 && seconds < own_clock - 0.01, "{seconds} of {own_clock}");
    assert_eq!(report.region("translated")["origin"]["seconds"], "estimated");
    // F(31) - 1 additions.
    assert_eq!(report.total("calls", "flops_dp"), 1_346_268.0);
    assert!(report.cause("translated", "cpu_seconds").contains("exact counting slowed"));
    assert!(report.cause("brief", "dp_rate").contains("exact counting slowed"));
}
