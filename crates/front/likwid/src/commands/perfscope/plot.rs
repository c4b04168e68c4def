//! Parses the argument of `likwid-perfscope -g` into an event set, the metrics to draw, and titles.

use anyhow::{Context, bail, ensure};

use crate::counting::Host;
use crate::sets::EventSet;

/// A plot that `-a` lists.
pub struct PredefinedPlot {
    pub name: &'static str,
    pub group: &'static str,
    pub title: &'static str,
    /// The metrics of the group that it draws.
    pub metrics: &'static [&'static str],
}

const fn plot(
    name: &'static str,
    title: &'static str,
    metrics: &'static [&'static str],
) -> PredefinedPlot {
    PredefinedPlot { name, group: name, title, metrics }
}

pub const PREDEFINED: [PredefinedPlot; 8] = [
    plot("ENERGY", "Power", &["Power [W]", "Power DRAM [W]"]),
    plot("FLOPS_DP", "Double-precision rate", &["DP [MFLOP/s]"]),
    plot("FLOPS_SP", "Single-precision rate", &["SP [MFLOP/s]"]),
    plot(
        "L2",
        "Traffic with L2",
        &["L2D load bandwidth [MBytes/s]", "L2D evict bandwidth [MBytes/s]"],
    ),
    plot(
        "L3",
        "Traffic with L3",
        &["L3 load bandwidth [MBytes/s]", "L3 evict bandwidth [MBytes/s]"],
    ),
    plot("MEM", "Traffic with memory", &["Memory bandwidth [MBytes/s]"]),
    plot(
        "NUMA",
        "Reads by node",
        &["Local DRAM bandwidth [MByte/s]", "Remote DRAM bandwidth [MByte/s]"],
    ),
    PredefinedPlot {
        group: "UPI",
        ..plot("QPI", "Traffic between sockets", &["Sent data bandwidth [MByte/s]"])
    },
];

#[derive(Default)]
pub struct Titles {
    pub plot: String,
    pub x: String,
    pub y: String,
}

/// Parses `GROUP`, `GROUP:TITLE=...` or `EVENTS,NAME=FORMULA:YTITLE=...`. The returned set has only
/// the metrics that are drawn.
pub fn parse(host: &Host, text: &str) -> anyhow::Result<(EventSet, Titles)> {
    let (counted, settings) = split(text);
    let predefined = PREDEFINED.iter().find(|plot| plot.name.eq_ignore_ascii_case(counted));
    let mut set = host.library.find(predefined.map_or(counted, |plot| plot.group))?;
    let mut titles = Titles { plot: set.short.clone(), x: "Time [s]".into(), y: String::new() };
    let mut drawn = std::mem::take(&mut set.metrics);
    for setting in settings.split(':').filter(|setting| !setting.is_empty()) {
        let (key, value) =
            setting.split_once('=').with_context(|| format!("{setting:?} has no ="))?;
        let value = value.trim_matches('"');
        match key.to_uppercase().as_str() {
            "TITLE" => titles.plot = value.into(),
            "XTITLE" => titles.x = value.into(),
            "YTITLE" => titles.y = value.into(),
            "Y2TITLE" => bail!("{key} is not supported: each metric has a plot of its own"),
            _ => {
                let undefined =
                    set.add_metric(key, value).with_context(|| format!("in {setting}"))?;
                ensure!(
                    undefined.is_none(),
                    "in {setting}: {} is not counted",
                    undefined.unwrap_or_default()
                );
            }
        }
    }
    match predefined {
        Some(PredefinedPlot { title, metrics: names, .. }) => {
            drawn.retain(|metric| names.contains(&metric.name.as_str()));
            if titles.plot == set.short {
                titles.plot = (*title).into();
            }
        }
        None if set.metrics.is_empty() => drawn.retain(|metric| metric.counters().next().is_some()),
        None => drawn.clear(),
    }
    set.metrics.splice(..0, drawn);
    ensure!(
        !set.metrics.is_empty(),
        "{counted} has nothing to draw; add a formula, as in ,IPC=FIXC0/FIXC1"
    );
    Ok((set, titles))
}

/// Splits the text into what is counted and the settings. The settings begin at the first item with
/// a `=` before any `:`, or after a group's name.
fn split(text: &str) -> (&str, &str) {
    let is_setting = |rest: &str| rest.split([':', ',']).next().is_some_and(|it| it.contains('='));
    let commas = text.match_indices(',').map(|(at, _)| at);
    let start =
        text.find(':').into_iter().chain(commas).filter(|&at| is_setting(&text[at + 1..])).min();
    start.map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_distinguished_from_the_options_of_counters() {
        assert_eq!(split("L2:TITLE=a, b"), ("L2", "TITLE=a, b"));
        assert_eq!(
            split("A:PMC0:THRESHOLD=1,B:PMC1,R=PMC0:TITLE=t"),
            ("A:PMC0:THRESHOLD=1,B:PMC1", "R=PMC0:TITLE=t")
        );
    }
}
