//! Finds the latency of the loop-carried dependency in a nest's source code.

use std::collections::HashMap;

use eaves_machine::Operation;
use eaves_source::{Affine, Assignment, Nest, Node, Operator, Scalar, Target, Term, Unary};

use crate::work::{fused_product, is_same_place};

/// A dependency over a longer distance than this many iterations still allows vectorisation.
const MAX_DISTANCE: i64 = 12;

/// Machine files have no integer latencies. These are typical of recent x86-64 cores.
const MULTIPLICATION_CYCLES: f64 = 3.0;
const DIVISION_CYCLES: f64 = 14.0;
const CONVERSION_CYCLES: f64 = 4.0;

/// Looks up the latency of an operation. If it has none for FMA, no operations are fused.
pub type Latency<'a> = &'a dyn Fn(Operation) -> Option<f64>;

/// A place that holds a value.
#[derive(PartialEq, Eq, Hash)]
enum Location {
    Variable(usize),
    Element { array: usize, offset: Affine },
}

/// The time at which each value is ready, if every operation starts as soon as its operands are.
struct ReadyTimes<'a> {
    nest: &'a Nest,
    latency: Latency<'a>,
    iteration: i64,
    /// Whether FMAs are formed. A reduction has none, because its products are computed ahead of it.
    fuses: bool,
    ready: HashMap<Location, f64>,
}

/// Whether an assignment only accumulates into a value, and so may be split into partial results.
pub fn is_reduction(nest: &Nest, assignment: &Assignment) -> bool {
    match assignment.target {
        Target::Variable(index) => nest.reduction_of(index).is_some(),
        Target::Store(index) => {
            let store = &nest.accesses[index];
            let mut loads = nest
                .accesses
                .iter()
                .enumerate()
                .filter(|(_, it)| !it.writes && is_same_place(it, store));
            nest.inner_stride(store) == 0
                && loads.any(|(load, _)| assignment.value.accumulates(&Node::Load(load)).is_some())
        }
    }
}

/// The latency of the loop-carried dependency in cycles per iteration, or 0 if there is none.
/// Reductions are left out, except for floating-point ones if `sums_in_order` is set.
pub fn recurrence(nest: &Nest, latency: Latency, sums_in_order: bool) -> f64 {
    let mut times = ReadyTimes { nest, latency, iteration: 0, fuses: true, ready: HashMap::new() };
    let is_chained = |it: &&Assignment| {
        !is_reduction(nest, it) || sums_in_order && it.value.scalar.is_floating()
    };
    let chained: Vec<_> = nest.inner().before.iter().filter(is_chained).collect();
    let [early, late] = [(); 2].map(|()| {
        for _ in 0..MAX_DISTANCE {
            for assignment in &chained {
                times.fuses = !is_reduction(nest, assignment);
                let ready = assignment
                    .guard
                    .iter()
                    .chain([&assignment.value])
                    .map(|term| times.time(term))
                    .fold(0.0, f64::max);
                times.ready.insert(times.key(assignment.target), ready);
            }
            times.iteration += 1;
        }
        times.ready.values().copied().fold(0.0, f64::max)
    });
    (late - early) / MAX_DISTANCE as f64
}

