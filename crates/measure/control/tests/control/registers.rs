//! Prefetchers and turbo tables, against the bits in Intel's and AMD's manuals.

use eaves_control::freq::{base_from_register, turbo_tables};
use eaves_control::{Helper, Prefetcher, Request, prefetch};
use eaves_topo::Machine;

use crate::fake_kernel::FakeKernel;
use crate::machines::{INTEL, identify, machine};

fn with_registers(vendor: &str, family: u32, model: u32, registers: &[(u32, u64)]) -> FakeKernel {
    let machine = machine(INTEL);
    identify(&machine, vendor, family, model);
    machine
        .registers
        .borrow_mut()
        .extend((0..4).flat_map(|cpu| {
            registers.iter().map(move |&(address, value)| ((cpu, address), value))
        }));
    machine
}

/// The register's value on CPUs 1 and 3 while the named prefetchers are off on CPUs 1 to 3. It
/// checks that the old value returns afterwards.
fn while_off(fake: &FakeKernel, address: u32, names: &[&str]) -> [u64; 2] {
    let (root, before) = (fake.root(), fake.state());
    let (machine, mut session) = (Machine::read(&root).unwrap(), fake.session(1, 1));
    let names: Vec<Prefetcher> = names.iter().map(|name| prefetch::parse(name).unwrap()).collect();
    session
        .execute(&Request::Set(
            prefetch::settings(&root, &machine, &"1-3".parse().unwrap(), &names, false).unwrap(),
        ))
        .unwrap();
    for state in prefetch::read(&root, &machine, &"0-1".parse().unwrap(), &mut session).unwrap() {
        assert_eq!(
            state.off.to_string(),
            if names.is_empty() || names.contains(&state.name) { "1" } else { "" }
        );
    }
    let values = [1, 3].map(|cpu| fake.registers.borrow()[&(cpu, address)]);
    session.execute(&Request::Undo).unwrap();
    assert_eq!(fake.state(), before);
    values
}

#[test]
fn each_name_sets_its_own_bit_and_no_other() {
    let intel = with_registers("GenuineIntel", 6, 0x55, &[(0x1a4, 0x800)]);
    for (name, bit) in [("l2-stream", 1), ("L2_Adjacent", 2), ("l1-stream", 4), ("l1-stride", 8)] {
        assert_eq!(while_off(&intel, 0x1a4, &[name]), [0x800 | bit; 2]);
    }
    // Zen 5 starts with 0x3c0 there.
    let amd = with_registers("AuthenticAMD", 0x1a, 2, &[(0xc000_0108, 0x3c0)]);
    for (name, bit) in [
        ("l1-stream", 1),
        ("l1-stride", 2),
        ("l1-region", 4),
        ("l2-stream", 8),
        ("l2-up-down", 0x20),
    ] {
        assert_eq!(while_off(&amd, 0xc000_0108, &[name]), [0x3c0 | bit; 2]);
    }
    assert_eq!(while_off(&amd, 0xc000_0108, &[]), [0x3ef; 2]);
}

fn hybrid(registers: &[(u32, u64)]) -> FakeKernel {
    let machine = with_registers("GenuineIntel", 6, 0x97, registers);
    machine.put("sys/devices/cpu_core/cpus", "0-1");
    machine.put("sys/devices/cpu_atom/cpus", "2-3");
    machine
}

#[test]
fn an_efficiency_core_has_no_adjacent_line_bit() {
    assert_eq!(while_off(&hybrid(&[(0x1a4, 0)]), 0x1a4, &[]), [0x2f, 0x2d]);
}

#[test]
fn an_unknown_processor_gets_no_write_even_if_asked_directly() {
    for (vendor, family, model) in [
        ("AuthenticAMD", 0x17, 0x31),
        ("GenuineIntel", 6, 0x57),
        ("GenuineIntel", 19, 0x55),
        ("", 0, 0),
    ] {
        let machine = with_registers(vendor, family, model, &[(0x1a4, 0), (0xc000_0108, 0)]);
        let setting =
            eaves_control::Setting::Prefetcher { cpu: 0, which: Prefetcher::L2Stream, on: false };
        assert!(
            machine
                .session(1, 1)
                .execute(&Request::Set(vec![setting]))
                .unwrap_err()
                .cause
                .contains("no documented")
        );
        assert_eq!(machine.writes.get(), 0);
    }
}

/// The turbo steps of each kind of core, as pairs of the largest core count and MHz.
fn steps(fake: &FakeKernel) -> Vec<Vec<(u32, u64)>> {
    let tables =
        turbo_tables(&fake.root(), &Machine::read(&fake.root()).unwrap(), &mut fake.session(1, 1))
            .unwrap();
    tables
        .iter()
        .map(|table| table.steps.iter().map(|step| (step.cores, step.hertz / 1_000_000)).collect())
        .collect()
}

#[test]
fn turbo_ratios_are_read_by_each_generations_layout() {
    let haswell =
        with_registers("GenuineIntel", 6, 0x3c, &[(0x1ad, 0x2526_2727), (0xce, 0x0800_0000_2300)]);
    assert_eq!(steps(&haswell), [[(2, 3900), (3, 3800), (4, 3700)]]);
    assert_eq!(
        base_from_register(&haswell.root(), 0, &mut haswell.session(1, 1)),
        Some(3_500_000_000)
    );
    // The groups have up to 1, 3, 8 and 12 cores, on a socket that has 4.
    let skylake =
        with_registers("GenuineIntel", 6, 0x55, &[(0x1ad, 0x1f20_2325), (0x1ae, 0x0c08_0301)]);
    assert_eq!(steps(&skylake), [[(1, 3700), (3, 3500), (4, 3200)]]);
    assert_eq!(
        steps(&hybrid(&[(0x1ad, 0x3132), (0x650, 0x2727)])),
        [vec![(1, 5000), (2, 4900)], vec![(2, 3900)]]
    );
}
