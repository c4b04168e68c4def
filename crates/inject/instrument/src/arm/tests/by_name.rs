//! An independent classifier for the tests, which works from an instruction's disassembly and not
//! its encoding.

use eaves_shared_counts::{Counter, Precision, UnclassifiedKind, Width};

use crate::arm::effects::{ActiveLanes, Effects, Processor};

pub const PROCESSOR: Processor = Processor { vector_bytes: 32, zeroed_bytes: 64 };

const ONE_FLOP: &str = "fadd fsub fsubr fmul fmulx fnmul fdiv fdivr fsqrt fabd fmax fmin fmaxnm \
    fminnm faddp fmaxp fminp fmaxnmp fminnmp fcadd fadda ftsmul";
const TWO_FLOPS: &str = "fmadd fmsub fnmadd fnmsub fmla fmls fnmla fnmls fmad fmsb fnmad fnmsb \
    fcmla frecps frsqrts ftmad";
const REDUCTIONS: &str = "faddv fmaxv fminv fmaxnmv fminnmv";
const MIXED: &str = "fmlal fmlsl bfdot bfmlal bfmmla";
const BRANCHES: &str = "b bl br blr ret cbz cbnz tbz tbnz braa brab blraa blrab braaz brabz blraaz \
    blrabz retaa retab";
const ATOMICS: &str = "ldadd ldclr ldeor ldset ldsmax ldsmin ldumax ldumin swp cas";
const UNKNOWN_ACCESSES: &str = "cpy setp setm sete setg ldg stg stzg st2g stz2g ld64b st64b";

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

fn starts_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| name.starts_with(entry))
}

fn size_of_letter(letter: char) -> Option<usize> {
    "bhsdq".find(letter).map(|position| 1 << position)
}

/// Returns the number of lanes, unless the vector is scalable or indexed, and the size of an
/// element.
fn shape(register: &str) -> (Option<usize>, usize) {
    let Some((_, suffix)) = register.split_once('.') else {
        let letter = register.chars().next().unwrap();
        return (Some(1), size_of_letter(letter).unwrap_or(if letter == 'w' { 4 } else { 8 }));
    };
    let (lanes, letter) = suffix.split_at(suffix.find(char::is_alphabetic).unwrap());
    (lanes.parse().ok(), size_of_letter(letter.chars().next().unwrap()).unwrap())
}

fn governed(operands: &str, element_bytes: usize) -> Option<ActiveLanes> {
    let predicate = operands.split_once(", p")?.1[..1].parse().ok()?;
    Some(ActiveLanes { predicate, element_bytes, minus_one: false })
}

pub fn effects(name: &str, operands: &str) -> Effects {
    let mut effects = Effects::default();
    effects.fixed.add(Counter::Instructions, 1);
    let is_memory = starts_among("ld st swp cas", name);
    if operands.contains("za") {
        effects.mark_unknown(&UnclassifiedKind::ALL);
    } else if is_among(BRANCHES, name) || starts_among("b. bc.", name) {
        effects.fixed.add(Counter::Branches, 1);
    } else if starts_among(MIXED, name) {
        effects.mark_unknown(&[UnclassifiedKind::SingleFlops]);
    } else if starts_among(UNKNOWN_ACCESSES, name) && !is_among("cpy stgp", name) {
        effects.mark_unknown(&[UnclassifiedKind::Accesses]);
    } else if is_memory {
        add_accesses(name, operands, &mut effects);
    } else if name == "sys" && operands.starts_with("#3, C7, C4, #1") {
        effects.fixed.add(Counter::Stores, 1);
        effects.fixed.add(Counter::StoreBytes, PROCESSOR.zeroed_bytes);
    } else {
        add_flops(name, operands, &mut effects);
    }
    effects
}

