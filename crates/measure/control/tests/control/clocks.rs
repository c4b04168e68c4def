//! Reading, setting and restoring clocks under each driver.

use eaves_control::freq::{ClockChange, Clocks, Limits, Speed, Target};
use eaves_control::{Governor, Helper, Request, Setting};
use eaves_helper::{CPU, Kernel, UNCORE};
use proptest::prelude::*;

use crate::fake_kernel::{Driver, FakeKernel, policy};
use crate::machines::{DRIVERS, INTEL, machine};

pub fn at(megahertz: u64) -> Option<Speed> {
    Some(Speed::Hertz(megahertz * 1_000_000))
}

pub fn range([min, max]: [Option<Speed>; 2]) -> Limits {
    Limits { min, max }
}

fn limits(machine: &FakeKernel, id: u32) -> [u32; 2] {
    ["scaling_min_freq", "scaling_max_freq"]
        .map(|name| machine.get(&policy(id, name)).parse::<u32>().unwrap() / 1000)
}

/// Switches turbo by hand, as an administrator would.
fn switch_turbo(machine: &FakeKernel, on: bool) {
    let _ = machine.write(&format!("{CPU}/intel_pstate/no_turbo"), if on { "0" } else { "1" });
    let _ = machine.write(&format!("{CPU}/cpufreq/boost"), if on { "1" } else { "0" });
}

fn refusal(machine: &FakeKernel, change: ClockChange) -> String {
    change.settings(&Clocks::read(&machine.root())).unwrap_err().to_string()
}

#[test]
fn each_driver_reports_its_base_clock_and_only_acpi_has_steps() {
    for driver in DRIVERS {
        let clocks = Clocks::read(&machine(driver).root());
        let policy = &clocks.policies[3];
        assert_eq!(
            (policy.base_hertz, policy.hardware_min_hertz, policy.hardware_max_hertz),
            (Some(2_000_000_000), 800_000_000, 3_500_000_000)
        );
        assert_eq!(
            (clocks.turbo, policy.steps_hertz.is_empty()),
            (Some(true), driver != Driver::Acpi),
            "{driver:?}"
        );
    }
}

#[test]
fn a_sweep_takes_steps_from_the_lowest_clock_to_base() {
    let ladder = |driver| {
        Clocks::read(&machine(driver).root()).policies[0]
            .evenly_spaced(Some(true), 5)
            .iter()
            .map(|hertz| hertz / 1_000_000)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (ladder(INTEL), ladder(Driver::Acpi)),
        (vec![800, 1100, 1400, 1700, 2000], vec![800, 1200, 1500, 2000])
    );
}

#[test]
fn a_malformed_limit_is_unavailable_and_not_zero() {
    let machine = machine(INTEL);
    machine.put(&policy(1, "scaling_max_freq"), "<unknown>");
    machine.put(&policy(2, "affected_cpus"), "");
    let clocks = Clocks::read(&machine.root());
    assert_eq!(clocks.policies.iter().map(|policy| policy.id).collect::<Vec<_>>(), [0, 3]);
    assert!(clocks.unavailable.why(Clocks::CORE).unwrap().cause.contains("policy1"));
}

