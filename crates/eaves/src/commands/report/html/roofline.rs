//! Draws the roofline plots, one for each level of the hierarchy, with a point for each loop and region.

use eaves_report::{CeilingKind, Document, LEVELS, Roofs, Row, level_figure, level_label};
use eaves_result::{Level, Named, OpenEnum};
use maud::{Markup, html};

use super::entry::Entry;
use super::layout::{Bounds, Mark, MarkLayout, Shift};
use crate::commands::report::format::{self, amount};
use crate::render::svg::{self, Anchor, at, size};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 480.0;
/// The edges of the plotting area within the picture.
const LEFT: f64 = 66.0;
const RIGHT: f64 = WIDTH - 12.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 46.0;
/// Loops with a smaller percentage of the time would only crowd the plot.
const MIN_TIME_SHARE: f64 = 0.5;
const MAX_REGIONS: usize = 50;
/// The limits of the axes. Beyond them, a level plays no part, or a loop does almost no arithmetic.
const INTENSITIES: Interval = Interval { min: 1e-3, max: 1e3 };
const RATES: Interval = Interval { min: 1e6, max: 1e18 };

#[derive(Clone, Copy)]
struct Interval {
    min: f64,
    max: f64,
}

impl Interval {
    fn contains(self, value: f64) -> bool {
        (self.min..=self.max).contains(&value)
    }
}

/// A logarithmic axis.
struct Axis {
    values: Interval,
    /// The pixels at which its lowest and its highest value are drawn.
    start: f64,
    end: f64,
}

impl Axis {
    /// Fits an axis around those of the values that lie within `limits`.
    fn around(values: impl Iterator<Item = f64>, limits: Interval, start: f64, end: f64) -> Self {
        let Interval { min, max } = values
            .filter(|&value| limits.contains(value))
            .map(|value| Interval { min: value, max: value })
            .reduce(|a, b| Interval { min: a.min.min(b.min), max: a.max.max(b.max) })
            .unwrap_or(Interval { min: limits.min, max: limits.min * 1e3 });
        // An axis spans at least a factor of 12, so that it has a labelled tick.
        let margin = (12.0 * min / max).sqrt().max(1.6);
        Self { values: Interval { min: min / margin, max: max * margin }, start, end }
    }

    /// The pixel of a value, to one decimal.
    fn at(&self, value: f64) -> f64 {
        let share = (value / self.values.min).ln() / (self.values.max / self.values.min).ln();
        svg::rounded(self.start + share * (self.end - self.start))
    }

    fn has(&self, value: f64) -> bool {
        self.values.contains(value)
    }

    /// A short axis also has labels at 2 and 5 times a power of ten.
    fn is_labelled(&self, value: f64, is_major: bool) -> bool {
        let digit = (value / 10f64.powf(value.log10().floor())).round();
        is_major || self.values.max < 1e3 * self.values.min && [2.0, 5.0].contains(&digit)
    }

    /// Lists the values of the ticks, each with whether it is a power of ten.
    fn ticks(&self) -> impl Iterator<Item = (f64, bool)> {
        let all = (-4..19).flat_map(|power| {
            (1..10).map(move |digit| (f64::from(digit) * 10f64.powi(power), digit == 1))
        });
        all.filter(|&(value, _)| self.has(value))
    }
}

fn intensity(row: &Row, level: Level) -> Option<f64> {
    row.value(&level_figure(level, "intensity")).filter(|&it| INTENSITIES.contains(it))
}

/// The level whose roof the row comes closest to, or else the outermost level that it uses.
fn nearest_level(row: &Row) -> Option<Level> {
    let levels = || LEVELS.into_iter().filter(|&level| intensity(row, level).is_some());
    row.ceilings
        .iter()
        .find_map(|ceiling| levels().find(|&level| ceiling.kind == CeilingKind::Bandwidth(level)))
        .or(levels().next_back())
}

