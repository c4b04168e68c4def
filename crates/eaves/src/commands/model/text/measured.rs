//! Renders a prediction beside its measurement, for one point or for a sweep.

use eaves_model::format::amount;
use eaves_model::report::{Prediction, SweepResult, Validation};

use super::super::words::{origin, percent};
use super::heading::heading;
use super::times::speed_cells;
use crate::render::{Align::*, NA, NumberStyle, Table, TextStyle, Tone};

fn error(validation: &Validation) -> String {
    validation.error.map_or(NA.into(), |error| format!("{:+.1}%", 100.0 * error))
}

pub fn validation(validation: &Validation, text_style: &TextStyle) -> String {
    let (timing, cpus) =
        (validation.timing, validation.cpus.iter().map(u32::to_string).collect::<Vec<_>>());
    let mut table = Table::new([Left, Right, Right, Right, Left]);
    let predicted = validation.predicted.map_or([NA, "", ""].map(String::from), speed_cells);
    table.row(
        Tone::Plain,
        ["predicted".into()]
            .into_iter()
            .chain(predicted)
            .chain([format!("{} in time", error(validation))]),
    );
    let spread = format!(
        "the fastest of {} samples; the median took {} longer",
        timing.samples,
        percent(timing.median_seconds / timing.seconds - 1.0)
    );
    table.row(
        Tone::Plain,
        ["measured".into()].into_iter().chain(speed_cells(validation.measured)).chain([spread]),
    );
    let about = format!(
        "on CPU {}, at a measured {}, of {}.",
        cpus.join(","),
        NumberStyle::with_unit("Hz", timing.clock_hertz),
        validation.timed.about
    );
    let note = validation
        .note
        .map_or(String::new(), |it| text_style.paragraph(Tone::Faint, "  note: ", it));
    heading(text_style, "Validation", &about) + &table.render(text_style) + &note
}

pub fn sweep(sweep: &SweepResult, predicted: &Prediction, text_style: &TextStyle) -> String {
    let is_measured = sweep.points.iter().any(|point| point.validation.is_some());
    let mut table = Table::new(std::iter::repeat_n(Right, predicted.lines.len() + 6));
    let names = [sweep.name.clone()]
        .into_iter()
        .chain(predicted.lines.keys().map(ToString::to_string))
        .chain(["predicted", "", ""].map(String::from));
    let measured = ["measured", "error"].map(String::from).into_iter().filter(|_| is_measured);
    table.row(Tone::Faint, names.chain(measured));
    let (mut origins, mut counted_origins) = (Vec::new(), Vec::new());
    for point in &sweep.points {
        let validation = point.validation.as_ref();
        let lines = point.lines.iter().map(|(link, &lines)| {
            match validation.and_then(|it| it.counted.get(link)) {
                Some(counted) => {
                    format!("{} ({})", amount(lines), counted.lines.map_or(NA.into(), amount))
                }
                None => amount(lines),
            }
        });
        let speed = validation
            .map_or(point.prediction, |it| it.predicted)
            .map_or([NA, "", ""].map(String::from), speed_cells);
        let measured = validation
            .into_iter()
            .flat_map(|it| [format!("{} cy", amount(it.measured.cycles)), error(it)]);
        table.row(
            Tone::Plain,
            [point.value.to_string()].into_iter().chain(lines).chain(speed).chain(measured),
        );
        origins.extend(point.traffic.values().map(|lines| origin(lines.origin)));
        counted_origins.extend(
            validation
                .iter()
                .flat_map(|it| it.counted.values())
                .map(|it| it.cause.as_deref().unwrap_or(it.origin.name())),
        );
    }
    let [origins, counted_origins] = [origins, counted_origins].map(|mut all| {
        all.sort_unstable();
        all.dedup();
        all.join("; ")
    });
    let counted = if counted_origins.is_empty() {
        String::new()
    } else {
        format!(", and in brackets as counted in a run ({counted_origins})")
    };
    heading(text_style, "Sweep", &format!("with the traffic in cache lines ({origins}){counted}"))
        + &table.render(text_style)
        + &timed_code(sweep, text_style)
}

/// Says which code was timed at the first point.
fn timed_code(sweep: &SweepResult, text_style: &TextStyle) -> String {
    let first = sweep.points.first().and_then(|point| point.validation.as_ref());
    first
        .map_or(String::new(), |it| text_style.paragraph(Tone::Faint, "  timed: ", &it.timed.about))
}
