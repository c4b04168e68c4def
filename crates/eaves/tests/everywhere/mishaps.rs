//! Tests that a full disk, a closed pipe or a signal during output loses no file or measurement.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use eaves_testkit::{Ran, compile, need_software, need_tool, run};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Desk;

const OLD: &str = "the old result\n";
const BENCH: &str = "bench load --size 16kB --passes 1";

/// The arguments before and after an output file's name, the name, and text from the file's end.
type Writer = (&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const MEASURING: &[Writer] = &[
    ("stat -g TIME -o", "true", "a.json", "\n}\n"),
    ("stat -g TIME -o", "true", "a.txt", "seconds_per_call"),
    ("stat -g TIME -t 1h -o", "true", "timeline.json", "\"exit\""),
    ("pin -C N -o", "true", "a.json", "\n}\n"),
    ("mpirun -n 1 -g TIME -o", "true", "job.json", "\n}\n"),
    ("mpirun -n 1 -g TIME -o", "true", "job.html", "</html>"),
    ("report stat.json -o", "", "a.html", "</html>"),
    ("report stat.json --save", "", "a.json", "\n}\n"),
    ("bench load --size 16kB --passes 1 -o", "", "a.json", "\n}\n"),
    ("bench latency --from 4kB --to 8kB --points 2 --time 1ms --svg", "", "a.svg", "</svg>"),
    ("model jacobi.f90 -m zen2-epyc-7452 -D n=100 --incore counts --svg", "", "a.svg", "</svg>"),
    ("machine --show zen2-epyc-7452 -o", "", "a.toml", "architecture"),
    ("top -t 10ms -o", "", "a.json", "\n}\n"),
    ("likwid perfctr -C N:0 -g CLOCK -o", "true", "a.csv", "Runtime"),
    ("likwid perfctr -C N:0 -g CLOCK -t 1h -o", "true", "timeline.txt", "# GID"),
];

/// Commands that measure nothing, so that their output is cheap to produce again.
#[rustfmt::skip]
const SHOWING: &[Writer] = &[
    ("topo -o", "", "a.json", "\n}\n"),
    ("topo --svg", "", "a.svg", "</svg>"),
    ("topo --save", "", "a.snapshot", "sys/devices"),
    ("list groups -o", "", "a.txt", "FLOPS_DP"),
    ("diff stat.json stat.json -o", "", "a.json", "\n}\n"),
    ("stat -S 10ms -t 1h --prometheus", "", "a.prom", "eaves_updated_timestamp_seconds"),
    ("likwid topology -o", "", "a.txt", "NUMA"),
    ("likwid genTopoCfg -o", "", "a.cfg", "numa_info"),
    ("likwid bench -t load -w N:16kB:1 -i 1 -o", "", "a.S", "\n"),
    ("sdk install disk #", "", "include/eaves.h", "#endif"),
];

fn each_writer(check: impl Fn(&Desk, &str, &str, &str, bool)) {
    let saved = run(&mut Desk::new().shell("$EAVES stat -g TIME -o - --json true")).succeeded();
    for (writers, is_measuring) in [(MEASURING, true), (SHOWING, false)] {
        for (before, after, name, end) in writers {
            let (desk, file) = (Desk::new(), format!("disk/{name}"));
            std::fs::write(desk.path("stat.json"), &saved.stdout).unwrap();
            std::fs::create_dir_all(desk.path(&file).parent().unwrap()).unwrap();
            std::fs::write(desk.path(&file), OLD).unwrap();
            check(&desk, &format!("$EAVES {before} {file} {after}"), &file, end, is_measuring);
        }
    }
}

/// The contents of the file that the message names.
#[track_caller]
fn copy_in(message: &str) -> String {
    let path =
        message.lines().find_map(|line| Some(line.split_once("the res")?.1.split_once("in /")?.1));
    let path = format!("/{}", path.unwrap_or_else(|| panic!("no copy is named: {message}")));
    let contents = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    contents
}

#[track_caller]
fn assert_failed_aloud(ran: &Ran, command: &str, file: &str, cause: &str) {
    let message = format!("cannot write {file}: {cause}");
    assert!([1, 125].contains(&ran.status), "{command}: {ran:?}");
    assert_eq!(ran.stderr.matches(&message).count(), 1, "{command}: {}", ran.stderr);
}

const OWN_MOUNTS: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

/// Runs the command with `disk` on a file system that has this many pages left.
fn on_small_disk(desk: &Desk, free_pages: u32, command: &str) -> Ran {
    let script = format!(
        "mv disk before && mkdir disk && mount -t tmpfs -o nr_blocks={} small disk &&
        cp -r before/. disk || exit 99\n{command}\nstatus=$?
        cp -r disk after && umount disk && rmdir disk && mv after disk && exit $status",
        free_pages + 1
    );
    run(&mut desk.within(&OWN_MOUNTS, &script))
}

fn has_own_mounts() -> bool {
    run(&mut Desk::new().within(&OWN_MOUNTS, "mount -t tmpfs small disk")).status == 0
}

#[test]
fn a_full_disk_keeps_the_old_file_and_saves_the_measurement_elsewhere() {
    need_tool!("mpirun");
    need_software!(has_own_mounts(), "user namespaces");
    each_writer(|desk, command, file, end, is_measuring| {
        let ran = on_small_disk(desk, 0, command);
        assert_failed_aloud(&ran, command, file, "No space left on device");
        assert_eq!(desk.read(file), OLD, "{command}");
        assert_eq!(desk.names_in(file.rsplit_once('/').unwrap().0).len(), 1, "{command}");
        assert!(!is_measuring || copy_in(&ran.stderr).contains(end), "{command}");
    });
}

#[test]
fn the_measurement_goes_to_dev_shm_if_tmpdir_is_full_too() {
    need_software!(has_own_mounts(), "user namespaces");
    for arguments in
        ["stat -g TIME -o disk/a.json true", "likwid perfctr -C N:0 -g CLOCK -o disk/a.json true"]
    {
        let desk = Desk::new();
        std::fs::write(desk.path("disk/a.json"), OLD).unwrap();
        let home = "env -u XDG_CACHE_HOME -u EAVES_CACHE XDG_RUNTIME_DIR=$PWD HOME=$PWD/disk TMPDIR=$PWD/disk";
        let private = "mount -t tmpfs own /dev/shm";
        let ran = on_small_disk(
            &desk,
            0,
            &format!("{private} && {home} $EAVES {arguments}; cp /dev/shm/*.json spare"),
        );
        assert!(ran.stderr.contains("and in /dev/shm/eaves-"), "{arguments}: {ran:?}");
        assert!(desk.read(&format!("spare/{}", desk.names_in("spare")[0])).ends_with("\n}\n"));
        assert_eq!(desk.read("disk/a.json"), OLD);
    }
}

#[test]
fn a_quota_that_shows_only_on_closing_is_a_full_disk() {
    let (desk, preload) = (Desk::new(), compile("cc", "mishap.c", &["-shared", "-fPIC"]));
    std::fs::write(desk.path("disk/a.json"), OLD).unwrap();
    let mut command = desk.shell("$EAVES stat -g TIME -o disk/a.json true");
    command.env("LD_PRELOAD", &preload.path).env("MISHAP", "quota").env("MISHAP_IN", "/disk/");
    let ran = run(&mut command);
    assert_failed_aloud(&ran, "stat", "disk/a.json", "Disk quota exceeded");
    assert_eq!(desk.read("disk/a.json"), OLD);
    assert!(ran.stderr.starts_with(&copy_in(&ran.stderr)), "it is shown too: {}", ran.stderr);
}

#[test]
fn a_signal_is_deferred_until_the_file_is_complete() {
    need_tool!("mpirun");
    let preload = compile("cc", "mishap.c", &["-shared", "-fPIC"]);
    let signals = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGXCPU];
    let turns = std::cell::RefCell::new(signals.iter().cycle());
    each_writer(|desk, command, file, end, _| {
        let signal = *turns.borrow_mut().next().unwrap() as i32;
        let mut shell = desk.shell(&format!("ulimit -c 0; exec {command}"));
        shell.env("LD_PRELOAD", &preload.path).env("MISHAP_IN", "/disk/");
        let ran = run(shell.env("MISHAP", signal.to_string()));
        // `mpirun` passes the signal on, and has the launcher's status.
        let is_expected = [0, 128 + signal].contains(&ran.status) || command.contains("mpirun");
        assert!(is_expected, "{command}: {ran:?}");
        let contents = desk.read(file);
        // `sdk install` has stopped after another file.
        assert!(contents.contains(end) || command.contains("sdk") && contents == OLD, "{command}");
        assert_eq!(desk.names_in(file.rsplit_once('/').unwrap().0).len(), 1, "{command}");
    });
}

