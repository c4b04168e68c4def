//! Charts as SVG.

use std::fmt::Write;

use super::{Axis, Chart, Kind, Lines, Matrix};
use crate::render::{NumberStyle, xml_text};

const WIDTH: f64 = 820.0;
const MARGIN: f64 = 24.0;
const TITLE_HEIGHT: f64 = 44.0;
/// Of the 12-pixel font, on the safe side.
const CHARACTER_WIDTH: f64 = 7.2;
/// Okabe and Ito's, which stay apart for the colour-blind.
const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2430"];
const STYLE: &str = "text{font:12px 'DejaVu Sans',Helvetica,Arial,sans-serif;fill:#1c2430}\
.title{font-size:14px;font-weight:bold}.light{fill:#fff}.grid{stroke:#e1e5eb}.mark{stroke:#7a8494;stroke-dasharray:4 3}";

/// Elements, and how far down they reach.
#[derive(Default)]
struct Canvas {
    elements: String,
    bottom: f64,
}

impl Canvas {
    fn add(&mut self, element: std::fmt::Arguments) {
        let _ = writeln!(self.elements, "{element}");
    }

    fn text(&mut self, (x, y): (f64, f64), anchor: &str, class: &str, text: &str) {
        let text = xml_text(text);
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" class="{class}">{text}</text>"#
        ));
    }

    fn line(&mut self, class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        self.add(format_args!(r#"<path class="{class}" d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"/>"#));
    }

    fn rectangle(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), fill: &str) {
        self.add(format_args!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}" shape-rendering="crispEdges"/>"#));
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| text.chars().count()).max().unwrap_or(0) as f64 * CHARACTER_WIDTH
}

pub fn draw(charts: &[Chart]) -> String {
    let mut canvas = Canvas::default();
    for chart in charts {
        for line in textwrap::wrap(&chart.title, 88) {
            canvas.text((MARGIN, canvas.bottom + 28.0), "start", "title", &line);
            canvas.bottom += 18.0;
        }
        canvas.bottom += TITLE_HEIGHT - 18.0;
        match &chart.kind {
            Kind::Lines(lines) => draw_lines(&mut canvas, lines),
            Kind::Bars { unit, bars } => draw_bars(&mut canvas, unit, bars),
            Kind::Matrix(matrix) => draw_matrix(&mut canvas, matrix),
        }
    }
    let (height, title) =
        (canvas.bottom + MARGIN / 2.0, charts.first().map_or("", |chart| &chart.title));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height:.0}\" viewBox=\"0 0 {WIDTH} {height:.0}\" role=\"img\">\n\
         <title>{}</title>\n<style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
        xml_text(title),
        canvas.elements,
    )
}

