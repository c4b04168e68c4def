//! A report that is written piece by piece, so that it can be read while it grows.

use std::fs::File;
use std::io::{self, Write};

use anyhow::Context;

use super::{Destination, Document, Form, Output, SCHEMA, Sink, cannot_write};
use crate::render::{Cell, Look, csv_text};

pub struct Streamed {
    pub look: Look,
    form: Form,
    destination: Destination,
    has_header: bool,
}

impl Output {
    pub fn streamed(self) -> Streamed {
        let (look, Self { form, destination }) = (self.destination.look(), self);
        Streamed { look, form, destination, has_header: false }
    }
}

impl Streamed {
    pub fn is_text(&self) -> bool {
        self.form == Form::Text
    }

    /// One piece, in the form that was asked for. JSON is one line. `rows` begin with their header,
    /// which is written only once. False if the reader has gone, as with `| head`.
    pub fn write(
        &mut self,
        text: impl FnOnce(&Look) -> String,
        json: &impl serde::Serialize,
        rows: impl FnOnce() -> Vec<Vec<Cell>>,
    ) -> anyhow::Result<bool> {
        let piece = match self.form {
            Form::Text => text(&self.look),
            Form::Json => serde_json::to_string(&Document { schema: SCHEMA, report: json })? + "\n",
            Form::Csv => {
                let skipped = usize::from(std::mem::replace(&mut self.has_header, true));
                csv_text(&super::with_schema(rows())[skipped..])?
            }
        };
        match (self.append(piece.as_bytes()), &self.destination.path) {
            (Ok(()), _) => Ok(true),
            (Err(error), _) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            (Err(error), Some(path)) => Err(error).with_context(|| cannot_write(path)),
            (Err(error), None) => Err(error).context("cannot write the report"),
        }
    }

    /// A file that is there stays until the first piece comes.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.destination.sink {
            Sink::Open(file) => file.write_all(bytes),
            Sink::Replace(path) => {
                self.destination.sink = Sink::Open(File::create(path)?);
                self.append(bytes)
            }
        }
    }
}
