//! Lays out one sample as text: a table for each NUMA node of each socket, with a row for each
//! core.

use eaves_control::load::CoreLoad;
use eaves_result::Origin;
use eaves_run::control::top::{Core, Metric, Sample, Thread};

use super::super::text::{amount, heading};

use crate::render::machine::known;
use crate::render::{Align, NA, NumberStyle, Table, TextStyle, Tone, printable};

const BAR_CELLS: usize = 10;
/// Load and steal time are highlighted from these fractions on.
const BUSY_THRESHOLD: f64 = 0.5;
const STEAL_THRESHOLD: f64 = 0.05;

fn percent(share: Option<f64>) -> String {
    share.map_or(NA.into(), |share| format!("{:.0}%", 100.0 * share))
}

/// Shows a range, or a single figure if the bounds are within a few percent.
fn bounds(load: Option<CoreLoad>) -> String {
    match load {
        Some(CoreLoad { at_least, at_most }) if at_most - at_least >= 0.035 => {
            format!("{:.0}-{}", 100.0 * at_least, percent(Some(at_most)))
        }
        _ => percent(load.map(|load| load.at_least)),
    }
}

fn bar(load: Option<CoreLoad>) -> String {
    let cells = |share: f64| (share * BAR_CELLS as f64).round() as usize;
    let (certain, possible) =
        load.map_or((0, 0), |load| (cells(load.at_least), cells(load.at_most)));
    (0..BAR_CELLS)
        .map(|cell| {
            if cell < certain {
                '█'
            } else if cell < possible {
                '▒'
            } else {
                '·'
            }
        })
        .collect()
}

fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let values: Vec<f64> = values.collect::<Option<_>>()?;
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn summary(cores: &[Core]) -> String {
    let threads = || cores.iter().flat_map(|core| &core.threads);
    let of_cores = |end: fn(CoreLoad) -> f64| mean(cores.iter().map(|core| core.busy.map(end)));
    let load = of_cores(|load| load.at_least).zip(of_cores(|load| load.at_most));
    format!(
        "threads {}  cores {}  steal {}",
        percent(mean(threads().map(|thread| thread.busy))),
        bounds(load.map(|(at_least, at_most)| CoreLoad { at_least, at_most })),
        percent(mean(threads().map(|thread| thread.steal))),
    )
}

fn cells(core: &Core, siblings: usize, metrics: &[(&Metric, NumberStyle)]) -> Vec<(Tone, String)> {
    let tone = |is_marked, marked| if is_marked { marked } else { Tone::Plain };
    let mut cells = vec![
        (Tone::Faint, known(core.id)),
        (Tone::Good, bar(core.busy)),
        (Tone::Plain, format!("{:>7}", bounds(core.busy))),
    ];
    cells.extend((0..siblings).map(|index| match core.threads.get(index) {
        Some(Thread { cpu, busy, .. }) => (
            tone(*busy >= Some(BUSY_THRESHOLD), Tone::Heading),
            format!("{cpu}:{:>4}", percent(*busy)),
        ),
        None => (Tone::Plain, String::new()),
    }));
    let steal = mean(core.threads.iter().map(|thread| thread.steal));
    // The clock that the kernel reports for an idle sibling is stale, so the busiest thread's is
    // shown.
    let busiest =
        core.threads.iter().max_by(|a, b| a.busy.unwrap_or(0.0).total_cmp(&b.busy.unwrap_or(0.0)));
    let gigahertz = busiest
        .and_then(|thread| thread.hertz)
        .map_or(NA.into(), |hertz| format!("{:.2}", hertz as f64 / 1e9));
    cells.extend([
        (tone(steal >= Some(STEAL_THRESHOLD), Tone::Warning), percent(steal)),
        (Tone::Plain, gigahertz),
    ]);
    cells.extend(metrics.iter().map(|(metric, style)| {
        let each = core.threads.iter().map(|thread| {
            metric.cpus.get(&thread.cpu).map_or(NA.into(), |&value| style.format(value))
        });
        (Tone::Plain, each.collect::<Vec<_>>().join(" / "))
    }));
    cells
}

fn origin_note(metric: &Metric) -> &'static str {
    if metric.origin == Origin::Scaled { " (scaled)" } else { "" }
}

/// The power and metrics of a socket. With `None`, it gives the power that belongs to no socket.
fn socket_figures(sample: &Sample, socket: Option<u32>) -> String {
    let power =
        sample.power.iter().filter(|reading| reading.scope.socket == socket).map(|reading| {
            format!(
                "  {} {}",
                reading.scope.name.as_deref().unwrap_or(reading.scope.kind.name()),
                amount(reading.watts, "W")
            )
        });
    let metrics =
        sample.metrics.iter().filter(|metric| socket.is_some() && !metric.sockets.is_empty()).map(
            |metric| {
                let value = socket.and_then(|socket| metric.sockets.get(&socket).copied());
                format!("  {} {}{}", metric.name, amount(value, &metric.unit), origin_note(metric))
            },
        );
    printable(&power.chain(metrics).collect::<String>())
}

