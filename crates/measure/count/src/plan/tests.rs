//! Tests of the choice of sources, on mock machines.

use eaves_testkit::need_hardware;
use eaves_testkit::pmu_tree::PmuTree;

use super::*;
use crate::Library;
use crate::pmu::fake;

const HAS_PMU: bool = true;
const NO_PMU: bool = false;

fn plan_on(tree: &PmuTree, groups: &[&str], request: Request, simulator: bool) -> Plan {
    let groups = groups.iter().map(|name| Library::new(&[]).load(name).unwrap()).collect();
    let no_caches = || Err(CachesError::HostHasNoCaches);
    Plan::for_machine(
        Request { groups, ..request },
        || fake::host(tree, false),
        simulator,
        no_caches,
    )
    .unwrap()
}

fn plan(groups: &[&str], request: Request, pmu: bool, simulator: bool) -> Plan {
    plan_on(&if pmu { fake::unknown_cpu() } else { PmuTree::bare() }, groups, request, simulator)
}

fn source(plan: &Plan, name: &str) -> Result<Source, &'static Problem> {
    plan.choices.iter().find(|choice| choice.quantity.name == name).unwrap().source
}

#[test]
fn counters_come_before_instrumentation() {
    let with = plan(&["CPI", "OS"], Request::default(), HAS_PMU, true);
    assert_eq!(
        ["instructions", "cycles", "page_faults"].map(|name| source(&with, name)),
        [Source::Pmu, Source::Pmu, Source::Os].map(Ok)
    );
    let without = plan(&["CPI"], Request::default(), NO_PMU, true);
    assert_eq!(source(&without, "instructions"), Ok(Source::Exact));
    assert!(source(&without, "cycles").unwrap_err().cause.contains("no hardware counters"));
}

#[test]
fn counters_are_never_read_in_an_instrumented_run() {
    let once = plan(&["CPI", "FLOPS_DP"], Request::default(), HAS_PMU, true);
    assert_eq!(
        [source(&once, "instructions"), source(&once, "cycles")],
        [Ok(Source::Exact), Err(&cause::NEEDS_REPLAY)]
    );
    assert!(matches!(once.passes(), (only, None) if only.is_instrumented() && only.slots.pmu == 0));

    let twice =
        plan(&["CPI", "FLOPS_DP"], Request { replay: true, ..Request::default() }, HAS_PMU, true);
    let (native, instrumented) = twice.passes();
    assert_eq!((native.is_instrumented(), native.methods().count()), (false, 2));
    assert!(instrumented.is_some_and(|pass| pass.is_instrumented() && pass.slots.pmu == 0));
}

#[test]
fn a_chosen_source_is_kept_to() {
    let only = |source| {
        plan(
            &["CPI", "DATA"],
            Request { source: Some(source), ..Request::default() },
            HAS_PMU,
            true,
        )
    };
    assert_eq!(source(&only(Source::Pmu), "load_bytes"), Err(&cause::NEEDS_EXACT));
    assert_eq!(source(&only(Source::Exact), "cycles"), Err(&cause::NEEDS_PMU));
    assert!(!only(Source::Os).uses(Source::Pmu) && !only(Source::Os).uses(Source::Exact));
}

#[test]
fn without_the_simulator_instrumentation_still_counts() {
    let request = Request { source: Some(Source::Exact), ..Request::default() };
    let plan = plan(&["MEM_DP"], request, HAS_PMU, false);
    assert_eq!(source(&plan, "flops_dp"), Ok(Source::Exact));
    assert_eq!(source(&plan, "mem_bytes"), Err(&cause::NO_SIMULATOR));
}

#[test]
fn groups_may_share_a_metric_but_not_redefine_it() {
    assert_eq!(plan(&["CPI", "CPI"], Request::default(), NO_PMU, true).metrics.len(), 2);
    let own = Group::parse("OWN", None, b"[metrics.cpi]\nformula = '1'").unwrap();
    let request =
        Request { groups: vec![Library::new(&[]).load("CPI").unwrap(), own], ..Request::default() };
    assert!(matches!(Plan::new(request, crate::pmu::probe), Err(GroupError::Clash { .. })));
}

