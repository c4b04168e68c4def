//! Compares eaves with hwloc, on this machine and on the snapshots from hwloc's own tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use eaves_testkit::{in_repository, need_software, need_tool, run};
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::Value;

use crate::{Cpus, allowed, eaves, groups, items, numbers, topo};

const LSTOPO: &str = "lstopo-no-graphics";

/// Reads a mask such as `0x00000001,,0x0000000f`.
fn cpus_in(mask: &str) -> Cpus {
    let words = mask
        .rsplit(',')
        .map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(0));
    let bits = |(word, first): (u64, u64)| {
        (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
    };
    words.zip((0..).step_by(32)).flat_map(bits).collect()
}

fn cpus_of(object: Node) -> Cpus {
    cpus_in(object.attribute("cpuset").unwrap())
}

/// Reads a numeric attribute. hwloc writes 0 for an unknown value.
fn figure(object: Node, name: &str) -> Option<u64> {
    object.attribute(name)?.parse().ok().filter(|&figure| figure > 0)
}

fn lstopo(root: Option<&Path>) -> String {
    let mut command = Command::new(LSTOPO);
    command.args(["--disallowed", "--no-io", "--of", "xml"]);
    command.env("HWLOC_COMPONENTS", "linux,stop").env("HWLOC_KEEP_NVIDIA_GPU_NUMA_NODES", "1");
    run(command.envs(root.map(|root| ("HWLOC_FSROOT", root)))).succeeded().stdout
}

fn assert_agrees(map: &Value, xml: &str, name: &str) {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(xml, options).unwrap();
    let objects = |kind: &'static str| {
        document
            .descendants()
            .filter(move |node| node.attribute("type") == Some(kind) && node.has_tag_name("object"))
    };
    let sets =
        |kind| objects(kind).map(cpus_of).filter(|cpus| !cpus.is_empty()).collect::<BTreeSet<_>>();
    assert_eq!(groups(map, "id"), sets("PU"), "{name}: CPUs");
    assert_eq!(groups(map, "core"), sets("Core"), "{name}: cores");
    assert_eq!(groups(map, "socket"), sets("Package"), "{name}: sockets");
    let dies = if sets("Die").is_empty() { "Package" } else { "Die" };
    assert_eq!(groups(map, "die"), sets(dies), "{name}: dies");
    let cpuset = Some(&map["cpuset"]).filter(|cpuset| !cpuset.is_null()).unwrap_or(&map["online"]);
    let machine = objects("Machine").next().unwrap();
    assert_eq!(
        numbers(cpuset),
        cpus_in(machine.attribute("allowed_cpuset").unwrap()),
        "{name}: cpuset"
    );
    assert!(allowed(map).is_subset(&numbers(cpuset)), "{name}: allowed");
    assert_same_caches(map, &document, name);

    let nodes = items(&map["nodes"]);
    assert_eq!(nodes.len(), objects("NUMANode").count(), "{name}: nodes");
    for theirs in objects("NUMANode") {
        let id: u64 = theirs.attribute("os_index").unwrap().parse().unwrap();
        let ours = nodes.iter().find(|node| node["id"] == id).unwrap();
        assert_eq!(
            ours["memory_bytes"].as_u64().filter(|&n| n > 0),
            figure(theirs, "local_memory"),
            "{name}: node {id}"
        );
        // hwloc gives a node without CPUs those that are near it.
        let cpus = numbers(&ours["cpus"]);
        assert!(cpus.is_empty() || cpus == cpus_of(theirs), "{name}: CPUs of node {id}");
    }
    assert_same_distances(nodes, &document, name);
}

