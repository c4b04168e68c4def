//! Tests which table a processor gets, and what its formulas compute from counts.

use eaves_pmu::{Hardware, Method, TableError, Tables};
use eaves_testkit::need_hardware;
use eaves_testkit::pmu_tree::PmuTree;
use eaves_topo::Root;
use proptest::prelude::*;

use crate::{hardware, only_event, tables_here, tree_for, tree_named};

const IS_X86: bool = cfg!(target_arch = "x86_64");

/// Evaluates a method. An event whose name contains one of the words has that count, and others 0.
fn value(method: &Method, counts: &[(&str, f64)]) -> f64 {
    let count = |name: &str| {
        counts.iter().find(|(word, _)| name.contains(word)).map_or(0.0, |found| found.1)
    };
    method
        .parts
        .iter()
        .map(|part| part.evaluate::<f64>(|event| event.scale * count(&event.name)))
        .sum()
}

#[test]
fn a_processor_gets_its_own_table() {
    for (vendor, family, model, stepping, table) in [
        ("GenuineIntel", 6, 85, 4, "skylake-sp"),
        ("GenuineIntel", 6, 85, 7, "cascadelake"),
        ("GenuineIntel", 6, 207, 2, "sapphirerapids"),
        ("GenuineIntel", 6, 1, 0, "generic"),
        ("AuthenticAMD", 23, 49, 0, "zen2-epyc"),
        ("AuthenticAMD", 23, 113, 0, "zen2"),
        ("AuthenticAMD", 23, 1, 2, "generic"),
        ("AuthenticAMD", 25, 1, 1, "zen3-epyc"),
        ("AuthenticAMD", 25, 17, 1, "zen4-epyc"),
        ("AuthenticAMD", 25, 97, 2, "zen4"),
        ("AuthenticAMD", 26, 2, 1, "zen5"),
        ("arm", 0x41, 0xd49, 0, "neoverse-n2-early"),
        ("arm", 0x41, 0xd49, 3, "neoverse-n2"),
    ] {
        let tree = PmuTree::of(vendor, family, model, stepping, "cpu");
        assert_eq!(hardware(&tree).kinds[0].table.name, table);
    }
    for table in tables_here() {
        assert_eq!(hardware(&tree_for(&table)).kinds[0].table.name, table.name);
    }
}

#[test]
fn a_model_that_the_features_contradict_gets_only_generic_events() {
    let tree = tree_named("icelake");
    tree.write(
        "proc/cpuinfo",
        "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 167\nflags : hypervisor amx_tile",
    );
    let hardware = hardware(&tree);
    assert!(hardware.quantity("flops_dp").unwrap_err().cause.contains("but has amx_tile"));
    assert!(hardware.quantity("instructions").unwrap().tables.is_empty());
}

#[test]
fn every_formula_of_every_table_can_be_encoded() {
    for table in tables_here() {
        let tree = tree_for(&table);
        let core = hardware(&tree).kinds[0].pmu().to_owned();
        let tree = if table.example().unwrap().identity.vendor == "GenuineIntel" {
            tree.with_top_down(&core)
        } else {
            tree
        };
        let hardware = hardware(&tree);
        for quantity in table.quantities() {
            if let Err(refusal) = hardware.quantity(quantity) {
                panic!("{} {quantity}: {refusal}", table.name);
            }
        }
    }
}

#[test]
fn lanes_are_weighed_by_width_and_precision() {
    need_hardware!(IS_X86, "x86-64");
    let mut tables = 0;
    for table in
        tables_here().iter().filter(|table| table.quantities().any(|it| it == "flops_dp_256"))
    {
        let tree = tree_for(table);
        let hardware = hardware(&tree);
        tables += 1;
        for (precision, lanes) in [("dp", [1.0, 2.0, 4.0, 8.0]), ("sp", [1.0, 4.0, 8.0, 16.0])] {
            for (width, lanes) in ["scalar", "128", "256", "512"].into_iter().zip(lanes) {
                let instructions =
                    hardware.quantity(&format!("instructions_{precision}_{width}")).unwrap();
                let Some(event) = instructions.events().next() else { continue };
                let flops =
                    |name: &str| value(&hardware.quantity(name).unwrap(), &[(&event.name, 10.0)]);
                let other = if precision == "dp" { "flops_sp" } else { "flops_dp" };
                assert!(event.name.contains(if precision == "dp" { "DOUBLE" } else { "SINGLE" }));
                assert!(
                    event.name.contains(&width.to_uppercase()) || event.name.contains("SSE"),
                    "{}",
                    event.name
                );
                assert_eq!(
                    [
                        flops(&format!("flops_{precision}")),
                        flops(&format!("flops_{precision}_{width}")),
                        flops(other)
                    ],
                    [10.0 * lanes, 10.0 * lanes, 0.0],
                    "{} {}",
                    table.name,
                    event.name
                );
            }
        }
    }
    assert!(tables >= 15, "{tables}");
}

#[test]
fn scalable_operations_follow_the_vector_length() {
    for (table, bytes, expected) in
        [("a64fx", "64", 403.0), ("neoverse-v1", "32", 203.0), ("neoverse-v2", "16", 103.0)]
    {
        let tree = tree_named(table);
        tree.write("proc/sys/abi/sve_default_vector_length", bytes);
        let flops = hardware(&tree).quantity("flops_dp").unwrap();
        assert_eq!(value(&flops, &[("SCALE", 100.0), ("FIXED", 3.0)]), expected, "{table}");
    }
}

