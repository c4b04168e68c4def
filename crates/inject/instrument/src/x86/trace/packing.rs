//! The short form of a record, for a block of plain accesses. It has one packed word per access,
//! which the simulator reads without knowing the block. In a profile, a marker with the offset of
//! the block's tallies comes first.

use alloc::vec::Vec;

use eaves_cache::{AccessType, PackedAccess};
use iced_x86::{MemoryOperand, Register};

use super::layout::{AccessKind, AccessSite, Layout, Value};

/// The most words in one record. It has fewer sites than that, so their numbers fit in the payload.
const MAX_WORDS: usize = 1 << (PackedAccess::PAYLOAD_BITS - 1);
/// The tally offset of a block that the profile has no room for.
pub const NO_TALLIES: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub struct Word {
    /// The index of the instruction before which the word is written.
    pub before: usize,
    pub packed: PackedAccess,
    /// The run-time address that replaces the one in `packed`.
    pub address: Option<MemoryOperand>,
}

/// Returns the tally offset of the block and the index of the site that the last word comes from,
/// in a run that has a profile.
#[inline(always)]
pub fn tally_offset_and_site(words: &[u64]) -> (u64, usize) {
    // The payload is the site's index plus 1. Each site has a word, so the marker is at least that
    // far back.
    let min_distance = PackedAccess(words[words.len() - 1]).payload() as usize;
    let mut earlier =
        words[..words.len() - min_distance].iter().rev().map(|&word| PackedAccess(word));
    (
        earlier.find(|word| word.is_marker()).map_or(NO_TALLIES, PackedAccess::address),
        min_distance - 1,
    )
}

/// Returns `None` if the block needs the long form. `tally_offset` is given if the run has a
/// profile.
pub fn pack(layout: &Layout, line_bytes: u32, tally_offset: Option<u64>) -> Option<Vec<Word>> {
    let registers = |site: &AccessSite| {
        layout.points.iter().find_map(|point| {
            let value = point.values.iter().find(|it| it.word == site.word)?.value;
            let Value::Address { base, index, scale } = value else { return None };
            Some((point.before, base, index, scale))
        })
    };
    // A word that needs no register is written together with its neighbours.
    let mut before = layout.sites.iter().find_map(registers).map_or(0, |(before, ..)| before);
    let marker = tally_offset.map(|tally_offset| Word {
        before,
        packed: PackedAccess::marker(tally_offset),
        address: None,
    });
    let mut words = Vec::from_iter(marker);
    for (number, site) in layout.sites.iter().enumerate() {
        (site.kind == AccessKind::Plain).then_some(())?;
        for (offset, bytes) in probes(site.bytes, line_bytes) {
            let offset = site.offset.wrapping_add(offset.into());
            let mut address = None;
            if let Some((at, base, index, scale)) = registers(site) {
                let offset = i32::try_from(offset as i64).ok()?.into();
                let size = (offset != 0).into();
                address = Some(MemoryOperand::new(
                    base,
                    index,
                    scale,
                    offset,
                    size,
                    false,
                    Register::None,
                ));
                before = at;
            }
            (words.len() < MAX_WORDS).then_some(())?;
            let payload = tally_offset.map_or(0, |_| number as u32 + 1);
            let packed =
                PackedAccess::access(offset, bytes, site.access_type != AccessType::Load, payload);
            words.push(Word { before, packed, address });
        }
    }
    Some(words)
}

/// Returns the offsets and sizes of the packed words for an access. A wide access often spans
/// lines, which would be slow to detect each time. So it becomes one byte in every line that it may
/// touch.
fn probes(bytes: u32, line_bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let is_wide = bytes > PackedAccess::MAX_BYTES;
    let leading = (0..if is_wide { bytes - 1 } else { 0 }).step_by(line_bytes as usize);
    leading.map(|offset| (offset, 1)).chain([if is_wide { (bytes - 1, 1) } else { (0, bytes) }])
}
