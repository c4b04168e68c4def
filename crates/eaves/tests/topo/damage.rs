//! A damaged snapshot gives the facts that can still be known, and names those that cannot.

use eaves_testkit::machine_tree::{CPU, NODE, SMALL, Shape, Tree};
use serde_json::{Value, json};

use crate::{eaves, groups, items, topo};

const TINY: Shape =
    Shape { cores: 4, threads: 2, cores_per_socket: 2, cores_per_node: 2, cores_per_l3: 2 };
const DAMAGES: [Option<&str>; 4] = [None, Some(""), Some("zz\u{1b}[2J\n"), Some("0-4000000000\n")];

fn damaged(tree: &Tree, is_hit: impl Fn(&str) -> bool, damage: Option<&str>) -> Tree {
    let files = tree.0.iter().filter_map(|(path, text)| {
        Some((path.clone(), if is_hit(path) { damage?.to_owned() } else { text.clone() }))
    });
    Tree(files.collect())
}

/// Whether `found` is `truth` with some values replaced by null.
fn is_part_of(found: &Value, truth: &Value) -> bool {
    let agrees = |(key, value): (&String, &Value)| value.is_null() || *value == truth[key];
    found.as_object().unwrap().iter().all(agrees)
}

#[track_caller]
fn assert_honest(tree: &Tree, truth: &Value, case: &str) {
    let root = tree.snapshot();
    let map = topo(&root);
    for field in ["socket", "core", "numa", "llc"] {
        let is_within_truth =
            |group: &_| groups(truth, field).iter().any(|whole| whole.is_superset(group));
        assert!(groups(&map, field).iter().all(is_within_truth), "{case}: wrong {field}");
        assert!(groups(&map, field).len() <= groups(truth, field).len(), "{case}: split {field}");
    }
    for list in ["caches", "nodes"] {
        for found in items(&map[list]) {
            assert!(
                items(&truth[list]).iter().any(|real| is_part_of(found, real)),
                "{case}: {found}"
            );
        }
    }
    let is_whole =
        ["cpus", "caches", "nodes", "processor"].iter().all(|key| map[key] == truth[key]);
    assert!(is_whole || map["unknown"] != json!([]), "{case}: nothing is named as unknown");

    let picture = root.with_extension("svg");
    let text = eaves(&["topo", "--svg", picture.to_str().unwrap()], &root).succeeded().stdout;
    assert_eq!(text.matches("unknown: ").count(), items(&map["unknown"]).len(), "{case}");
    assert!(!text.contains('\u{1b}') && !text.contains(" 0 B"), "{case}:\n{text}");
}

#[test]
fn any_one_file_may_be_damaged() {
    let tree = TINY.tree();
    let truth = topo(&tree.snapshot());
    let is_asked_first = |path: &&String| !path.contains("cpu/cpu") || path.contains("cpu/cpu0/");
    for path in tree.0.keys().filter(is_asked_first) {
        for damage in DAMAGES {
            assert_honest(
                &damaged(&tree, |other| other == path, damage),
                &truth,
                &format!("{path} {damage:?}"),
            );
        }
    }
}

#[test]
fn every_file_of_one_name_may_be_damaged() {
    let tree = TINY.tree();
    let truth = topo(&tree.snapshot());
    let mut names: Vec<&str> =
        tree.0.keys().map(|path| &path[path.rfind('/').unwrap()..]).collect();
    names.extend(["/topology/", "/cache/", "/node/", "/index1/level", "proc/"]);
    names.sort_unstable();
    names.dedup();
    for name in names {
        for damage in DAMAGES {
            assert_honest(
                &damaged(&tree, |path| path.contains(name), damage),
                &truth,
                &format!("{name} {damage:?}"),
            );
        }
    }
}

#[test]
fn siblings_make_up_for_a_cpu_whose_files_are_garbled() {
    let tree = SMALL.tree();
    let truth = topo(&tree.snapshot());
    assert_eq!(topo(&damaged(&tree, |path| path.contains("/cpu0/"), Some("?")).snapshot()), truth);
    assert_eq!(
        topo(&damaged(&tree, |path| path.ends_with("cpu0/cache/index1/size"), None).snapshot()),
        truth
    );
}

#[test]
fn an_unknown_figure_is_named_with_its_file() {
    let meminfo = format!("{NODE}/node1/meminfo");
    let map = topo(&SMALL.tree().with(&[(&meminfo, "Node 1 MemTotal: lots kB")]).directory());
    assert_eq!(map["nodes"][1]["memory_bytes"], Value::Null);
    let gap =
        json!({"what": "the memory of a node", "path": meminfo, "cause": "is garbled", "count": 1});
    assert_eq!(map["unknown"], json!([gap]));
}

#[test]
fn an_expression_that_needs_what_is_unknown_is_refused() {
    let tree = SMALL.tree();
    let no_cores = damaged(&tree, |path| path.contains("thread_siblings"), None).snapshot();
    assert!(eaves(&["cpus", "cores"], &no_cores).stderr.contains("the core of CPU 0 is unknown"));
    assert_eq!(eaves(&["cpus", "3,1"], &no_cores).stdout, "3,1\n");
    // Node 1 must not take the name M0.
    let no_node = damaged(&tree, |path| path.contains("node0/cpu"), Some("")).snapshot();
    assert_eq!(eaves(&["cpus", "M0"], &no_node).status, 2);
}

#[test]
fn files_that_an_editor_has_saved_read_the_same() {
    let tree = SMALL.tree().with_cpuset("0-7").with_mask("2-3");
    let resaved = tree
        .0
        .iter()
        .map(|(path, text)| (path.clone(), format!("\u{feff}{}", text.replace('\n', " \r\n"))));
    let truth = topo(&tree.snapshot());
    assert_eq!(topo(&Tree(resaved.collect()).directory()), truth);
    let snapshot = tree.snapshot();
    std::fs::write(
        &*snapshot,
        format!("\u{feff}{}\r\n", std::fs::read_to_string(&*snapshot).unwrap()),
    )
    .unwrap();
    assert_eq!(topo(&snapshot), truth);
}

#[test]
fn a_root_that_is_no_machine_is_refused_with_the_reason() {
    let deep = "[".repeat(100_000);
    let files = Tree::default().with(&[
        ("newer", r#"{"eaves_snapshot": 2}"#),
        ("cut", r#"{"eaves_snapshot": 1, "files": {"#),
        ("deep", &deep),
        ("plain/file", ""),
        (&format!("bare/{CPU}/kernel_max"), "8191"),
    ]);
    let dir = files.directory();
    std::fs::File::create(dir.join("huge")).unwrap().set_len(1 << 30).unwrap();
    let cases = [
        ("newer", "version 2"),
        ("cut", "line 2"),
        ("deep", "not a snapshot"),
        ("huge", "larger than 256 MiB"),
        ("plain", "neither sys/ nor proc/"),
        ("bare", "no online CPU"),
        ("absent", "No such file"),
    ];
    for (name, reason) in cases {
        let ran = eaves(&["topo"], &dir.join(name));
        assert!(ran.status == 1 && ran.stderr.contains(reason), "{name}: {ran:?}");
    }
}
