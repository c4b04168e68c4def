//! Tests the parsers of group files and event strings, and the translation of their events.

use eaves_count::Quantity;
use eaves_pmu::{Event, Hardware, Probe, Tables};
use eaves_result::Problem;
use eaves_testkit::pmu_tree::PmuTree;
use proptest::prelude::*;

use super::*;

const FILE: &str = "SHORT Mine\n\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\nPMC0:THRESHOLD=0x2  L1D_REPLACEMENT\n\n\
    METRICS\nLong waits [%] 100 * (PMC0:THRESHOLD=0x2 -FIXC0 ) / time\nPort 0 PMC0/FIXC0\n\nLONG\nText.\n";

/// A kernel that accepts every event.
pub struct Permissive;

impl Probe for Permissive {
    fn refusal(&self, _: &Event) -> Option<Problem> {
        None
    }

    fn fits(&self, _: &[&Event]) -> bool {
        true
    }
}

pub fn hardware(tree: &PmuTree) -> Hardware {
    let root = eaves_topo::Root::open(tree.path()).unwrap();
    Hardware::read(root, &Tables::new(&[]).unwrap()).unwrap()
}

fn translated(events: &str, hardware: &Hardware) -> Translation {
    EventSet::of_string(events).unwrap().translate_for(hardware, &Permissive)
}

fn values(text: &str, counts: [Option<f64>; 2]) -> Vec<Option<f64>> {
    let set = EventSet::of_file("G", "G.txt", &eaves_text::decode_typed(text.as_bytes())).unwrap();
    set.evaluate(&counts, &Constants { time: Some(4.0), ..Constants::default() })
}

#[test]
fn names_and_formulas_may_both_contain_spaces() {
    let set = EventSet::of_file("G", "G.txt", FILE).unwrap();
    let names: Vec<_> = set.metrics.iter().map(|metric| metric.name.as_str()).collect();
    assert_eq!(
        (names, &*set.short, &*set.long),
        (vec!["Long waits [%]", "Port 0"], "Mine", "Text.")
    );
    let crlf = format!("\u{feff}{}", FILE.replace('\n', " \r\n"));
    for text in [FILE.into(), crlf, FILE.replace(' ', "\t"), FILE.to_lowercase()] {
        assert_eq!(values(&text, [Some(2.0), Some(10.0)]), [Some(200.0), Some(5.0)], "{text}");
    }
}

#[test]
fn neither_a_missing_count_nor_a_zero_divisor_gives_a_number() {
    assert_eq!(values(FILE, [None, Some(1.0)]), [None, None]);
    let hidden = FILE.replace("PMC0/FIXC0", "1/min(PMC0/FIXC0,5)");
    assert!(values(&hidden, [Some(0.0), Some(1.0)])[1].unwrap().is_nan());
}

#[test]
fn an_option_is_not_accepted_as_a_counter() {
    assert!(
        EventSet::of_string("LOADS:EDGEDETECT").is_err()
            && EventSet::of_string("A:UBOXFIX").is_ok()
    );
}

#[test]
fn a_mistake_in_a_file_has_its_line_and_column() {
    let said = |old, new| {
        EventSet::of_file("G", "G.txt", &FILE.replace(old, new)).unwrap_err().to_string()
    };
    assert!(said("PMC0/FIXC0", "PMC0^2").starts_with("G.txt:9:12: expected + - * or /"));
    assert!(said("FIXC0 I", "PMC0 I").starts_with("G.txt:5:1: PMC0 has an event already"));
    assert!(said("EVENTSET", "EVENTS").starts_with("G.txt:3:1: expected SHORT or EVENTSET"));
}

#[test]
fn every_built_in_group_and_every_formula_of_a_name_is_over_quantities() {
    let tree = PmuTree::bare();
    let bare = hardware(&tree);
    for name in built_in::names() {
        let translation = built_in::find(name).unwrap().translate_for(&bare, &Permissive);
        assert!(translation.sources.iter().all(|it| matches!(it, Source::Quantities(_))), "{name}");
        translation.group(name).unwrap();
    }
    for name in known_names().filter(|it| {
        [names::Relation::Equals, names::Relation::Approximates]
            .into_iter()
            .any(|relation| names::lookup(it, relation).is_some())
    }) {
        let source = &translated(&format!("{name}:PMC0"), &bare).sources[0];
        let figures = source.figures();
        assert!(
            !figures.is_empty() && figures.iter().all(|it| Quantity::named(it).is_some()),
            "{name}"
        );
    }
}

/// The bits are those of IA32_PERFEVTSELx in Intel's manual.
#[cfg(target_arch = "x86_64")]
#[test]
fn options_set_their_bits() {
    let tree = PmuTree::of("GenuineIntel", 6, 0x55, 4, "cpu");
    let skylake = hardware(&tree);
    let code = |text: &str| {
        let Source::Event(event) = &translated(text, &skylake).sources[0] else { panic!("{text}") };
        skylake.event(event).unwrap().events().next().unwrap().code
    };
    let counted = code("L1D_REPLACEMENT:PMC0:EDGEDETECT:INVERT:THRESHOLD=10:KERNEL");
    assert_eq!(counted.config[0], 0x51 | 1 << 8 | 1 << 18 | 1 << 23 | 0x10 << 24);
    assert!(!counted.exclude_kernel && !counted.exclude_user);
    assert_eq!(code("GENERIC_EVENT:PMC1:CONFIG=0x24:UMASK=0x3F").config[0], 0x3f24);
    let offcore = code("OFFCORE_RESPONSE_0_OPTIONS:PMC0:MATCH0=0x0081:MATCH1=0x3fffc0");
    assert_eq!(offcore.config[..2], [0x01b7, 0x3f_ffc0_0081]);
    let refused = translated("L1D_REPLACEMENT:PMC0:OCCUPANCY=1", &skylake);
    assert_eq!(refused.sources, [Source::Unknown("the option OCCUPANCY is not supported".into())]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_boxes_of_a_set_add_up_to_the_socket_once() {
    let events = "CAS_COUNT_RD:MBOX0C0,CAS_COUNT_RD:MBOX1C0";
    let with_one_box = PmuTree::of("GenuineIntel", 6, 0x55, 4, "cpu").with_units(false);
    let own = Source::Event("uncore_imc_0/UNC_M_CAS_COUNT_RD/".into());
    assert_eq!(translated(events, &hardware(&with_one_box)).sources, [own, Source::EmptyBox]);
    let simulated = translated(events, &hardware(&PmuTree::bare()));
    let counts = simulated.counts(|name| (name == "mem_read_bytes").then_some(640.0));
    assert_eq!(counts, [Some(10.0), Some(0.0)]);
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn a_damaged_file_is_read_or_refused(at in 0..FILE.len(), cut in 0..9usize, put in "[ é#(:)\n*-]{0,3}") {
        let text = format!("{}{put}{}", &FILE[..at], &FILE[(at + cut).min(FILE.len())..]);
        match EventSet::of_file("G", "G.txt", &text) {
            Ok(set) => prop_assert!(set.metrics.iter().all(|it| text.contains(&it.text))),
            Err(mistake) => prop_assert!(mistake.line <= text.lines().count() + 1),
        }
    }

    #[test]
    fn an_event_string_keeps_every_item(text in "((A|PMC0|PMC1|X=1|é| )[:,]?){0,8}") {
        if let Ok(set) = EventSet::of_string(&text) {
            prop_assert_eq!(set.counters.len(), text.split(',').count());
        }
    }
}