/// The level that limits most of the points' time, among those whose view has most of it.
fn main_level(points: &[&Entry<'_>]) -> Level {
    let time = |is_counted: &dyn Fn(&Row) -> bool| {
        let counted = points.iter().filter(|it| is_counted(it.row));
        counted.map(|it| it.row.value("time_share").unwrap_or(MIN_TIME_SHARE)).sum::<f64>()
    };
    let is_full =
        |&level: &Level| time(&|row| intensity(row, level).is_some()) >= 0.8 * time(&|_| true);
    let limited = |level: Level| time(&|row| nearest_level(row) == Some(level));
    let full =
        LEVELS.into_iter().filter(is_full).max_by(|&a, &b| limited(a).total_cmp(&limited(b)));
    full.or(points.first().and_then(|it| nearest_level(it.row))).unwrap_or(Level::Memory)
}

pub fn section(document: &Document, loops: &[Entry<'_>], regions: &[Entry<'_>]) -> Markup {
    let is_hot =
        |it: &&Entry<'_>| it.row.value("time_share").is_some_and(|share| share >= MIN_TIME_SHARE);
    let has_point = |it: &&Entry<'_>| {
        it.row.value("flop_rate").is_some_and(|rate| rate >= RATES.min)
            && nearest_level(it.row).is_some()
    };
    let hot =
        || loops.iter().filter(is_hot).filter(|it| it.row.total.values.contains_key("flop_rate"));
    // The hottest come first, because the marks that are placed first do not move.
    let all = || hot().chain(regions.iter().take(MAX_REGIONS));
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
    let main = main_level(&points);
    let has_points = |level: &Level| {
        *level == main || points.iter().any(|it| intensity(it.row, *level).is_some())
    };
    let levels: Vec<Level> = LEVELS.into_iter().filter(has_points).collect();
    html! {
        div.charts data-view=(main.name()) {
            fieldset hidden { legend { "Traffic counted at" }
                @for &level in &levels {
                    label data-level=(level.name()) { input type="radio" name="view" value=(level.name()) checked[level == main]; " " (level_label(level)) }
                }
            }
            @for &level in &levels { div.view data-view=(level.name()) {
                @for (roofs, own) in charts.iter().filter(|(_, own)| !own.is_empty() || points.is_empty()) { (chart(Some(roofs), own, level)) }
                @if charts.is_empty() && !points.is_empty() { (chart(None, &points, level)) }
                @let absent: Vec<_> = points.iter().filter(|it| intensity(it.row, level).is_none()).map(|it| &it.label[..]).collect();
                @if !absent.is_empty() { p.hint { "These have almost no traffic at this level, or an unknown amount: " (absent.join(", ")) "." } }
            } }
        }
        p.hint {
            "Circles are loops, with an area that shows their time, and squares are regions. Each view has the traffic and the roof of one level, and the first is the level that limits most of the time. A point that would hide another is moved aside, with a line to its true position. "
            @if !missing.is_empty() { "These are not plotted, because they have no arithmetic or no rate: " (missing.join(", ")) ". " }
            @if document.roofs.is_empty() { "There are no ceilings; pass the machine's file to --machine." }
        }
    }
}

/// The sloped roof of a level's bandwidth.
struct Slope {
    level: Level,
    bandwidth: f64,
    is_for_reads: bool,
}

/// The horizontal roof of a peak rate.
struct Peak<'a> {
    name: &'a str,
    rate: f64,
}

