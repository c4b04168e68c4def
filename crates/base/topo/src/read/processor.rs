//! Reads the processor's name and vector extensions, and detects the hypervisor.

use super::files::field;
use crate::machine::Processor;
use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind, Unknowns};

const CPUINFO: &str = "proc/cpuinfo";
const KEYS: [&str; 8] = [
    "vendor_id",
    "cpu family",
    "model name",
    "flags",
    "CPU implementer",
    "CPU part",
    "Features",
    "cpu",
];

/// Each flag of `/proc/cpuinfo`, with the name that the manuals use.
const VECTOR_FLAGS: [(&str, &str); 17] = [
    ("sse2", "SSE2"),
    ("sse4_2", "SSE4.2"),
    ("avx", "AVX"),
    ("avx2", "AVX2"),
    ("fma", "FMA"),
    ("fma4", "FMA4"),
    ("avx512f", "AVX-512"),
    ("avx512_bf16", "AVX-512-BF16"),
    ("avx512_fp16", "AVX-512-FP16"),
    ("amx_tile", "AMX"),
    ("asimd", "NEON"),
    ("neon", "NEON"),
    ("sve", "SVE"),
    ("sve2", "SVE2"),
    ("sme", "SME"),
    ("sme2", "SME2"),
    ("altivec", "AltiVec"),
];

const ARM_IMPLEMENTERS: [(&str, &str); 9] = [
    ("0x41", "Arm"),
    ("0x43", "Cavium"),
    ("0x46", "Fujitsu"),
    ("0x48", "HiSilicon"),
    ("0x4e", "NVIDIA"),
    ("0x51", "Qualcomm"),
    ("0x61", "Apple"),
    ("0x6d", "Microsoft"),
    ("0xc0", "Ampere"),
];

/// Words in the name of the clock source or of the system, each with the hypervisor that it
/// implies.
const HYPERVISOR_SIGNS: [(&str, &str); 9] = [
    ("kvm", "KVM"),
    ("hyperv", "Hyper-V"),
    ("xen", "Xen"),
    ("vmware", "VMware"),
    ("virtualbox", "VirtualBox"),
    ("parallels", "Parallels"),
    ("qemu", "QEMU"),
    ("google compute engine", "KVM"),
    ("virtual machine", "Hyper-V"),
];

pub struct Description {
    pub processor: Processor,
    /// Whether this is AMD family 15h or 16h, whose cores are paired in compute units.
    pub has_compute_units: bool,
}

pub fn read(root: &Root, unknowns: &mut Unknowns) -> Description {
    let is_wanted = |line: &str| KEYS.iter().any(|key| field(line, key).is_some());
    let info = root.lines(CPUINFO, is_wanted).map_err(|error| FileError::io(CPUINFO, &error));
    let info = info.and_then(|info| match info.is_empty() {
        true => Err(FileError::new(CPUINFO, FileErrorKind::Garbled)),
        false => Ok(info),
    });
    let info = unknowns.required("the processor's name and features", info).unwrap_or_default();
    let get = |key| field(&info, key).filter(|value| !value.is_empty());

    let implementer = get("CPU implementer").map(|id| {
        ARM_IMPLEMENTERS.iter().find(|(known, _)| *known == id).map_or(id, |(_, name)| name)
    });
    let model = (get("model name").or(get("cpu").and_then(|cpu| cpu.split(',').next())))
        .map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "))
        .or_else(|| Some(format!("{} part {}", implementer?, get("CPU part")?)));
    let has = |flags: &str, flag| flags.split_whitespace().any(|word| word == flag);
    // On x86, "sme" is memory encryption.
    let is_x86 = get("flags").is_some();
    let vector_isa = get("flags").or(get("Features")).or(get("cpu")).map(|flags| {
        let found = VECTOR_FLAGS.iter().filter(|(flag, _)| has(flags, *flag));
        found.map(|(_, name)| *name).filter(|name| !(is_x86 && *name == "SME")).collect()
    });
    let flagged = get("flags").map(|flags| has(flags, "hypervisor"));
    let hypervisor = if flagged == Some(false) { None } else { hypervisor(root) };
    let processor = Processor {
        vendor: get("vendor_id").or(implementer).map(str::to_owned),
        model,
        vector_isa,
        is_virtual: flagged.or(hypervisor.map(|_| true)),
        hypervisor: hypervisor.map(str::to_owned),
    };
    let is_amd = get("vendor_id") == Some("AuthenticAMD");
    Description {
        processor,
        has_compute_units: is_amd && matches!(get("cpu family"), Some("21" | "22")),
    }
}

fn hypervisor(root: &Root) -> Option<&'static str> {
    let files = [
        "sys/hypervisor/type",
        "sys/devices/system/clocksource/clocksource0/available_clocksource",
        "sys/class/dmi/id/product_name",
        "sys/class/dmi/id/sys_vendor",
    ];
    files.iter().find_map(|path| {
        let text = root.text(path).ok()?.to_lowercase();
        HYPERVISOR_SIGNS.iter().find(|(sign, _)| text.contains(sign)).map(|(_, name)| *name)
    })
}
