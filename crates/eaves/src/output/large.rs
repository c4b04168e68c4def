//! Streams JSON that is too large to be built in memory first.

use std::io::{BufWriter, Write};

use super::{Form, Output, Report, Versioned};

const BUFFER_BYTES: usize = 1 << 20;

impl Output {
    pub fn is_json(&self) -> bool {
        self.form == Form::Json
    }

    /// The same as [`Self::write`], but JSON is compact and is written as it is serialised.
    pub fn write_large(self, report: &impl Report) -> anyhow::Result<()> {
        if !self.is_json() {
            return self.write(report);
        }
        Ok(self.destination.write_with(&|file| {
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
            serde_json::to_writer(&mut writer, &Versioned::new(report))?;
            writer.write_all(b"\n")?;
            writer.flush()
        })?)
    }
}
