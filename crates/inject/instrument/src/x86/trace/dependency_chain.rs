//! Finds a loop's longest loop-carried dependency chain of floating-point instructions.

use iced_x86::{InstructionInfoFactory, OpAccess};

use crate::x86::analysis::AnalysedInstruction;

/// This many iterations let a chain that passes through several registers show its growth.
const ROUNDS: u32 = 4;

/// Returns how many floating-point instructions each iteration adds to the longest chain through
/// vector registers. It is 0 unless the block is a whole loop.
pub fn chain_growth_per_iteration(block: &[AnalysedInstruction<'_>]) -> usize {
    if !crate::x86::block::is_loop(block) {
        return 0;
    }
    let (mut analyser, mut depths) = (InstructionInfoFactory::new(), [0u32; 32]);
    let mut longest_after = |rounds| {
        for analysed in (0..rounds).flat_map(|_| block) {
            let used = analyser.info(analysed.instruction).used_registers();
            let vectors = || used.iter().filter(|it| it.register().is_vector_register());
            let read = vectors().filter(|it| it.access() != OpAccess::Write);
            let depth = read.map(|it| depths[it.register().number()]).max().unwrap_or(0);
            for written in
                vectors().filter(|it| !matches!(it.access(), OpAccess::Read | OpAccess::CondRead))
            {
                depths[written.register().number()] =
                    depth + u32::from(analysed.effects.has_flops());
            }
        }
        depths
    };
    let (before, after) = (longest_after(ROUNDS), longest_after(ROUNDS));
    let growth = before.iter().zip(after).map(|(&before, after)| after.saturating_sub(before));
    (growth.max().unwrap_or(0) / ROUNDS) as usize
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions};

    use super::*;

    fn chain_growth(body: &[&[u8]]) -> usize {
        let mut code = body.concat();
        code.extend([0x75, 0u8.wrapping_sub(code.len() as u8 + 2)]);
        let instructions: Vec<_> =
            Decoder::new(64, &code, DecoderOptions::NONE).into_iter().collect();
        chain_growth_per_iteration(&AnalysedInstruction::block(&instructions, false))
    }

    #[test]
    fn only_arithmetic_that_feeds_itself_counts() {
        let load_1: &[u8] = b"\xf2\x0f\x10\x08";
        let multiply_1: &[u8] = b"\xf2\x0f\x59\x0b";
        let add_1_to_0: &[u8] = b"\xf2\x0f\x58\xc1";
        let add_1_to_2: &[u8] = b"\xf2\x0f\x58\xd1";
        assert_eq!(chain_growth(&[load_1, multiply_1]), 0);
        assert_eq!(chain_growth(&[load_1, multiply_1, add_1_to_0]), 1);
        assert_eq!(chain_growth(&[load_1, add_1_to_0, add_1_to_2]), 1);
        assert_eq!(chain_growth(&[load_1, add_1_to_0, load_1, add_1_to_0]), 2);
    }
}
