//! Draws charts in a terminal. Braille patterns give two by four dots in each character.

use anstyle::AnsiColor;

use super::data::{Chart, Kind, Lines, Matrix};
use crate::render::{Align, NumberStyle, Table, TextStyle, Tone, printable};

const ROWS: usize = 14;
const MAX_COLUMNS: usize = 84;
const MARKERS: [char; 8] = ['●', '×', '▲', '■', '◆', '+', '○', '▽'];
const COLOURS: [AnsiColor; 6] = [
    AnsiColor::Blue,
    AnsiColor::Yellow,
    AnsiColor::Green,
    AnsiColor::Magenta,
    AnsiColor::Cyan,
    AnsiColor::Red,
];
const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];

impl Chart {
    pub fn text(&self, text_style: &TextStyle) -> String {
        draw(self, text_style)
    }
}

fn draw(chart: &Chart, text_style: &TextStyle) -> String {
    let body = match &chart.kind {
        Kind::Lines(lines) => draw_lines(lines, text_style),
        Kind::Bars { unit, bars } => draw_bars(unit, bars, text_style),
        Kind::Matrix(matrix) => draw_matrix(matrix, text_style),
    };
    format!("{}\n{body}", text_style.paint(Tone::Heading, &printable(&chart.title)))
}

#[derive(Clone, Copy, Default)]
struct Cell {
    dots: u8,
    symbol: Option<char>,
    series: Option<usize>,
}

fn coloured(text_style: &TextStyle, series: usize, symbol: char) -> String {
    let style = COLOURS[series % COLOURS.len()].on_default();
    if text_style.colour { format!("{style}{symbol}{style:#}") } else { symbol.into() }
}

/// Centres each label on its column, and drops one that would touch the label before it.
fn line_of_labels<'a>(labels: impl Iterator<Item = (usize, &'a str)>) -> String {
    let mut line = String::new();
    for (column, text) in labels {
        let (start, used) = (column.saturating_sub(text.chars().count() / 2), line.chars().count());
        if used == 0 || start > used {
            line += &(" ".repeat(start - used) + &printable(text));
        }
    }
    line
}

