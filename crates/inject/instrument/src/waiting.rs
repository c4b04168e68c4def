//! Recognises blocks that only wait, and so run a different number of times in every run.

use eaves_shared_counts::Counter;
use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic};

use crate::effects::{Analysed, Effects};

/// The bytes on each side of a block's start in which a spin loop is looked for.
pub const REACH: usize = 96;
const PAUSE: [u8; 2] = [0xf3, 0x90];
/// In instructions.
const LONGEST_SPIN: usize = 20;

/// `surroundings` gives the code from [`REACH`] bytes before the block to as many after its start.
pub fn is_waiting(
    block: &[Analysed<'_>],
    in_thread_runtime: bool,
    surroundings: impl FnOnce() -> [u8; 2 * REACH],
) -> bool {
    let has = |test: fn(&Effects) -> bool| block.iter().any(|analysed| test(&analysed.effects));
    if has(Effects::has_flops) {
        return false;
    }
    if in_thread_runtime {
        return true;
    }
    if block.len() > LONGEST_SPIN || has(stores) {
        return false;
    }
    let code = surroundings();
    code.windows(2).any(|pair| pair == PAUSE) && spins(&code, REACH, false, LONGEST_SPIN)
}

fn stores(effects: &Effects) -> bool {
    effects.fixed.of(Counter::Stores) + effects.scaled.of(Counter::Stores) != 0
}

/// Whether some path from `at` leads back to the middle of the code, pauses, and stores nothing.
fn spins(code: &[u8], at: usize, paused: bool, steps: usize) -> bool {
    if at == REACH && steps != LONGEST_SPIN {
        return paused;
    }
    let Some(rest) = code.get(at..).filter(|_| steps != 0) else { return false };
    let instruction = Decoder::with_ip(64, rest, at as u64, DecoderOptions::NONE).decode();
    let effects = Effects::of(&instruction, InstructionInfoFactory::new().info(&instruction), None);
    let paused = paused || instruction.mnemonic() == Mnemonic::Pause;
    let from = |next: u64| spins(code, next as usize, paused, steps - 1);
    !stores(&effects)
        && !effects.has_flops()
        && match instruction.flow_control() {
            FlowControl::Next => from(instruction.next_ip()),
            FlowControl::UnconditionalBranch => from(instruction.near_branch_target()),
            FlowControl::ConditionalBranch => {
                from(instruction.next_ip()) || from(instruction.near_branch_target())
            }
            _ => false,
        }
}
