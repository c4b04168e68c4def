//! Counts an x86-64 instruction's FLOPs. Add, subtract, multiply, divide, square root, minimum and
//! maximum count 1 per active lane, and a fused multiply-add counts 2.

use eaves_shared_counts::{Counter, Precision, UnclassifiedKind, Width};
use iced_x86::{EncodingKind, Instruction, Mnemonic};

use super::effects::{Effects, mask_bits};
use super::mnemonic::MnemonicName;

/// Whether the instruction could have FLOPs. This is much quicker than counting them.
pub fn may_count(instruction: &Instruction) -> bool {
    let target = instruction.op0_register();
    target.is_vector_register()
        || target.is_tmm()
        || instruction.is_invalid()
        || is_x87_arithmetic(instruction.mnemonic())
}

/// Adds the FLOPs to `effects`. Returns whether this is vector-unit arithmetic, whose memory
/// operand has one element per lane.
pub fn count(instruction: &Instruction, effects: &mut Effects) -> bool {
    if is_x87_arithmetic(instruction.mnemonic()) {
        effects.fixed.add(Counter::X87, 1);
        return false;
    }
    if !may_count(instruction) {
        return false;
    }
    let target = instruction.op0_register();
    let name = MnemonicName::of(instruction);
    let name = name.as_str();
    let name = if instruction.encoding() == EncodingKind::Legacy {
        name
    } else {
        name.strip_prefix('v').unwrap_or(name)
    };
    let Some((stem, suffix)) = name.split_at_checked(name.len().saturating_sub(2)) else {
        return false;
    };
    let (precision, element_bytes) = match suffix {
        "pd" | "sd" => (Precision::Double, 8),
        "ps" | "ss" => (Precision::Single, 4),
        _ => return false,
    };
    let (width, lanes) = match (suffix.starts_with('s'), target.size()) {
        (true, _) => (Width::Scalar, 1),
        (false, 16) => (Width::Bits128, 16 / element_bytes),
        (false, 32) => (Width::Bits256, 32 / element_bytes),
        (false, _) => (Width::Bits512, 64 / element_bytes),
    };
    let flops = Counter::Flops(precision, width);

    if is_mixed_product(stem) && precision == Precision::Single {
        effects.mark_unknown(UnclassifiedKind::SingleFlops);
        return false;
    } else if stem == "dp" {
        // The immediate selects the products that are summed in each 128 bits.
        let products = (instruction.immediate8() >> 4 & ((1 << (16 / element_bytes)) - 1))
            .count_ones() as usize;
        effects.fixed.add(flops, (2 * products).saturating_sub(1) * (target.size() / 16));
    } else {
        let Some(per_lane) = flops_per_lane(stem) else { return false };
        match mask_bits(instruction, lanes) {
            Some(active) => effects.add_per(active, flops, per_lane),
            None => effects.fixed.add(flops, per_lane * lanes),
        }
    }
    effects.fixed.add(Counter::FlopInstructions(precision, width), 1);
    true
}

fn flops_per_lane(stem: &str) -> Option<usize> {
    match stem.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "add" | "sub" | "mul" | "div" | "sqrt" | "min" | "max" | "range" | "addsub" | "hadd"
        | "hsub" => Some(1),
        "fmadd" | "fmsub" | "fnmadd" | "fnmsub" | "fmaddsub" | "fmsubadd" => Some(2),
        _ => None,
    }
}

/// Whether the products accumulate in single precision but have no agreed FLOP count. That holds
/// for 16-bit inputs (AVX512-BF16, AMX) and for Xeon Phi's four-step FMA.
fn is_mixed_product(stem: &str) -> bool {
    ["dpbf16", "tdp", "tcmm", "4f"].iter().any(|start| stem.starts_with(start))
}

fn is_x87_arithmetic(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Fadd | Faddp | Fiadd | Fsub | Fsubp | Fisub | Fsubr | Fsubrp | Fisubr)
        || matches!(
            mnemonic,
            Fmul | Fmulp | Fimul | Fdiv | Fdivp | Fidiv | Fdivr | Fdivrp | Fidivr | Fsqrt
        )
}
