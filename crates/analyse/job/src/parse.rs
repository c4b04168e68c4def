//! A rank's text as a document, or why it is none.

use std::collections::HashSet;

use serde::Deserialize;

use crate::input::{self, Document, Label};
use crate::{MergeError, SCHEMA};

/// It bounds what the list of missing ranks can cost.
const MAX_SIZE: u32 = 1 << 22;

pub fn parse<'a, T: Deserialize<'a>>(
    origin: &str,
    text: &'a str,
) -> Result<Document<'a, T>, MergeError> {
    let other_schema = |schema| format!("it has schema {schema}, and this eaves reads {SCHEMA}");
    let problem = match serde_json::from_str::<Document<T>>(text) {
        Ok(document) if document.schema != SCHEMA => other_schema(document.schema),
        Ok(document) => match flaw(&document) {
            Some(flaw) => flaw,
            None => return Ok(document),
        },
        Err(error) => match serde_json::from_str(text) {
            Ok(Label { schema: Some(schema), .. }) if schema != SCHEMA => other_schema(schema),
            Ok(Label { kind: Some(kind), .. }) if kind == "job" => {
                return Err(MergeError::Merged { origin: origin.into() });
            }
            Ok(Label { rank: None, .. }) => {
                "it names no rank, so `eaves stat` did not write it under a launcher".into()
            }
            Err(_) if error.is_eof() => format!("it is cut short: {error}"),
            Err(_) if !text.trim_start().starts_with('{') => {
                "it is not JSON; give `eaves stat` --json, or a name that ends in .json".into()
            }
            _ => error.to_string(),
        },
    };
    Err(MergeError::Unreadable { origin: origin.into(), problem })
}

/// What no rank would have written.
fn flaw<T>(document: &Document<T>) -> Option<String> {
    let input::Rank { rank, size, .. } = document.rank;
    let mut seen = HashSet::new();
    match document.regions.iter().find(|region| !seen.insert((&region.name, &region.scope))) {
        _ if rank >= size || size > MAX_SIZE => {
            Some(format!("it says rank {rank} of {size}; a job has 1 to {MAX_SIZE} ranks, from 0"))
        }
        Some(region) => Some(format!("it has the region {:?} twice", region.name)),
        None if document.regions.is_empty() => Some("it has no regions".into()),
        None => negative(document).map(|name| format!("its {name} is below zero")),
    }
}

/// A quantity with a total below zero, which no count has.
fn negative<'a, T>(document: &'a Document<T>) -> Option<&'a str> {
    let totals = document.regions.iter().flat_map(|region| &region.total.values.0);
    let below = totals.filter(|(_, value)| value.is_some_and(|value| value < 0.0));
    let is_count = |name: &&str| document.figures.get(*name).is_some_and(|it| it.formula.is_none());
    below.map(|(name, _)| &*name.0).find(is_count)
}
