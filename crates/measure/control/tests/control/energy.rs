//! Tests the powercap and hwmon meters on a simulated clock.

use std::time::{Duration, Instant};

use eaves_control::NoHelper;
use eaves_energy::{Channel, Domain, Energy, Meter, Monitor, Source, zones};
use eaves_topo::Root;

use crate::fake_kernel::FakeKernel;
use crate::machines::{INTEL, identify, machine};

/// The ranges are 2^32 - 1 units of 61 µJ and of 15.3 µJ.
const PACKAGE_RANGE: u64 = 262_143_328_850;
const DRAM_RANGE: u64 = 65_712_999_613;

fn file(zone: &str, name: &str) -> String {
    format!("sys/class/powercap/{zone}/{name}")
}

fn with_zones(zones: &[(&str, &str)]) -> FakeKernel {
    let machine = machine(INTEL);
    for (zone, name) in zones {
        machine.put(&file(zone, "name"), name);
        machine.put(&file(zone, "energy_uj"), 0);
        machine.put(
            &file(zone, "max_energy_range_uj"),
            if *name == "dram" { DRAM_RANGE } else { PACKAGE_RANGE },
        );
    }
    machine
}

/// Measures for `seconds`, polling as often as the meter asks. `advance` is told the time since the
/// start.
fn measure(root: &Root, seconds: u64, mut advance: impl FnMut(Duration)) -> Energy {
    let (start, length) = (Instant::now(), Duration::from_secs(seconds));
    let (mut meter, mut time) =
        (Meter::open(root, None, Box::new(NoHelper), &Source::ALL, || start), Duration::ZERO);
    while time < length {
        time = meter.poll(start + time).map_or(length, |pause| length.min(time + pause));
        advance(time);
    }
    meter.lap(start + length)
}

fn watts(energy: &Energy) -> Vec<(String, Option<f64>)> {
    energy
        .domains
        .iter()
        .map(|reading| {
            (reading.scope.label(), reading.watts.map(|watts| (watts * 1e6).round() / 1e6))
        })
        .collect()
}

fn expected(rows: &[(&str, Option<f64>)]) -> Vec<(String, Option<f64>)> {
    rows.iter().map(|&(name, watts)| (name.into(), watts)).collect()
}

#[test]
fn an_hour_in_which_each_domain_wraps_by_itself_gives_the_full_sum() {
    // The package wraps four times, and DRAM twice. The zone's number is not its socket's.
    let machine = with_zones(&[
        ("intel-rapl:a", "package-1"),
        ("intel-rapl:a:0", "dram"),
        ("intel-rapl-mmio:0", "package-1"),
    ]);
    let energy = measure(&machine.root(), 3600, |time| {
        for (zone, watts, range) in
            [("intel-rapl:a", 300, PACKAGE_RANGE), ("intel-rapl:a:0", 40, DRAM_RANGE)]
        {
            machine.put(&file(zone, "energy_uj"), time.as_micros() as u64 * watts % range);
        }
    });
    assert_eq!(
        watts(&energy),
        expected(&[
            ("package 1", Some(300.0)),
            ("cores", None),
            ("dram 1", Some(40.0)),
            ("platform", None)
        ])
    );
    assert_eq!(energy.joules(Domain::Package, |_| true), Some(1_080_000.0));
    assert!(energy.unavailable.why("platform").is_some());
}

#[test]
fn dies_add_up_and_a_counter_that_stands_still_is_not_zero() {
    let zones = [
        ("intel-rapl:0", "package-0-die-0"),
        ("intel-rapl:1", "package-0-die-1"),
        ("intel-rapl:2", "psys"),
        ("intel-rapl:3", "package-1-die-0"),
    ];
    let machine = with_zones(&zones);
    let energy = measure(&machine.root(), 2, |time| {
        zones[..3]
            .iter()
            .for_each(|(zone, _)| machine.put(&file(zone, "energy_uj"), time.as_micros() * 70))
    });
    assert_eq!(
        watts(&energy),
        expected(&[
            ("package 0", Some(140.0)),
            ("package 1", None),
            ("cores", None),
            ("dram", None),
            ("platform", Some(70.0))
        ])
    );
    assert_eq!(energy.joules(Domain::Package, |_| true), None);
    assert!(energy.unavailable.why("package 1").unwrap().cause.contains("did not move"));
}

#[test]
fn amds_single_core_zone_is_not_reported_as_all_cores() {
    let machine = with_zones(&[("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core")]);
    identify(&machine, "AuthenticAMD", 0x19, 1);
    let energy =
        measure(&machine.root(), 1, |_| machine.put(&file("intel-rapl:0:0", "energy_uj"), 5));
    assert!(energy.unavailable.why("cores").unwrap().cause.contains("only one core"));
}

