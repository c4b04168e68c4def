//! Tests `eaves mpirun`, ranks under a launcher, and `eaves merge`, with the real Open MPI, MPICH and Slurm.
//! Checks that need several sockets are in `tests/guest/ranks.sh`.

mod as_a_rank;
mod dry_run;
mod hosts;
mod merge;
mod one_host;
mod report;
mod slurm;

use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_testkit::{Built, Ran, allowed_cpus, compile, in_repository, run};
use serde_json::Value;

const EAVES: &str = env!("CARGO_BIN_EXE_eaves");

/// The MPI libraries, named by the suffixes of Debian's programs.
const MPIS: [&str; 2] = ["openmpi", "mpich"];

macro_rules! need_mpi {
    () => {
        eaves_testkit::need_tool!("mpicc.openmpi");
        eaves_testkit::need_tool!("mpirun.openmpi");
        eaves_testkit::need_tool!("mpicc.mpich");
        eaves_testkit::need_tool!("mpirun.mpich");
        eaves_testkit::need_hardware!(crate::two_cores().is_some(), "two cores");
    };
}
use need_mpi;

macro_rules! need_namespaces {
    () => {
        crate::need_mpi!();
        eaves_testkit::need_tool!("ip");
        eaves_testkit::need_software!(nix::unistd::geteuid().is_root(), "root, to make hosts");
    };
}
use need_namespaces;

/// The first CPUs of two cores, as the kernel tells them apart. Every job is confined to these.
fn two_cores() -> Option<[u32; 2]> {
    let of = |cpu: u32, file| {
        std::fs::read(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")).ok()
    };
    let allowed = allowed_cpus();
    let is_other =
        |&&cpu: &&u32| of(cpu, "thread_siblings_list") != of(allowed[0], "thread_siblings_list");
    Some([allowed[0], *allowed.iter().find(is_other)?])
}

/// A directory to run shell commands in, where `eaves` is this build.
struct Workdir {
    dir: tempfile::TempDir,
    programs: Vec<Built>,
}

impl Workdir {
    fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), programs: Vec::new() }
    }

    /// A directory with `./openmpi` and `./mpich`, both built from `hybrid.c`.
    fn with_programs() -> Self {
        let mut dir = Self::new();
        let sdk = dir.run("eaves sdk --cflags --libs").succeeded().stdout;
        let flags: Vec<_> = ["-O1", "-fopenmp"].into_iter().chain(sdk.split_whitespace()).collect();
        for mpi in MPIS {
            let built = compile(&format!("mpicc.{mpi}"), "mpi/hybrid.c", &flags);
            std::os::unix::fs::symlink(&built.path, dir.path(mpi)).unwrap();
            dir.programs.push(built);
        }
        dir
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn shell(&self, wrapper: &[&str], script: &str) -> Ran {
        let cpus = two_cores().map_or(allowed_cpus()[0].to_string(), |[a, b]| format!("{a},{b}"));
        let directories = [
            Path::new(EAVES).parent().unwrap().display().to_string(),
            std::env::var("PATH").unwrap(),
        ];
        let mut command = Command::new("taskset");
        command
            .args(["-c", &cpus, "timeout", "-s", "KILL", "900"])
            .args(wrapper)
            .args(["bash", "-c", script]);
        command
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", directories.join(":") + ":/usr/sbin:/sbin");
        command
            .envs(std::env::vars_os().filter(|(name, _)| name == "HOME" || name == "EAVES_CACHE"));
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("XDG_CONFIG_HOME", "/nonexistent"),
        ]);
        // Spares Open MPI a search for fabrics, which takes seconds under instrumentation.
        command.envs([
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,tcp"),
            ("OMPI_MCA_btl_tcp_if_include", "lo"),
        ]);
        run(command.env("RSH", in_repository("tests/cluster/rsh")))
    }

    fn run(&self, script: &str) -> Ran {
        self.shell(&[], script)
    }

    /// Runs on `n1`, in a cluster of the hosts `n1` and `n2`. Each directory can do that only once.
    fn run_on_cluster(&self, options: &[&str], script: &str) -> Ran {
        let cluster = in_repository("tests/cluster/run");
        let wrapper =
            [&[cluster.to_str().unwrap()], options, &[self.dir.path().to_str().unwrap()]].concat();
        self.shell(&wrapper, &format!("export OMPI_MCA_btl_tcp_if_include=eth0\n{script}"))
    }
}

/// What the threads of `hybrid.c` reported, sorted, with `A` and `B` for the two cores. The host
/// is left out unless it is one of the cluster's.
fn masks(output: &str) -> String {
    let [a, b] = two_cores().unwrap();
    let own_host = format!("@{}", nix::unistd::gethostname().unwrap().display());
    let report = |line: &str| {
        let (who, mask) = line.strip_prefix("rank")?.split_once(' ')?;
        let letter = |cpu: &str| {
            [(a, "A"), (b, "B")]
                .iter()
                .find(|(own, _)| own.to_string() == cpu)
                .map_or("?", |(_, name)| name)
        };
        Some(format!(
            "{}={}",
            who.replace(&own_host, ""),
            mask.split(',').map(letter).collect::<String>()
        ))
    };
    let mut reports: Vec<String> = output.lines().filter_map(report).collect();
    reports.sort();
    reports.join(" ")
}

/// The region `work`, which `hybrid.c` marks.
#[track_caller]
fn work(job: &Value) -> &Value {
    job["regions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|region| region["name"] == "work")
        .unwrap_or_else(|| panic!("{job:#}"))
}

/// One field of each entry.
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|entry| entry.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[track_caller]
fn assert_says(ran: &Ran, status: i32, words: &str) {
    assert!(
        ran.status == status && ran.stderr.contains(words),
        "expected {status} and {words:?}: {ran:#?}"
    );
}
