//! Tests of host lists, host files and allocations.

use proptest::prelude::*;

use super::*;
use crate::from_pairs;

fn shown(hosts: &[Host]) -> String {
    let one = |host: &Host| {
        host.slots.map_or(host.name.clone(), |slots| format!("{}:{slots}", host.name))
    };
    hosts.iter().map(one).collect::<Vec<_>>().join(" ")
}

fn read(text: &str) -> String {
    parse("f", text).map_or_else(
        |mistake| format!("{}:{} {}", mistake.line, mistake.column, mistake.problem),
        |hosts| shown(&hosts),
    )
}

#[test]
fn slurms_ranges_keep_their_zeros() {
    assert_eq!(
        read("n[001-009,014],m01\n"),
        "n001 n002 n003 n004 n005 n006 n007 n008 n009 n014 m01"
    );
    assert_eq!(read("r[1-2]n[9-10]-ib:2"), "r1n9-ib:2 r1n10-ib:2 r2n9-ib:2 r2n10-ib:2");
}

#[test]
fn every_launchers_form_reads_the_same() {
    for text in [
        "a slots=2 max_slots=8\nb slots=1",
        "# two hosts\n\n\ta\tSLOTS = 2 # first\nb max-slots=1\n",
        "a:2\nb: 1",
        "a 2\nb 1",
        "a\nb:1\nA",
        "a:2,b:1",
    ] {
        assert_eq!(read(text), "a:2 b:1", "{text}");
    }
}

#[test]
fn mistakes_name_their_line_and_column() {
    for (text, start) in [
        ("a\nb slots=0", "2:9 expected a number of slots"),
        ("a:", "1:2 expected a number of slots"),
        ("a port=22", "1:3 expected slots=N"),
        ("a n[3-1]", "1:3 expected a number or a rising range"),
        ("n[1-2", "1:1 this [ is never closed"),
        ("-oProxyCommand", "1:1 expected a host's name"),
        ("a;b", "1:1 a host's name cannot hold ';'"),
        ("n[0-999][0-999]", "1:1 a job has 100000 hosts at most"),
        ("n[0-4000000000]", "1:1 a job has 100000 hosts at most"),
        ("# nothing", "1:1 it names no host"),
    ] {
        assert!(read(text).starts_with(start), "{text}: {}", read(text));
    }
}

#[test]
fn an_allocation_bounds_the_named_hosts() {
    let job = from_pairs("SLURM_JOB_NODELIST=n[1-3] SLURM_JOB_CPUS_PER_NODE=72(x2),36");
    let cpus = |hosts: Vec<Host>| {
        hosts.iter().map(|host| host.allocated_cpus.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(cpus(choose(None, &job).unwrap()), [72, 72, 36]);
    assert_eq!(cpus(choose(parse("", "n3.cluster,n1").ok(), &job).unwrap()), [36, 72]);
    assert!(matches!(choose(parse("", "n4").ok(), &job), Err(HostsError::NotAllocated { .. })));
    assert_eq!(choose(None, &from_pairs("")).unwrap(), [Host::local()]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..eaves_testkit::seeded() })]

    #[test]
    fn any_text_gives_plain_names_or_a_located_mistake(text in "(n|slots|0|12|é|\n|[-\\[\\],:= #]){0,12}") {
        match parse("f", &text) {
            Ok(hosts) => {
                prop_assert!(hosts.iter().all(|host| !host.name.contains(['[', ']', ',', ':', ' ', '\n'])));
                prop_assert_eq!(parse("f", &shown(&hosts).replace(' ', "\n")), Ok(hosts));
            }
            Err(mistake) => prop_assert!(mistake.line <= text.split('\n').count()),
        }
    }

    #[test]
    fn counts_survive_slurms_compression(runs in prop::collection::vec((1u32..400, 1usize..9), 1..5)) {
        let text: Vec<_> = runs.iter().map(|(count, times)| format!("{count}(x{times})")).collect();
        let expected = runs.iter().flat_map(|&(count, times)| vec![count; times]).collect();
        prop_assert_eq!(repeated_counts(&text.join(",")), Some(expected));
    }
}
