//! Tests the forms of an event. The expected codes follow the register layouts in the vendors'
//! manuals.

use eaves_pmu::{EventCode, EventError, EventScope};
use eaves_testkit::need_hardware;
use eaves_testkit::pmu_tree::{ATOM_TYPE, CORE_TYPE, PmuTree};

use crate::{hardware, only_event, tree_named};

const IS_X86: bool = cfg!(target_arch = "x86_64");

#[test]
fn every_spelling_of_an_event_gives_the_same_code() {
    need_hardware!(IS_X86, "x86-64");
    let tree = tree_named("skylake-sp");
    let hardware = hardware(&tree);
    // Event 0x24, mask 0x3f, edge at bit 18, invert at bit 23, and a threshold of 2 from bit 24.
    let expected = EventCode {
        pmu_type: CORE_TYPE,
        config: [0x0284_3f24, 0, 0],
        exclude_user: false,
        exclude_kernel: true,
    };
    for text in [
        "L2_RQSTS:MISS:edge:inv:cmask=2",
        "l2_rqsts.miss:e:i:c=2:u",
        "L2_RQSTS_MISS:Edge:Invert:Threshold=0x2",
        "cpu/L2_RQSTS.MISS,edge,inv,cmask=2/",
        "cpu/event=0x24,umask=63,edge=1,inv=1,cmask=2/u",
        "r2843f24",
        "r3F24:edge:inv:thresh=2",
    ] {
        assert_eq!(only_event(hardware.event(text).unwrap()).code, expected, "{text}");
    }
    let modes = |text| {
        let code = only_event(hardware.event(text).unwrap()).code;
        (!code.exclude_user, !code.exclude_kernel)
    };
    assert_eq!(
        ["cycles", "cycles:k", "cpu/r3c/uk", "cs"].map(modes),
        [(true, false), (false, true), (true, true), (true, true)]
    );
}

#[test]
fn offcore_masks_go_into_the_second_register() {
    need_hardware!(IS_X86, "x86-64");
    let tree = tree_named("skylake-sp");
    let config = |text| only_event(hardware(&tree).event(text).unwrap()).code.config;
    assert_eq!(config("cpu/event=0xb7,umask=1,offcore_rsp=0x10001/"), [0x1b7, 0x1_0001, 0]);
    assert_eq!(config("OFFCORE_RESPONSE_0:offcore=0x10002"), [0x1b7, 0x1_0002, 0]);
    // Demand reads are bit 0, and any response is bit 16.
    assert_eq!(config("OFFCORE_RESPONSE_0:DMND_DATA_RD:ANY_RESPONSE"), [0x1b7, 0x1_0001, 0]);
}

#[test]
fn a_term_may_be_spread_over_several_ranges_of_bits() {
    let tree = tree_named("zen5");
    let event = only_event(hardware(&tree).event("cpu/event=0x1c2,umask=3/").unwrap());
    assert_eq!(event.code.config[0], 0x1_0000_03c2);
}

#[test]
fn a_bad_event_is_refused_with_what_is_wrong() {
    need_hardware!(IS_X86, "x86-64");
    let tree = tree_named("icelake-sp");
    let long = "A".repeat(300);
    for (text, words) in [
        ("L1D_REPLACMENT", "did you mean L1D:REPLACEMENT?"),
        ("L2_RQSTS:NO_SUCH", "attribute"),
        ("L2_RQSTS", "unit mask"),
        ("cpu/event=0x100/", "does not fit its 8 bits"),
        ("cpu/evnt=1/", "only: cmask, edge, event"),
        ("page-faults:edge", "have no edge"),
        ("power/energy-pkg/u", "cannot tell user space from the kernel"),
        ("uncore_nothing/event=1/", "modprobe intel-uncore"),
        ("TOPDOWN:BR_MISPREDICT_SLOTS", "codes for it disagree"),
        (&long, "longer than 200 bytes"),
    ] {
        let message = hardware(&tree).event(text).unwrap_err().to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
}

#[test]
fn without_counters_only_software_events_exist() {
    let tree = PmuTree::bare();
    let hardware = hardware(&tree);
    assert_eq!(only_event(hardware.event("page-faults").unwrap()).reach, EventScope::AnyCore);
    assert!(hardware.event("cycels").unwrap_err().to_string().contains("did you mean cycles?"));
    assert!(matches!(hardware.event("L2_RQSTS:MIS"), Err(EventError::Unknown { .. })));
    for text in ["cycles", "r1c7", "cpu/event=1/", "L2_RQSTS:MISS", "l2_rqsts_miss"] {
        let error = hardware.event(text).unwrap_err();
        assert!(
            matches!(&error, EventError::Absent(why) if why.remedy.contains("bare metal")),
            "{text}: {error}"
        );
    }
}

#[test]
fn a_hybrid_processor_counts_on_each_kind_with_its_own_code() {
    need_hardware!(IS_X86, "x86-64");
    let tree = PmuTree::hybrid();
    let hardware = hardware(&tree);
    let codes = |method: eaves_pmu::Method| -> Vec<_> {
        method.events().map(|event| (event.code.pmu_type, event.code.config[0])).collect()
    };
    // A generic event carries its PMU's type in the upper half.
    let generic = |pmu_type: u32| (0, u64::from(pmu_type) << 32 | 1);
    assert_eq!(
        codes(hardware.quantity("instructions").unwrap()),
        [generic(CORE_TYPE), generic(ATOM_TYPE)]
    );
    assert_eq!(
        codes(hardware.quantity("itlb_walks").unwrap()),
        [(CORE_TYPE, 0x0e11), (ATOM_TYPE, 0x0e85)]
    );

    let flops = hardware.quantity("flops_dp").unwrap();
    assert!(
        matches!(&flops.lacking[..], [eaves_pmu::LackingKind { kind: 1, problem }] if problem.cause.contains("cpu_atom (2-3)"))
    );
    let chosen = hardware.event("cpu_atom/event=0x71/").unwrap();
    assert!(chosen.lacking.is_empty());
    assert_eq!(codes(chosen), [(ATOM_TYPE, 0x71)]);
    assert!(
        hardware.event("cpu/event=1/").unwrap_err().to_string().contains("cpu_core and cpu_atom")
    );
    assert_eq!(hardware.event("page-faults").unwrap().events().count(), 1);
}

#[test]
fn an_arm_event_that_the_pmu_does_not_list_is_not_counted_as_zero() {
    let tree = tree_named("neoverse-n1");
    tree.alias("cpu", "inst_retired", "event=0x0008", None);
    let hardware = hardware(&tree);
    assert_eq!(only_event(hardware.event("INST_RETIRED").unwrap()).code.config[0], 8);
    assert!(hardware.quantity("l1_misses").unwrap_err().cause.contains("does not list"));
}
