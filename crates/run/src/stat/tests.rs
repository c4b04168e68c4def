//! Tests of `eaves stat` as a function. The command's own tests cover what it counts.

use std::time::Duration;

use eaves_count::Group;
use eaves_result::stat::Document;

use super::*;
use crate::placement::PlacementRequest;

fn request(script: &str) -> Request {
    let group = Group::parse("OWN", None, b"[metrics.twice]\nformula = '2 * calls'").unwrap();
    Request {
        command: ["sh", "-c", script].map(Into::into).into(),
        environment: [("STATUS".into(), Some("3".into()))].into(),
        groups: vec![group],
        totals_only: true,
        ..Request::default()
    }
}

#[test]
fn a_request_gives_intervals_and_a_document() {
    let request =
        Request { interval: Some(Duration::from_millis(10)), ..request("exit $((STATUS + HOOK))") };
    let hook: ProgramHook = &|program, _| {
        program.set_env("HOOK", "4");
        Ok(())
    };
    let mut intervals = Vec::new();
    let mut collect = |interval: Interval<'_>| {
        intervals.push(interval.document());
        true
    };
    let sinks = Sinks { interval: Some(&mut collect), interim: None };
    let result = prepare(request, hook, &|_| ()).unwrap().run(sinks).unwrap();
    assert_eq!(result.status(), 7);
    assert_eq!(intervals[0].region.total.values.value("twice"), Some(2.0));

    let text = serde_json::to_string(&result).unwrap();
    assert_eq!(serde_json::to_string(&result.document()).unwrap(), text);
    let document: Document = serde_json::from_str(&text).unwrap();
    assert_eq!(document.regions[0].total.values.value("twice"), Some(2.0));
}

#[test]
fn a_request_can_be_sent_to_another_process() {
    let (memory, skip) = ("bind:0".parse().ok(), "0x3".parse().ok());
    let sent = Request {
        placement: PlacementRequest { memory, skip, ..PlacementRequest::default() },
        machine: Some(Machine::Text { name: "m.toml".into(), text: String::new() }),
        ..request("true")
    };
    let received: Request = serde_json::from_str(&serde_json::to_string(&sent).unwrap()).unwrap();
    assert_eq!(format!("{received:?}"), format!("{sent:?}"));
}

/// The sink blocks until the program has ended and has been reaped. Only the counting thread can reap it.
#[test]
fn a_blocked_sink_does_not_hold_up_the_counting() {
    let directory = tempfile::tempdir().unwrap();
    let pid_file = directory.path().join("pid");
    let script = format!("echo $$ >{}; sleep 0.05", pid_file.display());
    let request = Request { interval: Some(Duration::from_millis(5)), ..request(&script) };
    let is_reaped = || {
        let pid = std::fs::read_to_string(&pid_file).unwrap_or_default();
        pid.ends_with('\n') && !std::fs::exists(format!("/proc/{}", pid.trim())).unwrap()
    };
    let mut was_reaped = None;
    let mut block = |_: Interval<'_>| {
        let mut tries = (0..2000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
        was_reaped.get_or_insert_with(|| tries.any(|_| is_reaped()));
        true
    };
    let sinks = Sinks { interval: Some(&mut block), interim: None };
    prepare(request, &|_, _| Ok(()), &|_| ()).unwrap().run(sinks).unwrap();
    assert_eq!(was_reaped, Some(true));
}
