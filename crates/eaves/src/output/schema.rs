//! Checks that each file in `schemas/` is what its type generates. `UPDATE_EXPECT=1` rewrites them.

use eaves_result::stat::RankIdentity;
use eaves_result::{Versioned, schema};
use schemars::JsonSchema;

/// The document of a command that may run as one rank of a job.
#[derive(JsonSchema)]
#[schemars(description = "")]
#[expect(dead_code, reason = "it only describes what `Ranked` writes")]
pub struct MaybeRanked<T> {
    /// Present where a launcher started eaves as one rank of a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<RankIdentity>,
    #[serde(flatten)]
    report: T,
}

/// `title` is the command that writes the document, such as `eaves bench latency --numa`.
pub fn check<T: JsonSchema>(name: &str, title: &str) {
    let path = eaves_testkit::in_repository(&format!("schemas/{name}.schema.json"));
    expect_test::expect_file![path].assert_eq(&schema::generate::<Versioned<T>>(title));
}