#[test]
fn an_impossible_change_is_refused_with_the_reason() {
    for driver in DRIVERS {
        let off = ClockChange {
            turbo: Some(false),
            core: range([None, at(3000)]),
            ..ClockChange::default()
        };
        assert!(
            refusal(&machine(driver), off)
                .contains("3 GHz is above the 2 GHz that CPU 0 can reach with turbo off"),
            "{driver:?}"
        );
    }
    let core = |core| ClockChange { core: range(core), ..ClockChange::default() };
    let (intel, acpi) = (machine(INTEL), machine(Driver::Acpi));
    assert!(refusal(&intel, core([at(500), None])).contains("choose from 800 MHz to 3.5 GHz"));
    assert!(refusal(&intel, core([at(2000), at(1000)])).contains("above the maximum"));
    assert!(
        refusal(&acpi, core([at(1300), None]))
            .contains("800 MHz, 1.2 GHz, 1.5 GHz, 2 GHz, 2.001 GHz")
    );
    assert!(
        refusal(
            &intel,
            ClockChange { governor: Some(Governor::Ondemand), ..ClockChange::default() }
        )
        .contains("performance, powersave")
    );
    assert!(
        refusal(&intel, ClockChange { uncore: range([at(1250), None]), ..ClockChange::default() })
            .contains("100 MHz")
    );
    assert!(
        refusal(&acpi, ClockChange { uncore: range([at(1200), None]), ..ClockChange::default() })
            .contains("modprobe intel-uncore-frequency")
    );
}

#[test]
fn the_helper_checks_the_range_itself() {
    let machine = machine(INTEL);
    for setting in [
        Setting::Limits { policy: 0, min_khz: 800_000, max_khz: 3_600_000 },
        Setting::Limits { policy: 0, min_khz: 900_000, max_khz: 800_000 },
        Setting::Uncore { package: 0, die: 0, min_khz: 700_000, max_khz: 900_000 },
        Setting::Governor { policy: 0, governor: Governor::Userspace },
        Setting::Governor { policy: 4, governor: Governor::Powersave },
    ] {
        assert!(
            machine
                .session(1, 1)
                .execute(&Request::Set(vec![Setting::Turbo { on: false }, setting]))
                .is_err(),
            "{setting:?}"
        );
    }
    assert_eq!(machine.writes.get(), 0);
}

#[test]
fn a_limit_moves_when_the_other_passes_it_and_other_cpus_stay() {
    let machine = machine(INTEL);
    let mut session = machine.session(1, 1);
    let target = Some(Target { cpus: "1".parse().unwrap(), sockets: "0".parse().unwrap() });
    for (core, expected) in [
        ([at(1500), None], [1500, 3500]),
        ([None, at(1200)], [1200, 1200]),
        ([Some(Speed::Base), None], [2000, 2000]),
    ] {
        ClockChange { target: target.clone(), core: range(core), ..ClockChange::default() }
            .apply(&machine.root(), &mut session)
            .unwrap();
        assert_eq!([limits(&machine, 1), limits(&machine, 0)], [expected, [800, 3500]]);
    }
}

#[test]
fn turbo_and_a_clock_in_its_range_can_be_asked_for_at_once() {
    for driver in DRIVERS.into_iter().filter(|&driver| driver != Driver::Acpi) {
        let machine = machine(driver);
        switch_turbo(&machine, false);
        let change = ClockChange {
            turbo: Some(true),
            core: range([at(3000), Some(Speed::Max)]),
            ..ClockChange::default()
        };
        change.apply(&machine.root(), &mut machine.session(1, 1)).unwrap();
        assert_eq!(limits(&machine, 2), [3000, 3500], "{driver:?}");
    }
}

#[test]
fn the_cap_of_turbo_off_does_not_outlast_it() {
    for driver in &DRIVERS[..3] {
        let machine = machine(*driver);
        machine.requests.borrow_mut()[1] = [0, 3_000_000];
        switch_turbo(&machine, false);
        let mut session = machine.session(1, 1);
        ClockChange { core: range([at(1000); 2]), ..ClockChange::default() }
            .apply(&machine.root(), &mut session)
            .unwrap();
        assert_eq!(
            (limits(&machine, 0), Clocks::read(&machine.root()).turbo),
            ([1000; 2], Some(false))
        );
        assert_eq!(session.execute(&Request::Undo), Ok(Vec::new()));
        switch_turbo(&machine, true);
        assert_eq!(limits(&machine, 0), [800, 3500], "{driver:?}");
        // Only intel_pstate can be made to show a limit that lies in the hidden range.
        assert!(*driver == Driver::AmdPstate || limits(&machine, 1) == [800, 3000]);
    }
}

