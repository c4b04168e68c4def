//! A report that is written piece by piece, so that it can be read while it grows.

use eaves_output::Growing;

use super::{Form, Output, Versioned};
use crate::render::{Cell, TextStyle, csv_text};

pub struct Streamed {
    text_style: TextStyle,
    form: Form,
    growing: Growing,
    has_header: bool,
}

impl Output {
    pub fn streamed(self) -> Streamed {
        let (text_style, form) = (self.text_style(), self.form);
        Streamed { text_style, form, growing: self.destination.growing(), has_header: false }
    }
}

impl Streamed {
    pub fn is_text(&self) -> bool {
        self.form == Form::Text
    }

    /// Renders one piece in the form that was asked for. JSON is one line. `rows` begin with their header,
    /// which only the first piece has.
    pub fn piece(
        &mut self,
        text: impl FnOnce(&TextStyle) -> String,
        json: &impl serde::Serialize,
        rows: impl FnOnce() -> Vec<Vec<Cell>>,
    ) -> anyhow::Result<String> {
        Ok(match self.form {
            // A live plot moves the cursor.
            Form::Text if self.text_style.is_terminal => text(&self.text_style),
            Form::Text => self.text_style.printable_report(&text(&self.text_style)),
            Form::Json => serde_json::to_string(&Versioned::new(json))? + "\n",
            Form::Csv => {
                let skipped = usize::from(std::mem::replace(&mut self.has_header, true));
                csv_text(&super::with_schema(rows())[skipped..])?
            }
        })
    }

    /// Returns false if the reader has closed the pipe, as with `| head`.
    pub fn append(&mut self, piece: &str) -> bool {
        self.growing.append(piece.as_bytes())
    }

    pub fn finish(self, last_piece: &str) -> anyhow::Result<()> {
        Ok(self.growing.finish(last_piece.as_bytes())?)
    }
}
