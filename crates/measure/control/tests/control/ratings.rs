//! The processor's ratings and temperatures.

use eaves_control::{NoHelper, Ratings, temperature};
use eaves_helper::CPU;
use eaves_topo::Machine;

use crate::machines::{INTEL, identify, machine};

#[test]
fn only_intels_users_are_sent_to_intels_drivers() {
    for (vendor, is_intel) in [("GenuineIntel", true), ("AuthenticAMD", false)] {
        let fake = machine(INTEL);
        identify(&fake, vendor, 25, 1);
        let (root, map) = (fake.root(), Machine::read(&fake.root()).unwrap());
        let unavailable = Ratings::read(&root, &map, &mut NoHelper).unavailable;
        assert_eq!(unavailable.why(Ratings::LIMITS).unwrap().remedy.contains("modprobe"), is_intel);
        let remedy = temperature::of_cpus(&root, &map).unwrap_err().remedy;
        assert_eq!(remedy.contains("modprobe"), is_intel);
    }
}

#[test]
fn a_cpu_has_the_temperature_of_its_own_sockets_core() {
    let fake = machine(INTEL);
    for (cpu, socket, core) in [(0, 0, 0), (1, 0, 8), (2, 1, 0), (3, 1, 8)] {
        fake.put(&format!("{CPU}/cpu{cpu}/topology/physical_package_id"), socket);
        fake.put(&format!("{CPU}/cpu{cpu}/topology/core_id"), core);
    }
    let sensors = [
        (3, 1, "Package id 1", "70000"),
        (3, 2, "Core 0", "61000"),
        (3, 10, "Core 8", "garbled"),
        (4, 1, "Package id 0", "50000"),
        (4, 2, "Core 0", "41000"),
        (4, 10, "Core 8", "48500"),
    ];
    for (chip, sensor, label, input) in sensors {
        fake.put(&format!("sys/class/hwmon/hwmon{chip}/name"), "coretemp");
        fake.put(&format!("sys/class/hwmon/hwmon{chip}/temp{sensor}_label"), label);
        fake.put(&format!("sys/class/hwmon/hwmon{chip}/temp{sensor}_input"), input);
    }
    let found = temperature::of_cpus(&fake.root(), &Machine::read(&fake.root()).unwrap());
    assert_eq!(found.unwrap(), [(0, 41.0), (1, 48.5), (2, 61.0)].into());
}
