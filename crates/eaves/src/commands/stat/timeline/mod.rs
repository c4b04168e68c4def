//! `-t`: each interval goes to the report's stream as it ends, and to a plot or a Prometheus file.

mod plot;
mod prometheus;
mod rows;

use eaves_count::{Column, Plan, Region};

use super::args::TimelineArgs;
use super::{Counted, csv, json};
use crate::output::{Output, Report, Streamed};
use crate::render::Cell;

pub struct Timeline {
    columns: Vec<Column>,
    stream: Streamed,
    /// False where only the Prometheus file is wanted.
    streams_intervals: bool,
    lists_threads: bool,
    rows: rows::Rows,
    plot: Option<plot::Plot>,
    prometheus: Option<prometheus::TextFile>,
    failure: Option<anyhow::Error>,
}

impl Timeline {
    pub fn new(args: &super::Args, plan: &Plan, output: Output) -> anyhow::Result<Self> {
        let (TimelineArgs { plot, prometheus, .. }, columns) = (&args.timeline, plan.columns());
        let stream = output.streamed();
        if plot.is_some() && !stream.is_text() {
            anyhow::bail!(
                "--plot draws text, and the report is JSON or CSV\n  fix: leave one of them out"
            );
        }
        Ok(Self {
            streams_intervals: prometheus.is_none() || plot.is_some() || args.output.is_given(),
            lists_threads: args.per_thread,
            rows: rows::Rows::new(&columns),
            plot: plot.as_ref().map(|names| plot::Plot::new(&columns, names)).transpose()?,
            prometheus: prometheus.as_deref().map(prometheus::TextFile::new).transpose()?,
            columns,
            stream,
            failure: None,
        })
    }

    /// False if there is no use in going on.
    pub fn add(&mut self, time: f64, interval: &Region) -> bool {
        self.try_add(time, interval).unwrap_or_else(|failure| {
            self.failure = Some(failure);
            false
        })
    }

    fn try_add(&mut self, time: f64, interval: &Region) -> anyhow::Result<bool> {
        let Self { columns, rows, plot, lists_threads, .. } = self;
        let updated =
            self.prometheus.as_mut().map_or(Ok(()), |file| file.update(columns, interval));
        if !self.streams_intervals {
            return updated.map(|()| true);
        }
        if let Err(failure) = updated {
            self.failure = Some(failure);
        }
        let text = |look: &_| match plot {
            Some(plot) => plot.add(time, interval, look),
            None => rows.add(time, interval, *lists_threads, look),
        };
        let csv = || {
            with_time(csv::rows(columns, std::slice::from_ref(interval), &[]), Cell::number(time))
        };
        let piece = self.stream.piece(text, &json::Interval { time, columns, interval }, csv)?;
        Ok(self.stream.append(&piece))
    }

    /// Ends the stream with the report of the whole time.
    pub fn finish(mut self, report: &Counted) -> anyhow::Result<()> {
        let plot = self.plot.as_ref();
        let text =
            |look: &_| plot.map(|plot| plot.finish(look)).unwrap_or_default() + &report.text(look);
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
