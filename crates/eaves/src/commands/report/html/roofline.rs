//! The roofline: a roof for each level of the hierarchy, and a point for each loop and region.

use eaves_report::{Document, LEVELS, Roofs, Row};
use maud::{Markup, html};

use super::Entry;
use super::spread::{Mark, Spread};
use crate::commands::report::words::{self, amount};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 480.0;
/// Of the plot, within the picture.
const LEFT: f64 = 66.0;
const RIGHT: f64 = WIDTH - 12.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 46.0;
/// Loops with less of the time, in percent, would only crowd the picture.
const LEAST_SHARE: f64 = 0.5;
const MOST_REGIONS: usize = 50;
/// The axes go no further. Beyond, a level plays no part, or a loop does next to no arithmetic.
const INTENSITIES: (f64, f64) = (1e-3, 1e3);
const RATES: (f64, f64) = (1e6, 1e18);

/// A logarithmic axis.
struct Axis {
    values: (f64, f64),
    pixels: (f64, f64),
}

impl Axis {
    fn around(
        values: impl Iterator<Item = f64>,
        (least, most): (f64, f64),
        pixels: (f64, f64),
    ) -> Self {
        let range = values
            .filter(|it| (least..=most).contains(it))
            .map(|it| (it, it))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = range.unwrap_or((least, least * 1e3));
        Self { values: (low / 2.0, (high * 2.0).max(low * 10.0)), pixels }
    }

    fn at(&self, value: f64) -> f64 {
        let share = (value / self.values.0).ln() / (self.values.1 / self.values.0).ln();
        (10.0 * (self.pixels.0 + share * (self.pixels.1 - self.pixels.0))).round() / 10.0
    }

    fn has(&self, value: f64) -> bool {
        (self.values.0..=self.values.1).contains(&value)
    }

    /// Each with whether it is a power of ten.
    fn ticks(&self) -> impl Iterator<Item = (f64, bool)> {
        let all = (-4..19).flat_map(|power| {
            (1..10).map(move |digit| (f64::from(digit) * 10f64.powi(power), digit == 1))
        });
        all.filter(|&(value, _)| self.has(value))
    }
}

fn intensity(row: &Row, level: &str) -> Option<f64> {
    row.value(&format!("{level}_intensity"))
}

/// The level whose roof the row comes closest to, or else the outermost that it uses.
fn nearest_level(row: &Row) -> Option<&'static str> {
    let usable = |&level: &&str| {
        intensity(row, level).is_some_and(|it| (INTENSITIES.0..=INTENSITIES.1).contains(&it))
    };
    let levels = || LEVELS.iter().map(|level| level.0).filter(usable);
    row.ceilings
        .iter()
        .find_map(|ceiling| levels().find(|&level| level == ceiling.kind))
        .or(levels().next_back())
}

pub fn section(document: &Document, loops: &[Entry<'_>], regions: &[Entry<'_>]) -> Markup {
    let is_hot =
        |it: &&Entry<'_>| it.row.value("time_share").is_some_and(|share| share >= LEAST_SHARE);
    let has_point = |it: &&Entry<'_>| {
        it.row.value("flop_rate").is_some_and(|rate| rate >= RATES.0)
            && nearest_level(it.row).is_some()
    };
    let hot = || loops.iter().filter(is_hot);
    // The hottest first, as those keep their place.
    let all = || hot().chain(regions.iter().take(MOST_REGIONS));
    let points: Vec<_> = all().filter(has_point).collect();
    let missing: Vec<_> = all().filter(|it| !has_point(it)).map(|it| &it.label[..]).collect();
    let distance = |roofs: &Roofs, row: &Row| {
        (f64::from(roofs.cores) - row.value("cores").unwrap_or(1.0)).abs()
    };
    let on = |roofs: &Roofs| {
        let is_nearest = |it: &&Entry<'_>| {
            document
                .roofs
                .iter()
                .min_by(|a, b| distance(a, it.row).total_cmp(&distance(b, it.row)))
                .is_some_and(|it| it.cores == roofs.cores)
        };
        points.iter().copied().filter(is_nearest).collect::<Vec<_>>()
    };
    let charts: Vec<_> = document.roofs.iter().rev().map(|roofs| (roofs, on(roofs))).collect();
    html! {
        div.charts data-view="nearest" {
            fieldset hidden { legend { "Traffic counted at" }
                @for (value, name) in [("nearest", "the level that is nearest its roof")].iter().chain(&LEVELS) {
                    label data-level=(value) { input type="radio" name="view" value=(value) checked[*value == "nearest"]; " " (name) }
                }
            }
            @for (roofs, own) in charts.iter().filter(|(_, own)| !own.is_empty() || points.is_empty()) { (chart(Some(roofs), own)) }
            @if charts.is_empty() && !points.is_empty() { (chart(None, &points)) }
        }
        p.hint {
            "A circle is a loop, and its area shows its time; a square is a region. A point's colour is that of the roof that it is to be compared with. Point at one, or give it the focus, to see all its levels. One that would hide another stands aside, with a line to its place. "
            @if !missing.is_empty() { "Without arithmetic or without a rate, these have no point: " (missing.join(", ")) ". " }
            @if document.roofs.is_empty() { "There are no ceilings; give the machine's file to --machine." }
        }
    }
}

