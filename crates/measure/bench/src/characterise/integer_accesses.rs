//! Loads and stores through general registers. Many cores have more ports for those than for vectors.

use eaves_machine::{Instruction, IsaName, Operation};
use eaves_result::{Isa, Precision};

use super::arithmetic::SHORT_BUDGET;
use super::survey::Survey;
use crate::estimate::Estimate;
use crate::{BenchError, team};

/// One pass accesses this many consecutive words, because some cores pair stores only within a line.
const WORDS: usize = 192;

#[repr(align(64))]
struct Words([u64; WORDS]);

/// Runs `$instruction` once for each word, whose offset is `word`, and repeats that.
macro_rules! each_word {
    ($instruction:literal, $count_down:literal, $words:expr, $passes:expr) => {
        // SAFETY: The loop accesses only the words, and changes only the flags and the registers that it declares.
        unsafe {
            std::arch::asm!(
                "2:", ".set .Lword, 0", ".rept {count}", $instruction, ".set .Lword, .Lword + 8", ".endr", $count_down,
                count = const WORDS,
                words = in(reg) $words.0.as_mut_ptr(),
                value = inout(reg) 1u64 => _,
                passes = inout(reg) $passes.max(1) => _,
                options(nostack),
            )
        }
    };
}

#[cfg(target_arch = "x86_64")]
fn access(operation: Operation, words: &mut Words, passes: u64) {
    match operation {
        Operation::IntegerLoad => {
            each_word!("mov {value}, [{words} + .Lword]", "dec {passes}; jnz 2b", words, passes)
        }
        _ => each_word!("mov [{words} + .Lword], {value}", "dec {passes}; jnz 2b", words, passes),
    }
}

#[cfg(target_arch = "aarch64")]
fn access(operation: Operation, words: &mut Words, passes: u64) {
    match operation {
        Operation::IntegerLoad => {
            each_word!(
                "ldr {value}, [{words}, #.Lword]",
                "subs {passes}, {passes}, #1; b.ne 2b",
                words,
                passes
            )
        }
        _ => each_word!(
            "str {value}, [{words}, #.Lword]",
            "subs {passes}, {passes}, #1; b.ne 2b",
            words,
            passes
        ),
    }
}

impl Survey<'_> {
    pub(super) fn integer_accesses(&self) -> Result<Vec<Instruction>, BenchError> {
        let measure = |operation: Operation| {
            let prepare = |_| {
                let mut words = Box::new(Words([0; WORDS]));
                Ok(move |&passes: &u64| access(operation, &mut words, passes))
            };
            let budget = self.budget(SHORT_BUDGET);
            let Estimate { best, high_clock_hertz, quality, .. } =
                team::run(&self.cores[..1], prepare, |team| {
                    Ok(budget.per_repeat(|passes| team.time(passes)))
                })?;
            self.record(&quality);
            Ok(Instruction {
                operation: operation.into(),
                isa: IsaName::Known(Isa::Scalar),
                precision: Precision::Double,
                lanes: 1,
                per_cycle: WORDS as f64 / (best * high_clock_hertz),
                latency_cycles: None,
            })
        };
        [Operation::IntegerLoad, Operation::IntegerStore].into_iter().map(measure).collect()
    }
}
