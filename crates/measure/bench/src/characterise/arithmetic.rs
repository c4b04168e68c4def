//! The core: its clock, its instructions, and its peak FLOP/s.

use eaves_kernel::{Chains, Operation, Target};
use eaves_machine::{Instruction, Peak};
use eaves_result::{Isa, Precision};

use super::Survey;
use crate::estimate::{Estimate, quantile};
use crate::throughput::{Effort, Point, Request};
use crate::{BenchError, Budget, Host, Routine, team};

/// Another tenant on the core can slow it for a second or so. So each figure is the best of some
/// short visits, far apart.
const VISITS: usize = 3;
const VISIT: Budget = Budget { least_seconds: 0.005, most_seconds: 0.005 };

fn combinations(host: &Host) -> impl Iterator<Item = (Target, Precision)> + Clone {
    host.targets.iter().flat_map(|&target| Precision::BOTH.map(|precision| (target, precision)))
}

/// The kernels that give the peaks, each with its mix of instructions.
pub(super) fn mixes(target: Target) -> &'static [(&'static str, &'static str)] {
    match target.isa.has_fma() {
        true => &[("peakflops", "fma"), ("peakflops_mixed", "fma+add")],
        false => &[("peakflops", "mul+add")],
    }
}

fn repeated<T: Clone>(items: &[T]) -> impl Iterator<Item = (usize, T)> {
    (0..VISITS).flat_map(move |_| items.iter().cloned().enumerate())
}

#[derive(Clone, Copy)]
enum Probe {
    Arithmetic(Operation),
    /// The built-in kernel of this name, in L1.
    Access(&'static str),
}

impl Survey<'_> {
    pub(super) fn in_l1(
        &self,
        host: &Host,
        kernel: &str,
        (target, precision): (Target, Precision),
        cores: usize,
    ) -> Result<Point, BenchError> {
        let cpus = &self.cores[..cores];
        let bytes = host.capacities(cpus).first().map_or(8192 * cores as u64, |l1| l1.bytes / 2);
        let mut request = Request::new(host.built_in(kernel, precision)?, target, cpus, bytes);
        request.effort = Effort::Timed(VISIT);
        let point = request.measure(host)?;
        self.note(&point.quality);
        Ok(point)
    }

    /// Cycles per instruction, and the clock.
    fn probe(
        &self,
        operation: Operation,
        (target, precision): (Target, Precision),
        chains: Chains,
    ) -> Result<Option<(f64, f64)>, BenchError> {
        let Some(routine) = &Routine::probe(operation, target, precision, chains)? else {
            return Ok(None);
        };
        let hire = |_| {
            let mut frame = routine.code.frame();
            Ok(move |&passes: &u64| routine.run(&mut frame, None, passes))
        };
        let Estimate { best, clock_hertz, high_clock_hertz, quality, .. } =
            team::run(&self.cores[..1], hire, |team| {
                Ok(VISIT.per_repeat(|passes| team.time(passes)))
            })?;
        self.note(&quality);
        Ok(Some((best * high_clock_hertz / routine.code.block_iterations as f64, clock_hertz)))
    }

    /// Also gives the clock of a core that runs scalar code.
    pub(super) fn instructions(&self, host: &Host) -> Result<(f64, Vec<Instruction>), BenchError> {
        // An ISA that only adds FMA to another is probed for just that.
        let has_fma_twin =
            |isa| isa == Isa::Avx && host.targets.iter().any(|target| target.isa == Isa::Avx2);
        let probes = Operation::ALL
            .map(Probe::Arithmetic)
            .into_iter()
            .chain(["load", "store"].map(Probe::Access));
        let rows = combinations(host)
            .flat_map(|combination| probes.clone().map(move |probe| (combination, probe)));
        let rows: Vec<_> = rows
            .filter(|((target, _), probe)| match (target.isa, probe) {
                (isa, Probe::Arithmetic(Operation::Fma)) => isa.has_fma(),
                (isa, _) => !matches!(isa, Isa::ScalarFma | Isa::SseFma) && !has_fma_twin(isa),
            })
            .collect();

        // Cycles per independent instruction, and per dependent one, from each visit.
        let (mut cycles, mut clocks) = (vec![(Vec::new(), Vec::new()); rows.len()], Vec::new());
        self.each("instructions", 0.15..0.35, repeated(&rows), |(row, (combination, probe))| {
            let (independent, dependent) = &mut cycles[row];
            match probe {
                Probe::Access(kernel) => {
                    let rates = self.in_l1(host, kernel, combination, 1)?.rates;
                    let bytes = combination.0.lanes(combination.1) * combination.1.bytes();
                    independent
                        .push(rates.high_clock_hertz * bytes as f64 / rates.best_bytes_per_second);
                }
                Probe::Arithmetic(operation) => {
                    independent.extend(
                        self.probe(operation, combination, Chains::Many)?.map(|(cycles, _)| cycles),
                    );
                    let chained = self.probe(operation, combination, Chains::One)?;
                    dependent.extend(chained.map(|(cycles, _)| cycles));
                    clocks.extend(
                        chained.filter(|_| combination.0.isa.is_scalar()).map(|(_, clock)| clock),
                    );
                }
            }
            Ok(())
        })?;

        let mut multiply_latency = 0.0;
        let instructions = rows.iter().zip(cycles).map(
            |(&((target, precision), probe), (independent, dependent))| {
                let mut latency = (!dependent.is_empty()).then(|| quantile(dependent, 0.5));
                let operation = match probe {
                    Probe::Access(kernel) => kernel,
                    Probe::Arithmetic(operation) => {
                        match operation {
                            Operation::Mul => multiply_latency = latency.unwrap_or_default(),
                            Operation::Sqrt => {
                                latency = latency.map(|both| both - multiply_latency)
                            }
                            _ => {}
                        }
                        operation.name()
                    }
                };
                Instruction {
                    operation: operation.into(),
                    isa: target.isa.to_string(),
                    precision,
                    lanes: target.lanes(precision) as u32,
                    per_cycle: 1.0 / quantile(independent, 0.0),
                    latency_cycles: latency.filter(|&cycles| cycles > 0.0),
                }
            },
        );
        Ok((quantile(clocks, 0.5), instructions.collect()))
    }

    /// Every ISA on one core, and the widest on each count of cores.
    pub(super) fn peaks(&self, host: &Host) -> Result<Vec<Peak>, BenchError> {
        let mut rows = Vec::new();
        for combination @ (target, _) in combinations(host) {
            let counts = if target == host.widest() { &self.counts[..] } else { &[1] };
            let mixes = mixes(target);
            rows.extend(
                counts
                    .iter()
                    .flat_map(|&cores| mixes.iter().map(move |&mix| (combination, mix, cores))),
            );
        }
        let mut peaks: Vec<Peak> = Vec::new();
        self.each(
            "peak FLOP/s",
            0.35..0.5,
            repeated(&rows),
            |(row, (combination, (kernel, mix), cores))| {
                let rates = self.in_l1(host, kernel, combination, cores)?.rates;
                let peak = Peak {
                    isa: combination.0.isa.to_string(),
                    precision: combination.1,
                    mix: mix.into(),
                    cores: cores as u32,
                    flops_per_second: rates.best_flops_per_second,
                    clock_hertz: Some(rates.high_clock_hertz),
                };
                match peaks.get_mut(row) {
                    None => peaks.push(peak),
                    Some(known) if known.flops_per_second < peak.flops_per_second => *known = peak,
                    Some(_) => {}
                }
                Ok(())
            },
        )?;
        Ok(peaks)
    }
}