#[test]
fn a_signal_between_two_outputs_is_deferred_until_both_are_written() {
    let (desk, preload) = (Desk::new(), compile("cc", "mishap.c", &["-shared", "-fPIC"]));
    let mut command = desk.shell(&format!("exec $EAVES {BENCH} -o disk/a.json --svg disk/a.svg"));
    command.env("LD_PRELOAD", &preload.path).env("MISHAP", "15").env("MISHAP_IN", "/disk/");
    assert_eq!(run(&mut command).status, 128 + 15);
    assert!(
        desk.read("disk/a.json").ends_with("\n}\n") && desk.read("disk/a.svg").contains("</svg>")
    );
}

#[test]
fn a_signal_leaves_no_temporary_directory() {
    let model = "$EAVES model heat.c -f copy -D N=100 --machine zen2-epyc-7452.toml --validate";
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let desk = Desk::new();
        // A compiler that signals the whole group, as a terminal does.
        let compiler = format!(r#"case "$*" in *nest.c*) ls spare >seen; kill -{signal} 0; esac"#);
        std::fs::write(desk.path("compiler"), compiler).unwrap();
        let ran =
            run(&mut desk.shell(&format!("exec env --default-signal CC='sh compiler' {model}")));
        assert_eq!(ran.status, 128 + signal, "{}", ran.stderr);
        assert!(desk.read("seen").starts_with("eaves-scratch-"));
        let is_swept = |_| {
            std::thread::sleep(Duration::from_millis(10));
            desk.names_in("spare").is_empty()
        };
        assert!((0..6000).any(is_swept), "{:?}", desk.names_in("spare"));
    }
}

