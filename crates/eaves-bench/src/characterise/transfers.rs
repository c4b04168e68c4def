//! The ECM model's rows of a machine file.

use eaves_machine::MachineFile;

/// The cost of a line is fitted to the measured bandwidths. The rule for overlap goes by vendor.
pub(super) fn added(machine: MachineFile) -> MachineFile {
    MachineFile { transfers: machine.fitted_transfers(transfers_overlap()), ..machine }
}

/// On AMD's Zen the transfers of all levels go on at the same time. On Intel's cores they add up.
#[cfg(target_arch = "x86_64")]
fn transfers_overlap() -> bool {
    #[allow(unused_unsafe, reason = "the intrinsic is safe only in newer Rust")]
    // SAFETY: every x86-64 processor has CPUID.
    let vendor = unsafe { std::arch::x86_64::__cpuid(0) };
    matches!(&vendor.ebx.to_le_bytes(), b"Auth" | b"Hygo")
}

#[cfg(not(target_arch = "x86_64"))]
fn transfers_overlap() -> bool {
    false
}
