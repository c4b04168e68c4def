//! Tests that Kerncraft's own parsers can read the commands' output.
#![cfg(target_arch = "x86_64")]

use eaves_testkit::{in_repository, need_software};

use crate::perfctr::with_triad;

#[test]
fn kerncraft_reads_the_topology_and_the_counts() {
    let home = with_triad();
    let is_there = "python3 -c 'import importlib.util as u; exit(not u.find_spec(\"kerncraft\"))'";
    need_software!(home.run(is_there).status == 0, "kerncraft");
    let script = in_repository("tests/programs/likwid/ask_kerncraft.py");
    let read =
        home.run(&format!("python3 {} triad 100000", script.display())).succeeded().stdout_json();

    let of_kernel = |files: &str| {
        let count = home
            .output(&format!("cat /sys/devices/system/cpu/cpu[0-9]*/{files} | sort -u | wc -l"));
        count.trim().parse::<u64>().unwrap()
    };
    let machine = &read["machine"];
    assert_eq!(machine["sockets"], of_kernel("topology/physical_package_id"));
    assert_eq!(read["caches"][0]["groups"], of_kernel("cache/index0/shared_cpu_list"));
    let size = home.output("cat /sys/devices/system/cpu/cpu0/cache/index0/size");
    let kilobytes: f64 = size.trim().trim_end_matches('K').parse().unwrap();
    assert_eq!(read["caches"][0]["bytes"], 1000.0 * kilobytes);
    assert!(
        machine["threads per core"].as_u64() >= Some(1)
            && machine["cores per socket"].as_u64() >= Some(1)
    );

    assert!(read["groups"].as_array().unwrap().contains(&"MEM".into()), "{read}");
    assert_eq!(read["events"]["FP_ARITH_INST_RETIRED_SCALAR_DOUBLE"]["PMC0"], 200_000);
    let memory = &read["memory"];
    assert!(memory["CPU clock:"].as_str().unwrap().ends_with(" GHz"));
    let [seconds, gigabytes, rate] =
        ["Runtime (RDTSC) [s]", "Memory data volume [GBytes]", "Memory bandwidth [MBytes/s]"]
            .map(|name| memory[name].as_f64().unwrap());
    // At least the 800 kB that are written must be loaded, and at most all five streams move.
    assert!((0.0007..0.0041).contains(&gigabytes), "{memory}");
    assert!((rate * seconds / (1000.0 * gigabytes) - 1.0).abs() < 0.1, "{memory}");
}
