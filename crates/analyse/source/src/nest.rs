//! A loop nest at fixed problem sizes: its loops, its memory accesses and its arithmetic.

use std::ops::Range;

use crate::{Affine, Call, LoopSchedule, NotCallable, Operator, Scalar, Unary};

/// A typed expression in a loop body.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub scalar: Scalar,
    pub node: Node,
}

/// The operation at the root of a [`Term`].
#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Real(f64),
    /// An integer that is affine in the loop variables.
    Integer(Box<Affine>),
    /// An index into [`Nest::variables`].
    Variable(usize),
    /// An index into [`Nest::accesses`].
    Load(usize),
    Unary(Unary, Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    /// A conditional expression: the condition, and the values for true and for false.
    Select(Box<[Term; 3]>),
}

/// The destination of an assignment: an index into [`Nest::variables`] or [`Nest::accesses`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Variable(usize),
    Store(usize),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    pub target: Target,
    pub value: Term,
    /// The predicate: the assignment happens only if this is non-zero.
    pub guard: Option<Term>,
    pub line: u32,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Loop {
    pub variable: String,
    pub line: u32,
    pub last_line: u32,
    /// The bounds on the start value. An ascending loop runs from the maximum of `first` to the
    /// minimum of `last`, and a descending loop from the minimum of `first` to the maximum of
    /// `last`. Neither list is empty.
    pub first: Vec<Affine>,
    /// The bounds on the end value, which is inclusive.
    pub last: Vec<Affine>,
    pub step: i64,
    pub pragmas: Vec<String>,
    /// The statements before the next inner loop. For the innermost loop, this is the whole body.
    pub before: Vec<Assignment>,
    /// The statements after the next inner loop.
    pub after: Vec<Assignment>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    pub name: String,
    /// The declared size, or else the extent that the nest accesses. Every access lies within it.
    pub bytes: u64,
    /// Whether a compiler must assume that the array aliases others.
    pub may_alias: bool,
}

/// A load or a store with an affine address.
#[derive(Debug, Clone, PartialEq)]
pub struct Access {
    /// An index into [`Nest::arrays`].
    pub array: usize,
    /// The offset in bytes from the start of the array.
    pub offset: Affine,
    pub scalar: Scalar,
    pub writes: bool,
    /// The depth of the loop whose body contains the access.
    pub depth: usize,
}

/// A macro, variable or parameter that sets a problem size, with its value.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedSize {
    pub name: String,
    pub value: i64,
}

/// An innermost loop with the loops that enclose it, at fixed problem sizes.
#[derive(Debug, Clone, PartialEq)]
pub struct Nest {
    /// The loops, outermost first; never empty. Outer loops that only repeat the rest are omitted.
    pub loops: Vec<Loop>,
    /// How often the omitted outer loops run the nest, if their trip counts are known and constant.
    pub repetitions: Option<f64>,
    pub arrays: Vec<Array>,
    /// The accesses in program order. Each address occurs at most once as a load and once as a
    /// store.
    pub accesses: Vec<Access>,
    /// The types of the scalar variables.
    pub variables: Vec<Scalar>,
    pub schedule: LoopSchedule,
    /// Whether the flags let the compiler reassociate sums and replace divisions by reciprocals.
    pub has_fast_math: bool,
    /// The call that makes the user's function run only this nest, once, or why there is none.
    pub call: Result<Call, NotCallable>,
    /// The named sizes that the nest depends on.
    pub sizes: Vec<NamedSize>,
    /// The sizes that decide a condition in the innermost body, so that only one branch is
    /// modelled.
    pub deciding_sizes: Vec<String>,
    /// The assumptions that were made, as sentences for the user.
    pub notes: Vec<String>,
}

impl Term {
    pub fn operands(&self) -> &[Term] {
        match &self.node {
            Node::Unary(_, operand) => std::slice::from_ref(operand),
            Node::Binary(_, operands) => &operands[..],
            Node::Select(operands) => &operands[..],
            _ => &[],
        }
    }

    /// The reduction operator, if the term accumulates into `sum`, as `sum + x - y` does.
    pub fn accumulates(&self, sum: &Node) -> Option<Operator> {
        use Operator::*;
        let (operator, parts) = match &self.node {
            Node::Binary(Subtract, parts) => (Add, &parts[..1]),
            Node::Binary(operator @ (Add | Multiply | Min | Max), parts)
            | Node::Binary(operator @ (BitAnd | BitOr | BitXor), parts) => (*operator, &parts[..]),
            _ => return self.integer_cast_operand()?.accumulates(sum),
        };
        let is_sum = |part: &Term| part.integer_cast_operand().unwrap_or(part).node == *sum;
        parts
            .iter()
            .any(|part| is_sum(part) || part.accumulates(sum) == Some(operator))
            .then_some(operator)
    }

    /// The operand, if the term converts one integer type to another.
    pub fn integer_cast_operand(&self) -> Option<&Term> {
        let Node::Unary(Unary::Convert, operand) = &self.node else { return None };
        (!self.scalar.is_floating() && !operand.scalar.is_floating()).then_some(operand)
    }

    fn occurrences(&self, node: &Node) -> usize {
        usize::from(self.node == *node)
            + self.operands().iter().map(|it| it.occurrences(node)).sum::<usize>()
    }

