//! `--asm` with nothing to measure: the loop for any ISA, whether or not this CPU has it.

use eaves_bench::{BenchError, Host};
use eaves_kernel::{Build, Kernel, Target, Variant, Work};
use eaves_result::{Isa, Precision};

use super::CodeArgs;
use super::text::{variant_in_words, work_in_words};
use crate::commands::bench::study::Study;
use crate::output::Report;
use crate::render::chart::Chart;
use crate::render::{Cell, Look, Tone, header, printable};

/// Where the processor has no SVE to tell the length.
const USUAL_SVE_BYTES: usize = 32;

#[derive(serde::Serialize)]
pub struct Listing {
    kernel: String,
    isa: Isa,
    precision: Precision,
    lanes: usize,
    per_iteration: Work,
    #[serde(flatten)]
    variant: Variant,
    asm: Vec<String>,
}

impl Listing {
    pub(super) fn new(kernel: &Kernel, code: &CodeArgs, host: &Host) -> Result<Self, BenchError> {
        let here = host.target(kernel, None)?;
        let isa = code.isa.unwrap_or(here.isa);
        let sve_bytes = if here.sve_bytes == 0 { USUAL_SVE_BYTES } else { here.sve_bytes };
        let target = Target { arch: isa.arch().unwrap_or(here.arch), isa, sve_bytes };
        let (variant, shifts) = (code.tuning(kernel).plain(kernel), vec![0; kernel.arrays.len()]);
        let built = kernel.build(&Build {
            target,
            variant,
            non_temporal: code.nt,
            iterations: 1 << 24,
            shifts,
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

pub fn in_text(variant: Variant, listing: &[String], look: &Look) -> String {
    let heading = look.paint(Tone::Heading, &format!("The loop ({})", variant_in_words(variant)));
    listing.iter().fold(format!("{heading}\n1:\n"), |text, line| text + "    " + line + "\n")
}

impl Report for Listing {
    fn text(&self, look: &Look) -> String {
        let Self { kernel, isa, precision, lanes, .. } = self;
        let title = look.paint(
            Tone::Heading,
            &format!("{}: {precision} precision, {isa}, {lanes} in a vector", printable(kernel)),
        );
        format!(
            "{title}\n  Each iteration: {}\n\n{}",
            work_in_words(&self.per_iteration),
            in_text(self.variant, &self.asm, look)
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        [header("instruction")]
            .into_iter()
            .chain(self.asm.iter().map(|line| vec![Cell::text(line)]))
            .collect()
    }
}

impl Study for Listing {
    fn charts(&self) -> Vec<Chart> {
        Vec::new()
    }

    fn warnings(&self) -> &[String] {
        &[]
    }
}
