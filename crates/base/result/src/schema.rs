//! The version of eaves's documents, and the generation of their JSON Schemas from the types.

use std::fmt;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::Problem;

/// The version of the JSON, CSV and TOML formats. Adding a field or a column does not change it.
pub const SCHEMA: u32 = 1;

/// A document with its version as the first field.
#[derive(Serialize, JsonSchema)]
#[schemars(description = "")]
pub struct Versioned<T> {
    /// The version of the format.
    #[schemars(extend("const" = SCHEMA))]
    schema: u32,
    #[serde(flatten)]
    document: T,
}

impl<T> Versioned<T> {
    pub fn new(document: T) -> Self {
        Self { schema: SCHEMA, document }
    }
}

/// A document has a version that this eaves cannot read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("it has schema {schema}, and this eaves reads {SCHEMA}")]
pub struct OtherSchema {
    pub schema: u32,
}

impl OtherSchema {
    /// The full message for the file that holds the document.
    pub fn in_file(self, file: &str) -> Problem {
        let cause =
            format!("{file} has schema {}, and this eaves reads schema {SCHEMA}", self.schema);
        Problem::new(cause, "use the eaves that wrote it")
    }
}

/// Why a text is not the expected JSON document.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error(transparent)]
    OtherSchema(#[from] OtherSchema),
    #[error(transparent)]
    Invalid(#[from] serde_json::Error),
}

/// Reads a JSON document of eaves. It checks the version first, because a later one may have any
/// shape.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, ParseError> {
    match version_of(text)? {
        SCHEMA => Ok(serde_json::from_str(text)?),
        schema => Err(OtherSchema { schema }.into()),
    }
}

/// Reads only as far as the `schema` field, which eaves writes first.
fn version_of(text: &str) -> Result<u32, serde_json::Error> {
    struct VersionVisitor<'a>(&'a mut Option<u32>);

    impl<'de> Visitor<'de> for VersionVisitor<'_> {
        type Value = u32;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<u32, A::Error> {
            let Self(found) = self;
            while let Some(key) = map.next_key::<String>()? {
                if key == "schema" {
                    return Ok(*found.insert(map.next_value()?));
                }
                map.next_value::<IgnoredAny>()?;
            }
            Err(de::Error::missing_field("schema"))
        }
    }

    let mut found = None;
    // The parser objects to the fields that were left unread, so the version is passed on the side.
    let read = serde_json::Deserializer::from_str(text).deserialize_map(VersionVisitor(&mut found));
    found.map_or(read, Ok)
}

/// Generates the text of a file in `schemas/`. Doc comments become its descriptions.
///
/// A field that was added after the first release must have `#[serde(default)]`. That keeps it out
/// of `required`, so older files stay valid. A field that is always written, and has a default only
/// for reading, adds `#[schemars(!default)]`.
pub fn generate<T: JsonSchema>(title: &str) -> String {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let generator = settings.with_transform(RecursiveTransform(publishable)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    format!("{:#}\n", schema.as_value())
}

fn publishable(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Rust's integer widths are not part of the format, and later releases may add fields.
    schema.retain(|keyword, value| match keyword.as_str() {
        "format" | "minimum" | "maximum" => false,
        "additionalProperties" | "unevaluatedProperties" => *value != false,
        _ => true,
    });
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    let mut added_later = Vec::new();
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        if property.as_object_mut().and_then(|fields| fields.shift_remove("default")).is_some() {
            added_later.push(Value::from(name.as_str()));
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !added_later.contains(name));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::MaybeProblem;

    #[derive(Serialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Example {
        nullable: Option<u8>,
        #[serde(default)]
        added_later: Vec<u32>,
        #[serde(flatten)]
        problem: MaybeProblem,
    }

    #[test]
    fn the_version_is_checked_before_the_rest() {
        let message = |text| parse::<Problem>(text).unwrap_err().to_string();
        assert!(parse::<Problem>(r#"{"cause": "a", "schema": 1, "remedy": "b"}"#).is_ok());
        assert_eq!(
            message(r#"{"cause": 7, "schema": 2}"#),
            "it has schema 2, and this eaves reads 1"
        );
        assert!(message(r#"{"cause": "a", "remedy": "b"}"#).contains("missing field `schema`"));
        assert!(message(r#"{"schema": 1, "cause": "a""#).contains("EOF"));
        assert!(message("[]").contains("expected an object"));
    }

    #[test]
    fn a_schema_accepts_older_and_newer_files() {
        let schema: Value = generate::<Versioned<Example>>("example").parse().unwrap();
        assert_eq!(schema["required"], json!(["schema", "nullable", "cause", "remedy"]));
        assert_eq!(schema["properties"]["schema"]["const"], 1);
        assert_eq!(schema["properties"]["nullable"], json!({"type": ["integer", "null"]}));
        assert_eq!(schema.get("additionalProperties"), None);
    }
}
