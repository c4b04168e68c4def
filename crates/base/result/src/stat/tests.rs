//! Tests that the documents of `eaves stat` read what the release wrote, and write it back the same.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::*;
use crate::schema::{ParseError, parse};
use crate::{Origin, Versioned};

fn stored(name: &str) -> String {
    std::fs::read_to_string(eaves_testkit::in_repository(&format!("tests/data/stored/1/{name}")))
        .unwrap()
}

#[test]
fn stored_results_are_written_back_byte_for_byte() {
    for name in ["stat.json", "ranks/0.json", "ranks/1.json"] {
        let text = stored(name);
        let document: Document = parse(&text).unwrap();
        assert_eq!(document.rank.is_some(), name.starts_with("ranks"));
        assert_eq!(document.regions[0].origin.get("flops_dp"), Some(&Origin::Exact));
        assert_eq!(serde_json::to_string_pretty(&Versioned::new(document)).unwrap() + "\n", text);
    }
    let timeline = stored("timeline.json");
    for text in timeline.lines() {
        let line: TimelineLine = parse(text).unwrap();
        let is_last = timeline.lines().last() == Some(text);
        assert_eq!(matches!(line, TimelineLine::WholeRun(_)), is_last);
        assert_eq!(serde_json::to_string(&Versioned::new(line)).unwrap(), text);
    }
}

#[test]
fn unknown_fields_are_ignored_and_a_later_schema_is_refused() {
    let text = stored("stat.json");
    let extended = text.replace("\"scope\"", "\"new\": [{}], \"scope\"");
    let document: Document<Vec<IgnoredAny>> = parse(&extended).unwrap();
    assert_eq!(document.regions[0].threads.len(), 2);
    let later = parse::<Document>(&text.replace("\"schema\": 1", "\"schema\": 2"));
    assert!(matches!(later, Err(ParseError::OtherSchema(_))));
}

#[test]
fn equal_names_are_shared_and_different_ones_are_kept_apart() {
    let text =
        r#"[{"a":1,"b\"":2.5},{"a":3},{"a":null,"b\"":4},{"a":5,"c":6,"d":7},{"x":8,"c":9},{}]"#;
    let rows: Vec<Values> = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&rows).unwrap(), text);
    assert!(Arc::ptr_eq(rows[0].names(), rows[2].names()));
    assert_eq!(["a", "b\"", "c"].map(|name| rows[2].value(name)), [None, Some(4.0), None]);
}

#[test]
fn what_is_watched_is_tagged_with_its_kind() {
    let cgroup = Watched::Cgroup { path: "/a".into() };
    assert_eq!(
        serde_json::to_string(&[Watched::Cpus, cgroup, Watched::Process { pid: 7 }]).unwrap(),
        r#"[{"kind":"cpus"},{"kind":"cgroup","path":"/a"},{"kind":"process","pid":7}]"#
    );
}
