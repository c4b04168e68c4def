//! Trees like `/sys` and `/proc` for machines with PMUs. The formats and aliases are those of Linux
//! 6.12, in `arch/x86/events` and `drivers/perf`.

use std::path::Path;

pub const CORE_TYPE: u32 = 4;
pub const ATOM_TYPE: u32 = 10;

const INTEL_FORMAT: &str = "event=config:0-7 umask=config:8-15 edge=config:18 inv=config:23 cmask=config:24-31 offcore_rsp=config1:0-63";
const AMD_FORMAT: &str =
    "event=config:0-7,32-35 umask=config:8-15 edge=config:18 inv=config:23 cmask=config:24-31";
pub const UNCORE_FORMAT: &str =
    "event=config:0-7 umask=config:8-15 edge=config:18 inv=config:23 thresh=config:24-31";

/// Two sockets: CPUs 0 and 1, and CPUs 2 and 3.
pub struct PmuTree {
    dir: tempfile::TempDir,
    next_type: std::cell::Cell<u32>,
}

impl PmuTree {
    /// Makes a machine with no PMU at all.
    pub fn bare() -> Self {
        let tree = Self { dir: tempfile::tempdir().unwrap(), next_type: 20.into() };
        tree.write("sys/bus/event_source/devices/software/type", "1");
        tree.write("sys/devices/system/cpu/online", "0-3");
        for cpu in 0..4 {
            let topology = format!("sys/devices/system/cpu/cpu{cpu}/topology");
            tree.write(&format!("{topology}/physical_package_id"), &(cpu / 2).to_string());
            tree.write(&format!("{topology}/package_cpus_list"), ["0-1", "2-3"][cpu / 2]);
            tree.write(&format!("{topology}/core_cpus_list"), &cpu.to_string());
        }
        tree
    }

    /// Makes a machine with a core PMU. For the vendor `arm`, `family` is the implementer code.
    pub fn of(vendor: &str, family: u64, model: u64, stepping: u64, core: &str) -> Self {
        let tree = Self::bare();
        if vendor == "arm" {
            let id = family << 24 | 0xf << 16 | model << 4 | stepping;
            tree.write(
                "sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
                &format!("{id:#018x}"),
            );
            tree.pmu(core, CORE_TYPE, "event=config:0-15");
            tree.set(core, "cpus", "0-3");
            return tree;
        }
        tree.write(
            "proc/cpuinfo",
            &format!("vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nstepping\t: {stepping}\nflags\t\t: fpu"),
        );
        tree.pmu(core, CORE_TYPE, if vendor == "GenuineIntel" { INTEL_FORMAT } else { AMD_FORMAT });
        if core != "cpu" {
            tree.set(core, "cpus", "0-3");
        }
        tree
    }

    /// A machine that one of eaves's tables is for, with every shared unit.
    pub fn for_table(
        table: &str,
        vendor: &str,
        [family, model, stepping]: [u64; 3],
        small_core: Option<&str>,
    ) -> Self {
        let core = small_core.unwrap_or(if table.ends_with("-p") { "cpu_core" } else { "cpu" });
        let has_wide_masks = table.starts_with("zen") && table >= "zen4";
        Self::of(vendor, family, model, stepping, core).with_units(has_wide_masks)
    }

    /// Alder Lake: performance cores 0 and 1, and efficiency cores 2 and 3.
    pub fn hybrid() -> Self {
        let tree = Self::of("GenuineIntel", 6, 0x97, 2, "cpu_core");
        tree.set("cpu_core", "cpus", "0-1");
        tree.pmu("cpu_atom", ATOM_TYPE, INTEL_FORMAT);
        tree.set("cpu_atom", "cpus", "2-3");
        tree
    }

    /// Adds one instance of every shared unit that servers have, and the aliases for memory and energy.
    pub fn with_units(self, has_wide_fabric_masks: bool) -> Self {
        for family in ["cbox", "cha", "ha", "imc", "m2m", "pcu", "qpi", "upi"] {
            self.unit(&format!("uncore_{family}_0"), UNCORE_FORMAT);
        }
        self.unit("uncore_imc_free_running_0", UNCORE_FORMAT);
        for (pmu, alias, terms) in [
            ("uncore_imc_0", "cas_count_read", "event=0x04,umask=0x03"),
            ("uncore_imc_0", "cas_count_write", "event=0x04,umask=0x0c"),
            ("uncore_imc_free_running_0", "data_read", "event=0xff,umask=0x20"),
            ("uncore_imc_free_running_0", "data_write", "event=0xff,umask=0x30"),
        ] {
            self.alias(pmu, alias, terms, Some(("6.103515625e-5", "MiB")));
        }
        self.unit("power", "event=config:0-7");
        for (alias, terms) in
            [("cores", "event=0x01"), ("pkg", "event=0x02"), ("ram", "event=0x03")]
        {
            let scale = Some(("2.3283064365386962890625e-10", "Joules"));
            self.alias("power", &format!("energy-{alias}"), terms, scale);
        }
        self.unit("amd_l3", "event=config:0-7 umask=config:8-15");
        self.unit("amd_umc_0", "event=config:0-7 rdwrmask=config:8-9");
        self.unit(
            "amd_df",
            match has_wide_fabric_masks {
                true => "event=config:0-7,32-37 umask=config:8-15,24-27",
                false => "event=config:0-7,32-35,59-60 umask=config:8-15",
            },
        );
        self.unit("nvidia_scf_pmu_0", "event=config:0-32");
        self.alias("nvidia_scf_pmu_0", "cmem_rd_data", "event=0x1a5", None);
        self.alias("nvidia_scf_pmu_0", "cmem_wr_total_bytes", "event=0x1db", None);
        self
    }

    /// Adds the aliases of Intel's top-down register.
    pub fn with_top_down(self, core: &str) -> Self {
        self.alias(core, "slots", "event=0x00,umask=0x4", None);
        let shares = [
            "retiring",
            "bad-spec",
            "fe-bound",
            "be-bound",
            "heavy-ops",
            "br-mispredict",
            "fetch-lat",
            "mem-bound",
        ];
        for (index, share) in shares.iter().enumerate() {
            self.alias(
                core,
                &format!("topdown-{share}"),
                &format!("event=0x00,umask=0x8{index}"),
                None,
            );
        }
        self
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }

    pub fn set(&self, pmu: &str, file: &str, text: &str) {
        self.write(&format!("sys/bus/event_source/devices/{pmu}/{file}"), text);
    }

    pub fn pmu(&self, name: &str, pmu_type: u32, format: &str) {
        self.set(name, "type", &pmu_type.to_string());
        for (term, bits) in format.split(' ').filter_map(|term| term.split_once('=')) {
            self.set(name, &format!("format/{term}"), bits);
        }
    }

    /// Adds an uncore PMU on each socket, and returns its perf type number.
    pub fn unit(&self, name: &str, format: &str) -> u32 {
        let pmu_type = self.next_type.replace(self.next_type.get() + 1);
        self.pmu(name, pmu_type, format);
        self.set(name, "cpumask", "0,2");
        pmu_type
    }

    pub fn alias(&self, pmu: &str, name: &str, terms: &str, scale_and_unit: Option<(&str, &str)>) {
        self.set(pmu, &format!("events/{name}"), terms);
        if let Some((scale, unit)) = scale_and_unit {
            self.set(pmu, &format!("events/{name}.scale"), scale);
            self.set(pmu, &format!("events/{name}.unit"), unit);
        }
    }
}
