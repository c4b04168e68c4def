//! Adds the static description of a basic block to the profile.

use alloc::vec::Vec;

use eaves_shared_counts::{Counter, Precision, UnclassifiedKind, Width};
use eaves_shared_profile::{BlockHead, Flow, InstructionRecord, SiteRecord, Unit, Work};
use iced_x86::{FlowControl, Register, UsedMemory};

use super::dependency_chain::chain_growth_per_iteration;
use super::layout::AccessSite;
use super::request::BlockRequest;
use crate::amounts::Amounts;
use crate::x86::analysis::AnalysedInstruction;
use crate::x86::effects::register_bit;
use crate::x86::mnemonic::MnemonicName;

/// Returns the offset of the block's tallies, if the run has a profile and that has room.
pub fn add_to_profile(
    request: &BlockRequest<'_>,
    sites: &[AccessSite],
    is_waiting: bool,
) -> Option<u64> {
    if request.shared_profile.header().profiles.get() == 0 {
        return None;
    }
    let (module, start) = request.module.map_or((0, 0), |module| (module.id, module.start));
    let (first, last) = (request.block.first()?.instruction, request.block.last()?.instruction);
    let flow = match last.flow_control() {
        FlowControl::ConditionalBranch => Flow::Branch,
        FlowControl::UnconditionalBranch => Flow::Jump,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::Return | FlowControl::Exception => Flow::Return,
        _ => Flow::Next,
    };
    let (address, target) = (first.ip() - start, last.near_branch_target().wrapping_sub(start));
    let site_record = |site: &AccessSite| SiteRecord {
        instruction: site.instruction,
        access_type: site.access_type,
        bytes: if site.kind.has_units() { 0 } else { site.bytes },
    };
    // Optimised code may walk through an array with RBP.
    let keeps_frame =
        request.block.iter().all(|it| it.written_registers & register_bit(Register::RBP) == 0);
    let mut instructions: Vec<_> =
        request.block.iter().map(|it| instruction_record(it, keeps_frame)).collect();
    let arithmetic = instructions.iter_mut().filter(|record| record.unit.is_some());
    arithmetic
        .take(chain_growth_per_iteration(request.block))
        .for_each(|record| record.is_in_dependency_chain = true);
    request.shared_profile.add_block(
        &BlockHead { module, address, flow, target, is_waiting },
        &instructions,
        &sites.iter().map(site_record).collect::<Vec<_>>(),
    )
}

fn instruction_record(analysed: &AnalysedInstruction<'_>, keeps_frame: bool) -> InstructionRecord {
    let (fixed, scaled) = (&analysed.effects.fixed, &analysed.effects.scaled);
    let vector_units = [Precision::Double, Precision::Single]
        .into_iter()
        .flat_map(|precision| Width::ALL.map(|width| (precision, width)));
    let vector =
        { vector_units }.find(|&(p, width)| fixed.of(Counter::FlopInstructions(p, width)) != 0);
    let (unit, flops) = match vector {
        Some((precision, width)) => {
            (Some(Unit::Vector(precision, width)), Counter::Flops(precision, width))
        }
        None => ((fixed.of(Counter::X87) != 0).then_some(Unit::X87), Counter::X87),
    };
    let work = |amounts: &Amounts| Work {
        flops: amounts.of(flops) as u8,
        load_bytes: amounts.of(Counter::LoadBytes) as u16,
        store_bytes: amounts.of(Counter::StoreBytes) as u16,
        loads: amounts.of(Counter::Loads) as u8,
        stores: amounts.of(Counter::Stores) as u8,
    };
    let name = unit.map(|_| MnemonicName::of(analysed.instruction));
    let name_contains = |parts: &[&str]| {
        name.as_ref().is_some_and(|name| parts.iter().any(|part| name.as_str().contains(part)))
    };
    let has_vectors =
        (0..2).any(|operand| analysed.instruction.op_register(operand).is_vector_register());
    let is_unknown = |gap| fixed.of(Counter::Unclassified(gap)) != 0;
    InstructionRecord {
        bytes: analysed.instruction.len() as u8,
        unit,
        is_fused: name_contains(&["madd", "msub"]),
        is_branch: fixed.of(Counter::Branches) != 0,
        divides: name_contains(&["div"]),
        takes_root: name_contains(&["sqrt"]),
        is_in_dependency_chain: false,
        uses_frame: keeps_frame && !has_vectors && analysed.memory.iter().any(is_below_rbp),
        uses_stack: !has_vectors
            && (analysed.instruction.memory_base(), analysed.instruction.memory_index())
                == (Register::RSP, Register::None)
            && !analysed.memory.is_empty(),
        uses_last_registers: analysed.used_registers
            & (register_bit(Register::R14) | register_bit(Register::R15))
            != 0,
        has_unknown_flops: is_unknown(UnclassifiedKind::DoubleFlops)
            || is_unknown(UnclassifiedKind::SingleFlops),
        has_unknown_accesses: is_unknown(UnclassifiedKind::Accesses),
        fixed: work(fixed),
        per_unit: work(scaled),
    }
}

fn is_below_rbp(memory: &UsedMemory) -> bool {
    (memory.base(), memory.index()) == (Register::RBP, Register::None)
        && (memory.displacement() as i64) < 0
}
