//! The chain of operations that each iteration hands to the next, as the source has it.

use std::collections::HashMap;

use eaves_loops::{Assignment, Nest, Node, Operator, Target, Term, Unary};

use crate::work::{fused_product, is_same_place};

/// A chain that skips more iterations than this leaves room for vectors.
const HORIZON: i64 = 12;

/// The latency of `add`, `mul`, `fma`, `div` or `sqrt`. Without one for `fma`, nothing is fused.
pub type Latency<'a> = &'a dyn Fn(&str) -> Option<f64>;

/// When each value is ready, if every operation started as soon as its operands were.
struct Clock<'a> {
    nest: &'a Nest,
    latency: Latency<'a>,
    iteration: i64,
    ready: HashMap<(Option<usize>, eaves_loops::Affine), f64>,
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

/// In cycles per iteration, with reductions left out. It is 0 if the iterations are independent.
pub fn recurrence(nest: &Nest, latency: Latency) -> f64 {
    let mut clock = Clock { nest, latency, iteration: 0, ready: HashMap::new() };
    let chained: Vec<_> = nest.inner().before.iter().filter(|it| !is_reduction(nest, it)).collect();
    let [early, late] = [(); 2].map(|()| {
        for _ in 0..HORIZON {
            for assignment in &chained {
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
    fn key(&self, target: Target) -> (Option<usize>, eaves_loops::Affine) {
        match target {
            Target::Variable(index) => (None, eaves_loops::Affine::constant(index as i64)),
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
            .filter(|_| term.scalar.is_real())
        {
            let addend = term
                .operands()
                .iter()
                .filter(|it| !std::ptr::eq(*it, product))
                .map(|it| self.time(it));
            return addend.fold(self.latest(product.operands()), f64::max) + fused;
        }
        let operation = match &term.node {
            &Node::Variable(index) => return held(Target::Variable(index)),
            &Node::Load(index) => return held(Target::Store(index)),
            Node::Real(_) | Node::Integer(_) => return 0.0,
            _ if !term.scalar.is_real() => "",
            Node::Binary(Operator::Multiply, _) => "mul",
            Node::Binary(Operator::Divide, _) => "div",
            Node::Binary(..) => "add",
            Node::Unary(Unary::SquareRoot, _) => "sqrt",
            _ => "",
        };
        self.latest(term.operands()) + (self.latency)(operation).unwrap_or(1.0)
    }
}
