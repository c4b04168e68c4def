//! Describes a plan's figures for reports: their units, events, caveats and warnings.

use eaves_energy::Channel;
use eaves_result::Figure;
use indexmap::IndexSet;

use super::Plan;
use crate::measurement::Column;
use crate::quantity::{FromKernel, FromPmu, Quantity};
use crate::warning::Warning;

const SAMPLED_POWER: &str =
    "the energy is integrated from a power sensor that is read ten times a second";

impl Plan {
    /// Describes the quantities, and then the metrics.
    pub fn columns(&self) -> Vec<Column> {
        let method =
            |quantity: &Quantity| self.events.methods[self.position(quantity.name)?].as_ref();
        let caveats_of = |quantity: &'static Quantity| {
            let channel =
                self.position(quantity.name).and_then(|it| self.events.energy.channel(it));
            let of_events = method(quantity).into_iter().flat_map(|method| &method.caveats);
            let of_meter =
                channel.filter(|channel| channel.is_sampled).map(|_| SAMPLED_POWER.into());
            of_events.map(|caveat| caveat.text.clone()).chain(of_meter)
        };
        let caveats = |quantities: &mut dyn Iterator<Item = &'static Quantity>| {
            quantities.flat_map(caveats_of).collect::<IndexSet<_>>().into_iter().collect()
        };
        let quantities = self.choices.iter().enumerate().map(|(column, choice)| {
            let quantity = choice.quantity;
            let events = || method(quantity).into_iter().flat_map(|method| method.events());
            let is_event = matches!(quantity.pmu, Some(FromPmu::Event(_)));
            Column {
                name: quantity.name.into(),
                unit: events()
                    .next()
                    .filter(|_| is_event)
                    .map_or(quantity.unit, |it| &it.unit)
                    .into(),
                source: choice.source.ok(),
                formula: None,
                shown: choice.shown,
                is_planned: choice.source.is_ok(),
                events: events()
                    .map(|event| event.name.clone())
                    .chain(self.events.energy.channel(column).map(Channel::counter_name))
                    .collect::<IndexSet<_>>()
                    .into_iter()
                    .collect(),
                caveats: caveats(&mut [quantity].into_iter()),
            }
        });
        let metrics = self.metrics.iter().map(|metric| Column {
            name: metric.name.clone(),
            unit: metric.unit.clone(),
            source: None,
            formula: Some(metric.text.clone()),
            shown: true,
            is_planned: metric.formula.inputs().all(|input| {
                self.position(input.name).is_some_and(|it| self.choices[it].source.is_ok())
            }),
            events: Vec::new(),
            caveats: caveats(&mut metric.quantities()),
        });
        quantities.chain(metrics).collect()
    }

    /// The warnings that are known before anything is counted.
    pub fn warnings(&self) -> Vec<String> {
        let titles: IndexSet<_> =
            self.events.methods.iter().flatten().flat_map(|it| &it.tables).collect();
        let is_virtual = self.events.is_virtual;
        let warning =
            |title: &String| Warning::UntriedTable { title: title.clone(), is_virtual }.to_string();
        let misspellings = self.events.misspellings.iter().map(Warning::to_string);
        let of_groups = self.request.groups.iter().flat_map(|group| &group.warnings).cloned();
        titles.into_iter().map(warning).chain(misspellings).chain(of_groups).collect()
    }

    pub(crate) fn is_time(&self, column: usize) -> bool {
        matches!(
            self.choices[column].quantity.os,
            Some(FromKernel::Seconds | FromKernel::CallSeconds)
        )
    }

    /// The columns of elapsed time and of CPU time.
    pub(crate) fn time_columns(&self) -> impl Iterator<Item = usize> {
        let is_cpu_time = |column: usize| self.choices[column].quantity.name == "cpu_seconds";
        (0..self.choices.len()).filter(move |&it| self.is_time(it) || is_cpu_time(it))
    }

    /// Whether the column is counted for each socket, and not for each thread.
    pub fn is_shared(&self, column: usize) -> bool {
        self.events.methods[column].as_ref().is_some_and(|method| method.is_uncore())
            || self.events.energy.channel(column).is_some()
    }

    /// Sets the calls and times of a total whose threads all took part in the same calls, so that
    /// these must not be added up.
    pub(crate) fn set_shared_calls(&self, total: &mut [Figure], calls: Figure, seconds: Figure) {
        for column in (0..self.choices.len()).filter(|&column| self.is_time(column)) {
            total[column] = seconds;
        }
        total[Self::CALLS] = calls;
    }
}
