//! Tests the traffic by array, and that the program's allocations work as they do without eaves.

use eaves_testkit::{compile, need_software};
use serde_json::Value;

use crate::harness::eaves;
use crate::reporting::{Reported, assert_near, report_by, value};
use crate::sampling::{forbid, without_perf_events};

const ARRAY_BYTES: f64 = (8 << 21) as f64;

#[track_caller]
fn array<'a>(reported: &'a Reported, name: &str) -> &'a Value {
    let found = reported.rows("data").iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no {name}: {}", reported.ran.stderr))
}

#[test]
fn globals_and_allocations_have_their_names_places_sizes_and_traffic() {
    let (program, forbid) = (compile("cc", "report/arrays.c", &["-O1", "-g"]), forbid());
    for command in [eaves(""), without_perf_events(&forbid)] {
        let reported = report_by(command, &[], &program, &[]);
        assert_eq!(reported.ran.stdout, "56\n");
        for (name, scope, line) in [
            ("weights", "variable", 7),
            ("result", "allocation", 20),
            ("often", "allocation", 20),
            ("first", "allocation", 21),
        ] {
            let row = array(&reported, name);
            assert_eq!((&row["scope"], &row["place"]["line"]), (&scope.into(), &line.into()));
            assert_eq!(value(row, "bytes"), ARRAY_BYTES);
        }
        // Each byte of an input comes from L2 once. The result's is also written back.
        let l2_per_l1 = |name| {
            value(array(&reported, name), "l2_bytes") / value(array(&reported, name), "l1_bytes")
        };
        assert_near(l2_per_l1("often"), 1.0, 5.0);
        assert_near(l2_per_l1("result"), 2.0, 5.0);
        let page = std::fs::read_to_string(reported.dir.path().join("report.html")).unwrap();
        assert!(reported.ran.stderr.contains("Traffic by array") && page.contains(">weights<"));
    }
}

#[test]
fn vectors_of_the_standard_library_are_named_by_the_users_lines() {
    need_software!(eaves_testkit::has_tool("g++"), "g++");
    let program = compile("g++", "report/vectors.cpp", &["-O1", "-g"]);
    let reported = report_by(eaves(""), &[], &program, &[]);
    for name in ["source", "target", "grown"] {
        assert_eq!(value(array(&reported, name), "bytes"), ARRAY_BYTES / 8.0, "{name}");
    }
}

#[test]
fn each_allocation_function_keeps_its_contract_also_at_the_top_of_a_small_stack() {
    let program =
        compile("cc", "report/allocations.c", &["-O1", "-fno-builtin", "-pthread", "-ldl"]);
    let reported = report_by(eaves(""), &[], &program, &[]);
    assert_eq!((reported.ran.status, &*reported.ran.stdout), (0, "listed\n"));
}