/// Lists a level's roof, and its read bandwidth if that is some point's nearest ceiling.
fn slopes(roofs: &Roofs, points: &[&Entry<'_>], level: Level) -> Vec<Slope> {
    let binds_reads = |level: Level| {
        let mut nearest = points.iter().filter_map(|it| it.row.ceilings.first());
        nearest.any(|it| it.kind == CeilingKind::Bandwidth(level) && it.is_read_bandwidth())
    };
    let of = |is_for_reads: bool, level: Level| {
        let bandwidths = if is_for_reads { &roofs.read_bandwidths } else { &roofs.bandwidths };
        let bandwidth = *bandwidths.get(&OpenEnum::from(level)).filter(|&&it| it > 0.0)?;
        (!is_for_reads || binds_reads(level)).then_some(Slope { level, bandwidth, is_for_reads })
    };
    [false, true].into_iter().filter_map(|reads| of(reads, level)).collect()
}

fn chart(roofs: Option<&Roofs>, points: &[&Entry<'_>], level: Level) -> Markup {
    let points: Vec<_> =
        points.iter().copied().filter(|it| intensity(it.row, level).is_some()).collect();
    let mut peaks: Vec<Peak<'_>> = roofs
        .iter()
        .flat_map(|it| &it.peaks)
        .map(|(name, &rate)| Peak { name, rate })
        .filter(|peak| (RATES.min..RATES.max).contains(&peak.rate))
        .collect();
    let slopes = roofs.map_or(Vec::new(), |roofs| slopes(roofs, &points, level));
    let top = peaks.iter().map(|peak| peak.rate).reduce(f64::max);
    let fastest = slopes.iter().map(|it| it.bandwidth).reduce(f64::max);
    // The axes fit the points, and the roofs above them. Without points they show the ridge.
    let ridge =
        top.zip(fastest).filter(|_| points.is_empty()).map(|(top, bandwidth)| top / bandwidth);
    let x = Axis::around(
        points.iter().filter_map(|it| intensity(it.row, level)).chain(ridge),
        INTENSITIES,
        LEFT,
        RIGHT,
    );
    peaks.retain(|peak| fastest.is_none_or(|bandwidth| peak.rate < bandwidth * x.values.max));
    let roof =
        |intensity: f64| fastest.map(|it| it * intensity).into_iter().chain(top).reduce(f64::min);
    let rates = points.iter().filter_map(|it| it.row.value("flop_rate"));
    let y =
        Axis::around(rates.chain(roof(x.values.min)).chain(roof(x.values.max)), RATES, BOTTOM, TOP);
    peaks.retain(|peak| y.has(peak.rate));
    let mut layout = MarkLayout::new(Bounds { left: LEFT, top: TOP, right: RIGHT, bottom: BOTTOM });
    let caption = roofs.map(|it| {
        if it.cores == 1 { "On one core".into() } else { format!("On {} cores", it.cores) }
    });
    let sloped: Vec<_> =
        slopes.iter().filter_map(|slope| sloped_roof(&x, &y, top, slope)).collect();
    let peak_roof = |&Peak { name, rate }: &Peak<'_>| {
        let start = fastest.map_or(0.0, |bandwidth| rate / bandwidth);
        let (left, height) = (x.at(start.clamp(x.values.min, x.values.max)), y.at(rate));
        // Roofs that are close together get their labels on opposite sides.
        let is_under =
            peaks.iter().any(|other| other.rate > rate && height - y.at(other.rate) < 18.0);
        let label_at = at(RIGHT - 6.0, height + if is_under { 15.0 } else { -5.0 });
        let class = if Some(rate) == top { "peak" } else { "peak lower" };
        html! {
            (svg::line(class, at(left, height), at(RIGHT, height)))
            (svg::text("roof", label_at, Anchor::End, &format!("{name} {}", amount(rate, "FLOP/s"))))
        }
    };
    let shapes = html! {
        (grid(&x, &y))
        @for peak in &peaks { (peak_roof(peak)) }
        @for roof in &sloped { (roof.line) }
        @for roof in &sloped { (roof.label) }
        @for entry in points { (point(&x, &y, entry, level, &mut layout)) }
    };
    html! {
        figure {
            @if let Some(caption) = &caption { figcaption { (caption) } }
            (svg::inline("group", "Roofline: rate against intensity", size(WIDTH, HEIGHT), shapes))
        }
    }
}

fn grid(x: &Axis, y: &Axis) -> Markup {
    let label = |at, anchor, value: f64| {
        svg::text("tick", at, anchor, &eaves_text::units::significant(value).to_string())
    };
    let class = |is_major| if is_major { "grid major" } else { "grid" };
    let rate_title = svg::text("", at(0.0, 0.0), Anchor::Middle, "Rate [GFLOP/s]");
    html! {
        @for (value, is_major) in x.ticks() {
            (svg::line(class(is_major), at(x.at(value), TOP), at(x.at(value), BOTTOM)))
            @if x.is_labelled(value, is_major) { (label(at(x.at(value), BOTTOM + 17.0), Anchor::Middle, value)) }
        }
        @for (value, is_major) in y.ticks() {
            (svg::line(class(is_major), at(LEFT, y.at(value)), at(RIGHT, y.at(value))))
            @if y.is_labelled(value, is_major) { (label(at(LEFT - 7.0, y.at(value) + 4.0), Anchor::End, value / 1e9)) }
        }
        (svg::rectangle("frame", at(LEFT, TOP), size(RIGHT - LEFT, BOTTOM - TOP)))
        (svg::text("", at((LEFT + RIGHT) / 2.0, HEIGHT - 6.0), Anchor::Middle, "Intensity [FLOP/B]"))
        (svg::transformed(at(14.0, (TOP + BOTTOM) / 2.0), -90.0, rate_title))
    }
}

/// The two parts of a sloped roof. All lines are drawn before any label, so none crosses a label.
struct SlopedRoof {
    line: Markup,
    label: Markup,
}

/// Draws a roof's line and its label.
fn sloped_roof(
    x: &Axis,
    y: &Axis,
    peak: Option<f64>,
    &Slope { level, bandwidth, is_for_reads }: &Slope,
) -> Option<SlopedRoof> {
    let from = x.values.min.max(y.values.min / bandwidth);
    let to = x.values.max.min(peak.unwrap_or(y.values.max) / bandwidth);
    let [start, end] = [from, to].map(|intensity| at(x.at(intensity), y.at(intensity * bandwidth)));
    let angle = (end.y - start.y).atan2(end.x - start.x).to_degrees().round();
    let along = if is_for_reads { 150.0 } else { 8.0 };
    let (class, reads) = if is_for_reads { ("slope lower", " reads") } else { ("slope", "") };
    let label = format!("{}{reads} {}", level_label(level), amount(bandwidth, "B/s"));
    let label = svg::text("roof", at(along, 4.0), Anchor::Start, &label);
    (from < to).then(|| SlopedRoof {
        line: html! { g data-level=(level.name()) { (svg::line(class, start, end)) } },
        label: html! { g data-level=(level.name()) { (svg::transformed(start, angle, label)) } },
    })
}

fn point(
    x: &Axis,
    y: &Axis,
    Entry { id, label, row }: &Entry<'_>,
    level: Level,
    layout: &mut MarkLayout,
) -> Markup {
    let rate = row.value("flop_rate").unwrap_or(RATES.min);
    let intensity = intensity(row, level).unwrap_or(INTENSITIES.min);
    let radius =
        row.value("time_share").map(|share| (90.0 + 3.0 * share.clamp(0.0, 100.0)).sqrt().round());
    let exact = at(x.at(intensity), y.at(rate));
    let Shift { across, down } =
        layout.place(Mark { x: exact.x, y: exact.y, radius: radius.unwrap_or(14.0) });
    let shifted = at(exact.x + across, exact.y + down);
    let summary = format!("{label} {}: {}", format::title(row), amount(rate, "FLOP/s"));
    html! {
        a.point href={ "#" (id) } data-entry=(id) aria-label=(summary) {
            g.mark data-level=(level.name()) {
                title { (summary) ", " (amount(intensity, "FLOP/B")) " at " (level_label(level)) }
                @if shifted != exact { (leader(exact, shifted)) }
                @match radius {
                    Some(radius) => (svg::circle("", shifted, radius)),
                    None => (svg::rectangle("", at(shifted.x - 12.0, shifted.y - 10.0), size(24.0, 20.0))),
                }
                (svg::text("", at(shifted.x, shifted.y + 4.0), Anchor::Middle, label))
            }
        }
    }
}

/// Draws a cross at a point's true position, and a line to where its mark was moved.
fn leader(exact: svg::Position, shifted: svg::Position) -> Markup {
    let corner = |dx: f64, dy: f64| at(exact.x + dx, exact.y + dy);
    html! {
        (svg::line("leader", corner(-2.0, -2.0), corner(2.0, 2.0)))
        (svg::line("leader", corner(2.0, -2.0), corner(-2.0, 2.0)))
        (svg::line("leader", exact, shifted))
    }
}
