//! Cache simulation. Each block appends a record with its addresses to the thread's buffer, and a
//! full buffer goes through the simulated caches in one batch.

mod batch;
mod chain;
mod describe;
mod diagnosis;
mod emit;
mod layout;
mod packing;
mod placement;
pub mod tracer;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::{Range, RangeInclusive};

use eaves_cache::Packed;
use eaves_shared_profile::SharedProfile;
use iced_x86::{IcedError, Instruction, Register};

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
    /// The code that runs while the record is open, and the words that it still lacks then, each
    /// with the register that gives it.
    open_in: Range<u64>,
    ends: Vec<(Register, u16)>,
}

impl Descriptor {
    /// Gives the first word of its records.
    fn leak(self) -> u64 {
        let descriptor = Box::leak(Box::new(self));
        let word = core::ptr::from_mut(descriptor).expose_provenance() as u64 | Packed::FOREIGN;
        // A site at a fixed address adds its offset to the record's first word.
        for site in descriptor.sites.iter_mut().filter(|site| site.word == 0) {
            site.offset = site.offset.wrapping_sub(word);
        }
        word
    }

    /// Completes an open record as of a fault at `pc`. False if that is not in its code.
    fn complete(&self, record: &mut [u64], pc: u64, registers: &[u64; 16]) -> bool {
        for &(register, word) in &self.ends {
            let unused = u64::BITS as usize - 8 * register.size();
            record[usize::from(word)] =
                registers[register.full_register().number()] << unused >> unused;
        }
        // There is no gap.
        record[self.words] = 0;
        self.open_in.contains(&pc)
    }

    /// # Safety
    /// `word` begins a record in the long form.
    #[inline(always)]
    unsafe fn of(word: u64) -> &'static Self {
        // SAFETY: such a word is the address of a leaked descriptor, and one flag.
        unsafe { &*core::ptr::with_exposed_provenance((word & !Packed::FOREIGN) as usize) }
    }
}

pub struct Request<'a> {
    pub shared_profile: SharedProfile<'static>,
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
    let profiles = request.shared_profile.header().profiles.get() != 0;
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
    // For the record as far as the last of these instructions.
    let descriptor = |open_in: RangeInclusive<usize>, ends| {
        let [first, last] =
            [open_in.start(), open_in.end()].map(|&at| request.block[at].instruction);
        let sites =
            layout.sites.iter().filter(|site| usize::from(site.instruction) <= *open_in.end());
        let descriptor = Descriptor {
            words: layout.words,
            sites: sites.copied().collect(),
            is_padded: layout.span.is_some(),
            counter: sweep.map(|(sweep, span)| ([span.start, span.end], sweep.step)),
            place,
            open_in: first.ip()..last.next_ip(),
            ends,
        };
        if request.is_repeat { 0 } else { descriptor.leak() }
    };
    let ends = sweep.map(|(sweep, span)| (sweep.counter, span.end));
    let whole = descriptor(0..=request.block.len() - 1, Vec::from_iter(ends));
    if let Some(sweep) = sweep {
        return emit::around_sweep(request.block, &layout, sweep, whole).map(Recording::Around);
    }
    let mut strings = Vec::new();
    for index in (0..request.block.len()).filter(|_| layout.span.is_some()) {
        let ends = layout.string_ends(index);
        if !ends.is_empty() {
            strings.push((index, descriptor(index..=index, ends)));
        }
    }
    emit::recording(request.block, &layout, whole, &strings).map(Recording::EachTime)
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
