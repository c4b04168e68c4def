//! Checks `likwid-bench` against Debian's, Kerncraft's parser, and the counts from instrumentation.

use std::collections::BTreeMap;

use eaves_testkit::{allowed_cpus, in_repository, need_hardware, need_software, need_tool};

use crate::Home;

const REAL: &str = "/usr/bin/likwid-bench";

macro_rules! need_real {
    () => {
        need_software!(std::path::Path::new(REAL).exists(), "Debian's likwid");
    };
}

fn fields(text: &str) -> BTreeMap<&str, &str> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(a, b)| (a, b.trim())).collect()
}

/// The lines with every number blanked out.
fn layout(text: &str) -> Vec<String> {
    let shape = |line: &str| line.replace(|letter: char| letter.is_ascii_digit(), "");
    text.lines().map(shape).collect()
}

fn with_kernel() -> Home {
    let home = Home::new();
    let text = std::fs::read(in_repository("tests/programs/likwid/seven.ptt")).unwrap();
    home.write(".likwid/bench/x86-64/seven.ptt", text);
    home
}

#[test]
fn each_of_likwids_kernels_has_its_streams_and_work() {
    need_real!();
    let home = Home::new();
    let listed = home.run(&format!("{REAL} -a")).succeeded().stdout;
    let names = listed.lines().filter_map(|line| Some(line.split_once(" - ")?.0));
    let names: Vec<&str> = names.filter(|&name| name != "load_mem").collect();
    assert!(names.len() > 100);
    let [real, own] = [REAL, "likwid-bench"].map(|command| {
        let script =
            format!("for name in {}; do {command} -l $name || exit; done", names.join(" "));
        home.run(&script).succeeded().stdout
    });
    for ((real, own), name) in real.split("Name: ").zip(own.split("Name: ")).skip(1).zip(names) {
        let (real, own) = (fields(real), fields(own));
        let shared =
            ["Number of streams", "Data Type", "Bytes per element", "Load Ops", "Store Ops"];
        let flops = (!name.starts_with("peakflops")).then_some("Flops per element");
        for label in shared.into_iter().chain(flops) {
            assert_eq!(own[label], real[label], "{name}: {label}");
        }
    }
}

#[test]
fn a_users_kernel_reads_as_under_likwid() {
    need_real!();
    need_tool!("gcc");
    let home = with_kernel();
    let both = |options: &str| {
        [REAL, "likwid-bench"]
            .map(|command| home.run(&format!("{command} {options}")).succeeded().stdout)
    };
    let [real, own] = both("-l seven");
    assert_eq!(own, real);
    let [real, own] = both("-a | tail -n 3");
    assert_eq!(own, real);
    let [real, own] = both(&format!("-t seven -W N:28kB:{} -i 100", allowed_cpus().len().min(2)));
    assert_eq!(layout(&own), layout(&real));
    let timed = ["Cycle", "CPU", "Time", "MFlops", "MByte", "Instructions", "Allocate", "Group"];
    for (label, value) in fields(&real) {
        let is_timed = timed.iter().any(|start| label.starts_with(start));
        assert!(is_timed || fields(&own)[label] == value, "{label}:\n{own}\n{real}");
    }
}

#[test]
fn the_printed_flops_are_those_executed_in_the_region() {
    need_tool!("gcc");
    need_hardware!(allowed_cpus().len() > 1, "two CPUs");
    let (home, cpus) = (with_kernel(), allowed_cpus());
    for (options, figure, flops_each) in [
        ("-t seven -w N:56kB:2 -i 7", "flops_dp", Some(3 * 1000 * 7)),
        ("-t triad_sse -W N:64kB:2 -i 5", "flops_dp", Some(2 * 2000 * 5)),
        ("-t daxpy_sp -w N:6.4kB:1 -w N:12.8kB:1 -i 3", "flops_sp", Some(2 * (800 + 1600) * 3)),
        ("-t stream_mem_sse -w N:100kB -s 0.01", "flops_dp", None),
    ] {
        let script = format!(
            "eaves stat -C {},{} -g FLOPS_DP,FLOPS_SP -m -o r.json -- likwid-bench {options}",
            cpus[0], cpus[1]
        );
        let said = home.run(&script).succeeded().stdout;
        let printed: u64 = fields(&said)["Number of Flops"].parse().unwrap();
        let counted = &home.run("cat r.json").stdout_json()["regions"][1];
        assert_eq!(
            (&counted["name"], &counted["total"]["values"][figure]),
            (&"bench".into(), &printed.into())
        );
        assert_eq!(printed, flops_each.unwrap_or(printed), "{options}");
        let seconds: f64 = fields(&said)["Time"].trim_end_matches(" sec").parse().unwrap();
        let rate: f64 = fields(&said)["MFlops/s"].parse().unwrap();
        assert!((printed as f64 / seconds / 1e6 - rate).abs() < 0.006 + 1e-5 * rate, "{said}");
    }
}

