//! The data paths between adjacent levels of the memory hierarchy.

use std::borrow::Cow;
use std::fmt;

use eaves_result::Level;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};

/// A value for each link, starting with L1-L2.
pub type ByLink<T> = IndexMap<Link, T>;

/// The path between a cache and the next level. It is written as `L1-L2` or `L3-MEM`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Link {
    /// The cache that is closer to the core.
    pub inner: Level,
    pub outer: Level,
}

impl Link {
    /// The links of a hierarchy with this many cache levels, from L1 outwards.
    pub fn all(caches: usize) -> impl Iterator<Item = Self> + Clone {
        let last = caches as u32;
        (1..=last).map(move |level| Self {
            inner: Level::Cache(level),
            outer: if level == last { Level::Memory } else { Level::Cache(level + 1) },
        })
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.inner, self.outer)
    }
}

impl Serialize for Link {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Link {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Link".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}
