//! Finds a nest's main loop in a compiler's listing, and how many iterations one trip does.

mod arm;
mod linear;
mod x86;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use eaves_loops::Nest;
use eaves_machine::Architecture;

use self::linear::{Linear, Registers};
use crate::work::moving_accesses;

/// No compiler unrolls further. More would mean that an outer loop was mistaken for the inner one.
const MAX_ITERATIONS: i64 = 1024;

#[derive(Debug, Clone, Default)]
pub struct Instruction {
    pub text: String,
    /// The same arithmetic, with a register in place of its operand in memory.
    pub unloaded: Option<String>,
    /// Registers, under one name for all their widths, and slots on the stack.
    reads: Vec<String>,
    writes: Vec<String>,
    /// The new values of those that it sets to a linear form of the old ones.
    sets: Vec<(String, Linear)>,
    /// Outside the stack.
    address: Option<Linear>,
    loaded_bytes: i64,
    stored_bytes: i64,
    flow: Flow,
    is_own_line: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Flow {
    #[default]
    Next,
    Branch(String),
    Jump(String),
    Call,
    Return,
}

pub struct Loop {
    pub instructions: Vec<Instruction>,
    pub iterations: u32,
}

/// Split at the commas that stand outside all brackets.
fn operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|letter| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        letter == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// The instructions, and the position of each label among them.
fn read(
    listing: &str,
    architecture: Architecture,
    file: &str,
    lines: &RangeInclusive<u32>,
) -> (Vec<Instruction>, HashMap<String, usize>) {
    let (mut instructions, mut labels, mut own_files, mut is_own_line) =
        (Vec::new(), HashMap::new(), Vec::new(), false);
    for line in listing.lines() {
        let comment = if architecture == Architecture::X86_64 { "#" } else { "//" };
        let code = line.split(comment).next().unwrap_or_default().trim();
        let (first, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let mut numbers = rest.split_whitespace().map(|word| word.parse::<u32>().ok());
        match first {
            ".file"
                if line.contains(&format!("\"{file}\""))
                    || line.contains(&format!("/{file}\"")) =>
            {
                own_files.extend(numbers.next().flatten())
            }
            ".loc" => match (numbers.next().flatten(), numbers.next().flatten()) {
                // Line 0 is code that the compiler made up.
                (_, Some(0)) => {}
                (file, line) => {
                    is_own_line = file.is_some_and(|it| own_files.contains(&it))
                        && line.is_some_and(|it| lines.contains(&it))
                }
            },
            _ if first.ends_with(':') => {
                _ = labels.insert(first.trim_end_matches(':').to_owned(), instructions.len())
            }
            _ if first.is_empty() || first.starts_with('.') => {}
            _ => {
                let decode =
                    if architecture == Architecture::X86_64 { x86::decode } else { arm::decode };
                instructions.push(Instruction {
                    text: format!("{first} {}", rest.trim()),
                    is_own_line,
                    ..decode(first, &operands(rest))
                });
            }
        }
    }
    (instructions, labels)
}

/// Of the innermost loops that come from these lines, the one that does the most iterations in a
/// trip. The others are its remainders, and versions for arrays that overlap.
pub fn main_loop(
    listing: &str,
    architecture: Architecture,
    file: &str,
    lines: &RangeInclusive<u32>,
    nest: &Nest,
) -> Result<Loop, String> {
    let (instructions, labels) = read(listing, architecture, file, lines);
    let target = |instruction: &Instruction| match &instruction.flow {
        Flow::Branch(label) | Flow::Jump(label) => labels.get(label).copied(),
        _ => None,
    };
    let bodies = instructions.iter().enumerate().filter_map(|(end, last)| {
        let start =
            target(last).filter(|&start| start <= end && matches!(last.flow, Flow::Branch(_)))?;
        let is_plain =
            (start..end).all(|at| match (&instructions[at].flow, target(&instructions[at])) {
                (Flow::Return, _) => false,
                (Flow::Jump(_), to) => to.is_some_and(|to| (at + 1..=end).contains(&to)),
                (_, to) => to.is_none_or(|to| to > at || to <= start),
            });
        is_plain.then(|| &instructions[start..=end])
    });
    let own: Vec<_> = bodies
        .filter(|body| 4 * body.iter().filter(|it| it.is_own_line).count() >= body.len())
        .collect();
    let counted = own.iter().filter_map(|&body| Some((iterations(body, nest)?, body)));
    match counted.max_by_key(|&(iterations, body)| (iterations, std::cmp::Reverse(body.len()))) {
        Some((iterations, body)) => Ok(Loop { instructions: body.iter().filter(|it| it.flow != Flow::Call).cloned().collect(), iterations }),
        None if own.is_empty() => Err("the compiled code has no loop for these lines: it was removed, written out, or made a call".into()),
        None => Err("the iterations in one trip of the compiled loop could not be found".into()),
    }
}

/// From how far the addresses move, checked against the bytes that are loaded and stored.
fn iterations(body: &[Instruction], nest: &Nest) -> Option<u32> {
    let mut registers = Registers::default();
    let addresses: Vec<_> = body.iter().map(|it| registers.run(it)).collect();
    let advances = addresses
        .iter()
        .map(|address| address.as_ref().map(|it| it.as_ref().and_then(|it| registers.advance(it))));
    // One that moves by an amount that only the running program knows still moves.
    let moving: Vec<(&Instruction, Option<i64>)> = body
        .iter()
        .zip(advances)
        .filter_map(|(it, by)| Some((it, by.filter(|by| *by != Some(0))?)))
        .collect();
    let accesses = moving_accesses(nest);
    let strides: Vec<i64> = accesses.clone().map(|it| nest.inner_stride(it).abs()).collect();
    let known: Vec<i64> = moving.iter().filter_map(|(_, by)| by.map(i64::abs)).collect();
    let (finest, least) = (*strides.iter().min()?, *known.iter().min()?);
    let along = least / finest;
    // Otherwise the compiler has exchanged the loops, or this is not the innermost.
    if least % finest != 0
        || along > MAX_ITERATIONS
        || known.iter().any(|by| by % along != 0 || !strides.contains(&(by / along)))
    {
        return None;
    }
    let bytes = |writes: bool| {
        accesses
            .clone()
            .filter(move |it| it.writes == writes)
            .map(|it| i64::from(it.scalar.bytes()))
    };
    let (to_store, stored) = (
        bytes(true).sum::<i64>() * along,
        moving.iter().map(|(it, _)| it.stored_bytes).sum::<i64>(),
    );
    let loaded: i64 = moving.iter().map(|(it, _)| it.loaded_bytes).sum();
    let is_guarded = nest.inner().before.iter().any(|it| it.guard.is_some());
    // A compiler may jam several trips of the loop around into one.
    let rows = match to_store {
        _ if loaded < bytes(false).min().unwrap_or(0) * along => return None,
        _ if to_store == 0 || is_guarded => 1,
        _ if stored % to_store != 0 || stored == 0 => return None,
        _ => stored / to_store,
    };
    u32::try_from(along * rows).ok()
}

impl Loop {
    /// The cycles by which each trip must follow the last, if there were no limit but latency.
    /// `latencies` are of the unloaded forms, where there are such.
    pub fn dependency(&self, latencies: &[f64], load_latency: f64) -> f64 {
        const TRIPS: u32 = 12;
        let mut ready: HashMap<&str, f64> = HashMap::new();
        let [early, late] = [(); 2].map(|()| {
            for (instruction, &latency) in
                (0..TRIPS).flat_map(|_| self.instructions.iter().zip(latencies))
            {
                let start = instruction
                    .reads
                    .iter()
                    .filter_map(|it| ready.get(it.as_str()))
                    .copied()
                    .fold(0.0, f64::max);
                // Its load does not wait for its other operands. Counters and addresses run ahead.
                let has_load = instruction.loaded_bytes > 0 && instruction.unloaded.is_none();
                let own = if has_load && latency > load_latency {
                    latency - load_latency
                } else {
                    latency
                };
                let is_step =
                    |register: &String| instruction.sets.iter().any(|(set, _)| set == register);
                ready.extend(
                    instruction
                        .writes
                        .iter()
                        .map(|it| (it.as_str(), if is_step(it) { 0.0 } else { start + own })),
                );
            }
            ready.values().copied().fold(0.0, f64::max)
        });
        (late - early) / f64::from(TRIPS)
    }

    /// The elements in its widest access.
    pub fn lanes(&self, element_bytes: u32) -> u32 {
        let widest = self
            .instructions
            .iter()
            .filter(|it| it.address.is_some())
            .map(|it| it.loaded_bytes.max(it.stored_bytes))
            .max();
        (widest.unwrap_or(0) as u32 / element_bytes).clamp(1, self.iterations)
    }
}
