//! Machines of four cores, with the files that the kernel's documentation lists for each driver.

use eaves_helper::{CPU, UNCORE};

use crate::fake_kernel::{BASE_KHZ, Driver, FakeKernel, POLICIES, policy};

pub const INTEL: Driver = Driver::IntelPstate { lowers_ceiling: true };
pub const DRIVERS: [Driver; 5] = [
    INTEL,
    Driver::IntelPstate { lowers_ceiling: false },
    Driver::AmdPstate,
    Driver::Cppc,
    Driver::Acpi,
];

pub fn identify(machine: &FakeKernel, vendor: &str, family: u32, model: u32) {
    machine.put("proc/cpuinfo", format!("processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nmodel name\t: Test\nflags\t\t: fpu\n"));
}

/// A machine with turbo on and no core limit set.
pub fn machine(driver: Driver) -> FakeKernel {
    let machine = FakeKernel::empty(driver);
    machine.put(&format!("{CPU}/online"), "0-3");
    identify(&machine, "GenuineIntel", 6, 0x55);
    for id in 0..POLICIES {
        machine.put(&format!("{CPU}/cpu{id}/topology/physical_package_id"), 0);
        machine.put(&format!("{CPU}/cpu{id}/topology/thread_siblings_list"), id);
        let put = |name, text: &str| machine.put(&policy(id, name), text);
        put("affected_cpus", &id.to_string());
        put("cpuinfo_min_freq", "800000");
        put("scaling_governor", "powersave");
        put("scaling_available_governors", "performance powersave");
        let name = match driver {
            Driver::IntelPstate { .. } => "intel_pstate",
            Driver::AmdPstate => "amd-pstate-epp",
            Driver::Cppc => "cppc_cpufreq",
            Driver::Table => "cpufreq-dt",
            Driver::Acpi => "acpi-cpufreq",
        };
        put("scaling_driver", name);
        match driver {
            Driver::IntelPstate { .. } => put("base_frequency", &BASE_KHZ.to_string()),
            Driver::Acpi => {
                put("scaling_available_frequencies", "2001000 2000000 1500000 1200000 800000 ")
            }
            _ => machine.put(&format!("{CPU}/cpu{id}/acpi_cppc/nominal_freq"), BASE_KHZ / 1000),
        }
        match driver {
            Driver::Acpi | Driver::Cppc => put("scaling_setspeed", "<unsupported>"),
            _ => put("energy_performance_preference", "balance_power"),
        }
    }
    if let Driver::IntelPstate { .. } = driver {
        machine.put(&format!("{CPU}/intel_pstate/no_turbo"), 0);
        // The administrator has narrowed the package, and one part of it further.
        for (name, max) in
            [("package_00_die_00", 2_200_000), ("uncore00", 2_200_000), ("uncore01", 1_800_000)]
        {
            for (file, kilohertz) in [
                ("min", 1_400_000),
                ("max", max),
                ("initial_min", 800_000),
                ("initial_max", 2_500_000),
            ] {
                machine.put(&format!("{UNCORE}/{name}/{file}_freq_khz"), kilohertz);
            }
        }
    } else {
        machine.put(&format!("{CPU}/cpufreq/boost"), 1);
    }
    machine.apply_requests();
    machine
}
