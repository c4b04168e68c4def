//! Thread and memory placement: what the user asked for, and its application to each run.

use std::str::FromStr;
use std::time::Duration;

use eaves_count::Companion;
use eaves_launch::{Program, Zombie};
use eaves_pin::{MemoryPolicy, SkipMask};
use eaves_result::Problem;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Warn, rank};

/// The CPU expression for all that the launcher gave a rank, with cores before their SMT siblings.
pub const RANK_CPUS: &str = "N";

/// The placement options. The default places nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PlacementRequest {
    /// The CPU expression of `-C`.
    pub cpus: Option<String>,
    pub memory: Option<Parsed<MemoryPolicy>>,
    pub skip: Option<Parsed<SkipMask>>,
    /// The CPU expression for helper threads and skipped threads.
    pub helpers: Option<String>,
    /// Whether the main thread may run on all of `cpus`.
    pub float_main: bool,
    pub audit: bool,
}

impl PlacementRequest {
    /// Returns `None` if nothing is to be placed. Under a launcher, `cpus` defaults to the rank's
    /// CPUs when any other option is set.
    pub fn plan(&self, warn: Warn) -> anyhow::Result<Option<eaves_pin::Plan>> {
        let is_wanted = self.memory.is_some()
            || self.skip.is_some()
            || self.helpers.is_some()
            || self.float_main
            || self.audit;
        let cpus = match &self.cpus {
            Some(cpus) => cpus.clone(),
            None if !is_wanted => return Ok(None),
            None if rank::current().is_some() => RANK_CPUS.into(),
            None => {
                anyhow::bail!(Problem::new("placing threads needs CPUs", "add -C cores, or -C 0-3"))
            }
        };
        Ok(Some(eaves_pin::Plan::new(eaves_pin::Request {
            cpus: rank::own_part(cpus, warn)?,
            helpers: self.helpers.clone(),
            skip: self.skip.clone().map(|skip| skip.value).unwrap_or_default(),
            memory: self.memory.clone().map(|memory| memory.value),
            float_main: self.float_main,
            audit: self.audit,
        })?))
    }
}

/// A value that keeps the text that it was parsed from, and is serialised as that text.
#[derive(Debug, Clone)]
pub struct Parsed<T> {
    text: String,
    value: T,
}

impl<T> Parsed<T> {
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl<T: FromStr> FromStr for Parsed<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Ok(Self { value: text.parse()?, text: text.into() })
    }
}

impl<T> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T: FromStr<Err: std::fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Applies a placement to each run of a measurement.
pub struct Placement {
    pub plan: Option<eaves_pin::Plan>,
    watch: Option<eaves_pin::PlacementMonitor>,
    /// What was observed in the first run, which under `--replay` is the native one.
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
        // The second run is placed too, but only the first is reported.
        self.watch.as_mut().filter(|_| self.findings.is_none())?.poll(pid)
    }

    fn finish(&mut self, zombie: &Zombie) -> Vec<String> {
        let findings =
            self.watch.take().filter(|_| self.findings.is_none()).map(|watch| watch.finish(zombie));
        findings.map_or_else(Vec::new, |findings| self.findings.insert(findings).warnings.clone())
    }
}
