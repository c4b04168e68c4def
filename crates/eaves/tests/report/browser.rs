//! Tests the web page in a real browser, with names that look like markup.

use std::process::Command;

use eaves_testkit::{in_repository, need_software, need_tool, run};

use crate::harness::{build, eaves};
use crate::reporting::report;

#[test]
fn the_page_works_offline_by_keyboard_and_keeps_text_as_text() {
    let reported = report(build("cc", "../report/hostile.c", "-O2 -g"), &[]);
    let csv = run(eaves("report --csv report.json").current_dir(&reported.dir)).succeeded().stdout;
    assert!(csv.contains(",'=</svg>") && !csv.contains(",=</svg>"));

    need_tool!("chromedriver");
    let has_selenium = |python: &&str| {
        Command::new(python)
            .args(["-c", "import selenium"])
            .output()
            .is_ok_and(|it| it.status.success())
    };
    let python = ["python3", "/usr/bin/python3"].into_iter().find(has_selenium);
    need_software!(python.is_some(), "Python's selenium");
    let mut script = Command::new(python.unwrap());
    run(script
        .arg(in_repository("tests/programs/report/browser.py"))
        .arg(reported.dir.path().join("report.html")))
    .succeeded();
}
