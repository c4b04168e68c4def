//! Accompanies a run whose counts are estimated: it places the threads, samples them, and opens windows.

use std::io;
use std::time::{Duration, Instant};

use eaves_count::{Companion, Measurement, Plan, RegionWatch, Source, poll_companion};
use eaves_exact::Caches;
use eaves_launch::{Program, Usage, Zombie};
use eaves_profiler::SampledCode;
use eaves_result::Problem;
use eaves_sample::{Detail, RawSamples, Sampler};
use eaves_window::{Excerpt, Recorder, Recording, refusal};

use crate::placement::Placement;

static NO_CACHES: Problem = Problem::fixed(
    "this host's caches cannot be simulated",
    "describe them in a file, for --machine",
);

/// What a run is recorded for.
#[derive(Clone)]
pub enum Purpose {
    /// Only a plan that has windows is recorded, and only its measurement is completed.
    Counts,
    Report {
        excerpt: Excerpt,
        times_only: bool,
    },
}

pub struct Recorded {
    pub placement: Placement,
    /// When the placement next wants to be polled.
    placement_due: Option<Instant>,
    purpose: Purpose,
    request: Option<eaves_window::Request>,
    regions: Option<RegionWatch>,
    recorder: Option<Recorder>,
    finished: Option<(Recording, io::Result<RawSamples>)>,
    /// The code of a report, once its measurement is complete.
    pub code: Option<SampledCode>,
}

impl Purpose {
    pub fn detail(&self) -> Detail {
        match self {
            Self::Counts => Detail::Places,
            Self::Report { times_only: false, .. } => Detail::Stacks,
            Self::Report { times_only: true, .. } => Detail::StacksAlone,
        }
    }

    /// Returns `None` if a run of this plan needs no recording.
    pub fn request(&self, plan: &Plan) -> Option<eaves_window::Request> {
        let caches = || {
            plan.request.engine.caches.clone().or_else(|| Caches::of_host().ok()).ok_or(&NO_CACHES)
        };
        let is_in_step = crate::rank::among_several().is_some();
        match self {
            Self::Counts if !plan.uses(Source::Windows) => None,
            Self::Counts => Some(eaves_window::Request {
                caches: caches(),
                part: Excerpt::default(),
                is_in_step,
                keeps_bursts: false,
            }),
            Self::Report { excerpt, times_only } => {
                let caches = if *times_only { Err(&refusal::TIMES_ONLY) } else { caches() };
                Some(eaves_window::Request {
                    caches,
                    part: excerpt.clone(),
                    is_in_step,
                    keeps_bursts: true,
                })
            }
        }
    }
}

/// Scales the samples to what the program used outside the pauses.
pub fn reconcile(
    recording: &Recording,
    raw: io::Result<RawSamples>,
    usage: Usage,
) -> io::Result<eaves_sample::Samples> {
    let native = usage.without(recording.paused_usage);
    raw.map(|raw| raw.reconcile(native.user.as_secs_f64(), native.system.as_secs_f64()))
}

impl Recorded {
    pub fn new(placement: Placement, purpose: Purpose) -> Self {
        Self {
            placement,
            placement_due: None,
            purpose,
            request: None,
            regions: None,
            recorder: None,
            finished: None,
            code: None,
        }
    }
}

impl Companion for Recorded {
    type Error = anyhow::Error;

    fn begin(&mut self, plan: &Plan) {
        self.request = self.purpose.request(plan);
    }

    fn prepare(&mut self, program: &mut Program) -> anyhow::Result<()> {
        self.placement_due = Some(Instant::now());
        if self.request.as_ref().is_some_and(|it| it.keeps_bursts && it.caches.is_ok())
            && eaves_exact::SIMULATES
        {
            eaves_preload::add_allocations(program)?;
        }
        self.placement.prepare(program)
    }

    fn watch_regions(&mut self, regions: RegionWatch) {
        self.regions = Some(regions);
    }

    fn attach(&mut self, pid: u32) {
        let regions = self.regions.take();
        let start = |request| {
            Recorder::new(pid, Sampler::attach(pid, self.purpose.detail()), request, regions)
        };
        self.recorder = self.request.take().map(start);
    }

    fn poll(&mut self, pid: u32) -> Option<Duration> {
        let own_due =
            self.recorder.as_mut().map(Recorder::poll).map(|pause| Instant::now() + pause);
        poll_companion(&mut self.placement, pid, &mut self.placement_due, own_due)
    }

    fn finish(&mut self, zombie: &Zombie) -> Vec<String> {
        self.finished = self.recorder.take().map(Recorder::finish);
        self.placement.finish(zombie)
    }

    fn complete(&mut self, plan: &Plan, measurement: &mut Measurement) {
        let Some((recording, raw)) = self.finished.take() else { return };
        let samples = reconcile(&recording, raw, measurement.usage);
        match self.purpose {
            Purpose::Counts => SampledCode::estimate_only(&recording, &samples, plan, measurement),
            Purpose::Report { .. } => {
                self.code = Some(SampledCode::estimated(&recording, &samples, plan, measurement))
            }
        }
    }
}
