//! Tests `-e`, events in groups, `--separate` and `eaves list events` with software events.

use eaves_testkit::pmu_tree::PmuTree;
use eaves_testkit::{need_hardware, run};

use crate::harness::{PROGRAM, Stat, build, eaves, stat};

/// The number of worker threads in `toucher.c`.
const WORKERS: usize = 8;
/// The number of page faults that each worker causes.
pub const PAGES: f64 = 2000.0;

pub fn has_perf() -> bool {
    stat("-e page-faults", "true", &[]).json["figures"]["page-faults"]["source"] == "pmu"
}

#[test]
fn an_event_defined_in_a_group_is_counted_per_thread_and_region() {
    need_hardware!(has_perf(), "perf_event_open");
    let dir = tempfile::tempdir().unwrap();
    let group = dir.path().join("own.toml");
    std::fs::write(
        &group,
        "[Events]\nFaults = 'PAGE-FAULTS:u'\n[metrics.touched]\nformula = '4096 * faults'",
    )
    .unwrap();
    let report = stat(&format!("-m -g {}", group.display()), build("cc", "toucher.c", "-O2"), &[]);
    let touched = report.per_thread("touch", "touched");
    assert_eq!(touched.len(), WORKERS);
    assert!(
        touched.iter().all(|bytes| (PAGES..PAGES + 5.0).contains(&(bytes / 4096.0))),
        "{touched:?}"
    );
    assert_eq!(report.json["figures"]["Faults"]["events"][0], "PAGE-FAULTS:u");
}

#[test]
fn a_malformed_or_unknown_event_stops_eaves_before_the_program() {
    for (event, words) in
        [("a:cmask", "needs a value"), ("cpu/event=1", "expected PMU/TERMS/"), ("faults,", "empty")]
    {
        let ran = run(eaves("stat -e").args([event, "echo", "started"]));
        assert!(
            ran.status == 125 && ran.stdout.is_empty() && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn separate_gives_each_group_its_own_run_and_source() {
    let program = build("cc", "toucher.c", "-O2");
    let report = stat("-m --separate -g OS,DATA", &program, &[]);
    assert_eq!(report.json["runs"], 2);
    assert_eq!(report.region("touch")["origin"]["page_faults"], "measured");
    assert_eq!(report.region("touch")["origin"]["stores"], "exact");
    assert_ne!(report.region("touch")["origin"]["access_rate"], "measured");
    assert!(
        report
            .per_thread("touch", "stores")
            .iter()
            .all(|stores| (PAGES..PAGES + 500.0).contains(stores))
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_interrupted_run_is_not_followed_by_another() {
    let mut counting =
        Stat::new("--separate -g OS,DATA", "sh", &["-c", "echo ready; exec sleep 600"]);
    let (child, _) = counting.start();
    crate::harness::send(libc::SIGTERM, child.id() as i32);
    let report = counting.finish(child);
    assert_eq!(report.json["runs"], 1);
    assert!(report.cause(PROGRAM, "loads").contains("interrupted"));
}

#[test]
fn searching_events_by_keyword_lists_them_with_their_codes() {
    let tree = PmuTree::of("arm", 0x41, 0xd4f, 0, "armv8_pmuv3_0");
    let found = run(eaves("list events --json l2d_cache.refill WR --root").arg(tree.path()))
        .succeeded()
        .stdout_json();
    let events = found["events"].as_array().unwrap();
    let refill = events.iter().find(|event| event["name"] == "L2D_CACHE_REFILL_WR").unwrap();
    // The code comes from the Arm architecture's list of events.
    assert_eq!(refill["config"], "0x53");
    assert!(events.len() < 10 && refill["description"] != "");
    let ran = run(&mut eaves("list events --cpu zen44"));
    assert!(ran.status == 2 && ran.stderr.contains("did you mean zen4?"), "{ran:?}");
}
