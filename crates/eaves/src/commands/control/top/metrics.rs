//! A group's metrics for each CPU and socket, from the counters of whole CPUs.

use std::collections::BTreeMap;

use eaves_control::Gaps;
use eaves_count::{Column, Library, Observer, Plan, Request, Snapshot, Watched, pmu};
use eaves_result::Figure;
use eaves_result::Problem;
use eaves_topo::IdSet;

use crate::UsageError;
use crate::arguments::group_names;

/// It belongs to CPUs or to sockets, and lists those that have a value.
#[derive(serde::Serialize)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub origin: &'static str,
    pub cpus: BTreeMap<u32, f64>,
    pub sockets: BTreeMap<u32, f64>,
}

pub fn plan(words: &[String], cpus: Option<IdSet>) -> anyhow::Result<Plan> {
    let library = Library::new(&Library::directories());
    let groups: Result<_, _> = group_names(words).map(|name| library.load(name)).collect();
    let groups = groups.map_err(|error| UsageError(error.to_string()))?;
    Ok(Plan::new(
        Request { groups, watched: Some(Watched::Cpus), cpus, ..Request::default() },
        pmu::probe,
    )?)
}

pub struct Counting<'a> {
    observer: Observer<'a>,
    columns: Vec<Column>,
    last: Snapshot,
}

impl<'a> Counting<'a> {
    pub fn start(plan: &'a Plan) -> anyhow::Result<Self> {
        let observer = Observer::start(plan)?;
        Ok(Self { last: observer.snapshot(), columns: plan.columns(), observer })
    }

    /// Since the last call. A group without metrics gives its quantities.
    pub fn lap(&mut self, unavailable: &mut Gaps) -> Vec<Metric> {
        let before = std::mem::replace(&mut self.last, self.observer.snapshot());
        let region = self.observer.between(&before, &self.last);
        let has_metrics = self.columns.iter().any(|column| column.formula.is_some());
        let is_wanted = |column: &Column| {
            column.shown
                && column.formula.is_some() == has_metrics
                && !["calls", "seconds"].contains(&&*column.name)
        };
        let mut metrics = Vec::new();
        for (place, column) in
            self.columns.iter().enumerate().filter(|(_, column)| is_wanted(column))
        {
            let cpus: BTreeMap<u32, f64> = region
                .threads
                .iter()
                .filter_map(|cpu| cpu.cpu.zip(cpu.figures[place].value()))
                .collect();
            let sockets = region
                .domains
                .iter()
                .filter_map(|socket| Some((socket.socket, socket.figures[place].value()?)));
            let sockets = sockets.filter(|_| cpus.is_empty()).collect();
            if let Some(why) = region.figures(place).find_map(Figure::cause) {
                unavailable.add(&column.name, Problem::new(&*why.cause, &*why.remedy));
            }
            let origin = region.origin(place).name();
            metrics.push(Metric {
                name: column.name.clone(),
                unit: column.unit.clone(),
                origin,
                cpus,
                sockets,
            });
        }
        metrics
    }
}
