//! Recognises basic blocks that only spin-wait, and so run a different number of times in every
//! run.

use eaves_shared_counts::Counter;
use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic};

use super::analysis::AnalysedInstruction;
use super::effects::Effects;

/// How far to search for a spin loop, on each side of a block's start.
pub const SEARCH_BYTES: usize = 96;
const PAUSE: [u8; 2] = [0xf3, 0x90];
/// OpenBLAS waits with these instead. A compiler would pad with one long `nop`.
const NOPS: [u8; 8] = [0x90; 8];
const MAX_SPIN_INSTRUCTIONS: usize = 20;

/// `surrounding_code` returns [`SEARCH_BYTES`] bytes of code on each side of the block's start.
pub fn is_waiting(
    block: &[AnalysedInstruction<'_>],
    in_thread_runtime: bool,
    surrounding_code: impl FnOnce() -> [u8; 2 * SEARCH_BYTES],
) -> bool {
    let has = |test: fn(&Effects) -> bool| block.iter().any(|analysed| test(&analysed.effects));
    if has(Effects::has_flops) {
        return false;
    }
    if in_thread_runtime {
        return true;
    }
    if block.len() > MAX_SPIN_INSTRUCTIONS || has(stores) {
        return false;
    }
    let code = surrounding_code();
    (code.windows(2).any(|pair| pair == PAUSE) || code.windows(NOPS.len()).any(|it| it == NOPS))
        && spins(&code, SEARCH_BYTES, false, MAX_SPIN_INSTRUCTIONS)
}

fn stores(effects: &Effects) -> bool {
    effects.fixed.of(Counter::Stores) + effects.scaled.of(Counter::Stores) != 0
}

/// Whether some path from `at` leads back to the block's start, executes `pause` or its
/// like, and stores nothing.
fn spins(code: &[u8], at: usize, paused: bool, steps: usize) -> bool {
    if at == SEARCH_BYTES && steps != MAX_SPIN_INSTRUCTIONS {
        return paused;
    }
    let Some(rest) = code.get(at..).filter(|_| steps != 0) else { return false };
    let instruction = Decoder::with_ip(64, rest, at as u64, DecoderOptions::NONE).decode();
    let effects = Effects::of(&instruction, InstructionInfoFactory::new().info(&instruction), None);
    let paused = paused || instruction.mnemonic() == Mnemonic::Pause || rest.starts_with(&NOPS);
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
