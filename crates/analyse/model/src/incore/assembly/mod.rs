//! Finds a nest's main loop in a compiler's listing, and how many iterations one trip does.

mod arm;
mod chain;
mod linear;
mod trips;
mod x86;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use eaves_result::{Architecture, Precision};
use eaves_source::{Access, Nest};

pub use self::chain::Latencies;
use self::linear::Linear;
use self::trips::Trip;
use crate::Work;

/// The condition flags, which count as a register.
const FLAGS: &str = "flags";

/// Calls that only handle a negative operand of a root, or a complex product that came out as NaN.
const RARE_CALLS: [&str; 3] = ["sqrt", "__muldc3", "__mulsc3"];

#[derive(Debug, Clone, Default)]
pub struct Instruction {
    pub text: String,
    /// The same arithmetic, with a register in place of its operand in memory.
    pub unloaded: Option<String>,
    /// Only x86-64's are classified.
    pub arithmetic: Option<Arithmetic>,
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
    /// Whether it only copies one register to another.
    is_move: bool,
    flow: Flow,
    is_own_line: bool,
}

/// A floating-point instruction, as a machine file names it.
#[derive(Debug, Clone, Copy)]
pub struct Arithmetic {
    pub operation: &'static str,
    pub precision: Precision,
    pub lanes: u32,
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
    /// A function that each trip calls.
    pub callee: Option<String>,
    /// Whether its lines have no other loop, and no call such as `memcpy` in place of one.
    pub is_alone: bool,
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
        is_plain
            .then(|| usual_path(&instructions[start..=end], |it| target(it)?.checked_sub(start)))
    });
    let own: Vec<_> = bodies
        .filter(|body| 4 * body.iter().filter(|it| it.is_own_line).count() >= body.len())
        .collect();
    let replaces_loop = |it: &Instruction| match &it.flow {
        Flow::Jump(name) => name.starts_with("mem"),
        _ => it.callee().is_some_and(|name| name.starts_with("mem")),
    };
    let is_alone =
        own.len() == 1 && !instructions.iter().any(|it| it.is_own_line && replaces_loop(it));
    let counted = own.iter().filter_map(|body| Some((trips::trip(body, nest, work)?, &body[..])));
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
    let callee = |body: &[Instruction]| body.iter().find_map(Instruction::callee).map(String::from);
    let Some((Trip { iterations, depth }, body)) = counted.max_by_key(rank) else {
        return match own.iter().find_map(|body| Some((callee(body)?, body))) {
            Some((name, _)) if name.starts_with("mem") => {
                Err(format!("the compiler made the loop a call to {name}"))
            }
            // The work of a call is not seen, so such a loop may fit no count of iterations.
            Some((name, body)) => Ok(Loop {
                instructions: body.clone(),
                iterations: 1,
                depth: nest.loops.len() - 1,
                callee: Some(name),
                is_alone,
            }),
            None if own.is_empty() => Err("the compiled code has no loop for these lines: it was removed, fully unrolled, or made a call".into()),
            None => Err("the iterations in one trip of the compiled loop could not be found".into()),
        };
    };
    if is_only_a_remainder(&instructions, &own, work) {
        return Err("the compiler fully unrolled the vectorised loop".into());
    }
    Ok(Loop { instructions: body.to_vec(), iterations, depth, callee: callee(body), is_alone })
}

/// Whether the source's lines have whole iterations in wider vectors than any of their loops has.
fn is_only_a_remainder(all: &[Instruction], loops: &[Vec<Instruction>], work: &Work) -> bool {
    let lanes = |it: &Instruction| it.arithmetic.map_or(0, |it| it.lanes);
    let in_loops = loops.iter().flatten().map(lanes).max().unwrap_or(0);
    let wider = all.iter().filter(|it| it.is_own_line && lanes(it) > in_loops);
    let widest = wider.clone().map(lanes).max().unwrap_or(0);
    widest * work.flops() > 0
        && wider.map(|it| it.flops).sum::<i64>() >= 2 * i64::from(widest * work.flops())
}

/// A loop's body without the parts that it jumps over unless a rare call is needed.
fn usual_path(
    body: &[Instruction],
    target: impl Fn(&Instruction) -> Option<usize>,
) -> Vec<Instruction> {
    let is_rare = |it: &Instruction| {
        it.callee()
            .is_some_and(|name| RARE_CALLS.iter().any(|rare| name.trim_end_matches('f') == *rare))
    };
    let (mut path, mut at) = (Vec::new(), 0);
    while let Some(instruction) = body.get(at) {
        let skipped = target(instruction).and_then(|to| body.get(at + 1..to)).unwrap_or_default();
        let is_short = skipped.iter().filter(|it| it.flow == Flow::Call).count() == 1;
        at += 1 + if is_short && skipped.iter().any(is_rare) { skipped.len() } else { 0 };
        path.extend((!is_rare(instruction)).then(|| instruction.clone()));
    }
    path
}

impl Instruction {
    fn callee(&self) -> Option<&str> {
        let operand = self.text.split_whitespace().nth(1).filter(|_| self.flow == Flow::Call)?;
        operand.trim_start_matches('*').split('@').next()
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
    /// Its loads, or its stores, outside the stack. One that is wider than a vector counts as several.
    pub fn accesses(&self, writes: bool, vector_bytes: u64) -> f64 {
        let own = self.instructions.iter().filter(|it| it.address.is_some());
        let bytes = own.map(|it| if writes { it.stored_bytes } else { it.loaded_bytes });
        bytes.map(|bytes| (bytes as u64).div_ceil(vector_bytes) as f64).sum()
    }

    /// The iterations that its widest access serves.
    pub fn lanes(&self, element_bytes: u32) -> u32 {
        (self.widest_access() / element_bytes).clamp(1, self.iterations)
    }

    /// In bytes.
    pub fn widest_access(&self) -> u32 {
        let widest = self
            .instructions
            .iter()
            .filter(|it| it.address.is_some())
            .map(|it| it.loaded_bytes.max(it.stored_bytes))
            .max();
        widest.unwrap_or(0) as u32
    }
}
