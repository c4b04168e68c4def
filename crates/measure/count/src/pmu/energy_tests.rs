//! Tests of the energy quantities, on mock machines with powercap and hwmon.

use eaves_result::stat::{Scope, Source, Watched};
use eaves_result::{Figure, Origin};
use eaves_testkit::pmu_tree::PmuTree;

use super::{SocketCounters, fake};
use crate::measurement::Region;
use crate::{Library, Observer, Plan, Request, cause};

const RANGE_JOULES: u64 = 200_000;
const PACKAGE_0: &str = "sys/class/powercap/intel-rapl:0";
const PACKAGE_1: &str = "sys/class/powercap/intel-rapl:1";
const DRAM_0: &str = "sys/class/powercap/intel-rapl:0:0";
const DRAM_1: &str = "sys/class/powercap/intel-rapl:1:0";
const HWMON: &str = "sys/class/hwmon/hwmon0";

/// Replaces a counter's file in one step, because the monitor may read it at any moment.
fn set_joules(tree: &PmuTree, directory: &str, file: &str, joules: u64) {
    tree.write("next", &(joules * 1_000_000).to_string());
    std::fs::rename(tree.path().join("next"), tree.path().join(directory).join(file)).unwrap();
}

fn set_zone(tree: &PmuTree, zone: &str, joules: u64) {
    set_joules(tree, zone, "energy_uj", joules);
}

fn with_powercap(tree: PmuTree) -> PmuTree {
    for (zone, name) in
        [(PACKAGE_0, "package-0"), (PACKAGE_1, "package-1"), (DRAM_0, "dram"), (DRAM_1, "dram")]
    {
        tree.write(&format!("{zone}/name"), name);
        set_joules(&tree, zone, "max_energy_range_uj", RANGE_JOULES);
        set_zone(&tree, zone, 0);
    }
    tree
}

fn plan_with(tree: &PmuTree, group: &str, request: Request, allows_perf: bool) -> Plan {
    let groups = vec![Library::new(&[]).load(group).unwrap()];
    Plan::new(Request { groups, ..request }, || fake::host(tree, allows_perf)).unwrap()
}

fn energy_plan(tree: &PmuTree, request: Request) -> Plan {
    plan_with(tree, "ENERGY", request, false)
}

/// A quantity's total, followed by its figure for each socket.
fn figures(plan: &Plan, region: &Region, quantity: &str) -> Vec<Figure> {
    let column = plan.position(quantity).unwrap();
    let of_sockets = region.domains.iter().map(|domain| domain.figures[column]);
    std::iter::once(region.total[column]).chain(of_sockets).collect()
}

fn measured<const N: usize>(joules: [u32; N]) -> [Figure; N] {
    joules.map(|joules| Figure::new(f64::from(joules), Origin::Measured))
}

/// Measures the sockets while `work` runs.
fn measure(plan: &Plan, work: impl FnOnce()) -> Region {
    let counters = SocketCounters::start(plan, None);
    let start = counters.now();
    work();
    let total = vec![Figure::Unavailable(&cause::UNREAD); plan.choices.len()];
    let mut region = Region::whole(Scope::Program, Vec::new(), total);
    counters.fill(plan, &mut region, Ok(&counters.now().since(&start)));
    region
}

fn counter_names(plan: &Plan, quantity: &str) -> Vec<String> {
    plan.columns().swap_remove(plan.position(quantity).unwrap()).events
}

#[test]
fn powercap_gives_each_sockets_energy_across_a_wrap_around() {
    let tree = with_powercap(fake::unknown_cpu());
    set_zone(&tree, PACKAGE_0, RANGE_JOULES - 10);
    let plan = energy_plan(&tree, Request::default());
    let region = measure(&plan, || {
        set_zone(&tree, PACKAGE_0, 30);
        set_zone(&tree, PACKAGE_1, 5);
        set_zone(&tree, DRAM_0, 7);
    });
    assert_eq!(figures(&plan, &region, "energy_package"), measured([45, 40, 5]));
    let dram = figures(&plan, &region, "energy_dram");
    assert_eq!(dram[..2], measured([7, 7]));
    assert_eq!(dram[2], Figure::Unavailable(&cause::NO_ENERGY));
    let source = |name| plan.choices[plan.position(name).unwrap()].source;
    assert_eq!(source("energy_package"), Ok(Source::Pmu));
    assert!(source("energy_cores").unwrap_err().cause.contains("no counter for it"));
    assert_eq!(counter_names(&plan, "energy_package"), ["powercap:package"]);
}