/// Lays the cores out in `columns` blocks side by side.
fn table(cores: &[Core], metrics: &[Metric], columns: usize) -> Table {
    let style = |metric: &Metric| {
        NumberStyle::rounded(&metric.unit, metric.cpus.values().copied().fold(0.0, f64::max))
    };
    let metrics: Vec<_> = metrics
        .iter()
        .filter(|metric| !metric.cpus.is_empty())
        .map(|metric| (metric, style(metric)))
        .collect();
    let labels: Vec<String> = metrics
        .iter()
        .map(|(metric, style)| format!("{} {}{}", metric.name, style.unit, origin_note(metric)))
        .collect();
    let siblings = cores.iter().map(|core| core.threads.len()).max().unwrap_or(1);
    let names: Vec<&str> = [
        &["core", "", "busy"][..],
        &vec!["CPU"; siblings],
        &["steal", "GHz"],
        &labels.iter().map(|label| label.trim_end()).collect::<Vec<_>>(),
    ]
    .concat();
    let rows = cores.len().div_ceil(columns);
    let columns = cores.len().div_ceil(rows);
    let mut table = Table::new(vec![Align::Right; names.len() * columns]);
    table.row(Tone::Faint, names.repeat(columns));
    for row in 0..rows {
        table.toned_row(
            cores.iter().skip(row).step_by(rows).flat_map(|core| cells(core, siblings, &metrics)),
        );
    }
    table
}

/// Uses the fewest columns that fit into `height` lines, but no more than fit the width.
pub fn draw(title: &str, sample: &Sample, text_style: &TextStyle, height: usize) -> String {
    let groups: Vec<&[Core]> =
        sample.cores.chunk_by(|a, b| (a.socket, a.numa) == (b.socket, b.numa)).collect();
    let lines = |columns: usize| {
        2 + groups.iter().map(|cores| 4 + cores.len().div_ceil(columns)).sum::<usize>()
    };
    let mut columns = 1;
    while lines(columns) > height
        && columns < sample.cores.len()
        && groups
            .iter()
            .all(|cores| table(cores, &sample.metrics, columns + 1).width() <= text_style.width)
    {
        columns += 1;
    }

    let mut text =
        heading(text_style, title) + &summary(&sample.cores) + &socket_figures(sample, None) + "\n";
    for (index, cores) in groups.iter().enumerate() {
        let Core { socket, numa, .. } = cores[0];
        let is_first_of_socket =
            socket.is_some() && groups[..index].iter().all(|other| other[0].socket != socket);
        let name = text_style
            .paint(Tone::Heading, &format!("socket {}, node {}", known(socket), known(numa)));
        let of_socket = Some(socket_figures(sample, socket))
            .filter(|line| is_first_of_socket && !line.is_empty())
            .map_or(String::new(), |line| line + "\n");
        text += &format!(
            "\n{name}  {}\n{of_socket}{}",
            summary(cores),
            table(cores, &sample.metrics, columns).render(text_style)
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A sample whose cores have two threads, of which the first is always busy.
    fn half_busy(cores: u32) -> Sample {
        let core = |id| {
            let threads = [(id, 1.0), (id + cores, 0.0)].map(|(cpu, busy)| Thread {
                cpu,
                busy: Some(busy),
                steal: Some(0.0),
                hertz: None,
            });
            Core {
                id: Some(id),
                socket: Some(id * 2 / cores),
                numa: Some(0),
                busy: Some(CoreLoad { at_least: 1.0, at_most: 1.0 }),
                threads: threads.into(),
            }
        };
        Sample {
            time: 1.0,
            seconds: 1.0,
            cores: (0..cores).map(core).collect(),
            power: Vec::new(),
            metrics: Vec::new(),
            unavailable: Default::default(),
        }
    }

    #[test]
    fn half_of_the_threads_show_as_all_of_the_cores() {
        let text = draw("t", &half_busy(4), &TextStyle::default(), usize::MAX);
        assert_eq!(text.lines().nth(1), Some("threads 50%  cores 100%  steal 0%"));
        assert!(text.contains("3  ██████████     100%  3:100%  7:  0%     0%  n/a"), "{text}");
    }

    #[test]
    fn a_large_machine_goes_into_columns_and_loses_no_cpu() {
        let text =
            draw("t", &half_busy(128), &TextStyle { width: 200, ..TextStyle::default() }, 55);
        assert!(
            text.lines().count() <= 55 && text.lines().all(|line| line.chars().count() <= 200),
            "{text}"
        );
        assert!((0..256).all(|cpu| text.matches(&format!(" {cpu}:")).count() == 1));
    }
}
