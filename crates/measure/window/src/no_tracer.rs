//! Stands in for the tracer on an architecture that has no windows. No value of it can exist.

use std::time::Duration;

use eaves_count::RegionWatch;
use eaves_exact::{Caches, ProfileMemory};
use eaves_result::Problem;
use eaves_sample::{Sampler, TimedSample};
use eaves_sys::os::Task;

use crate::burst::Burst;
use crate::recording::{Traced, Window};

pub enum Tracer {}

impl Tracer {
    pub fn new(_: Caches, _: bool) -> Result<Self, &'static Problem> {
        Err(&crate::refusal::OTHER_ARCHITECTURE)
    }

    pub fn window(
        &mut self,
        _: u32,
        _: usize,
        _: Duration,
        _: Option<&RegionWatch>,
        _: &mut dyn FnMut() -> bool,
    ) -> Window {
        match *self {}
    }

    pub fn name_data(&mut self, _: &mut Sampler) {}

    pub fn place_anchors(&mut self, _: &mut Sampler) -> bool {
        match *self {}
    }

    pub fn has_anchors(&self) -> bool {
        match *self {}
    }

    pub fn read_probes(&mut self, _: bool) {}

    pub fn pulse(&mut self, _: &[TimedSample]) -> Option<Task> {
        match *self {}
    }

    pub fn knows(&mut self, _: u32, _: u64) -> bool {
        match *self {}
    }

    pub fn release(&mut self, _: u32) {}

    pub fn take_bursts(&mut self) -> Vec<Burst> {
        match *self {}
    }

    pub fn finish(self) -> (Result<ProfileMemory, &'static Problem>, Vec<Traced>) {
        match self {}
    }
}
