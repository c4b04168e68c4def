//! Measures the throughput of a kernel on some workgroups: it tunes the loop, checks it and times it.

mod request;
mod result;
mod timer;
mod tune;

use std::sync::{Arc, Mutex};

use eaves_kernel::{BuildOptions, Frame};
use eaves_topo::IdSet;
pub use request::{Effort, Request, Tuning};
pub use result::{Caveat, GroupThroughput, Rates, Throughput};
use timer::{GroupTask, GroupTimer, Task};

use crate::check::{check, degenerates, shortened};
use crate::estimate::Estimate;
use crate::system::pages;
use crate::team::{self, SpinBarrier, lock};
use crate::{Arrays, BenchError, Host, Routine};

impl Request {
    /// Allocates the arrays, selects the fastest variant of the loop, checks its results and times it.
    pub fn measure(&self, host: &Host) -> Result<Throughput, BenchError> {
        let groups = self.plan(host)?;
        let cpus: Vec<u32> = groups.iter().flat_map(|group| group.cpus).copied().collect();
        let group_of: Vec<usize> = groups
            .iter()
            .enumerate()
            .flat_map(|(n, group)| group.cpus.iter().map(move |_| n))
            .collect();
        let barriers: Vec<SpinBarrier> =
            groups.iter().map(|group| SpinBarrier::new(group.cpus.len())).collect();
        let nodes: Mutex<Vec<Vec<Option<IdSet>>>> = Mutex::new(vec![Vec::new(); cpus.len()]);
        let huge_before = pages::huge_bytes();

        let prepare = |rank: usize| {
            let (number, group) = (group_of[rank], &groups[group_of[rank]]);
            let mut arrays = Arrays::new(&self.kernel, group.build.iterations, &group.storage)?;
            lock(&nodes)[rank] = arrays.nodes();
            let barrier = self.barrier_each_pass.then_some(&barriers[number]);
            let mut last: Option<(Arc<Routine>, Box<Frame>)> = None;
            Ok(move |task: &Task| {
                let GroupTask { routine, passes } = &task[number];
                last.take_if(|(known, _)| !Arc::ptr_eq(known, routine));
                let (_, frame) =
                    last.get_or_insert_with(|| (routine.clone(), routine.code.frame()));
                let Some(barrier) = barrier else {
                    return routine.run(frame, Some(&mut arrays), *passes);
                };
                for _ in 0..*passes {
                    routine.run(frame, Some(&mut arrays), 1);
                    barrier.wait();
                }
            })
        };
        team::run(&cpus, prepare, |team| {
            let mut timer =
                GroupTimer { team, threads: groups.iter().map(|group| group.cpus.len()).collect() };
            let huge_bytes = pages::huge_bytes()
                .zip(huge_before)
                .map(|(now, before)| now.saturating_sub(before));
            let variants = self.tune(host, &groups, &mut timer)?;
            let builds = groups
                .iter()
                .zip(&variants)
                .map(|(group, &variant)| BuildOptions { variant, ..group.build.clone() });
            builds
                .clone()
                .try_for_each(|build| check(&self.kernel, &shortened(&self.kernel, build)))?;
            let routines = self.routines(builds)?;
            let samples = match self.effort {
                Effort::Passes(passes) => timer
                    .sample(&routines, &vec![passes; groups.len()])
                    .into_iter()
                    .map(|only| vec![only])
                    .collect(),
                Effort::Timed(budget) => {
                    let passes = timer.calibrate(&routines, budget.sample_seconds());
                    budget.sample(|| timer.sample(&routines, &passes))
                }
            };
            let nodes = lock(&nodes);
            let mut rest = &nodes[..];
            let parts = groups.iter().zip(variants).zip(routines.iter().zip(&samples));
            let parts = parts.map(|((group, variant), (routine, samples))| {
                let nodes = rest.split_off(..group.cpus.len()).unwrap_or_default();
                GroupThroughput::new(
                    self,
                    group,
                    variant,
                    &routine.code,
                    Estimate::of(samples),
                    nodes,
                )
            });
            let parts = parts.collect();
            let huge_share = huge_bytes
                .map(|bytes| (bytes as f64 / self.allocated_bytes(&groups) as f64).min(1.0));
            let degenerate = self.kernel.divides() && degenerates(&self.kernel, &groups[0].build)?;
            Ok(Throughput::new(self, host, parts, huge_share, degenerate))
        })
    }
}
