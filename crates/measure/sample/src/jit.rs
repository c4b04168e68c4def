//! Asks JIT compilers to name their code, and reads the files in which they do.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use eaves_binary::generated::{GeneratedFunction, parse_jitdump, parse_perf_map};
use eaves_launch::{Program, Scratch};

/// The options of the JVM, of which releases before 17 lack one, and those of Node.js.
const OPTIONS: [(&str, &str); 2] = [
    (
        "JAVA_TOOL_OPTIONS",
        "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
    ),
    ("NODE_OPTIONS", "--perf-basic-prof-only-functions"),
];
/// A user who writes one of these wants to keep the map.
const OWN_OPTIONS: [&str; 2] = ["PerfMap", "perf-basic-prof"];
/// The files of the runtimes that those options reach.
const RUNTIMES: [&str; 3] = ["libjvm.", "node", "libnode."];

/// The switches that eaves has set for a run. Dropping this removes the jitdump files that they cause.
pub struct JitSwitches {
    _directory: Option<Scratch>,
    owns_maps: bool,
}

/// The processes in which a JIT compiler may have run.
#[derive(Debug, Default)]
pub struct JitProcesses {
    /// Those that were seen in generated code.
    pub(crate) sampled: BTreeSet<u32>,
    /// Those of the JVM and of Node.js.
    pub runtimes: BTreeSet<u32>,
}

impl JitSwitches {
    pub fn set(program: &mut Program, command: &[String]) -> Self {
        let mut words = command.join(" ");
        for (name, ours) in OPTIONS {
            // The user's options come last, so that they win.
            let mut value = std::ffi::OsString::from(ours);
            if let Some(own) = program.env(name) {
                words += &own.to_string_lossy();
                value.extend([" ".as_ref(), own]);
            }
            program.set_env(name, value);
        }
        // Julia writes its jitdump below the home directory by default.
        let directory = program
            .env("ENABLE_JITPROFILING")
            .is_none()
            .then(eaves_launch::scratch)
            .and_then(Result::ok);
        if let Some(directory) = &directory {
            program.set_env("ENABLE_JITPROFILING", "1");
            if program.env("JITDUMPDIR").is_none() {
                program.set_env("JITDUMPDIR", directory.path());
            }
        }
        Self { _directory: directory, owns_maps: !OWN_OPTIONS.iter().any(|it| words.contains(it)) }
    }

    /// Removes the perf maps that were written only because of the switches.
    pub fn remove_maps(&self, pids: impl Iterator<Item = u32>) {
        for pid in pids.filter(|_| self.owns_maps) {
            let _ = fs::remove_file(perf_map(pid));
        }
    }
}

fn perf_map(pid: u32) -> PathBuf {
    format!("/tmp/perf-{pid}.map").into()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn is_runtime(path: &Path) -> bool {
    RUNTIMES.iter().any(|start| name_of(path).starts_with(start))
}

/// Reads the names that some processes have written since they started. `files` are those that they mapped.
pub(crate) fn read_names(
    pids: &BTreeSet<u32>,
    started: std::time::SystemTime,
    files: &[PathBuf],
) -> Vec<GeneratedFunction> {
    let user = nix::unistd::geteuid();
    // Anyone can write to `/tmp`, and a map may be left from an earlier process with the same id.
    let is_theirs = |it: fs::Metadata| {
        it.is_file()
            && (user.is_root() || it.uid() == user.as_raw())
            && it.modified().is_ok_and(|time| time >= started)
    };
    let maps = pids
        .iter()
        .map(|&pid| perf_map(pid))
        .filter(|path| path.symlink_metadata().is_ok_and(is_theirs));
    let maps = maps.filter_map(|path| fs::read(path).ok());
    let is_dump =
        |path: &&PathBuf| pids.iter().any(|pid| name_of(path) == format!("jit-{pid}.dump"));
    let dumps = files.iter().filter(is_dump).filter_map(|path| File::open(path).ok());
    maps.flat_map(|text| parse_perf_map(&String::from_utf8_lossy(&text)))
        .chain(dumps.flat_map(parse_jitdump))
        .collect()
}
