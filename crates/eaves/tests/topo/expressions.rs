//! Tests `eaves cpus`. The expected lists follow from the shapes in `machine_tree.rs`.

use std::path::Path;

use eaves_testkit::machine_tree::{CPU, SMALL, hybrid, with_devices};

use crate::eaves;

#[track_caller]
fn assert_selects(root: &Path, cases: &[(&str, &str)]) {
    for (expression, cpus) in cases {
        let ran = eaves(&["cpus", expression], root).succeeded();
        assert_eq!(
            (ran.stdout.as_str(), ran.stderr.as_str()),
            (&*format!("{cpus}\n"), ""),
            "{expression}"
        );
    }
}

/// Each case has an expression with its wrong part in square brackets, and a phrase of the message.
#[track_caller]
fn assert_refuses(root: &Path, cases: &[(&str, &str)]) {
    for (marked, words) in cases {
        let expression = marked.replace(['[', ']'], "");
        let ran = eaves(&["cpus", &expression], root);
        assert_eq!((ran.status, ran.stdout.as_str()), (2, ""), "{marked}");
        let (start, end) = (marked.find('[').unwrap(), marked.find(']').unwrap() - 1);
        let carets = " ".repeat(start) + &"^".repeat((end - start).max(1));
        let pointer = format!("\n    {expression}\n    {carets}\n");
        assert!(
            ran.stderr.contains(&pointer) && ran.stderr.contains(words),
            "{marked}:\n{}",
            ran.stderr
        );
        assert!(ran.stderr.contains("\n    S0 "), "no domains in\n{}", ran.stderr);
    }
}

#[test]
fn lists_keep_their_order_and_repeats() {
    let cases = [
        ("0,4-6", "0,4,5,6"),
        ("3-1", "3,2,1"),
        ("1,1,0@15", "1,1,0,15"),
        (" 0, 1 - 2\r\n", "0,1,2"),
    ];
    assert_selects(&SMALL.tree().snapshot(), &cases);
}

#[test]
fn domains_count_physical_cores_first() {
    assert_selects(
        &SMALL.tree().snapshot(),
        &[
            ("S1", "4,5,6,7,12,13,14,15"),
            ("S1:3-4", "7,12"),
            ("N:7-8", "7,8"),
            ("D1:0@C1:1@M3", "4,5,6,7,14,15"),
            ("L:M1:2,0", "10,2"),
            ("L:9", "9"),
            ("l:s1:0", "4"),
            ("cores", "0,1,2,3,4,5,6,7"),
            ("cores:6-7", "6,7"),
            ("S1:cores", "4,5,6,7"),
            ("all:15", "15"),
        ],
    );
}

#[test]
fn chunks_count_through_the_threads_of_each_core() {
    let root = SMALL.tree().snapshot();
    assert_selects(
        &root,
        &[
            ("E:N:4", "0,8,1,9"),
            ("E:N:4:1:2", "0,1,2,3"),
            ("E:S1:4:2:4", "4,12,6,14"),
            ("E:S1:3:2:4", "4,12,6"),
        ],
    );
    let wrapped = eaves(&["cpus", "E:M0:3:1:2"], &root).succeeded();
    assert_eq!(wrapped.stdout, "0,1,0\n");
    assert!(wrapped.stderr.contains("share CPUs"), "{}", wrapped.stderr);
}

#[test]
fn scatter_uses_all_cores_before_any_smt_sibling() {
    assert_selects(
        &SMALL.tree().snapshot(),
        &[("S:scatter", "0,4,1,5,2,6,3,7,8,12,9,13,10,14,11,15"), ("M:scatter:5", "0,2,4,6,1")],
    );
    assert_selects(
        &SMALL.tree().with_mask("0-2,4,8,12").snapshot(),
        &[("C:scatter", "0,4,1,2,8,12")],
    );
}

#[test]
fn kinds_devices_and_isolated_cpus_have_names() {
    assert_selects(
        &hybrid().snapshot(),
        &[
            ("performance", "0,2,1,3"),
            ("pcores:cores", "0,2"),
            ("efficiency:1", "5"),
            ("N", "0,2,4,5,6,7,1,3"),
        ],
    );
    assert_selects(
        &with_devices().snapshot(),
        &[
            ("gpu0:cores", "4,5,6,7"),
            ("nic0", "2,3,10,11"),
            ("near:eth0:1", "3"),
            ("near:0000:AF:00.0:0-1@near:3b:00.0:0", "4,5,2"),
            ("E:near:eth0:2", "2,10"),
        ],
    );
}

#[test]
fn isolated_cpus_outside_the_mask_are_reached_only_by_name() {
    let isolating = SMALL.tree().with(&[(&format!("{CPU}/isolated"), "5-7")]);
    let root = isolating.with_cpuset("0-6").with_mask("0-4").snapshot();
    assert_selects(&root, &[("isolated", "5,6"), ("0@isolated:1", "0,6"), ("all", "0,1,2,3,4")]);
    assert_refuses(&root, &[("[5]", "isolated:0"), ("[7]", "cpuset")]);
}

#[test]
fn inside_a_cpuset_lists_stay_physical_and_domains_keep_their_names() {
    let root = SMALL.tree().with_cpuset("5-7,12").snapshot();
    assert_selects(
        &root,
        &[
            ("5,7", "5,7"),
            ("N:0-1", "12,5"),
            ("S1:3", "7"),
            ("M3", "6,7"),
            ("M:scatter", "12,6,5,7"),
        ],
    );
    assert_refuses(
        &root,
        &[
            ("[0],1", "outside this job's cpuset; choose from 5-7,12"),
            ("[S0]:0", "S0 none"),
            ("N:[4]", "0 to 3"),
        ],
    );
    assert_refuses(&SMALL.tree().with_mask("1").snapshot(), &[("[0]", "affinity mask")]);
}

#[test]
fn an_error_is_underlined_and_nothing_is_dropped() {
    assert_refuses(
        &SMALL.tree().with(&[(&format!("{CPU}/online"), "0-14")]).snapshot(),
        &[
            ("[]", "expected a list"),
            ("0,[],1", "expected a number"),
            ("0,[16]", "no CPU 16"),
            ("[13-15]", "CPU 15 is offline"),
            ("0-[99999999999]", "smaller"),
            ("[1-2-3]", "range"),
            ("0@[]", "expected a list"),
            ("S0:0@[S9]:0", "no such domain"),
            ("S0:1,[2-8]", "from 0 to 7"),
            ("S0:[x]", "expected a number"),
            ("S0:0:[1]", "nothing more"),
            ("[S0,S1]", "@ between"),
            ("[S]", "S:scatter"),
            ("[core]", "did you mean cores"),
            ("E:N:[16]", "only 15"),
            ("E:N:[0]", "above 0"),
            ("E:N:2:1[]", "stride"),
            ("E:N:2:1:[0]", "above 0"),
            ("[S0]:scatter", "no number"),
            ("[performance]", "two kinds"),
            ("near:[eth9]", "no such GPU or network card"),
        ],
    );
}
