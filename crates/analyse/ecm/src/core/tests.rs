//! Tests the model of the core on loops whose times follow from arithmetic.

use eaves_machine::MachineFile;
use eaves_profile::snippets::{Instruction, Operation};
use eaves_result::{Precision, Width};

use super::*;

const MACHINE: &str = "
name = 'round'
clock = '1 GHz'
topology = { sockets = 1, numa_nodes = 1, cores = 1, threads_per_core = 1 }
caches = [{ level = 1, size = '32 KiB', line = '64 B', cores = 1 }]
instructions = [
    { operation = 'add', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 2, latency = 3 },
    { operation = 'div', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 0.2, latency = 13 },
    { operation = 'load', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 2 },
    { operation = 'store', isa = 'scalar', precision = 'double', lanes = 1, per_cycle = 1 },
]
latencies = [{ level = 'L1', cores = 1, time = '4 ns' }, { level = 'MEM', cores = 1, time = '164 ns' }]
pipeline = { width = 4, misprediction = 15, forwarding = 8, failed_forwarding = 20, page_walk = 50, page_walks = 0.05 }
";
const TRIPS: usize = 5000;

fn instruction(execution: Execution, reads: u64, writes: u64) -> Instruction {
    let is_vector = matches!(execution, Execution::Arithmetic(..));
    Instruction { execution, slots: 1, reads, writes, is_vector, ..Instruction::default() }
}

fn arithmetic(operation: Operation, reads: u64, writes: u64) -> Instruction {
    instruction(Execution::Arithmetic(operation, Precision::Double, Width::Scalar), reads, writes)
}

fn load(address_registers: u64, writes: u64) -> Instruction {
    Instruction {
        loads: 1,
        address_registers,
        ..instruction(Execution::None, address_registers, writes)
    }
}

fn store(reads: u64) -> Instruction {
    Instruction { stores: 1, is_vector: true, ..instruction(Execution::None, reads, 0) }
}

/// Checks the cycles of one trip, as it is and without one stall.
#[track_caller]
fn check(body: &[(Instruction, Step)], stall: Stall, expected: [f64; 2]) {
    let steps = (0..).zip(body).map(|(instruction, (_, step))| Step { instruction, ..*step });
    let mut path = Vec::from_iter(steps).repeat(TRIPS);
    path[..body.len()].iter_mut().for_each(|step| step.store_distance = 0);
    let instructions = body.iter().map(|(it, _)| it.clone()).collect();
    let snippets = Snippets { instructions, paths: vec![path], ..Snippets::default() };
    let processor = Processor::new(MachineFile::parse("round", MACHINE).unwrap()).unwrap();
    let mut sum = Cycles::default();
    simulate(&snippets, &processor).unwrap().cycles.iter().for_each(|it| sum.add_scaled(it, 1.0));
    let found = [sum.all, sum.without[stall as usize]].map(|it| it / sum.steps * body.len() as f64);
    assert!(
        found.iter().zip(expected).all(|(found, it)| (found / it - 1.0).abs() < 0.01),
        "{found:?}"
    );
}

fn plain(instruction: Instruction) -> (Instruction, Step) {
    (instruction, Step::default())
}

#[test]
fn independent_instructions_take_their_busiest_port_or_the_width() {
    check(&[plain(arithmetic(Operation::Add, 1, 2))], Stall::Chain, [0.5; 2]);
    check(&[plain(arithmetic(Operation::Divide, 1, 2)), plain(load(4, 8))], Stall::Chain, [5.0; 2]);
    check(&vec![plain(instruction(Execution::None, 1, 2)); 6], Stall::Chain, [1.5; 2]);
}

#[test]
fn a_chain_takes_its_latencies_through_registers_and_through_memory() {
    check(&[plain(arithmetic(Operation::Add, 3, 1))], Stall::Chain, [3.0, 0.5]);
    let reload = (
        Instruction { is_vector: true, ..load(0, 1) },
        Step { store_distance: 1, ..Step::default() },
    );
    check(
        &[reload, plain(arithmetic(Operation::Add, 1, 1)), plain(store(1))],
        Stall::Chain,
        [11.0, 1.0],
    );
}

#[test]
fn a_mispredicted_branch_holds_dispatch_up() {
    let step = Step { is_taken: true, is_mispredicted: true, ..Step::default() };
    check(
        &[(instruction(Execution::Branch, 0, 0), step)],
        Stall::Misprediction,
        [0.25 + 1.0 + 15.0, 1.0],
    );
}

#[test]
fn a_blocked_load_waits_for_its_store_to_retire() {
    let step = Step { store_distance: 1, is_blocked: true, ..Step::default() };
    check(&[plain(store(2)), (load(0, 1), step)], Stall::FailedForwarding, [20.0 + 1.0 / 6.0, 1.0]);
}

#[test]
fn dependent_misses_add_up_and_independent_ones_overlap() {
    let miss = Step { missed_levels: 1, ..Step::default() };
    check(&[(load(1, 1), miss)], Stall::Latency, [164.0, 4.0]);
    check(&[(load(1, 2), miss)], Stall::Latency, [160.0 / 16.0, 0.5]);
    check(
        &[(load(1, 1), Step { misses_tlb: true, is_on_small_page: true, ..miss })],
        Stall::Tlb,
        [214.0, 164.0],
    );
    check(
        &[(
            load(1, 2),
            Step { is_scattered: true, misses_tlb: true, is_on_small_page: true, ..miss },
        )],
        Stall::Tlb,
        [20.0, 10.0],
    );
}
