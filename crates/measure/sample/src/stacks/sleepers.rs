//! Takes the stacks of sleeping threads. Their registers are in `/proc`, so they are not woken.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use eaves_profile::ThreadState;
use eaves_sys::os::Task;

use super::reader::StackReader;
use super::samples::{Stack, StackSample};
use super::unwind::{Registers, Space};
use crate::history::now;
use crate::maps::{Files, Maps};

const MIN_INTERVAL: Duration = Duration::from_millis(8);
/// The time between rounds is at least this many times their length, which bounds their cost.
const INTERVAL_PER_COST: u32 = 200;
const MAX_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Sleepers {
    sleeps: HashMap<Task, Sleep>,
    last_round: Option<f64>,
    next_round: Option<Instant>,
}

struct Sleep {
    sample: StackSample,
    /// The thread's CPU time, which tells whether it has woken since.
    cpu_nanoseconds: Option<u64>,
    rounds: u32,
}

fn cpu_nanoseconds(task: Task) -> Option<u64> {
    task.schedstat().map(|times| times.cpu_ns)
}

/// Parses `/proc/PID/syscall`: the call's number and arguments, the stack pointer and the instruction.
/// The number is -1 in a page fault.
fn parse(text: &str) -> Option<(Option<u32>, Registers)> {
    let mut words = text.split_whitespace();
    let call = words.next()?.parse::<i32>().ok()?;
    let mut last = || u64::from_str_radix(words.next_back()?.strip_prefix("0x")?, 16).ok();
    let (pc, stack) = (last()?, last()?);
    Some((call.try_into().ok(), Registers { pc, stack, ..Registers::default() }))
}

fn observe(task: Task, reader: &mut StackReader, space: Space<'_>) -> Option<(Option<u32>, Stack)> {
    let text = std::fs::read_to_string(format!("/proc/{}/task/{}/syscall", task.pid, task.tid));
    let (call, registers) = parse(&text.ok()?)?;
    #[cfg(target_arch = "x86_64")]
    let registers = eaves_tracee::transfer::origin(task.tid, registers.pc)
        .map_or(registers, |[pc, stack, frame]| Registers { pc, stack, frame, link: 0 });
    let stack = reader.read_in_place(task, registers, space)?;
    (!task.is_running()).then_some((call, stack))
}

impl Sleepers {
    /// Looks at the threads that may be asleep, if a round is due.
    pub fn poll(
        &mut self,
        tasks: impl Iterator<Item = Task>,
        reader: &mut StackReader,
        maps: &HashMap<u32, Maps>,
        files: &Files,
    ) {
        let (begun, time) = (Instant::now(), now());
        if self.next_round.is_some_and(|due| begun < due) {
            return;
        }
        let start = self.last_round.replace(time).unwrap_or(time - MIN_INTERVAL.as_secs_f64());
        let mut earlier = std::mem::take(&mut self.sleeps);
        for task in tasks {
            let Some(maps) = maps.get(&task.pid) else { continue };
            let (space, before) = (Space { maps, files }, cpu_nanoseconds(task));
            let is_same = |sleep: &Sleep| before.is_some() && sleep.cpu_nanoseconds == before;
            if earlier.get(&task).is_some_and(is_same)
                && let Some(mut sleep) = earlier.remove(&task)
            {
                (sleep.sample.span.end, sleep.rounds) = (time, sleep.rounds + 1);
                // The mappings of a library that has just been loaded arrive a little later.
                if sleep.rounds == 4
                    && let Some((_, stack)) = observe(task, reader, space)
                {
                    sleep.sample.stack = stack;
                }
                self.sleeps.insert(task, sleep);
            } else if let Some((call, stack)) = observe(task, reader, space)
                && cpu_nanoseconds(task) == before
            {
                let sample = StackSample::new(start..time, task, ThreadState::Asleep(call), stack);
                self.sleeps.insert(task, Sleep { sample, cpu_nanoseconds: before, rounds: 1 });
            }
        }
        end(earlier, reader);
        let interval = (INTERVAL_PER_COST * begun.elapsed()).clamp(MIN_INTERVAL, MAX_INTERVAL);
        // Opening a file for the first time is slow, and must not delay the next round.
        let limit = Duration::from_secs_f64(1.5 * (time - start)).max(MIN_INTERVAL);
        self.next_round = Some(begun + interval.min(limit).mul_f64(0.5 + fastrand::f64()));
    }

    /// Ends the current sleeps, before a pause or at the end.
    pub fn flush(&mut self, reader: &mut StackReader) {
        end(std::mem::take(&mut self.sleeps), reader);
        (self.last_round, self.next_round) = (None, None);
    }
}

fn end(sleeps: HashMap<Task, Sleep>, reader: &mut StackReader) {
    for Sleep { sample: StackSample { span, task, state, stack, .. }, .. } in sleeps.into_values() {
        reader.samples.add(StackSample::new(span, task, state, stack));
    }
}

#[test]
fn the_kernels_three_forms_are_read() {
    let registers = Registers { pc: 0x20, stack: 0x10, ..Registers::default() };
    let texts = ["202 0x1 0x2 0x3 0x4 0x5 0x6 0x10 0x20\n", "-1 0x10 0x20\n", "running\n"];
    assert_eq!(texts.map(parse), [Some((Some(202), registers)), Some((None, registers)), None]);
}
