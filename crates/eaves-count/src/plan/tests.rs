use super::*;
use crate::Library;

const HAS_PMU: bool = true;
const NO_PMU: bool = false;

fn plan(groups: &[&str], request: Request, pmu: bool, engine: bool) -> Plan {
    let groups = groups.iter().map(|name| Library::new(&[]).load(name).unwrap()).collect();
    let refused = |events: &[Event]| {
        events.iter().filter(|_| !pmu).map(|&event| (event, &cause::NEVER_SCHEDULED)).collect()
    };
    Plan::for_machine(
        Request { groups, ..request },
        |events| Support { refused: refused(events), hybrid: false },
        engine,
        || Err("the kernel lists no caches".into()),
    )
    .unwrap()
}

fn source(plan: &Plan, name: &str) -> Result<Source, &'static Cause> {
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
    assert_eq!(
        [source(&without, "instructions"), source(&without, "cycles")],
        [Ok(Source::Exact), Err(&cause::NEVER_SCHEDULED)]
    );
}

#[test]
fn counters_are_never_read_in_an_instrumented_run() {
    let once = plan(&["CPI", "FLOPS_DP"], Request::default(), HAS_PMU, true);
    assert_eq!(
        [source(&once, "instructions"), source(&once, "cycles")],
        [Ok(Source::Exact), Err(&cause::NEEDS_REPLAY)]
    );
    assert!(
        matches!(once.passes(), (only, None) if only.is_instrumented() && only.events.is_empty())
    );

    let twice =
        plan(&["CPI", "FLOPS_DP"], Request { replay: true, ..Request::default() }, HAS_PMU, true);
    let (native, instrumented) = twice.passes();
    assert_eq!(
        (native.is_instrumented(), &native.events[..]),
        (false, &[Event::Instructions, Event::Cycles][..])
    );
    assert!(instrumented.is_some_and(|pass| pass.is_instrumented() && pass.events.is_empty()));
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
    assert_eq!(source(&only(Source::Pmu), "loads"), Err(&cause::NEEDS_EXACT));
    assert_eq!(source(&only(Source::Exact), "cycles"), Err(&cause::NEEDS_PMU));
    assert!(!only(Source::Os).uses(Source::Pmu) && !only(Source::Os).uses(Source::Exact));
    assert_eq!(
        source(&plan(&["DATA"], Request::default(), HAS_PMU, false), "loads"),
        Err(&cause::NO_ENGINE)
    );
}

#[test]
fn groups_may_share_a_metric_but_not_redefine_it() {
    assert_eq!(plan(&["CPI", "CPI"], Request::default(), NO_PMU, true).metrics.len(), 2);
    let own = Group::parse("OWN", None, b"[metrics.cpi]\nformula = '1'").unwrap();
    let request =
        Request { groups: vec![Library::new(&[]).load("CPI").unwrap(), own], ..Request::default() };
    assert!(matches!(Plan::new(request, |_| Support::default()), Err(GroupError::Clash { .. })));
}

#[test]
fn traffic_needs_caches_to_simulate() {
    let unknown = plan(&["MEM"], Request::default(), NO_PMU, true);
    assert!(source(&unknown, "mem_bytes").unwrap_err().cause.ends_with("lists no caches"));
    assert!(!unknown.uses(Source::Exact));
}