fn assert_same_caches(map: &Value, document: &Document, name: &str) {
    let mut theirs = BTreeMap::new();
    for cache in document.descendants() {
        let Some(kind) = cache.attribute("cache_type") else { continue };
        let kind = ["unified", "data", "instruction"][kind.parse::<usize>().unwrap()];
        theirs.insert((figure(cache, "depth").unwrap(), kind, cpus_of(cache)), cache);
    }
    assert_eq!(items(&map["caches"]).len(), theirs.len(), "{name}: caches");
    for ours in items(&map["caches"]) {
        let key = (
            ours["level"].as_u64().unwrap(),
            ours["kind"].as_str().unwrap(),
            numbers(&ours["cpus"]),
        );
        let theirs = *theirs.get(&key).unwrap_or_else(|| panic!("{name}: hwloc has no {ours}"));
        let [bytes, line, ways] = ["bytes", "line_bytes", "ways"].map(|name| ours[name].as_u64());
        assert_eq!(
            [bytes, line],
            ["cache_size", "cache_linesize"].map(|name| figure(theirs, name)),
            "{name}: {ours}"
        );
        // hwloc derives the associativity from the size. If the kernel's values do not multiply to
        // the size, eaves keeps the kernel's associativity.
        let is_consistent = bytes.zip(ways).is_none_or(|(bytes, ways)| bytes % ways == 0);
        if is_consistent {
            assert_eq!(ways, figure(theirs, "cache_associativity"), "{name}: {ours}");
        }
    }
    let last = theirs.keys().map(|(level, ..)| level).max();
    let outermost = theirs.keys().filter(|(level, ..)| Some(level) == last);
    assert_eq!(
        groups(map, "llc"),
        outermost.map(|(.., cpus)| cpus.clone()).collect(),
        "{name}: last level"
    );
}

fn assert_same_distances(nodes: &[Value], document: &Document, name: &str) {
    let matrix = document.descendants().find(|node| node.attribute("name") == Some("NUMALatency"));
    let Some(matrix) = matrix else { return assert_eq!(nodes.len(), 1, "{name}: distances") };
    let values = |tag| -> Vec<u64> {
        let texts = matrix
            .children()
            .filter(|child| child.has_tag_name(tag))
            .map(|child| child.text().unwrap());
        texts.flat_map(str::split_whitespace).map(|word| word.parse().unwrap()).collect()
    };
    let (ids, distances) = (values("indexes"), values("u64values"));
    let place = |id: u64| nodes.iter().position(|node| node["id"] == id).unwrap();
    for (index, distance) in distances.iter().enumerate() {
        let (from, to) = (ids[index / ids.len()], ids[index % ids.len()]);
        assert_eq!(
            nodes[place(from)]["distances"][place(to)],
            *distance,
            "{name}: from {from} to {to}"
        );
    }
}

/// hwloc may distinguish more than two kinds, but its slowest and fastest must match those of
/// eaves.
fn assert_same_kinds(map: &Value, root: &Path, name: &str) {
    let mut command = Command::new(LSTOPO);
    command.args(["--disallowed", "--cpukinds"]).env("HWLOC_COMPONENTS", "linux,stop");
    let listing = run(command.env("HWLOC_FSROOT", root)).stdout;
    let kinds: Vec<Cpus> =
        listing.lines().filter_map(|line| Some(cpus_in(line.split_once("cpuset ")?.1))).collect();
    let of_kind = |kind: &str| -> Cpus {
        let cpus = items(&map["cpus"]).iter().filter(|cpu| cpu["kind"] == kind);
        cpus.map(|cpu| cpu["id"].as_u64().unwrap()).collect()
    };
    match &kinds[..] {
        [slowest, .., fastest] => {
            assert!(slowest.is_subset(&of_kind("efficiency")), "{name}: efficiency");
            assert!(fastest.is_subset(&of_kind("performance")), "{name}: performance");
        }
        _ => assert_eq!(groups(map, "kind").len(), 0, "{name}: kinds"),
    }
}

#[test]
fn this_machine() {
    need_tool!(LSTOPO);
    assert_agrees(&topo(Path::new("/")), &lstopo(None), "this machine");
}

#[test]
fn every_shared_snapshot() {
    let shared = in_repository("../shared/data/topologies");
    need_software!(shared.is_dir(), "hwloc's snapshots in ../shared/data/topologies");
    need_tool!(LSTOPO);
    need_tool!("bzip2");
    let mut archives: Vec<_> =
        shared.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    archives.retain(|path| path.to_string_lossy().ends_with(".tar.bz2"));
    assert!(!archives.is_empty());
    for archive in archives {
        let dir = tempfile::tempdir().unwrap();
        run(Command::new("tar").arg("-xjf").arg(&archive).current_dir(&dir)).succeeded();
        let root = dir.path().read_dir().unwrap().next().unwrap().unwrap().path();
        let (name, map) = (archive.to_string_lossy(), topo(&root));
        assert_agrees(&map, &lstopo(Some(&root)), &name);
        assert_same_kinds(&map, &root, &name);
        let saved = dir.path().join("saved");
        eaves(&["topo", "--save", saved.to_str().unwrap()], &root).succeeded();
        assert_eq!(topo(&saved), map, "{name}: snapshot");
    }
}
