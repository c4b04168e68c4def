//! Tracing from outside the program, for windows. eaves itself translates the blocks, copies each
//! thread's buffer out, and simulates it.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::sync::atomic::AtomicU32;

use eaves_cache::{Core, Hierarchy, PackedAccess, TimestampL1, Traffic};
use eaves_shared_counts::Thread;
use eaves_shared_profile::SharedProfile;
use iced_x86::{IcedError, Instruction};

use super::batch::Batch;
use super::descriptor::Descriptor;
pub use super::layout::Operand;
use super::site_profiler::{MissHistory, SiteProfiler};
use super::{BlockRequest, Recording, describe, emit, packing, tls, tracer};
pub use crate::plan::Insertion;
use crate::x86::analysis::AnalysedInstruction;
use crate::x86::emit::PAGE_BYTES;
use crate::x86::modules::Module;
use crate::x86::waiting;

/// The inserted code uses this many bytes from the base of GS, but none below [`CURSOR`].
pub const SEGMENT_BYTES: usize = Thread::SEGMENT_OFFSET + PAGE_BYTES;
const SLOTS: usize = 256;
/// The slot with the address of the next record.
pub const CURSOR: usize = SLOTS + 8 * tls::CURSOR;
/// The slot with the address at which the program resumes after a drain.
pub const RESUME: usize = SLOTS + 8 * tls::RESUME;
/// The slot with the address that the code jumps to when the buffer is full.
pub const DRAIN: usize = SLOTS + 8 * tls::DRAIN;
pub use tracer::{BUFFER_ALIGNMENT, BUFFER_BYTES, FULL_BYTES};
pub use waiting::SEARCH_BYTES;

/// The file that a block is in.
#[derive(Debug, Clone, Copy)]
pub struct BlockFile {
    /// The id from [`SharedProfile::add_module`].
    pub id: u64,
    /// The address at which its first page is mapped.
    pub start: u64,
    pub is_thread_runtime: bool,
}

/// A block's tracing code.
pub struct TracedBlock {
    pub insertions: Vec<Insertion>,
    /// The offset of its tallies, unless the profile is full.
    pub place: Option<u64>,
    pub sites: usize,
    pub operands: Vec<Operand>,
    pub is_waiting: bool,
    /// The words with which its long-form records begin.
    descriptors: Vec<u64>,
}

/// Adds a block to the profile, and returns the code that traces it. Every execution writes a
/// record, so that a thread cannot run for long without filling its buffer.
pub fn trace(
    shared_profile: SharedProfile<'_>,
    line_bytes: u32,
    file: Option<BlockFile>,
    instructions: &[Instruction],
    surrounding_code: impl FnOnce() -> [u8; 2 * SEARCH_BYTES],
) -> Result<TracedBlock, IcedError> {
    tls::set_slots_offset(SLOTS as u32);
    let block = AnalysedInstruction::block(instructions, true);
    let module = file.map(|it| Module::unlisted(it.start, it.id, it.is_thread_runtime));
    let descriptors = RefCell::new(Vec::new());
    let request = BlockRequest {
        shared_profile,
        line_bytes,
        module: module.as_ref(),
        block: &block,
        is_retranslation: false,
        may_loop: &|| false,
        on_descriptor: &|word| descriptors.borrow_mut().push(word),
    };
    let in_runtime = file.is_some_and(|it| it.is_thread_runtime);
    if waiting::is_waiting(&block, in_runtime, surrounding_code) {
        let place = describe::add_to_profile(&request, &[], true);
        let packed = PackedAccess::marker(place.unwrap_or(packing::NO_TALLIES));
        let insertions =
            emit::packed(&block, &[packing::Word { before: 0, packed, address: None }])?;
        let (operands, descriptors) = Default::default();
        return Ok(TracedBlock {
            insertions,
            place,
            sites: 0,
            operands,
            is_waiting: true,
            descriptors,
        });
    }
    let super::Instrumented { recording, place, sites, operands } = super::instrument(&request)?;
    let Recording::PerExecution(mut insertions) = recording else {
        unreachable!("no loop may iterate within its block")
    };
    insertions.sort_by_key(|insertion| insertion.before);
    Ok(TracedBlock {
        insertions,
        place,
        sites,
        operands,
        is_waiting: false,
        descriptors: descriptors.take(),
    })
}

