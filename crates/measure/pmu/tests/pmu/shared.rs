//! Tests that uncore PMUs are found, and that each is counted exactly once.

use eaves_pmu::{EventScope, UncoreCounters};
use eaves_testkit::pmu_tree::{PmuTree, UNCORE_FORMAT};
use eaves_testkit::{allowed_cpus, need_hardware};

use crate::{hardware, only_event};

fn counters(tree: &PmuTree, quantity: &str) -> Vec<(u32, u64, u32)> {
    let method = hardware(tree).quantity(quantity).unwrap();
    let of_event = |event: &eaves_pmu::Event| match &event.reach {
        EventScope::Uncore(counters) => counters
            .iter()
            .map(|counter| (counter.code.pmu_type, counter.code.config[0], counter.cpu))
            .collect::<Vec<_>>(),
        other => panic!("{other:?}"),
    };
    method.events().flat_map(of_event).collect()
}

fn controller(tree: &PmuTree, name: &str, alias: &str) -> u32 {
    tree.alias(name, alias, "event=0x04,umask=0x03", Some(("6.103515625e-5", "MiB")));
    tree.unit(name, UNCORE_FORMAT)
}

#[test]
fn every_controller_is_opened_once_on_each_socket() {
    let tree = PmuTree::of("GenuineIntel", 6, 0x6a, 6, "cpu");
    let [first, second] =
        ["uncore_imc_0", "uncore_imc_10"].map(|name| controller(&tree, name, "cas_count_read"));
    // The free-running counter sees the same traffic, so it must not be added.
    controller(&tree, "uncore_imc_free_running_0", "cas_count_read");
    assert_eq!(
        counters(&tree, "mem_read_bytes"),
        [(first, 0x304, 0), (first, 0x304, 2), (second, 0x304, 0), (second, 0x304, 2)]
    );

    let event = only_event(hardware(&tree).quantity("mem_read_bytes").unwrap());
    assert_eq!((event.scale, event.unit.as_str()), (64.0, "B"));
    // The driver refuses an event that excludes anything.
    assert!(!event.code.exclude_kernel && !event.code.exclude_user);
}

#[test]
fn the_two_kinds_of_core_do_not_count_memory_twice() {
    let tree = PmuTree::hybrid();
    tree.unit("uncore_imc_0", UNCORE_FORMAT);
    let free = controller(&tree, "uncore_imc_free_running_0", "data_read");
    tree.set("uncore_imc_free_running_0", "cpumask", "0");
    assert_eq!(counters(&tree, "mem_read_bytes"), [(free, 0x304, 0)]);
}

#[test]
fn a_cache_has_a_counter_for_each_of_its_dies() {
    let tree = PmuTree::of("AuthenticAMD", 0x1a, 2, 1, "cpu");
    let cache = tree.unit("amd_l3", UNCORE_FORMAT);
    tree.set("amd_l3", "cpumask", "0-3");
    assert_eq!(counters(&tree, "l3_misses"), [0, 1, 2, 3].map(|cpu| (cache, 0x104, cpu)));
}

#[test]
fn a_missing_or_garbled_unit_gives_no_partial_sum() {
    let tree = PmuTree::of("GenuineIntel", 6, 0x6a, 6, "cpu");
    let refusal = |tree| hardware(tree).quantity("mem_read_bytes").unwrap_err().to_string();
    assert!(refusal(&tree).contains("sudo modprobe intel-uncore"));
    controller(&tree, "uncore_imc_0", "cas_count_read");
    for (file, text) in [
        ("type", "x"),
        ("cpumask", "0-"),
        ("format/umask", "config:8-99"),
        ("events/cas_count_read.scale", "0"),
    ] {
        controller(&tree, "uncore_imc_1", "cas_count_read");
        tree.set("uncore_imc_1", file, text);
        assert!(
            refusal(&tree).contains(&format!("uncore_imc_1/{file} is missing or garbled")),
            "{}",
            refusal(&tree)
        );
    }
}

/// The software CPU clock stands in for an uncore PMU, since it counts elapsed nanoseconds.
#[test]
fn units_add_up_by_socket_on_the_real_kernel() {
    need_hardware!(allowed_cpus().starts_with(&[0, 1]), "CPUs 0 and 1");
    let tree = PmuTree::bare();
    for (name, cpus) in [("clock_0", "0,1"), ("clock_1", "1")] {
        tree.pmu(name, 1, "event=config:0-7");
        tree.set(name, "cpumask", cpus);
        tree.alias(name, "time", "event=0", Some(("1e-9", "s")));
    }
    for (cpu, socket) in ["0", "1", "1", "1"].into_iter().enumerate() {
        let topology = format!("sys/devices/system/cpu/cpu{cpu}/topology");
        tree.write(&format!("{topology}/physical_package_id"), socket);
        tree.write(&format!("{topology}/package_cpus_list"), if cpu == 0 { "0" } else { "1-3" });
    }
    let hardware = hardware(&tree);
    let event = only_event(hardware.event("clock/time/").unwrap());
    let shared = UncoreCounters::start([&event, &event], hardware.machine().as_ref(), None);
    let outer = std::time::Instant::now();
    let before = shared.read();
    need_hardware!(shared.count(&event, None, &before).is_ok(), "the right to count whole CPUs");
    std::thread::sleep(std::time::Duration::from_millis(50));
    let counts = shared.read().since(&before);
    let most = outer.elapsed().as_secs_f64() * 1.01;
    for (socket, units) in [(Some(0), 1), (Some(1), 2), (None, 3)] {
        let count = shared.count(&event, socket, &counts).unwrap();
        assert_eq!(count.counters, units);
        assert!((0.049..most).contains(&(count.value / units as f64)), "{count:?}");
    }
}
