//! Tests what `eaves topo` reports for machines of a known shape.

use std::process::Command;

use eaves_testkit::machine_tree::{CPU, NODE, SMALL, Shape, hybrid, with_devices};
use eaves_testkit::{allowed_cpus, run};
use serde_json::{Value, json};

use crate::{allowed, eaves, groups, items, topo};

const SERVER: Shape =
    Shape { cores: 192, threads: 2, cores_per_socket: 96, cores_per_node: 24, cores_per_l3: 8 };

fn assert_shape(map: &Value, shape: Shape) {
    let levels = [
        ("socket", shape.cores_per_socket),
        ("die", shape.cores_per_socket),
        ("numa", shape.cores_per_node),
        ("llc", shape.cores_per_l3),
        ("core", 1),
    ];
    for (field, size) in levels {
        let firsts = (0..shape.cores).step_by(size as usize);
        assert_eq!(
            groups(map, field),
            firsts.map(|core| shape.around(core, size)).collect(),
            "{field}"
        );
    }
    assert_eq!(items(&map["caches"]).len() as u64, shape.cores + shape.cores / shape.cores_per_l3);
    assert_eq!(map["unknown"], json!([]));
}

#[test]
fn a_directory_gives_every_json_field() {
    let map = topo(&SMALL.tree().directory());
    assert_shape(&map, SMALL);
    assert_eq!(map["schema"], 1);
    let cpu = json!({"id": 13, "socket": 1, "die": 1, "cluster": null, "core": 5, "numa": 2,
                     "llc": 1, "kind": null, "allowed": true});
    assert_eq!(map["cpus"][13], cpu);
    let node = json!({"id": 1, "cpus": [2, 3, 10, 11], "memory_bytes": 1 << 30, "distances": [21, 10, 21, 21]});
    assert_eq!(map["nodes"][1], node);
    let cache = json!({"level": 1, "kind": "data", "bytes": 48 << 10, "line_bytes": 64, "ways": 12, "cpus": [0, 8]});
    assert_eq!(map["caches"][0], cache);
    assert_eq!(map["nodes_per_socket"], 2);
    assert_eq!(map["processor"]["vector_isa"], json!(["SSE2", "AVX"]));
    assert_eq!(map["processor"]["is_virtual"], false);
}

#[test]
fn a_machine_of_4096_cpus_is_read_completely() {
    let shape = Shape {
        cores: 2048,
        threads: 2,
        cores_per_socket: 64,
        cores_per_node: 32,
        cores_per_l3: 16,
    };
    let root = shape.tree().snapshot();
    assert_shape(&topo(&root), shape);
    let last = eaves(&["cpus", "S31:127@4095@M:scatter:2"], &root).succeeded();
    assert_eq!(last.stdout, "4095,4095,0,32\n");
}

#[test]
fn a_server_of_384_threads_fits_one_screen_and_all_shows_the_rest() {
    let root = SERVER.tree().with_cpuset("0-95").snapshot();
    let text = eaves(&["topo"], &root).succeeded().stdout;
    assert!(text.lines().count() <= 36 && text.lines().all(|line| line.len() <= 100), "{text}");
    for fact in
        ["2 sockets, 8 NUMA nodes, 192 cores, 384 CPUs, 8 GiB", "4 nodes in a socket", "96 of 384"]
    {
        assert!(text.contains(fact), "{fact} is not in\n{text}");
    }
    let full = eaves(&["topo", "--all"], &root).succeeded().stdout;
    assert!(full.contains("C13 (104-111,296-303)") && !full.contains("..."), "{full}");
}

