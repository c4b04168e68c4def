//! Answers the `power_*` calls, presenting eaves's energy meter as 32-bit counters that wrap
//! around.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Context;
use eaves_control::{HelperConnection, Ratings};
use eaves_energy::{Domain, Meter, Scope, Source};
use eaves_result::Problem;
use eaves_topo::{Cpu, Machine, Root};

use super::wire::Answer;
use crate::control::{self, POWER_DOMAINS};

/// The RAPL unit of most processors. With it, a counter wraps after 262 kJ.
const JOULES_PER_COUNT: f64 = 1.0 / 16384.0;
/// A counter that does not change for this long is taken to be unimplemented.
const PROBE_TIME: Duration = Duration::from_millis(100);

/// The registers that hold each of [`POWER_DOMAINS`]: Intel's, and AMD's for the package.
const REGISTERS: [&[u64]; 5] = [&[0x611, 0xc001_029b], &[0x639], &[0x641], &[0x619], &[0x64d]];
const HAS_COUNTER: u32 = 1;
const HAS_TDP: u32 = 16;

pub struct Energy<'a> {
    pub meter: Meter<'a>,
    /// The energy since the start. After one failed reading, the sum stays unavailable.
    joules: BTreeMap<Scope, Result<f64, Problem>>,
}

pub fn domain_of_register(address: u64) -> anyhow::Result<usize> {
    let domain = REGISTERS.iter().position(|known| known.contains(&address));
    domain.with_context(|| format!("register {address:#x} is no socket's energy counter"))
}

impl<'a> Energy<'a> {
    pub fn open(root: &'a Root) -> Result<Self, Problem> {
        let mut meter = Meter::live(root, &Source::ALL);
        if let Some(why) = meter.why_missing(Domain::Package).filter(|_| meter.is_empty()) {
            return Err(why.clone());
        }
        std::thread::sleep(PROBE_TIME);
        let mut trial = meter.lap_joules(Instant::now());
        trial.retain(|(_, joules)| *joules != Ok(0.0));
        Ok(Self { meter, joules: trial.into_iter().collect() })
    }

    fn joules(&self, cpu: &Cpu, kind: Domain) -> Result<f64, Problem> {
        let is_here = |scope: &Scope| {
            scope.kind == kind && (scope.socket.is_none() || scope.socket == cpu.socket)
        };
        match self.joules.iter().find(|(scope, _)| is_here(scope)) {
            Some((_, joules)) => joules.clone(),
            None => Err(self.meter.why_missing(kind).cloned().unwrap_or(Problem::new(
                format!("no counter of the {}'s energy moves here", kind.name()),
                "`eaves power` shows those that do",
            ))),
        }
    }

    /// The current value of a domain's counter.
    pub fn count(&mut self, cpu: &Cpu, domain: usize) -> anyhow::Result<Answer> {
        let &(_, kind) = POWER_DOMAINS.get(domain).context("there is no such power domain")?;
        for (scope, more) in self.meter.lap_joules(Instant::now()) {
            self.joules
                .entry(scope)
                .and_modify(|sum| *sum = sum.clone().and_then(|sum| Ok(sum + more?)));
        }
        Ok(Answer::of((self.joules(cpu, kind)? / JOULES_PER_COUNT) as u64 as u32))
    }

    /// The fields of `PowerInfo`, in the order in which `power_init` reads them.
    pub fn info(&self, root: &Root, machine: &Machine, cpu: &Cpu) -> Answer {
        let ratings = Ratings::read(root, machine, &mut HelperConnection::default());
        let megahertz =
            |answer: Answer, hertz: Option<u64>| answer.real(hertz.map(|it| it as f64 / 1e6));
        let has = |kind| self.joules(cpu, kind).is_ok();
        let has_any = POWER_DOMAINS.iter().any(|&(_, kind)| has(kind));
        let uncore = ratings.uncores.first();
        let clocks = [
            ratings.base_hertz,
            ratings.min_hertz,
            uncore.map(|uncore| uncore.min_hertz),
            uncore.map(|uncore| uncore.max_hertz),
        ];
        let bias = control::energy_bias(root, cpu.id).unwrap_or(u8::MAX);
        let mut answer =
            clocks.into_iter().fold(Answer::of(u8::from(has_any)).and(bias), megahertz);
        for (_, kind) in POWER_DOMAINS {
            let tdp = control::tdp_watts(&ratings, kind);
            answer = answer
                .and(u32::from(has(kind)) * HAS_COUNTER + u32::from(tdp.is_some()) * HAS_TDP)
                .real(has(kind).then_some(JOULES_PER_COUNT))
                .real(tdp.map(|watts| watts * 1e6));
        }
        answer.each(control::turbo_hertz(&ratings).into_iter().map(Some), megahertz)
    }
}