#[test]
fn the_calls_of_a_region_add_up_without_the_time_between_them() {
    let tree = with_powercap(fake::unknown_cpu());
    let plan = energy_plan(&tree, Request::default());
    let counters = SocketCounters::start(&plan, None);
    let read = |joules| {
        set_zone(&tree, PACKAGE_0, joules);
        counters.now()
    };
    let [enter, leave, enter_again, leave_again] = [10, 13, 100, 104].map(read);
    let window =
        leave_again.since(&enter_again).plus(&leave.since(&enter).plus(&Default::default()));
    let mut region = measure(&plan, || {});
    counters.fill(&plan, &mut region, Ok(&window));
    assert_eq!(figures(&plan, &region, "energy_package")[..2], measured([7, 7]));
}

#[test]
fn a_rank_reports_only_the_sockets_that_it_reads() {
    let tree = with_powercap(fake::unknown_cpu());
    let mut joules = 0;
    let mut of_rank = |cpus| {
        let plan = energy_plan(&tree, Request { shared_cpus: Some(cpus), ..Request::default() });
        joules += 5;
        let region = measure(&plan, || {
            set_zone(&tree, PACKAGE_0, 2 * joules);
            set_zone(&tree, PACKAGE_1, joules);
        });
        figures(&plan, &region, "energy_package")
    };
    assert_eq!(of_rank("2-3".parse().unwrap()), measured([5, 5]));
    assert_eq!(of_rank(Default::default()), [Figure::Unavailable(&cause::READ_ELSEWHERE)]);
}

#[test]
fn watched_cpus_have_their_sockets_energy() {
    let tree = with_powercap(fake::unknown_cpu());
    let request =
        Request { watched: Some(Watched::Cpus), cpus: "0".parse().ok(), ..Request::default() };
    let plan = energy_plan(&tree, request);
    let observer = Observer::start(&plan).unwrap();
    let start = observer.snapshot();
    set_zone(&tree, PACKAGE_0, 8);
    set_zone(&tree, PACKAGE_1, 9);
    let region = observer.between(&start, &observer.snapshot());
    assert_eq!(figures(&plan, &region, "energy_package"), measured([8, 8]));
    let column = plan.position("energy_package").unwrap();
    assert_eq!(region.threads[0].figures[column], Figure::Unavailable(&cause::OF_SOCKETS));
}

#[test]
fn a_program_is_measured_with_powercap() {
    let tree = with_powercap(fake::unknown_cpu());
    let plan = energy_plan(&tree, Request { totals_only: true, ..Request::default() });
    let script = format!(
        "cd '{}' && echo 12000000 >next && mv next {PACKAGE_1}/energy_uj",
        tree.path().display()
    );
    let program = eaves_launch::Program::find(&["sh".into(), "-c".into(), script.into()]).unwrap();
    let result = crate::measure(&plan, &program, &mut ()).unwrap();
    assert_eq!(figures(&plan, &result.regions[0], "energy_package")[0], measured([12])[0]);
}

#[test]
fn hwmon_gives_the_cores_only_a_total() {
    let tree = fake::unknown_cpu();
    tree.write(&format!("{HWMON}/name"), "amd_energy");
    let labels = ["Ecore000", "Ecore001", "Esocket0", "Esocket1"];
    let set = |joules: [u64; 4]| {
        for (sensor, (label, joules)) in (1..).zip(labels.into_iter().zip(joules)) {
            tree.write(&format!("{HWMON}/energy{sensor}_label"), label);
            set_joules(&tree, HWMON, &format!("energy{sensor}_input"), joules);
        }
    };
    set([100; 4]);
    let plan = energy_plan(&tree, Request::default());
    let region = measure(&plan, || set([101, 102, 110, 120]));
    assert_eq!(figures(&plan, &region, "energy_package"), measured([30, 10, 20]));
    let cores = figures(&plan, &region, "energy_cores");
    assert_eq!(Vec::from_iter(cores.iter().map(|it| it.value())), [Some(3.0), None, None]);
}

