//! Generates the files that Linux would show for a machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub const CPU: &str = "sys/devices/system/cpu";
pub const NODE: &str = "sys/devices/system/node";

/// Cores are numbered socket after socket. Thread `t` of core `c` is CPU `t * cores + c`, as on x86.
#[derive(Clone, Copy)]
pub struct Shape {
    pub cores: u64,
    pub threads: u64,
    pub cores_per_socket: u64,
    pub cores_per_node: u64,
    pub cores_per_l3: u64,
}

/// Two sockets of two nodes of two cores of two threads: socket 0 has CPUs 0-3 and 8-11.
pub const SMALL: Shape =
    Shape { cores: 8, threads: 2, cores_per_socket: 4, cores_per_node: 2, cores_per_l3: 4 };

#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, String>);

/// A tree on disk, which is deleted when this is dropped.
pub struct Written {
    path: PathBuf,
    _dir: tempfile::TempDir,
}

impl std::ops::Deref for Written {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Shape {
    /// The CPUs of the group of `size` cores that `core` is in.
    pub fn around(self, core: u64, size: u64) -> BTreeSet<u64> {
        let first = core / size * size;
        let of_thread = |thread| (first..first + size).map(move |c| thread * self.cores + c);
        (0..self.threads).flat_map(of_thread).collect()
    }

    fn list(self, core: u64, size: u64) -> String {
        let first = |thread| thread * self.cores + core / size * size;
        let ranges = (0..self.threads).map(|t| format!("{}-{}", first(t), first(t) + size - 1));
        ranges.collect::<Vec<_>>().join(",")
    }

    pub fn tree(self) -> Tree {
        let mut tree = Tree::default();
        let cpus = self.cores * self.threads;
        tree.set(
            "proc/cpuinfo",
            "processor\t: 0\nmodel name\t: Test <&> CPU\nflags\t: sse2 avx sme\n",
        );
        for list in ["online", "present"] {
            tree.set(format!("{CPU}/{list}"), format!("0-{}", cpus - 1));
        }
        (0..cpus).for_each(|cpu| self.add_cpu(cpu, &mut tree));
        let nodes = self.cores / self.cores_per_node;
        for node in 0..nodes {
            let dir = format!("{NODE}/node{node}");
            let cpus = self.around(node * self.cores_per_node, self.cores_per_node);
            tree.set(
                format!("{dir}/cpulist"),
                self.list(node * self.cores_per_node, self.cores_per_node),
            );
            tree.set(format!("{dir}/cpumap"), mask(&cpus));
            tree.set(format!("{dir}/meminfo"), format!("\nNode {node} MemTotal:  1048576 kB"));
            let row: Vec<_> =
                (0..nodes).map(|other| if other == node { "10" } else { "21" }).collect();
            tree.set(format!("{dir}/distance"), row.join(" "));
        }
        tree
    }

    fn add_cpu(self, cpu: u64, tree: &mut Tree) {
        let (core, dir) = (cpu % self.cores, format!("{CPU}/cpu{cpu}"));
        let mut set = |name: &str, text: &str| tree.set(format!("{dir}/{name}"), text);
        set("topology/physical_package_id", &(core / self.cores_per_socket).to_string());
        set("topology/core_siblings_list", &self.list(core, self.cores_per_socket));
        set("topology/thread_siblings_list", &self.list(core, 1));
        let caches = [("1", "Data", "48K", 1), ("3", "Unified", "32768K", self.cores_per_l3)];
        for (index, (level, kind, size, cores)) in caches.into_iter().enumerate() {
            let mut set = |name, text: &str| set(&format!("cache/index{index}/{name}"), text);
            set("level", level);
            set("type", kind);
            set("size", size);
            set("coherency_line_size", "64");
            set("ways_of_associativity", "12");
            set("shared_cpu_list", &self.list(core, cores));
        }
    }
}

fn mask(cpus: &BTreeSet<u64>) -> String {
    let mut words = vec![0u32; cpus.last().map_or(0, |&cpu| cpu as usize / 32) + 1];
    cpus.iter().for_each(|&cpu| words[cpu as usize / 32] |= 1 << (cpu % 32));
    words.iter().rev().map(|word| format!("{word:08x}")).collect::<Vec<_>>().join(",")
}

impl Tree {
    pub fn set(&mut self, path: impl Into<String>, text: impl AsRef<str>) {
        self.0.insert(path.into(), format!("{}\n", text.as_ref()));
    }