#[test]
fn nothing_about_a_hybrid_processor_is_inferred_from_cpu_0() {
    let by_pmu = SMALL.tree().with(&[("sys/devices/cpu_core/cpus", "0-1,8-9")]);
    assert!(groups(&topo(&by_pmu.snapshot()), "kind").contains(&[0, 1, 8, 9].into()));

    let map = topo(&hybrid().snapshot());
    let kinds: Vec<_> = items(&map["cpus"]).iter().map(|cpu| cpu["kind"].clone()).collect();
    assert_eq!(kinds, [["performance"; 4], ["efficiency"; 4]].concat());
    let threads: Vec<_> = groups(&map, "core").iter().map(|core| core.len()).collect();
    assert_eq!(threads, [2, 2, 1, 1, 1, 1]);
    let kibibytes: Vec<_> =
        items(&map["caches"]).iter().map(|c| c["bytes"].as_u64().unwrap() >> 10).collect();
    assert_eq!(kibibytes, [48, 48, 32, 32, 32, 32, 32768]);
}

#[test]
fn dies_offline_cpus_and_nodes_without_cpus_are_shown() {
    let mut tree = SMALL.tree().with(&[(&format!("{CPU}/online"), "0-14")]);
    for cpu in 0..16 {
        let first = cpu % 8 / 2 * 2;
        let cpus = format!("{first}-{},{}-{}", first + 1, first + 8, first + 9);
        tree.set(format!("{CPU}/cpu{cpu}/topology/die_id"), (first / 2 % 2).to_string());
        tree.set(format!("{CPU}/cpu{cpu}/topology/die_cpus_list"), cpus);
    }
    tree.set(format!("{NODE}/node250/cpumap"), "00000000");
    tree.set(format!("{NODE}/node250/meminfo"), "Node 250 MemTotal: 2048 kB");
    let root = tree.snapshot();
    let map = topo(&root);
    assert_eq!(map["offline"], json!([15]));
    assert_eq!(groups(&map, "die").last(), Some(&[6, 7, 14].into()));
    assert_eq!(
        (&map["nodes"][4]["cpus"], &map["nodes"][4]["memory_bytes"]),
        (&json!([]), &json!(2 << 20))
    );
    let text = eaves(&["topo"], &root).succeeded().stdout;
    assert!(text.contains("2 sockets, 4 dies, 5 NUMA nodes, 8 cores, 15 CPUs"), "{text}");
}

#[test]
fn allowed_follows_a_narrow_mask_inside_a_wide_cpuset() {
    let map = topo(&SMALL.tree().with_cpuset("0-7").with_mask("2-3").snapshot());
    assert_eq!(allowed(&map), [2, 3].into());
    assert_eq!(map["cpuset"], json!([0, 1, 2, 3, 4, 5, 6, 7]));
}

#[test]
fn the_quota_is_the_tightest_of_all_ancestor_cgroups_in_v1_and_v2() {
    let version_2 = SMALL.tree().with_cpuset("0-7").with(&[
        ("sys/fs/cgroup/job/step/cpu.max", "max 100000"),
        ("sys/fs/cgroup/job/cpu.max", "150000 100000"),
        ("sys/fs/cgroup/cpu.max", "400000 100000"),
    ]);
    assert_eq!(topo(&version_2.snapshot())["cpu_quota"], 1.5);
    // In a container, the mount starts at the process's own group.
    let version_1 = SMALL.tree().with(&[
        (
            "proc/mounts",
            "cgroup /cg/cpuset cgroup rw,cpuset 0 0\ncgroup /cg/cpu cgroup rw,cpu,cpuacct 0 0",
        ),
        ("proc/self/cgroup", "3:cpuset:/docker/abc\n2:cpu,cpuacct:/docker/abc"),
        ("cg/cpuset/cpuset.effective_cpus", "4-5"),
        ("cg/cpu/cpu.cfs_quota_us", "25000"),
        ("cg/cpu/cpu.cfs_period_us", "50000"),
    ]);
    let map = topo(&version_1.snapshot());
    assert_eq!((map["cpu_quota"].as_f64(), allowed(&map)), (Some(0.5), [4, 5].into()));
    assert_eq!(topo(&SMALL.tree().snapshot())["cpu_quota"], Value::Null);
}

#[test]
fn a_hypervisor_is_named_only_where_there_is_one() {
    let firmware = SMALL.tree().with(&[("sys/class/dmi/id/sys_vendor", "VMware, Inc.")]);
    assert_eq!(topo(&firmware.snapshot())["processor"]["hypervisor"], Value::Null);
    let guest = firmware.with(&[("proc/cpuinfo", "flags: sse2 hypervisor")]);
    assert_eq!(topo(&guest.snapshot())["processor"]["hypervisor"], "VMware");
}

