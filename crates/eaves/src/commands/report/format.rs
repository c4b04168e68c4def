//! Formats a report's figures, names and explanations, for both the terminal and the web page.

use eaves_profile::{Module, Role, SamplingMethod};
use eaves_report::VerdictKind;
use eaves_report::{ActivityKind, Document, Row, Scope, TreeFrame, Verdict, brief_name};
use eaves_result::Origin;
use eaves_text::command_line;
use indexmap::IndexMap;

use crate::render::{NA, NumberStyle, plus_minus};

pub const NO_LINES: &str =
    "The code has no line information. Build with -g, or install its debug symbols.";

/// Formats a value with three significant digits, and with an SI prefix if its unit takes one.
pub fn amount(value: f64, unit: &str) -> String {
    const PREFIXES: [(f64, &str); 5] =
        [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, prefix) = match unit {
        "" if value.fract() == 0.0 => return NumberStyle::whole("").format(value),
        "%" if (0.0..0.05).contains(&value) && value != 0.0 => return "<0.1%".into(),
        "%" => return format!("{value:.1}%"),
        "×" => return format!("{value:.*}×", usize::from(value < 100.0)),
        "s" if value != 0.0 && value < 1e-3 => (1e-6, "µ"),
        "s" if value != 0.0 && value < 1.0 => (1e-3, "m"),
        "B" | "B/s" | "FLOP" | "FLOP/s" => {
            PREFIXES.into_iter().find(|&(scale, _)| value.abs() >= scale).unwrap_or((1.0, ""))
        }
        _ => (1.0, ""),
    };
    format!("{} {prefix}{unit}", digits(value / scale)).trim_end().into()
}

/// Formats a number with three significant digits. Only zero is shown as 0.
pub fn digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..1e-3 | 1e6.. => format!("{value:.1e}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).clamp(0.0, 5.0) as usize),
    }
}

/// Formats a row's figure with its unit. The text is empty if the row has no such figure.
pub fn figure(document: &Document, row: &Row, name: &str) -> String {
    let unit = document.figures.get(name).map_or("", |note| &note.unit);
    match row.total.values.get(name) {
        Some(&Some(value)) => amount(value, unit),
        Some(None) => NA.into(),
        None => String::new(),
    }
}

/// Formats a row's figure as a bare number, for a column whose heading has the unit.
pub fn scaled(row: &Row, name: &str, scale: f64) -> String {
    let value = row.total.values.get(name);
    value.map_or(String::new(), |value| value.map_or(NA.into(), |value| digits(value / scale)))
}

/// Formats a row's figure as a number with its error, if it is an estimate. One that may as well be 0 is
/// shown by its upper limit.
pub fn scaled_with_error(row: &Row, name: &str, scale: f64) -> String {
    match row.value(name).zip(row.error(name)).filter(|&(_, error)| error >= 1.0) {
        Some((value, error)) if value > 0.0 => {
            format!("<{}", digits(value * (1.0 + error) / scale))
        }
        _ => scaled(row, name, scale) + &error(row, name),
    }
}

/// Formats the error of an estimated figure, with a blank before it. Other figures give no text.
pub fn error(row: &Row, name: &str) -> String {
    let is_shown = row.value(name) != Some(0.0);
    row.error(name)
        .filter(|_| is_shown)
        .map_or(String::new(), |error| format!(" {}", plus_minus(error)))
}

/// A row's short name. Its place has the full one.
pub fn name(row: &Row) -> String {
    match (row.scope.known(), row.place.as_ref().and_then(|place| place.function.as_ref())) {
        (Some(Scope::Activity(kind)), _) => activity(kind, &row.name),
        (Some(Scope::Loop | Scope::OutsideLoops | Scope::Function), Some(_)) => {
            brief_name(&row.name)
        }
        _ => row.name.clone(),
    }
}

fn activity(kind: ActivityKind, name: &str) -> String {
    match kind {
        ActivityKind::SystemCall => format!("system call: {name}"),
        ActivityKind::Io => format!("I/O: {name}"),
        ActivityKind::Lock => format!("lock: {name}"),
        ActivityKind::Wait => format!("waiting: {name}"),
        _ => name.into(),
    }
}

pub fn title(row: &Row) -> String {
    name(row) + title_suffix(row)
}

pub fn title_suffix(row: &Row) -> &'static str {
    if row.scope == Scope::OutsideLoops { " (outside loops)" } else { "" }
}

/// Where a row is, unless its name says so already. An activity without a line is in a function.
pub fn location(row: &Row) -> Option<String> {
    let place = row.place.as_ref()?;
    let is_activity = matches!(row.scope.known(), Some(Scope::Activity(_)));
    let function = place.function.as_deref().filter(|_| is_activity && place.line.is_none());
    function
        .map(|it| format!("in {}", brief_name(it)))
        .or(row.location())
        .filter(|it| *it != row.name)
}

