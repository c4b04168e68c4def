//! Finds a nest's main loop in a compiler's listing, and how many iterations one trip does.

mod arm;
mod linear;
mod trips;
mod x86;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use eaves_loops::{Access, Nest};
use eaves_machine::Architecture;

use self::linear::{Linear, Registers};
use self::trips::Trip;
use crate::Work;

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
    flops: i64,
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
    /// The loop of the nest that it is. Those within that one were written out.
    pub depth: usize,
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
    work: &Work,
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
    let counted = own.iter().filter_map(|&body| Some((trips::trip(body, nest, work)?, body)));
    // A version for more iterations than the loop has never runs.
    let runs = |trip: &Trip| {
        let around = trip.depth.checked_sub(1).map_or(1.0, |outer| nest.runs_of(outer));
        f64::from(trip.iterations) <= nest.iterations() / around
    };
    let overlaps = overwrites_its_constant(nest);
    let rank = |(trip, body): &(Trip, &[Instruction])| {
        let most = i64::from(trip.iterations);
        (
            runs(trip),
            if runs(trip) && !overlaps { most } else { -most },
            std::cmp::Reverse(body.len()),
        )
    };
    match counted.max_by_key(rank) {
        Some((Trip { iterations, depth }, body)) => {
            let (calls, rest): (Vec<_>, _) = body.iter().cloned().partition(|it| it.flow == Flow::Call);
            // A root is an instruction. Its call only reports a negative operand.
            match calls.iter().find(|it| !it.text.contains("sqrt")) {
                Some(call) => Err(format!("the compiled loop has a `{}`, whose time is not known", call.text)),
                None => Ok(Loop { instructions: rest, iterations, depth }),
            }
        }
        None if own.is_empty() => Err("the compiled code has no loop for these lines: it was removed, written out, or made a call".into()),
        None => Err("the iterations in one trip of the compiled loop could not be found".into()),
    }
}

/// Whether the innermost loop stores to an element that all its iterations load. A compiler checks
/// for that as the program runs, and then takes its scalar version.
fn overwrites_its_constant(nest: &Nest) -> bool {
    let is_overwritten = |load: &Access| {
        nest.inner_accesses()
            .any(|it| it.writes && it.array == load.array && nest.inner_stride(it) != 0)
    };
    nest.inner_accesses().any(|it| !it.writes && nest.inner_stride(it) == 0 && is_overwritten(it))
        && nest.dependence(nest.loops.len() - 1).is_some()
}

impl Loop {
    /// The cycles by which each trip must follow the last, if there were no limit but latency.
    /// `latencies` are of the unloaded forms, where there are such.
    pub fn dependency(&self, latencies: &[f64], load_latency: f64) -> f64 {
        const TRIPS: u32 = 12;
        let mut ready: HashMap<&str, f64> = HashMap::new();
        let mut registers = Registers::default();
        let addresses: Vec<_> =
            self.instructions.iter().map(|it| registers.run(it).flatten()).collect();
        // When each value that was stored can be loaded again.
        let mut stored: HashMap<Linear, f64> = HashMap::new();
        let [early, late] = [0, TRIPS].map(|first| {
            let all = self.instructions.iter().zip(latencies).zip(&addresses);
            for (trip, ((instruction, &latency), address)) in
                (first..first + TRIPS).flat_map(|trip| all.clone().map(move |it| (trip, it)))
            {
                let place = address.clone().and_then(|it| {
                    let by = Linear::constant(registers.advance(&it)?);
                    Some(it.plus(&by, trip.into()))
                });
                let forwarded = place
                    .as_ref()
                    .filter(|_| instruction.loaded_bytes > 0)
                    .and_then(|it| stored.get(it));
                let start = instruction
                    .reads
                    .iter()
                    .filter_map(|it| ready.get(it.as_str()))
                    .chain(forwarded)
                    .copied()
                    .fold(0.0, f64::max);
                // Its load does not wait for its other operands. Counters and addresses run ahead.
                let has_load = instruction.loaded_bytes > 0 && instruction.unloaded.is_none();
                let own = if has_load && latency >= load_latency {
                    latency - load_latency
                } else {
                    latency
                };
                let place = place.filter(|_| instruction.stored_bytes > 0);
                stored.extend(place.map(|it| (it, start + own + load_latency)));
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

    /// Its loads, or its stores, outside the stack. One that is wider than a vector counts as several.
    pub fn accesses(&self, writes: bool, vector_bytes: u64) -> f64 {
        let own = self.instructions.iter().filter(|it| it.address.is_some());
        let bytes = own.map(|it| if writes { it.stored_bytes } else { it.loaded_bytes });
        bytes.map(|bytes| (bytes as u64).div_ceil(vector_bytes) as f64).sum()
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