#[test]
fn top_down_shares_add_up_to_the_slots() {
    need_hardware!(IS_X86, "x86-64");
    let shares = |table, counts: &[(&str, f64)]| {
        let tree = tree_named(table);
        ["slots", "slots_frontend", "slots_backend", "slots_bad_speculation", "slots_retiring"]
            .map(|quantity| value(&hardware(&tree).quantity(quantity).unwrap(), counts))
    };
    let skylake = [
        ("cycles", 100.0),
        ("NOT_DELIVERED", 40.0),
        ("ISSUED", 230.0),
        ("RETIRE_SLOTS", 200.0),
        ("RECOVERY", 5.0),
    ];
    assert_eq!(shares("skylake-sp", &skylake), [400.0, 40.0, 110.0, 50.0, 200.0]);
    let zen = [
        ("cycles", 100.0),
        ("FE_NO_OPS", 60.0),
        ("BE_STALLS", 240.0),
        ("DISPATCHED", 300.0),
        ("RETIRED_OPS", 270.0),
    ];
    assert_eq!(shares("zen4", &zen), [600.0, 60.0, 240.0, 30.0, 270.0]);
    let arm = |extra: f64| {
        [
            ("cycles", 100.0),
            ("FRONTEND", 50.0 + extra),
            ("BACKEND", 250.0),
            ("STALL_SLOT", 300.0 + extra),
            ("OP_SPEC", 200.0),
            ("OP_RETIRED", 150.0),
        ]
    };
    assert_eq!(shares("neoverse-n2-early", &arm(100.0)), [500.0, 50.0, 250.0, 50.0, 150.0]);
    assert_eq!(shares("neoverse-v1", &arm(0.0)), [800.0, 50.0, 250.0, 125.0, 375.0]);
}

#[test]
fn known_miscounts_are_marked() {
    need_hardware!(IS_X86, "x86-64");
    let serious = |table| {
        let flops = hardware(&tree_named(table)).quantity("flops_dp").unwrap();
        flops.caveats.into_iter().find(|caveat| caveat.serious).map(|caveat| caveat.text)
    };
    for table in ["sandybridge", "sandybridge-ep", "ivybridge", "ivybridge-ep"] {
        assert!(serious(table).unwrap().contains("too high"));
    }
    for table in ["zen2", "zen3-epyc", "zen4-epyc", "neoverse-v2"] {
        assert!(serious(table).unwrap().contains("double from single"));
    }
    assert_eq!(["zen5", "skylake", "a64fx"].map(serious), [None, None, None]);
    let refusal = hardware(&tree_named("haswell-ep")).quantity("flops_dp").unwrap_err();
    assert!(refusal.cause.contains("Haswell has no events"), "{refusal}");
}

fn with_own(text: impl AsRef<[u8]>, tree: &PmuTree) -> Result<Hardware, TableError> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("Mine.TOML"), text).unwrap();
    Hardware::read(Root::open(tree.path()).unwrap(), &Tables::new(&[dir.path().into()])?)
}

const NEW_CPU: &str = "cpu = { vendor = \"AuthenticAMD\", family = 0x1b, models = [[0, 15]] }\n";

#[test]
fn a_new_processor_is_one_small_file() {
    let tree = PmuTree::of("AuthenticAMD", 0x1b, 3, 0, "cpu");
    let text = format!(
        "\u{feff}Like = \"ZEN5\"\n{NEW_CPU}[Events]\nMine = {{ CODE = \"event=0x1ab\" }}\n[quantities]\nLoads = \"2 * mine\"\n"
    );
    let hardware = with_own(text.replace('\n', "\r\n"), &tree).unwrap();
    assert_eq!(only_event(hardware.quantity("loads").unwrap()).code.config[0], 0x1_0000_00ab);
    assert_eq!(only_event(hardware.quantity("divides").unwrap()).code.config[0], 0xd4);
}

#[test]
fn a_mistake_in_a_table_is_named_with_its_place() {
    let tree = PmuTree::of("AuthenticAMD", 0x1b, 3, 0, "cpu");
    for (text, words) in [
        ("like = \"zen55\"", "TOML:2:8: there is no table \"zen55\"; did you mean zen5?"),
        ("[quantities]\nloads = \"2 * * A\"", "TOML:3:14: in loads: expected a number"),
        ("[events]\nA = { code = \"event=x\" }", "TOML:3:5: in A: \"x\" is not a number"),
        ("schema = 2", "schema 1, not 2"),
        ("titel = \"\"", "unknown field"),
    ] {
        let message = with_own(format!("{NEW_CPU}{text}"), &tree).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
    let circle = with_own(
        format!("{NEW_CPU}[quantities]\nloads = \"stores\"\nstores = \"loads + loads\""),
        &tree,
    );
    assert!(circle.unwrap().quantity("loads").unwrap_err().cause.contains("defined by itself"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..eaves_testkit::seeded() })]

    #[test]
    fn a_damaged_table_is_read_or_refused_with_a_line(place in 0usize..1000, junk in "[\\]\\[{}\"=,x0\n]{0,3}") {
        let mut text = format!("like = \"zen5\"\n{NEW_CPU}[events]\nA = {{ code = \"event=1\" }}\n[quantities]\nloads = [\"{{a/b/}}\", \"2 * A\"]\n");
        let place = place % text.len();
        text.replace_range(place..=place, &junk);
        match with_own(&text, &PmuTree::of("AuthenticAMD", 0x1b, 3, 0, "cpu")) {
            Ok(hardware) => prop_assert!(hardware.quantity("loads").map_or(true, |it| it.events().count() <= 1)),
            Err(error) => prop_assert!(error.to_string().contains("Mine.TOML:"), "{}", error),
        }
    }
}
