//! These tests need no particular processor. `tests/programs/count/instructions.c` executes the
//! instructions.

use eaves_shared_counts::Precision::{Double, Single};
use eaves_shared_counts::Width;
use iced_x86::Register::*;
use iced_x86::{Code, InstructionInfoFactory, MemoryOperand};

use super::*;
use crate::amounts::Amounts;
use crate::x86::effects::Factor;

fn effects(instruction: &Instruction) -> Effects {
    Effects::of(instruction, InstructionInfoFactory::new().info(instruction), Option::None)
}

#[test]
fn lanes_weigh_1_2_4_8_in_double_and_1_4_8_16_in_single() {
    let additions = [
        (
            Double,
            [
                Code::VEX_Vaddsd_xmm_xmm_xmmm64,
                Code::VEX_Vaddpd_xmm_xmm_xmmm128,
                Code::VEX_Vaddpd_ymm_ymm_ymmm256,
                Code::EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er,
            ],
            [1, 2, 4, 8],
        ),
        (
            Single,
            [
                Code::VEX_Vaddss_xmm_xmm_xmmm32,
                Code::VEX_Vaddps_xmm_xmm_xmmm128,
                Code::VEX_Vaddps_ymm_ymm_ymmm256,
                Code::EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er,
            ],
            [1, 4, 8, 16],
        ),
    ];
    for (precision, codes, weights) in additions {
        for (((code, register), width), weight) in
            codes.into_iter().zip([XMM0, XMM0, YMM0, ZMM0]).zip(Width::ALL).zip(weights)
        {
            let mut expected = Amounts::default();
            expected.add(Counter::Instructions, 1);
            expected.add(Counter::FlopInstructions(precision, width), 1);
            expected.add(Counter::Flops(precision, width), weight);
            assert_eq!(
                effects(&Instruction::with3(code, register, register, register).unwrap()).fixed,
                expected,
                "{code:?}"
            );
        }
    }
}

#[test]
fn every_instruction_of_the_fma_extensions_counts_two_a_lane() {
    use iced_x86::CpuidFeature::{FMA, FMA4};
    let fused: Vec<_> =
        Code::values().filter(|code| matches!(code.cpuid_features(), [FMA | FMA4])).collect();
    // Intel's 60 mnemonics alone have 96 forms.
    assert!(fused.len() > 96);
    for code in fused {
        let mut instruction = Instruction::with_declare_byte_1(0);
        instruction.set_code(code);
        instruction.set_op0_register(XMM0);
        let fixed = effects(&instruction).fixed;
        let flops: u32 = [Double, Single]
            .into_iter()
            .flat_map(|precision| {
                Width::ALL.map(|width| fixed.of(Counter::Flops(precision, width)))
            })
            .sum();
        let operand = instruction.memory_size();
        assert_eq!(
            flops as usize,
            2 * operand.element_count().min(16 / operand.element_size()),
            "{code:?}"
        );
    }
}

#[test]
fn a_mask_makes_flops_and_bytes_depend_on_its_bits() {
    let mut fma = Instruction::with3(
        Code::EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
        ZMM0,
        ZMM1,
        MemoryOperand::with_base(RAX),
    )
    .unwrap();
    fma.set_op_mask(K3);
    let found = effects(&fma);
    assert_eq!(found.factor, Some(Factor::MaskBits { mask: K3, lanes: 8 }));
    let flops = Counter::Flops(Double, Width::Bits512);
    assert_eq!(
        [flops, Counter::LoadBytes, Counter::Loads]
            .map(|counter| (found.fixed.of(counter), found.scaled.of(counter))),
        [(0, 2), (0, 8), (1, 0)]
    );
}

#[test]
fn an_unclassifiable_instruction_marks_its_counters_unknown() {
    let gaps = |instruction| {
        UnclassifiedKind::ALL
            .into_iter()
            .filter(|&gap| effects(&instruction).fixed.of(Counter::Unclassified(gap)) != 0)
            .collect::<Vec<_>>()
    };
    assert_eq!(gaps(Instruction::default()), UnclassifiedKind::ALL);
    assert_eq!(
        gaps(Instruction::with3(Code::VEX_Tdpbf16ps_tmm_tmm_tmm, TMM0, TMM1, TMM2).unwrap()),
        [UnclassifiedKind::SingleFlops]
    );
    assert_eq!(
        gaps(Instruction::with1(Code::Xsavec_mem, MemoryOperand::with_base(RSP)).unwrap()),
        [UnclassifiedKind::Accesses]
    );
}
