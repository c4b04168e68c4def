//! Turns a compiled x86-64 loop into a snippet, as a report gets one from a trace.

use std::collections::HashMap;

use eaves_machine::Operation as Listed;
use eaves_profile::snippets::{self, Execution, FIRST_VECTOR, Operation, Snippets, Step};
use eaves_result::Width;
use indexmap::IndexSet;

use super::compiled_loop::CompiledLoop;
use super::instruction::{Arithmetic, ControlFlow, FLAGS, Instruction};
use super::linear::LinearForm;
use super::registers::Registers;

/// The loop is repeated for at least this many instructions, and this many trips.
const MIN_STEPS: usize = 3000;
const MIN_TRIPS: usize = 12;
/// A load further behind a store than this finds its value in L1.
const MAX_STORE_DISTANCE: usize = 400;

fn is_slot(name: &str) -> bool {
    name.contains('(')
}

/// Gives each register a bit. Spill slots have none, as they are in memory.
#[derive(Default)]
struct Bits {
    general: IndexSet<String>,
    others: IndexSet<String>,
}

impl Bits {
    fn of<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) -> snippets::Registers {
        let bit = |name: &String| match name.starts_with(['v', 'k']) || name == FLAGS {
            true => FIRST_VECTOR + self.others.insert_full(name.clone()).0 as u32,
            false => self.general.insert_full(name.clone()).0 as u32,
        };
        let bits = names.into_iter().filter(|it| !is_slot(it)).map(bit);
        bits.fold(0, |all, bit| all | 1u64.checked_shl(bit).unwrap_or(0))
    }
}

fn arithmetic(Arithmetic { operation, precision, lanes }: Arithmetic) -> Option<Execution> {
    let operation = match operation {
        Listed::Fma => Operation::Fma,
        Listed::Mul => Operation::Multiply,
        Listed::Div => Operation::Divide,
        Listed::Sqrt => Operation::Root,
        _ => Operation::Add,
    };
    let width = Width::ALL.into_iter().find(|it| it.lanes(precision) == f64::from(lanes))?;
    Some(Execution::Arithmetic(operation, precision, width))
}

/// Returns `None` for a gather, a scatter or an x87 instruction.
fn describe(listed: &Instruction, bits: &mut Bits) -> Option<snippets::Instruction> {
    let mnemonic = listed.text.split_whitespace().next()?;
    let starts = |prefixes: &[&str]| prefixes.iter().any(|it| mnemonic.starts_with(it));
    (!starts(&["f"]) && !mnemonic.contains("gather") && !mnemonic.contains("scatter"))
        .then_some(())?;
    let (loads, stores) = (u8::from(listed.loaded_bytes > 0), u8::from(listed.stored_bytes > 0));
    let mut own = snippets::Instruction {
        reads: bits.of(&listed.reads),
        writes: bits.of(&listed.writes),
        address_registers: bits.of(listed.address.iter().flat_map(|it| it.factors.keys())),
        is_vector: listed.text.contains("mm") || listed.text.contains("%k"),
        slots: 1 + loads * stores,
        loads,
        stores,
        ..Default::default()
    };
    own.execution = match (listed.arithmetic, &listed.flow) {
        (Some(it), _) => arithmetic(it)?,
        (_, ControlFlow::Branch(_)) => Execution::Branch,
        (_, ControlFlow::Jump(_)) => Execution::Jump,
        _ if own.is_vector => own.vector_execution(mnemonic, loads + stores != 0),
        _ if listed.is_move || starts(&["mov"]) && loads + stores != 0 => Execution::None,
        _ if starts(&["nop", "prefetch"]) => Execution::None,
        _ if starts(&["imul", "mul"]) => Execution::IntegerMultiply,
        _ if starts(&["idiv", "div"]) => Execution::IntegerDivide,
        _ => Execution::Integer,
    };
    Some(own)
}

impl CompiledLoop {
    /// The loop's trips with all data in L1, and with only its last branch taken.
    pub fn snippet(&self) -> Option<Snippets> {
        let (mut bits, mut registers) = (Bits::default(), Registers::default());
        let mut instructions: Vec<_> =
            self.instructions.iter().map(|it| describe(it, &mut bits)).collect::<Option<_>>()?;
        for (at, pair) in self.instructions.windows(2).enumerate() {
            let fuses = ["cmp", "test", "add", "sub", "inc", "dec"]
                .iter()
                .any(|it| pair[0].text.starts_with(it));
            if fuses
                && matches!(pair[1].flow, ControlFlow::Branch(_))
                && !instructions[at].is_vector
            {
                instructions[at].slots -= 1;
            }
        }
        let addresses = Vec::from_iter(self.instructions.iter().map(|it| registers.run(it)));
        let (mut path, mut stored) = (Vec::new(), HashMap::new());
        for trip in 0..MIN_STEPS.div_ceil(instructions.len().max(1)).max(MIN_TRIPS) {
            for (index, (listed, address)) in self.instructions.iter().zip(&addresses).enumerate() {
                let advance = address.as_ref().and_then(|it| registers.advance(it));
                let slot = listed.reads.iter().chain(&listed.writes).find(|it| is_slot(it));
                let in_array = address
                    .clone()
                    .zip(advance)
                    .map(|(it, by)| it.plus(&LinearForm::constant(by), trip as i64));
                let place = in_array.or(slot.map(|it| LinearForm::register(it)));
                let store = place
                    .as_ref()
                    .filter(|_| listed.loaded_bytes > 0)
                    .and_then(|it| stored.get(it));
                let distance =
                    store.map(|it| path.len() - it).filter(|&it| it <= MAX_STORE_DISTANCE);
                stored.extend(place.filter(|_| listed.stored_bytes > 0).map(|it| (it, path.len())));
                path.push(Step {
                    instruction: index as u32,
                    store_distance: distance.unwrap_or(0) as u16,
                    moves: advance.is_some_and(|it| it != 0),
                    is_taken: index + 1 == instructions.len(),
                    ..Step::default()
                });
            }
        }
        Some(Snippets { instructions, paths: vec![path], ..Snippets::default() })
    }
}
