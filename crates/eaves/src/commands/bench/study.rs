//! What the benchmarks share: their options, their outputs, and the words for a doubtful figure.

use std::path::PathBuf;

use eaves_bench::{BenchError, Budget, Capacity, Disturbance, Host, series};
use eaves_text::units;
use eaves_topo::IdSet;

use crate::UsageError;
use crate::output::{
    Destination, Output, OutputArgs, Report, Stream, hold_signals, print_warnings,
};
use crate::render::chart::{self, Chart};
use crate::render::machine_words::size;
use crate::render::{Look, NA, Tone};
use crate::same_file::refuse_same_file;

pub const DISTURBED: &str = "A disturbed figure had a thread off its CPU for 5% of the time (preempted), a spread \
of 10% (unsteady), or under 1 ms of passes (too brief). Stop other work, or measure for longer.";

#[derive(clap::Args)]
pub struct StudyArgs {
    /// Measure each point for this long, such as 2s, and not until it is stable
    #[arg(long, visible_alias = "duration", value_name = "TIME", value_parser = crate::arguments::time::<0>)]
    time: Option<std::time::Duration>,
    /// Draw the result into FILE
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

/// A result with pictures.
pub trait Study: Report {
    fn charts(&self) -> Vec<Chart>;
    fn warnings(&self) -> &[String];
}

pub struct Outputs {
    report: Output,
    svg: Option<Destination>,
}

impl StudyArgs {
    pub fn budget(&self, usual: Budget) -> Budget {
        self.time.map_or(usual, |time| Budget::exactly(time.as_secs_f64()))
    }

    /// Fails now if a result could not be written later.
    pub fn open(&self) -> anyhow::Result<Outputs> {
        self.open_beside(None)
    }

    pub fn open_beside(&self, input: Option<PathBuf>) -> anyhow::Result<Outputs> {
        refuse_same_file([input, self.svg.clone(), self.output.path(Stream::Stdout)?])?;
        let svg = self.svg.as_deref().map(Destination::file).transpose()?;
        Ok(Outputs { report: self.output.open(Stream::Stdout)?, svg })
    }
}

impl Outputs {
    pub fn write(self, study: &impl Study) -> anyhow::Result<u8> {
        if self.report.is_csv() || !self.report.is_seen() {
            print_warnings(study.warnings());
        }
        let _held = hold_signals();
        let reported = self.report.write(study);
        self.svg.map(|file| file.write(chart::svg(&study.charts()).as_bytes())).transpose()?;
        reported.map(|()| 0)
    }
}

#[derive(clap::Args)]
pub struct RangeArgs {
    /// The smallest working set of the sweep [default: 4KiB for each thread]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    from: Option<u64>,
    /// The largest [default: well past the caches]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    to: Option<u64>,
    /// How many sizes [default: 40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=1000))]
    points: Option<u16>,
}

impl RangeArgs {
    pub fn is_given(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.points.is_some()
    }

    /// The defaults are for where the options are silent.
    pub fn sizes(
        &self,
        first: u64,
        last: impl FnOnce() -> Result<u64, BenchError>,
    ) -> anyhow::Result<Vec<u64>> {
        let (first, last) = (self.from.unwrap_or(first), self.to.map_or_else(last, Ok)?);
        if first >= last {
            let [first, last] = [first, last].map(|bytes| size(Some(bytes)));
            return Err(UsageError(format!(
                "the sweep would go from {first} to {last}\n  fix: set --from below --to"
            ))
            .into());
        }
        Ok(series::sizes(first, last, self.points.unwrap_or(40).into()))
    }
}

/// The CPUs of `-C`, each once: two threads that spin on one CPU would measure the scheduler.
pub fn select(host: &Host, expression: &str) -> anyhow::Result<Vec<u32>> {
    let cpus = host.machine.select(expression).map_err(BenchError::from)?.cpus;
    if IdSet::from_iter(cpus.iter().copied()).len() < cpus.len() {
        return Err(UsageError(format!(
            "{expression} names a CPU twice, and each thread needs one of its own"
        ))
        .into());
    }
    Ok(cpus)
}

pub fn cache_marks(capacities: &[Capacity]) -> Vec<(f64, String)> {
    capacities
        .iter()
        .map(|each| (each.bytes as f64, format!("{} {}", each.level, size(Some(each.bytes)))))
        .collect()
}

pub fn flags(disturbed: &[Disturbance]) -> String {
    let mut words: Vec<String> = disturbed.iter().map(Disturbance::to_string).collect();
    words.dedup();
    words.join(", ")
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(NA.into(), |share| format!("{:.1}%", 100.0 * share))
}

/// The warning, if any figure was disturbed.
pub fn disturbance_warning<'a>(
    mut each: impl Iterator<Item = &'a Vec<Disturbance>>,
) -> Vec<String> {
    each.any(|disturbed| !disturbed.is_empty()).then(|| DISTURBED.into()).into_iter().collect()
}

/// What follows a study's table: its charts, then its warnings.
pub fn ending(charts: &[Chart], warnings: &[String], look: &Look) -> String {
    let charts = charts.iter().map(|chart| format!("\n{}", chart.text(look)));
    let gap = (!warnings.is_empty()).then(|| "\n".to_owned());
    charts
        .chain(gap)
        .chain(warnings.iter().map(|warning| look.paragraph(Tone::Warning, "warning: ", warning)))
        .collect()
}