    pub fn with(mut self, files: &[(&str, &str)]) -> Self {
        files.iter().for_each(|(path, text)| self.set(*path, text));
        self
    }

    pub fn with_mask(self, cpus: &str) -> Self {
        self.with(&[("proc/self/status", &format!("Name:\teaves\nCpus_allowed_list:\t{cpus}"))])
    }

    /// Adds a cpuset as a batch system sets it up: the job's group has the cpuset, and the process is below it.
    pub fn with_cpuset(self, cpus: &str) -> Self {
        self.with(&[
            ("proc/mounts", "/dev/sda /secret ext4 rw 0 0\nnone /sys/fs/cgroup cgroup2 rw 0 0"),
            ("proc/self/cgroup", "0::/job/step"),
            ("sys/fs/cgroup/job/cpuset.cpus.effective", cpus),
        ])
    }

    pub fn directory(&self) -> Written {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in &self.0 {
            let path = dir.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Written { path: dir.path().to_owned(), _dir: dir }
    }

    /// Saves the tree as one file in version 1 of the snapshot format, which is far quicker to write.
    pub fn snapshot(&self) -> Written {
        let mut directories: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for mut path in self.0.keys().map(String::as_str) {
            while let Some((parent, name)) = path.rsplit_once('/')
                && directories.entry(parent).or_default().insert(name)
            {
                path = parent;
            }
        }
        let json =
            serde_json::json!({"eaves_snapshot": 1, "directories": directories, "files": self.0});
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("machine.json");
        std::fs::write(&path, json.to_string()).unwrap();
        Written { path, _dir: dir }
    }
}

/// Cores 0 and 1 have two threads (CPUs 0-3) and a 48 KiB L1; CPUs 4-7 are small cores with 32 KiB.
pub fn hybrid() -> Tree {
    let shape =
        Shape { cores: 8, threads: 1, cores_per_socket: 8, cores_per_node: 8, cores_per_l3: 8 };
    let mut tree = shape.tree();
    for cpu in 0..8 {
        let mut set = |name, text: &str| tree.set(format!("{CPU}/cpu{cpu}/{name}"), text);
        if cpu < 4 {
            let siblings = if cpu < 2 { "0-1" } else { "2-3" };
            set("topology/thread_siblings_list", siblings);
            set("cache/index0/shared_cpu_list", siblings);
        } else {
            set("cache/index0/size", "32K");
        }
        // One core is favoured, and that makes no third kind.
        set("cpufreq/cpuinfo_max_freq", ["5000000", "5200000", "3900000", "3900000"][cpu / 2]);
    }
    tree
}

/// [`SMALL`] with a GPU near socket 1, a network card near node 1, and a console's display.
pub fn with_devices() -> Tree {
    SMALL.tree().with(&[
        ("sys/bus/pci/devices/0000:01:00.0/class", "0x030000"),
        ("sys/bus/pci/devices/0000:01:00.0/vendor", "0x1a03"),
        ("sys/bus/pci/devices/0000:3b:00.0/class", "0x020000"),
        ("sys/bus/pci/devices/0000:3b:00.0/local_cpulist", "2-3,10-11"),
        ("sys/bus/pci/devices/0000:3b:00.0/net/eth0/mtu", "1500"),
        ("sys/bus/pci/devices/0000:af:00.0/class", "0x030200"),
        ("sys/bus/pci/devices/0000:af:00.0/local_cpulist", "4-7,12-15"),
    ])
}
