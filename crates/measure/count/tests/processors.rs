//! Checks for every group and processor that the events fit the counters, and that `docs/cpus.md`
//! names the right source. `UPDATE_EXPECT=1` rewrites that page.

#![cfg(target_arch = "x86_64")]

use std::collections::HashMap;
use std::rc::Rc;

use eaves_count::pmu::Host;
use eaves_count::{Group, Library, Plan, Request, Source};
use eaves_pmu::{Event, Hardware, Probe, Table, Tables};
use eaves_result::Problem;
use eaves_testkit::kernel_events::{self, PACKAGE, field};
use eaves_testkit::need_software;
use eaves_testkit::pmu_tree::PmuTree;

const CYCLES: u64 = 0;
const INSTRUCTIONS: u64 = 1;
const REFERENCE_CYCLES: u64 = 9;
const SLOTS: u64 = 0x400;
const AMD_FLOPS: u64 = 0x03;

/// A core's counters with SMT on. Intel's constraints are those of the kernel's event lists.
#[derive(Clone)]
struct Counters {
    vendor: String,
    general: u32,
    /// For each event and unit mask, a bit for each counter that can count it.
    allowed: Rc<HashMap<u64, u64>>,
}

impl Counters {
    fn of(table: &Table, core: &str, arch: &std::path::Path) -> Self {
        let events = kernel_events::of_model(arch, &kernel_events::model_of(&table.name), core);
        let constraint = |entry: &serde_json::Value| {
            let numbers =
                entry["Counter"].as_str()?.split(',').map(|number| number.parse::<u32>().ok());
            let bits: Option<u64> =
                numbers.map(|number| Some(1 << number.filter(|&it| it < 16)?)).sum();
            let is_of_core = entry["Unit"].as_str().is_none_or(|unit| unit == core);
            is_of_core
                .then(|| Some((field(entry, "EventCode") | field(entry, "UMask") << 8, bits?)))?
        };
        let mut allowed = HashMap::new();
        for (code, bits) in events.values().filter_map(constraint) {
            *allowed.entry(code).or_default() |= bits;
        }
        let listed = allowed.values().map(|bits: &u64| bits.ilog2() + 1).max();
        let general = listed.unwrap_or(if table.name == "a64fx" { 8 } else { 6 });
        Self { vendor: table.example().unwrap().identity.vendor, general, allowed: allowed.into() }
    }

    /// The sets of counters that could each count the event. Fixed counters start at bit 32.
    fn choices(&self, event: &Event) -> Vec<u64> {
        let (all, config) = ((1 << self.general) - 1, event.code.config[0]);
        let bits = match (self.vendor.as_str(), event.code.pmu_type, config) {
            _ if event.leader.is_some() => return vec![0],
            ("AuthenticAMD", 1.., _) if config & 0xf_0000_00ff == AMD_FLOPS => {
                return vec![0b11, 0b1100, 0b11_0000];
            }
            ("AuthenticAMD", ..) => all,
            ("GenuineIntel", 0, INSTRUCTIONS) | (_, 0, CYCLES) => all | 1 << (32 + config),
            ("GenuineIntel", 0, REFERENCE_CYCLES) => 1 << 34,
            ("GenuineIntel", 1.., SLOTS) => 1 << 35,
            _ => self.allowed.get(&(config & 0xffff)).copied().unwrap_or(all),
        };
        (0..64).map(|counter| bits & 1 << counter).filter(|&bit| bit != 0).rev().collect()
    }

    fn assign(&self, events: &[&Event], taken: u64) -> bool {
        let Some((first, rest)) = events.split_first() else { return true };
        self.choices(first)
            .into_iter()
            .any(|bits| bits & taken == 0 && self.assign(rest, taken | bits))
    }
}

impl Probe for Counters {
    fn refusal(&self, _: &Event) -> Option<Problem> {
        None
    }

    fn fits(&self, events: &[&Event]) -> bool {
        self.assign(events, 0)
    }
}

fn caches() -> Result<eaves_exact::Caches, eaves_exact::CachesError> {
    let levels = [32 << 10, 1 << 20, 32 << 20].map(|bytes| eaves_cache::Level::new(bytes, 8));
    let hierarchy = eaves_cache::Hierarchy::new(64, &levels).unwrap();
    Ok(eaves_exact::Caches {
        name: String::new(),
        hierarchy,
        cores: 1,
        instances: vec![Vec::new()],
    })
}

