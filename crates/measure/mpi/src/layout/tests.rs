//! Tests of layouts on made-up topologies.

use proptest::prelude::*;

use super::*;

/// Each socket has two NUMA nodes, and each core two threads. The sibling of CPU `c` is `100 + c`.
fn topology_of(sockets: u32, cores_per_node: u32) -> HostTopology {
    let core = |core| {
        let node = core / cores_per_node;
        Core {
            cpus: vec![core, 100 + core],
            socket: Some(node / 2),
            numa: Some(node),
            cache: Some(node / 2),
        }
    };
    let cores = (0..2 * sockets * cores_per_node).map(core).collect();
    HostTopology { name: String::new(), cores, rank_cpus: Vec::new(), helpers: None }
}

fn request(ranks: u32, threads: u32) -> Request {
    Request { ranks: Some(ranks), threads: Some(threads), ..Request::default() }
}

fn lay_out_on(
    request: &Request,
    hosts: &str,
    topologies: &[HostTopology],
) -> Result<Vec<HostLayout>, Problem> {
    lay_out(request, &crate::hosts::parse("", hosts).unwrap(), topologies)
}

/// The CPUs of the layout, with `|` between hosts and blanks between ranks.
fn cpus(request: &Request, hosts: &str, topologies: &[HostTopology]) -> String {
    let placement =
        |rank: &RankPlacement| rank.cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let host = |host: &HostLayout| host.ranks.iter().map(placement).collect::<Vec<_>>().join(" ");
    lay_out_on(request, hosts, topologies).unwrap().iter().map(host).collect::<Vec<_>>().join(" | ")
}

#[test]
fn ranks_spread_out_and_straddle_no_domain_needlessly() {
    let one = [topology_of(2, 3)];
    assert_eq!(cpus(&request(2, 2), "a", &one), "0,1 6,7");
    assert_eq!(cpus(&request(4, 2), "a", &one), "0,1 3,4 6,7 9,10");
    assert_eq!(cpus(&request(2, 5), "a", &one), "0,1,2,3,4 6,7,8,9,10");
    assert_eq!(cpus(&request(3, 4), "a", &one), "0,1,2,3 4,5,6,7 8,9,10,11");
    assert_eq!(cpus(&Request { smt: true, ..request(2, 3) }, "a", &one), "0,100,1 6,106,7");
}

#[test]
fn each_host_is_laid_out_from_its_own_topology() {
    let topologies = [topology_of(2, 1), topology_of(1, 3)];
    let per =
        |domain, ranks| Request { per: Some(PerDomain { domain, ranks }), ..Request::default() };
    assert_eq!(cpus(&per(Domain::Socket, 1), "a,b", &topologies), "0,1 2,3 | 0,1,2,3,4,5");
    assert_eq!(cpus(&per(Domain::Numa, 1), "a,b", &topologies), "0 1 2 3 | 0,1,2 3,4,5");
    assert_eq!(
        cpus(&Request { threads: Some(1), ..per(Domain::Node, 2) }, "a,b", &topologies),
        "0 2 | 0 3"
    );
    assert_eq!(
        cpus(&Request { ranks: Some(3), ..per(Domain::Cache, 2) }, "a,b", &topologies),
        "0 1 2"
    );
}

#[test]
fn slots_are_filled_in_order_and_other_hosts_evenly() {
    let topologies = [topology_of(1, 2), topology_of(1, 2)];
    assert_eq!(cpus(&request(4, 1), "a:3,b:3", &topologies), "0 1 2 | 0");
    assert_eq!(cpus(&request(4, 1), "a,b", &topologies), "0 2 | 0 2");
    let crowded = Request { oversubscribe: true, ..request(6, 2) };
    assert_eq!(cpus(&crowded, "a,b", &topologies), "0,1 2,3 0,1 | 0,1 2,3 0,1");
}

#[test]
fn helpers_get_idle_cores_then_siblings() {
    let helpers = |request| {
        lay_out_on(&request, "a", &[topology_of(1, 2)]).unwrap()[0].ranks[1].helpers.clone()
    };
    assert_eq!(helpers(request(2, 1)), [3, 103]);
    assert_eq!(helpers(request(2, 2)), [102, 103]);
    assert_eq!(helpers(Request { smt: true, ..request(2, 4) }), [0; 0]);
}

#[test]
fn a_refusal_shows_its_arithmetic() {
    let refusal = |request| {
        lay_out_on(&request, "a,b:1", &[topology_of(1, 3), topology_of(1, 4)])
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        refusal(request(3, 4)),
        "3 ranks × 4 threads = 12 cores, but there is room for 2 ranks:\n    \
         a: 6 cores ÷ 4 threads → 1 rank\n    b: 8 cores ÷ 4 threads, 1 slot → 1 rank\n  \
         fix: ask for fewer ranks or threads, or add --smt to use every hardware thread, or --oversubscribe to share CPUs"
    );
    let per_numa =
        Request { per: Some(PerDomain { domain: Domain::Numa, ranks: 2 }), ..request(2, 2) };
    assert!(
        refusal(per_numa)
            .starts_with("2 ranks × 2 threads = 4 cores per NUMA node, but a NUMA node of a has 3")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..eaves_testkit::seeded() })]

    #[test]
    fn all_ranks_get_cpus_of_their_own_or_none_does(
        (ranks, threads) in (1u32..20, 1u32..7),
        shapes in [(1u32..3, 1u32..6), (1u32..3, 1u32..6)],
        per in prop::option::of((prop::sample::select(&[Domain::Node, Domain::Socket, Domain::Numa][..]), 1u32..4)),
        (smt, oversubscribe) in any::<(bool, bool)>(),
    ) {
        let topologies = shapes.map(|(sockets, cores)| topology_of(sockets, cores));
        let per = per.map(|(domain, ranks)| PerDomain { domain, ranks });
        let request = Request { per, smt, oversubscribe, ..request(ranks, threads) };
        let capacity: u32 = shapes.iter().map(|(sockets, cores)| 2 * sockets * cores * (1 + u32::from(smt)) / threads).sum();
        let Ok(hosts) = lay_out_on(&request, "a,b", &topologies) else {
            prop_assert!(per.is_some() || ranks > capacity && !oversubscribe);
            return Ok(());
        };
        prop_assert_eq!(hosts.iter().map(|host| host.ranks.len()).sum::<usize>(), ranks as usize);
        for HostLayout { ranks: placements, .. } in hosts {
            let all = |of: fn(&RankPlacement) -> &Vec<u32>| placements.iter().flat_map(of).copied().collect::<Vec<_>>();
            let workers: eaves_topo::IdSet = all(|placement| &placement.cpus).into_iter().collect();
            prop_assert!(placements.iter().all(|placement| placement.cpus.len() == threads as usize));
            prop_assert!(oversubscribe || workers.len() == placements.len() * threads as usize);
            prop_assert!(all(|placement| &placement.helpers).iter().all(|&cpu| !workers.contains(cpu)));
            let mut sockets = all(|placement| &placement.sockets);
            sockets.sort_unstable();
            sockets.dedup();
            prop_assert_eq!(all(|placement| &placement.reads_sockets), sockets);
        }
    }
}
