//! Tests the commands for energy, clocks and prefetchers where they change nothing. The rest is
//! tested in `tests/guest/control.sh`.

use eaves_testkit::need_software;

use crate::Home;

#[test]
fn the_features_have_likwids_names() {
    let real = "/usr/bin/likwid-features";
    need_software!(std::path::Path::new(real).exists(), "likwid");
    let home = Home::new();
    let theirs = home.output(&format!("{real} -a"));
    let ours = home.output("likwid-features -a");
    assert!(ours.lines().count() == 21 && theirs.ends_with(&ours), "{theirs}{ours}");
}

#[test]
fn what_kerncraft_asks_for_has_its_labels_with_or_without_the_hardware() {
    let home = Home::new();
    let info = home.run("likwid-powermeter -i").succeeded();
    assert!(
        ["\nCPU type:\t", "\nBase clock:\t", "\nThermal Spec Power: "]
            .iter()
            .all(|it| info.stdout.contains(it))
    );
    assert!(
        !info.stdout.contains("Power: - Watt\nMinimum") || info.stderr.contains("fix: "),
        "{info:?}"
    );
    let clocks = home.run("likwid-setFrequencies -p").succeeded();
    assert!(clocks.stdout.contains("min/cur/max") || clocks.stderr.contains("fix: "), "{clocks:?}");
}

#[test]
fn a_mistake_is_named_before_anything_is_done() {
    let home = Home::new();
    for (words, said) in [
        ("powermeter -M 1", "-M is not supported"),
        ("powermeter -c 0,999", "no socket 999"),
        ("powermeter -s 1s touch ran", "-s has no effect with a program"),
        ("powermeter -s soon", "-s soon"),
        ("powermeter -i -p", "-p has no effect"),
        ("setFrequencies -f 2300000", "in GHz"),
        ("setFrequencies -t 2", "0 or 1"),
        ("setFrequencies -g fastest", "performance"),
        ("features -l", "-c"),
        ("features -e TM2", "TM2 is not a prefetcher"),
        ("features -e hw_prefetcher -d HW_PREFETCHER", "both"),
        ("memsweeper -c 999", "no NUMA domain 999"),
    ] {
        home.refuses(&format!("likwid-{words}"), said);
    }
}
