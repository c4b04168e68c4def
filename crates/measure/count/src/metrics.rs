//! Computes a region's totals and metrics from the quantities of its threads.

use eaves_result::{Figure, Problem};

use crate::cause;
use crate::measurement::Region;
use crate::plan::Plan;
use crate::quantity::{FromKernel, Quantity};

/// Adds up the threads' figures. The time is that of the slowest thread.
pub(crate) fn totals<'f>(
    plan: &Plan,
    threads: impl Iterator<Item = &'f Vec<Figure>> + Clone,
) -> Vec<Figure> {
    let column_total = |column: usize| {
        let is_longest = plan.choices[column].quantity.os == Some(FromKernel::Seconds);
        let operation = if is_longest { Figure::max } else { Figure::plus };
        let total = threads.clone().map(|figures| figures[column]).reduce(operation);
        total.unwrap_or(Figure::Unavailable(&cause::UNSEEN_THREADS))
    };
    (0..plan.choices.len()).map(column_total).collect()
}

/// Completes a region that holds the plan's quantities with its metrics.
pub(crate) fn with_metrics(plan: &Plan, mut region: Region) -> Region {
    let column =
        |quantity: &Quantity| plan.position(quantity.name).expect("the plan has every input");
    let rate_time = plan.rate_time();
    let sockets_time = region.domains.first().map(|domain| domain.figures[Plan::SECONDS]);
    let threads = region.threads.iter_mut().map(|thread| &mut thread.figures);
    let domains = region.domains.iter_mut().map(|domain| &mut domain.figures);
    for figures in threads.chain(domains).chain([&mut region.total]) {
        figures.reserve_exact(plan.metrics.len());
        for metric in &plan.metrics {
            let inputs = || metric.formula.inputs().map(|&quantity| column(quantity));
            let elsewhere = inputs()
                .map(|input| figures[input])
                .find(|it| it.cause().is_some_and(Problem::is_elsewhere));
            // What the sockets counted is divided by the time for which they did.
            let time = sockets_time.filter(|_| inputs().any(|input| plan.is_shared(input)));
            figures.push(elsewhere.unwrap_or_else(|| {
                metric.formula.evaluate(|&quantity| match column(quantity) {
                    Plan::SECONDS => time.unwrap_or(figures[rate_time]),
                    input => figures[input],
                })
            }));
        }
    }
    region
}
