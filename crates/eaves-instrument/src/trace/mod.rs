//! Cache simulation. Each block appends a record with its addresses to the thread's buffer, and a
//! full buffer goes through the simulated caches in one batch.

mod batch;
mod chain;
mod describe;
mod diagnosis;
mod emit;
mod layout;
mod packing;
pub mod tracer;

use alloc::boxed::Box;
use alloc::vec::Vec;

use eaves_cache::Packed;
use eaves_trace::Board;
use iced_x86::{IcedError, Instruction};

pub use self::emit::{drain_and_skip, drain_unless_empty};
use self::layout::Layout;
use crate::effects::Analysed;
use crate::modules::Module;

/// What the first word of a record in the long form points to. It lives as long as the process.
struct Descriptor {
    /// Of a record, with that first one.
    words: usize,
    sites: Box<[layout::Site]>,
    /// Whether the length of a gap follows the record, and then the gap.
    is_padded: bool,
    /// For a sweep: the words with its counter's first and last value, and its step.
    counter: Option<([u16; 2], i64)>,
    /// In the profile's tallies.
    place: u64,
}

impl Descriptor {
    /// # Safety
    /// `word` begins a record in the long form.
    #[inline(always)]
    unsafe fn of(word: u64) -> &'static Self {
        // SAFETY: such a word is the address of a leaked descriptor, and one flag.
        unsafe { &*core::ptr::with_exposed_provenance((word & !Packed::FOREIGN) as usize) }
    }
}

pub struct Request<'a> {
    pub board: Board<'static>,
    pub line_bytes: u32,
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
    let profiles = request.board.header().profiles.get() != 0;
    if layout.sites.is_empty() && !profiles {
        return Ok(Recording::EachTime(Vec::new()));
    }
    let may_sweep = crate::block::is_loop(request.block) && (request.may_loop)();
    let sweep = may_sweep.then(|| layout.make_sweep(request.block)).flatten().zip(layout.span);
    let place =
        (!request.is_repeat).then(|| describe::add_to_profile(request, &layout.sites, false));
    let place = place.flatten().unwrap_or(packing::NO_PLACE);
    if sweep.is_none()
        && let Some(words) = packing::pack(&layout, request.line_bytes, profiles.then_some(place))
    {
        return emit::packed(request.block, &words).map(Recording::EachTime);
    }
    let mut address = 0;
    if !request.is_repeat {
        let descriptor = Box::leak(Box::new(Descriptor {
            words: layout.words,
            is_padded: layout.span.is_some(),
            counter: sweep.map(|(sweep, span)| ([span.start, span.end], sweep.step)),
            place,
            sites: core::mem::take(&mut layout.sites).into_boxed_slice(),
        }));
        address = core::ptr::from_mut(descriptor).expose_provenance() as u64 | Packed::FOREIGN;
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
