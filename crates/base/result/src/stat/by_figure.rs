//! JSON objects with an entry for each figure. A result may have millions of them, so they share
//! their keys.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Origin;

/// The value of each figure, or `None` where it is unavailable.
pub type Values = ByFigure<Option<Number>>;
/// The origin of each figure.
pub type Origins = ByFigure<Origin>;

/// A number that is written without a fraction if it is whole.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Number(pub f64);

impl Number {
    /// The number as an integer, if it is whole and in range.
    pub fn as_integer(self) -> Option<i64> {
        let Self(value) = self;
        (value.fract() == 0.0 && value.abs() < 2f64.powi(63)).then_some(value as i64)
    }
}

impl From<Number> for f64 {
    fn from(Number(value): Number) -> Self {
        value
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.as_integer() {
            Some(integer) => serializer.serialize_i64(integer),
            None => serializer.serialize_f64((*self).into()),
        }
    }
}

/// An ordered map from the names of figures to `T`.
///
/// Maps with the same names normally share one list of them, also when they are deserialised. A
/// reader can therefore work out the columns once for each distinct [`Self::names`].
#[derive(Debug, Clone, PartialEq)]
pub struct ByFigure<T> {
    names: Arc<[String]>,
    entries: Vec<T>,
}

impl<T> ByFigure<T> {
    /// Panics unless there is one entry for each name.
    pub fn new(names: Arc<[String]>, entries: impl IntoIterator<Item = T>) -> Self {
        let entries = Vec::from_iter(entries);
        assert_eq!(names.len(), entries.len(), "each figure has one entry");
        Self { names, entries }
    }

    pub fn names(&self) -> &Arc<[String]> {
        &self.names
    }

    /// The entries, in the order of [`Self::names`].
    pub fn entries(&self) -> &[T] {
        &self.entries
    }

    /// Looks a figure up by a linear search.
    pub fn get(&self, figure: &str) -> Option<&T> {
        self.iter().find(|&(name, _)| name == figure).map(|(_, entry)| entry)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.names.iter().map(String::as_str).zip(&self.entries)
    }
}

impl Values {
    /// Returns `None` if the figure is absent or unavailable.
    pub fn value(&self, figure: &str) -> Option<f64> {
        self.get(figure).copied().flatten().map(f64::from)
    }
}

impl<T> Default for ByFigure<T> {
    fn default() -> Self {
        Self { names: Arc::default(), entries: Vec::new() }
    }
}

impl<T> FromIterator<(String, T)> for ByFigure<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(pairs: I) -> Self {
        let (names, entries): (Vec<_>, _) = pairs.into_iter().unzip();
        Self { names: names.into(), entries }
    }
}

impl<T: Serialize> Serialize for ByFigure<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.names.iter().zip(&self.entries))
    }
}

impl<T: JsonSchema> JsonSchema for ByFigure<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("ByFigure_{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByFigure<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntryVisitor(PhantomData))
    }
}

/// A key that borrows from the text unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct EntryVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntryVisitor<T> {
    type Value = ByFigure<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with an entry for each figure")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let expected = RECENT_NAMES.with_borrow(|lists| lists.last().cloned()).unwrap_or_default();
        let mut entries = Vec::with_capacity(expected.len());
        // This stays empty, and so allocates nothing, while the keys are the expected ones.
        let mut other_keys = Vec::new();
        while let Some((Key(key), entry)) = map.next_entry()? {
            let is_expected = expected.get(entries.len()).is_some_and(|name| *name == key);
            if !is_expected || !other_keys.is_empty() {
                other_keys.push(key);
            }
            entries.push(entry);
        }
        if other_keys.is_empty() && entries.len() == expected.len() {
            return Ok(ByFigure { names: expected, entries });
        }
        let matched = expected[..entries.len() - other_keys.len()].iter().map(String::as_str);
        let keys = matched.chain(other_keys.iter().map(|key| &**key));
        Ok(ByFigure { names: shared_names(keys), entries })
    }
}

/// A document has one list of names for its threads, and may have another for its sockets.
const MAX_RECENT_LISTS: usize = 4;

thread_local! {
    /// The lists of names that this thread has deserialised, with the latest last. Derived
    /// `Deserialize` implementations cannot pass such state down.
    static RECENT_NAMES: RefCell<Vec<Arc<[String]>>> = const { RefCell::new(Vec::new()) };
}

fn shared_names<'a>(keys: impl Iterator<Item = &'a str> + Clone) -> Arc<[String]> {
    RECENT_NAMES.with_borrow_mut(|lists| {
        let names = match lists.iter().position(|names| names.iter().eq(keys.clone())) {
            Some(index) => lists.remove(index),
            None => keys.map(String::from).collect(),
        };
        if lists.len() == MAX_RECENT_LISTS {
            lists.remove(0);
        }
        lists.push(Arc::clone(&names));
        names
    })
}
