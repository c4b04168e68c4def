//! Reads a machine file: eaves's own TOML, Kerncraft's YAML, or a bundled machine.

use std::io;
use std::path::{Path, PathBuf};

use eaves_result::SCHEMA;
use eaves_text::Mistake;
use eaves_text::toml::Format;

use crate::check::{RowSpans, check};
use crate::file::MachineFile;
use crate::{bundled, kerncraft};

const FORMAT: Format = Format { name: "machine files", schema: SCHEMA, named_entries: &[] };

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read the machine file {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("there is no machine file or bundled machine {name}{}\n  bundled: {}",
        eaves_text::nearest(.name, bundled::bundled_names()), bundled::bundled_names().collect::<Vec<_>>().join(", "))]
    Unknown { name: String },
    #[error(transparent)]
    Invalid(#[from] Mistake),
}

impl MachineFile {
    /// Reads a file of eaves or of Kerncraft. A path that does not exist may name a bundled machine.
    pub fn load(path: &Path) -> Result<Self, ReadError> {
        let name = path.display().to_string();
        if !path.exists() && !name.contains(['/', '.']) {
            let text =
                bundled::text(&name).ok_or_else(|| ReadError::Unknown { name: name.clone() })?;
            return Ok(Self::parse(&name, text)?);
        }
        let text = eaves_text::read(path)
            .map_err(|cause| ReadError::Unreadable { path: path.to_owned(), cause })?;
        Ok(Self::parse(&name, &text)?)
    }

    /// Parses and checks the text of a file. `file` is its name in error messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, Mistake> {
        let (machine, spans) = match kerncraft::is_its_format(text) {
            true => (kerncraft::parse(file, text)?, RowSpans::default()),
            false => {
                (Self { schema: None, ..FORMAT.parse(file, text)? }, FORMAT.parse(file, text)?)
            }
        };
        check(&machine, &spans).map_err(|error| {
            Mistake::new(file, text, error.offset, error.inconsistency.to_string())
        })?;
        Ok(machine)
    }
}