#[test]
fn past_the_limit_on_file_size_the_result_is_shown() {
    need_tool!("prlimit");
    for (command, end) in [
        (format!("ulimit -f 0; $EAVES {BENCH} -o disk/a"), "load"),
        (format!("ulimit -f 0; $EAVES {BENCH} --svg disk/a"), "</svg>"),
        (
            "$EAVES stat -g TIME -o disk/a sh -c 'prlimit --pid $PPID --fsize=9'".into(),
            "seconds_per_call",
        ),
        (
            "$EAVES stat -g TIME -t 1h -o disk/a sh -c 'prlimit --pid $PPID --fsize=9'".into(),
            "seconds_per_call",
        ),
    ] {
        let desk = Desk::new();
        std::fs::write(desk.path("disk/a"), OLD).unwrap();
        let ran = run(&mut desk.shell(&command));
        assert_failed_aloud(&ran, &command, "disk/a", "File too large");
        assert!(ran.stderr.contains(end), "{command}: {}", ran.stderr);
        assert_eq!((desk.read("disk/a").as_str(), desk.names_in("disk").len()), (OLD, 1));
        assert_eq!(desk.names_in("spare"), [""; 0]);
    }
}

#[test]
fn the_program_is_still_killed_past_the_limit_on_file_size() {
    let script = "$EAVES stat -g TIME sh -c 'ulimit -c 0; ulimit -f 0; echo text > disk/a'";
    assert_eq!(run(&mut Desk::new().shell(script)).status, 128 + Signal::SIGXFSZ as i32);
}

/// Commands that write to standard output, each with text that its result contains.
const ON_A_STREAM: [(&str, &str); 4] = [
    (BENCH, "load"),
    ("stat -g TIME -o - true", "seconds_per_call"),
    ("stat -g TIME -t 1h -o - true", "seconds_per_call"),
    ("likwid bench -t load -w N:16kB:1 -i 1", "MByte/s"),
];

fn closed_pipe() -> std::io::PipeWriter {
    let (_, mut writer) = std::io::pipe().unwrap();
    // Another test's child process may hold the read end between its fork and its exec.
    while writer.write(b" ").is_ok() {
        std::thread::sleep(Duration::from_millis(10));
    }
    writer
}

#[test]
fn a_closed_pipe_is_no_failure_and_a_measurement_is_kept() {
    let piped = |desk: &Desk, arguments: &str| {
        run(desk.shell(&format!("$EAVES {arguments}")).stdout(closed_pipe())).succeeded().stderr
    };
    for (arguments, end) in
        ON_A_STREAM.into_iter().chain([("likwid perfctr -C N:0 -g CLOCK true", "Runtime")])
    {
        assert!(copy_in(&piped(&Desk::new(), arguments)).contains(end), "{arguments}");
    }
    for arguments in [
        "--help",
        "topo",
        "cpus N",
        "list groups",
        "sdk --libs",
        "sdk install disk",
        "likwid bench -a",
    ] {
        let desk = Desk::new();
        assert_eq!(
            (piped(&desk, arguments), desk.names_in("spare")),
            (String::new(), vec![]),
            "{arguments}"
        );
    }
}

#[test]
fn with_both_streams_closed_the_measurement_is_in_a_temporary_file() {
    let desk = Desk::new();
    let mut command = desk.shell("$EAVES stat -g TIME sh -c 'exit 7'");
    assert_eq!(
        command.stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap().code(),
        Some(7)
    );
    assert!(
        desk.read(&format!("spare/{}", desk.names_in("spare")[0])).contains("seconds_per_call")
    );
}