/// A level's roof.
struct Slope {
    level: &'static str,
    name: &'static str,
    bandwidth: f64,
    is_of_reads: bool,
}

/// That of each level, and then those for reads alone to which some point is nearest.
fn slopes(roofs: &Roofs, points: &[&Entry<'_>]) -> Vec<Slope> {
    let binds_reads = |level: &str| {
        let mut nearest = points.iter().filter_map(|it| it.row.ceilings.first());
        nearest.any(|ceiling| ceiling.kind == level && ceiling.is_of_reads())
    };
    let of = |is_of_reads: bool, (level, name): (&'static str, &'static str)| {
        let bandwidths = if is_of_reads { &roofs.read_bandwidths } else { &roofs.bandwidths };
        let bandwidth = *bandwidths.get(level).filter(|&&it| it > 0.0)?;
        (!is_of_reads || binds_reads(level)).then_some(Slope {
            level,
            name,
            bandwidth,
            is_of_reads,
        })
    };
    [false, true].into_iter().flat_map(|reads| LEVELS.map(|it| of(reads, it))).flatten().collect()
}

fn chart(roofs: Option<&Roofs>, points: &[&Entry<'_>]) -> Markup {
    let peaks: Vec<(&String, f64)> = roofs
        .iter()
        .flat_map(|it| &it.peaks)
        .map(|(name, &rate)| (name, rate))
        .filter(|it| (RATES.0..RATES.1).contains(&it.1))
        .collect();
    let slopes = roofs.map_or(Vec::new(), |roofs| slopes(roofs, points));
    let top = peaks.iter().map(|it| it.1).reduce(f64::max);
    let ridges = slopes
        .iter()
        .filter_map(|it| Some(top? / it.bandwidth))
        .flat_map(|ridge| [ridge / 8.0, ridge * 3.0]);
    let intensities =
        points.iter().flat_map(|it| LEVELS.iter().filter_map(|level| intensity(it.row, level.0)));
    let x = Axis::around(intensities.chain(ridges), INTENSITIES, (LEFT, RIGHT));
    let rates =
        points.iter().filter_map(|it| it.row.value("flop_rate")).chain(peaks.iter().map(|it| it.1));
    let y = Axis::around(
        rates.chain(slopes.iter().map(|it| it.bandwidth * x.values.0 * 2.0)),
        RATES,
        (BOTTOM, TOP),
    );
    let fastest = slopes.iter().map(|it| it.bandwidth).reduce(f64::max);
    let mut spread = Spread::new([LEFT, TOP, RIGHT, BOTTOM]);
    let caption = roofs.map(|it| {
        if it.cores == 1 { "On one core".into() } else { format!("On {} cores", it.cores) }
    });
    html! {
        figure {
            @if let Some(caption) = &caption { figcaption { (caption) } }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="group" aria-label="Roofline: rate against intensity" {
                (grid(&x, &y))
                @for &(name, rate) in &peaks {
                    @let start = fastest.map_or(0.0, |bandwidth| rate / bandwidth).clamp(x.values.0, x.values.1);
                    line.peak.lower[Some(rate) != top] x1=(x.at(start)) x2=(RIGHT) y1=(y.at(rate)) y2=(y.at(rate)) {}
                    // Close ones get their label on opposite sides.
                    @let is_under = peaks.iter().any(|other| other.1 > rate && y.at(rate) - y.at(other.1) < 18.0);
                    text.roof x=(RIGHT - 6.0) y=(y.at(rate) + if is_under { 15.0 } else { -5.0 }) text-anchor="end" { (name) " " (amount(rate, "FLOP/s")) }
                }
                @let roofs: Vec<_> = slopes.iter().enumerate().map(|(index, slope)| sloped_roof(&x, &y, top, index, slope)).collect();
                @for [line, _] in &roofs { (line) }
                @for [_, label] in &roofs { (label) }
                @for entry in points { (point(&x, &y, entry, &mut spread)) }
            }
        }
    }
}

fn grid(x: &Axis, y: &Axis) -> Markup {
    let label = |value: f64| eaves_text::units::significant(value).to_string();
    html! {
        @for (value, is_major) in x.ticks() {
            line.grid.major[is_major] x1=(x.at(value)) x2=(x.at(value)) y1=(TOP) y2=(BOTTOM) {}
            @if is_major { text.tick x=(x.at(value)) y=(BOTTOM + 17.0) text-anchor="middle" { (label(value)) } }
        }
        @for (value, is_major) in y.ticks() {
            line.grid.major[is_major] x1=(LEFT) x2=(RIGHT) y1=(y.at(value)) y2=(y.at(value)) {}
            @if is_major { text.tick x=(LEFT - 7.0) y=(y.at(value) + 4.0) text-anchor="end" { (label(value / 1e9)) } }
        }
        rect.frame x=(LEFT) y=(TOP) width=(RIGHT - LEFT) height=(BOTTOM - TOP) {}
        text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 6.0) text-anchor="middle" { "Intensity [FLOP/B]" }
        text transform={ "translate(14 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" { "Rate [GFLOP/s]" }
    }
}

/// Its line and its label. `index` moves the label along, since two levels may be about equally fast.
fn sloped_roof(
    x: &Axis,
    y: &Axis,
    peak: Option<f64>,
    index: usize,
    &Slope { level, name, bandwidth, is_of_reads }: &Slope,
) -> [Markup; 2] {
    let from = x.values.0.max(y.values.0 / bandwidth);
    let to = x.values.1.min(peak.unwrap_or(y.values.1) / bandwidth);
    let [(x1, y1), (x2, y2)] =
        [from, to].map(|intensity| (x.at(intensity), y.at(intensity * bandwidth)));
    let angle = (y2 - y1).atan2(x2 - x1).to_degrees().round();
    let along = if is_of_reads { 150.0 } else { [8.0, 110.0, 212.0, 8.0][index % 4] };
    let position = format!("translate({x1} {y1}) rotate({angle})");
    [
        html! { @if from < to { line.slope.lower[is_of_reads] data-level=(level) x1=(x1) y1=(y1) x2=(x2) y2=(y2) {} } },
        html! { @if from < to { text.roof data-level=(level) transform=(position) x=(along) y="4" { (name) @if is_of_reads { " reads" } " " (amount(bandwidth, "B/s")) } } },
    ]
}

fn point(x: &Axis, y: &Axis, Entry { id, label, row }: &Entry<'_>, spread: &mut Spread) -> Markup {
    let rate = row.value("flop_rate").unwrap_or(RATES.0);
    let (height, nearest) = (y.at(rate), nearest_level(row));
    let visible = |&(level, name): &(&'static str, &'static str)| {
        Some((level, name, intensity(row, level).filter(|&it| x.has(it))?))
    };
    let marks: Vec<_> = LEVELS.iter().filter_map(visible).collect();
    let radius =
        row.value("time_share").map(|share| (64.0 + 3.0 * share.clamp(0.0, 100.0)).sqrt().round());
    let ends = [f64::min, f64::max]
        .map(|pick| marks.iter().map(|it| x.at(it.2)).reduce(pick).unwrap_or(LEFT));
    let summary = format!("{label} {}: {}", words::title(row), amount(rate, "FLOP/s"));
    html! {
        a.point href={ "#" (id) } data-entry=(id) aria-label=(summary) {
            line.span x1=(ends[0]) x2=(ends[1]) y1=(height) y2=(height) {}
            @for (level, name, intensity) in marks {
                @let views = 2 << LEVELS.iter().position(|it| it.0 == level).unwrap_or(0) | u32::from(Some(level) == nearest);
                @let (across, down) = spread.place(Mark { at: (x.at(intensity), height), radius: radius.unwrap_or(14.0), views });
                g.mark.nearest[Some(level) == nearest] data-level=(level) transform={ "translate(" (x.at(intensity)) " " (height) ")" } {
                    title { (summary) ", " (amount(intensity, "FLOP/B")) " at " (name) }
                    @if (across, down) != (0.0, 0.0) { path.leader d={ "M-2 -2l4 4m0 -4l-4 4M0 0L" (across) " " (down) } {} }
                    g transform={ "translate(" (across) " " (down) ")" } {
                        @if let Some(radius) = radius { circle r=(radius) {} } @else { rect x="-12" y="-10" width="24" height="20" rx="2" {} }
                        text y="4" text-anchor="middle" { (label) }
                    }
                }
            }
        }
    }
}