#[test]
fn kerncraft_lists_the_kernels_and_reads_a_bandwidth() {
    let home = Home::new();
    need_software!(home.run("python3 -c 'import kerncraft'").status == 0, "Kerncraft");
    home.write(
        "read.py",
        "from kerncraft.machinemodel import get_available_bench_kernels, measure_bw
names = get_available_bench_kernels(prefix='triad', excludes=['_mem', '_sp', '_fma'])
print(*names, float(measure_bw('triad_sse', 20, 1, 1, 1, 1)) > 0)",
    );
    assert_eq!(
        home.run("python3 read.py").succeeded().stdout,
        "triad triad_avx triad_avx512 triad_sse True\n"
    );
}

#[test]
fn sizes_mean_what_they_say() {
    for (size, bytes) in [("1.6MB", "1600000"), ("32KiB", "32768"), ("20kB", "19968")] {
        let ran = Home::new().run(&format!("likwid-bench -t triad -w N:{size}:1 -i 1")).succeeded();
        assert_eq!(fields(&ran.stdout)["Size (Byte)"], bytes);
    }
}

#[test]
fn mistakes_and_crashes_are_explained() {
    need_tool!("gcc");
    let home = with_kernel();
    let kernel = |body| format!("STREAMS 1\nTYPE INT\nFLOPS 0\nBYTES 4\nLOOP 1\n\n{body}\n");
    home.write("typo.ptt", kernel("mvo GPR2, 1"));
    home.write("stream.ptt", kernel("mov GPR2, STR5"));
    home.write("illegal.ptt", kernel("ud2"));
    home.write("wild.ptt", kernel("mov GPR2, [GPR1]"));
    for (options, words) in [
        ("-t traid -w N:1MB", "did you mean triad?"),
        ("-t load_mem -w N:1MB", "no non-temporal loads"),
        ("-t copy", "no workgroup"),
        ("-t copy -w N:1MB:0", "number of threads"),
        ("-t copy -w N:100B:1", "needs 128 bytes"),
        ("-t seven -w N:900000GB:1", "choose a smaller size"),
        ("-t copy -w N:900000GB:1", "choose a smaller size"),
        ("-t copy -w N:1MB:1-2:N", "no array '2'"),
        ("-t copy -w N:1MB -i 1 -s 1", "-s has no effect with -i"),
        ("-a -t copy", "-t has no effect with -a"),
        ("-p -d ,", "-d is not supported"),
        ("-t typo.ptt -w N:1kB:1", "typo.ptt:7: Error"),
        ("-t typo.ptt -w N:1kB:1 -o typo.ptt", "would replace"),
        ("-t stream.ptt -w N:1kB:1", "stream.ptt:7: there is no STR5"),
        ("-t copy -w N:1kB:1 -f /absent", "-f names no directory"),
        ("-t copy -w N:1kB:1 -s 0", "above 0"),
        ("-t illegal.ptt -w N:1kB:1", "Illegal instruction"),
        ("-t wild.ptt -w N:1kB:1", "accessed memory outside its streams"),
    ] {
        let ran = home.run(&format!("likwid-bench {options}"));
        assert!(
            ran.status == 1 && ran.stderr.contains(words) && ran.stdout.is_empty(),
            "{options}: {ran:#?}"
        );
    }
}