#[test]
fn traffic_needs_caches_to_simulate() {
    let unknown = plan(&["MEM"], Request::default(), NO_PMU, true);
    assert!(source(&unknown, "mem_bytes").unwrap_err().cause.ends_with("lists no caches"));
    assert!(!unknown.uses(Source::Exact));
}

#[test]
fn a_miscount_is_avoided_or_shown_with_its_figure() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let only_pmu = Request { source: Some(Source::Pmu), ..Request::default() };
    let (ivy_bridge, zen4) = (("GenuineIntel", 6, 0x3e), ("AuthenticAMD", 0x19, 0x11));
    for ((vendor, family, model), caveat) in
        [(ivy_bridge, "too high"), (zen4, "double from single")]
    {
        let tree = PmuTree::of(vendor, family, model, 0, "cpu");
        assert_eq!(
            source(&plan_on(&tree, &["FLOPS_DP"], Request::default(), true), "flops_dp"),
            Ok(Source::Exact)
        );
        let plan = plan_on(&tree, &["FLOPS_DP"], only_pmu.clone(), true);
        let rate = plan.columns().into_iter().find(|column| column.name == "dp_rate").unwrap();
        assert!(
            rate.is_planned && rate.caveats.iter().any(|text| text.contains(caveat)),
            "{rate:?}"
        );
        assert!(plan.warnings()[0].contains("never run on its hardware; `eaves validate`"));
    }
}

#[test]
fn a_misspelt_name_in_a_users_table_is_pointed_out() {
    let text = "[quantities]\nhalf = 'instructions / 2'\nLoads = '2 * HALF'\nl2_evict_byte = 'r1'\n\
        [caveats.mine]\non = ['flops_*', 'stors']";
    let (tree, mut tables) = (fake::unknown_cpu(), eaves_pmu::Tables::new(&[]).unwrap());
    tables.add("generic.toml".into(), text.into());
    let host = || {
        let hardware =
            eaves_pmu::Hardware::read(eaves_topo::Root::open(tree.path()).unwrap(), &tables)?;
        Ok(crate::pmu::Host { hardware, ..fake::host(&tree, false)? })
    };
    let request =
        Request { groups: vec![Library::new(&[]).load("CPI").unwrap()], ..Request::default() };
    let warnings = Plan::for_machine(request, host, false, || Err(CachesError::HostHasNoCaches))
        .unwrap()
        .warnings();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].ends_with("did you mean l2_evict_bytes?"), "{warnings:?}");
    assert!(warnings[1].starts_with("\"stors\" in the event table generic"), "{warnings:?}");
}

#[test]
fn a_detail_does_not_slow_the_program_down() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let tree = PmuTree::of("GenuineIntel", 6, 0x6a, 6, "cpu");
    let plan = plan_on(&tree, &["FLOPS_DP", "TLB_DATA"], Request::default(), true);
    assert!(!plan.uses(Source::Exact));
    assert_eq!(source(&plan, "flops_x87").unwrap_err().remedy, "use --source exact");
    assert!(
        !plan_on(&PmuTree::bare(), &["TLB_DATA"], Request::default(), true).uses(Source::Exact)
    );
}

#[test]
fn core_figures_stay_where_the_memory_counters_are_refused() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let tree = PmuTree::of("GenuineIntel", 6, 0x6a, 6, "cpu").with_units(false);
    let plan = plan_on(&tree, &["MEM_DP"], Request::default(), false);
    assert_eq!(source(&plan, "flops_dp"), Ok(Source::Pmu));
    assert_eq!(source(&plan, "mem_bytes").unwrap_err().remedy, "sysctl");
}

#[test]
fn counters_that_one_kind_of_core_lacks_serve_a_program_that_keeps_off_it() {
    need_hardware!(cfg!(target_arch = "x86_64"), "x86-64");
    let on = |cpus: &str| {
        let request = Request { cpus: cpus.parse().ok(), ..Request::default() };
        source(&plan_on(&PmuTree::hybrid(), &["FLOPS_DP"], request, true), "flops_dp")
    };
    assert_eq!(["0-1", "1-2", "3"].map(on), [Source::Pmu, Source::Exact, Source::Exact].map(Ok));
}
