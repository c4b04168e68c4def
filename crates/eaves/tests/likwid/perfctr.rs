//! Tests `likwid-perfctr`. `triad N` does 2 N FLOPs in the region "triad".

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use eaves_testkit::{allowed_cpus, in_repository, need_hardware, need_tool};
use nix::sys::signal::{Signal, kill};

use crate::{Home, cpus_in_order, fields};

pub fn with_triad() -> Home {
    Home::new().with("cc", "count/triad.c", "-O1")
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_region_has_likwids_tables_and_says_what_is_missing() {
    let home = with_triad();
    let command = "likwid-perfctr -C N:0 -g FLOPS_DP -g DATA --source exact -m";
    let ran = home.run(&format!("{command} -O --stats triad 5000")).succeeded();
    let csv = &ran.stdout;
    assert_eq!(fields(csv, "FP_ARITH_INST_RETIRED_SCALAR_DOUBLE"), ["PMC1", "10000"]);
    assert_eq!(fields(csv, "FLOPS_DP STAT"), ["PMC4", "10000", "10000", "10000", "10000"]);
    assert_eq!(fields(csv, "TABLE,Region triad,Group 2 Metric"), ["DATA", "5"]);
    // Translating the triad takes longer than running it.
    assert_eq!([fields(csv, "CPI"), fields(csv, "DP [MFLOP/s]")], [["nan"]; 2]);
    assert!(
        ran.stderr.contains("no value for CPU_CLK_UNHALTED_CORE")
            && ran.stderr.contains("--replay")
    );

    let simulated = home.output("likwid-perfctr -C N:0 -g L2 --source exact -m -O triad 5000");
    assert_eq!(fields(&simulated, "Runtime (RDTSC) [s]"), ["nan"]);

    let csv = &home.output(&format!("{command} --replay -O triad 5000"));
    let number = |label| fields(csv, label)[0].parse::<f64>().unwrap();
    let flops = 1e6 * number("DP [MFLOP/s]") * number("RDTSC Runtime [s]");
    assert!((flops / 10_000.0 - 1.0).abs() < 0.1, "{csv}");

    let text = home.output(&format!("{command} --replay triad 5000"));
    let cells = |line: &str| line.split('|').map(str::trim).collect::<Vec<_>>().join("|");
    let lines: Vec<String> = text.lines().map(cells).collect();
    for line in ["Region triad, Group 1: FLOPS_DP", "|call count|1|", "|FLOPS_DP|PMC4|10000|"] {
        assert!(lines.contains(&line.into()), "{line} in\n{text}");
    }
    assert!(!text.contains("Origin") && !text.contains("STAT"), "{text}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_users_group_counts_without_counters_and_an_idle_cpu_has_no_ratio() {
    need_hardware!(allowed_cpus().len() > 1, "two CPUs");
    let home = with_triad();
    let short = home.output("likwid-perfctr -i | sed -n 's/^CPU short:.//p'");
    let group = "SHORT Mine\r\nEVENTSET\r\nPMC0 FP_ARITH_INST_RETIRED_SCALAR_DOUBLE\r\nTMP0 TEMP_CORE\r\nMETRICS\r\n\
        Per element, roughly  1000 / PMC0\r\nHeat TMP0\r\nTypo PMC9\r\nLONG\r\nAbout it.\r\n";
    home.write(&format!(".likwid/groups/{}/MINE.txt", short.trim()), group);
    assert!(home.output("likwid-perfctr -a").contains("MINE\tMine\n"));
    assert_eq!(home.output("likwid-perfctr -g MINE -H"), "Group MINE:\nAbout it.\n");
    let ran = home.run(
        "likwid-perfctr -C N:0,1 -g MINE --source exact -o out_%r.csv triad 250 && cat out_0.csv",
    );
    let csv = &ran.stdout;
    assert!(csv.starts_with("STRUCT,Info"), "{ran:#?}");
    let heading: Vec<_> =
        cpus_in_order(&home)[..2].iter().map(|cpu| format!("HWThread {cpu}")).collect();
    assert_eq!(fields(csv, "Metric"), heading);
    assert_eq!(fields(csv, "Per element; roughly"), ["2", "nan"]);
    assert_eq!(fields(csv, "Per element; roughly STAT"), ["2"; 4]);
    assert_eq!([fields(csv, "Heat"), fields(csv, "Typo")], [["nan"; 2]; 2]);
    assert!(ran.stderr.contains("MINE.txt:8:6: PMC9 is not in the EVENTSET"), "{}", ran.stderr);
}

/// LIKWID prints no tables without counters, so its own code lays out the expected numbers.
#[cfg(target_arch = "x86_64")]
#[test]
fn the_tables_are_laid_out_as_likwid_does_it() {
    need_tool!("likwid-perfctr");
    let home = with_triad();
    home.write("G.txt", "EVENTSET\nPMC0 FLOPS_DP\nPMC1 FLOPS_SP\nMETRICS\nThird [x] PMC0/3\n");
    let script = in_repository("tests/programs/likwid/lay_out.lua");
    let cpu = &cpus_in_order(&home)[0];
    let tables = |text: &str| -> Vec<String> {
        let lines = text.lines().skip_while(|line| !line.contains("Group 1"));
        lines.filter(|line| !line.contains("RDTSC")).map(String::from).collect()
    };
    for flags in ["", "-m", "-O", "-O -m"] {
        let ours = home.output(&format!(
            "likwid-perfctr -C N:0 -g G.txt --source exact --stats {flags} triad 500"
        ));
        let theirs = home.run(&format!("lua5.3 {} {cpu} {flags}", script.display()));
        need_hardware!(!theirs.stderr.contains("nsupported"), "a processor that LIKWID runs on");
        assert!(tables(&ours).len() > 10, "{ours}");
        assert_eq!(tables(&ours), tables(&theirs.stdout), "{flags}: {}", theirs.stderr);
    }
    let json = home
        .run("likwid-perfctr -C N:0 -g G.txt --source exact -m -o r.json triad 600 && cat r.json")
        .stdout_json();
    let region = &json["G"]["triad"];
    assert_eq!(
        [&region["Raw"]["PMC0"]["Values"][0], &region["Metric"]["Third [x]"]["Values"][0]],
        [1200, 400]
    );
}

#[test]
fn the_program_keeps_its_streams_and_status_and_signals_reach_it() {
    let home = Home::new();
    let perfctr = "likwid-perfctr -C N:0 -g PAGE_FAULTS:OS0 --source os -O";
    let ran = home.run(&format!("echo 'a b' | {perfctr} sh -c 'cat; exit 43'"));
    assert!(ran.status == 43 && ran.stdout.contains("---\na b\n---"), "{ran:#?}");

    let mut command = home.command(&format!("exec {perfctr} sh -c 'echo ready; exec sleep 600'"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut reader = BufReader::new(child.stdout.take().unwrap());
    assert!(reader.by_ref().lines().any(|line| line.unwrap() == "ready"));
    kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    let rest = std::io::read_to_string(reader).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(fields(&rest, "PAGE_FAULTS")[1].parse::<u32>().unwrap() > 0);
}

#[test]
fn small_c_pins_nothing_and_the_stethoscope_needs_no_program() {
    let home = Home::new();
    let mask = "grep Cpus_allowed_list /proc/self/status";
    let unpinned = home.output(&format!("likwid-perfctr -c N:0 -g CLOCK {mask}"));
    assert!(unpinned.contains(&home.output(mask)) && unpinned.contains("Group 1: CLOCK"));
    let csv = home.output("likwid-perfctr -c N:0 -g CPU_SECONDS:OS0 -S 100ms -O");
    assert!(fields(&csv, "Runtime (RDTSC) [s]")[1].parse::<f64>().unwrap() >= 0.1);
    assert!(fields(&csv, "CPU_SECONDS")[1].parse::<f64>().is_ok(), "{csv}");
}

#[test]
fn listings_are_not_empty_without_counters() {
    let home = Home::new();
    assert!(home.output("likwid-perfctr -g MEM -H").contains("Memory bandwidth [MBytes/s] = "));
    assert!(home.output("likwid-perfctr -E faults").contains("\nPAGE_FAULTS, "));
    if cfg!(target_arch = "x86_64") {
        assert!(home.output("likwid-perfctr -e").contains("\nINSTR_RETIRED_ANY, "));
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_before_the_program_or_the_file_is_touched() {
    let home = Home::new();
    home.write("kept.txt", "old");
    for (options, words) in [
        ("-g MEM -T 1s", "-T is not supported"),
        ("-g MEM -M 1", "-M is not supported"),
        ("-G 0 -W FLOPS_DP", "-G is not supported"),
        ("-g FLOPS_PD", "did you mean FLOPS_DP?"),
        ("-g INSTR_RETIRD_ANY:PMC0", "knows no event of this name"),
        ("-g INSTR_RETIRED_ANY:PMC0:OCCUPANCY=1", "the option OCCUPANCY is not supported"),
        ("-g LOADS:PMC0,STORES:PMC0", "PMC0 has an event already"),
        ("-g MEM -S 1s", "runs no program"),
        ("-g MEM -t 1s -m", "-m has no effect with -t"),
        ("-g MEM -c 0 -C 0", "exclude each other"),
        ("-g MEM --source nowhere", "nowhere"),
    ] {
        home.refuses(&format!("likwid-perfctr -o kept.txt {options} touch ran"), words);
    }
    home.refuses("likwid-perfctr -o new.txt -g MEM --source nowhere touch ran", "nowhere");
    assert_eq!(home.output("cat *.txt"), "old");
}

/// Under a launcher, eaves starts a second copy of itself, which must run the same command.
#[test]
fn a_rank_prints_its_tables_once_under_either_name() {
    let home = Home::new();
    let rank = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=0 \
        OMPI_COMM_WORLD_LOCAL_SIZE=1";
    for command in ["likwid-perfctr", "eaves likwid perfctr"] {
        let ran = home
            .run(&format!("{rank} {command} -C N:0 -g PAGE_FAULTS:OS0 --source os sh -c 'exit 3'"));
        let counts = ["CPU name:", "Group 1: Custom"].map(|it| ran.stdout.matches(it).count());
        assert_eq!((ran.status, counts), (3, [1, 1]), "{ran:#?}");
    }
}

#[test]
fn an_option_in_the_variable_that_conflicts_with_a_flag_is_refused() {
    let script = "EAVES_LIKWID_STAT=--replay likwid-perfctr -C N:0 -g CLOCK -t 1s touch ran";
    Home::new().refuses(script, "'--replay' cannot be used with");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn one_run_gives_rates_and_bandwidths_by_default() {
    need_hardware!(!std::path::Path::new("/sys/bus/event_source/devices/cpu").exists(), "no PMU");
    let home = Home::new().with("cc", "windows/phases.c", "-O1");
    let csv = home.output("likwid-perfctr -C N:0 -g MEM_DP -m -O phases 2000000");
    let number = |label| fields(&csv, label)[0].parse::<f64>().unwrap();
    // The first region does 2 FLOPs in each of 2 × 10⁹ iterations, on arrays that fit in L1.
    let flops = 1e6 * number("DP [MFLOP/s]") * number("RDTSC Runtime [s]");
    assert!((flops / 4e9 - 1.0).abs() < 0.2, "{csv}");
    assert!(number("Memory bandwidth [MBytes/s]") < 100.0, "{csv}");
    assert_eq!(csv.matches("done").count(), 1);
}
