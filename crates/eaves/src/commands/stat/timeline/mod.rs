//! `-t`: writes each interval as it ends, to the report's stream, a plot or a Prometheus file.

mod plot;
pub mod prometheus;
mod rows;

use eaves_count::Column;
use eaves_result::Problem;
use eaves_run::stat::Interval;

use super::args::Args;
use super::csv;
use super::report::StatReport;
use crate::output::{Output, Report, Streamed};
use crate::render::Cell;

pub struct Timeline {
    stream: Streamed,
    /// This is false if only the Prometheus file is wanted.
    streams_intervals: bool,
    lists_threads: bool,
    rows: rows::Rows,
    plot: Option<plot::Plot>,
    prometheus: Option<prometheus::TextFile>,
    /// A failure to write, which is reported at the end so that the run goes on.
    failure: Option<anyhow::Error>,
}

impl Timeline {
    pub fn new(args: &Args, columns: Vec<Column>, output: Output) -> anyhow::Result<Self> {
        let (plot, prometheus) = (&args.timeline.plot, &args.counting.prometheus);
        let stream = output.streamed();
        if plot.is_some() && !stream.is_text() {
            anyhow::bail!(Problem::new(
                "--plot draws text, and the report is JSON or CSV",
                "leave one of them out"
            ));
        }
        Ok(Self {
            streams_intervals: prometheus.is_none() || plot.is_some() || args.output.is_given(),
            lists_threads: args.counting.per_thread,
            rows: rows::Rows::new(&columns),
            plot: plot.as_ref().map(|names| plot::Plot::new(&columns, names)).transpose()?,
            prometheus: prometheus.as_deref().map(prometheus::TextFile::new).transpose()?,
            stream,
            failure: None,
        })
    }

    /// Returns false if no further interval can be written.
    pub fn add(&mut self, interval: Interval<'_>) -> bool {
        self.try_add(interval).unwrap_or_else(|failure| {
            self.failure = Some(failure);
            false
        })
    }

    fn try_add(&mut self, interval: Interval<'_>) -> anyhow::Result<bool> {
        let Interval { time, columns, region } = interval;
        let Self { rows, plot, lists_threads, .. } = self;
        let updated = self.prometheus.as_mut().map_or(Ok(()), |file| file.update(columns, region));
        if !self.streams_intervals {
            return updated.map(|()| true);
        }
        if let Err(failure) = updated {
            self.failure = Some(failure);
        }
        let text = |text_style: &_| match plot {
            Some(plot) => plot.add(time, region, text_style),
            None => rows.add(time, region, *lists_threads, text_style),
        };
        let csv =
            || with_time(csv::rows(columns, std::slice::from_ref(region)), Cell::number(time));
        let piece = self.stream.piece(text, &interval, csv)?;
        Ok(self.stream.append(&piece))
    }

    /// Ends the stream with the report of the whole run.
    pub fn finish(mut self, report: &StatReport) -> anyhow::Result<()> {
        let plot = self.plot.as_ref();
        let text = |text_style: &_| {
            plot.map(|plot| plot.finish(text_style)).unwrap_or_default() + &report.text(text_style)
        };
        let piece = self.stream.piece(text, report, || with_time(report.csv(), Cell::Empty))?;
        let written = self.stream.finish(&piece);
        self.failure.map_or(written, Err)
    }
}

fn with_time(mut rows: Vec<Vec<Cell>>, time: Cell) -> Vec<Vec<Cell>> {
    for (index, row) in rows.iter_mut().enumerate() {
        row.insert(0, if index == 0 { Cell::text("time") } else { time.clone() });
    }
    rows
}
