//! The chain of operations that each iteration hands to the next, as the source has it.

use std::collections::HashMap;

use eaves_source::{Assignment, Nest, Node, Operator, Scalar, Target, Term, Unary};

use crate::work::{fused_product, is_same_place};

/// A chain that skips more iterations than this leaves room for vectors.
const HORIZON: i64 = 12;

/// Machine files have no integer latencies. These cycles are usual on recent x86-64 cores.
const MULTIPLICATION: f64 = 3.0;
const DIVISION: f64 = 14.0;
const CONVERSION: f64 = 4.0;

/// The latency of `add`, `mul`, `fma`, `div` or `sqrt`. Without one for `fma`, nothing is fused.
pub type Latency<'a> = &'a dyn Fn(&str) -> Option<f64>;

/// When each value is ready, if every operation started as soon as its operands were.
struct Clock<'a> {
    nest: &'a Nest,
    latency: Latency<'a>,
    iteration: i64,
    /// Not for a sum, whose products a compiler computes ahead of it.
    fuses: bool,
    ready: HashMap<(Option<usize>, eaves_source::Affine), f64>,
}

/// Whether it only adds to a sum or the like, which may be split into independent parts.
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

/// In cycles per iteration. It is 0 if the iterations are independent. Reductions are left out, but
/// for floating-point ones if `sums_in_order`.
pub fn recurrence(nest: &Nest, latency: Latency, sums_in_order: bool) -> f64 {
    let mut clock = Clock { nest, latency, iteration: 0, fuses: true, ready: HashMap::new() };
    let is_chained = |it: &&Assignment| {
        !is_reduction(nest, it) || sums_in_order && it.value.scalar.is_floating()
    };
    let chained: Vec<_> = nest.inner().before.iter().filter(is_chained).collect();
    let [early, late] = [(); 2].map(|()| {
        for _ in 0..HORIZON {
            for assignment in &chained {
                clock.fuses = !is_reduction(nest, assignment);
                let ready = assignment
                    .guard
                    .iter()
                    .chain([&assignment.value])
                    .map(|term| clock.time(term))
                    .fold(0.0, f64::max);
                clock.ready.insert(clock.key(assignment.target), ready);
            }
            clock.iteration += 1;
        }
        clock.ready.values().copied().fold(0.0, f64::max)
    });
    (late - early) / HORIZON as f64
}

impl Clock<'_> {
    fn key(&self, target: Target) -> (Option<usize>, eaves_source::Affine) {
        match target {
            Target::Variable(index) => (None, eaves_source::Affine::constant(index as i64)),
            Target::Store(index) => {
                let (access, mut offset) =
                    (&self.nest.accesses[index], self.nest.accesses[index].offset);
                offset.constant = offset
                    .constant
                    .wrapping_add(self.iteration.wrapping_mul(self.nest.inner_stride(access)));
                (Some(access.array), offset)
            }
        }
    }

    fn latest(&self, terms: &[Term]) -> f64 {
        terms.iter().map(|term| self.time(term)).fold(0.0, f64::max)
    }

    fn time(&self, term: &Term) -> f64 {
        let held = |target| self.ready.get(&self.key(target)).copied().unwrap_or(0.0);
        if let Some((product, fused)) = fused_product(self.nest, self.nest.loops.len() - 1, term)
            .zip((self.latency)("fma"))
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
        let product_sum = || (self.latency)("fma").unwrap_or(of("add"));
        let own = match &term.node {
            &Node::Variable(index) => return held(Target::Variable(index)),
            &Node::Load(index) => return held(Target::Store(index)),
            Node::Real(_) | Node::Integer(_) => return 0.0,
            _ if !term.scalar.is_floating() => integer_latency(term),
            _ if is_complex_product(term) => of("mul") + product_sum(),
            Node::Binary(Operator::Divide, parts) if parts[1].scalar.is_complex() => {
                product_sum() + of("div")
            }
            Node::Binary(Operator::Pair, _) | Node::Unary(Unary::Imaginary, _) => 0.0,
            Node::Binary(Operator::Multiply, _) => of("mul"),
            Node::Binary(Operator::Divide, _) => of("div"),
            Node::Binary(..) => of("add"),
            Node::Unary(Unary::SquareRoot, _) => of("sqrt"),
            Node::Unary(Unary::Convert, from) if from.scalar.part() == term.scalar.part() => 0.0,
            Node::Unary(Unary::Convert, _) => CONVERSION,
            _ => 1.0,
        };
        self.latest(term.operands()) + own
    }
}

fn is_complex_product(term: &Term) -> bool {
    matches!(term.node, Node::Binary(Operator::Multiply, _))
        && term.operands().iter().all(|it| it.scalar.is_complex())
}

/// Of an operation that gives an integer, in the instructions that compilers choose for it.
fn integer_latency(term: &Term) -> f64 {
    let constant = |operand: &Term| match &operand.node {
        Node::Integer(affine) => affine.as_constant().map(i64::unsigned_abs),
        _ => None,
    };
    let by_constant = |factor: u64| match factor {
        // A shift, or one instruction that shifts and adds.
        _ if factor.is_power_of_two() || matches!(factor, 3 | 5 | 9) => 1.0,
        _ if [factor.wrapping_sub(1), factor + 1].iter().any(|it| it.is_power_of_two()) => 2.0,
        _ => MULTIPLICATION,
    };
    match &term.node {
        Node::Unary(Unary::Convert, _) => term.resized().map_or(CONVERSION, |_| 0.0),
        Node::Binary(Operator::Multiply, parts) => {
            parts.iter().find_map(constant).map_or(MULTIPLICATION, by_constant)
        }
        Node::Binary(operator @ (Operator::Divide | Operator::Remainder), parts) => {
            let Some(divisor) = constant(&parts[1]) else { return DIVISION };
            // Rounding a negative number towards zero takes two more steps.
            let rounding = if matches!(term.scalar, Scalar::Unsigned(_)) { 0.0 } else { 2.0 };
            // The high half of a product with the reciprocal, and a shift.
            let quotient = MULTIPLICATION + 2.0;
            rounding
                + match operator {
                    _ if divisor.is_power_of_two() => 1.0,
                    Operator::Divide => quotient,
                    _ => quotient + by_constant(divisor) + 1.0,
                }
        }
        // A comparison, and a conditional move.
        Node::Binary(Operator::Min | Operator::Max, _) | Node::Unary(Unary::Absolute, _) => 2.0,
        _ => 1.0,
    }
}
