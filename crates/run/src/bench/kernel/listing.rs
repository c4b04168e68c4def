//! Generates a kernel's loop for any ISA without running it, so this CPU need not support the ISA.

use eaves_bench::{BenchError, Host};
use eaves_kernel::{BuildOptions, Kernel, Target, Variant, Work};
use eaves_result::{Isa, Precision};

use super::request::CodeRequest;

/// The SVE vector length to assume on a processor without SVE.
const DEFAULT_SVE_BYTES: usize = 32;

/// The assembly code of a kernel's loop, which `--asm` gives when there is no size or study.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Listing {
    pub kernel: String,
    pub isa: Isa,
    pub precision: Precision,
    /// The number of elements in a vector.
    pub lanes: usize,
    pub per_iteration: Work,
    #[serde(flatten)]
    pub variant: Variant,
    /// The lines of the loop.
    pub asm: Vec<String>,
}

impl Listing {
    pub fn new(kernel: &Kernel, code: &CodeRequest, host: &Host) -> Result<Self, BenchError> {
        let here = host.target(kernel, None)?;
        let isa = code.isa.unwrap_or(here.isa);
        let sve_bytes = if here.sve_bytes == 0 { DEFAULT_SVE_BYTES } else { here.sve_bytes };
        let target = Target { arch: isa.arch().unwrap_or(here.arch), isa, sve_bytes };
        let variant = code.fixed_choices(kernel).plain(kernel);
        let built = kernel.build(&BuildOptions {
            target,
            variant,
            non_temporal: code.non_temporal,
            iterations: 1 << 24,
            shifts: vec![0; kernel.arrays.len()],
        })?;
        Ok(Self {
            kernel: kernel.name.clone(),
            isa,
            precision: kernel.precision,
            lanes: target.lanes(kernel.precision),
            per_iteration: kernel.work(),
            variant,
            asm: built.listing(),
        })
    }
}
