//! Versioned TOML files whose keys may be in any letter case.

use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

pub use toml::Spanned;

use crate::Mistake;

/// A kind of TOML file that users write.
pub struct Format {
    /// What such files are called in messages, in the plural: "groups".
    pub name: &'static str,
    /// A file with no `schema` key is taken to have this one.
    pub schema: u32,
    /// Tables whose keys are names that the user chose, and so keep their case.
    pub named_entries: &'static [&'static str],
}

struct DuplicateKey {
    offset: usize,
}

#[derive(Deserialize)]
struct Version {
    schema: Option<Spanned<u32>>,
}

impl Format {
    pub fn parse<'text, T: Deserialize<'text>>(
        &self,
        file: &str,
        text: &'text str,
    ) -> Result<T, Mistake> {
        let not_toml = |error: toml::de::Error| {
            let offset = error.span().map_or(0, |span| span.start);
            let problem = error.message().trim().replace("expected u32", "expected a whole number");
            Mistake::new(file, text, offset, problem)
        };
        let mut table = DeTable::parse(text).map_err(not_toml)?;
        self.lower_keys(table.get_mut(), false)
            .map_err(|DuplicateKey { offset }| Mistake::new(file, text, offset, "duplicate key"))?;

        // The version is checked first, because a later schema may have keys that this one refuses.
        let version = Version::deserialize(Deserializer::from(table.clone())).map_err(not_toml)?;
        if let Some(found) = version.schema.filter(|found| *found.get_ref() != self.schema) {
            let Self { name, schema, .. } = self;
            let problem =
                format!("this eaves reads {name} of schema {schema}, not {}", found.get_ref());
            return Err(Mistake::new(file, text, found.span().start, problem));
        }
        T::deserialize(Deserializer::from(table)).map_err(not_toml)
    }

    /// Converts keys to lower case. The parser has already limited the depth of the recursion.
    fn lower_keys(&self, table: &mut DeTable<'_>, keeps_case: bool) -> Result<(), DuplicateKey> {
        for (key, mut value) in std::mem::take(table) {
            let name =
                if keeps_case { key.get_ref().to_string() } else { key.get_ref().to_lowercase() };
            let holds_names = !keeps_case && self.named_entries.contains(&name.as_str());
            self.lower_within(value.get_mut(), holds_names)?;
            if table.insert(Spanned::new(key.span(), name.into()), value).is_some() {
                return Err(DuplicateKey { offset: key.span().start });
            }
        }
        Ok(())
    }

    fn lower_within(&self, value: &mut DeValue<'_>, keeps_case: bool) -> Result<(), DuplicateKey> {
        match value {
            DeValue::Table(table) => self.lower_keys(table, keeps_case),
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.lower_within(item.get_mut(), false))
            }
            _ => Ok(()),
        }
    }
}
