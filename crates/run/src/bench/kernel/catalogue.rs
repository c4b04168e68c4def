//! Lists the built-in kernels and the user's, for `eaves list kernels`.

use eaves_bench::{BenchError, Host};
use eaves_kernel::{Library, Work};
use eaves_result::{Isa, Precision};
use schemars::JsonSchema;
use serde::Serialize;

/// The kernels that `eaves bench` can run on this machine.
#[derive(Serialize, JsonSchema)]
pub struct Kernels {
    pub kernels: Vec<KernelEntry>,
    /// The ISAs that this CPU supports.
    pub isas: Vec<Isa>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct KernelEntry {
    pub name: String,
    pub summary: String,
    /// The kernel's statements.
    pub source: String,
    /// The work of one iteration in double precision.
    pub per_iteration: Option<Work>,
    /// The reason why a user's file cannot be used.
    pub error: Option<String>,
}

impl Kernels {
    pub fn here() -> Result<Self, BenchError> {
        let (host, library) = (Host::here()?, Library::with_users());
        let entry = |name: &str| match library.load(name, &host.settings(Precision::Double)) {
            Ok(kernel) => KernelEntry {
                per_iteration: Some(kernel.work()),
                name: kernel.name,
                summary: kernel.summary,
                source: kernel.source,
                error: None,
            },
            Err(error) => KernelEntry {
                name: name.into(),
                error: error.to_string().lines().next().map(Into::into),
                ..KernelEntry::default()
            },
        };
        Ok(Self {
            kernels: library.names().map(entry).collect(),
            isas: host.targets.iter().map(|target| target.isa).collect(),
        })
    }
}