fn draw_lines(canvas: &mut Canvas, lines: &Lines) {
    let [x, y] = lines.scales();
    let (left, right) =
        (MARGIN + 8.0 + widest(y.ticks.iter().map(|tick| &tick.1)), WIDTH - 1.5 * MARGIN);
    let (top, bottom) = (canvas.bottom + 40.0, canvas.bottom + 400.0);
    let across = |value| x.position(value).map(|share| left + share * (right - left));
    let down = |value| y.position(value).map(|share| bottom - share * (bottom - top));
    canvas.text((MARGIN, top - 28.0), "start", "", &y.label);
    for (at, text) in y.ticks.iter().filter_map(|(value, text)| Some((down(*value)?, text))) {
        canvas.line("grid", (left, at), (right, at));
        canvas.text((left - 8.0, at + 4.0), "end", "", text);
    }
    for (at, text) in x.ticks.iter().filter_map(|(value, text)| Some((across(*value)?, text))) {
        canvas.line("grid", (at, top), (at, bottom));
        canvas.text((at, bottom + 18.0), "middle", "", text);
    }
    for (at, text) in lines.marks.iter().filter_map(|(value, text)| Some((across(*value)?, text))) {
        canvas.line("mark", (at, top - 4.0), (at, bottom));
        canvas.text((at, top - 8.0), "middle", "", text);
    }
    canvas.text(((left + right) / 2.0, bottom + 38.0), "middle", "", &x.label);
    canvas.bottom = bottom + 44.0;
    for (series, colour) in lines.series.iter().zip(COLOURS.iter().cycle()) {
        let points: Vec<(f64, f64)> =
            series.points.iter().filter_map(|&(a, b)| across(a).zip(down(b))).collect();
        let path: String = points.iter().map(|(a, b)| format!("{a:.1},{b:.1} ")).collect();
        canvas.add(format_args!(
            r#"<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.8"/>"#
        ));
        for (a, b) in points {
            canvas
                .add(format_args!(r#"<circle cx="{a:.1}" cy="{b:.1}" r="2.6" fill="{colour}"/>"#));
        }
        if lines.series.len() > 1 {
            canvas.bottom += 18.0;
            canvas.rectangle((left, canvas.bottom - 6.0), (22.0, 3.0), colour);
            canvas.text((left + 30.0, canvas.bottom), "start", "", &series.name);
        }
    }
}

fn draw_bars(canvas: &mut Canvas, unit: &'static str, bars: &[(String, f64)]) {
    let scale = Axis::Linear("", unit).fit(bars.iter().map(|bar| bar.1));
    let left = (MARGIN + 8.0 + widest(bars.iter().map(|bar| &bar.0))).min(WIDTH / 1.7);
    for (label, value) in bars {
        let length = scale.position(*value).unwrap_or(0.0) * (WIDTH - left - 120.0);
        canvas.text((left - 8.0, canvas.bottom + 13.0), "end", "", label);
        canvas.rectangle((left, canvas.bottom), (length.max(1.0), 17.0), COLOURS[0]);
        canvas.text(
            (left + length + 6.0, canvas.bottom + 13.0),
            "start",
            "",
            &NumberStyle::with_unit(unit, *value),
        );
        canvas.bottom += 23.0;
    }
}

/// From pale yellow to dark blue.
fn heat(shade: f64) -> String {
    let [red, green, blue] = [(250.0, 8.0), (240.0, 60.0), (180.0, 130.0)]
        .map(|(pale, dark)| (pale + (dark - pale) * shade) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn draw_matrix(canvas: &mut Canvas, matrix: &Matrix) {
    let range = matrix.range();
    let style = NumberStyle::rounded(matrix.unit, range.1);
    let [low, high] = [range.0, range.1].map(|value| style.format(value));
    let legend =
        format!("{}, in {}: from {low} (palest) to {high} (darkest)", matrix.legend, style.unit);
    canvas.text((MARGIN, canvas.bottom + 6.0), "start", "", &legend);
    let (left, top) = (MARGIN + 8.0 + widest(matrix.rows.iter()), canvas.bottom + 36.0);
    let width = ((WIDTH - MARGIN - left) / matrix.columns.len() as f64).min(90.0);
    let height = width.min(40.0);
    let labelled = ((widest(matrix.columns.iter()) + 6.0) / width).ceil() as usize;
    for (column, name) in matrix.columns.iter().enumerate().step_by(labelled.max(1)) {
        canvas.text((left + (column as f64 + 0.5) * width, top - 6.0), "middle", "", name);
    }
    for (row, (name, cells)) in matrix.rows.iter().zip(&matrix.cells).enumerate() {
        let y = top + row as f64 * height;
        if row % (14.0 / height).ceil() as usize == 0 {
            canvas.text((left - 8.0, y + height / 2.0 + 4.0), "end", "", name);
        }
        for (column, cell) in cells.iter().enumerate() {
            let (x, shade) =
                (left + column as f64 * width, cell.map(|value| matrix.shade(range, value)));
            canvas.rectangle(
                (x, y),
                (width + 0.1, height + 0.1),
                &shade.map_or("#f2f4f7".into(), heat),
            );
            if let Some((value, shade)) = cell.zip(shade).filter(|_| width >= 42.0) {
                let class = if shade > 0.55 { "light" } else { "" };
                canvas.text(
                    (x + width / 2.0, y + height / 2.0 + 4.0),
                    "middle",
                    class,
                    &style.format(value),
                );
            }
        }
    }
    canvas.bottom = top + matrix.rows.len() as f64 * height + 8.0;
}
