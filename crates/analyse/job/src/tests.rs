//! Tests of merging, on small generated documents of ranks.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{Job, MergeError, Merger};

/// A rank whose one thread does `flops` in `seconds`. Each host has two ranks, both on socket 0.
fn rank(rank: u32, size: u32, seconds: f64, flops: Option<f64>) -> Value {
    let values = json!({"calls": 1, "seconds": seconds, "flops": flops, "rate": flops.map(|flops| flops / seconds)});
    json!({
        "schema": 1, "rank": {"rank": rank, "size": size, "host": format!("n{}", rank / 2), "sockets": [0]},
        "command": ["app"], "groups": ["G"], "exit": {"code": 0}, "warnings": [],
        "figures": {
            "calls": {"unit": ""}, "seconds": {"unit": "s"}, "flops": {"unit": "FLOP"},
            "rate": {"unit": "FLOP/s", "formula": "FLOPS / seconds"},
        },
        "regions": [{
            "name": "solve", "scope": "thread", "domains": [], "total": {"values": values},
            "threads": [{"thread": 0, "pid": 9, "tid": 9, "cpu": rank, "values": values}],
            "origin": {"calls": "exact", "seconds": "measured", "flops": "exact", "rate": "measured"},
        }],
    })
}

fn merge(ranks: impl IntoIterator<Item = Value>) -> Result<Value, MergeError> {
    let mut merger = Merger::new(true);
    for (index, rank) in ranks.into_iter().enumerate() {
        merger.add(&format!("file{index}"), &rank.to_string())?;
    }
    Ok(serde_json::to_value(merger.finish(|_| None).unwrap()).unwrap())
}

#[test]
fn a_rate_is_the_summed_work_over_the_slowest_time() {
    let mut ranks = [(1.0, 100.0), (1.0, 100.0), (2.0, 300.0), (4.0, 300.0)]
        .into_iter()
        .zip(0..)
        .map(|((seconds, flops), n)| rank(n, 4, seconds, Some(flops)))
        .collect::<Vec<_>>();
    ranks[2]["regions"][0]["origin"]["seconds"] = "perturbed".into();
    let region = &merge(ranks).unwrap()["regions"][0];
    assert_eq!(
        region["total"]["values"],
        json!({"calls": 4, "seconds": 4, "flops": 800, "rate": 200})
    );
    assert_eq!(
        [&region["hosts"][0]["values"]["rate"], &region["hosts"][1]["values"]["rate"]],
        [200, 150]
    );
    assert_eq!([&region["origin"]["flops"], &region["origin"]["rate"]], ["exact", "perturbed"]);
    let spread = &region["spread"]["seconds"]["ranks"];
    assert_eq!([&spread["median"], &spread["mean"], &spread["imbalance"]], [1.5, 2.0, 0.5]);
    assert_eq!(spread["max"], json!({"value": 4.0, "rank": 3, "host": "n1"}));
    assert_eq!(
        (&region["threads"][3]["rank"], &region["threads"][3]["host"]),
        (&json!(3), &json!("n1"))
    );
}

#[test]
fn ranks_of_one_host_that_take_turns_add_their_times() {
    // On the first host one follows the other. On the second they overlap by half.
    let samples = ["0 0 1000", "0 1000 1000", "0 7000 1000", "0 7500 1000"];
    let ranks = samples.into_iter().zip(0..).map(|(sample, number)| {
        let mut rank = rank(number, 4, 1.0, Some(300.0));
        rank["figures"]["active_seconds"] = json!({"unit": "s"});
        rank["regions"][0]["total"]["values"]["active_seconds"] = 1.into();
        rank["regions"][0]["presence"] = sample.into();
        rank
    });
    let region = &merge(ranks).unwrap()["regions"][0];
    assert_eq!(
        region["total"]["values"],
        json!({"calls": 4, "seconds": 1, "flops": 1200, "rate": 600, "active_seconds": 2})
    );
    assert_eq!([0, 1].map(|host| &region["hosts"][host]["values"]["rate"]), [300, 400]);
}

#[test]
fn one_missing_value_leaves_no_total_and_a_missing_rank_is_named() {
    let job = merge([rank(0, 4, 1.0, Some(5.0)), rank(3, 4, 1.0, None)]).unwrap();
    assert_eq!(
        job["regions"][0]["total"]["values"],
        json!({"calls": 2, "seconds": 1, "flops": null, "rate": null})
    );
    assert_eq!(job["regions"][0]["hosts"][0]["values"]["flops"], 5);
    assert!(
        job["figures"]["flops"]["cause"].is_string() && job["figures"]["calls"]["cause"].is_null()
    );
    assert_eq!(job["missing"], json!([{"rank": 1, "host": null}, {"rank": 2, "host": null}]));
    assert_eq!(job["complete"], false);
    assert_eq!(
        job["warnings"],
        json!(["no result from ranks 1-2, so totals are those of the other 2"])
    );
}

