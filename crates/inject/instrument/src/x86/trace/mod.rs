//! Memory tracing for the cache simulation. Each basic block appends a record with its addresses to
//! the thread's trace buffer, and a full buffer goes through the simulated caches in one batch.
//!
//! A block with only plain accesses writes the *short form*, one packed word per access
//! (`packing`). Any other block writes the *long form*: a pointer to its `descriptor`, and the
//! values that `layout` has chosen. `emit` generates the code, `tracer` owns the buffer, and
//! `batch` decodes it.

mod batch;
mod dependency_chain;
mod describe;
mod descriptor;
mod emit;
mod layout;
mod packing;
mod placement;
#[cfg(not(feature = "freestanding"))]
pub mod remote;
mod request;
mod site_profiler;
pub mod tls;
pub mod tracer;

use alloc::vec::Vec;
use core::ops::RangeInclusive;

use iced_x86::IcedError;

use self::descriptor::{Descriptor, LoopCounter};
pub use self::emit::{drain_and_skip, drain_unless_empty};
use self::layout::{EndWord, Layout, Operand};
pub use self::request::BlockRequest;
use crate::plan::Insertion;

/// The code that writes a block's record.
pub enum Recording {
    /// Code that writes one record each time the block runs.
    PerExecution(Vec<Insertion>),
    /// Code that writes one record for all iterations of a loop.
    AroundLoop { before: Vec<u8>, after: Vec<u8> },
}

#[cfg_attr(feature = "freestanding", expect(dead_code, reason = "only windows read the tallies"))]
pub struct Instrumented {
    pub recording: Recording,
    /// The offset of the block's tallies, if it has been added to the profile.
    pub place: Option<u64>,
    pub sites: usize,
    pub operands: Vec<Operand>,
}

pub fn instrument(request: &BlockRequest<'_>) -> Result<Instrumented, IcedError> {
    let mut layout = Layout::of(request.block);
    let profiles = request.shared_profile.header().profiles.get() != 0;
    if layout.sites.is_empty() && !profiles {
        return Ok(Instrumented {
            recording: Recording::PerExecution(Vec::new()),
            place: None,
            sites: 0,
            operands: Vec::new(),
        });
    }
    let may_be_strided = crate::x86::block::is_loop(request.block) && (request.may_loop)();
    let strided_loop =
        may_be_strided.then(|| layout.make_strided_loop(request.block)).flatten().zip(layout.span);
    let place = (!request.is_retranslation)
        .then(|| describe::add_to_profile(request, &layout.sites, false))
        .flatten();
    let tally_offset = place.unwrap_or(packing::NO_TALLIES);
    let (sites, operands) = (layout.sites.len(), core::mem::take(&mut layout.operands));
    let instrumented = |recording| Instrumented { recording, place, sites, operands };
    if strided_loop.is_none()
        && let Some(words) =
            packing::pack(&layout, request.line_bytes, profiles.then_some(tally_offset))
    {
        return emit::packed(request.block, &words).map(Recording::PerExecution).map(instrumented);
    }
    // This makes a descriptor for the sites up to the last of these instructions.
    let descriptor = |open_in: RangeInclusive<usize>, ends| {
        let [first, last] =
            [open_in.start(), open_in.end()].map(|&at| request.block[at].instruction);
        let sites =
            layout.sites.iter().filter(|site| usize::from(site.instruction) <= *open_in.end());
        let descriptor = Descriptor {
            words: layout.words,
            sites: sites.copied().collect(),
            is_padded: layout.span.is_some(),
            counter: strided_loop.map(|(strided_loop, span)| LoopCounter {
                start: span.start,
                end: span.end,
                step: strided_loop.step,
            }),
            tally_offset,
            open_in: first.ip()..last.next_ip(),
            ends,
        };
        let word = if request.is_retranslation { 0 } else { descriptor.leak() };
        (request.on_descriptor)(word);
        word
    };
    let ends = strided_loop
        .map(|(strided_loop, span)| EndWord { register: strided_loop.counter, word: span.end });
    let whole = descriptor(0..=request.block.len() - 1, Vec::from_iter(ends));
    if let Some(strided_loop) = strided_loop {
        let [before, after] =
            emit::around_strided_loop(request.block, &layout, strided_loop, whole)?;
        return Ok(instrumented(Recording::AroundLoop { before, after }));
    }
    let mut strings = Vec::new();
    for index in (0..request.block.len()).filter(|_| layout.span.is_some()) {
        let ends = layout.string_ends(index);
        if !ends.is_empty() {
            strings.push((index, descriptor(index..=index, ends)));
        }
    }
    emit::long_form(request.block, &layout, whole, &strings)
        .map(Recording::PerExecution)
        .map(instrumented)
}

/// Adds a spin-waiting block, which is not traced, to the profile.
pub fn record_waiting_block(request: &BlockRequest<'_>) {
    if !request.is_retranslation {
        describe::add_to_profile(request, &[], true);
    }
}
