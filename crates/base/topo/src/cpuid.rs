//! Reads what CPUID reports on x86 and the kernel does not expose. It always describes the
//! processor that eaves runs on, never that of a snapshot.

const INSTRUCTION_CACHE: u32 = 2;
const INCLUSIVE: u32 = 2;
/// The CPUID leaves that describe the caches: Intel's, then AMD's.
const CACHE_LEAVES: [u32; 2] = [4, 0x8000_001d];

/// Returns EAX, EBX, ECX and EDX, or `None` if the processor has no such leaf.
#[cfg(target_arch = "x86_64")]
pub fn leaf(number: u32, index: u32) -> Option<[u32; 4]> {
    #[allow(unused_unsafe, reason = "the intrinsic is safe only in newer Rust")]
    // SAFETY: Every x86-64 processor has the CPUID instruction.
    let ask = |number, index| unsafe { std::arch::x86_64::__cpuid_count(number, index) };
    let highest = ask(number & 0x8000_0000, 0).eax;
    (number <= highest).then(|| ask(number, index)).map(|it| [it.eax, it.ebx, it.ecx, it.edx])
}

#[cfg(not(target_arch = "x86_64"))]
pub fn leaf(_number: u32, _index: u32) -> Option<[u32; 4]> {
    None
}

/// Whether the vendor is AMD, or Hygon, whose cores are AMD's design.
pub fn is_amd() -> bool {
    leaf(0, 0).is_some_and(|[_, name, ..]| matches!(&name.to_le_bytes(), b"Auth" | b"Hygo"))
}

/// Whether the data cache at this level is inclusive of the inner levels, if CPUID reports it.
pub fn is_inclusive(level: u32) -> Option<bool> {
    let caches = |number| {
        (0..16).map_while(move |index| leaf(number, index)).take_while(|[eax, ..]| eax & 31 != 0)
    };
    let is_wanted = |[eax, ..]: &[u32; 4]| eax >> 5 & 7 == level && eax & 31 != INSTRUCTION_CACHE;
    let [.., flags] = CACHE_LEAVES.into_iter().flat_map(caches).find(is_wanted)?;
    Some(flags & INCLUSIVE != 0)
}

/// Whether L3 is a victim cache, which is filled by evictions. AMD's always is, whatever a
/// hypervisor reports. Intel's is when it is not inclusive.
pub fn has_victim_l3() -> Option<bool> {
    if is_amd() { Some(true) } else { is_inclusive(3).map(|is_inclusive| !is_inclusive) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vendor_is_the_one_that_the_kernel_names() {
        let named = ["AuthenticAMD", "HygonGenuine"].into_iter().any(eaves_testkit::has_cpu_flag);
        assert_eq!(is_amd(), named);
        assert_eq!(leaf(0x7fff_ffff, 0), None);
    }
}
