//! The short form of a record, for a block of plain accesses: a packed word for each, which the
//! simulation reads with no look at the block. In a profile a blank word with its place comes first.

use alloc::vec::Vec;

use eaves_cache::{Intent, Packed};
use iced_x86::{MemoryOperand, Register};

use super::layout::{Layout, Shape, Site, Value};

/// Of one record. Its sites are fewer, so their numbers fit a note.
const MOST_WORDS: usize = 1 << (Packed::NOTE_BITS - 1);
/// The place of a block for which the profile has no room.
pub const NO_PLACE: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub struct Word {
    /// The index of the instruction that it is written before.
    pub before: usize,
    pub packed: Packed,
    /// What takes the place of the address in `packed`.
    pub address: Option<MemoryOperand>,
}

/// In a profile: the place of the block and the number of the site that the last word comes from.
#[inline(always)]
pub fn place_and_site(words: &[u64]) -> (u64, usize) {
    // The note is the site's number plus 1. Each site has a word, so the blank is at least that far back.
    let least_back = Packed(words[words.len() - 1]).note() as usize;
    let mut earlier = words[..words.len() - least_back].iter().rev().map(|&word| Packed(word));
    (earlier.find(|word| word.is_blank()).map_or(NO_PLACE, Packed::address), least_back - 1)
}

/// `None` if the block needs the long form. `place` is given in a profile.
pub fn pack(layout: &Layout, line_bytes: u32, place: Option<u64>) -> Option<Vec<Word>> {
    let registers = |site: &Site| {
        layout.points.iter().find_map(|point| {
            let &(value, _) = point.values.iter().find(|&&(_, word)| word == site.word)?;
            let Value::Address { base, index, scale } = value else { return None };
            Some((point.before, base, index, scale))
        })
    };
    // A word that needs no register goes along with its neighbours.
    let mut before = layout.sites.iter().find_map(registers).map_or(0, |it| it.0);
    let blank = place.map(|place| Word { before, packed: Packed::blank(place), address: None });
    let mut words = Vec::from_iter(blank);
    for (number, site) in layout.sites.iter().enumerate() {
        (site.shape == Shape::Plain).then_some(())?;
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
            (words.len() < MOST_WORDS).then_some(())?;
            let note = place.map_or(0, |_| number as u32 + 1);
            let packed = Packed::access(offset, bytes, site.intent != Intent::Load, note);
            words.push(Word { before, packed, address });
        }
    }
    Some(words)
}

/// Offsets and sizes. A wide access often spans lines, which would be slow to find out each time. So
/// it becomes one byte in every line that it may touch.
fn probes(bytes: u32, line_bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let is_wide = bytes > Packed::MOST_BYTES;
    let leading = (0..if is_wide { bytes - 1 } else { 0 }).step_by(line_bytes as usize);
    leading.map(|offset| (offset, 1)).chain([if is_wide { (bytes - 1, 1) } else { (0, bytes) }])
}
