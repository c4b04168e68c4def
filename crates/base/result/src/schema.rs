//! The version of eaves's documents, and the generation of their JSON Schemas from the types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::Value;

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

/// Generates the text of a file in `schemas/`. Doc comments become its descriptions.
///
/// A field that was added after the first release must have `#[serde(default)]`. That keeps it out
/// of `required`, so older files stay valid.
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
    fn a_schema_accepts_older_and_newer_files() {
        let schema: Value = generate::<Versioned<Example>>("example").parse().unwrap();
        assert_eq!(schema["required"], json!(["schema", "nullable", "cause", "remedy"]));
        assert_eq!(schema["properties"]["schema"]["const"], 1);
        assert_eq!(schema["properties"]["nullable"], json!({"type": ["integer", "null"]}));
        assert_eq!(schema.get("additionalProperties"), None);
    }
}
