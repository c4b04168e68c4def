//! Decodes the records in a perf ring buffer. Their layouts are in perf_event_open(2).

use eaves_sys::os::Task;
use perf_event_open_sys::bindings as perf;

use crate::maps::{Files, Mapping};
use crate::stacks::Registers;

/// The fields of a sample, in their order. Other records end with the TID and TIME fields.
pub const SAMPLE_TYPE: u32 = perf::PERF_SAMPLE_IP
    | perf::PERF_SAMPLE_TID
    | perf::PERF_SAMPLE_TIME
    | perf::PERF_SAMPLE_PERIOD;

/// The fields of a sample with a stack.
pub const STACK_SAMPLE_TYPE: u32 = perf::PERF_SAMPLE_TID
    | perf::PERF_SAMPLE_TIME
    | perf::PERF_SAMPLE_REGS_USER
    | perf::PERF_SAMPLE_STACK_USER;
pub const STACK_BYTES: u32 = 24 << 10;
/// The frame pointer, on AArch64 the link register, the stack pointer and the program counter.
pub const REGISTERS: u64 = if cfg!(target_arch = "x86_64") { 0b111 << 6 } else { 0b1111 << 29 };

/// The top of a thread's stack at one moment.
pub struct StackCopy {
    pub time: u64,
    pub task: Task,
    pub registers: Registers,
    pub bytes: Vec<u8>,
}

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
    SwitchOut {
        is_preempted: bool,
    },
    Exit,
    /// After the next sample, the kernel takes no more until its next tick.
    Throttle,
    Unthrottle,
    /// The ring was full, and the records since the one before are gone.
    Lost,
}

/// An event, with the thread that was running when it happened.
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

fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size = Some(u16::from_ne_bytes(field(bytes, 6)?)).filter(|&size| size >= 8)?;
        bytes.split_off(..usize::from(size))
    })
}

/// Decodes whole records. It ignores throttling of any event other than the one with this `id`.
pub fn decode_all(
    bytes: &[u8],
    cpu: u32,
    id: u64,
    files: &mut Files,
) -> impl Iterator<Item = Record> {
    split(bytes).filter_map(move |record| decode(record, cpu, id, files))
}

pub fn decode_stacks(bytes: &[u8]) -> impl Iterator<Item = StackCopy> {
    split(bytes).filter_map(|record| {
        let u32_at = |at| field(record, at).map(u32::from_ne_bytes);
        let u64_at = |at| field(record, at).map(u64::from_ne_bytes);
        let is_native = u64_at(24)? == u64::from(perf::PERF_SAMPLE_REGS_ABI_64);
        (u32_at(0)? == perf::PERF_RECORD_SAMPLE && is_native).then_some(())?;
        let end = 32 + 8 * REGISTERS.count_ones() as usize;
        let (frame, link, stack, pc) =
            (u64_at(32)?, u64_at(40)?, u64_at(end - 16)?, u64_at(end - 8)?);
        // The space for the copy is followed by the number of bytes that the kernel could read.
        let copied = u64_at((end + 8).checked_add(u64_at(end)? as usize)?)? as usize;
        Some(StackCopy {
            time: u64_at(16)?,
            task: Task { pid: u32_at(8)?, tid: u32_at(12)? },
            registers: Registers { pc, stack, frame, link },
            bytes: record.get(end + 8..)?.get(..copied)?.to_vec(),
        })
    })
}

fn decode(record: &[u8], cpu: u32, id: u64, files: &mut Files) -> Option<Record> {
    let u32_at = |at| field(record, at).map(u32::from_ne_bytes);
    let u64_at = |at| field(record, at).map(u64::from_ne_bytes);
    let flags = u32::from(u16::from_ne_bytes(field(record, 4)?));
    let event = match u32_at(0)? {
        perf::PERF_RECORD_SAMPLE => Event::Sample { address: u64_at(8)?, nanoseconds: u64_at(32)? },
        perf::PERF_RECORD_MMAP => {
            let file = files.index_of(record.get(40..)?.split(|&byte| byte == 0).next()?);
            Event::Map(Mapping {
                start: u64_at(16)?,
                bytes: u64_at(24)?,
                offset: u64_at(32)?,
                file,
            })
        }
        perf::PERF_RECORD_COMM if flags & perf::PERF_RECORD_MISC_COMM_EXEC != 0 => Event::Exec,
        perf::PERF_RECORD_FORK if u32_at(8) != u32_at(12) => Event::Fork { child: u32_at(8)? },
        perf::PERF_RECORD_SWITCH if flags & perf::PERF_RECORD_MISC_SWITCH_OUT != 0 => {
            Event::SwitchOut {
                is_preempted: flags & perf::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0,
            }
        }
        perf::PERF_RECORD_SWITCH => Event::SwitchIn,
        perf::PERF_RECORD_EXIT => Event::Exit,
        perf::PERF_RECORD_THROTTLE if u64_at(16)? == id => Event::Throttle,
        perf::PERF_RECORD_UNTHROTTLE if u64_at(16)? == id => Event::Unthrottle,
        perf::PERF_RECORD_LOST => Event::Lost,
        _ => return None,
    };
    let ids = if let Event::Sample { .. } = event { 16 } else { record.len().checked_sub(16)? };
    Some(Record { time: u64_at(ids + 8)?, cpu, pid: u32_at(ids)?, tid: u32_at(ids + 4)?, event })
}
