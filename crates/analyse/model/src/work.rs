//! Counts the operations, loads and stores of one iteration.

use eaves_result::Precision;
use eaves_source::{Access, Nest, Node, Operator, Scalar, Target, Term, Unary};
use schemars::JsonSchema;
use serde::Serialize;

/// The operations of one iteration. Those that are invariant in the innermost loop are left out,
/// because compilers hoist them.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Work {
    /// The unit of work: the number of iterations that fill one cache line.
    #[serde(skip)]
    pub unit: u32,
    /// The size of the most common type among the accesses.
    #[serde(skip)]
    pub element_bytes: u32,
    pub precision: Precision,
    /// Additions, subtractions, minima and maxima. A complex operation counts as its real operations.
    pub adds: u32,
    pub multiplies: u32,
    /// The additions that have a product as an operand, and so could become an FMA.
    pub fusable: u32,
    pub divides: u32,
    /// Square roots.
    pub roots: u32,
    pub loads: u32,
    pub stores: u32,
    /// The bytes that are loaded and stored.
    pub bytes: u32,
    /// The FLOPs of the outer loops, divided by the number of innermost iterations.
    pub outer_flops: f64,
}

/// Whether a term changes from one iteration of the loop at `depth` to the next.
fn varies(nest: &Nest, depth: usize, term: &Term) -> bool {
    let is_set =
        |is_it: &dyn Fn(Target) -> bool| nest.assignments(depth).any(|it| is_it(it.target));
    match &term.node {
        Node::Integer(affine) => affine.factors[depth] != 0,
        &Node::Variable(index) => is_set(&|target| target == Target::Variable(index)),
        &Node::Load(index) => {
            let load = &nest.accesses[index];
            load.offset.factors[depth] != 0
                || is_set(
                    &|target| matches!(target, Target::Store(store) if is_same_place(&nest.accesses[store], load)),
                )
        }
        _ => term.operands().iter().any(|operand| varies(nest, depth, operand)),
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
pub(crate) fn fused_product<'a>(nest: &Nest, depth: usize, term: &'a Term) -> Option<&'a Term> {
    let Node::Binary(Operator::Add | Operator::Subtract, parts) = &term.node else { return None };
    parts.iter().find(|part| {
        matches!(part.node, Node::Binary(Operator::Multiply, _)) && varies(nest, depth, part)
    })
}

impl Work {
    pub fn of(nest: &Nest, line_bytes: u64) -> Self {
        // The most common type among the accesses sets the unit. In a tie, the wider type does.
        let count = |access: &&Access| {
            (
                nest.inner_accesses().filter(|it| it.scalar == access.scalar).count(),
                access.scalar.bytes(),
            )
        };
        let element =
            nest.inner_accesses().max_by_key(count).map_or(Scalar::Real(8), |it| it.scalar);
        let (inner, step) = (nest.loops.len() - 1, nest.inner().step.unsigned_abs());
        let outer = (0..inner).map(|depth| Self::of_outer(nest, depth));
        let mut work = Self {
            unit: (line_bytes / u64::from(element.bytes()) / step).max(1) as u32,
            element_bytes: element.bytes().into(),
            outer_flops: outer.fold(0.0, |sum, (share, own)| sum + share * f64::from(own.flops())),
            ..Self::of_body(nest, inner, moving_accesses(nest))
        };
        if work.flops() == 0 && element.part().bytes() == 8 {
            work.precision = Precision::Double;
        }
        work
    }

    /// Returns how often the statements of an outer loop run per innermost iteration, and their work.
    pub(crate) fn of_outer(nest: &Nest, depth: usize) -> (f64, Self) {
        // A value that the innermost loop keeps in a register is loaded before it and stored after it.
        let is_hoisted = |it: &Access| {
            depth + 2 == nest.loops.len() && it.depth > depth && nest.inner_stride(it) == 0
        };
        let own = nest.accesses.iter().filter(|it| it.depth == depth || is_hoisted(it));
        let moving = own.filter(|it| it.offset.factors[depth] != 0);
        (nest.runs_of(depth) / nest.iterations(), Self::of_body(nest, depth, moving))
    }

