//! Places the threads in each run of a measurement.

use std::time::Duration;

use eaves_count::Companion;
use eaves_launch::{Program, Zombie};

pub struct Placement {
    pub plan: Option<eaves_pin::Plan>,
    watch: Option<eaves_pin::Watch>,
    /// Of the first run, which under --replay is the native one.
    pub findings: Option<eaves_pin::Findings>,
}

impl Placement {
    pub fn new(plan: Option<eaves_pin::Plan>) -> Self {
        Self { plan, watch: None, findings: None }
    }
}

impl Companion for Placement {
    type Error = anyhow::Error;

    fn prepare(&mut self, program: &mut Program) -> anyhow::Result<()> {
        self.watch = self.plan.as_ref().map(|plan| plan.apply(program)).transpose()?;
        Ok(())
    }

    fn poll(&mut self, pid: u32) -> Option<Duration> {
        // The second run is placed too, but nothing is reported of it.
        self.watch.as_mut().filter(|_| self.findings.is_none())?.poll(pid)
    }

    fn finish(&mut self, zombie: &Zombie) -> Vec<String> {
        let findings =
            self.watch.take().filter(|_| self.findings.is_none()).map(|watch| watch.finish(zombie));
        findings.map_or_else(Vec::new, |findings| self.findings.insert(findings).warnings.clone())
    }
}
