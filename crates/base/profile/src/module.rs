//! The files that code comes from, and the well-known libraries among them.

use serde::{Deserialize, Serialize};

const SYSTEM: &[&str] = &[
    "libc.so",
    "libc-",
    "libc.musl",
    "libpthread",
    "libdl.",
    "librt.",
    "ld-",
    "[vdso]",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "libeaves",
];
const OPENMP: &[&str] = &["libgomp", "libomp.", "libomp-", "libomp5", "libiomp", "libnvomp"];
const MPI: &[&str] = &[
    "libmpi",
    "libopen-",
    "mca_",
    "libucp.",
    "libuct.",
    "libucs.",
    "libfabric.",
    "libpsm",
    "libpmi",
];
/// These libraries do their callers' work in threads of their own.
const POOLS: &[&str] = &[
    "libtbb.",
    "libopenblas",
    "libscipy_openblas",
    "libblis",
    "libmkl",
    "libfftw3_threads",
    "libonnxruntime",
    "onnxruntime_",
    "libtorch_cpu",
    "libc10.",
    "libjax_common",
    "xla_extension",
];
const MANAGED: &[&str] = &["libjvm.", "libjli.", "libjava.", "libnode.", "libjulia"];
const PYTHON: &[&str] = &["libpython3", "python3"];
/// What is installed below these is a library, even if it has debugging information.
const INSTALLED: &[&str] = &["/usr/lib", "/site-packages/", "/dist-packages/", "/lib/python3"];

/// An executable or a shared library.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The C and C++ libraries, the loader, and what eaves preloads.
    System,
    OpenMp,
    Mpi,
    /// Another library with a pool of threads.
    Pool,
    /// Python's interpreter.
    Python,
    /// The runtime of Java, Node.js or Julia.
    Managed,
    Library,
    Program,
}

impl Module {
    /// The path that stands for all code that is in no file. Its addresses are those in memory.
    pub const GENERATED: &str = "[generated]";

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_libm(&self) -> bool {
        ["libm.so", "libm-"].iter().any(|it| self.file_name().starts_with(it))
    }

    pub fn role(&self) -> Role {
        let name = self.file_name();
        let known = [
            (SYSTEM, Role::System),
            (OPENMP, Role::OpenMp),
            (MPI, Role::Mpi),
            (POOLS, Role::Pool),
            (PYTHON, Role::Python),
            (MANAGED, Role::Managed),
        ];
        match known.iter().find(|(prefixes, _)| prefixes.iter().any(|it| name.starts_with(it))) {
            Some(&(_, role)) => role,
            None if ["java", "node", "julia"].contains(&name) => Role::Managed,
            None if INSTALLED.iter().any(|part| self.path.contains(part)) => Role::Library,
            None => Role::Program,
        }
    }
}

impl Role {
    pub fn has_workers(self) -> bool {
        matches!(self, Self::OpenMp | Self::Pool)
    }
}
