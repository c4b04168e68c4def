//! Decides, before anything is measured, from which source each domain will be read.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use eaves_access::HelperConnection;
use eaves_pmu::{Event, Hardware, Probe};
use eaves_result::Problem;

use crate::domain::{Domain, Source};
use crate::meter::Meter;
use crate::perf;

/// A domain, with the source from which a [`crate::Monitor`] reads it.
#[derive(Debug, Clone)]
pub struct Channel {
    pub domain: Domain,
    pub source: Source,
    /// Whether the energy is integrated from samples of the power, and not read from a counter.
    pub is_sampled: bool,
    /// The event, if the source is perf.
    pub(crate) event: Option<Event>,
}

impl Channel {
    /// A channel that reads the files of powercap or hwmon.
    pub fn of_files(domain: Domain, source: Source) -> Self {
        Self { domain, source, is_sampled: false, event: None }
    }

    /// The name of the perf event, or else a name such as `powercap:package`.
    pub fn counter_name(&self) -> String {
        match &self.event {
            Some(event) => event.name.clone(),
            None => format!("{}:{}", self.source.name(), self.domain.name()),
        }
    }
}

/// The energy counters that this user may read. It prefers the same sources as a [`Meter`].
pub struct Survey<'a> {
    hardware: &'a Hardware,
    /// The events that can be opened.
    events: BTreeMap<Domain, Event>,
    /// Why the kernel refuses to open a domain's event.
    refused: BTreeMap<Domain, Problem>,
    /// Why a domain has no event.
    absent: BTreeMap<Domain, Problem>,
    /// The meter of the other domains. It may contact the helper, so it is opened only on demand.
    files: OnceCell<Meter<'a>>,
}

impl<'a> Survey<'a> {
    pub fn new(hardware: &'a Hardware, probe: &dyn Probe) -> Self {
        let (events, refused, absent, files) = Default::default();
        let mut survey = Self { hardware, events, refused, absent, files };
        for (domain, event) in perf::events(hardware) {
            match event.map(|event| (probe.refusal(&event), event)) {
                Ok((None, event)) => _ = survey.events.entry(domain).or_insert(event),
                Ok((Some(why), _)) => _ = survey.refused.entry(domain).or_insert(why),
                Err(why) => _ = survey.absent.entry(domain).or_insert(why),
            }
        }
        survey
    }

    /// Returns the best channel for a domain, or the reason why it has none.
    pub fn channel(&self, domain: Domain) -> Result<Channel, Problem> {
        if let Some(event) = self.events.get(&domain) {
            return Ok(Channel {
                domain,
                source: Source::Perf,
                is_sampled: false,
                event: Some(event.clone()),
            });
        }
        let meter = self.files.get_or_init(|| {
            let refusals = self.refused.clone().into_iter();
            Meter::of_files(
                self.hardware.root(),
                Box::new(HelperConnection::default()),
                &|domain| !self.events.contains_key(&domain),
                refusals.map(|(domain, why)| (domain, perf::or_install_helper(why))).collect(),
            )
        });
        if let Some(source) = meter.source_of(domain) {
            return Ok(Channel {
                is_sampled: meter.samples(domain),
                ..Channel::of_files(domain, source)
            });
        }
        // If perf counts other domains, its reason for lacking this one is the most specific.
        let of_perf = self.refused.get(&domain).or(self.absent.get(&domain));
        let why = of_perf.filter(|_| !self.events.is_empty()).or(meter.why_missing(domain));
        Err(why.cloned().unwrap_or_else(|| {
            Problem::new("this machine has no counter for it", "use an external power meter")
        }))
    }
}