#[test]
fn energy_from_a_power_sensor_has_a_caveat() {
    let tree = fake::unknown_cpu();
    tree.write(&format!("{HWMON}/name"), "power_meter");
    tree.write(&format!("{HWMON}/power1_oem_info"), "Grace Power Socket 0");
    tree.write(&format!("{HWMON}/power1_average"), "100000000");
    let plan = energy_plan(&tree, Request::default());
    let caveats = &plan.columns()[plan.position("energy_package").unwrap()].caveats;
    assert!(caveats[0].contains("power sensor"), "{caveats:?}");
}

#[test]
fn perf_comes_first_and_powercap_serves_a_user_whom_it_refuses() {
    let tree = with_powercap(fake::unknown_cpu().with_units(false));
    let names = |allows_perf| {
        counter_names(&plan_with(&tree, "ENERGY", Request::default(), allows_perf), "energy_dram")
    };
    assert_eq!([names(true), names(false)], [["power/energy-ram/"], ["powercap:dram"]]);
}

#[test]
fn a_missing_domain_has_the_most_specific_cause() {
    let why = |tree: &PmuTree, allows_perf| {
        let plan = plan_with(tree, "ENERGY", Request::default(), allows_perf);
        plan.choices[plan.position("energy_dram").unwrap()].source.unwrap_err()
    };
    assert_eq!(why(&fake::unknown_cpu(), true).cause, "the kernel shows no energy counters");
    let tree = fake::unknown_cpu().with_units(false);
    assert!(why(&tree, false).remedy.starts_with("sysctl, or have root install eaves-helper"));
    std::fs::remove_file(tree.path().join("sys/bus/event_source/devices/power/events/energy-ram"))
        .unwrap();
    assert_eq!(
        why(&tree, true).cause,
        "the kernel does not offer the event power/energy-ram/ here"
    );
}

#[test]
fn a_users_table_can_define_or_remove_an_energy_quantity() {
    let (tree, mut tables) =
        (fake::unknown_cpu().with_units(false), eaves_pmu::Tables::new(&[]).unwrap());
    let built_in = std::fs::read_to_string(eaves_testkit::in_repository("cpus/generic.toml"));
    let own = "energy_dram = 'energy_package - {power/energy-cores/}'\nenergy_cores = []";
    tables.add("generic.toml".into(), built_in.unwrap() + own);
    let host = || {
        let hardware =
            eaves_pmu::Hardware::read(eaves_topo::Root::open(tree.path()).unwrap(), &tables)?;
        Ok(super::Host { hardware, ..fake::host(&tree, true)? })
    };
    let groups = vec![Library::new(&[]).load("ENERGY").unwrap()];
    let plan = Plan::new(Request { groups, ..Request::default() }, host).unwrap();
    assert_eq!(counter_names(&plan, "energy_package"), ["power/energy-pkg/"]);
    assert_eq!(counter_names(&plan, "energy_dram"), ["power/energy-pkg/", "power/energy-cores/"]);
    assert!(plan.choices[plan.position("energy_cores").unwrap()].source.is_err());
    assert!(plan.warnings().iter().all(|warning| !warning.contains("no effect")));
}

#[test]
fn other_groups_and_sources_start_no_meter() {
    let tree = with_powercap(fake::unknown_cpu());
    assert!(plan_with(&tree, "CPI", Request::default(), false).events.energy.is_empty());
    let only_os = Request { source: Some(Source::Os), ..Request::default() };
    assert!(energy_plan(&tree, only_os).events.energy.is_empty());
}