impl ReadyTimes<'_> {
    fn key(&self, target: Target) -> Location {
        match target {
            Target::Variable(index) => Location::Variable(index),
            Target::Store(index) => {
                let (access, mut offset) =
                    (&self.nest.accesses[index], self.nest.accesses[index].offset);
                offset.constant = offset
                    .constant
                    .wrapping_add(self.iteration.wrapping_mul(self.nest.inner_stride(access)));
                Location::Element { array: access.array, offset }
            }
        }
    }

    fn latest(&self, terms: &[Term]) -> f64 {
        terms.iter().map(|term| self.time(term)).fold(0.0, f64::max)
    }

    fn time(&self, term: &Term) -> f64 {
        let held = |target| self.ready.get(&self.key(target)).copied().unwrap_or(0.0);
        if let Some((product, fused)) = fused_product(self.nest, self.nest.loops.len() - 1, term)
            .zip((self.latency)(Operation::Fma))
            .filter(|(product, _)| {
                self.fuses && term.scalar.is_floating() && !is_complex_product(product)
            })
        {
            let addend = term
                .operands()
                .iter()
                .filter(|it| !std::ptr::eq(*it, product))
                .map(|it| self.time(it));
            return addend.fold(self.latest(product.operands()), f64::max) + fused;
        }
        let of = |operation| (self.latency)(operation).unwrap_or(1.0);
        let product_sum = || (self.latency)(Operation::Fma).unwrap_or(of(Operation::Add));
        let own = match &term.node {
            &Node::Variable(index) => return held(Target::Variable(index)),
            &Node::Load(index) => return held(Target::Store(index)),
            Node::Real(_) | Node::Integer(_) => return 0.0,
            _ if !term.scalar.is_floating() => integer_latency(term),
            _ if is_complex_product(term) => of(Operation::Mul) + product_sum(),
            Node::Binary(Operator::Divide, parts) if parts[1].scalar.is_complex() => {
                product_sum() + of(Operation::Div)
            }
            Node::Binary(Operator::Pair, _) | Node::Unary(Unary::Imaginary, _) => 0.0,
            Node::Binary(Operator::Multiply, _) => of(Operation::Mul),
            Node::Binary(Operator::Divide, _) => of(Operation::Div),
            Node::Binary(..) => of(Operation::Add),
            Node::Unary(Unary::SquareRoot, _) => of(Operation::Sqrt),
            Node::Unary(Unary::Convert, from) if from.scalar.part() == term.scalar.part() => 0.0,
            Node::Unary(Unary::Convert, _) => CONVERSION_CYCLES,
            _ => 1.0,
        };
        self.latest(term.operands()) + own
    }
}

fn is_complex_product(term: &Term) -> bool {
    matches!(term.node, Node::Binary(Operator::Multiply, _))
        && term.operands().iter().all(|it| it.scalar.is_complex())
}

/// The latency of an integer operation, for the instructions that compilers choose for it.
fn integer_latency(term: &Term) -> f64 {
    let constant = |operand: &Term| match &operand.node {
        Node::Integer(affine) => affine.as_constant().map(i64::unsigned_abs),
        _ => None,
    };
    let by_constant = |factor: u64| match factor {
        // This takes a shift, or one instruction that shifts and adds.
        _ if factor.is_power_of_two() || matches!(factor, 3 | 5 | 9) => 1.0,
        _ if [factor.wrapping_sub(1), factor + 1].iter().any(|it| it.is_power_of_two()) => 2.0,
        _ => MULTIPLICATION_CYCLES,
    };
    match &term.node {
        Node::Unary(Unary::Convert, _) => {
            term.integer_cast_operand().map_or(CONVERSION_CYCLES, |_| 0.0)
        }
        Node::Binary(Operator::Multiply, parts) => {
            parts.iter().find_map(constant).map_or(MULTIPLICATION_CYCLES, by_constant)
        }
        Node::Binary(operator @ (Operator::Divide | Operator::Remainder), parts) => {
            let Some(divisor) = constant(&parts[1]) else { return DIVISION_CYCLES };
            // Rounding a negative number towards zero takes two more steps.
            let rounding = if matches!(term.scalar, Scalar::Unsigned(_)) { 0.0 } else { 2.0 };
            // The quotient is the high half of a product with the reciprocal, followed by a shift.
            let quotient = MULTIPLICATION_CYCLES + 2.0;
            rounding
                + match operator {
                    _ if divisor.is_power_of_two() => 1.0,
                    Operator::Divide => quotient,
                    _ => quotient + by_constant(divisor) + 1.0,
                }
        }
        // These take a comparison and a conditional move.
        Node::Binary(Operator::Min | Operator::Max, _) | Node::Unary(Unary::Absolute, _) => 2.0,
        _ => 1.0,
    }
}