/// Returns the code for a block that is not counted, and that must find the buffer empty.
pub fn drain_first(start: u64) -> Result<Vec<Insertion>, IcedError> {
    tls::set_slots_offset(SLOTS as u32);
    Ok(alloc::vec![Insertion { before: 0, code: emit::drain_unless_empty(start)? }])
}

/// The descriptors that a process's records may name.
#[derive(Default)]
pub struct Descriptors(BTreeSet<u64>);

impl Descriptors {
    /// Takes over a block's descriptors.
    pub fn adopt(&mut self, block: &mut TracedBlock) {
        self.0.extend(block.descriptors.drain(..));
    }

    /// Returns `None` unless the words are whole records, as the program may have overwritten them.
    pub fn check<'a>(&self, words: &'a [u64]) -> Option<Records<'a>> {
        // Most buffers have no long-form record, which this finds out with vector instructions.
        if words.iter().fold(0, |all, word| all | word) & PackedAccess::ESCAPE == 0 {
            return Some(Records(words));
        }
        let (mut at, mut known) = (0, 0);
        while let Some(&first) = words.get(at) {
            if !PackedAccess(first).is_escape() {
                at += 1;
                continue;
            }
            known = *Some(&first).filter(|&&word| word == known).or_else(|| self.0.get(&first))?;
            // SAFETY: the set holds only the words of descriptors that `trace` has leaked.
            let descriptor = unsafe { Descriptor::of(known) };
            at = Some(at + descriptor.words).filter(|&end| end <= words.len())?;
            if descriptor.is_padded {
                at = at.saturating_add(1).saturating_add(*words.get(at)? as usize);
            }
        }
        Some(Records(words))
    }
}

/// Trace records whose descriptors have been checked.
#[derive(Clone, Copy)]
pub struct Records<'a>(&'a [u64]);

impl Records<'_> {
    /// Appends each executed block: the offset of its tallies, and then the address of each of its sites.
    pub fn unpack_into(self, path: &mut Vec<u64>) {
        let (mut rest, mut last_site) = (self.0, 0);
        while let Some(&first) = rest.first() {
            let (packed, mut length) = (PackedAccess(first), 1);
            if packed.is_escape() {
                // SAFETY: `Descriptors::check` has found that the word begins a whole record.
                let descriptor = unsafe { Descriptor::of(first) };
                path.push(descriptor.tally_offset);
                path.extend(descriptor.sites.iter().map(|site| site.address(rest)));
                let padding = descriptor.is_padded.then(|| rest[descriptor.words] as usize);
                length =
                    padding.map_or(0, |it| it.saturating_add(1)).saturating_add(descriptor.words);
            } else if packed.is_marker() || packed.payload() != last_site {
                // A wide site has further words, for its other lines.
                path.push(packed.address());
                last_site = packed.payload();
            }
            rest = rest.get(length..).unwrap_or_default();
        }
    }
}

/// One thread's private caches.
pub struct SimulatedCore {
    hierarchy: Hierarchy,
    private: Box<[AtomicU32]>,
    timestamps: Box<TimestampL1>,
    history: Box<MissHistory>,
    address_space: u32,
}

impl SimulatedCore {
    pub fn new(hierarchy: Hierarchy, address_space: u32) -> Self {
        let words = tracer::private_words(&hierarchy);
        let mut history = MissHistory::new();
        history.fit(&hierarchy);
        let private = core::iter::repeat_with(AtomicU32::default).take(words).collect();
        Self { hierarchy, private, timestamps: TimestampL1::new(), history, address_space }
    }

    /// Simulates the records, and adds their counts to the tallies of `thread_slot`. `core` and
    /// `cpu` select the shared caches.
    pub fn simulate(
        &mut self,
        shared_profile: SharedProfile<'_>,
        thread_slot: usize,
        core: usize,
        cpu: Option<u32>,
        Records(words): Records<'_>,
    ) -> Traffic {
        let mut caches: Core<'_> =
            tracer::core_of(shared_profile, &self.hierarchy, &self.private, core, cpu);
        caches.set_address_space(self.address_space);
        // SAFETY: `Descriptors::check` has found whole records, and the profiler observes only them.
        let (batch, profiler) = unsafe {
            let batch = Batch::new(words);
            (batch, SiteProfiler::new(shared_profile, thread_slot, batch, &mut self.history))
        };
        caches.simulate(Some(&mut self.timestamps), profiler, batch).traffic
    }
}
