//! Accompanies both runs of `report --replay`: it pins the program's threads, and samples the first.

use std::io;
use std::time::{Duration, Instant};

use eaves_count::Companion;
use eaves_launch::{Program, Zombie};
use eaves_sample::{RawSamples, Sampler};

use crate::placement::Placement;

pub struct Observer<'a> {
    placement: Placement,
    /// When the placement next wants to be polled.
    placement_due: Option<Instant>,
    progress: &'a dyn Fn(&str),
    sampler: Option<Sampler>,
    /// The samples of the native run, once that has ended.
    pub native_samples: Option<io::Result<RawSamples>>,
}

impl<'a> Observer<'a> {
    pub fn new(placement: Placement, progress: &'a dyn Fn(&str)) -> Self {
        Self {
            placement,
            placement_due: Some(Instant::now()),
            progress,
            sampler: None,
            native_samples: None,
        }
    }
}

impl Companion for Observer<'_> {
    type Error = anyhow::Error;

    fn prepare(&mut self, program: &mut Program) -> anyhow::Result<()> {
        if self.native_samples.is_some() {
            (self.progress)("starting the second run, which is several times slower");
        }
        self.placement.prepare(program)
    }

    fn attach(&mut self, pid: u32) {
        self.sampler = self
            .native_samples
            .is_none()
            .then(|| Sampler::attach(pid, eaves_sample::Detail::StacksAlone));
    }

    fn poll(&mut self, pid: u32) -> Option<Duration> {
        let own_due = self.sampler.as_mut().map(Sampler::poll).map(|pause| Instant::now() + pause);
        eaves_count::poll_companion(&mut self.placement, pid, &mut self.placement_due, own_due)
    }

    fn finish(&mut self, zombie: &Zombie) -> Vec<String> {
        self.native_samples =
            self.sampler.take().map(Sampler::finish).or(self.native_samples.take());
        self.placement.finish(zombie)
    }
}
