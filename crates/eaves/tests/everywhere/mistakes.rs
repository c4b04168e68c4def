//! Tests that a usage error comes with a remedy, and with the same exit status in every command.

use eaves_testkit::{need_tool, run};

use crate::Desk;

/// The arguments, the expected exit status, and text that the message must contain.
#[rustfmt::skip]
const MISTAKES: &[(&str, i32, &str)] = &[
    // These have an unknown name or an invalid number.
    ("cpus 99999", 2, "99999"),
    ("list groups NOPE", 2, "no group"),
    ("top -g TIME,NOPE", 2, "no group \"NOPE\""),
    ("validate -g NOPE", 2, "no group"),
    ("validate --level L9", 2, "has no L9"),
    ("bench nope", 2, "no kernel"),
    ("model heat.c --machine nope", 2, "bundled:"),
    ("machine --show nope", 2, "bundled:"),
    ("model script.py", 2, "no C or Fortran source"),
    ("model app", 2, "no C or Fortran source"),
    // These name a file that cannot be read.
    ("topo --root nope", 1, "cannot read"),
    ("freq --root nope", 1, "cannot read"),
    ("smt --root nope", 1, "cannot read"),
    ("list events --root nope", 1, "cannot read"),
    ("model nope.c", 1, "cannot read"),
    ("model heat.c --machine nope.toml", 1, "cannot read"),
    ("machine --show nope.toml", 1, "cannot read"),
    ("merge nope", 1, "cannot read"),
    // These give the program in a form that cannot be run.
    ("stat script.py", 127, "fix: write python3 script.py"),
    ("stat ./script.py", 126, "fix: write python3 ./script.py"),
    ("stat app", 127, "fix: write ./app"),
    ("pin -C N heat.c", 127, "fix: compile it"),
    ("stat ./jacobi.f90", 126, "fix: compile it"),
    ("stat ./zen2-epyc-7452.toml", 126, "fix: chmod +x ./zen2"),
    ("report ./app 10", 125, "before the program: eaves report -- ./app"),
    ("report ./app -n 10", 125, "before the program: eaves report -- ./app"),
    ("power ./app", 2, "before the program: eaves power -- ./app"),
    ("smt compare ./app", 2, "before the program: eaves smt compare -- ./app"),
    ("smt compare --siblings $CPU,$CPU -- true", 125, "two or more different CPUs"),
    // These look valid, but are not supported.
    ("model heat.c -D n=1,m=2", 2, "-D n=1 -D m=2"),
    ("mpirun -n 1 --replay true", 125, "use --source windows"),
    ("report disk", 125, "eaves merge disk"),
    // The extension of these output files implies another format.
    ("stat -o a.html true", 125, "no web page"),
    ("bench load -o a.HTML", 2, "no web page"),
    ("topo -o a.svg", 2, "--svg FILE"),
];

fn with_programs() -> Desk {
    let desk = Desk::new();
    let script = "cp /bin/true app && echo 'print(1)' > script.py && $EAVES topo --save map &&
        printf 'schema = 1\nsummary = \"s\"\n[metrics.m]\nformula = \"seconds\"\n' > own.toml";
    run(&mut desk.shell(script)).succeeded();
    desk
}

#[test]
fn each_mistake_has_its_status_and_remedy() {
    let (desk, cpu) = (with_programs(), eaves_testkit::allowed_cpus()[0].to_string());
    for (arguments, status, words) in MISTAKES {
        let ran = run(desk.shell(&format!("$EAVES {arguments}")).env("CPU", &cpu));
        assert!(ran.status == *status && ran.stderr.contains(words), "{arguments}: {ran:?}");
    }
}

#[test]
fn an_unknown_flag_is_not_offered_as_a_program() {
    for arguments in ["report -g FLOPS_DP -- true", "stat --nope true", "bench load --threads 2"] {
        let message = run(&mut Desk::new().shell(&format!("$EAVES {arguments}"))).stderr;
        assert!(message.contains("unexpected argument"), "{message}");
        assert!(!message.contains("as a value") && !message.contains("put --"), "{message}");
    }
}

#[test]
fn no_output_overwrites_an_input() {
    let desk = with_programs();
    for (file, arguments) in [
        ("app", "stat -o app ./app"),
        ("app", "pin -C N -o app ./app"),
        ("app", "mpirun -n 1 -o app ./app"),
        ("app", "report -o app -- ./app"),
        ("app", "power -o app -- ./app"),
        ("app", "smt compare -o app -- ./app"),
        ("own.toml", "stat -g own.toml -o own.toml true"),
        ("own.toml", "mpirun -n 1 -g own.toml -o own.toml true"),
        ("zen2-epyc-7452.toml", "stat --machine zen2-epyc-7452.toml -o zen2-epyc-7452.toml true"),
        ("map", "topo --root map -o map"),
        ("map", "cpus N --root map -o map"),
        ("heat.c", "model heat.c -o heat.c"),
    ] {
        let before = std::fs::read(desk.path(file)).unwrap();
        let ran = run(&mut desk.shell(&format!("$EAVES {arguments}")));
        assert!(ran.stderr.contains("is named twice"), "{arguments}: {ran:?}");
        assert_eq!(std::fs::read(desk.path(file)).unwrap(), before, "{arguments}");
    }
}

#[test]
fn a_front_end_that_becomes_eaves_fails_with_likwids_status() {
    need_tool!("mpirun");
    let status =
        |arguments: &str| run(&mut Desk::new().shell(&format!("$EAVES likwid {arguments}"))).status;
    assert_eq!(status("mpirun -np 99999 true"), 1);
    assert_eq!(status("mpirun -np 1 sh -c 'exit 125'"), 125);
}
