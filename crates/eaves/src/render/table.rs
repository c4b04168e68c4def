//! Aligned columns with no borders, so that a report can be pasted and searched.

use unicode_width::UnicodeWidthStr;

use super::{TextStyle, Tone, printable};

const GAP: &str = "  ";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

pub struct Table {
    columns: Vec<Align>,
    rows: Vec<Vec<(Tone, String)>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Align>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    pub fn row(&mut self, tone: Tone, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.toned_row(cells.into_iter().map(|cell| (tone, cell)));
    }

    pub fn toned_row(&mut self, cells: impl IntoIterator<Item = (Tone, impl AsRef<str>)>) {
        let cells = cells.into_iter().map(|(tone, cell)| (tone, printable(cell.as_ref())));
        self.rows.push(cells.collect());
    }

    fn column_widths(&self) -> Vec<usize> {
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|(_, cell): &(Tone, String)| cell.width())
                .max()
        };
        (0..self.columns.len()).map(|column| widest(column).unwrap_or(0)).collect()
    }

    pub fn width(&self) -> usize {
        self.column_widths().iter().map(|width| width + GAP.len()).sum()
    }

    /// Every line is indented by one gap, and ends in a newline.
    pub fn render(&self, text_style: &TextStyle) -> String {
        let widths = self.column_widths();
        let mut text = String::new();
        for row in &self.rows {
            for (((tone, cell), align), width) in row.iter().zip(&self.columns).zip(&widths) {
                let padding = " ".repeat(width - cell.width());
                let cell =
                    if cell.is_empty() { String::new() } else { text_style.paint(*tone, cell) };
                text.extend(match align {
                    Align::Left => [GAP, &cell, &padding],
                    Align::Right => [GAP, &padding, &cell],
                });
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_letters_and_control_characters_keep_columns_aligned() {
        let mut table = Table::new([Align::Left, Align::Right]);
        table.row(Tone::Heading, ["行列", "1"]);
        table.row(Tone::Plain, ["a\n", "100"]);
        assert_eq!(table.render(&TextStyle::default()), "  行列    1\n  a\\n   100\n");
        assert_eq!(table.width(), 11);
    }
}
