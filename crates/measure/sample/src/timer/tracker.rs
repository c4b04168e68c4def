//! Follows the records in order of time: which thread is on which CPU, and what is mapped.

use std::collections::{BTreeMap, HashMap};

use super::records::{Event, Record};
use super::{PERIOD_NANOSECONDS, SHORT_PERIOD_NANOSECONDS};
use crate::collector::{Collector, Sample};
use crate::maps::Maps;
use crate::reconcile::{BRIEF_SECONDS, Sampled, Unseen};
use crate::{Method, Spot};

/// With this many samples, the short timer's take the place of the usual one's in brief threads.
const LEAST_SHORT_SAMPLES: u64 = 100;
/// With fewer periods of CPU time, a thread may have no sample; and with fewer than the second, its
/// samples favour some parts of its work.
const PERIODS_TO_REACH: f64 = 2.0;
const PERIODS_TO_COVER: f64 = 8.0;

#[derive(Default)]
pub struct Tracker {
    pub collector: Collector,
    /// The short timer's samples of brief threads.
    short: Collector,
    /// The CPU time of each brief thread that has ended, and their sum.
    brief: HashMap<u32, f64>,
    pub brief_seconds: f64,
    pub on_cpu_seconds: f64,
    maps: HashMap<u32, Maps>,
    /// By CPU.
    running: BTreeMap<u32, Running>,
    /// By CPU, the time of its last record.
    heard: HashMap<u32, u64>,
    /// The unthrottled CPU time of each thread that has not ended.
    living: HashMap<u32, f64>,
    lost_seconds: f64,
}

struct Running {
    tid: u32,
    /// Its time is accounted for until then.
    since: u64,
    is_throttled: bool,
    last_spot: Option<Spot>,
    /// When the period of its next sample began.
    period_start: u64,
    /// Whether its last sample came at the end of the first period. None comes in the kernel.
    was_prompt: bool,
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 * 1e-9
}

impl Tracker {
    pub fn apply(&mut self, Record { time, cpu, pid, tid, event }: Record) {
        let heard = self.heard.insert(cpu, time).unwrap_or(time);
        if event == Event::Lost {
            self.lost_seconds += seconds(time.saturating_sub(heard));
            self.running.remove(&cpu);
        }
        // Every record shows its thread to be running, also where its switch was not seen.
        let new = Running {
            tid,
            since: time,
            is_throttled: false,
            last_spot: None,
            period_start: time,
            was_prompt: false,
        };
        let mut running = self.running.remove(&cpu).filter(|it| it.tid == tid).unwrap_or(new);
        let ran = seconds(time.saturating_sub(std::mem::replace(&mut running.since, time)));
        self.on_cpu_seconds += ran;
        let throttled = running.last_spot.filter(|_| running.is_throttled);
        match throttled.and_then(|spot| self.collector.accounts.get_mut(&(spot, tid))) {
            Some(account) => {
                account.throttled_seconds += ran;
                account.throttled_user_seconds += if running.was_prompt { ran } else { 0.0 };
            }
            None => *self.living.entry(tid).or_default() += ran,
        }
        match event {
            Event::Map(mapping) => self.maps.entry(pid).or_default().add(mapping),
            Event::Exec => _ = self.maps.remove(&pid),
            Event::Fork { child } => {
                let inherited = self.maps.get(&pid).cloned().unwrap_or_default();
                self.maps.insert(child, inherited);
            }
            Event::Sample { address, nanoseconds } => {
                let spot = self.maps.get(&pid).and_then(|maps| maps.spot(address));
                let spot = spot.unwrap_or(Spot::Generated);
                let sample = Sample { seconds: seconds(nanoseconds), pid, tid, cpu, spot };
                let others = self.running.values().map(|it| it.tid);
                if nanoseconds != SHORT_PERIOD_NANOSECONDS {
                    let start = std::mem::replace(&mut running.period_start, time);
                    running.was_prompt = time.saturating_sub(start) < nanoseconds * 3 / 2;
                    running.last_spot = Some(spot);
                    self.collector.add(sample, others);
                } else if self.living.get(&tid).is_some_and(|&on_cpu| on_cpu < BRIEF_SECONDS) {
                    self.short.add(sample, others);
                }
            }
            Event::Throttle => running.is_throttled = true,
            Event::Unthrottle => (running.is_throttled, running.period_start) = (false, time),
            Event::SwitchIn | Event::Lost => {}
            Event::SwitchOut => return,
            Event::Exit => return self.end(tid),
        }
        self.running.insert(cpu, running);
    }

    fn end(&mut self, tid: u32) {
        let on_cpu = self.living.remove(&tid).unwrap_or(0.0);
        if on_cpu < BRIEF_SECONDS {
            *self.brief.entry(tid).or_default() += on_cpu;
            self.brief_seconds += on_cpu;
        }
        // Its timer on each CPU has run for a part of a period. More is time in the kernel.
        if let Some(thread) = self.collector.threads.get_mut(&tid) {
            let most = seconds(PERIOD_NANOSECONDS) * thread.seconds_by_cpu.len() as f64;
            thread.tail_seconds += (on_cpu - thread.seconds()).clamp(0.0, most);
        }
    }

    pub fn finish(mut self) -> Sampled {
        self.living.keys().copied().collect::<Vec<_>>().into_iter().for_each(|tid| self.end(tid));
        let Self { mut collector, mut short, brief, .. } = self;
        short.retain(|tid| brief.contains_key(&tid));
        let samples: u64 = short.accounts.values().map(|account| account.hit.samples).sum();
        let mut period = seconds(PERIOD_NANOSECONDS);
        if samples >= LEAST_SHORT_SAMPLES {
            period = seconds(SHORT_PERIOD_NANOSECONDS);
            collector.retain(|tid| !brief.contains_key(&tid));
            collector.accounts.extend(short.accounts);
            collector.threads.extend(short.threads);
        }
        let (mut unseen, mut uneven_seconds) = (Unseen::default(), 0.0);
        for (tid, &on_cpu) in &brief {
            let thread = collector.threads.get_mut(tid);
            let own = thread.map_or(0.0, |thread| {
                thread.stands_in = true;
                thread.seconds() + thread.tail_seconds
            });
            unseen.seconds += (on_cpu - own).max(0.0);
            let is_out_of_reach = own == 0.0 && on_cpu < PERIODS_TO_REACH * period;
            unseen.out_of_reach_seconds += if is_out_of_reach { on_cpu } else { 0.0 };
            uneven_seconds += if on_cpu < PERIODS_TO_COVER * period { on_cpu } else { 0.0 };
        }
        Sampled {
            method: Method::Timer,
            collector,
            unseen: Some(unseen),
            uneven_seconds,
            lost_seconds: self.lost_seconds,
            on_cpu_seconds: self.on_cpu_seconds,
        }
    }
}
