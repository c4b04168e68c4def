//! Measures the core: its clock, the throughput and latency of instructions, and peak FLOP/s.

use eaves_kernel::{Chains, Operation, Target};
use eaves_machine::{Instruction, IsaName, Mix, Peak};
use eaves_result::statistics::{median, quantile};
use eaves_result::{Isa, OpenEnum, Precision};

use super::survey::Survey;
use crate::estimate::Estimate;
use crate::throughput::{Effort, Request, Throughput};
use crate::{BenchError, Budget, Host, Routine, team};

/// Another tenant of the core can slow it for about a second. Each figure is therefore the best of
/// several short measurements that lie far apart in time.
const REPETITIONS: usize = 3;
pub(super) const SHORT_BUDGET: Budget = Budget { min_seconds: 0.005, max_seconds: 0.005 };

/// An ISA together with a precision.
#[derive(Clone, Copy)]
pub(super) struct VectorType {
    pub target: Target,
    pub precision: Precision,
}

fn vector_types(host: &Host) -> impl Iterator<Item = VectorType> + Clone {
    let targets = host.targets.iter();
    targets.flat_map(|&target| Precision::BOTH.map(|precision| VectorType { target, precision }))
}

/// A built-in kernel that measures peak FLOP/s.
#[derive(Clone, Copy)]
pub(super) struct PeakKernel {
    pub name: &'static str,
    mix: Mix,
}

/// A row of the table of peaks, with its number of cores.
type PeakRow = (VectorType, PeakKernel, usize);

pub(super) fn peak_kernels(target: Target) -> &'static [PeakKernel] {
    match target.isa.has_fma() {
        true => &[
            PeakKernel { name: "peakflops", mix: Mix::Fma },
            PeakKernel { name: "peakflops_mixed", mix: Mix::FmaAdd },
        ],
        false => &[PeakKernel { name: "peakflops", mix: Mix::MulAdd }],
    }
}

/// The instruction whose throughput is measured.
#[derive(Clone, Copy)]
enum Probe {
    Arithmetic(Operation),
    /// A load or a store, which is measured with the built-in kernel of this name in L1.
    Access(&'static str),
}

impl Probe {
    /// A report needs the divider's throughput in every form. Of the other instructions it needs the
    /// highest throughput or the lowest latency, and no form beats the scalar one.
    fn is_a_roof(self, vector: VectorType) -> bool {
        self.uses_the_divider() || vector.target.isa.is_scalar()
    }

    fn uses_the_divider(self) -> bool {
        matches!(self, Self::Arithmetic(Operation::Div | Operation::Sqrt))
    }
}

struct InstructionTime {
    cycles: f64,
    clock_hertz: f64,
}

/// The cycles per instruction from each repetition.
#[derive(Clone, Default)]
struct Cycles {
    /// With independent instructions, which gives the throughput.
    independent: Vec<f64>,
    /// With one dependency chain, which gives the latency.
    dependent: Vec<f64>,
}

impl Survey<'_> {
    /// Goes through the items, with their indices, once for each repetition. The roofs are too quickly
    /// measured for that to help, so their stages are repeated as a whole.
    fn repeated<T: Clone>(&self, items: &[T]) -> impl Iterator<Item = (usize, T)> {
        let repetitions = if self.is_for_roofs { 1 } else { REPETITIONS };
        (0..repetitions).flat_map(move |_| items.iter().cloned().enumerate())
    }

    /// Measures a built-in kernel with a working set that fits into L1.
    pub(super) fn in_l1(
        &self,
        host: &Host,
        kernel: &str,
        VectorType { target, precision }: VectorType,
        cores: usize,
    ) -> Result<Throughput, BenchError> {
        let cpus = &self.cores[..cores];
        let bytes = host.capacities(cpus).first().map_or(8192 * cores as u64, |l1| l1.bytes / 2);
        let mut request = Request::new(host.load_kernel(kernel, precision)?, target, cpus, bytes);
        request.effort = Effort::Timed(self.budget(SHORT_BUDGET));
        request.tunes_briefly = self.is_for_roofs;
        let measured = request.measure(host)?;
        self.record(&measured.quality);
        Ok(measured)
    }

    /// Times one arithmetic instruction. Returns `None` if the ISA lacks it.
    fn probe(
        &self,
        operation: Operation,
        VectorType { target, precision }: VectorType,
        chains: Chains,
    ) -> Result<Option<InstructionTime>, BenchError> {
        let Some(routine) = &Routine::probe(operation, target, precision, chains)? else {
            return Ok(None);
        };
        let budget = self.budget(SHORT_BUDGET);
        let prepare = |_| {
            let mut frame = routine.code.frame();
            Ok(move |&passes: &u64| routine.run(&mut frame, None, passes))
        };
        let Estimate { best, clock_hertz, high_clock_hertz, quality, .. } =
            team::run(&self.cores[..1], prepare, |team| {
                Ok(budget.per_repeat(|passes| team.time(passes)))
            })?;
        self.record(&quality);
        let cycles = best * high_clock_hertz / routine.code.block_iterations as f64;
        Ok(Some(InstructionTime { cycles, clock_hertz }))
    }

