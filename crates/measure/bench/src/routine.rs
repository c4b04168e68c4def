//! Maps generated machine code as executable, and calls it.

use std::sync::Arc;

use eaves_kernel::{BuildOptions, Chains, Code, Frame, Kernel, Operation, Target};
use eaves_result::Precision;
use memmap2::{Mmap, MmapMut};

use crate::system::cpu;
use crate::{Arrays, BenchError};

/// Generated code that is ready to run.
pub struct Routine {
    pub code: Code,
    /// The kernel and build that the code came from. An instruction probe has none, as it uses no arrays.
    made_for: Option<(Arc<Kernel>, BuildOptions)>,
    executable: Mmap,
}

impl Routine {
    pub fn new(kernel: &Arc<Kernel>, build: &BuildOptions) -> Result<Self, BenchError> {
        Self::load(kernel.build(build)?, Some((kernel.clone(), build.clone())))
    }

    /// Generates a loop that repeats one instruction. Returns `None` if the ISA lacks it.
    pub(crate) fn probe(
        operation: Operation,
        target: Target,
        precision: Precision,
        chains: Chains,
    ) -> Result<Option<Self>, BenchError> {
        operation.probe(target, precision, chains).map(|code| Self::load(code, None)).transpose()
    }

    fn load(code: Code, made_for: Option<(Arc<Kernel>, BuildOptions)>) -> Result<Self, BenchError> {
        assert!(cpu::targets().contains(&code.target()), "code for another processor");
        let mapped = MmapMut::map_anon(code.bytes.len()).and_then(|mut memory| {
            memory.copy_from_slice(&code.bytes);
            memory.make_exec()
        });
        let executable = mapped.map_err(BenchError::system("make generated code executable"))?;
        cpu::make_executable(&executable);
        Ok(Self { code, made_for, executable })
    }

    /// Runs the loop `passes` times. `frame` must come from `self.code`, and collects the reductions.
    pub fn run(&self, frame: &mut Frame, arrays: Option<&mut Arrays>, passes: u64) {
        if let Some((kernel, build)) = &self.made_for {
            let fits = |arrays: &&mut Arrays| {
                Arc::ptr_eq(kernel, &arrays.kernel)
                    && build.iterations <= arrays.iterations
                    && build.shifts == arrays.shifts
            };
            let origins = arrays
                .filter(fits)
                .expect("arrays for another routine")
                .origins(build.variant.staggered);
            frame.arrays.iter_mut().zip(origins).for_each(|(pointer, origin)| *pointer = origin);
        }
        if passes > 0 {
            frame.passes = passes;
            // SAFETY: the bytes are a C function for this processor. It accesses only the frame and the
            // elements of the kernel's iterations, and the arrays were checked above to have those.
            unsafe {
                let function: unsafe extern "C" fn(*mut Frame) =
                    std::mem::transmute(self.executable.as_ptr());
                function(frame);
            }
        }
    }
}
