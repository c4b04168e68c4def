//! Fuzz targets for every parser and its consumers. None starts a program, connects or writes a file.
//!
//! `crates/eaves/tests/trust` runs the same targets on reproducible mutations of their seeds.

mod memory;
mod results;
mod sources;
mod typed;

use std::path::Path;

pub struct Target {
    pub name: &'static str,
    /// Returns `None` if the input was refused. A panic is a bug.
    pub run: fn(&[u8]) -> Option<()>,
    /// The seed files in the repository, as a directory and a file name suffix.
    files: &'static [(&'static str, &'static str)],
    texts: &'static [&'static str],
}

const STORED: &str = "tests/data/stored/1";
const MODEL: &str = "tests/programs/model";

#[rustfmt::skip]
pub const TARGETS: &[Target] = &[
    Target { name: "formula", run: typed::formula, files: &[], texts: &["max(a, -2e3 * {b/c=1/}) / (x.y:z + .5)", "(a + b) * 64 - 0"] },
    Target { name: "group", run: typed::group, files: &[("groups", ".toml"), (STORED, "group.toml")], texts: &[] },
    Target { name: "table", run: typed::table, files: &[("cpus", "lake.toml"), ("cpus", "zen4.toml"), ("tests/data/stored/1/cpus", "")], texts: &[] },
    Target { name: "kernel", run: typed::kernel, files: &[("kernels", ""), (STORED, ".kernel")], texts: &[] },
    Target { name: "machine", run: sources::machine, files: &[("machines", "ep.toml"), ("machines", "7452.toml"), ("tests/data", "1.toml")], texts: &[] },
    Target { name: "kerncraft", run: sources::machine, files: &[("tests/data", ".yml")], texts: &[] },
    Target { name: "c", run: sources::c, files: &[(MODEL, ".c"), ("examples", ".c")], texts: sources::C },
    Target { name: "fortran", run: sources::fortran, files: &[(MODEL, ".f90"), ("examples", ".f90")], texts: sources::FORTRAN },
    Target { name: "fixed-form", run: sources::fixed_form, files: &[], texts: sources::FIXED_FORM },
    Target { name: "assembly", run: sources::assembly, files: &[], texts: sources::ASSEMBLY },
    Target { name: "ptt", run: typed::ptt, files: &[("tests/programs/likwid", ".ptt")], texts: &[] },
    Target { name: "likwid-group", run: typed::likwid_group, files: &[], texts: typed::LIKWID_GROUPS },
    Target { name: "hosts", run: typed::hosts, files: &[], texts: &["a slots=4 max-slots=8 # x\nb:2\nc 3\nn[01-03,7]x[1-2],a\n"] },
    Target { name: "cpus", run: typed::cpus, files: &[], texts: &["0,1-0@S0:cores:0@L:N:0-1", "E:N:2:1:2@M:scatter:1", "L:0@C0:0-1"] },
    Target { name: "words", run: typed::words, files: &[], texts: typed::WORDS },
    Target { name: "snapshot", run: results::snapshot, files: &[(STORED, "snapshot.json")], texts: &[] },
    Target { name: "result", run: results::result, files: &[(STORED, "stat.json"), (STORED, "report.json"), (STORED, "job.json"), (STORED, "timeline.json")], texts: &[] },
    Target { name: "rank", run: results::rank, files: &[("tests/data/stored/1/ranks", "")], texts: &[] },
    Target { name: "messages", run: results::messages, files: &[], texts: results::MESSAGES },
    Target { name: "frames", run: results::frames, files: &[], texts: results::FRAMES },
    Target { name: "maps", run: results::maps, files: &[], texts: results::MAPS },
    Target { name: "mca", run: results::mca, files: &[], texts: results::MCA },
    Target { name: "shared_counts", run: memory::shared_counts, files: &[], texts: memory::SCRIBBLES },
    Target { name: "shared_profile", run: memory::shared_profile, files: &[], texts: memory::SCRIBBLES },
];

impl Target {
    pub fn seeds(&self, repository: &Path) -> Vec<Vec<u8>> {
        let mut seeds: Vec<Vec<u8>> = self.texts.iter().map(|&text| text.into()).collect();
        for (directory, ending) in self.files {
            let entries = repository.join(directory).read_dir().unwrap();
            let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
            paths.retain(|path| path.to_string_lossy().ends_with(ending));
            assert!(!paths.is_empty(), "{directory} has no *{ending}");
            paths.sort();
            let texts = paths.into_iter().map(|path| std::fs::read_to_string(path).unwrap());
            seeds.extend(texts.map(|text| text.replace("#include", "//").into_bytes()));
        }
        seeds
    }
}

/// Returns the value if the input was accepted. An error must have a message.
fn accepted<T>(outcome: Result<T, impl std::fmt::Display>) -> Option<T> {
    outcome.inspect_err(|error| assert!(!error.to_string().is_empty())).ok()
}
