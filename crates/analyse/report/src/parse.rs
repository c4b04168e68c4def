//! Parses a saved result of `eaves report` or `eaves stat`.

use eaves_result::Problem;
use eaves_result::schema::{self, OtherSchema};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::call_tree::CallTree;
use crate::document::Document;

/// Why a text is not a result that a report can be made from.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("{}", Problem::new(
        format!("{file} is not a JSON result of `eaves report` or `eaves stat`: {cause}"),
        "save one with --json, or with -o FILE.json",
    ))]
    Invalid { file: String, cause: String },
    #[error("{}", .schema.in_file(file))]
    OtherSchema { file: String, schema: OtherSchema },
    #[error("{}", Problem::new(format!("{file} is a timeline that ends before its totals"), "let the run finish"))]
    Unfinished { file: String },
}

impl Document {
    /// Parses a result. Of a timeline it reads the last line. `file` is the name for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, ParseError> {
        let invalid = |cause: String| ParseError::Invalid { file: file.into(), cause };
        let text = totals_of(text).ok_or_else(|| ParseError::Unfinished { file: file.into() })?;
        let document: Self = schema::parse(text).map_err(|error| match error {
            schema::ParseError::OtherSchema(schema) => {
                ParseError::OtherSchema { file: file.into(), schema }
            }
            schema::ParseError::Invalid(error) => invalid(error.to_string()),
        })?;
        if document.regions.is_empty() {
            return Err(invalid("it has no regions".into()));
        }
        document
            .call_tree
            .as_ref()
            .map_or(Ok(()), CallTree::check)
            .map_err(|it| invalid(it.to_string()))?;
        Ok(document)
    }
}

/// The fields that tell the lines of a timeline apart.
#[derive(Deserialize)]
struct Line {
    schema: Option<IgnoredAny>,
    /// Only an interval has this.
    time: Option<f64>,
}

/// Finds the document in a text. A timeline has an object on each line, and the last has the totals.
/// Returns `None` for a timeline that lacks them.
fn totals_of(text: &str) -> Option<&str> {
    let parse = serde_json::from_str::<Line>;
    let mut lines = text.trim().lines();
    let Ok(first) = parse(lines.next().unwrap_or_default()) else { return Some(text) };
    let last = lines.next_back().filter(|line| first.schema.is_some() && line.starts_with('{'));
    let lacks_totals =
        |line| parse(line).map_or_else(|error| error.is_eof(), |it| it.time.is_some());
    if first.time.is_some() && last.is_none_or(lacks_totals) {
        return None;
    }
    Some(last.unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MINIMAL: &str = r#"{"schema": 1, "regions": [{"name": "a", "total": {"values": {"flops_dp": 2, "x": null}}}]}"#;

    #[test]
    fn what_is_wrong_is_named() {
        assert_eq!(Document::parse("f", MINIMAL).unwrap().regions[0].value("flops_dp"), Some(2.0));
        for (text, problem) in [
            ("", "line 1 column 0"),
            ("{\"schema\": 2, \"regions\": 7}", "has schema 2"),
            ("{\"schema\": 1, \"cpus\": []}", "missing field `regions`"),
            ("{\"schema\": 1, \"regions\": []}", "no regions"),
            (
                &MINIMAL.replace("2,", "\"2\","),
                &format!("column {}", MINIMAL.find("2,").unwrap() + 3),
            ),
            (&"[".repeat(1 << 20), "not a JSON result"),
        ] {
            let message = Document::parse("f", text).unwrap_err().to_string();
            assert!(message.contains(problem), "{message}");
        }
    }

    #[test]
    fn a_timeline_is_read_by_its_last_line() {
        let timeline = format!("{{\"schema\": 1, \"time\": 1}}\r\n{MINIMAL}\r\n");
        for text in [timeline, MINIMAL.replace("[{", "[\n{")] {
            assert_eq!(Document::parse("f", &text).unwrap().regions[0].name, "a");
        }
    }

    #[test]
    fn a_timeline_without_its_last_line_is_unfinished() {
        let interval = "{\"schema\": 1, \"time\": 1}\n";
        for rest in ["", interval, &interval[..9], &MINIMAL[..40]] {
            let error = Document::parse("f", &[interval, rest].concat()).unwrap_err();
            assert!(matches!(error, ParseError::Unfinished { .. }), "{rest}: {error}");
        }
    }

    #[test]
    fn values_of_a_later_release_are_kept() {
        let row = serde_json::json!({
            "name": "a",
            "scope": "array",
            "total": {"calls": null, "seconds": null, "values": {"flops": 2.0}},
            "origin": {"flops": "foreseen"},
            "vector_width": "1024",
            "ceilings": [{"kind": "l4", "name": "L4 bandwidth", "reached": 50.0}],
            "verdicts": [{"kind": "false-sharing", "title": "t", "text": "x"}],
            "notes": [],
        });
        let stored = serde_json::json!({
            "schema": 1,
            "timing": {"method": "windows", "samples": 1, "user_seconds": 1.0, "kernel_seconds": 0.0},
            "roofs": [{"cores": 1, "peaks": {}, "bandwidths": {"l4": 1.0}, "read_bandwidths": {}}],
            "figures": {"flops": {"source": "windows"}},
            "regions": [row],
        });
        let document = Document::parse("f", &stored.to_string()).unwrap();
        assert_eq!(document.regions[0].origin("flops"), eaves_result::Origin::Perturbed);
        let written = serde_json::to_value(&document).unwrap();
        for field in ["timing", "roofs", "regions"] {
            assert_eq!(written[field], stored[field]);
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_damaged_result_is_refused_or_equals_itself(at in 0..MINIMAL.len() - 2, cut in 0..3usize, junk in "[-0-9e\"{},:a]{0,3}") {
            if let Ok(document) = Document::parse("f", &[&MINIMAL[..at], &junk, &MINIMAL[at + cut..]].concat()) {
                let diff = crate::diff::compare(&document, &document, &Default::default(), &Default::default());
                prop_assert!(diff.changes.iter().all(|change| change.old == change.new && !change.fails));
            }
        }
    }
}
