//! Converts the results of `eaves stat` to their JSON documents.

use std::sync::Arc;

use eaves_count::{Column, Domain, Measurement, Quantity, Region, Scope, Thread};
use eaves_result::stat::{self, ByFigure, Counts, Document, DomainKind, FigureNote, Number};
use eaves_result::{Ending, Figure, Problem};
use serde::{Serialize, Serializer};

use super::result::{Interval, StatResult};
use crate::rank;

impl StatResult {
    /// The document, without a `rank`. A rank's caller adds [`rank::identity`].
    pub fn document(&self) -> Document {
        self.document_with(|threads| threads.iter().collect())
    }

    fn document_with<'a, T>(&'a self, threads: impl Fn(LazyThreads<'a>) -> T) -> Document<T> {
        let measurement = &self.measurement;
        let names = names(&measurement.columns);
        let has_ended = measurement.running_for.is_none();
        let notes = (0..names.len()).map(|column| note(measurement, column));
        Document {
            rank: None,
            command: self.command.clone(),
            watched: self.watched.clone(),
            groups: self.groups.clone(),
            cpus: self.cpus.clone(),
            runs: measurement.runs,
            exit: if has_ended { measurement.exit.into() } else { Ending::default() },
            warnings: measurement.warnings.clone(),
            incomplete: Some(measurement.omissions.clone()),
            skips_waiting: measurement.skips_waiting(),
            simulation: measurement.simulation(),
            figures: names.iter().cloned().zip(notes).collect(),
            regions: measurement.regions.iter().map(|it| region(&names, it, &threads)).collect(),
            audit: self.audit.clone(),
        }
    }
}

impl Serialize for StatResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document_with(|threads| threads).serialize(serializer)
    }
}

impl<'a> Interval<'a> {
    /// The line of a timeline.
    pub fn document(self) -> stat::Interval {
        self.document_with(|threads| threads.iter().collect())
    }

    fn document_with<T>(self, threads: impl Fn(LazyThreads<'a>) -> T) -> stat::Interval<T> {
        let cause = |(column, figure): (&Column, &Figure)| {
            Some((column.name.clone(), figure.cause()?.cause.to_string()))
        };
        stat::Interval {
            time: self.time,
            region: region(&names(self.columns), self.region, threads),
            causes: self.columns.iter().zip(&self.region.total).filter_map(cause).collect(),
        }
    }
}

impl Serialize for Interval<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document_with(|threads| threads).serialize(serializer)
    }
}

/// A region's threads, each of which is converted only when it is needed.
struct LazyThreads<'a> {
    names: Arc<[String]>,
    region: &'a Region,
}

impl LazyThreads<'_> {
    fn iter(&self) -> impl Iterator<Item = stat::Thread> {
        let has_ids = self.region.scope != Scope::Cpus;
        self.region.threads.iter().map(move |thread: &Thread| {
            let Counts { calls, seconds, values } = counts(&self.names, &thread.figures);
            stat::Thread {
                thread: thread.number as u32,
                pid: has_ids.then_some(thread.pid),
                tid: has_ids.then_some(thread.tid),
                cpu: thread.cpu,
                calls,
                seconds,
                values,
            }
        })
    }
}

impl Serialize for LazyThreads<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

fn names(columns: &[Column]) -> Arc<[String]> {
    columns.iter().map(|column| column.name.clone()).collect()
}

fn note(measurement: &Measurement, index: usize) -> FigureNote {
    let column = &measurement.columns[index];
    FigureNote {
        unit: column.unit.clone(),
        source: column.source,
        formula: column.formula.clone(),
        shown: column.shown,
        events: column.events.clone(),
        caveats: column.caveats.clone(),
        averaged: Quantity::named(&column.name).is_some_and(|quantity| quantity.is_averaged),
        share: measurement.share(index).map(f64::from),
        problem: measurement.causes(index).first().copied().cloned().into(),
    }
}

fn region<'a, T>(
    names: &Arc<[String]>,
    region: &'a Region,
    threads: impl Fn(LazyThreads<'a>) -> T,
) -> stat::Region<T> {
    // Only a merge of ranks has a use for it.
    let presence = region.presence.as_ref().filter(|_| rank::among_several().is_some());
    stat::Region {
        name: region.name.clone(),
        scope: region.scope,
        threads: threads(LazyThreads { names: Arc::clone(names), region }),
        domains: region.domains.iter().map(|socket| domain(names, socket)).collect(),
        total: counts(names, &region.total),
        origin: ByFigure::new(Arc::clone(names), (0..names.len()).map(|it| region.origin(it))),
        error: (0..)
            .zip(names.iter())
            .filter_map(|(it, name)| Some((name.clone(), region.error(it)?)))
            .collect(),
        presence: presence.map(|presence| presence.sample_text()),
    }
}

fn domain(names: &[String], socket: &Domain) -> stat::Domain {
    let own = (names.iter().zip(&socket.figures))
        .filter(|(_, figure)| !figure.cause().is_some_and(Problem::is_elsewhere));
    let values = own.map(|(name, figure)| (name.clone(), figure.value().map(Number))).collect();
    stat::Domain { kind: DomainKind::Socket, id: socket.socket, values }
}

fn counts(names: &Arc<[String]>, figures: &[Figure]) -> Counts {
    let number = |figure: &Figure| figure.value().map(Number);
    Counts {
        calls: number(&figures[Column::CALLS]),
        seconds: figures[Column::SECONDS].value(),
        values: ByFigure::new(Arc::clone(names), figures.iter().map(number)),
    }
}
