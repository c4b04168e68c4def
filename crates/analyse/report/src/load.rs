//! Reading a saved result of `eaves report` or `eaves stat`.

use std::io::{self};
use std::path::{Path, PathBuf};

use crate::Document;

use eaves_result::SCHEMA;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{file} is not a JSON result of `eaves report` or `eaves stat`: {cause}\n  fix: save one with --json, or with -o FILE.json"
    )]
    Invalid { file: String, cause: String },
    #[error(
        "{file} has schema {schema}, and this eaves reads schema {SCHEMA}\n  fix: use the eaves that wrote it"
    )]
    Schema { file: String, schema: u32 },
    #[error("{file} is a timeline that breaks off before its totals\n  fix: let the run finish")]
    Unfinished { file: String },
}

impl Document {
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let bytes = eaves_text::read_bytes(path, MAX_BYTES)
            .map_err(|cause| LoadError::Unreadable { path: path.to_owned(), cause })?;
        Self::parse(&path.display().to_string(), &eaves_text::decode(&bytes))
    }

    pub fn parse(file: &str, text: &str) -> Result<Self, LoadError> {
        #[derive(serde::Deserialize)]
        #[serde(expecting = "an object")]
        struct Version {
            schema: u32,
        }
        #[derive(serde::Deserialize)]
        struct Interval {
            #[serde(rename = "time")]
            _time: f64,
        }
        let invalid = |cause: String| LoadError::Invalid { file: file.into(), cause };
        // A timeline has an object on each line, and the report is the last.
        let is_interval = |line| serde_json::from_str::<Interval>(line).is_ok();
        let mut lines = text.trim().lines();
        let first = lines.next().unwrap_or_default();
        let is_timeline = serde_json::from_str::<Version>(first).is_ok();
        let last = lines.next_back().filter(|it| is_timeline && it.starts_with('{'));
        let is_cut = |line| {
            is_interval(line) || serde_json::from_str::<Version>(line).is_err_and(|it| it.is_eof())
        };
        if is_interval(first) && last.is_none_or(is_cut) {
            return Err(LoadError::Unfinished { file: file.into() });
        }
        let text = last.unwrap_or(text);
        // First, because a later schema may have any shape.
        let Version { schema } =
            serde_json::from_str(text).map_err(|error| invalid(error.to_string()))?;
        if schema != SCHEMA {
            return Err(LoadError::Schema { file: file.into(), schema });
        }
        let document: Self =
            serde_json::from_str(text).map_err(|error| invalid(error.to_string()))?;
        if document.regions.is_empty() {
            return Err(invalid("it has no regions".into()));
        }
        Ok(document)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LEAST: &str = r#"{"schema": 1, "regions": [{"name": "a", "total": {"values": {"flops_dp": 2, "x": null}}}]}"#;

    #[test]
    fn what_is_wrong_is_named() {
        assert_eq!(Document::parse("f", LEAST).unwrap().regions[0].value("flops_dp"), Some(2.0));
        for (text, problem) in [
            ("", "line 1 column 0"),
            ("{\"schema\": 2, \"regions\": 7}", "has schema 2"),
            ("{\"schema\": 1, \"cpus\": []}", "missing field `regions`"),
            ("{\"schema\": 1, \"regions\": []}", "no regions"),
            (&LEAST.replace("2,", "\"2\","), &format!("column {}", LEAST.find("2,").unwrap() + 3)),
            (&"[".repeat(1 << 20), "not a JSON result"),
        ] {
            let message = Document::parse("f", text).unwrap_err().to_string();
            assert!(message.contains(problem), "{message}");
        }
    }

    #[test]
    fn a_timeline_is_read_by_its_last_line() {
        let timeline = format!("{{\"schema\": 1, \"time\": 1}}\r\n{LEAST}\r\n");
        for text in [timeline, LEAST.replace("[{", "[\n{")] {
            assert_eq!(Document::parse("f", &text).unwrap().regions[0].name, "a");
        }
    }

    #[test]
    fn a_timeline_without_its_last_line_is_unfinished() {
        let interval = "{\"schema\": 1, \"time\": 1}\n";
        for rest in ["", interval, &interval[..9], &LEAST[..40]] {
            let error = Document::parse("f", &[interval, rest].concat()).unwrap_err();
            assert!(matches!(error, LoadError::Unfinished { .. }), "{rest}: {error}");
        }
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_damaged_result_is_refused_or_equals_itself(at in 0..LEAST.len() - 2, cut in 0..3usize, junk in "[-0-9e\"{},:a]{0,3}") {
            if let Ok(document) = Document::parse("f", &[&LEAST[..at], &junk, &LEAST[at + cut..]].concat()) {
                let diff = crate::diff::compare(&document, &document, &crate::diff::Gate::default());
                prop_assert!(diff.changes.iter().all(|change| change.old == change.new && !change.fails));
            }
        }
    }
}
