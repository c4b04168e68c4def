//! Follows the records in order of time: which thread is on which CPU, and what is mapped.

use std::collections::{BTreeMap, HashMap};

use super::records::{Event, Record};
use super::{PERIOD_NANOSECONDS, SHORT_PERIOD_NANOSECONDS};
use crate::collector::{Collector, Sample};
use crate::maps::Maps;
use crate::reconcile::{Sampled, Unseen};
use crate::{Method, Spot};

/// A thread that ends with less CPU time needs samples more often than usual.
const FEW_PERIODS_SECONDS: f64 = 4e-9 * PERIOD_NANOSECONDS as f64;
/// A thread with fewer periods of CPU time may as well have had no sample.
const STAND_IN_PERIODS: f64 = 1.5;

#[derive(Default)]
pub struct Tracker {
    pub collector: Collector,
    /// CPU time of the threads that ended within a few periods.
    pub short_lived_seconds: f64,
    pub on_cpu_seconds: f64,
    maps: HashMap<u32, Maps>,
    /// By CPU.
    running: BTreeMap<u32, Running>,
    /// By CPU, the time of its last record.
    heard: HashMap<u32, u64>,
    /// The threads that have not ended.
    living: HashMap<u32, Life>,
    unseen: Unseen,
    lost_seconds: f64,
}

#[derive(Default)]
struct Life {
    /// Without the time during which it was throttled.
    on_cpu_seconds: f64,
    /// What the short timer has sampled of its first period.
    early_seconds: f64,
}

struct Running {
    tid: u32,
    /// Its time is accounted for until then.
    since: u64,
    is_throttled: bool,
    last_spot: Option<Spot>,
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 * 1e-9
}

impl Life {
    /// The time that a sample with this period stands for. `None` if it is not needed.
    fn weigh(&mut self, nanoseconds: u64) -> Option<f64> {
        let (own, usual) = (seconds(nanoseconds), seconds(PERIOD_NANOSECONDS));
        if nanoseconds != SHORT_PERIOD_NANOSECONDS {
            return Some(own - std::mem::take(&mut self.early_seconds)).filter(|&rest| rest > 0.0);
        }
        (self.on_cpu_seconds < usual).then(|| {
            self.early_seconds += own;
            own
        })
    }
}

impl Tracker {
    pub fn apply(&mut self, Record { time, cpu, pid, tid, event }: Record) {
        let heard = self.heard.insert(cpu, time).unwrap_or(time);
        if event == Event::Lost {
            self.lost_seconds += seconds(time.saturating_sub(heard));
            self.running.remove(&cpu);
        }
        // Every record shows its thread to be running, also where its switch was not seen.
        let new = Running { tid, since: time, is_throttled: false, last_spot: None };
        let mut running = self.running.remove(&cpu).filter(|it| it.tid == tid).unwrap_or(new);
        let ran = seconds(time.saturating_sub(std::mem::replace(&mut running.since, time)));
        self.on_cpu_seconds += ran;
        let throttled = running.last_spot.filter(|_| running.is_throttled);
        match throttled.and_then(|spot| self.collector.accounts.get_mut(&(spot, tid))) {
            Some(account) => account.throttled_seconds += ran,
            None => self.living.entry(tid).or_default().on_cpu_seconds += ran,
        }
        match event {
            Event::Map(mapping) => self.maps.entry(pid).or_default().add(mapping),
            Event::Exec => _ = self.maps.remove(&pid),
            Event::Fork { child } => {
                let inherited = self.maps.get(&pid).cloned().unwrap_or_default();
                self.maps.insert(child, inherited);
            }
            Event::Sample { address, nanoseconds } => {
                if let Some(seconds) = self.living.entry(tid).or_default().weigh(nanoseconds) {
                    let spot = self.maps.get(&pid).and_then(|maps| maps.spot(address));
                    let spot = *running.last_spot.insert(spot.unwrap_or(Spot::Generated));
                    let sample = Sample { seconds, pid, tid, cpu, spot };
                    self.collector.add(sample, self.running.values().map(|it| it.tid));
                }
            }
            Event::Throttle => running.is_throttled = true,
            Event::Unthrottle => running.is_throttled = false,
            Event::SwitchIn | Event::Lost => {}
            Event::SwitchOut => return,
            Event::Exit => return self.end(tid),
        }
        self.running.insert(cpu, running);
    }

    fn end(&mut self, tid: u32) {
        let on_cpu = self.living.remove(&tid).unwrap_or_default().on_cpu_seconds;
        self.short_lived_seconds += if on_cpu < FEW_PERIODS_SECONDS { on_cpu } else { 0.0 };
        // Its timer on each CPU has run for a part of a period. More is time in the kernel.
        let period = seconds(PERIOD_NANOSECONDS);
        let Some(thread) = self.collector.threads.get_mut(&tid) else {
            self.unseen.seconds += on_cpu.min(period * self.heard.len() as f64);
            let is_too_short = on_cpu < STAND_IN_PERIODS * seconds(SHORT_PERIOD_NANOSECONDS);
            self.unseen.out_of_reach_seconds += if is_too_short { on_cpu } else { 0.0 };
            return;
        };
        let most = period * thread.seconds_by_cpu.len() as f64;
        thread.tail_seconds += (on_cpu - thread.seconds()).clamp(0.0, most);
        thread.stands_in = on_cpu < STAND_IN_PERIODS * period;
    }

    pub fn finish(mut self) -> Sampled {
        self.living.keys().copied().collect::<Vec<_>>().into_iter().for_each(|tid| self.end(tid));
        Sampled {
            method: Method::Timer,
            collector: self.collector,
            unseen: Some(self.unseen),
            lost_seconds: self.lost_seconds,
            on_cpu_seconds: self.on_cpu_seconds,
        }
    }
}