#[test]
fn ranks_that_differ_in_program_or_groups_get_a_warning() {
    let mut other = rank(1, 2, 1.0, Some(1.0));
    (other["command"], other["groups"], other["skips_waiting"]) =
        (json!(["old"]), json!(["H"]), json!(true));
    let job = merge([rank(0, 2, 1.0, Some(1.0)), other]).unwrap();
    let expected = [
        "the ranks ran different programs: app (rank 0), old (rank 1)",
        "the ranks counted different groups: G (rank 0), H (rank 1)",
    ];
    assert_eq!((&job["warnings"], &job["skips_waiting"]), (&json!(expected), &json!(false)));
}

#[test]
fn a_rank_with_no_regions_or_a_negative_count_is_unreadable() {
    let mut empty = rank(0, 1, 1.0, None);
    empty["regions"] = json!([]);
    let said = |rank| merge([rank]).unwrap_err().to_string();
    assert_eq!(said(empty), "file0: it has no regions");
    assert_eq!(said(rank(0, 1, 1.0, Some(-5.0))), "file0: its flops is below zero");
}

#[test]
fn a_rate_that_no_rank_gives_has_no_total() {
    let mut only = rank(0, 1, 2.0, Some(8.0));
    only["regions"][0]["total"]["values"]["rate"] = Value::Null;
    let region = &merge([only]).unwrap()["regions"][0];
    assert_eq!(
        (&region["total"]["values"]["rate"], &region["origin"]["rate"]),
        (&Value::Null, &json!("unavailable"))
    );
}

#[test]
fn a_socket_counts_once_and_only_if_all_were_read() {
    let job = |readers: &[u32]| {
        let with_traffic = |n| {
            let (mut document, bytes) =
                (rank(n, 4, 1.0, Some(100.0)), readers.contains(&n).then_some(50));
            document["figures"]["bytes"] = json!({"unit": "B"});
            document["figures"]["intensity"] = json!({"unit": "", "formula": "flops / {bytes}"});
            let region = &mut document["regions"][0];
            region["total"]["values"]["bytes"] = json!(bytes);
            region["total"]["values"]["intensity"] = json!(bytes.map(|bytes| 100 / bytes));
            region["domains"] = bytes
                .map(|bytes| json!({"kind": "socket", "id": 0, "values": {"bytes": bytes}}))
                .into_iter()
                .collect();
            document
        };
        merge((0..4).map(with_traffic)).unwrap()["regions"][0].clone()
    };
    for readers in [&[0, 2][..], &[0, 1, 2, 3]] {
        let region = job(readers);
        assert_eq!(
            [&region["total"]["values"]["bytes"], &region["total"]["values"]["intensity"]],
            [100, 4]
        );
        assert!(region["ranks"][0]["values"]["intensity"].is_null());
    }
    let region = job(&[0]);
    assert!(
        region["total"]["values"]["bytes"].is_null()
            && region["total"]["values"]["intensity"].is_null()
    );
    assert_eq!(region["hosts"][0]["values"]["intensity"], 4);
}

#[test]
fn sockets_rates_use_their_own_time_and_clocks_are_not_added() {
    let with_socket = |n, seconds: u32| {
        let mut document = rank(n, 4, 1.0, None);
        for (name, figure) in [
            ("joules", json!({"unit": "J"})),
            ("ticks", json!({"unit": "", "averaged": true})),
            ("power", json!({"unit": "W", "formula": "joules / seconds"})),
            ("clock", json!({"unit": "Hz", "formula": "ticks / seconds"})),
        ] {
            document["figures"][name] = figure;
        }
        let values = json!({"seconds": seconds, "joules": 30 * seconds, "ticks": 7 * seconds});
        document["regions"][0]["domains"] = json!([{"kind": "socket", "id": 0, "values": values}]);
        document
    };
    let job = merge([with_socket(0, 2), with_socket(2, 4)]).unwrap();
    let total = &job["regions"][0]["total"]["values"];
    assert_eq!([&total["power"], &total["clock"]], [(60 + 120) / 4, 7]);
}

#[test]
fn a_socket_that_stopped_counting_before_its_ranks_did_gives_no_total() {
    let job = |slower_seconds| {
        let mut reader = rank(0, 2, 1.0, Some(100.0));
        reader["figures"]["bytes"] = json!({"unit": "B"});
        let values = json!({"seconds": 1, "bytes": 50});
        reader["regions"][0]["domains"] = json!([{"kind": "socket", "id": 0, "values": values}]);
        merge([reader, rank(1, 2, slower_seconds, Some(100.0))]).unwrap()
    };
    assert_eq!(job(1.05)["regions"][0]["total"]["values"]["bytes"], 50);
    let uneven = job(2.0);
    assert!(uneven["regions"][0]["total"]["values"]["bytes"].is_null());
    assert!(uneven["figures"]["bytes"]["remedy"].as_str().unwrap().contains("barrier"));
}

