//! Renders the result of `eaves tune` for the terminal, and as a chart.

use eaves_result::statistics::geometric_mean;
use eaves_text::counted;
use eaves_tune::{Best, Document, ScalingPoint, TrialRow};

use crate::render::Align::{Left, Right};
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::{NA, NumberStyle, Table, TextStyle, Tone, printable};

pub const AS_GIVEN: &str = "as given";

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| geometric_mean(values.iter().copied()))
}

fn amount(value: Option<f64>, unit: &str) -> String {
    value.map_or(String::new(), |it| NumberStyle::with_unit(unit, it))
}

fn interval(bounds: &[f64]) -> String {
    Vec::from_iter(bounds.iter().map(|it| format!("{it:.2}"))).join(" to ")
}

fn name(trial: &TrialRow) -> String {
    if trial.settings.is_empty() { AS_GIVEN.into() } else { trial.settings.join(" + ") }
}

pub fn summary(document: &Document, text_style: &TextStyle) -> String {
    let title = format!(
        "Tuning `{}` for {}: measured in {}, {}",
        eaves_text::command_line(&document.command),
        document.aim,
        counted(document.runs, "run"),
        amount(Some(document.seconds), "s")
    );
    let mut text = format!("\n{}\n", text_style.paint(Tone::Heading, &printable(&title)));
    text += &if document.scaling.is_empty() {
        trials(&document.trials, text_style)
    } else {
        study(document, text_style)
    };
    if !document.confirmation.is_empty() {
        text +=
            &format!("\n{}\n", text_style.paint(Tone::Heading, "The best again, in fresh runs"));
        text += &trials(&document.confirmation, text_style);
    }
    text.push('\n');
    text.extend(
        document.warnings.iter().map(|it| text_style.paragraph(Tone::Warning, "warning: ", it)),
    );
    text + &answer(document, text_style)
}

fn trials(rows: &[TrialRow], text_style: &TextStyle) -> String {
    let has_values = rows.iter().any(|it| it.values != it.seconds);
    let mut table = Table::new([Right, Right, Right, Right, Left, Right, Right, Left]);
    let names = [
        "runs",
        "time",
        if has_values { "aim" } else { "" },
        "speed-up",
        "95% interval",
        "CPU time",
        "memory",
        "settings",
    ];
    table.row(Tone::Faint, names.map(String::from));
    for trial in rows {
        let remark = trial.failure.as_ref().map_or(String::new(), |why| format!(": {why}"));
        let cells = [
            trial.seconds.len().to_string(),
            amount(mean(&trial.seconds), "s"),
            mean(&trial.values)
                .filter(|_| has_values)
                .map_or(String::new(), |it| eaves_text::units::significant(it).to_string()),
            trial.speedup.map_or(NA.into(), |it| format!("{it:.2}×")),
            interval(&trial.interval),
            amount(trial.cpu_seconds, "s"),
            trial.peak_bytes.map_or(String::new(), |it| format!("{:.1} MB", it / 1e6)),
            printable(&(name(trial) + &remark)),
        ];
        table.row(Tone::Plain, cells);
    }
    table.render(text_style)
}

fn study(document: &Document, text_style: &TextStyle) -> String {
    let mut table = Table::new([Right, Right, Right, Left, Right, Right]);
    table.row(
        Tone::Faint,
        ["threads", "time", "speed-up", "95% interval", "efficiency", "predicted"]
            .map(String::from),
    );
    for point in &document.scaling {
        let cells = [
            point.threads.to_string(),
            amount(Some(point.seconds), "s"),
            format!("{:.2}×", point.speedup),
            point.interval.filter(|_| point.threads > 1).map_or(String::new(), |it| interval(&it)),
            format!("{:.0}%", 100.0 * point.efficiency),
            point.predicted_speedup.map_or(NA.into(), |it| format!("{it:.2}×")),
        ];
        table.row(Tone::Plain, cells);
    }
    let saturation = match document.saturation_threads {
        Some(threads) => format!("{} get 95% of the best speed-up", counted(threads, "thread")),
        None => "none, as the most threads are clearly the fastest".into(),
    };
    let failures = document
        .trials
        .iter()
        .filter_map(|it| Some(format!("{}: {}", name(it), it.failure.as_ref()?)));
    let failures =
        String::from_iter(failures.map(|it| text_style.paragraph(Tone::Warning, "out: ", &it)));
    format!(
        "{}\n{}\n{}{failures}",
        table.render(text_style),
        chart(document).text(text_style),
        text_style.paragraph(Tone::Plain, "saturation: ", &saturation)
    )
}

/// The command line stands alone and is never wrapped, so that it can be pasted.
fn answer(document: &Document, text_style: &TextStyle) -> String {
    let Best {
        settings,
        line,
        speedup,
        interval: bounds,
        confirmed,
        cpu_time_ratio,
        memory_ratio,
        ..
    } = &document.best;
    if settings.is_empty() {
        let why = match &document.confirmation[..] {
            _ if document.interrupted => "no setting had helped before the interruption",
            _ if document.trials.len() == 1 => {
                "the run gave no reason to try any setting; --try and --set add some"
            }
            [_, best] if best.failure.is_some() => "the best setting failed in a later run",
            [_, _] => {
                "fresh runs did not confirm the best setting's gain; a larger --budget detects smaller ones"
            }
            _ => "no setting was confirmed to beat the program as given",
        };
        return text_style.paragraph(Tone::Heading, "nothing helps: ", why);
    }
    let bounds = if bounds.is_empty() {
        String::new()
    } else {
        format!(" (95% interval {})", interval(bounds))
    };
    let costs = cpu_time_ratio
        .zip(*memory_ratio)
        .map(|(cpu, memory)| format!(", with {cpu:.2}× the CPU time and {memory:.2}× the memory"));
    let label = if *confirmed { "speed-up: " } else { "best so far, not confirmed: " };
    text_style.paragraph(
        Tone::Good,
        label,
        &format!("{speedup:.2}×{bounds}{}. Run it as", costs.unwrap_or_default()),
    ) + &format!("\n  {line}\n")
}

pub fn chart(document: &Document) -> Chart {
    if document.scaling.is_empty() {
        let bars = document.trials.iter().filter_map(|it| Some((name(it), it.speedup?))).collect();
        return Chart {
            title: "Speed-up of each trial".into(),
            kind: Kind::Bars { unit: "", bars },
        };
    }
    let series = |name: &str, speedup: fn(&ScalingPoint) -> Option<f64>| Series {
        name: name.into(),
        points: document
            .scaling
            .iter()
            .filter_map(|it| Some((it.threads as f64, speedup(it)?)))
            .collect(),
    };
    let mut series = vec![
        series("measured", |it| Some(it.speedup)),
        series("predicted", |it| it.predicted_speedup),
    ];
    series.retain(|it| !it.points.is_empty());
    let marks =
        Vec::from_iter(document.saturation_threads.map(|it| (it as f64, "saturated".into())));
    let lines = Lines { x: Axis::Count("threads"), y: Axis::Linear("speed-up", ""), series, marks };
    Chart { title: "Speed-up over one thread".into(), kind: Kind::Lines(lines) }
}
