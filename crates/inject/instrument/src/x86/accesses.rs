//! Counts an x86-64 instruction's loads, stores and bytes, including the implicit ones of the stack
//! and of string instructions.

use eaves_cache::AccessType;
use eaves_shared_counts::{Counter, UnclassifiedKind};
use iced_x86::{
    CodeSize, Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register, UsedMemory,
};

use super::effects::{Effects, Factor, mask_bits};
use super::mnemonic::MnemonicName;

const LOAD: (Counter, Counter) = (Counter::Loads, Counter::LoadBytes);
const STORE: (Counter, Counter) = (Counter::Stores, Counter::StoreBytes);

/// How much of a memory operand is accessed. The numbers are sizes in bytes.
pub enum Extent {
    Whole(usize),
    /// One access that covers only the active elements.
    Masked(Factor, usize),
    /// One access for each active element or string iteration.
    PerElement(Factor, usize),
    Unknown,
}

/// Adds the instruction's memory accesses to `effects`.
pub fn count(
    instruction: &Instruction,
    info: &InstructionInfo,
    is_arithmetic: bool,
    eax: Option<u32>,
    effects: &mut Effects,
) {
    for memory in info.used_memory() {
        let directions: &[_] = match access_type(instruction, memory) {
            None | Some(AccessType::Flush) => &[],
            Some(AccessType::Load) => &[LOAD],
            Some(AccessType::Store | AccessType::Fill | AccessType::NonTemporalStore) => &[STORE],
            Some(AccessType::Modify) => &[LOAD, STORE],
        };
        for &(accesses, bytes) in directions {
            match extent(instruction, memory, is_arithmetic, eax) {
                Extent::Whole(size) => {
                    effects.fixed.add(accesses, 1);
                    effects.fixed.add(bytes, size);
                }
                Extent::Masked(active, size) => {
                    effects.fixed.add(accesses, 1);
                    effects.add_per(active, bytes, size);
                }
                Extent::PerElement(times, size) => {
                    effects.add_per(times, accesses, 1);
                    effects.add_per(times, bytes, size);
                }
                Extent::Unknown => effects.mark_unknown(UnclassifiedKind::Accesses),
            }
        }
    }
}

/// Returns what an operand does to the caches, or `None` for a hint or an address that is only
/// computed.
pub fn access_type(instruction: &Instruction, memory: &UsedMemory) -> Option<AccessType> {
    use Mnemonic::*;
    let access = match instruction.mnemonic() {
        Cldemote => return None,
        Clflush | Clflushopt | Clwb => return Some(AccessType::Flush),
        Movnti | Movntq | Movntdq | Movntpd | Movntps | Movntsd | Movntss | Vmovntdq | Vmovntpd
        | Vmovntps | Maskmovq | Maskmovdqu | Vmaskmovdqu | Movdiri => {
            return Some(AccessType::NonTemporalStore);
        }
        mnemonic if is_state_save(mnemonic) => OpAccess::Write,
        _ => memory.access(),
    };
    match access {
        OpAccess::Read | OpAccess::CondRead => Some(AccessType::Load),
        OpAccess::Write | OpAccess::CondWrite if is_repeated(instruction) => Some(AccessType::Fill),
        OpAccess::Write | OpAccess::CondWrite => Some(AccessType::Store),
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => Some(AccessType::Modify),
        _ => None,
    }
}

fn is_repeated(instruction: &Instruction) -> bool {
    instruction.is_string_instruction()
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

pub fn extent(
    instruction: &Instruction,
    memory: &UsedMemory,
    is_arithmetic: bool,
    eax: Option<u32>,
) -> Extent {
    use Mnemonic::*;
    let size = instruction.memory_size();
    let (elements, element_bytes) = (size.element_count(), size.element_size());
    let signs = |operand, lanes, element_bytes| Factor::SignBits {
        vector: instruction.op_register(operand),
        element_bytes,
        lanes,
    };

    if is_repeated(instruction) {
        let count =
            if memory.address_size() == CodeSize::Code32 { Register::ECX } else { Register::RCX };
        return Extent::PerElement(
            Factor::Repeats { count, may_end_early: instruction.rflags_modified() != 0 },
            size.size(),
        );
    }
    if instruction.is_vsib() {
        let data = instruction.op_register((instruction.op0_kind() == OpKind::Memory).into());
        let lanes =
            (data.size() / element_bytes).min(memory.index().size() / memory.vsib_size() as usize);
        return Extent::PerElement(
            mask_bits(instruction, lanes).unwrap_or_else(|| signs(2, lanes, element_bytes)),
            element_bytes,
        );
    }
    match instruction.mnemonic() {
        Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq => {
            Extent::Masked(signs(1, elements, element_bytes), element_bytes)
        }
        Maskmovdqu | Vmaskmovdqu | Maskmovq => Extent::Masked(signs(2, size.size(), 1), 1),
        mnemonic if is_state_save(mnemonic) || matches!(mnemonic, Xrstor | Xrstor64) => {
            eax.map_or(Extent::Unknown, |components| Extent::Whole(state_bytes(components)))
        }
        _ => match (mask_bits(instruction, elements), memory.memory_size().size()) {
            (_, 0) => Extent::Unknown,
            (Some(active), _)
                if !instruction.is_broadcast()
                    && (is_arithmetic || is_lanewise_move(instruction)) =>
            {
                Extent::Masked(active, element_bytes)
            }
            (_, bytes) => Extent::Whole(bytes),
        },
    }
}

fn is_lanewise_move(instruction: &Instruction) -> bool {
    let name = MnemonicName::of(instruction);
    let moves = ["vmov", "vpmov", "vexpand", "vpexpand", "vcompress", "vpcompress"];
    moves.iter().any(|start| name.as_str().starts_with(start)) && !name.as_str().ends_with("dup")
}

fn is_state_save(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Xsave | Xsave64 | Xsavec | Xsavec64 | Xsaveopt | Xsaveopt64)
}

/// Returns the size of the XSAVE area for these components. The dynamic loader uses XSAVE to bind
/// each function, so it must not count as unknown.
fn state_bytes(components: u32) -> usize {
    use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
    const LEGACY_AND_HEADER: usize = 512 + 64;
    // CPUID is slow in a virtual machine.
    static LAST: AtomicU64 = AtomicU64::new(0);
    let last = LAST.load(Relaxed);
    if last != 0 && last >> 32 == u64::from(components) {
        return last as u32 as usize;
    }
    #[allow(unused_unsafe)]
    // SAFETY: every x86-64 processor has CPUID.
    let leaf = |component| unsafe { core::arch::x86_64::__cpuid_count(0xd, component) }.eax;
    let present = components & leaf(0);
    let bytes = LEGACY_AND_HEADER
        + (2..32).filter(|bit| present >> bit & 1 != 0).map(leaf).sum::<u32>() as usize;
    LAST.store(u64::from(components) << 32 | bytes as u64, Relaxed);
    bytes
}
