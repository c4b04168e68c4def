//! Checks that a mistake gives one message, before the program starts.

use eaves_testkit::run;

use crate::harness::eaves;

/// Checks that eaves refuses these options, and returns the message.
#[track_caller]
fn refused(options: &str) -> String {
    let ran = run(eaves(&format!("stat {options} --")).args(["echo", "started"]));
    assert_eq!((ran.status, ran.stdout.as_str()), (125, ""), "{}", ran.stderr);
    assert_eq!(
        ran.stderr
            .lines()
            .filter(|line| line.starts_with("eaves: ") || line.starts_with("error: "))
            .count(),
        1,
        "{}",
        ran.stderr
    );
    ran.stderr
}

#[test]
fn an_unknown_group_is_refused_with_a_suggestion() {
    assert!(refused("-g FLOP_DP").contains("did you mean FLOPS_DP?"));
    assert!(refused("-g flopssp").contains("did you mean FLOPS_SP?"));
    assert!(!refused("-g zzzzzz").contains("did you mean"));
}

#[test]
fn a_cpu_outside_the_allowed_set_is_refused() {
    assert!(refused("-C 99999").contains("99999"));
}

#[test]
fn an_unwritable_report_file_is_refused() {
    for path in ["/nonexistent/report.json", "/proc/version/x", "/"] {
        assert!(
            refused(&format!("-o {path}")).starts_with(&format!("eaves: cannot write {path}:"))
        );
    }
}

#[test]
fn a_usage_error_is_not_mistaken_for_the_programs_status() {
    assert!(refused("--source magic").contains("magic"));
    assert_eq!(run(&mut eaves("list nonsense")).status, 2);
}

#[test]
fn a_program_that_cannot_start_has_the_shells_status_and_keeps_the_old_report() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("old"), "kept").unwrap();
    for group in ["TIME", "FLOPS_DP"] {
        let start = |program| {
            run(eaves(&format!("stat -g {group} -o old -- {program}")).current_dir(dir.path()))
        };
        let (missing, unrunnable) = (start("no-such-program"), start("./old"));
        assert_eq!(
            (missing.status, missing.stderr.as_str()),
            (127, "eaves: no-such-program: no such program\n")
        );
        assert_eq!(unrunnable.status, 126);
        assert!(start("old").stderr.contains("write ./old"));
    }
    assert_eq!(std::fs::read_to_string(dir.path().join("old")).unwrap(), "kept");
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);
}

#[test]
fn outputs_that_would_replace_each_other_or_block_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    nix::unistd::mkfifo(&dir.path().join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (options, cause) in
        [("-o a --prometheus ./a", "named twice"), ("--prometheus pipe", "is a pipe")]
    {
        let ran = run(eaves(&format!("stat -t 50ms {options} -- echo started")).current_dir(&dir));
        assert!(
            ran.status == 125 && ran.stdout.is_empty() && ran.stderr.contains(cause),
            "{ran:?}"
        );
    }
}

#[test]
fn a_report_replaces_no_file_that_the_program_uses() {
    let dir = tempfile::tempdir().unwrap();
    let shell = |line: &str| {
        let mut shell = std::process::Command::new("sh");
        run(shell.args(["-c", line, env!("CARGO_BIN_EXE_eaves")]).current_dir(&dir))
    };
    for tool in ["stat -g TIME -o", "pin -C 0 -o", "report --save"] {
        for (command, cause) in [
            ("sh own.sh", "named twice"),
            ("env ./own.sh", "named twice"),
            ("dd if=own.sh", "named twice"),
            ("sh -c 'cat <own.sh; true'", "named twice"),
            (r#"sh -c 'echo 2>&1 >> "own.sh"'"#, "named twice"),
            ("cat <own.sh", "standard input"),
            ("echo >>own.sh", "standard output"),
        ] {
            std::fs::write(dir.path().join("own.sh"), "true").unwrap();
            let ran = shell(&format!(r#""$0" {tool} own.sh -- {command}"#));
            assert!(ran.status == 125 && ran.stderr.contains(cause), "{tool} {command}: {ran:?}");
            assert_eq!(std::fs::read_to_string(dir.path().join("own.sh")).unwrap(), "true");
        }
    }
    assert_eq!(shell(r#""$0" stat -g TIME -o new.csv -- touch new.csv"#).status, 125);
    for _ in 0..2 {
        shell(r#""$0" stat -g TIME -o seen.csv -- sh -c 'wc seen.csv; true'"#).succeeded();
        shell(r#""$0" stat -g TIME -o triad -- echo triad"#).succeeded();
        shell(r#""$0" stat -g TIME -o /dev/stdout -- true >log.txt"#).succeeded();
    }
}