/// The source that `--source auto` gives a group, and the number of multiplexed event sets.
fn serve(
    table: &Table,
    tree: &PmuTree,
    counters: &Counters,
    group: &Group,
) -> (&'static str, usize) {
    let hardware =
        || Hardware::read(eaves_topo::Root::open(tree.path()).unwrap(), &Tables::new(&[])?);
    let host = || Ok(Host { hardware: hardware()?, kernel: Some(Box::new(counters.clone())) });
    let request = Request { groups: vec![group.clone()], ..Request::default() };
    let plan = Plan::for_machine(request, host, counters.vendor != "arm", caches).unwrap();

    let cycles = Event {
        name: String::new(),
        code: eaves_pmu::EventCode::default(),
        reach: eaves_pmu::EventScope::Core(0),
        scale: 1.0,
        unit: String::new(),
        leader: None,
    };
    let watchdog = (counters.vendor != "arm").then_some(&cycles);
    let fits = |sets: &[eaves_pmu::EventSet]| {
        let events: Vec<_> = sets.iter().flat_map(|set| &set.events).chain(watchdog).collect();
        counters.assign(&events, 0)
    };
    let sets = &plan.schedule().sets;
    assert!(sets.chunks(1).all(fits), "{} {}: a set does not fit", table.name, group.name);
    assert!(sets.len() <= 1 || !fits(sets), "{} {}: split for no reason", table.name, group.name);

    let needed =
        || plan.choices.iter().filter(|it| group.needs(it.quantity) && it.source != Ok(Source::Os));
    let has_pmu = needed().any(|it| {
        it.source == Ok(Source::Pmu) && !["cycles", "instructions"].contains(&it.quantity.name)
    });
    let source = match () {
        () if plan.uses(Source::Exact) => "exact",
        () if plan
            .choices
            .iter()
            .all(|it| it.source.is_ok() || !has_table_formula(it.quantity.name)) =>
        {
            "pmu"
        }
        () if has_pmu || group.name == "CLOCK" => "part",
        () => "none",
    };
    (source, plan.schedule().multiplexed_sets())
}

/// Returns false for the quantities that no processor counts.
fn has_table_formula(quantity: &str) -> bool {
    !["flops_x87", "load_bytes", "store_bytes"].contains(&quantity)
}

#[test]
fn every_group_fits_or_is_split_and_the_manual_says_which() {
    let arch = kernel_events::unpack(env!("CARGO_TARGET_TMPDIR"));
    need_software!(arch.is_some(), PACKAGE);
    let library = Library::new(&[]);
    let names = library.names().filter(|name| !["OS", "TIME"].contains(name));
    let groups: Vec<_> = names.map(|name| library.load(name).unwrap()).collect();
    let mut rows = String::new();
    for table in Tables::new(&[]).unwrap().all().unwrap() {
        let eaves_pmu::ExampleCpu { identity: cpu, small_core } = table.example().unwrap();
        let mut tree = PmuTree::for_table(
            &table.name,
            &cpu.vendor,
            [cpu.family, cpu.model, cpu.stepping],
            small_core,
        );
        let core =
            small_core.unwrap_or(if table.name.ends_with("-p") { "cpu_core" } else { "cpu" });
        if cpu.vendor == "GenuineIntel" && small_core.is_none() {
            tree = tree.with_top_down(core);
        }
        if cpu.vendor != "arm" {
            tree.write("proc/sys/kernel/nmi_watchdog", "1");
        }
        // AMD's power PMU counts only the package, and Arm has none.
        let power = tree.path().join("sys/bus/event_source/devices/power");
        match cpu.vendor.as_str() {
            "GenuineIntel" => {}
            "arm" => std::fs::remove_dir_all(power).unwrap(),
            _ => {
                for event in ["energy-cores", "energy-ram"] {
                    std::fs::remove_file(power.join("events").join(event)).unwrap();
                }
            }
        }
        let counters = Counters::of(&table, core, arch.as_ref().unwrap());
        let served: Vec<_> = groups
            .iter()
            .map(|group| (&group.name, serve(&table, &tree, &counters, group)))
            .collect();
        let cell = |wanted: &str| {
            let own = served.iter().filter(|(_, (source, _))| *source == wanted);
            let name = |(name, (_, sets)): &(&String, (_, usize))| match sets {
                ..=1 => name.to_string(),
                _ => format!("{name} ({sets})"),
            };
            own.map(name).collect::<Vec<_>>().join(", ")
        };
        let cells = ["pmu", "part", "exact", "none"].map(cell).join(" | ");
        rows += &format!("| {}, `{}` | {cells} |\n", table.title, table.name);
    }

    let path = eaves_testkit::in_repository("docs/cpus.md");
    let page = std::fs::read_to_string(&path).unwrap();
    const RULE: &str = "| --- | --- | --- | --- | --- |\n";
    let (head, _) = page.split_once(RULE).unwrap();
    expect_test::expect_file![path].assert_eq(&format!("{head}{RULE}{rows}"));
}
