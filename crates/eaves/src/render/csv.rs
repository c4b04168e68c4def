//! Writes CSV, and keeps spreadsheets from running users' text as formulas.

use super::printable;

/// A CSV field.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Text(String),
    /// A number that is already formatted, and is written as it is.
    Number(String),
    Empty,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn number(number: impl ToString) -> Self {
        Self::Number(number.to_string())
    }
}

/// Makes a header row from column names that are separated by blanks.
pub fn header(names: &str) -> Vec<Cell> {
    names.split_whitespace().map(Cell::text).collect()
}

pub fn optional(value: Option<impl ToString>) -> Cell {
    value.map_or(Cell::Empty, Cell::number)
}

pub fn csv_text(rows: &[Vec<Cell>]) -> anyhow::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|cell| match cell {
            // A spreadsheet would run these as formulas. A leading quote is escaped too, so the change can be undone.
            Cell::Text(text) if text.starts_with(['=', '+', '-', '@', '\'']) => {
                format!("'{}", printable(text))
            }
            Cell::Text(text) => printable(text),
            Cell::Number(text) => text.clone(),
            Cell::Empty => String::new(),
        }))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_disarmed_and_numbers_are_not() {
        let row = vec![Cell::text("=1+1"), Cell::number(-1), Cell::text("a,\"b\""), Cell::Empty];
        assert_eq!(csv_text(&[row]).unwrap(), "'=1+1,-1,\"a,\"\"b\"\"\",\n");
    }
}
