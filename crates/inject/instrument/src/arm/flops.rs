//! Counts an AArch64 instruction's FLOPs. Add, subtract, multiply, divide, square root, minimum and
//! maximum count 1 per active lane, and a fused multiply-add counts 2. Half precision has no
//! counter.

use eaves_shared_counts::Precision::{self, Double, Single};
use eaves_shared_counts::{Counter, UnclassifiedKind, Width};

use super::effects::{ActiveLanes, Effects, Processor};
use super::word::{Word, is};

/// Products of narrower inputs that accumulate in single precision have no agreed FLOP count.
const MIXED: Work = Work::Unknown(&[UnclassifiedKind::SingleFlops]);
const UNKNOWN: Work =
    Work::Unknown(&[UnclassifiedKind::SingleFlops, UnclassifiedKind::DoubleFlops]);

enum Work {
    None,
    /// This many operations in every lane.
    Whole(usize),
    /// This many operations in every active lane.
    Predicated(usize),
    /// A reduction of all active lanes to one value.
    Reduction,
    Unknown(&'static [UnclassifiedKind]),
}

pub fn count(word: Word, processor: Processor, effects: &mut Effects) {
    let (precision, work, vector_bytes) = if is!(word, "000 1111") {
        ([Some(Single), Some(Double), None, None][word.bits(23, 22)], scalar(word), None)
    } else if is!(word, "0.. 0111" | "01. 1111") {
        let (precision, work) = neon(word);
        (precision, work, (!word.bit(28)).then_some(8 << word.bits(30, 30)))
    } else if is!(word, "011 0010") {
        let (precision, work) = sve(word);
        (precision, work, Some(processor.vector_bytes))
    } else {
        return;
    };
    if let Work::Unknown(gaps) = work {
        return effects.mark_unknown(gaps);
    }
    let Some(precision) = precision else { return };
    let element_bytes = if precision == Double { 8 } else { 4 };
    let width = match vector_bytes {
        None => Width::Scalar,
        Some(..=16) => Width::Bits128,
        Some(..=32) => Width::Bits256,
        Some(_) => Width::Bits512,
    };
    let flops = Counter::Flops(precision, width);
    let lanes = vector_bytes.map_or(1, |bytes| bytes / element_bytes);
    let active = ActiveLanes::of(word, element_bytes);
    match work {
        Work::None | Work::Unknown(_) => return,
        Work::Whole(each) => effects.fixed.add(flops, each * lanes),
        Work::Predicated(each) => effects.add_per(active, flops, each),
        Work::Reduction if word.is_sve() => {
            effects.add_per(ActiveLanes { minus_one: true, ..active }, flops, 1)
        }
        // The scalar form reduces a pair.
        Work::Reduction => effects.fixed.add(flops, lanes.max(2) - 1),
    }
    effects.fixed.add(Counter::FlopInstructions(precision, width), 1);
}

fn scalar(word: Word) -> Work {
    match () {
        () if is!(word, "00011111") => Work::Whole(2),
        () if is!(word, "00011110 .. 1 000011 10000") => Work::Whole(1),
        () if is!(word, "00011110 .. 1 ..... 0... 10" | "00011110 .. 1 ..... 1000 10") => {
            Work::Whole(1)
        }
        () if is!(word, "00011110 .. 1 ..... .... 10") => UNKNOWN,
        () => Work::None,
    }
}

/// Decodes the usual size field, bits 23 and 22.
fn by_size(word: Word) -> Option<Precision> {
    [None, None, Some(Single), Some(Double)][word.bits(23, 22)]
}

/// Classifies a NEON instruction. The patterns begin with 0 and the Q and U bits.
fn neon(word: Word) -> (Option<Precision>, Work) {
    let by_sz = Some(if word.bit(22) { Double } else { Single });
    match () {
        () if is!(word, "0.. .1110 .. 1 ..... 11... 1") => (by_sz, three_same(word)),
        // fsqrt
        () if is!(word, "0.1 01110 1. 10000 11111 10") => (by_sz, Work::Whole(1)),
        // Across lanes, and scalar pairwise.
        () if is!(word, "0.1 .1110 .. 11000 011.. 10") => (by_sz, Work::Reduction),
        // fcmla, fcadd
        () if is!(word, "0.1 01110 .. 0 ..... 110.. 1") => (by_size(word), Work::Whole(2)),
        () if is!(word, "0.1 01110 .. 0 ..... 111.0 1") => (by_size(word), Work::Whole(1)),
        () if is!(word, "0.. 01110 .. 0 ..... 11... 1") => (None, MIXED),
        () if is!(word, "0.. .1111 .. ...... .... . 0") => (by_size(word), by_element(word)),
        () => (None, Work::None),
    }
}

fn three_same(word: Word) -> Work {
    match (word.bit(29), word.bits(13, 11)) {
        // fmla, fmls; frecps, frsqrts
        (false, 0b001 | 0b111) => Work::Whole(2),
        // fmlal, fmlsl and their second halves
        (false, 0b101) | (true, 0b001) => MIXED,
        // Comparisons, and fscale.
        (_, 0b100) | (true, 0b101) => Work::None,
        (true, 0b111) if word.bit(23) => Work::None,
        _ => Work::Whole(1),
    }
}

fn by_element(word: Word) -> Work {
    match (word.bit(29), word.bits(15, 12)) {
        // fmla, fmls; fcmla
        (false, 0b0001 | 0b0101) | (true, 0b0001 | 0b0011 | 0b0101 | 0b0111) => Work::Whole(2),
        // fmul, fmulx
        (_, 0b1001) => Work::Whole(1),
        (false, 0b0000 | 0b0100) | (true, 0b1000 | 0b1100) => MIXED,
        // bfdot, bfmlal
        (false, 0b1111) if word.bit(22) => MIXED,
        _ => Work::None,
    }
}

fn sve(word: Word) -> (Option<Precision>, Work) {
    // Indexed fcmla gives the size field another meaning.
    if is!(word, "01100100 1. 1 ..... 0001") {
        return (word.bit(22).then_some(Single), Work::Whole(2));
    }
    (by_size(word), if word.bit(24) { sve_basic(word) } else { sve_compound(word) })
}

/// The patterns begin with the opcode and the size.
fn sve_basic(word: Word) -> Work {
    match () {
        // The eight multiply-adds.
        () if word.bit(21) => Work::Predicated(2),
        // fadd, fsub, fmul, ftsmul
        () if is!(word, "01100101 .. 0 ..... 000 0") => Work::Whole(1),
        // frecps, frsqrts; ftmad
        () if is!(word, "01100101 .. 0 ..... 000 11" | "01100101 .. 010 ... 100 000") => {
            Work::Whole(2)
        }
        // fscale
        () if is!(word, "01100101 .. 00 1001 100") => Work::None,
        // With a vector; with an immediate; fsqrt; fadda
        () if is!(
            word,
            "01100101 .. 00 .... 100"
                | "01100101 .. 011 ... 100"
                | "01100101 .. 001 101 101"
                | "01100101 .. 011 000 001"
        ) =>
        {
            Work::Predicated(1)
        }
        () if is!(word, "01100101 .. 000 ... 001") => Work::Reduction,
        // Comparisons; estimates; comparisons with zero; rounding and conversion
        () if is!(
            word,
            "01100101 .. 0 ..... .1."
                | "01100101 .. 001 ... 001"
                | "01100101 .. 010 ... 001"
                | "01100101 .. 0 ..... 101"
        ) =>
        {
            Work::None
        }
        () => UNKNOWN,
    }
}

fn sve_compound(word: Word) -> Work {
    match () {
        // fcmla
        () if is!(word, "01100100 .. 0 ..... 0") => Work::Predicated(2),
        // fcadd; pairwise
        () if is!(word, "01100100 .. 00000 . 100" | "01100100 .. 010 ... 100") => {
            Work::Predicated(1)
        }
        // Conversion of odd elements.
        () if is!(word, "01100100 .. 0010 .. 101") => Work::None,
        // Indexed fmla and fmls, and fmul.
        () if is!(word, "01100100 .. 1 ..... 00000") => Work::Whole(2),
        () if is!(word, "01100100 .. 1 ..... 001000") => Work::Whole(1),
        // fmmla adds two products to each element.
        () if is!(word, "01100100 1. 1 ..... 111001") => Work::Whole(4),
        () if is!(
            word,
            "01100100 .. 1 ..... 01" | "01100100 .. 1 ..... 10" | "01100100 0. 1 ..... 111001"
        ) =>
        {
            MIXED
        }
        () => UNKNOWN,
    }
}
