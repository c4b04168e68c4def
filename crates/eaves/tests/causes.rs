//! Tests the verdicts that rest on the model of the core, with the traces of real runs and with supplied times.
//!
//! A stall's time depends on the host and its load. So each kernel is given the time for an instruction that
//! `benchmarks/verdicts.py` measured on the machine in `zen3.toml`. A twin gets the same time as the program
//! with the stall, so that only the evidence can clear it. This process runs the programs as eaves would, so it
//! can hold only one test.

#![cfg(target_arch = "x86_64")]

use std::path::Path;
use std::process::Command;

use eaves_exact::Caches;
use eaves_launch::Program;
use eaves_machine::MachineFile;
use eaves_profile::Profile;
use eaves_report::{Row, Verdict};
use eaves_run::report::{Hooks, Method, Request, Subject};
use eaves_testkit::{
    allowed_cpus, compile, has_cpu_flag, has_tool, in_repository, need_hardware, run,
};

/// Each verdict, with the nanoseconds of an instruction in its example and in `stalls.go`, and words that name its place.
const STALLS: [(&str, [f64; 2], &[&str]); 7] = [
    ("chain", [0.5, 0.08], &["chain.c:14"]),
    ("denormals", [0.53, 0.13], &["denormals.c:9"]),
    (
        "false-sharing",
        [4.0, 1.7],
        &["`statistics`", "writes its byte 0 at false-sharing.c:15", "writes its byte 8"],
    ),
    ("mispredicted", [0.55, 0.38], &["mispredicted.c:19"]),
    (
        "store-forwarding",
        [0.9, 0.9],
        &["load at store-forwarding.c:25", "store at store-forwarding.c:23"],
    ),
    ("tlb", [14.7, 5.0], &["tlb.c:10"]),
    ("true-sharing", [3.7, 2.5], &["`next_ticket`", "true-sharing.c:14"]),
];
/// Each variant of `scalar_loops.c`, with its flags and with words of its verdict.
const OBSTACLES: [(&str, &str, &str); 8] = [
    ("PLAIN", "-O2", "built with -O2"),
    ("ROOT", "-O3", "-fno-math-errno"),
    ("EXIT", "-O3", "It branches at scalar_loops.c:"),
    ("CALL", "-O3", "It calls weight at scalar_loops.c:"),
    ("SUM", "-O3", "may not be reordered"),
    ("GATHER", "-O3", "stores through a loaded index"),
    ("RECURRENCE", "-O3", "The addresses show a real dependency"),
    ("PLAIN", "-O3 -fno-tree-vectorize", "vectorisation switched off"),
];
/// No variant is too fast for its ceilings with this time for an instruction.
const SCALAR_NANOSECONDS: f64 = 0.2;

fn machine() -> MachineFile {
    MachineFile::load(&in_repository("tests/programs/report/zen3.toml")).unwrap()
}

fn profile(program: &Path, arguments: &[&str]) -> Profile {
    profile_with(program, arguments, false)
}

fn profile_with(program: &Path, arguments: &[&str], with_source: bool) -> Profile {
    let words =
        Vec::from_iter([program.into()].into_iter().chain(arguments.iter().map(Into::into)));
    let request = Request {
        subject: Subject::Program {
            program: Program::find(&words).unwrap(),
            command: Vec::new(),
            pinning: None,
        },
        method: Method::OneRun { excerpt: Default::default(), times_only: false },
        caches: Some(Caches::of_file(&machine()).unwrap()),
        machine: Some(machine()),
        with_source,
    };
    let hooks = Hooks {
        host_machine: &|_| unreachable!(),
        raised_machine: &|_| unreachable!(),
        prepare: &|_, _| Ok(()),
        progress: &|_| (),
    };
    eaves_run::report::run(request, hooks).unwrap().profile
}

/// Returns the row of the hottest loop in a kernel, as it would be if each instruction had taken this long.
fn kernel(mut profile: Profile, nanoseconds: f64) -> Row {
    let sampling = profile.sampling.as_mut().unwrap();
    let mut seconds = vec![0.0; profile.code.len()];
    sampling.samples.iter().for_each(|it| seconds[it.code] += it.time.cpu_seconds);
    let of_samples = sampling.samples.iter_mut().map(|it| (it.code, &mut it.time));
    let paths = sampling.stacks.paths.iter_mut().filter_map(|it| Some((it.work?.code, it)));
    let of_paths = paths.flat_map(|(code, it)| it.threads.values_mut().map(move |it| (code, it)));
    for (code, time) in of_samples.chain(of_paths).filter(|&(code, _)| seconds[code] > 0.0) {
        let factor = 1e-9 * nanoseconds * profile.code[code].counts.instructions / seconds[code];
        (time.cpu_seconds, time.wall_seconds) =
            (factor * time.cpu_seconds, factor * time.wall_seconds);
        // A fast host would leave too few samples for a verdict.
        time.samples *= 10;
    }
    profile.code.iter_mut().for_each(|it| (it.counts.errors, it.counts.time_error) = (None, 0.0));
    let document = eaves_report::analyse(&profile, Some(&machine()));
    let row = document.nests.into_iter().find(|row| row.name.contains("kernel")).unwrap();
    // Without a prediction, the absence of a verdict would prove nothing.
    let sum: f64 = row.ecm.values().sum();
    assert!((sum / row.total.seconds.unwrap() - 1.0).abs() < 1e-6, "{row:#?}");
    row
}

