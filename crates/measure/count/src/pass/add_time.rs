//! Times one add to memory on this processor, which is the unit of instrumentation's added work.

use std::arch::asm;
use std::sync::LazyLock;
use std::time::Instant;

const WORDS: usize = 32;
const ROUNDS: usize = 2000;
const TRIALS: usize = 5;

/// The seconds for each of many independent adds.
pub static ADD_SECONDS: LazyLock<f64> = LazyLock::new(|| {
    let trial = |_| {
        let (mut words, start) = ([0u64; WORDS], Instant::now());
        add_to_each(&mut words);
        start.elapsed().as_secs_f64() / (WORDS * ROUNDS) as f64
    };
    (0..TRIALS).map(trial).fold(f64::MAX, f64::min)
});

/// It is in assembly, so that a debug build times the same code.
fn add_to_each(words: &mut [u64; WORDS]) {
    // SAFETY: the code changes only the words, the flags and the registers that it names.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "2:",
            ".set word_offset, 0",
            ".rept {count}",
            "add qword ptr [{words} + word_offset], 1",
            ".set word_offset, word_offset + 8",
            ".endr",
            "dec {rounds}",
            "jnz 2b",
            count = const WORDS,
            words = in(reg) words.as_mut_ptr(),
            rounds = inout(reg) ROUNDS => _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "2:",
            "mov {next}, {words}",
            ".rept {count}",
            "ldr {value}, [{next}]",
            "add {value}, {value}, 1",
            "str {value}, [{next}], 8",
            ".endr",
            "subs {rounds}, {rounds}, 1",
            "b.ne 2b",
            count = const WORDS,
            words = in(reg) words.as_mut_ptr(),
            rounds = inout(reg) ROUNDS => _,
            next = out(reg) _,
            value = out(reg) _,
            options(nostack),
        );
    }
}

#[test]
fn every_word_gets_one_add_in_each_round() {
    let mut words = [0; WORDS];
    add_to_each(&mut words);
    assert_eq!(words, [ROUNDS as u64; WORDS]);
}