    /// Visits the nodes in post-order.
    pub(crate) fn visit_mut(&mut self, visitor: &mut impl FnMut(&mut Node)) {
        match &mut self.node {
            Node::Unary(_, operand) => operand.visit_mut(visitor),
            Node::Binary(_, operands) => operands.iter_mut().for_each(|it| it.visit_mut(visitor)),
            Node::Select(operands) => operands.iter_mut().for_each(|it| it.visit_mut(visitor)),
            _ => {}
        }
        visitor(&mut self.node);
    }
}

impl Assignment {
    /// How often the assignment reads a variable or a load.
    pub fn reads(&self, node: &Node) -> usize {
        self.guard.iter().chain([&self.value]).map(|term| term.occurrences(node)).sum()
    }
}

impl Loop {
    /// A copy of the loop's bounds and step, without its statements.
    pub(crate) fn head(&self) -> Self {
        Self {
            first: self.first.clone(),
            last: self.last.clone(),
            step: self.step,
            ..Self::default()
        }
    }

    /// The start bound that applies, given the values of the enclosing loops' variables.
    pub fn start(&self, outer: &[i64]) -> &Affine {
        let along = |bound: &&Affine| bound.at(outer).saturating_mul(self.step.signum());
        self.first.iter().max_by_key(along).unwrap_or(&self.first[0])
    }

    /// The trip count, given the values of the enclosing loops' variables.
    pub fn trips(&self, outer: &[i64]) -> i64 {
        let first = self.start(outer).at(outer);
        let ahead =
            |last: &Affine| last.at(outer).saturating_sub(first).saturating_mul(self.step.signum());
        let distance = self.last.iter().map(ahead).min().unwrap_or(-1);
        if distance < 0 { 0 } else { (distance / self.step.abs()).saturating_add(1) }
    }

    /// Whether the bounds depend on the variable of the loop at `depth`.
    pub fn depends_on(&self, depth: usize) -> bool {
        self.first.iter().chain(&self.last).any(|bound| bound.factors[depth] != 0)
    }

    /// Whether the loop has an OpenMP `simd` directive.
    pub fn is_simd(&self) -> bool {
        self.pragmas.iter().any(|it| it.starts_with("omp") && it.contains("simd"))
    }

    /// Whether an OpenMP directive distributes the loop's iterations over threads.
    pub fn has_worksharing_directive(&self) -> bool {
        self.pragmas.iter().any(|pragma| {
            let mut words = pragma.split(|letter: char| !letter.is_alphanumeric());
            words.next() == Some("omp")
                && words
                    .filter(|word| !word.is_empty())
                    .take(6)
                    .any(|word| matches!(word, "for" | "do" | "loop" | "taskloop" | "workshare"))
        })
    }
}

impl Nest {
    /// The innermost loop.
    pub fn inner(&self) -> &Loop {
        &self.loops[self.loops.len() - 1]
    }

    /// The value of each loop variable halfway through its loop.
    pub fn middle(&self) -> Vec<i64> {
        self.position(0.5)
    }

    /// The same, with the outermost loop this far through.
    pub fn position(&self, mut fraction: f64) -> Vec<i64> {
        let mut values = Vec::new();
        for it in &self.loops {
            let trips = ((it.trips(&values).max(1) - 1) as f64
                * std::mem::replace(&mut fraction, 0.5)) as i64;
            values.push(it.start(&values).at(&values).saturating_add(trips * it.step));
        }
        values
    }

    /// Rewrites `offset` in terms of iteration numbers, counted from 0, for the loops from `depth`
    /// inwards. For a loop with several start bounds, it uses the one that applies at `values`.
    pub fn normalised_offset(&self, offset: Affine, values: &[i64], depth: usize) -> Affine {
        self.loops.iter().enumerate().skip(depth).rev().fold(offset, |offset, (depth, it)| {
            let variable = it.start(&values[..depth]).plus(&Affine::variable(depth), it.step);
            variable.and_then(|variable| offset.substitute(depth, &variable)).unwrap_or(offset)
        })
    }

    /// The accesses of the innermost body.
    pub fn inner_accesses(&self) -> impl Iterator<Item = &Access> + Clone {
        self.accesses.iter().filter(|access| access.depth + 1 == self.loops.len())
    }

    /// The stride of an access in the innermost loop, in bytes per iteration.
    pub fn inner_stride(&self, access: &Access) -> i64 {
        access.offset.factors[self.loops.len() - 1].saturating_mul(self.inner().step)
    }

    /// The reduction operator, if the innermost body uses the variable only to accumulate into it.
    pub fn reduction_of(&self, variable: usize) -> Option<Operator> {
        self.reduction_within(self.loops.len() - 1, variable)
    }

    pub(crate) fn reduction_within(&self, depth: usize, variable: usize) -> Option<Operator> {
        let sum = Node::Variable(variable);
        let is_own = |it: &Assignment| it.target == Target::Variable(variable);
        let operator = self.assignments(depth).find(|it| is_own(it))?.value.accumulates(&sum)?;
        // A running sum that is also read elsewhere is a scan, not a reduction.
        let only_adds = |it: &Assignment| match is_own(it) {
            true => it.value.accumulates(&sum) == Some(operator) && it.reads(&sum) == 1,
            false => it.reads(&sum) == 0,
        };
        self.assignments(depth).all(only_adds).then_some(operator)
    }

    /// The assumed address ranges of the arrays: consecutive, and each aligned to a cache line.
    pub fn addresses(&self, line_bytes: u64) -> Vec<Range<u64>> {
        let mut end = 0u64;
        let place = |array: &Array| {
            let start = end.next_multiple_of(line_bytes);
            end = start + array.bytes;
            start..end
        };
        self.arrays.iter().map(place).collect()
    }
}
