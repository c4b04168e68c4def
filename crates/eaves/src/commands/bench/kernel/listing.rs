//! The assembly code of a kernel's loop, as `--asm` shows it.

use eaves_kernel::Variant;
use eaves_run::bench::kernel::Listing;

use super::words::{variant_in_words, work_in_words};
use crate::commands::bench::study::Study;
use crate::output::Report;
use crate::render::chart::Chart;
use crate::render::{Cell, TextStyle, Tone, header, printable};

/// The loop under a heading that names its variant.
pub fn in_text(variant: Variant, listing: &[String], text_style: &TextStyle) -> String {
    let heading =
        text_style.paint(Tone::Heading, &format!("The loop ({})", variant_in_words(variant)));
    listing.iter().fold(format!("{heading}\n1:\n"), |text, line| text + "    " + line + "\n")
}

impl Report for Listing {
    fn text(&self, text_style: &TextStyle) -> String {
        let Self { kernel, isa, precision, lanes, .. } = self;
        let title = text_style.paint(
            Tone::Heading,
            &format!("{}: {precision} precision, {isa}, {lanes} per vector", printable(kernel)),
        );
        format!(
            "{title}\n  Each iteration: {}\n\n{}",
            work_in_words(&self.per_iteration),
            in_text(self.variant, &self.asm, text_style)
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

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Listing>("bench-asm", "eaves bench KERNEL --asm");
}
