use eaves_testkit::{need_hardware, need_tool};

use crate::{Home, fields};

/// All but the lines that change from run to run, or that are known to differ.
fn steady(text: &str, knows_processor: bool) -> Vec<&str> {
    let varies = |line: &&str| {
        ["Free memory:", "Cache type:"].iter().any(|label| line.starts_with(label))
            || line.starts_with("CPU type:") && !knows_processor
    };
    text.lines().filter(|line| !varies(line)).collect()
}

#[test]
fn every_field_is_that_of_the_real_likwid() {
    need_tool!("likwid-topology");
    let home = Home::new();
    let real = |command: &str| home.run(&format!("PATH=${{PATH#*:}} likwid-{command}"));
    let first = real("topology");
    need_hardware!(first.stdout.contains("NUMA Topology"), "a processor that LIKWID runs on");
    let knows_processor =
        !["Unknown", "(null)", "\tnil"].iter().any(|it| first.stdout.contains(it));
    // LIKWID rounds such a size, and then the drawing's boxes differ too.
    let has_fractions = home
        .output("likwid-topology")
        .lines()
        .any(|it| it.starts_with("Size:") && it.contains('.'));
    let comparable = |text: &str| -> Vec<String> {
        let lines = steady(text, knows_processor).into_iter();
        lines
            .filter(|it| !has_fractions || !it.starts_with(['|', '+']) && !it.starts_with("Size:"))
            .map(String::from)
            .collect()
    };
    for command in ["topology", "topology -c -g"] {
        let ours = home.output(&format!("likwid-{command}"));
        assert_eq!(comparable(&ours), comparable(&real(command).stdout), "{command}");
    }
    let all_allowed =
        !first.stdout.lines().any(|it| it.starts_with(char::is_numeric) && !it.contains('*'));
    need_hardware!(all_allowed, "all of the machine's CPUs");
    for command in ["pin -p", "pin -p -d ' '", "pin -p -c S0:0@E:N:1@0"] {
        assert_eq!(home.output(&format!("likwid-{command}")), real(command).stdout, "{command}");
    }
}

#[test]
fn csv_has_commas_in_every_row_and_files_get_their_format_from_their_name() {
    let home = Home::new();
    let csv = home.output("likwid-topology -O");
    assert_eq!(fields(&csv, "HWThread"), ["Thread", "Core", "Die", "Socket", "Available"]);
    assert!(!csv.contains("  "), "{csv}");
    let from_file = home.output("likwid-topology -o t_%h.csv && cat \"t_$(uname -n).csv\"");
    assert_eq!(steady(&from_file, true), steady(&csv, true));
    let json = home.run("eaves likwid topology -o t.json && cat t.json").stdout_json();
    let online = home.output("getconf _NPROCESSORS_ONLN");
    assert_eq!(json["Topology"].as_array().unwrap().len().to_string(), online.trim());
    home.refuses("likwid-topology -G", "-G is not supported");
    home.refuses("likwid-topology -o t.xml", ".xml is not supported");
    home.refuses("likwid-topology -o no/t.txt", "cannot write no/t.txt");
}

#[test]
fn the_topology_file_has_only_lines_that_likwid_writes_too() {
    need_tool!("likwid-genTopoCfg");
    let home = Home::new();
    home.refuses("likwid-genTopoCfg", "name a file with -o");
    let real = home.run("PATH=${PATH#*:} likwid-genTopoCfg -o real && cat real").stdout;
    need_hardware!(real.contains("numa_info"), "a processor that LIKWID runs on");
    let ours = home.output("likwid-genTopoCfg -o ours >/dev/null && cat ours");
    // LIKWID writes no names for a processor that it does not know.
    let is_known = real.contains("cpuid_info name");
    let is_name = |line: &str| ["name", "short_name"].contains(&line.split(' ').nth(1).unwrap());
    for line in ours.lines().filter(|line| is_known || !is_name(line)) {
        let is_a_count =
            line.contains(" num") || line.contains("total") || line.contains("lineSize");
        let wanted = if is_a_count { line } else { line.split_once('=').unwrap().0 };
        assert!(real.contains(wanted), "{line}");
    }
    assert!(ours.contains("numHWThreads"));
}
