//! The lines about the processor with which the output of `likwid-perfctr` begins.

use crate::counting::{Host, TranslatedSets};
use crate::layout::RULE;
use crate::processor;

/// The labels and values of the heading.
pub fn fields(host: &Host, clock: String) -> [(&'static str, String); 3] {
    [
        ("CPU name", host.processor.name.clone()),
        ("CPU type", host.processor.kind.into()),
        ("CPU clock", clock),
    ]
}

pub fn text(host: &Host, sets: &TranslatedSets) -> String {
    let lines = fields(host, processor::clock_text(sets.constants.clock))
        .map(|(label, value)| format!("{label}:\t{value}\n"));
    format!("{RULE}{}{RULE}", lines.concat())
}
