//! Single values that users type, on the command line or in quotes in a file.

use std::fmt;

use serde::de::{Deserializer, Error, Visitor};

/// Text that is not a valid value. The message says what was expected, and the caller adds where
/// the text came from.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(String);

impl ValueError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// Deserialises a string with `parse`. `example` is shown to a user who left out the quotes.
pub fn deserialize_text<'de, D: Deserializer<'de>, T, E: fmt::Display>(
    from: D,
    example: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    struct TextVisitor<'a, F> {
        example: &'a str,
        parse: F,
    }
    impl<T, P: fmt::Display, F: FnOnce(&str) -> Result<T, P>> Visitor<'_> for TextVisitor<'_, F> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "text in quotes, such as \"{}\"", self.example)
        }
        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            (self.parse)(text).map_err(E::custom)
        }
    }
    from.deserialize_str(TextVisitor { example, parse })
}

/// Implements `Serialize` through `Display`, and `Deserialize` through `FromStr`. Each type is
/// followed by an example for [`deserialize_text`].
#[macro_export]
macro_rules! stored_as_text {
    ($($type:ty: $example:literal),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::deserialize_text(from, $example, str::parse::<Self>)
            }
        }
    )*};
}
