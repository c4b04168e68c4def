//! Describes which kernel to measure and how, and loads that kernel.

use std::sync::Arc;

use eaves_bench::throughput::{Effort, Tuning};
use eaves_bench::{BenchError, Host, Indices, WorkgroupText};
use eaves_kernel::{Kernel, Library, Settings};
use eaves_result::{Isa, Precision};

use crate::bench::range::SizeRange;

/// A kernel, and the choices about the code that is generated for it.
#[derive(Debug, Clone)]
pub struct CodeRequest {
    /// The name of a known kernel, the path of a file, or statements.
    pub kernel: String,
    /// Names and values for the kernel's constants and scalars.
    pub defines: Vec<(String, f64)>,
    /// The default is the widest ISA that suits the kernel.
    pub isa: Option<Isa>,
    pub precision: Precision,
    pub non_temporal: bool,
    pub tuning: Tuning,
    /// Whether the choices that `tuning` leaves open are those of the plain loop, and not tuned.
    pub plain: bool,
}

/// How threads share the work.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The threads divide the working set, and never wait for each other.
    Split,
    /// The threads divide the working set, with a barrier after each pass.
    Shared,
    /// Each thread has a working set of the given size.
    Copies,
}

/// The measurements to make of one kernel.
#[derive(Debug, Clone)]
pub struct Request {
    pub code: CodeRequest,
    /// Workgroups that run at once. If there are any, they replace `cpus` and `bytes`.
    pub workgroups: Vec<WorkgroupText>,
    /// A CPU expression. The default is the first CPU, or all CPUs with `scale`.
    pub cpus: Option<String>,
    /// The size of the working set. The default is one size in each level, or memory with `scale`.
    pub bytes: Option<u64>,
    /// The iterations per thread. If given, they override the size.
    pub iterations: Option<usize>,
    pub huge_pages: bool,
    pub indices: Indices,
    pub effort: Effort,
    /// Whether to measure at each size of `range`.
    pub sweep: bool,
    pub range: SizeRange,
    /// Whether to measure with growing numbers of threads.
    pub scale: bool,
    /// Everything is measured once in each of these modes.
    pub modes: Vec<Mode>,
    /// Whether the result includes the assembly code that was timed.
    pub with_asm: bool,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Shared => "shared",
            Self::Copies => "copies",
        }
    }
}

impl Request {
    /// Whether it gives a size or asks for a study, instead of leaving the sizes to the default.
    pub fn names_a_working_set(&self) -> bool {
        !self.workgroups.is_empty()
            || self.bytes.is_some()
            || self.iterations.is_some()
            || self.sweep
            || self.scale
    }
}

impl CodeRequest {
    /// The choices that are not left to tuning.
    pub(super) fn fixed_choices(&self, kernel: &Kernel) -> Tuning {
        if !self.plain {
            return self.tuning;
        }
        let variant = self.tuning.plain(kernel);
        Tuning {
            unroll: Some(variant.unroll),
            split: Some(variant.split),
            prefetch_bytes: Some(variant.prefetch_bytes),
            fused: Some(variant.fused),
            staggered: Some(variant.staggered),
        }
    }
}

/// Loads the kernel, and appends its defines to its source so that reports show them. It refuses a
/// define that the kernel does not use.
pub fn load(code: &CodeRequest, host: &Host) -> Result<Arc<Kernel>, BenchError> {
    let settings = Settings { defines: code.defines.clone(), ..host.settings(code.precision) };
    let mut kernel = Library::with_users().load(&code.kernel, &settings)?;
    let source = kernel.source.to_lowercase();
    let is_used = |name: &str| {
        source
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word == name)
    };
    if let Some((name, _)) = code.defines.iter().find(|(name, _)| name == "i" || !is_used(name)) {
        return Err(BenchError::Request(format!(
            "the kernel has no constant or scalar '{name}' for -D: {}",
            kernel.source
        )));
    }
    let comments = code.defines.iter().map(|(name, value)| format!("  # with -D {name}={value}"));
    kernel.source.extend(comments);
    Ok(Arc::new(kernel))
}
