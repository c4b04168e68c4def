//! Reads the document of a rank or of a saved job, and says why a text is not one.

use std::collections::HashSet;

use eaves_result::schema::{self, ParseError};
use eaves_result::stat::{Document, RankIdentity};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::error::{Flaw, MergeError};
use crate::job::Job;

/// The fields that tell what kind of document a text is, whatever else it holds.
#[derive(Deserialize)]
struct Header {
    kind: Option<String>,
    rank: Option<IgnoredAny>,
}

impl Header {
    fn is_job(&self) -> bool {
        self.kind.as_deref() == Some("job")
    }
}

impl Job {
    /// Reads a saved job, without its rows. Returns `None` if the text is not a job's document.
    /// `origin` names the text in messages.
    pub fn read(origin: &str, text: &str) -> Result<Option<Self>, MergeError> {
        if !serde_json::from_str(text).is_ok_and(|header: Header| header.is_job()) {
            return Ok(None);
        }
        schema::parse(text).map(Some).map_err(|error| Flaw::from(error).in_document(origin))
    }
}

/// Parses a usable document in one pass. Only an unusable one is read again, to find the reason.
pub fn rank<Threads: DeserializeOwned>(
    origin: &str,
    text: &str,
) -> Result<(RankIdentity, Document<Threads>), MergeError> {
    let error = match schema::parse::<Document<Threads>>(text) {
        Ok(mut document) => match document.rank.take() {
            Some(rank) => {
                check(&document).map_err(|flaw| flaw.in_document(origin))?;
                return Ok((rank, document));
            }
            None => None,
        },
        Err(ParseError::Invalid(error)) => Some(error),
        Err(other_schema) => return Err(Flaw::from(other_schema).in_document(origin)),
    };
    let flaw = match (serde_json::from_str::<Header>(text), error) {
        (Ok(header), _) if header.is_job() => {
            return Err(MergeError::Merged { origin: origin.into() });
        }
        (Ok(Header { rank: None, .. }), _) | (_, None) => Flaw::NoRank,
        (Err(_), Some(error)) if error.is_eof() => Flaw::Truncated(error),
        (Err(_), _) if !text.trim_start().starts_with('{') => Flaw::NotJson,
        (_, Some(error)) => Flaw::Parse(error.into()),
    };
    Err(flaw.in_document(origin))
}

/// Refuses what is well-formed, but what no rank would have written.
fn check<Threads>(document: &Document<Threads>) -> Result<(), Flaw> {
    let mut seen = HashSet::new();
    if let Some(region) = document.regions.iter().find(|it| !seen.insert((&it.name, it.scope))) {
        return Err(Flaw::RepeatedRegion(region.name.clone()));
    }
    if document.regions.is_empty() {
        return Err(Flaw::NoRegions);
    }
    let totals = document.regions.iter().flat_map(|region| region.total.values.iter());
    let negative = totals.filter(|(_, value)| value.is_some_and(|value| f64::from(value) < 0.0));
    let is_count = |name: &&str| document.figures.get(*name).is_some_and(|it| it.formula.is_none());
    match negative.map(|(name, _)| name).find(is_count) {
        Some(name) => Err(Flaw::NegativeCount(name.into())),
        None => Ok(()),
    }
}
