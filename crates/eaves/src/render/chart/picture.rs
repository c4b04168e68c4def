//! Draws charts as SVG, one below the other.

use maud::{Markup, html};

use super::axis::Axis;
use super::data::{Chart, Kind, Lines, Matrix};
use crate::render::NumberStyle;
use crate::render::svg::{self, Anchor, Position, at, size};

const WIDTH: f64 = 820.0;
const MARGIN: f64 = 24.0;
const TITLE_HEIGHT: f64 = 44.0;
/// An upper estimate of a character's width in the 12-pixel font.
const CHARACTER_WIDTH: f64 = 7.2;
/// Okabe and Ito's palette, whose colours stay distinct for colour-blind readers.
pub const PALETTE: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2430"];
const STYLE: &str = "text{font:12px 'DejaVu Sans',Helvetica,Arial,sans-serif;fill:#1c2430}\
.title{font-size:14px;font-weight:bold}.bold{font-weight:bold}.light{fill:#fff}.grid{stroke:#e1e5eb}\
.mark{stroke:#7a8494;stroke-dasharray:4 3}.frame{stroke:#7a8494;fill:none}.curve{fill:none;stroke-width:1.8}\
circle{stroke:none}rect{stroke:none;shape-rendering:crispEdges}";

/// A picture of a fixed width that grows downwards as charts are added.
#[derive(Default)]
pub struct Canvas {
    shapes: Vec<Markup>,
    /// How far down the shapes reach.
    pub bottom: f64,
}

impl Canvas {
    pub fn add(&mut self, shape: Markup) {
        self.shapes.push(shape);
    }

    pub fn text(&mut self, at: Position, anchor: Anchor, text: &str) {
        self.add(svg::text("", at, anchor, text));
    }

    pub fn bar(&mut self, corner: Position, size: svg::Size, colour: &str) {
        self.add(svg::coloured(colour, svg::rectangle("", corner, size)));
    }

    /// Starts the next chart.
    pub fn title(&mut self, title: &str) {
        for line in textwrap::wrap(title, 88) {
            self.add(svg::text("title", at(MARGIN, self.bottom + 28.0), Anchor::Start, &line));
            self.bottom += 18.0;
        }
        self.bottom += TITLE_HEIGHT - 18.0;
    }

    pub fn into_file(self, title: &str) -> String {
        let shapes = html! { @for shape in self.shapes { (shape) } };
        svg::file(title, STYLE, size(WIDTH, self.bottom + MARGIN / 2.0), shapes)
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| text.chars().count()).max().unwrap_or(0) as f64 * CHARACTER_WIDTH
}

pub fn svg(charts: &[Chart]) -> String {
    let mut canvas = Canvas::default();
    for chart in charts {
        canvas.title(&chart.title);
        match &chart.kind {
            Kind::Lines(lines) => draw_lines(&mut canvas, lines),
            Kind::Bars { unit, bars } => draw_bars(&mut canvas, unit, bars),
            Kind::Matrix(matrix) => draw_matrix(&mut canvas, matrix),
        }
    }
    canvas.into_file(charts.first().map_or("", |chart| &chart.title))
}

fn draw_lines(canvas: &mut Canvas, lines: &Lines) {
    let [x_scale, y_scale] = lines.scales();
    let left = MARGIN + 8.0 + widest(y_scale.ticks.iter().map(|tick| &tick.label));
    let right = WIDTH - 1.5 * MARGIN;
    let (top, bottom) = (canvas.bottom + 40.0, canvas.bottom + 400.0);
    let x_of = |value| x_scale.position(value).map(|share| left + share * (right - left));
    let y_of = |value| y_scale.position(value).map(|share| bottom - share * (bottom - top));
    canvas.text(at(MARGIN, top - 28.0), Anchor::Start, &y_scale.label);
    for tick in &y_scale.ticks {
        let Some(y) = y_of(tick.value) else { continue };
        canvas.add(svg::line("grid", at(left, y), at(right, y)));
        canvas.text(at(left - 8.0, y + 4.0), Anchor::End, &tick.label);
    }
    for tick in &x_scale.ticks {
        let Some(x) = x_of(tick.value) else { continue };
        canvas.add(svg::line("grid", at(x, top), at(x, bottom)));
        canvas.text(at(x, bottom + 18.0), Anchor::Middle, &tick.label);
    }
    for (value, label) in &lines.marks {
        let Some(x) = x_of(*value) else { continue };
        canvas.add(svg::line("mark", at(x, top - 4.0), at(x, bottom)));
        canvas.text(at(x, top - 8.0), Anchor::Middle, label);
    }
    canvas.text(at((left + right) / 2.0, bottom + 38.0), Anchor::Middle, &x_scale.label);
    canvas.bottom = bottom + 44.0;
    for (series, colour) in lines.series.iter().zip(PALETTE.iter().cycle()) {
        let points: Vec<Position> =
            series.points.iter().filter_map(|&(x, y)| Some(at(x_of(x)?, y_of(y)?))).collect();
        let curve = html! {
            (svg::polyline("curve", &points))
            @for &point in &points { (svg::circle("", point, 2.6)) }
        };
        canvas.add(svg::coloured(colour, curve));
        if lines.series.len() > 1 {
            canvas.bottom += 18.0;
            canvas.bar(at(left, canvas.bottom - 6.0), size(22.0, 3.0), colour);
            canvas.text(at(left + 30.0, canvas.bottom), Anchor::Start, &series.name);
        }
    }
}