#[test]
fn a_full_stream_is_a_failure() {
    for (arguments, end) in
        ON_A_STREAM.into_iter().chain([("--help", ""), ("topo", ""), ("sdk --libs", "")])
    {
        let desk = Desk::new();
        let ran = run(&mut desk.shell(&format!("$EAVES {arguments} > /dev/full")));
        assert_failed_aloud(&ran, arguments, "to standard output", "No space left on device");
        assert!(end.is_empty() || copy_in(&ran.stderr).contains(end), "{arguments}");
    }
    let desk = Desk::new();
    let ran = run(&mut desk.shell("$EAVES stat -g TIME true 2> /dev/full"));
    assert!(ran.status == 125 && copy_in(&ran.stdout).contains("seconds_per_call"), "{ran:?}");
}

/// Starts eaves on a full pipe that an earlier program left non-blocking, and checks that it waits.
fn waiting_for_a_reader(desk: &Desk, arguments: &str) -> (Child, std::io::PipeReader) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    while writer.write(&[b' '; 4096]).is_ok() {}
    let mut command = desk.shell(&format!("exec $EAVES {arguments}"));
    let mut child = command.stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    let (descriptors, start) = (format!("/proc/{}/fd", child.id()), Instant::now());
    let is_waiting = || {
        let links = std::fs::read_dir(&descriptors).into_iter().flatten().flatten();
        links
            .filter_map(|it| it.path().read_link().ok())
            .any(|it| it.ends_with("anon_inode:[signalfd]"))
    };
    while !is_waiting() {
        assert!(
            child.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 300,
            "{arguments}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
    (child, reader)
}

#[test]
fn a_slow_reader_gets_all_of_the_result() {
    for (arguments, end) in ON_A_STREAM {
        let (desk, mut text) = (Desk::new(), String::new());
        let (mut child, mut reader) = waiting_for_a_reader(&desk, arguments);
        reader.read_to_string(&mut text).unwrap();
        assert!(child.wait().unwrap().success() && text.contains(end), "{arguments}");
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_stuck_reader() {
    let desk = Desk::new();
    let (child, _reader) = waiting_for_a_reader(&desk, &format!("{BENCH} --json"));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.signal(), Some(15));
    assert!(copy_in(&String::from_utf8_lossy(&ended.stderr)).ends_with("\n}\n"));
}

/// Waits until the timeline's file has its first line.
const UNTIL_BEGUN: &str = "until grep -qs time disk/a.json; do sleep 0.01; done";

#[test]
fn a_timeline_that_fills_the_disk_continues_in_another_file() {
    need_software!(has_own_mounts(), "user namespaces");
    let desk = Desk::new();
    std::fs::write(desk.path("disk/a.json"), OLD).unwrap();
    let until_moved = "until grep -qs time spare/*; do sleep 0.01; done";
    let command = format!("$EAVES stat -g TIME -t 10ms -o disk/a.json sh -c '{until_moved}'");
    let ran = on_small_disk(&desk, 2, &command);
    assert_failed_aloud(&ran, &command, "disk/a.json", "No space left on device");
    let [old, start] = &desk.names_in("disk")[..] else { panic!("{ran:?}") };
    assert!(old == "a.json" && desk.read("disk/a.json") == OLD && ran.stderr.contains(start));

    let whole = desk.read(&format!("disk/{start}")) + &copy_in(&ran.stderr);
    let lines: Vec<serde_json::Value> =
        whole.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let (report, intervals) = lines.split_last().unwrap();
    assert_eq!(report["exit"]["code"], 0);
    let times = Vec::from_iter(intervals.iter().map(|it| it["time"].as_f64().unwrap()));
    assert!(times.len() > 1 && times.is_sorted_by(|a, b| a < b), "{whole}");
}

#[test]
fn a_timeline_keeps_the_old_file_until_it_is_complete() {
    for (ending, is_kept) in [("kill -9 $PPID", true), ("true", false)] {
        let desk = Desk::new();
        std::fs::write(desk.path("disk/a.json"), OLD).unwrap();
        let script =
            format!("$EAVES stat -g TIME -t 10ms -o disk/a.json sh -c '{UNTIL_BEGUN}; {ending}'");
        run(&mut desk.shell(&script));
        let others = Vec::from_iter(
            desk.names_in("disk")[1..].iter().map(|it| desk.read(&format!("disk/{it}"))),
        );
        assert_eq!(others, Vec::from_iter(is_kept.then_some(OLD)));
        assert_eq!(desk.read("disk/a.json").contains("\"exit\""), !is_kept);
    }
}
