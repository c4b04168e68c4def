//! The records in a ring buffer. Their layouts are in perf_event_open(2).

use perf_event_open_sys::bindings as perf;

use crate::maps::{Files, Mapping};

/// The fields of a sample, in their order. Other records end in the two in the middle.
pub const SAMPLE_TYPE: u32 = perf::PERF_SAMPLE_IP
    | perf::PERF_SAMPLE_TID
    | perf::PERF_SAMPLE_TIME
    | perf::PERF_SAMPLE_PERIOD;

#[derive(Debug, PartialEq)]
pub enum Event {
    Sample {
        address: u64,
        nanoseconds: u64,
    },
    Map(Mapping),
    Exec,
    Fork {
        child: u32,
    },
    SwitchIn,
    SwitchOut,
    Exit,
    /// The kernel takes no samples after the next, until its next tick.
    Throttle,
    Unthrottle,
    /// The ring was full, and the records since the one before are gone.
    Lost,
}

/// With the thread that was running.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub time: u64,
    pub cpu: u32,
    pub pid: u32,
    pub tid: u32,
    pub event: Event,
}

fn field<const N: usize>(record: &[u8], at: usize) -> Option<[u8; N]> {
    record.get(at..)?.first_chunk().copied()
}

/// Throttling counts only for the event with this id.
pub fn decode_all(
    mut bytes: &[u8],
    cpu: u32,
    id: u64,
    files: &mut Files,
) -> impl Iterator<Item = Record> {
    let records = std::iter::from_fn(move || {
        let size = Some(u16::from_ne_bytes(field(bytes, 6)?)).filter(|&size| size >= 8)?;
        bytes.split_off(..usize::from(size))
    });
    records.filter_map(move |record| decode(record, cpu, id, files))
}

fn decode(record: &[u8], cpu: u32, id: u64, files: &mut Files) -> Option<Record> {
    let half = |at| field(record, at).map(u32::from_ne_bytes);
    let word = |at| field(record, at).map(u64::from_ne_bytes);
    let flags = u32::from(u16::from_ne_bytes(field(record, 4)?));
    let event = match half(0)? {
        perf::PERF_RECORD_SAMPLE => Event::Sample { address: word(8)?, nanoseconds: word(32)? },
        perf::PERF_RECORD_MMAP => {
            let file = files.index_of(record.get(40..)?.split(|&byte| byte == 0).next()?);
            Event::Map(Mapping { start: word(16)?, bytes: word(24)?, offset: word(32)?, file })
        }
        perf::PERF_RECORD_COMM if flags & perf::PERF_RECORD_MISC_COMM_EXEC != 0 => Event::Exec,
        perf::PERF_RECORD_FORK if half(8) != half(12) => Event::Fork { child: half(8)? },
        perf::PERF_RECORD_SWITCH if flags & perf::PERF_RECORD_MISC_SWITCH_OUT != 0 => {
            Event::SwitchOut
        }
        perf::PERF_RECORD_SWITCH => Event::SwitchIn,
        perf::PERF_RECORD_EXIT => Event::Exit,
        perf::PERF_RECORD_THROTTLE if word(16)? == id => Event::Throttle,
        perf::PERF_RECORD_UNTHROTTLE if word(16)? == id => Event::Unthrottle,
        perf::PERF_RECORD_LOST => Event::Lost,
        _ => return None,
    };
    let ids = if let Event::Sample { .. } = event { 16 } else { record.len().checked_sub(16)? };
    Some(Record { time: word(ids + 8)?, cpu, pid: half(ids)?, tid: half(ids + 4)?, event })
}