#[test]
fn a_ceiling_that_boost_has_raised_for_good_does_not_raise_the_restored_limit() {
    let machine = machine(Driver::Table);
    machine.put(&policy(0, "cpuinfo_max_freq"), 0);
    switch_turbo(&machine, false);
    let before = limits(&machine, 0);
    let mut session = machine.session(1, 1);
    ClockChange { turbo: Some(true), ..ClockChange::default() }
        .apply(&machine.root(), &mut session)
        .unwrap();
    assert_eq!(session.execute(&Request::Undo), Ok(Vec::new()));
    machine.apply_requests();
    assert_eq!([before, limits(&machine, 0)], [[800, 2000]; 2]);
}

#[test]
fn the_uncore_returns_to_the_administrators_limits_in_each_part() {
    let machine = machine(INTEL);
    let maxima = || {
        ["package_00_die_00", "uncore00", "uncore01"]
            .map(|name| machine.get(&format!("{UNCORE}/{name}/max_freq_khz")))
    };
    let mut session = machine.session(1, 1);
    // The first clock is below the old minimum, and the second above the old maximum.
    for megahertz in [1000, 2400] {
        ClockChange { uncore: range([at(megahertz); 2]), ..ClockChange::default() }
            .apply(&machine.root(), &mut session)
            .unwrap();
        assert_eq!(maxima(), [megahertz * 1000; 3].map(|kilohertz| kilohertz.to_string()));
    }
    session.execute(&Request::Undo).unwrap();
    assert_eq!(maxima(), ["2200000", "2200000", "1800000"]);
}

fn changes() -> impl Strategy<Value = ClockChange> {
    let speed = || {
        prop::sample::select(vec![
            None,
            None,
            at(1200),
            at(1500),
            Some(Speed::Min),
            Some(Speed::Base),
            Some(Speed::Max),
        ])
    };
    let governor =
        prop::sample::select(vec![None, Some(Governor::Performance), Some(Governor::Powersave)]);
    let cpus = prop::option::of((0u32..4).prop_map(|cpu| Target {
        cpus: [cpu].into_iter().collect(),
        sockets: [0].into_iter().collect(),
    }));
    (cpus, governor, any::<Option<bool>>(), [speed(), speed()]).prop_map(
        |(target, governor, turbo, core)| ClockChange {
            target,
            governor,
            turbo,
            core: range(core),
            uncore: range([None; 2]),
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..eaves_testkit::seeded() })]

    #[test]
    fn any_series_of_changes_is_restored(driver in prop::sample::select(&DRIVERS[..]), turbo: bool, changes in prop::collection::vec(changes(), 1..5)) {
        let machine = machine(driver);
        switch_turbo(&machine, turbo);
        machine.requests.borrow_mut()[2] = [1_200_000, 1_500_000];
        machine.apply_requests();
        let before = machine.state();
        for change in changes {
            let mut session = machine.session(1, 1);
            let ending = if change.apply(&machine.root(), &mut session).is_ok() { Request::Keep } else { Request::Undo };
            session.execute(&ending).unwrap();
        }
        prop_assert_eq!(machine.session(1, 2).execute(&Request::Restore), Ok(Vec::new()));
        machine.apply_requests();
        prop_assert_eq!(machine.state(), before);
    }

    #[test]
    fn a_clock_is_read_in_any_case_and_unit(megahertz in 1u64..9999, junk in "[-0-9.a-zA-Z ]{0,8}") {
        for text in [format!("{megahertz}MHz"), format!(" {} ghz", megahertz as f64 / 1e3), format!("{megahertz}000 KHZ")] {
            prop_assert_eq!(text.parse().ok(), at(megahertz));
        }
        prop_assert!(megahertz.to_string().parse::<Speed>().is_err() && junk.parse() != Ok(Speed::Hertz(0)));
    }
}