fn draw_lines(lines: &Lines, text_style: &TextStyle) -> String {
    let [x, y] = lines.scales();
    let margin = y.ticks.iter().map(|tick| tick.label.chars().count()).max().unwrap_or(0) + 2;
    let columns = text_style.width.saturating_sub(margin + 6).clamp(20, MAX_COLUMNS);
    let across = |value| x.position(value).map(|share| share * (2 * columns - 1) as f64);
    let down = |value| y.position(value).map(|share| (1.0 - share) * (4 * ROWS - 1) as f64);
    let column_of = |value| across(value).map(|dot| dot.round() as usize / 2);

    let mut grid = vec![vec![Cell::default(); columns]; ROWS];
    for (number, series) in lines.series.iter().enumerate() {
        let points: Vec<(f64, f64)> =
            series.points.iter().filter_map(|&(a, b)| across(a).zip(down(b))).collect();
        let joints = points.windows(2).flat_map(|pair| {
            let ((x0, y0), (x1, y1), steps) = (pair[0], pair[1], 2 * columns);
            let between = move |step| step as f64 / steps as f64;
            (0..steps)
                .map(between)
                .map(move |share| ((x0 + (x1 - x0) * share, y0 + (y1 - y0) * share), false))
        });
        // Markers tell curves apart without colour, and show where a few points lie.
        let is_marked = lines.series.len() > 1 || points.len() < 20;
        let every = points.len().div_ceil(12).max(1);
        let own = points
            .iter()
            .enumerate()
            .map(|(n, &point)| (point, is_marked && (n + number) % every == 0));
        for ((a, b), has_marker) in joints.chain(own) {
            let (a, b) = (a.round() as usize, b.round() as usize);
            let cell = &mut grid[b / 4][a / 2];
            cell.dots |= DOTS[b % 4][a % 2];
            if has_marker || cell.symbol.is_none() {
                (cell.symbol, cell.series) =
                    (has_marker.then_some(MARKERS[number % MARKERS.len()]), Some(number));
            }
        }
    }
    let marks: Vec<(usize, &str)> = lines
        .marks
        .iter()
        .filter_map(|(value, text)| Some((column_of(*value)?, &**text)))
        .collect();
    let shifted = |labels: &mut dyn Iterator<Item = (usize, &str)>| {
        line_of_labels(labels.map(|(column, text)| (column + margin + 2, text)))
    };

    let mut text = format!("  {}\n", y.label);
    if !marks.is_empty() {
        text += &(shifted(&mut marks.iter().copied()) + "\n");
    }
    for (row, cells) in grid.iter().enumerate() {
        let tick = y
            .ticks
            .iter()
            .find(|tick| down(tick.value).is_some_and(|dot| dot.round() as usize / 4 == row));
        text += &tick
            .map_or(format!("{:margin$} │", ""), |tick| format!("{:>margin$} ┤", tick.label));
        for (column, cell) in cells.iter().enumerate() {
            let dots = char::from_u32(0x2800 + u32::from(cell.dots)).unwrap_or(' ');
            text += &match cell.series {
                Some(series) => coloured(text_style, series, cell.symbol.unwrap_or(dots)),
                None if marks.iter().any(|&(mark, _)| mark == column) => {
                    text_style.paint(Tone::Faint, "┊")
                }
                None => " ".into(),
            };
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    let ticks: Vec<(usize, &str)> =
        x.ticks.iter().filter_map(|tick| Some((column_of(tick.value)?, &*tick.label))).collect();
    let rule: String = (0..columns)
        .map(|column| if ticks.iter().any(|&(tick, _)| tick == column) { '┬' } else { '─' })
        .collect();
    let name = shifted(&mut [(columns / 2, &*x.label)].into_iter());
    text += &format!("{:margin$} └{rule}\n{}\n{name}\n", "", shifted(&mut ticks.into_iter()));
    for (number, series) in lines.series.iter().enumerate().filter(|_| lines.series.len() > 1) {
        text += &format!(
            "  {} {}\n",
            coloured(text_style, number, MARKERS[number % MARKERS.len()]),
            printable(&series.name)
        );
    }
    text
}

fn draw_bars(unit: &str, bars: &[(String, f64)], text_style: &TextStyle) -> String {
    let longest = bars.iter().map(|&(_, value)| value).fold(0.0, f64::max);
    let label_width = bars.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    let eighths = 8 * text_style.width.saturating_sub(label_width + 22).clamp(10, 50);
    let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
    for (label, value) in bars {
        let length = ((value / longest * eighths as f64).round() as usize).max(1);
        let end = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][length % 8];
        table.row(
            Tone::Plain,
            [label, &NumberStyle::with_unit(unit, *value), &("█".repeat(length / 8) + end)],
        );
    }
    table.render(text_style)
}

/// Draws the cells as numbers if they fit, and otherwise as shades.
fn draw_matrix(matrix: &Matrix, text_style: &TextStyle) -> String {
    let range @ (low, high) = matrix.range();
    let style = NumberStyle::rounded(matrix.unit, high);
    let mut table = Table::new(vec![Align::Right; matrix.columns.len() + 1]);
    table.row(Tone::Heading, [""].into_iter().chain(matrix.columns.iter().map(String::as_str)));
    for (name, cells) in matrix.rows.iter().zip(&matrix.cells) {
        let cells = cells
            .iter()
            .map(|cell| (Tone::Plain, cell.map_or("-".into(), |value| style.format(value))));
        table.toned_row([(Tone::Heading, name.clone())].into_iter().chain(cells));
    }
    if table.width() <= text_style.width {
        return format!("  {}, in {}\n{}", matrix.legend, style.unit, table.render(text_style));
    }
    let mut shaded = Table::new([Align::Right, Align::Left]);
    for (name, cells) in matrix.rows.iter().zip(&matrix.cells) {
        let shade = |value| {
            SHADES[(matrix.shade(range, value) * (SHADES.len() - 1) as f64).round() as usize]
        };
        shaded.row(
            Tone::Plain,
            [name.clone(), cells.iter().map(|cell| cell.map_or(' ', shade)).collect()],
        );
    }
    let [low, high] = [low, high.max(low + 0.2 * high)].map(|value| style.format(value));
    format!(
        "  {}, from {} {low} to {} {high} {}\n{}",
        matrix.legend,
        SHADES[0],
        SHADES[4],
        style.unit,
        shaded.render(text_style)
    )
}