fn verdict<'a>(row: &'a Row, kind: &str) -> Option<&'a Verdict> {
    row.verdicts.iter().find(|it| it.kind.name() == kind)
}

#[track_caller]
fn assert_says(row: &Row, kind: &str, words: &[&str]) {
    let says = |it: &Verdict| words.iter().all(|words| it.text.contains(words));
    assert!(
        verdict(row, kind).is_some_and(says),
        "{kind}, {words:?}: {:#?} {:#?}",
        row.verdicts,
        row.ecm
    );
}

#[test]
fn causes_with_supplied_times() {
    need_hardware!(
        has_cpu_flag("avx2") && has_cpu_flag("fma") && allowed_cpus().len() > 1,
        "AVX2, FMA and two CPUs"
    );
    for (kind, [nanoseconds, _], words) in STALLS {
        let source = in_repository(&format!("examples/verdicts/{kind}.c"));
        let example = |variant| {
            let flags = ["-O3", "-march=haswell", "-g", "-fopenmp", variant];
            kernel(profile(&compile("cc", source.to_str().unwrap(), &flags).path, &[]), nanoseconds)
        };
        assert_says(&example("-DFLAWED"), kind, words);
        // The chain's twin is too brief for windows, and that of the TLB needs the host's huge pages.
        if !["chain", "tlb"].contains(&kind) {
            assert_eq!(verdict(&example("-DREPAIRED"), kind), None);
        }
    }
    for (variant, flags, words) in OBSTACLES {
        let flags = format!("-march=haswell -g -D{variant} {flags} -lm");
        let program = compile("cc", "report/scalar_loops.c", &Vec::from_iter(flags.split(' ')));
        let row = kernel(profile(&program.path, &[]), SCALAR_NANOSECONDS);
        assert_says(&row, "scalar", &[words]);
    }
    the_compiler_gives_its_reason_and_the_mildest_flags_that_work();
    verdicts_name_their_arrays_and_spills();
    the_same_stalls_are_found_in_go();
}

fn the_compiler_gives_its_reason_and_the_mildest_flags_that_work() {
    let row = |source: &str, flags: [&str; 2]| {
        let program =
            compile("gcc", source, &[&flags[..], &["-march=haswell", "-g", "-lm"]].concat());
        kernel(profile_with(&program.path, &[], true), SCALAR_NANOSECONDS)
    };
    let (directory, loops) =
        (tempfile::tempdir().unwrap(), in_repository("tests/programs/report/scalar_loops.c"));
    for (variant, level, cure) in [
        ("PLAIN", "-O2", Some("-O3")),
        ("ROOT", "-O3", Some("-fno-math-errno")),
        ("CALL", "-O3", None),
    ] {
        let source = directory.path().join("variant.c");
        std::fs::write(&source, format!("#define {variant}\n#include {loops:?}\n")).unwrap();
        let row = row(source.to_str().unwrap(), [level, "-g"]);
        assert_says(&row, "scalar", &["GCC's own reason is"]);
        assert_eq!(verdict(&row, "scalar").unwrap().flags.as_deref(), cure);
    }
    // Without its macro the file has another loop, of which the compiler must not be asked.
    let row = row("report/scalar_loops.c", ["-O3", "-DROOT"]);
    assert!(
        verdict(&row, "scalar").is_some_and(|it| it.text.ends_with("Build with -fno-math-errno.")),
        "{:#?}",
        row.verdicts
    );
}

fn verdicts_name_their_arrays_and_spills() {
    let example = |kind: &str, variant, nanoseconds| {
        let source = in_repository(&format!("examples/verdicts/{kind}.c"));
        let program =
            compile("gcc", source.to_str().unwrap(), &["-O3", "-march=haswell", "-g", variant]);
        kernel(profile(&program.path, &[]), nanoseconds)
    };
    assert_says(
        &example("strided", "-DFLAWED", 1.5),
        "strided",
        &["The stride is in", "strided.c:"],
    );
    assert_says(&example("spills", "-DFLAWED", 0.12), "spills", &[]);
    assert_eq!(verdict(&example("spills", "-DREPAIRED", 0.12), "spills"), None);
}

fn the_same_stalls_are_found_in_go() {
    eaves_testkit::need_software!(has_tool("go"), "go");
    let directory = tempfile::tempdir().unwrap();
    let (program, source) =
        (directory.path().join("stalls"), in_repository("tests/programs/report/stalls.go"));
    run(Command::new("go").args(["build", "-o"]).arg(&program).arg(source)).succeeded();
    for (kind, [_, nanoseconds], _) in STALLS {
        assert_says(&kernel(profile(&program, &[kind]), nanoseconds), kind, &[]);
        assert_eq!(verdict(&kernel(profile(&program, &[kind, "twin"]), nanoseconds), kind), None);
    }
}