#[test]
fn outliers_stand_out_from_both_the_scatter_and_the_median() {
    let outliers = |seconds: &dyn Fn(u32) -> f64| {
        let job = merge((0..100).map(|n| rank(n, 100, seconds(n), None))).unwrap();
        let named =
            job["regions"][0]["spread"]["seconds"]["ranks"]["outliers"].as_array().unwrap().iter();
        named.map(|member| member["rank"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(
        outliers(&|n| match n {
            7 => 1.3,
            8 => 1.05,
            40 => 0.5,
            _ => 1.0,
        }),
        [40, 7]
    );
    assert_eq!(outliers(&|n| 1.0 + f64::from(n)), [0; 0]);
}

#[test]
fn files_of_different_runs_are_refused() {
    let refusal = |pointer: &str, value: Value| {
        let mut second = rank(1, 2, 1.0, None);
        *second.pointer_mut(pointer).unwrap() = value;
        merge([rank(0, 2, 1.0, None), second]).unwrap_err().to_string()
    };
    assert!(refusal("/rank/rank", json!(0)).starts_with("file0 and file1 are both rank 0"));
    assert!(refusal("/rank/size", json!(3)).contains("jobs of 2 and of 3 ranks"));
    assert!(
        refusal("/rank", json!({"rank": 1, "size": 2, "host": "", "job": "8"}))
            .contains("different jobs")
    );
    assert!(refusal("/figures/rate/formula", json!("flops")).contains("define rate differently"));
    assert!(refusal("/schema", json!(2)).starts_with("file1: it has schema 2"));
    assert!(refusal("/rank", Value::Null).contains("names no rank"));
    assert!(refusal("/rank/size", json!(4_000_000_000u32)).contains("1 to 4194304 ranks"));
}

#[test]
fn advice_to_replay_is_replaced_and_other_advice_is_kept() {
    let remedy_for = |remedy: &str| {
        let mut only = rank(0, 1, 1.0, None);
        only["figures"]["flops"]["cause"] = "not counted".into();
        only["figures"]["flops"]["remedy"] = remedy.into();
        merge([only]).unwrap()["figures"]["flops"]["remedy"].as_str().unwrap().to_owned()
    };
    assert!(remedy_for("add --replay, which runs twice").starts_with("a job cannot be replayed"));
    assert_eq!(remedy_for("use --source auto"), "use --source auto");
}

#[test]
fn ranks_may_list_their_figures_in_any_order() {
    let mut other = rank(1, 2, 1.0, None);
    other["figures"]["extra"] = json!({"unit": ""});
    other["regions"][0]["total"]["values"] = json!({"extra": 7, "flops": 2, "unlisted": 9});
    let region = &merge([rank(0, 2, 1.0, Some(1.0)), other]).unwrap()["regions"][0];
    assert_eq!(
        region["ranks"][1]["values"],
        json!({"calls": null, "seconds": null, "flops": 2, "rate": null, "extra": 7})
    );
}

#[test]
fn a_rank_that_watched_whole_cpus_keeps_its_rows() {
    let mut only = rank(0, 1, 1.0, Some(1.0));
    let thread = &mut only["regions"][0]["threads"][0];
    (thread["pid"], thread["tid"]) = (Value::Null, Value::Null);
    let thread = &merge([only]).unwrap()["regions"][0]["threads"][0];
    assert_eq!(json!([thread["pid"], thread["tid"], thread["cpu"]]), json!([null, null, 0]));
}

#[test]
fn a_saved_job_reads_back() {
    let mut saved = merge([rank(0, 2, 3.0, Some(6.0))]).unwrap();
    saved["schema"] = 1.into();
    let job = Job::read("f", &saved.to_string()).unwrap().unwrap();
    assert_eq!((job.missing[0].rank, job.regions[0].total.values.value("rate")), (1, Some(2.0)));
    assert!(Job::read("f", &rank(0, 1, 1.0, None).to_string()).unwrap().is_none());
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn the_order_of_the_ranks_does_not_matter(
        (work, order) in prop::collection::vec((1e-3..1e3, 0u32..1 << 30), 1..9)
            .prop_flat_map(|work| (Just(work.clone()), Just(Vec::from_iter(0..work.len())).prop_shuffle())),
    ) {
        let document = |n: usize| rank(n as u32, work.len() as u32, work[n].0, Some(work[n].1.into()));
        let job = merge(order.into_iter().map(document)).unwrap();
        prop_assert_eq!(&job["regions"][0]["total"]["values"]["flops"], work.iter().map(|(_, flops)| u64::from(*flops)).sum::<u64>());
        prop_assert_eq!(job, merge((0..work.len()).map(document)).unwrap());
    }

    #[test]
    fn a_damaged_rank_is_taken_whole_or_not_at_all(at in 0usize..570, cut in 0usize..40, new in "[-0-9e\\]\\[{}\":,a-z]{0,3}") {
        let mut text = rank(1, 2, 1.0, Some(1.0)).to_string();
        text.replace_range(at..(at + cut).min(text.len()), &new);
        let mut merger = Merger::new(true);
        merger.add("good", &rank(0, 2, 1.0, Some(1.0)).to_string()).unwrap();
        let was_taken = merger.add("damaged", &text).is_ok();
        let job = merger.finish(|_| None).unwrap();
        prop_assert_eq!(job.complete, was_taken);
        prop_assert!(was_taken || job.regions.len() == 1 && job.regions[0].rank_count == 1);
    }
}
