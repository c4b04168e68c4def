//! Sampling by the kernel's CPU clock, which needs `perf_event_open` but no hardware counters.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use perf_event_open_sys::bindings as perf;

use crate::collector::{Collector, Sample};
use crate::maps::{Mapping, Maps};
use crate::ring::Ring;
use crate::{Method, Samples, Spot};

/// A prime, so that it keeps in step with nothing.
const PERIOD_NANOSECONDS: u64 = 499_979;
const POLL: Duration = Duration::from_millis(50);

enum Event {
    Sample { tid: u32, cpu: u32, address: u64 },
    Map(Mapping),
    Exec,
    Fork { parent: u32 },
}

struct Record {
    time: u64,
    pid: u32,
    event: Event,
}

pub struct Timer {
    rings: Vec<(u32, Ring)>,
    /// Another CPU's ring may still bring an earlier record, such as the mapping for a sample.
    recent: Vec<Record>,
    maps: HashMap<u32, Maps>,
    collector: Collector,
}

impl Timer {
    pub fn open(pid: u32, cpus: impl Iterator<Item = u32>) -> io::Result<Self> {
        let rings = cpus.map(|cpu| Ok((cpu, Ring::open(pid, cpu, PERIOD_NANOSECONDS)?)));
        let rings: Vec<_> = rings.collect::<io::Result<_>>()?;
        if rings.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Self {
            rings,
            recent: Vec::new(),
            maps: HashMap::new(),
            collector: Collector::default(),
        })
    }

    pub fn poll(&mut self) -> Duration {
        let settled = self.recent.last().map_or(0, |record| record.time);
        self.read(settled);
        POLL
    }

    pub fn finish(mut self) -> Samples {
        self.read(u64::MAX);
        self.collector.finish(Method::Timer)
    }

    /// Takes what the rings have, and applies what happened up to a time.
    fn read(&mut self, until: u64) {
        for (cpu, ring) in &mut self.rings {
            let bytes = ring.take();
            let mut rest = &bytes[..];
            while let Some((record, after)) = split_record(rest) {
                self.recent.extend(decode(record, *cpu, &mut self.collector));
                rest = after;
            }
        }
        self.recent.sort_by_key(|record| record.time);
        let settled = self.recent.partition_point(|record| record.time <= until);
        for Record { time, pid, event } in self.recent.drain(..settled) {
            match event {
                Event::Map(mapping) => self.maps.entry(pid).or_default().add(mapping),
                Event::Exec => _ = self.maps.remove(&pid),
                Event::Fork { parent } => {
                    let inherited = self.maps.get(&parent).cloned().unwrap_or_default();
                    self.maps.insert(pid, inherited);
                }
                Event::Sample { tid, cpu, address } => {
                    let spot = self.maps.get(&pid).and_then(|maps| maps.spot(address));
                    let (time, seconds) = (time as f64 * 1e-9, PERIOD_NANOSECONDS as f64 * 1e-9);
                    let spot = spot.unwrap_or(Spot::Generated);
                    self.collector.add(Sample { time, seconds, pid, tid, cpu, spot });
                }
            }
        }
    }
}

fn field<const N: usize>(record: &[u8], at: usize) -> Option<[u8; N]> {
    record.get(at..)?.first_chunk().copied()
}

fn split_record(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let size = Some(u16::from_ne_bytes(field(bytes, 6)?)).filter(|&size| size >= 8)?;
    bytes.split_at_checked(size.into())
}

/// The layouts are in perf_event_open(2). Records other than samples end in their time.
fn decode(record: &[u8], cpu: u32, collector: &mut Collector) -> Option<Record> {
    let half = |at| field(record, at).map(u32::from_ne_bytes);
    let word = |at| field(record, at).map(u64::from_ne_bytes);
    let is_exec =
        u32::from(u16::from_ne_bytes(field(record, 4)?)) & perf::PERF_RECORD_MISC_COMM_EXEC != 0;
    let event = match half(0)? {
        perf::PERF_RECORD_SAMPLE => {
            let event = Event::Sample { tid: half(20)?, cpu, address: word(8)? };
            return Some(Record { time: word(24)?, pid: half(16)?, event });
        }
        perf::PERF_RECORD_MMAP => {
            let name = record.get(40..)?.split(|&byte| byte == 0).next()?;
            let file = collector.files.index_of(name);
            Event::Map(Mapping { start: word(16)?, bytes: word(24)?, offset: word(32)?, file })
        }
        perf::PERF_RECORD_COMM if is_exec => Event::Exec,
        perf::PERF_RECORD_FORK if half(8) != half(12) => Event::Fork { parent: half(12)? },
        perf::PERF_RECORD_LOST => {
            collector.lost += word(16)?;
            return None;
        }
        _ => return None,
    };
    Some(Record { time: word(record.len() - 8)?, pid: half(8)?, event })
}
