//! The options, output files and rendering that all benchmarks share.

use std::ffi::OsString;
use std::path::PathBuf;

use eaves_bench::{Budget, Capacity};
use eaves_run::bench::SizeRange;
pub use eaves_run::bench::describe_disturbances;
use eaves_text::units;

use crate::output::{
    Destination, Output, OutputArgs, Report, Stream, hold_signals, print_warnings,
};
use crate::render::chart::{self, Chart};
use crate::render::machine::size;
use crate::render::{NA, TextStyle, Tone};
use crate::same_file::refuse_same_file;

#[derive(clap::Args)]
pub struct StudyArgs {
    /// Measure each point for this long, such as 2s, instead of until it is stable
    #[arg(long, visible_alias = "duration", value_name = "TIME", value_parser = eaves_options::time::<0>)]
    time: Option<std::time::Duration>,
    /// Write the result's charts to FILE
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

/// A benchmark's result, which has charts as well as a report.
pub trait Study: Report {
    fn charts(&self) -> Vec<Chart>;
    fn warnings(&self) -> &[String];
}

/// The opened destinations of the report and the charts.
pub struct Outputs {
    report: Output,
    svg: Option<Destination>,
}

impl StudyArgs {
    /// The budget that `--time` sets, if it is given.
    pub fn budget(&self) -> Option<Budget> {
        self.time.map(|time| Budget::exactly(time.as_secs_f64()))
    }

    /// Opens the outputs before measuring, so that an unwritable one fails early.
    pub fn open(&self) -> anyhow::Result<Outputs> {
        self.open_beside(None)
    }

    /// Like [`Self::open`], but also refuses to overwrite the `input` file.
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
    /// The largest working set of the sweep [default: well past the caches]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    to: Option<u64>,
    /// The number of sizes [default: 40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=1000))]
    points: Option<u16>,
}

impl RangeArgs {
    pub fn range(&self) -> SizeRange {
        SizeRange { from: self.from, to: self.to, points: self.points.map(usize::from) }
    }
}

/// The command that starts this eaves again with these arguments.
pub fn this_program(arguments: &[&str]) -> std::io::Result<Vec<OsString>> {
    let program = std::env::current_exe()?.into();
    Ok([program].into_iter().chain(arguments.iter().map(Into::into)).collect())
}

/// The marks that show the cache sizes on a chart's x axis.
pub fn cache_marks(capacities: &[Capacity]) -> Vec<(f64, String)> {
    capacities
        .iter()
        .map(|each| (each.bytes as f64, format!("{} {}", each.level, size(Some(each.bytes)))))
        .collect()
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(NA.into(), |share| format!("{:.1}%", 100.0 * share))
}

/// Renders what follows a benchmark's table: its charts, and then its warnings.
pub fn charts_and_warnings(
    charts: &[Chart],
    warnings: &[String],
    text_style: &TextStyle,
) -> String {
    let charts = charts.iter().map(|chart| format!("\n{}", chart.text(text_style)));
    let gap = (!warnings.is_empty()).then(|| "\n".to_owned());
    charts
        .chain(gap)
        .chain(
            warnings
                .iter()
                .map(|warning| text_style.paragraph(Tone::Warning, "warning: ", warning)),
        )
        .collect()
}