    /// Returns the clock of a core that runs scalar code, and the table of instructions.
    pub(super) fn instructions(&self, host: &Host) -> Result<(f64, Vec<Instruction>), BenchError> {
        // An ISA that only adds FMA to another one is measured for FMA alone.
        let has_fma_twin =
            |isa| isa == Isa::Avx && host.targets.iter().any(|target| target.isa == Isa::Avx2);
        let probes = Operation::ALL
            .map(Probe::Arithmetic)
            .into_iter()
            .chain(["load", "store"].map(Probe::Access));
        let rows =
            vector_types(host).flat_map(|vector| probes.clone().map(move |probe| (vector, probe)));
        let rows: Vec<_> = rows
            .filter(|(vector, probe)| match (vector.target.isa, probe) {
                (isa, Probe::Arithmetic(Operation::Fma)) => isa.has_fma(),
                (isa, _) => !matches!(isa, Isa::ScalarFma | Isa::SseFma) && !has_fma_twin(isa),
            })
            .filter(|&(vector, probe)| !self.is_for_roofs || probe.is_a_roof(vector))
            .collect();

        let (mut cycles, mut clocks) = (vec![Cycles::default(); rows.len()], Vec::new());
        self.each("instructions", 0.15..0.35, self.repeated(&rows), |(row, (vector, probe))| {
            let Cycles { independent, dependent } = &mut cycles[row];
            match probe {
                Probe::Access(kernel) => {
                    let rates = self.in_l1(host, kernel, vector, 1)?.rates;
                    let bytes = vector.target.lanes(vector.precision) * vector.precision.bytes();
                    independent
                        .push(rates.high_clock_hertz * bytes as f64 / rates.best_bytes_per_second);
                }
                Probe::Arithmetic(operation) => {
                    let overlapped = self.probe(operation, vector, Chains::Many)?;
                    independent.extend(overlapped.map(|time| time.cycles));
                    if (!self.is_for_roofs || vector.target.isa.is_scalar())
                        && let Some(chained) = self.probe(operation, vector, Chains::One)?
                    {
                        dependent.push(chained.cycles);
                        clocks.extend(vector.target.isa.is_scalar().then_some(chained.clock_hertz));
                    }
                }
            }
            Ok(())
        })?;

        let mut multiply_latency = 0.0;
        let instructions = rows.iter().zip(cycles).map(
            |(&(VectorType { target, precision }, probe), Cycles { independent, dependent })| {
                let mut latency = (!dependent.is_empty()).then(|| median(dependent));
                let operation = match probe {
                    Probe::Access(kernel) => kernel,
                    Probe::Arithmetic(operation) => {
                        match operation {
                            Operation::Mul => multiply_latency = latency.unwrap_or_default(),
                            // The chain of square roots also has a multiplication in each step.
                            Operation::Sqrt => {
                                latency = latency.map(|both| both - multiply_latency)
                            }
                            _ => {}
                        }
                        operation.name()
                    }
                };
                Instruction {
                    operation: OpenEnum::new(operation),
                    isa: IsaName::Known(target.isa),
                    precision,
                    lanes: target.lanes(precision) as u32,
                    per_cycle: 1.0 / quantile(independent, 0.0),
                    latency_cycles: latency.filter(|&cycles| cycles > 0.0),
                }
            },
        );
        Ok((median(clocks), instructions.chain(self.integer_accesses()?).collect()))
    }

    /// Every ISA on one core, and the widest ISA on each number of cores.
    fn peak_rows(&self, host: &Host) -> Vec<PeakRow> {
        let mut rows = Vec::new();
        for vector in vector_types(host) {
            let counts = if vector.target == host.widest() { &self.counts[..] } else { &[1] };
            let kernels = peak_kernels(vector.target);
            rows.extend(
                counts
                    .iter()
                    .flat_map(|&cores| kernels.iter().map(move |&kernel| (vector, kernel, cores))),
            );
        }
        rows
    }

    fn peak(&self, host: &Host, (vector, kernel, cores): PeakRow) -> Result<Peak, BenchError> {
        let rates = self.in_l1(host, kernel.name, vector, cores)?.rates;
        Ok(Peak {
            isa: IsaName::Known(vector.target.isa),
            precision: vector.precision,
            mix: kernel.mix.into(),
            cores: cores as u32,
            flops_per_second: rates.best_flops_per_second,
            clock_hertz: Some(rates.high_clock_hertz),
        })
    }

    pub(super) fn peaks(&self, host: &Host) -> Result<Vec<Peak>, BenchError> {
        let mut peaks: Vec<Peak> = Vec::new();
        self.each(
            "peak FLOP/s",
            0.35..0.5,
            self.repeated(&self.peak_rows(host)),
            |(index, row)| {
                let peak = self.peak(host, row)?;
                match peaks.get_mut(index) {
                    None => peaks.push(peak),
                    Some(known) => keep_higher(known, peak),
                }
                Ok(())
            },
        )?;
        Ok(peaks)
    }

    /// Measures the peaks of several cores once more. A hypervisor can keep two of them on one physical
    /// core for longer than [`Self::peaks`] takes.
    pub(super) fn repeat_joint_peaks(
        &self,
        host: &Host,
        peaks: &mut [Peak],
    ) -> Result<(), BenchError> {
        for (known, row) in
            peaks.iter_mut().zip(self.peak_rows(host)).filter(|(it, _)| it.cores > 1)
        {
            keep_higher(known, self.peak(host, row)?);
        }
        Ok(())
    }
}

pub(super) fn keep_higher(known: &mut Peak, new: Peak) {
    if new.flops_per_second > known.flops_per_second {
        *known = new;
    }
}
