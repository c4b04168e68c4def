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
    /// In the profile's tallies.
    place: Option<u64>,
}

pub struct Request<'a> {
    pub board: Board<'static>,
    pub module: Option<&'static Module>,
    pub block: &'a [Analysed<'a>],
    /// The engine only wants to know again how long the code was.
    pub is_repeat: bool,
}

/// The code to insert before the instruction with each index.
pub fn instrument(request: &Request<'_>) -> Result<Vec<(usize, Vec<u8>)>, IcedError> {
    let mut layout = Layout::of(request.block);
    if layout.sites.is_empty() && request.board.header().profiles.get() == 0 {
        return Ok(Vec::new());
    }
    let descriptor = match request.is_repeat {
        true => 0,
        false => {
            let place = describe::add_to_profile(request, &layout.sites, false);
            let sites = core::mem::take(&mut layout.sites).into_boxed_slice();
            let descriptor = Box::leak(Box::new(Descriptor { words: layout.words, sites, place }));
            let address = core::ptr::from_mut(descriptor).expose_provenance() as u64;
            // A site at a fixed address adds its offset to the record's first word.
            for site in descriptor.sites.iter_mut().filter(|site| site.word == 0) {
                site.offset = site.offset.wrapping_sub(address);
            }
            address
        }
    };
    emit::recording(request.block, &layout, descriptor)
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