#[test]
fn a_gap_or_a_failed_read_spoils_its_lap_and_no_later_one() {
    let machine = with_zones(&[("intel-rapl:0", "package-0")]);
    let (root, start) = (machine.root(), Instant::now());
    let mut meter = Meter::open(&root, None, Box::new(NoHelper), &Source::ALL, || start);
    let mut lap = |seconds, reading: &str| {
        machine.put(&file("intel-rapl:0", "energy_uj"), reading);
        meter.lap(start + Duration::from_secs(seconds)).domains[0].joules
    };
    let laps = [
        lap(900, "1000000"),
        lap(901, "3000000"),
        lap(902, "garbled"),
        lap(903, "7000000"),
        lap(904, "8000000"),
    ];
    assert_eq!(laps, [None, Some(2.0), None, None, Some(1.0)]);
}

#[test]
fn hwmon_gives_counters_and_integrates_power() {
    let machine = machine(INTEL);
    let put = |path: &str, text: &dyn ToString| {
        machine.put(&format!("sys/class/hwmon/hwmon{path}"), text.to_string())
    };
    for (path, text) in [
        ("0/name", "amd_energy"),
        ("0/energy1_label", "Ecore000"),
        ("0/energy2_label", "Ecore001"),
        ("0/energy3_label", "Esocket0"),
        ("1/name", "power_meter"),
        ("1/device/name", "power_meter"),
        ("1/device/power1_average_interval", "1000"),
        ("2/name", "power_meter"),
        ("2/power1_oem_info", "SysIO Power Socket 0"),
        ("2/power1_average", "3000000"),
        ("3/name", "coretemp"),
        ("3/temp1_input", "45000"),
    ] {
        put(path, &text);
    }
    let advance = |time: Duration| {
        [(1, 4), (2, 5), (3, 60)].iter().for_each(|(sensor, watts)| {
            put(&format!("0/energy{sensor}_input"), &(time.as_micros() * watts))
        });
        // From 100 W to 300 W in two seconds.
        put("1/device/power1_average", &(100_000_000 + time.as_micros() * 100));
    };
    advance(Duration::ZERO);
    let energy = measure(&machine.root(), 2, advance);
    let device = "hwmon2 power_meter SysIO Power Socket 0";
    assert_eq!(
        watts(&energy),
        expected(&[
            ("package 0", Some(60.0)),
            ("cores", Some(9.0)),
            ("dram", None),
            ("platform", Some(200.0)),
            (device, Some(3.0))
        ])
    );
    assert_eq!([0, 3].map(|place| energy.domains[place].origin.name()), ["measured", "sampled"]);
}

#[test]
fn the_long_term_limits_ceiling_is_the_tdp() {
    let machine = with_zones(&[("intel-rapl:0", "package-0")]);
    for (name, text) in [
        ("0_name", "long_term"),
        ("0_power_limit_uw", "150000000"),
        ("0_max_power_uw", "205000000"),
        ("0_time_window_us", "999424"),
        ("1_name", "short_term"),
        ("1_power_limit_uw", "246000000"),
        ("1_max_power_uw", "0"),
    ] {
        machine.put(&file("intel-rapl:0", &format!("constraint_{name}")), text);
    }
    let zone = &zones(&machine.root())[0];
    let limits: Vec<_> = zone
        .limits
        .iter()
        .map(|limit| (limit.name.as_str(), limit.watts, limit.window_seconds))
        .collect();
    assert_eq!(
        (zone.tdp_watts, limits),
        (Some(205.0), vec![("long_term", 150.0, Some(0.999424)), ("short_term", 246.0, None)])
    );
}

#[test]
fn a_run_of_a_few_steps_of_the_counter_has_no_energy() {
    let joules = |milliseconds| {
        let (machine, start) = (with_zones(&[("intel-rapl:0", "package-0")]), Instant::now());
        let root = machine.root();
        let mut meter = Meter::open(&root, None, Box::new(NoHelper), &Source::ALL, || start);
        machine.put(&file("intel-rapl:0", "energy_uj"), 500_000);
        meter.lap(start + Duration::from_millis(milliseconds)).domains[0].joules
    };
    assert_eq!([joules(2), joules(20)], [None, Some(0.5)]);
}

#[test]
fn a_monitor_gives_totals_to_any_thread_and_a_failed_read_spoils_only_the_intervals_around_it() {
    let machine = with_zones(&[("intel-rapl:0", "package-0")]);
    let channels = vec![Channel::of_files(Domain::Package, Source::Powercap)];
    let monitor = Monitor::start(&machine.root(), channels, None, None);
    let totals = |reading: &str| {
        // The monitor may poll at any moment, so the file is replaced in one step.
        machine.replace(&file("intel-rapl:0", "energy_uj"), reading);
        std::thread::scope(|scope| scope.spawn(|| monitor.totals()).join().unwrap())
    };
    let read = ["1000000", "3000000", "garbled", "7000000", "8000000"].map(totals);
    let joules = |from: usize, to: usize| {
        let interval = read[to].since(&read[from]);
        monitor.joules(Domain::Package, None, &interval).ok().map(|joules| joules.value)
    };
    assert_eq!([joules(0, 1), joules(0, 4), joules(3, 4)], [Some(2.0), None, Some(1.0)]);
    assert!(monitor.joules(Domain::Dram, None, &read[0]).is_err());
}
