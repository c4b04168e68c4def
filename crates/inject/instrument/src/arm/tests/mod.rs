//! Checks the classifier and the generated code against GNU's assembler and disassembler, on any
//! host.

mod by_name;

use std::collections::BTreeMap;
use std::process::Command;

use eaves_shared_counts::Precision::Double;
use eaves_shared_counts::{Counter, CounterSet, Thread, UnclassifiedKind, Width};
use eaves_testkit::{need_tool, run};

use self::by_name::PROCESSOR;
use super::block;
use super::effects::Effects;
use super::emit::Emitter;
use super::word::Word;
use crate::plan::{Insertion, Plan, Unclassified};

/// Runs a script that turns the file `in` into the file `out`.
fn convert(script: &str, input: &[u8]) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("in"), input).unwrap();
    run(Command::new("sh").args(["-c", script]).current_dir(&dir)).succeeded();
    std::fs::read(dir.path().join("out")).unwrap()
}

fn assemble(text: &str) -> Vec<Word> {
    let script = "aarch64-linux-gnu-as -march=armv9-a+sme in -o o && aarch64-linux-gnu-objcopy -O binary o out";
    let bytes = convert(script, format!("{text}\n").as_bytes());
    bytes.as_chunks().0.iter().map(|&word| Word(u32::from_le_bytes(word))).collect()
}

/// Returns random words, with extra ones where the encodings of interest are sparse.
fn sample() -> Vec<Word> {
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 32) as u32
    };
    let mut words: Vec<u32> = (0..150_000).map(|_| random()).collect();
    // Each value of the bits that tell floating-point instructions apart.
    for top in [0x1e, 0x2e, 0x4e, 0x5e, 0x6e, 0x7e, 0x64, 0x65] {
        words.extend((0..1 << 14).map(|middle| top << 24 | middle << 10 | random() & 0x3df));
    }
    words.extend([0xd50b7420, 0xd65f03c0, 0xd63f0020, 0xd61f0020, 0xd4000001]);
    words.into_iter().map(Word).collect()
}

#[test]
fn every_instruction_counts_as_its_name_and_operands_say() {
    need_tool!("aarch64-linux-gnu-objdump");
    let words = sample();
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.0.to_le_bytes()).collect();
    let script = "aarch64-linux-gnu-objdump -Dz -b binary -m aarch64 -M no-aliases in >out";
    let listing = String::from_utf8(convert(script, &bytes)).unwrap();
    let lines: Vec<_> = listing.lines().filter_map(|line| line.splitn(3, '\t').nth(2)).collect();
    assert_eq!(lines.len(), words.len());

    let (mut wrong, mut checked) = (BTreeMap::new(), 0);
    for (&word, line) in words.iter().zip(lines).filter(|(_, line)| !line.starts_with(".inst")) {
        let (name, operands) = line.split_once('\t').unwrap_or((line, ""));
        let (found, expected) = (Effects::of(word, PROCESSOR), by_name::effects(name, operands));
        checked += 1;
        if found != expected {
            wrong.insert(name, format!("{:08x} {line}\n  {found:?}\n  {expected:?}", word.0));
        }
    }
    assert!(checked > 80_000, "{checked}");
    assert!(wrong.is_empty(), "{}", wrong.into_values().collect::<Vec<_>>().join("\n"));
}

#[test]
fn instructions_newer_than_the_tables_mark_their_counters_unknown() {
    // These are SVE2.1's faddqv, fclamp and ld1q.
    let cases = [
        (0x64d0a000, UnclassifiedKind::DoubleFlops),
        (0x64e02400, UnclassifiedKind::DoubleFlops),
        (0xc400a000, UnclassifiedKind::Accesses),
    ];
    for (word, gap) in cases {
        let effects = Effects::of(Word(word), PROCESSOR);
        assert_eq!(effects.fixed.of(Counter::Unclassified(gap)), 1, "{word:x}");
    }
}

fn plan(text: &str, counters: &[Counter]) -> Plan<u32> {
    let mut enabled = CounterSet::default();
    counters.iter().for_each(|&counter| enabled.insert(counter));
    block::plan(&assemble(text), PROCESSOR, Emitter { enabled, slots: 800 })
}

/// The code that adds to the first counter.
fn counting(on_lanes: bool, before: &str, additions: &str) -> Vec<u32> {
    let counter = core::mem::offset_of!(Thread, counters);
    let spills = |verb| {
        let third = if on_lanes { format!("{verb} x18, [x28, 824]") } else { String::new() };
        format!("{verb} x16, [x28, 808]; {verb} x17, [x28, 816]; {third}")
    };
    let (save, restore) = (spills("str"), spills("ldr"));
    let text = format!(
        "{save}; ldr x16, [x28, 800]; {before}
         ldr x17, [x16, {counter}]; {additions}; str x17, [x16, {counter}]; {restore}"
    );
    assemble(&text).into_iter().map(|word| word.0).collect()
}

#[test]
fn a_constant_is_added_once_however_large() {
    need_tool!("aarch64-linux-gnu-as");
    let plan = plan(".rept 65; dc zva, x0; .endr", &[Counter::StoreBytes]);
    let code = counting(false, "", "add x17, x17, 64; add x17, x17, 4096");
    assert_eq!(plan.insertions, [Insertion { before: 0, code }]);
}

#[test]
fn lanes_are_counted_again_once_their_predicate_may_have_changed() {
    need_tool!("aarch64-linux-gnu-as");
    let text = "fmla z0.d, p3/m, z1.d, z2.d; incd x0; fadd z0.d, p3/m, z0.d, z1.d
                whilelo p3.d, x0, x1; fmul z0.d, p3/m, z0.d, z1.d; faddv d0, p3, z0.d";
    let count = "cntp x18, p3, p3.d";
    let minus_one = format!("{count}; sub x18, x18, 1; add x18, x18, x18, lsr 63");
    assert_eq!(
        plan(text, &[Counter::Flops(Double, Width::Bits256)]).insertions,
        [
            Insertion {
                before: 0,
                code: counting(true, count, "add x17, x17, x18; add x17, x17, x18, lsl 1")
            },
            Insertion { before: 4, code: counting(true, count, "add x17, x17, x18") },
            Insertion { before: 5, code: counting(true, &minus_one, "add x17, x17, x18") },
            Insertion { before: 0, code: Vec::new() },
        ]
    );
}

#[test]
fn only_unknown_counters_that_this_run_enables_are_reported() {
    need_tool!("aarch64-linux-gnu-as");
    let plan =
        plan("nop; smstart; smstop za", &[Counter::Unclassified(UnclassifiedKind::DoubleFlops)]);
    assert_eq!(plan.unclassified, [Unclassified { index: 1, gap: UnclassifiedKind::DoubleFlops }]);
}