/// The text of a row's own line.
pub fn quote(row: &Row) -> Option<&str> {
    let place = row.place.as_ref()?;
    Some(place.source.iter().find(|it| Some(it.line) == place.line)?.text.trim())
}

pub fn frame_label(frame: &TreeFrame) -> String {
    match frame.activity() {
        Some(kind) => format!("[{}]", activity(kind, &frame.name)),
        None if frame.is_python() => format!("{} ({})", frame.name, frame.place),
        None => frame.name.clone(),
    }
}

pub fn width(row: &Row) -> String {
    let Some(width) = &row.vector_width else { return String::new() };
    width.known().map_or(width.name(), |width| width.label()).into()
}

pub fn nearest_ceiling(row: &Row) -> String {
    match row.ceilings.first() {
        Some(ceiling) => format!("{:.0}% of {}", ceiling.reached, ceiling.name),
        None if row.total.values.contains_key("speedup_left") => NA.into(),
        None => String::new(),
    }
}

/// Formats a gain with two decimals, as most are close to 1.
pub fn gain(factor: f64) -> String {
    format!("{factor:.*}×", if factor < 10.0 { 2 } else { 0 })
}

/// The highest gain among a row's verdicts.
pub fn best_gain(row: &Row) -> Option<f64> {
    row.verdicts.iter().filter_map(|it| it.gain).reduce(f64::max)
}

/// A verdict's text, followed by its gain.
pub fn advice(verdict: &Verdict) -> String {
    let promise = verdict.gain.map(|it| format!(" The whole run would be {} as fast.", gain(it)));
    verdict.text.clone() + &promise.unwrap_or_default()
}

/// The parts of a row's predicted time, as percentages of the measured one. Those under 2% are left out.
pub fn time_parts(ecm: &IndexMap<String, f64>) -> Vec<(&str, f64)> {
    let all: f64 = ecm.values().sum();
    let parts = ecm.iter().map(|(name, seconds)| {
        let label = match &name[..] {
            "chain" => "dependency chains",
            "mispredicted" => "mispredictions",
            "store-forwarding" => "failed store forwarding",
            "latency" => "waiting for misses",
            "tlb" => "TLB misses",
            "l2" => "L2 traffic",
            "l3" => "L3 traffic",
            "mem" => "memory traffic",
            other => other,
        };
        (label, 100.0 * seconds / all)
    });
    parts.filter(|(_, percent)| percent.abs() >= 2.0).collect()
}

pub fn command(document: &Document) -> String {
    command_line(&document.command)
}

/// The command that would try the settings that can cure some of the verdicts.
pub fn tune_command(document: &Document) -> Option<String> {
    let verdicts = document.nests.iter().chain(&document.activities).flat_map(|it| &it.verdicts);
    let kinds = verdicts.flat_map(|it| match it.kind.known() {
        Some(VerdictKind::PageFaults) => &["allocator", "huge-pages"][..],
        Some(VerdictKind::Tlb) => &["huge-pages"],
        Some(VerdictKind::Imbalance) => &["schedule"],
        _ => &[],
    });
    let kinds = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(kinds.copied())).join(",");
    // A process that eaves has attached to, or a job, was not started by this command alone.
    let is_repeatable = document.exit.is_some() && document.ranks.is_empty();
    (is_repeatable && !kinds.is_empty())
        .then(|| format!("eaves tune --try {kinds} -- {}", command(document)))
}

/// The command that would predict a loop's speed, if the loop is in C and does arithmetic.
pub fn model_command(row: &Row) -> Option<String> {
    let place = row
        .place
        .as_ref()
        .filter(|_| {
            (row.scope == Scope::Loop || row.scope == Scope::Nest) && row.value("flops") > Some(0.0)
        })
        .filter(|place| Module { path: place.module.clone() }.role() == Role::Program)?;
    let file = place.file.as_deref().filter(|file| file.ends_with(".c"))?;
    // The file's name must not look like an option.
    let file = if file.starts_with('-') { format!("./{file}") } else { file.into() };
    let command = command_line(["eaves", "model", &file, "--line", &place.line?.to_string()]);
    Some(match row.value("cores").map(f64::round).filter(|&cores| cores > 1.0) {
        Some(cores) => format!("{command} --cores {cores}"),
        None => command,
    })
}

/// An explanation of where one kind of figure comes from.
pub struct OriginNote {
    /// The name of an origin, `ranks`, `shares`, `predicted` or `ceilings`.
    pub label: &'static str,
    pub text: String,
}

