//! Tests that saved files with extreme values are either refused or rendered as text, CSV and plots.

use eaves_testkit::seeded;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};
use serde_json::{Value, json};

use crate::{capped, stored};

/// Returns the JSON pointers of the numbers and lists in a document.
fn places(value: &Value, path: &str) -> Vec<String> {
    let within = |(key, part): (String, &Value)| places(part, &format!("{path}/{key}"));
    match value {
        Value::Object(parts) => {
            parts.iter().map(|(key, part)| (key.clone(), part)).flat_map(within).collect()
        }
        Value::Array(parts) => (0..)
            .map(|at| at.to_string())
            .zip(parts)
            .flat_map(within)
            .chain([path.into()])
            .collect(),
        Value::Number(_) => vec![path.into()],
        _ => Vec::new(),
    }
}

#[test]
fn odd_numbers_and_empty_lists_are_shown_or_refused() {
    let wholes = vec![0, 1, u32::MAX.into(), u64::MAX];
    let reals = vec![0.0, -1.0, 5e-324, 1e308];
    for (name, commands) in [
        (
            "report.json",
            ["report f.json", "report f.json -o f.html", "diff $STORED/report.json f.json"],
        ),
        ("job.json", ["report f.json", "report f.json -o f.html", "report f.json --csv"]),
        (
            "ranks/0.json",
            ["merge f.json $STORED/ranks/1.json", "merge f.json -o f.html", "report f.json"],
        ),
    ] {
        let sound: Value = serde_json::from_str(&stored(name)).unwrap();
        let (places, cases) = (
            places(&sound, ""),
            std::env::var("PROPTEST_CASES").map_or(30, |it| it.parse().unwrap()),
        );
        let edits = prop::collection::vec(
            (any::<Index>(), select(wholes.clone()), select(reals.clone())),
            1..8,
        );
        let mut runner = TestRunner::new(Config { cases, max_shrink_iters: 50, ..seeded() });
        let outcome = runner.run(&(edits, select(commands.to_vec())), |(edits, command)| {
            let (mut document, mut changed) = (sound.clone(), Vec::new());
            for (place, whole, real) in edits {
                let Some(value) = document.pointer_mut(place.get::<String>(&places)) else {
                    continue;
                };
                *value = match value {
                    Value::Array(_) => json!([]),
                    _ if value.is_u64() => json!(whole),
                    _ => json!(real),
                };
                changed.push(format!("{} = {value}", place.get(&places)));
            }
            let ran = capped(command, "f.json", document.to_string());
            let is_explained =
                matches!(ran.status, 1 | 2 | 125) && !(ran.stderr + &ran.stdout).is_empty();
            prop_assert!(ran.status == 0 || is_explained, "{changed:?}: status {}", ran.status);
            Ok(())
        });
        assert!(outcome.is_ok(), "{name}: {outcome:?}");
    }
}
