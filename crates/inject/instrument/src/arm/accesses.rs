//! Counts an AArch64 instruction's loads, stores and bytes. An instruction makes one access,
//! however many registers it moves, except that a gather or scatter makes one for each active lane.

use eaves_shared_counts::{Counter, UnclassifiedKind};

use super::effects::{ActiveLanes, Effects, Processor};
use super::word::{Word, is};

/// The counters of accesses and of their bytes.
type Directions = &'static [(Counter, Counter)];
const LOAD: Directions = &[(Counter::Loads, Counter::LoadBytes)];
const STORE: Directions = &[(Counter::Stores, Counter::StoreBytes)];
const MODIFY: Directions = &[LOAD[0], STORE[0]];

#[derive(Clone, Copy)]
enum Extent {
    Whole(usize),
    /// One access, with this many bytes for each active lane.
    Masked(ActiveLanes, usize),
    /// One access of this many bytes for each active lane.
    PerElement(ActiveLanes, usize),
}
use Extent::{Masked, PerElement, Whole};

/// An instruction's accesses, or `None` if they are unknown.
type Access = Option<(Directions, Extent)>;
const NO_ACCESS: Access = Some((&[], Whole(0)));

pub fn count(word: Word, processor: Processor, effects: &mut Effects) {
    let Some((directions, extent)) = access(word, processor) else {
        return effects.mark_unknown(&[UnclassifiedKind::Accesses]);
    };
    for &(accesses, bytes) in directions {
        match extent {
            PerElement(lanes, _) => effects.add_per(lanes, accesses, 1),
            Whole(_) | Masked(..) => effects.fixed.add(accesses, 1),
        }
        match extent {
            Whole(size) => effects.fixed.add(bytes, size),
            Masked(lanes, size) | PerElement(lanes, size) => effects.add_per(lanes, bytes, size),
        }
    }
}

fn access(word: Word, processor: Processor) -> Access {
    match () {
        // dc zva, dc gzva
        () if is!(
            word,
            "1101010100 0 01 011 0111 0100 001" | "1101010100 0 01 011 0111 0100 100"
        ) =>
        {
            Some((STORE, Whole(processor.zeroed_bytes)))
        }
        // ldr and str, of a predicate or a vector.
        () if is!(word, "100 0010 110 ...... 0.0" | "111 0010 110 ...... 0.0") => {
            let bytes = processor.vector_bytes / if word.bit(14) { 1 } else { 8 };
            Some((if word.bit(30) { STORE } else { LOAD }, Whole(bytes)))
        }
        () if is!(word, "100 0010") => sve_narrow_gather(word),
        () if is!(word, "101 0010") => sve_contiguous_load(word),
        () if is!(word, "110 0010") => sve_wide_gather(word),
        () if is!(word, "111 0010") => sve_store(word),
        () if is!(word, "0. 00110") => structures(word),
        () if is!(word, ".. 001000") => exclusive_or_ordered(word),
        () if is!(word, ".. 011.00") => literal(word),
        () if is!(word, ".. 101.0") => pair(word),
        // The second is ldapur and stlur.
        () if is!(word, ".. 111.0" | ".. 011001 .. 0 ......... 00") => single(word),
        // These are memory tags, `cpy`, `set` and newer extensions.
        () if is!(word, ".... 1.0") => None,
        () => NO_ACCESS,
    }
}

/// Classifies an instruction in which bit 22 distinguishes a load from a store.
fn load_or_store(word: Word, bytes: usize) -> Access {
    Some((if word.bit(22) { LOAD } else { STORE }, Whole(bytes)))
}

/// Classifies NEON's `ld1` to `ld4` and `st1` to `st4`.
fn structures(word: Word) -> Access {
    if !word.bit(24) {
        let registers = match word.bits(15, 12) {
            0b0111 => 1,
            0b1000 | 0b1010 => 2,
            0b0100 | 0b0110 => 3,
            0b0000 | 0b0010 => 4,
            _ => return None,
        };
        return load_or_store(word, registers * (8 << word.bits(30, 30)));
    }
    let element_bytes = match word.bits(15, 14) {
        0b11 => 1 << word.bits(11, 10),
        0b10 => 4 << word.bits(10, 10),
        scale => 1 << scale,
    };
    load_or_store(word, (2 * word.bits(13, 13) + word.bits(21, 21) + 1) * element_bytes)
}

fn exclusive_or_ordered(word: Word) -> Access {
    let bytes = 1 << word.bits(31, 30);
    match (word.bit(23), word.bit(21)) {
        (_, false) => load_or_store(word, bytes),
        (false, true) if word.bit(31) => load_or_store(word, 2 * bytes),
        // casp, cas
        (false, true) => Some((MODIFY, Whole(8 * bytes))),
        (true, true) => Some((MODIFY, Whole(bytes))),
    }
}

fn literal(word: Word) -> Access {
    match (word.bit(26), word.bits(31, 30)) {
        (false, 0b11) => NO_ACCESS,
        // ldrsw
        (false, 0b10) => Some((LOAD, Whole(4))),
        (_, size) => Some((LOAD, Whole(4 << size))),
    }
}