fn add_flops(name: &str, operands: &str, effects: &mut Effects) {
    let lists = [(ONE_FLOP, 1), (TWO_FLOPS, 2), (REDUCTIONS, 1), ("fmmla", 4)];
    let Some((list, each)) = lists.into_iter().find(|(list, _)| is_among(list, name)) else {
        return;
    };
    let (lanes, element_bytes) = shape(operands.split(',').next().unwrap());
    let precision = match element_bytes {
        4 => Precision::Single,
        8 => Precision::Double,
        _ => return,
    };
    let width = match () {
        () if operands.contains('z') => Width::Bits256,
        () if operands.starts_with('v') || list == REDUCTIONS => Width::Bits128,
        () => Width::Scalar,
    };
    let flops = Counter::Flops(precision, width);
    effects.fixed.add(Counter::FlopInstructions(precision, width), 1);
    match (governed(operands, element_bytes), list == REDUCTIONS) {
        (Some(active), minus_one) => {
            effects.add_per(ActiveLanes { minus_one, ..active }, flops, each)
        }
        (None, true) => effects.fixed.add(flops, 3),
        (None, false) => {
            effects.fixed.add(flops, each * lanes.unwrap_or(PROCESSOR.vector_bytes / element_bytes))
        }
    }
}

fn add_accesses(name: &str, operands: &str, effects: &mut Effects) {
    let (load, store) =
        ((Counter::Loads, Counter::LoadBytes), (Counter::Stores, Counter::StoreBytes));
    let directions = match () {
        () if starts_among(ATOMICS, name) => vec![load, store],
        () if name.starts_with("ld") => vec![load],
        () => vec![store],
    };
    let last = name.chars().next_back().unwrap();
    let in_memory = if last == 'w' { Some(4) } else { size_of_letter(last) };
    let registers = name.chars().find_map(|digit| digit.to_digit(10)).unwrap_or(1) as usize;
    for (accesses, bytes) in directions {
        if operands.starts_with("{z") && !name.starts_with("ld1r") {
            let lanes = governed(operands, shape(operands).1).unwrap();
            effects.add_per(lanes, bytes, registers * in_memory.unwrap());
            if operands.split_once('[').unwrap().1.replace("xzr", "").contains('z') {
                effects.add_per(lanes, accesses, 1);
                continue;
            }
        } else {
            effects.fixed.add(bytes, whole_bytes(name, operands, in_memory, registers));
        }
        effects.fixed.add(accesses, 1);
    }
}

/// `in_memory` and `registers` are what the name's last letter and its digit would mean.
fn whole_bytes(name: &str, operands: &str, in_memory: Option<usize>, registers: usize) -> usize {
    match operands.as_bytes() {
        [b'z', ..] => PROCESSOR.vector_bytes,
        [b'p', ..] => PROCESSOR.vector_bytes / 8,
        [b'{', b'z', ..] if name.starts_with("ld1rq") => 16,
        [b'{', b'z', ..] if name.starts_with("ld1ro") => 32,
        [b'{', b'z', ..] => in_memory.unwrap(),
        [b'{', ..] => match shape(operands) {
            (Some(lanes), bytes) if !name.ends_with('r') => listed(operands) * lanes * bytes,
            (_, bytes) => registers * bytes,
        },
        _ => {
            // An exclusive store's first operand is its status.
            let data = operands.split(", ").nth(starts_among("stx stlx", name).into()).unwrap();
            let is_pair = starts_among("ldp casp", name) || name.ends_with('p') && name != "swp";
            let is_named = name.ends_with(['b', 'h', 'w']) && name != "ldrab";
            (1 + usize::from(is_pair)) * in_memory.filter(|_| is_named).unwrap_or(shape(data).1)
        }
    }
}

/// Counts the registers in braces, which may be given as a range.
fn listed(operands: &str) -> usize {
    let list = &operands[1..operands.find('}').unwrap()];
    let number =
        |register: &str| register[1..].split('.').next().unwrap().parse::<usize>().unwrap();
    match list.split_once('-') {
        Some((first, last)) => (number(last) + 32 - number(first)) % 32 + 1,
        None => list.split(',').count(),
    }
}