#[test]
fn a_saved_snapshot_gives_the_same_map_and_keeps_other_mounts_private() {
    let root = with_devices().with_cpuset("0-5").directory();
    let saved = root.join("saved");
    eaves(&["topo", "--save", saved.to_str().unwrap()], &root).succeeded();
    assert_eq!(topo(&saved), topo(&root));
    assert!(!std::fs::read_to_string(saved).unwrap().contains("secret"));
}

#[test]
fn this_machine_survives_a_snapshot() {
    let dir = tempfile::tempdir().unwrap();
    let saved = dir.path().join("here");
    let mut command = Command::new(env!("CARGO_BIN_EXE_eaves"));
    let live =
        run(command.args(["topo", "--json", "--save"]).arg(&saved)).succeeded().stdout_json();
    assert_eq!(allowed(&live), allowed_cpus().into_iter().map(u64::from).collect());
    assert_eq!(topo(&saved), live);
}

#[test]
fn csv_has_a_row_for_each_cpu() {
    let csv = eaves(&["topo", "--csv"], &SMALL.tree().with_mask("0").snapshot()).succeeded().stdout;
    let rows: Vec<&str> = csv.lines().collect();
    assert_eq!((rows.len(), rows[14]), (17, "13,1,1,,5,2,1,,false,1"));
}

#[test]
fn the_picture_puts_each_cpu_in_its_socket_and_keeps_text_as_text() {
    let root = SMALL.tree().with_mask("0-11").snapshot();
    let path = root.with_extension("svg");
    eaves(&["topo", "--svg", path.to_str().unwrap()], &root).succeeded();
    let text = std::fs::read_to_string(path).unwrap();
    let svg = roxmltree::Document::parse(&text).unwrap();
    assert!(svg.descendants().any(|node| node.text() == Some("Test <&> CPU")));

    let boxes = |class: &str| -> Vec<([u32; 4], String)> {
        let rects = svg.descendants().filter(|node| node.attribute("class") == Some(class));
        let described = rects.map(|rect| {
            let [x, y, width, height] = ["x", "y", "width", "height"]
                .map(|name| rect.attribute(name).unwrap().parse().unwrap());
            let label = rect.next_sibling_element().unwrap().text().unwrap();
            ([x, y, x + width, y + height], label.to_owned())
        });
        described.collect()
    };
    let (cpus, barred, sockets) = (boxes("cpu"), boxes("barred"), boxes("socket"));
    assert_eq!((cpus.len(), barred.len(), sockets.len()), (12, 4, 2));
    for (cpu, label) in cpus.iter().chain(&barred) {
        let socket = sockets[label.parse::<usize>().unwrap() % 8 / 4].0;
        let is_inside =
            socket[0] < cpu[0] && socket[1] < cpu[1] && cpu[2] < socket[2] && cpu[3] < socket[3];
        assert!(is_inside, "CPU {label}");
    }
}

#[test]
fn a_snapshot_keeps_a_cgroups_limits_and_not_its_name() {
    let tree = SMALL.tree().with_cpuset("0-7").with(&[
        ("proc/self/cgroup", "1:name=systemd:/alice\n0::/job/uid_4711"),
        ("sys/fs/cgroup/job/uid_4711/cpu.max", "150000 100000"),
    ]);
    let (root, saved) = (tree.directory(), tempfile::NamedTempFile::new().unwrap());
    eaves(&["topo", "--save", saved.path().to_str().unwrap()], &root).succeeded();
    let text = std::fs::read_to_string(&saved).unwrap();
    assert!(!["alice", "job", "4711"].iter().any(|name| text.contains(name)), "{text}");
    let map = topo(saved.path());
    assert_eq!(
        (&map["cpu_quota"], &map["cpuset"]),
        (&json!(1.5), &json!([0, 1, 2, 3, 4, 5, 6, 7]))
    );
}