    fn of_body<'a>(
        nest: &Nest,
        depth: usize,
        moving: impl Iterator<Item = &'a Access> + Clone,
    ) -> Self {
        let mut work = Self {
            unit: 1,
            element_bytes: 1,
            precision: Precision::Single,
            adds: 0,
            multiplies: 0,
            fusable: 0,
            divides: 0,
            roots: 0,
            loads: moving.clone().filter(|it| !it.writes).count() as u32,
            stores: moving.clone().filter(|it| it.writes).count() as u32,
            bytes: moving.map(|it| u32::from(it.scalar.bytes())).sum(),
            outer_flops: 0.0,
        };
        for assignment in nest.loops[depth].before.iter().chain(&nest.loops[depth].after) {
            let terms = assignment.guard.iter().chain([&assignment.value]);
            terms.for_each(|term| work.count(nest, depth, term, 2));
        }
        work.fusable = work.fusable.min(work.multiplies);
        work
    }

    /// `parts` is 1 where only the real or the imaginary part of a complex term is used.
    fn count(&mut self, nest: &Nest, depth: usize, term: &Term, parts: u32) {
        if !varies(nest, depth, term) {
            return;
        }
        let (earlier, parts) = (self.flops(), if term.scalar.is_complex() { parts } else { 1 });
        let needed = match &term.node {
            _ if !term.scalar.is_floating() => 2,
            Node::Binary(operator, operands) => {
                let is_fused = fused_product(nest, depth, term).is_some();
                let has_fixed_divisor = !varies(nest, depth, &operands[1]);
                let operator = match operator {
                    Operator::Divide if has_fixed_divisor && nest.has_fast_math => {
                        Operator::Multiply
                    }
                    other => *other,
                };
                let adds = self.adds;
                let needed = self.count_operation(operator, operands, parts, has_fixed_divisor);
                self.fusable += if is_fused { self.adds - adds } else { 0 };
                needed
            }
            Node::Unary(Unary::SquareRoot, _) => {
                self.roots += 1;
                1
            }
            _ => parts,
        };
        if self.flops() > earlier && term.scalar.part().bytes() == 8 {
            self.precision = Precision::Double;
        }
        term.operands().iter().for_each(|operand| self.count(nest, depth, operand, needed));
    }

    /// Counts the real operations. Returns how many parts of the complex operands are used.
    fn count_operation(
        &mut self,
        operator: Operator,
        operands: &[Term; 2],
        parts: u32,
        has_fixed_divisor: bool,
    ) -> u32 {
        // Compilers drop the multiplications by a real or imaginary part of 1, as in `I * x`.
        let is_unit = |part: &Term| matches!(part.node, Node::Real(1.0 | -1.0));
        let pairs = operands.iter().filter(|it| matches!(it.node, Node::Binary(Operator::Pair, _)));
        let units = u32::from(pairs.flat_map(Term::operands).any(is_unit));
        match (operator, operands.each_ref().map(|it| it.scalar.is_complex())) {
            (Operator::Add | Operator::Subtract, [true, true]) => self.adds += parts,
            (Operator::Add | Operator::Subtract | Operator::Min | Operator::Max, _) => {
                self.adds += 1
            }
            (Operator::Multiply, [true, true]) => {
                // The two products of a square's imaginary part are the same.
                let is_square = parts == 2 && operands[0] == operands[1];
                self.multiplies += (2 - units) * parts - u32::from(is_square);
                self.adds += parts;
                self.fusable += parts;
                return 2;
            }
            (Operator::Multiply, _) => self.multiplies += parts - units,
            // This is Smith's method. For an invariant divisor, its ratio and the denominator are hoisted.
            (Operator::Divide, [_, true]) => {
                let each = parts + u32::from(!has_fixed_divisor);
                for count in
                    [&mut self.divides, &mut self.multiplies, &mut self.adds, &mut self.fusable]
                {
                    *count += each;
                }
                return 2;
            }
            (Operator::Divide, _) => self.divides += parts,
            _ => {}
        }
        parts
    }

    /// The FLOPs of one iteration of the innermost loop.
    pub fn flops(&self) -> u32 {
        self.adds + self.multiplies + self.divides + self.roots
    }

    /// The FLOPs of one iteration, including its share of those in the outer loops.
    pub fn all_flops(&self) -> f64 {
        f64::from(self.flops()) + self.outer_flops
    }
}