fn pair(word: Word) -> Access {
    match (word.bit(26), word.bits(31, 30)) {
        (_, 0b11) => None,
        (true, size) => load_or_store(word, 8 << size),
        // ldpsw
        (false, 0b01) if word.bit(22) => load_or_store(word, 8),
        (false, 0b00) => load_or_store(word, 8),
        (false, _) => load_or_store(word, 16),
    }
}

fn single(word: Word) -> Access {
    let bytes = 1 << word.bits(31, 30);
    match () {
        // Atomic operations; swp
        () if is!(word, ".. 111000 .. 1 ..... 0... 00" | ".. 111000 .. 1 ..... 1000 00") => {
            Some((MODIFY, Whole(bytes)))
        }
        // ldapr; ldraa, ldrab
        () if is!(word, ".. 111000 10 1 ..... 1100 00" | "11 111000 .. 1 ......... .1") => {
            Some((LOAD, Whole(bytes)))
        }
        () if is!(word, ".. 111000 .. 1 ..... .... 00") => None,
        () if word.bit(26) => load_or_store(word, if word.bit(23) { 16 } else { bytes }),
        // prfm
        () if is!(word, "11 ...... 10") => NO_ACCESS,
        // Loads that extend the sign.
        () if word.bit(23) => Some((LOAD, Whole(bytes))),
        () => load_or_store(word, bytes),
    }
}

/// Decodes the usual field for the size of an SVE element in memory.
fn element_bytes_in_memory(word: Word) -> usize {
    1 << word.bits(24, 23)
}

/// Returns the size of an element in memory and in the register, from the halves of a load's
/// `dtype`.
fn by_type(high: usize, low: usize) -> (usize, usize) {
    let extends_sign = low < high;
    if extends_sign { (8 >> high, 8 >> low) } else { (1 << high, 1 << low) }
}

fn scattered(word: Word, directions: Directions, lane_bytes: usize) -> Access {
    Some((directions, PerElement(ActiveLanes::of(word, lane_bytes), element_bytes_in_memory(word))))
}

/// Classifies an access to between one and four whole vectors, which are interleaved in memory.
fn sve_structures(word: Word, directions: Directions) -> Access {
    let bytes = element_bytes_in_memory(word);
    Some((directions, Masked(ActiveLanes::of(word, bytes), (word.bits(22, 21) + 1) * bytes)))
}

fn sve_narrow_gather(word: Word) -> Access {
    match () {
        // Prefetches.
        () if is!(
            word,
            "1000010 11 1 ...... 0" | "1000010 00 .1 ..... 0" | "1000010 .. 00 ..... 11"
        ) =>
        {
            NO_ACCESS
        }
        // One element is broadcast to all lanes.
        () if is!(word, "1000010 .. 1 ...... 1") => {
            let (bytes, _) = by_type(word.bits(24, 23), word.bits(14, 13));
            Some((LOAD, Whole(bytes)))
        }
        () if is!(word, "1000010 11") => None,
        () => scattered(word, LOAD, 4),
    }
}

fn sve_wide_gather(word: Word) -> Access {
    match () {
        // Prefetches.
        () if is!(
            word,
            "1100010 00 .1 ..... 0" | "1100010 00 11 ..... 1" | "1100010 .. 00 ..... 111"
        ) =>
        {
            NO_ACCESS
        }
        // Quadwords.
        () if is!(word, "1100010 .. 00 ..... 101") => None,
        () => scattered(word, LOAD, 8),
    }
}

fn sve_contiguous_load(word: Word) -> Access {
    match (word.bits(15, 13), word.bit(20)) {
        // ld1rq and ld1ro, which repeat 16 or 32 bytes.
        (0b000, _) | (0b001, false) => Some((LOAD, Whole(16 << word.bits(21, 21)))),
        (0b010 | 0b011 | 0b101, _) => {
            let (bytes, lane_bytes) = by_type(word.bits(24, 23), word.bits(22, 21));
            Some((LOAD, Masked(ActiveLanes::of(word, lane_bytes), bytes)))
        }
        (0b110, _) | (0b111, false) => sve_structures(word, LOAD),
        _ => None,
    }
}

fn sve_store(word: Word) -> Access {
    let (bytes, form) = (element_bytes_in_memory(word), word.bits(22, 21));
    match (word.bits(15, 13), word.bit(20)) {
        (0b010, _) | (0b111, false) => {
            (bytes <= 1 << form).then(|| (STORE, Masked(ActiveLanes::of(word, 1 << form), bytes)))
        }
        (0b011, _) | (0b111, true) => sve_structures(word, STORE),
        (0b001, _) if word.bit(21) => None,
        (0b001 | 0b100 | 0b110, _) => scattered(word, STORE, if word.bit(22) { 4 } else { 8 }),
        (0b101, _) => scattered(word, STORE, if form == 0b11 { 4 } else { 8 }),
        _ => None,
    }
}
