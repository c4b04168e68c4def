//! The parts of a rank's document that merging reads. It borrows from the text, for speed.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use eaves_result::Ending;
use eaves_result::Origin;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use crate::job::Figure;

/// Enough to tell what a document is, whatever else it holds.
#[derive(Deserialize)]
pub struct Label {
    pub schema: Option<u32>,
    pub kind: Option<String>,
    pub rank: Option<serde::de::IgnoredAny>,
}

/// `T` is [`Thread`], or `IgnoredAny` where threads are only counted.
#[derive(Deserialize)]
pub struct Document<'a, T> {
    pub schema: u32,
    pub rank: Rank,
    pub command: Vec<String>,
    pub groups: Vec<String>,
    pub cpus: Option<Vec<u32>>,
    pub exit: Ending,
    pub warnings: Vec<String>,
    pub incomplete: Option<Vec<serde_json::Value>>,
    #[serde(default)]
    pub skips_waiting: bool,
    #[serde(default)]
    pub simulation: serde_json::Value,
    pub figures: IndexMap<String, Figure>,
    #[serde(borrow)]
    pub regions: Vec<Region<'a, T>>,
    pub audit: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Rank {
    pub rank: u32,
    pub size: u32,
    pub host: String,
    pub job: Option<String>,
    pub step: Option<String>,
    /// Those that it may run on.
    #[serde(default)]
    pub sockets: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Region<'a, T> {
    pub name: String,
    pub scope: String,
    pub threads: Vec<T>,
    #[serde(borrow)]
    pub domains: Vec<Domain<'a>>,
    pub total: Total<'a>,
    pub origin: Pairs<'a, Origin>,
    pub presence: Option<Name<'a>>,
}

#[derive(Deserialize)]
pub struct Total<'a> {
    #[serde(borrow)]
    pub values: Values<'a>,
}

#[derive(Deserialize)]
pub struct Domain<'a> {
    pub kind: String,
    pub id: u32,
    #[serde(borrow)]
    pub values: Values<'a>,
}

#[derive(Deserialize)]
pub struct Thread<'a> {
    pub thread: u32,
    pub pid: u32,
    pub tid: u32,
    pub cpu: Option<u32>,
    #[serde(borrow)]
    pub values: Values<'a>,
}

pub trait MaybeThread<'a> {
    fn thread(&self) -> Option<&Thread<'a>>;
}

impl<'a> MaybeThread<'a> for Thread<'a> {
    fn thread(&self) -> Option<&Thread<'a>> {
        Some(self)
    }
}

impl<'a> MaybeThread<'a> for serde::de::IgnoredAny {
    fn thread(&self) -> Option<&Thread<'a>> {
        None
    }
}

#[derive(Deserialize)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's entries, in order.
pub struct Pairs<'a, V>(pub Vec<(Name<'a>, V)>);

pub type Values<'a> = Pairs<'a, Option<f64>>;

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Pairs<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<'a, V>(PhantomData<Pairs<'a, V>>);

        impl<'de: 'a, 'a, V: Deserialize<'de>> Visitor<'de> for Entries<'a, V> {
            type Value = Pairs<'a, V>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object with an entry for each figure")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut pairs = Vec::with_capacity(16);
                while let Some(pair) = map.next_entry()? {
                    pairs.push(pair);
                }
                Ok(Pairs(pairs))
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}
