//! However the program ends, its completed regions are reported and its status is passed on.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::harness::{PROGRAM, Report, Stat, marked, send};

const OPTIONS: &[&str] =
    if cfg!(target_arch = "x86_64") { &["-g OS -m", "-g FLOPS_DP -m"] } else { &["-g OS -m"] };

#[track_caller]
fn assert_ended(report: &Report, status: i32) {
    let exit = if status > 128 {
        json!({"code": null, "signal": status - 128})
    } else {
        json!({"code": status, "signal": null})
    };
    assert_eq!((report.ran.status, &report.json["exit"]), (status, &exit));
    assert_eq!((report.names(), report.total("done", "calls")), (vec!["(program)", "done"], 1.0));
    assert!(report.warning("still open").contains("\"open\""));
    if report.json["groups"] == json!(["FLOPS_DP"]) {
        assert_eq!(report.total("done", "flops_dp"), 600.0);
    }
}

#[test]
fn an_exit_crash_or_kill_inside_an_open_region_is_reported() {
    let program = marked();
    for options in OPTIONS {
        for (how, status) in [("exit", 43), ("_exit", 5), ("crash", 139), ("kill", 137)] {
            assert_ended(&Stat::new(options, &program, &["ending", how]).run(), status);
        }
    }
}

#[test]
fn a_saved_result_has_the_completed_calls_until_the_final_one_replaces_it() {
    let program = marked();
    for options in OPTIONS {
        let options = format!("{options} --save-after 20ms");
        let mut stat = Stat::new(&options, &program, &["ending", "wait"]);
        let (child, _) = stat.start();
        let has_region = |report: &Report| report.names().contains(&"done");
        let mut saves = std::iter::repeat_with(|| stat.so_far()).take(3000).flatten();
        let saved = saves.find(has_region).unwrap();
        assert_eq!(saved.json["exit"], json!({"code": null, "signal": null}));
        assert_eq!((saved.names().len(), saved.total("done", "calls")), (2, 1.0));
        saved.warning("s into the run");
        if options.contains("FLOPS_DP") {
            assert_eq!([PROGRAM, "done"].map(|name| saved.total(name, "flops_dp")), [600.0; 2]);
        }
        send(libc::SIGTERM, child.id() as i32);
        assert_ended(&stat.finish(child), 143);
    }
    let refused = eaves_testkit::run(&mut crate::harness::eaves("stat --save-after 1s -- true"));
    assert!(refused.status == 125 && refused.stderr.contains("add -o FILE.json"), "{refused:?}");
}

#[test]
fn ctrl_c_and_a_signal_sent_only_to_eaves_are_handled() {
    let program = marked();
    for options in OPTIONS {
        // A terminal signals the whole process group.
        for (signal, direction) in [(libc::SIGINT, -1), (libc::SIGTERM, 1)] {
            let mut stat = Stat::new(options, &program, &["ending", "wait"]);
            // SAFETY: `signal` is async-signal-safe. A background job starts with SIGINT ignored.
            unsafe {
                stat.command.process_group(0).pre_exec(|| {
                    libc::signal(libc::SIGINT, libc::SIG_DFL);
                    Ok(())
                })
            };
            let (child, _) = stat.start();
            send(signal, direction * child.id() as i32);
            assert_ended(&stat.finish(child), 128 + signal);
        }
    }
}

#[test]
fn concurrent_runs_do_not_interfere_and_leave_no_files() {
    let (program, scratch) = (marked(), tempfile::tempdir().unwrap());
    let start = |options| {
        let mut stat =
            Stat::new(options, &program, &["ending", "wait"]).env("TMPDIR", scratch.path());
        stat.command.current_dir(scratch.path());
        let (child, address) = stat.start();
        (stat, child, std::path::PathBuf::from(address.split_once(':').unwrap().1))
    };
    let runs: Vec<_> = OPTIONS.iter().chain(OPTIONS).copied().map(start).collect();
    for (stat, child, memory) in runs {
        assert_eq!(memory.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(
            memory.read_link().unwrap().to_str().unwrap().starts_with("/memfd:"),
            "it has no name to leave behind"
        );
        send(libc::SIGTERM, child.id() as i32);
        assert_ended(&stat.finish(child), 128 + libc::SIGTERM);
    }
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn concurrent_first_runs_can_unpack_into_the_same_cache() {
    let (program, home) = (marked(), tempfile::tempdir().unwrap());
    let run = |options| {
        Stat::new(options, &program, &["ending", "exit"])
            .env("EAVES_CACHE", home.path().join("cache"))
            .run()
    };
    std::thread::scope(|scope| {
        for &options in OPTIONS.iter().cycle().take(8) {
            scope.spawn(move || assert_ended(&run(options), 43));
        }
    });
}

#[test]
fn a_process_that_outlives_the_program_gives_a_warning() {
    let ready = tempfile::tempdir().unwrap();
    let script = "cd \"$0\"; mkfifo up; (echo >up; exec sleep 1) >/dev/null 2>&1 & read line <up";
    Stat::new("-g TIME", "sh", &["-c", script, ready.path().to_str().unwrap()])
        .run()
        .succeeded()
        .warning("still running");
}
