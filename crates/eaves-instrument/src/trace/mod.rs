//! Cache simulation. Each block appends a record with its addresses to the thread's buffer, and a
//! full buffer goes through the simulated caches in one batch.

mod batch;
mod describe;
mod diagnosis;
mod emit;
mod layout;
pub mod tracer;

use alloc::boxed::Box;
use alloc::vec::Vec;

use eaves_trace::Board;
use iced_x86::{IcedError, Instruction};

pub use self::emit::{drain_and_skip, drain_unless_empty};
use self::layout::Layout;
use crate::effects::Analysed;
use crate::modules::Module;

/// What a record's first word points to. It lives as long as the process.
struct Descriptor {
    /// Of a record, with that first one.
    words: usize,
    sites: Box<[layout::Site]>,
    /// Whether it has neither a gap nor any access but plain ones.
    is_plain: bool,
    /// Whether the length of a gap follows the record, and then the gap.
    is_padded: bool,
    /// For a sweep: the words with its counter's first and last value, and its step.
    counter: Option<([u16; 2], i64)>,
    /// In the profile's tallies.
    place: Option<u64>,
}

pub struct Request<'a> {
    pub board: Board<'static>,
    pub module: Option<&'static Module>,
    pub block: &'a [Analysed<'a>],
    /// The engine only wants to know again how long the code was.
    pub is_repeat: bool,
    /// Whether the engine lets a loop go round within the block.
    pub may_loop: &'a dyn Fn() -> bool,
}

pub enum Recording {
    /// Code to insert before the instruction with each index.
    EachTime(Vec<(usize, Vec<u8>)>),
    /// Code for before a loop, and for after it.
    Around([Vec<u8>; 2]),
}

pub fn instrument(request: &Request<'_>) -> Result<Recording, IcedError> {
    let mut layout = Layout::of(request.block);
    if layout.sites.is_empty() && request.board.header().profiles.get() == 0 {
        return Ok(Recording::EachTime(Vec::new()));
    }
    let may_sweep = crate::block::is_loop(request.block) && (request.may_loop)();
    let sweep = may_sweep.then(|| layout.make_sweep(request.block)).flatten().zip(layout.span);
    let mut address = 0;
    if !request.is_repeat {
        let descriptor = Box::leak(Box::new(Descriptor {
            words: layout.words,
            is_plain: layout.span.is_none()
                && layout.sites.iter().all(|it| it.shape == layout::Shape::Plain),
            is_padded: layout.span.is_some(),
            counter: sweep.map(|(sweep, span)| ([span.start, span.end], sweep.step)),
            place: describe::add_to_profile(request, &layout.sites, false),
            sites: core::mem::take(&mut layout.sites).into_boxed_slice(),
        }));
        address = core::ptr::from_mut(descriptor).expose_provenance() as u64;
        // A site at a fixed address adds its offset to the record's first word.
        for site in descriptor.sites.iter_mut().filter(|site| site.word == 0) {
            site.offset = site.offset.wrapping_sub(address);
        }
    }
    Ok(match sweep {
        Some(sweep) => {
            Recording::Around(emit::around_sweep(request.block, &layout, sweep, address)?)
        }
        None => Recording::EachTime(emit::recording(request.block, &layout, address)?),
    })
}

/// For a block that gets no record.
pub fn note_waiting(request: &Request<'_>) {
    if !request.is_repeat {
        describe::add_to_profile(request, &[], true);
    }
}

fn instructions<'a>(block: &'a [Analysed<'a>]) -> impl Iterator<Item = &'a Instruction> {
    block.iter().map(|analysed| analysed.instruction)
}