fn draw_bars(canvas: &mut Canvas, unit: &'static str, bars: &[(String, f64)]) {
    let scale = Axis::Linear("", unit).fit(bars.iter().map(|&(_, value)| value));
    let left = (MARGIN + 8.0 + widest(bars.iter().map(|(label, _)| label))).min(WIDTH / 1.7);
    for (label, value) in bars {
        let length = scale.position(*value).unwrap_or(0.0) * (WIDTH - left - 120.0);
        let baseline = canvas.bottom + 13.0;
        canvas.text(at(left - 8.0, baseline), Anchor::End, label);
        canvas.bar(at(left, canvas.bottom), size(length.max(1.0), 17.0), PALETTE[0]);
        canvas.text(
            at(left + length + 6.0, baseline),
            Anchor::Start,
            &NumberStyle::with_unit(unit, *value),
        );
        canvas.bottom += 23.0;
    }
}

/// The colour for a shade from 0 (pale yellow) to 1 (dark blue).
fn heat(shade: f64) -> String {
    let [red, green, blue] = [(250.0, 8.0), (240.0, 60.0), (180.0, 130.0)]
        .map(|(pale, dark)| (pale + (dark - pale) * shade) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn draw_matrix(canvas: &mut Canvas, matrix: &Matrix) {
    let range @ (low, high) = matrix.range();
    let style = NumberStyle::rounded(matrix.unit, high);
    let [low, high] = [low, high].map(|value| style.format(value));
    let legend =
        format!("{}, in {}: from {low} (palest) to {high} (darkest)", matrix.legend, style.unit);
    canvas.text(at(MARGIN, canvas.bottom + 6.0), Anchor::Start, &legend);
    let (left, top) = (MARGIN + 8.0 + widest(matrix.rows.iter()), canvas.bottom + 36.0);
    let width = ((WIDTH - MARGIN - left) / matrix.columns.len() as f64).min(90.0);
    let height = width.min(40.0);
    let labelled = ((widest(matrix.columns.iter()) + 6.0) / width).ceil() as usize;
    for (column, name) in matrix.columns.iter().enumerate().step_by(labelled.max(1)) {
        canvas.text(at(left + (column as f64 + 0.5) * width, top - 6.0), Anchor::Middle, name);
    }
    for (row, (name, cells)) in matrix.rows.iter().zip(&matrix.cells).enumerate() {
        let y = top + row as f64 * height;
        if row % (14.0 / height).ceil() as usize == 0 {
            canvas.text(at(left - 8.0, y + height / 2.0 + 4.0), Anchor::End, name);
        }
        for (column, cell) in cells.iter().enumerate() {
            let (x, shade) =
                (left + column as f64 * width, cell.map(|value| matrix.shade(range, value)));
            canvas.bar(
                at(x, y),
                size(width + 0.1, height + 0.1),
                &shade.map_or("#f2f4f7".into(), heat),
            );
            if let Some((value, shade)) = cell.zip(shade).filter(|_| width >= 42.0) {
                let class = if shade > 0.55 { "light" } else { "" };
                let centre = at(x + width / 2.0, y + height / 2.0 + 4.0);
                canvas.add(svg::text(class, centre, Anchor::Middle, &style.format(value)));
            }
        }
    }
    canvas.bottom = top + matrix.rows.len() as f64 * height + 8.0;
}
