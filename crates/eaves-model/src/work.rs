//! What one iteration computes, loads and stores.

use eaves_loops::{Access, Nest, Node, Operator, Target, Term, Unary};
use eaves_machine::Precision;
use serde::Serialize;

/// Of one iteration. What does not change in the innermost loop is left out, as compilers hoist it.
#[derive(Debug, Clone, Serialize)]
pub struct Work {
    /// The iterations that fill one cache line.
    #[serde(skip)]
    pub unit: u32,
    pub precision: Precision,
    /// With subtractions, minima and maxima.
    pub adds: u32,
    pub multiplies: u32,
    /// The adds that take a product, and so could be one instruction with it.
    pub fusable: u32,
    pub divides: u32,
    pub roots: u32,
    pub loads: u32,
    pub stores: u32,
    /// Loaded and stored.
    pub bytes: u32,
}

/// Whether a term changes from one iteration of the innermost loop to the next.
pub(crate) fn varies(nest: &Nest, term: &Term) -> bool {
    let is_set =
        |is_it: &dyn Fn(Target) -> bool| nest.inner().before.iter().any(|it| is_it(it.target));
    match &term.node {
        Node::Integer(affine) => affine.factors[nest.loops.len() - 1] != 0,
        &Node::Variable(index) => is_set(&|target| target == Target::Variable(index)),
        &Node::Load(index) => {
            let load = &nest.accesses[index];
            nest.inner_stride(load) != 0
                || is_set(
                    &|target| matches!(target, Target::Store(store) if is_same_place(&nest.accesses[store], load)),
                )
        }
        _ => term.operands().iter().any(|operand| varies(nest, operand)),
    }
}

pub(crate) fn is_same_place(a: &Access, b: &Access) -> bool {
    (a.array, a.offset) == (b.array, b.offset)
}

/// The loads and stores that need an instruction in every iteration.
pub(crate) fn moving_accesses(nest: &Nest) -> impl Iterator<Item = &Access> + Clone {
    let all = nest.inner_accesses();
    let is_forwarded = move |position: usize, load: &Access| {
        !load.writes
            && nest.inner_accesses().take(position).any(|earlier| is_same_place(earlier, load))
    };
    all.enumerate()
        .filter(move |&(position, it)| nest.inner_stride(it) != 0 && !is_forwarded(position, it))
        .map(|(_, it)| it)
}

/// The product that an addition could be fused with.
pub(crate) fn fused_product<'a>(nest: &Nest, term: &'a Term) -> Option<&'a Term> {
    let Node::Binary(Operator::Add | Operator::Subtract, parts) = &term.node else { return None };
    parts
        .iter()
        .find(|part| matches!(part.node, Node::Binary(Operator::Multiply, _)) && varies(nest, part))
}

impl Work {
    pub fn of(nest: &Nest, line_bytes: u64) -> Self {
        // The usual type among the accesses, and of two the wider.
        let count = |access: &&Access| {
            (
                nest.inner_accesses().filter(|it| it.scalar == access.scalar).count(),
                access.scalar.bytes(),
            )
        };
        let element =
            nest.inner_accesses().max_by_key(count).map_or(8, |access| access.scalar.bytes());
        let moving = moving_accesses(nest);
        let mut work = Self {
            unit: (line_bytes / u64::from(element) / nest.inner().step.unsigned_abs()).max(1)
                as u32,
            precision: Precision::Single,
            adds: 0,
            multiplies: 0,
            fusable: 0,
            divides: 0,
            roots: 0,
            loads: moving.clone().filter(|it| !it.writes).count() as u32,
            stores: moving.clone().filter(|it| it.writes).count() as u32,
            bytes: moving.map(|it| u32::from(it.scalar.bytes())).sum(),
        };
        for assignment in &nest.inner().before {
            assignment
                .guard
                .iter()
                .chain([&assignment.value])
                .for_each(|term| work.count(nest, term));
        }
        if work.flops() == 0 && element == 8 {
            work.precision = Precision::Double;
        }
        work
    }

    fn count(&mut self, nest: &Nest, term: &Term) {
        let counter = match &term.node {
            _ if !varies(nest, term) => return,
            _ if !term.scalar.is_real() => None,
            Node::Binary(Operator::Add | Operator::Subtract | Operator::Min | Operator::Max, _) => {
                Some(&mut self.adds)
            }
            Node::Binary(Operator::Multiply, _) => Some(&mut self.multiplies),
            Node::Binary(Operator::Divide, _) => Some(&mut self.divides),
            Node::Unary(Unary::SquareRoot, _) => Some(&mut self.roots),
            _ => None,
        };
        if let Some(counter) = counter {
            *counter += 1;
            self.fusable += u32::from(fused_product(nest, term).is_some());
            if term.scalar.bytes() == 8 {
                self.precision = Precision::Double;
            }
        }
        term.operands().iter().for_each(|operand| self.count(nest, operand));
    }

    pub fn flops(&self) -> u32 {
        self.adds + self.multiplies + self.divides + self.roots
    }
}