/// Sums up the ranks of a job's report.
fn ranks(document: &Document) -> Option<String> {
    let waiting =
        || document.ranks.iter().filter_map(|rank| Some((rank.waiting_share?, rank.rank)));
    let (least, first) = waiting().min_by(|(a, _), (b, _)| a.total_cmp(b))?;
    let (most, last) = waiting().max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    let hosts: std::collections::HashSet<_> =
        document.ranks.iter().map(|rank| &rank.host).collect();
    let working =
        || document.ranks.iter().filter_map(|rank| Some((rank.working_seconds?, rank.rank)));
    let mean = working().map(|(seconds, _)| seconds).sum::<f64>() / working().count() as f64;
    let busiest = working().max_by(|(a, _), (b, _)| a.total_cmp(b)).map_or(
        String::new(),
        |(seconds, rank)| {
            format!(
                "; without waiting, rank {rank} works longest, {:.2} times the mean",
                seconds / mean
            )
        },
    );
    Some(format!(
        "counts and rates are the sums of {} on {}; rank {first} waits least ({least:.0}% of its time), and rank {last} most ({most:.0}%){busiest}",
        eaves_text::counted(document.ranks.len(), "rank"),
        eaves_text::counted(hosts.len(), "host"),
    ))
}

pub fn origins(document: &Document) -> Vec<OriginNote> {
    let timing = document.timing.as_ref().map(|timing| {
        let samples = amount(timing.samples as f64, "");
        let (user, kernel) = (amount(timing.user_seconds, "s"), amount(timing.kernel_seconds, "s"));
        let how = match &timing.method {
            Some(method) if *method == SamplingMethod::Ptrace => format!("{samples} samples by ptrace, as perf_event_open is refused"),
            Some(_) => format!("{samples} timer samples"),
            None => "no samples".into(),
        };
        format!("times are from the native run ({how}); it spent {user} of CPU time in user space, and {kernel} in the kernel")
    });
    let windows = document.timing.as_ref().and_then(|timing| timing.windows);
    let exact =
        document.timing.as_ref().and(document.simulation.as_ref()).filter(|_| windows.is_none());
    let estimated = windows.filter(|it| it.count != 0).map(|it| {
        let (windows, seconds) = (eaves_text::counted(it.count, "instrumented window"), amount(it.seconds, "s"));
        format!("counts are scaled up from {windows}, whose {seconds} are in no time above; ± is half of a 95% interval")
    });
    let machine = document.machine.as_ref().map(|it| format!("{}; {}", it.name, it.origin));
    let is_perturbed =
        |row: &Row| row.origin.get("seconds").is_some_and(|it| *it == Origin::Perturbed);
    let perturbed = document.regions.iter().any(is_perturbed);
    let lines = [
        ("perturbed", perturbed.then(|| "times were taken under instrumentation, and are longer than the program's own".into())),
        ("ranks", ranks(document)),
        ("measured", timing),
        ("shares", document.time.as_ref().map(|time| {
            let idle = (time.idle_threads != 0).then(|| format!("{} that hardly ever worked", eaves_text::counted(time.idle_threads, "thread")));
            let pools = (time.sleeping_pool_seconds > 0.0).then(|| format!("{} in which the workers of libraries and runtimes slept", amount(time.sleeping_pool_seconds, "s")));
            let without = Vec::from_iter(idle.into_iter().chain(pools)).join(" and ");
            let without = if without.is_empty() { without } else { format!(", without {without}") };
            format!("they refer to the threads' elapsed time, {} in all{without}", amount(time.thread_seconds, "s"))
        })),
        ("exact", exact.map(|_| "FLOPs, instructions and L1 traffic are counted in the second run, excluding spin-waiting".into())),
        ("estimated", estimated),
        ("simulated", document.simulation.as_ref().map(|it| format!("traffic beyond L1 is {}", it.description()))),
        ("predicted", document.nests.iter().any(|it| !it.ecm.is_empty()).then(|| "the parts of a time, and gains, come from simulating traced instructions on a model of the core".into())),
        ("ceilings", machine.map(|text| text.trim_end_matches([';', ' ']).into())),
    ];
    lines.into_iter().filter_map(|(label, text)| Some(OriginNote { label, text: text? })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_three_digits_and_small_ones_stay_visible() {
        let shown = [
            (12.345e9, "B/s"),
            (0.0123, "s"),
            (0.05, "FLOP/B"),
            (0.01, "%"),
            (1234.0, ""),
            (2e-5, "FLOP/B"),
        ];
        assert_eq!(
            shown.map(|(value, unit)| amount(value, unit)),
            ["12.3 GB/s", "12.3 ms", "0.0500 FLOP/B", "<0.1%", "1,234", "2.0e-5 FLOP/B"]
        );
    }
}
