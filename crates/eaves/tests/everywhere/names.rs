//! Tests that control characters and markup in names are escaped in every output format.

use eaves_testkit::{in_repository, run};

use crate::Desk;

/// This name fits into the 15 bytes of a thread's name.
const NAME: &str = "a\u{1b}[2J\u{7}\u{9b}\u{202e}\u{2067}z";
const SHOWN: &str = r"a\u{1b}[2J\u{7}\u{9b}\u{202e}\u{2067}z";

/// A program, its source, its region and a group, which all have that name.
fn desk() -> Desk {
    let desk = Desk::new();
    let heat = desk.read("heat.c");
    std::fs::write(desk.path(&format!("{NAME}.c")), heat).unwrap();
    let quoted: String = NAME.chars().map(|it| format!("\\u{:04x}", u32::from(it))).collect();
    let group = format!(
        "summary = \"{quoted}\"\n[metrics.m]\nformula = \"cpu_seconds\"\nunit = \"{quoted}\"\nhelp = \"{quoted}\""
    );
    std::fs::write(desk.path(&format!("{NAME}.toml")), group).unwrap();
    let group =
        format!("SHORT {NAME}\nEVENTSET\nPMC0 PAGE_FAULTS\nMETRICS\n{NAME} PMC0\nLONG\n{NAME}");
    std::fs::write(desk.path(&format!("{NAME}.txt")), group).unwrap();
    let mut build = desk.shell("cc \"$SOURCE\" -o \"$N\" $($EAVES sdk --cflags --libs) -ldl -lrt");
    run(build.env("SOURCE", in_repository("tests/programs/count/marked.c")).env("N", NAME))
        .succeeded();
    desk
}

/// Separate commands. Their output, and the file `out.*` if they write one, must show the name.
fn check(lines: &str) {
    let desk = desk();
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let script = format!("rm -f out.*; $EAVES {line} 2>&1; cat out.* 2>/dev/null");
        let shown = run(desk.shell(&script).env("N", NAME)).stdout;
        let mut acting = NAME.chars().filter(|it| !it.is_ascii_graphic());
        assert!(!acting.any(|it| shown.contains(it)), "{line}:\n{}", shown.escape_debug());
        assert!(shown.contains(SHOWN), "{line}:\n{shown}");
    }
}

#[test]
fn names_are_escaped_in_every_output_format() {
    check(
        r#"
        stat -g "./$N.toml" -m -- "./$N" names "$N"
        stat -g "./$N.toml" -m --csv -- "./$N" names "$N"
        stat -g "./$N.toml" -m -t 10ms --csv -- "./$N" names "$N"
        stat -g "./$N.toml" -m -t 10ms --plot --prometheus out.prom -- "./$N" names "$N"
        stat -g "./$N.toml" -m -o saved.json -- "./$N" names "$N"; $EAVES report saved.json -o out.html
        report saved.json
        report saved.json --csv
        diff saved.json saved.json --csv
        pin -C N:0 --csv -- "./$N" names
        pin -C N:0 --audit -- "./$N" names
        list groups "./$N.toml"
        model "$N.c" -f copy -D N=100 --machine zen2-epyc-7452.toml --svg out.svg
        "#,
    );
}

#[test]
fn in_likwids_forms() {
    check(
        r#"
        likwid perfctr -C N:0 -g "./$N.txt" -m "./$N" names "$N"
        likwid perfctr -C N:0 -g "./$N.txt" -m -o out.csv "./$N" names "$N"
        likwid perfctr -C N:0 -g "./$N.txt" -t 10ms "./$N" names
        likwid pin "./no$N"
        "#,
    );
}

#[test]
fn in_errors() {
    check(
        r#"
        stat -- "./no$N"
        stat -g "$N" -- true
        stat "--$N"
        "$N"
        report "$N.json"
        topo -o "/no/$N"
        "#,
    );
}
