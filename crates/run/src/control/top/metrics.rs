//! Computes the groups' metrics for each CPU and socket, from system-wide counters.

use std::collections::BTreeMap;

use eaves_control::Unavailable;
use eaves_count::{Column, Group, Observer, Plan, Request, Snapshot, Watched, pmu};
use eaves_result::{Figure, Origin};
use eaves_topo::IdSet;
use schemars::JsonSchema;
use serde::Serialize;

/// A metric of either CPUs or sockets. It lists those that have a value, by their ids.
#[derive(Serialize, JsonSchema)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub origin: Origin,
    pub cpus: BTreeMap<u32, f64>,
    pub sockets: BTreeMap<u32, f64>,
}

/// Plans the counters of these groups on whole CPUs.
pub fn plan(groups: Vec<Group>, cpus: Option<IdSet>) -> anyhow::Result<Plan> {
    Ok(Plan::new(
        Request { groups, watched: Some(Watched::Cpus), cpus, ..Request::default() },
        pmu::probe,
    )?)
}

pub struct MetricCounters<'a> {
    observer: Observer<'a>,
    columns: Vec<Column>,
    last: Snapshot,
}

impl<'a> MetricCounters<'a> {
    pub fn start(plan: &'a Plan) -> anyhow::Result<Self> {
        let observer = Observer::start(plan)?;
        Ok(Self { last: observer.snapshot(), columns: plan.columns(), observer })
    }

    /// Returns the metrics since the last call. If no group has metrics, it returns the quantities.
    pub fn lap(&mut self, unavailable: &mut Unavailable) -> Vec<Metric> {
        let before = std::mem::replace(&mut self.last, self.observer.snapshot());
        let region = self.observer.between(&before, &self.last);
        let has_metrics = self.columns.iter().any(|column| column.formula.is_some());
        let is_wanted = |column: &Column| {
            column.shown
                && column.formula.is_some() == has_metrics
                && !["calls", "seconds"].contains(&&*column.name)
        };
        let mut metrics = Vec::new();
        for (index, column) in
            self.columns.iter().enumerate().filter(|(_, column)| is_wanted(column))
        {
            let cpus: BTreeMap<u32, f64> = region
                .threads
                .iter()
                .filter_map(|cpu| cpu.cpu.zip(cpu.figures[index].value()))
                .collect();
            let sockets = region
                .domains
                .iter()
                .filter_map(|socket| Some((socket.socket, socket.figures[index].value()?)));
            let sockets = sockets.filter(|_| cpus.is_empty()).collect();
            if let Some(why) = region.figures(index).find_map(Figure::cause) {
                unavailable.add(&column.name, why.clone());
            }
            let origin = region.origin(index);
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
