//! Formats text as LIKWID does: horizontal rules, boxed tables, CSV and numbers.

use eaves_output::{Destination, Stream};
pub use eaves_text::printable;
use eaves_text::printable_lines;
use unicode_width::UnicodeWidthStr;

/// A line of dashes, with its newline.
pub const RULE: &str =
    "--------------------------------------------------------------------------------\n";
pub const STARS: &str =
    "********************************************************************************\n";
/// The placeholder for an unavailable figure.
pub const MISSING: &str = "-";

/// Writes to standard output. A closed pipe, as after `| head`, is not an error.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(eaves_output::print(&printable_lines(text))?)
}

/// Writes a measurement to standard output. If that fails, the text is saved elsewhere.
pub fn print_measured(text: &str) -> anyhow::Result<()> {
    Ok(Destination::stream(Stream::Stdout)?.write(printable_lines(text).as_bytes())?)
}

pub fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Formats a number as C's `%e` does.
pub fn scientific(value: f64) -> String {
    let written = format!("{value:.6e}");
    let Some((digits, exponent)) = written.split_once('e') else { return written };
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// Formats a number as C's `%g` does.
pub fn general(value: Option<f64>) -> String {
    let Some(value) = value.filter(|value| value.is_finite()) else {
        return MISSING.into();
    };
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    let scientific = format!("{value:.5e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse().unwrap_or(0i32) {
        exponent @ -4..6 => trimmed(&format!("{value:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

/// Formats a number for a table. Whole numbers are written in full. Others get four decimals, or an
/// exponent if they are very large or very small.
pub fn number(value: Option<f64>) -> String {
    match value.filter(|value| value.is_finite()) {
        None => MISSING.into(),
        Some(0.0) => "0".into(),
        Some(value) if value.fract() == 0.0 && value.abs() < 1e19 => format!("{value:.0}"),
        Some(value) if (1e-3..1e7).contains(&value.abs()) => format!("{value:.4}"),
        Some(value) => scientific(value),
    }
}

/// Draws a boxed table whose first row is its heading. Text is centred, and numbers are
/// right-aligned.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let widest =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|c| c.width()).max();
    let widths: Vec<usize> = (0..).map_while(widest).collect();
    let rule = format!("+{}+\n", joined(widths.iter().map(|width| "-".repeat(width + 2)), "+"));
    let mut text = rule.clone();
    for (index, row) in rows.iter().enumerate() {
        for (column, width) in widths.iter().enumerate() {
            let cell = row.get(column).map_or("", String::as_str);
            let room = width - cell.width();
            let is_number = cell == MISSING || cell.parse::<f64>().is_ok();
            let left = if is_number { room } else { room.div_ceil(2) };
            text += &format!("| {}{cell}{} ", " ".repeat(left), " ".repeat(room - left));
        }
        text += "|\n";
        if index == 0 {
            text += &rule;
        }
    }
    text + &rule
}

/// Writes rows as CSV, padded with empty fields to at least `width`. Scripts for LIKWID split at
/// commas and ignore quoting, so a comma in a field becomes a semicolon.
pub fn csv(rows: &[Vec<String>], width: usize) -> String {
    let field = |cell: &String| {
        let cell = printable(cell).replace(',', ";").replace('"', "'");
        // A spreadsheet would run these as formulas.
        let is_formula = cell.starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
        if is_formula && cell != MISSING { format!("'{cell}") } else { cell }
    };
    let line = |row: &Vec<String>| {
        let padding = ",".repeat(width.saturating_sub(row.len().max(1)));
        format!("{}{padding}\n", joined(row.iter().map(field), ","))
    };
    rows.iter().map(line).collect()
}

/// Builds a row of strings from values of any types.
#[macro_export]
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_centred_and_numbers_are_right_aligned() {
        let expected = "\
+-------+------------+
| Event | HWThread 0 |
+-------+------------+
|   行  |         12 |
|  a\\nb |          - |
+-------+------------+
";
        let rows = [row!["Event", "HWThread 0"], row!["行", 12], row!["a\nb", MISSING]];
        assert_eq!(table(&rows), expected);
    }

    #[test]
    fn numbers_are_as_printf_writes_them_and_none_becomes_zero() {
        let values = [3e12, 1234.56789, 0.00001234, 12345678.5, f64::NAN];
        let expected = ["3000000000000", "1234.5679", "1.234000e-05", "1.234568e+07", "-"];
        assert_eq!(values.map(|value| number(Some(value))), expected);
    }

    #[test]
    fn a_field_of_csv_stays_one_field_of_text() {
        assert_eq!(csv(&[row!["a,\"b", "=1+1", -1, MISSING]], 5), "a;'b,'=1+1,-1,-,\n");
    }

    #[test]
    fn numbers_have_six_digits_as_printf_gives_them() {
        let values = [0.0, 100.0, 3364.6249, 999_999.5, 1_234_567.0, 0.000_123_456_7, 0.000_012];
        let expected = ["0", "100", "3364.62", "1e+06", "1.23457e+06", "0.000123457", "1.2e-05"];
        assert_eq!(values.map(|value| general(Some(value))), expected);
    }
}
