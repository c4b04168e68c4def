//! Tests `eaves merge` and `eaves report` on generated ranks.

use serde_json::json;

use crate::{Workdir, assert_says};

const NAME: &str = "=<script>alert(1)</script>\u{1b}[2J";

/// Writes the ranks, a hundred on each host. Each does 10⁹ FLOPs in one second, but rank 77 takes three.
fn generate(size: u32) -> Workdir {
    let dir = Workdir::new();
    std::fs::create_dir(dir.path("ranks")).unwrap();
    for rank in 0..size {
        let seconds = if rank == 77 { 3 } else { 1 };
        let values =
            json!({"calls": 1, "seconds": seconds, "flops": 1e9, "rate": 1e9 / f64::from(seconds)});
        let document = json!({
            "schema": 1, "rank": {"rank": rank, "size": size, "host": format!("n{}", rank / 100)},
            "command": [NAME], "groups": ["G"], "exit": {"code": 0}, "warnings": ["the same everywhere"],
            "figures": {"flops": {"unit": "FLOP"}, "rate": {"unit": "FLOP/s", "formula": "flops / seconds"}},
            "regions": [{
                "name": NAME, "scope": "thread", "domains": [], "total": {"values": values}, "origin": {"flops": "exact", "seconds": "measured"},
                "threads": [{"thread": 0, "pid": 1, "tid": 1, "values": values}, {"thread": 1, "pid": 1, "tid": 2, "values": values}],
            }],
        });
        dir.write(&format!("ranks/{rank}.json"), document.to_string());
    }
    dir
}

#[test]
fn ten_thousand_ranks_fit_one_screen() {
    let dir = generate(10_000);
    let text = dir.run("eaves merge ranks -o job.json && eaves report job.json").succeeded().stdout;
    assert!(
        text.lines().count() <= 24 && text.lines().all(|line| line.chars().count() <= 132),
        "{text}"
    );
    for words in [
        "10000 ranks on 100 hosts",
        "10,000,000,000,000",
        "outlying ranks: rank 77 on n0 (3.000 s)",
        "outlying hosts: n0",
        "ranks 0-9999: the same",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
    let region = &dir.json("job.json")["regions"][0];
    assert_eq!(
        (region["threads"].as_array().unwrap().len(), &region["total"]["values"]["rate"]),
        (20_000, &json!(1e13 / 3.0))
    );
}

#[test]
fn names_stay_text_in_every_form() {
    let dir = generate(3);
    let ran = dir.run("eaves merge ranks -o job.json && eaves report job.json -o job.html && eaves merge ranks --per-rank -o job.csv").succeeded();
    assert!(ran.stdout.contains("\\u{1b}[2J") && !ran.stdout.contains('\u{1b}'));
    let page = dir.read("job.html");
    assert!(page.contains("=&lt;script&gt;alert(1)") && !page.contains("<script"));
    assert!(page.contains("\\u{1b}[2J") && !page.contains('\u{1b}'));
    assert!(
        dir.read("job.csv").contains("\n'=<script>alert(1)</script>\\u{1b}[2J,thread,rank,total,2,n0,flops,1000000000,FLOP,exact,,,1\n")
    );
}

#[test]
fn damaged_and_absent_files_are_named_and_the_rest_kept() {
    let dir = generate(6);
    let ran = dir.run(
        "cd ranks; rm 1.json; truncate -s 100 2.json; echo text >3.json; sed -i '1s/^/\\xef\\xbb\\xbf/' 4.json
        eaves merge . -o job.json; eaves merge . -o job.json",
    );
    for words in [
        "no result from ranks 1-3, so totals are those of the other 3",
        "2.json: it is cut short",
        "3.json: it is not JSON",
    ] {
        assert_says(&ran, 1, words);
    }
    assert!(!ran.stderr.contains("merged job already"));
    assert_eq!(
        dir.json("ranks/job.json")["regions"][0]["total"]["values"]["flops"],
        3_000_000_000u64
    );
    let ran = dir.run("truncate -s 2G ranks/job.json; eaves merge ranks -o ranks/job.json");
    assert!(!ran.stderr.contains("GiB") && dir.json("ranks/job.json")["size"] == 6, "{ran:?}");
    assert_says(&dir.run("eaves merge ranks -o ranks/0.json"), 1, "both an input and the output");
    assert_says(&dir.run("eaves merge ranks/0.json ranks/0.json"), 1, "are both rank 0");
    assert_says(
        &dir.run("eaves stat -o plain.json -- true; eaves merge plain.json"),
        1,
        "it names no rank",
    );
    assert_says(&dir.run("eaves merge absent"), 1, "cannot read absent");
}
