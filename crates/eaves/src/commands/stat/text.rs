//! The text form of `eaves stat`: a table for each region, followed by notes and warnings.

use eaves_count::{ACTIVE_SECONDS, Column, Measurement, Scope, Watched};
use eaves_result::stat::Source;
use eaves_result::{Ending, Origin, Problem};
use eaves_run::stat::StatResult;

use super::tables::{RegionText, is_out_of_step};
use crate::render::{TextStyle, Tone, meaning_of_estimates, meaning_of_sums, printable};

pub fn report(result: &StatResult, per_thread: bool, text_style: &TextStyle) -> String {
    let measurement = &result.measurement;
    let ending = Ending::from(measurement.exit);
    let command = format!("`{}`", result.command.join(" "));
    let watched = result.watched.as_ref().map(|watched| match watched {
        Watched::Cpus => "whatever ran".into(),
        Watched::Cgroup { path } => format!("the cgroup {}", path.display()),
        Watched::Process { pid } => format!("process {pid}"),
    });
    let (subject, ending) = match watched {
        None => (command, format!(": {ending}")),
        Some(watched) if result.command.is_empty() => (watched, String::new()),
        Some(watched) => (format!("{watched} during {command}"), format!(": {ending}")),
    };
    let title = format!("{} of {subject}", result.groups.join(", "));
    let mut text = format!("\n{}{ending}\n", text_style.paint(Tone::Heading, &printable(&title)));
    for region in &measurement.regions {
        text += &RegionText::new(&measurement.columns, region, text_style).render(per_thread);
    }
    let notes = notes(result, text_style);
    if notes.is_empty() { text } else { text + "\n" + &notes }
}

fn notes(result: &StatResult, text_style: &TextStyle) -> String {
    let measurement = &result.measurement;
    let shown =
        || (0..measurement.columns.len()).filter(|&column| measurement.columns[column].shown);
    let has = |origin| {
        measurement
            .regions
            .iter()
            .any(|region| shown().any(|column| region.origin(column) == origin))
    };
    let mut text = String::new();
    let mut note = |applies: bool, tone, label: &str, message: &str| {
        if applies {
            text += &text_style.paragraph(tone, label, message);
        }
    };
    let sums = measurement
        .regions
        .iter()
        .any(|region| region.threads.len() > 1 && region.scope != Scope::Cpus);
    let active = measurement.columns.iter().position(|column| column.name == ACTIVE_SECONDS);
    let is_out_of_step = active
        .is_some_and(|active| measurement.regions.iter().any(|it| is_out_of_step(it, active)));
    note(sums, Tone::Faint, "sum: ", &meaning_of_sums(is_out_of_step));
    if let Some(simulated) = measurement.simulation() {
        note(true, Tone::Faint, "simulated: ", &simulated.description());
    }
    let sources = || measurement.columns.iter().filter_map(|column| column.source);
    let estimated = format!("{}; ± is half of a 95% interval", meaning_of_estimates(sources()));
    note(has(Origin::Estimated), Tone::Faint, "estimated: ", &estimated);
    let is_in_a_job = eaves_run::rank::among_several().is_some();
    let perturbed =
        "includes what the instrumentation engine did; -g OS alone gives the program's own";
    note(has(Origin::Perturbed), Tone::Warning, "perturbed: ", perturbed);
    let has_sockets = measurement.regions.iter().any(|region| !region.domains.is_empty());
    note(
        has_sockets,
        Tone::Faint,
        "sockets: ",
        "their counts include whatever else ran there meanwhile",
    );
    let separate = "each group was counted in its own run, and its rates use that run's times; seconds are from the first run";
    note(result.is_separate, Tone::Faint, "separate: ", separate);
    note(
        measurement.runs > 1 && !result.is_separate,
        Tone::Faint,
        "replay: ",
        "times are from a native run, and exact counts from a second, instrumented one",
    );
    if let Some(share) = shown().filter_map(|column| measurement.share(column)).reduce(f32::min) {
        let message = format!(
            "extrapolated from as little as {:.1}% of the time, because the counters were multiplexed",
            100.0 * share
        );
        note(true, Tone::Warning, "scaled: ", &message);
    }
    caveats(&measurement.columns)
        .iter()
        .for_each(|caveat| note(true, Tone::Warning, "caveat: ", caveat));
    for (cause, names) in causes(measurement, shown()) {
        note(true, Tone::Warning, "n/a: ", &format!("{}: {}", names.join(", "), cause.cause));
        let remedy =
            if is_in_a_job { eaves_job::remedy_in_a_job(&cause.remedy) } else { &cause.remedy };
        note(!cause.is_harmless(), Tone::Faint, &format!("     {}", Problem::REMEDY_LABEL), remedy);
    }
    measurement.warnings.iter().for_each(|warning| note(true, Tone::Warning, "warning: ", warning));
    let uninstrumented = result.has_default_groups
        && !sources().any(|source| matches!(source, Source::Exact | Source::Windows))
        && measurement.runs == 1
        && result.watched.is_none();
    note(
        uninstrumented,
        Tone::Faint,
        "more: ",
        "-g FLOPS_DP counts floating-point work; `eaves list groups` shows the rest",
    );
    text
}

/// Lists each caveat once, after the names of the figures that it applies to.
pub fn caveats(columns: &[Column]) -> Vec<String> {
    let mut names: Vec<(&String, Vec<&str>)> = Vec::new();
    for column in columns.iter().filter(|column| column.shown && column.is_planned) {
        for caveat in &column.caveats {
            match names.iter_mut().find(|(known, _)| *known == caveat) {
                Some((_, names)) => names.push(&column.name),
                None => names.push((caveat, vec![&column.name])),
            }
        }
    }
    names.into_iter().map(|(caveat, names)| format!("{}: {caveat}", names.join(", "))).collect()
}

/// Lists each cause once, with the figures that it affects.
fn causes(
    measurement: &Measurement,
    columns: impl Iterator<Item = usize>,
) -> Vec<(&'static Problem, Vec<&str>)> {
    let mut causes: Vec<(&Problem, Vec<&str>)> = Vec::new();
    for column in columns {
        for cause in measurement.causes(column) {
            let name = measurement.columns[column].name.as_str();
            match causes.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, names)) => names.push(name),
                None => causes.push((cause, vec![name])),
            }
        }
    }
    causes
}
