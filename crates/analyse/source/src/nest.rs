//! A loop nest at fixed sizes: its loops, the bytes that it touches, and what it computes.

use std::ops::Range;

use crate::{Affine, Call, Scalar, Sharing};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    Unequal,
    And,
    Or,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    /// Makes a complex number of its real and its imaginary part.
    Pair,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Absolute,
    SquareRoot,
    /// To the type of the term. A complex number keeps its real part.
    Convert,
    Imaginary,
    Conjugate,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub scalar: Scalar,
    pub node: Node,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Real(f64),
    Integer(Box<Affine>),
    /// An index into [`Nest::variables`].
    Variable(usize),
    /// An index into [`Nest::accesses`].
    Load(usize),
    Unary(Unary, Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    Select(Box<[Term; 3]>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Variable(usize),
    Store(usize),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    pub target: Target,
    pub value: Term,
    /// It happens only where this is not 0.
    pub guard: Option<Term>,
    pub line: u32,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Loop {
    pub variable: String,
    pub line: u32,
    pub last_line: u32,
    /// Going up, it runs from the greatest of `first` to the least of `last`; going down, from the
    /// least of `first` to the greatest of `last`. Neither is empty.
    pub first: Vec<Affine>,
    pub last: Vec<Affine>,
    pub step: i64,
    pub pragmas: Vec<String>,
    /// What comes before the next loop. For the innermost loop that is the whole body.
    pub before: Vec<Assignment>,
    pub after: Vec<Assignment>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    pub name: String,
    /// As declared, or else as far as the nest reaches. Every access lies within it.
    pub bytes: u64,
    /// Whether a compiler must assume that it overlaps others.
    pub may_alias: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Access {
    pub array: usize,
    /// In bytes from the start of the array.
    pub offset: Affine,
    pub scalar: Scalar,
    pub writes: bool,
    /// The loop in whose body it stands.
    pub depth: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Nest {
    /// From the outermost; never empty. Outer loops that only repeat the rest are left out.
    pub loops: Vec<Loop>,
    pub arrays: Vec<Array>,
    /// In the order in which they happen, each address once as a load and once as a store.
    pub accesses: Vec<Access>,
    pub variables: Vec<Scalar>,
    pub sharing: Sharing,
    /// Whether the flags let the compiler reorder sums, and multiply by reciprocals.
    pub has_fast_math: bool,
    /// How its function runs it once and nothing else, or what the function does instead.
    pub call: Result<Call, String>,
    /// The named sizes that it depends on.
    pub sizes: Vec<(String, i64)>,
    /// Those that decide a condition in the innermost body, of which only one branch is left.
    pub deciding_sizes: Vec<String>,
    /// What had to be assumed, as sentences.
    pub notes: Vec<String>,
}

impl Operator {
    /// Whether it gives true or false.
    pub fn is_logical(self) -> bool {
        use Operator::*;
        matches!(self, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | Unequal | And | Or)
    }

    /// Each that C spells with a sign.
    pub(crate) const IN_C: [(&str, Self); 18] = [
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("%", Self::Remainder),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("&&", Self::And),
        ("||", Self::Or),
        ("&", Self::BitAnd),
        ("|", Self::BitOr),
        ("^", Self::BitXor),
        ("<<", Self::ShiftLeft),
        (">>", Self::ShiftRight),
    ];

    pub(crate) fn from_c(sign: &str) -> Option<Self> {
        Self::IN_C.iter().find(|(known, _)| *known == sign).map(|&(_, operator)| operator)
    }

    /// The types that its operands are converted to. A real operand of a complex operation stays real.
    pub(crate) fn operand_types(self, left: Scalar, right: Scalar) -> [Scalar; 2] {
        let common = left.common(right);
        [left, right].map(|own| match self {
            Self::And | Self::Or => own,
            Self::ShiftLeft | Self::ShiftRight => own.promoted(),
            _ if own.is_complex() => common,
            _ => common.part(),
        })
    }

    /// `None` on overflow and division by zero.
    pub(crate) fn apply(self, left: i128, right: i128) -> Option<i128> {
        Some(match self {
            Self::Add => left.checked_add(right)?,
            Self::Subtract => left.checked_sub(right)?,
            Self::Multiply => left.checked_mul(right)?,
            Self::Divide => left.checked_div(right)?,
            Self::Remainder => left.checked_rem(right)?,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::Equal => (left == right).into(),
            Self::Unequal => (left != right).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::Or => (left != 0 || right != 0).into(),
            Self::BitAnd => left & right,
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::ShiftLeft => left.checked_mul(2i128.checked_pow(right.try_into().ok()?)?)?,
            Self::ShiftRight => left.checked_shr(right.try_into().ok()?)?,
            Self::Pair => return None,
        })
    }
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

    /// For `sum + x - y` and the like: the operator that joins `sum` to the rest.
    pub fn accumulates(&self, sum: &Node) -> Option<Operator> {
        use Operator::*;
        let (operator, parts) = match &self.node {
            Node::Binary(Subtract, parts) => (Add, &parts[..1]),
            Node::Binary(operator @ (Add | Multiply | Min | Max), parts)
            | Node::Binary(operator @ (BitAnd | BitOr | BitXor), parts) => (*operator, &parts[..]),
            _ => return self.resized()?.accumulates(sum),
        };
        let is_sum = |part: &Term| part.resized().unwrap_or(part).node == *sum;
        parts
            .iter()
            .any(|part| is_sum(part) || part.accumulates(sum) == Some(operator))
            .then_some(operator)
    }

    /// The operand of a conversion from one integer type to another.
    pub fn resized(&self) -> Option<&Term> {
        let Node::Unary(Unary::Convert, operand) = &self.node else { return None };
        (!self.scalar.is_floating() && !operand.scalar.is_floating()).then_some(operand)
    }

    fn occurrences(&self, node: &Node) -> usize {
        usize::from(self.node == *node)
            + self.operands().iter().map(|it| it.occurrences(node)).sum::<usize>()
    }

    /// The operands first, then this.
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
    /// How often it uses a variable or a load.
    pub fn reads(&self, node: &Node) -> usize {
        self.guard.iter().chain([&self.value]).map(|term| term.occurrences(node)).sum()
    }
}

impl Loop {
    /// Without its statements.
    pub(crate) fn head(&self) -> Self {
        Self {
            first: self.first.clone(),
            last: self.last.clone(),
            step: self.step,
            ..Self::default()
        }
    }

    /// The bound that it starts from, given the values of the loops around it.
    pub fn start(&self, outer: &[i64]) -> &Affine {
        let along = |bound: &&Affine| bound.at(outer).saturating_mul(self.step.signum());
        self.first.iter().max_by_key(along).unwrap_or(&self.first[0])
    }

    pub fn trips(&self, outer: &[i64]) -> i64 {
        let first = self.start(outer).at(outer);
        let ahead =
            |last: &Affine| last.at(outer).saturating_sub(first).saturating_mul(self.step.signum());
        let distance = self.last.iter().map(ahead).min().unwrap_or(-1);
        if distance < 0 { 0 } else { (distance / self.step.abs()).saturating_add(1) }
    }

    /// Whether its bounds depend on the variable of the loop at `depth`.
    pub fn depends_on(&self, depth: usize) -> bool {
        self.first.iter().chain(&self.last).any(|bound| bound.factors[depth] != 0)
    }

    /// Whether an OpenMP directive asks for vectors.
    pub fn is_simd(&self) -> bool {
        self.pragmas.iter().any(|it| it.starts_with("omp") && it.contains("simd"))
    }

    /// Whether OpenMP shares its iterations among threads.
    pub fn is_shared(&self) -> bool {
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
    pub fn inner(&self) -> &Loop {
        &self.loops[self.loops.len() - 1]
    }

    /// The value of each loop's variable halfway through it.
    pub fn middle(&self) -> Vec<i64> {
        let mut middle = Vec::new();
        for it in &self.loops {
            let halfway = (it.trips(&middle).max(1) - 1) / 2 * it.step;
            middle.push(it.start(&middle).at(&middle).saturating_add(halfway));
        }
        middle
    }

    /// With each loop's count from 0 in place of its variable, for the loops from `depth` on.
    /// Of several starts, a loop has the one that holds at these values.
    pub fn by_count(&self, offset: Affine, values: &[i64], depth: usize) -> Affine {
        self.loops.iter().enumerate().skip(depth).rev().fold(offset, |offset, (depth, it)| {
            let variable = it.start(&values[..depth]).plus(&Affine::variable(depth), it.step);
            variable.and_then(|variable| offset.substitute(depth, &variable)).unwrap_or(offset)
        })
    }

    /// Those of the innermost body.
    pub fn inner_accesses(&self) -> impl Iterator<Item = &Access> + Clone {
        self.accesses.iter().filter(|access| access.depth + 1 == self.loops.len())
    }

    /// The bytes by which an access moves in one iteration of the innermost loop.
    pub fn inner_stride(&self, access: &Access) -> i64 {
        access.offset.factors[self.loops.len() - 1].saturating_mul(self.inner().step)
    }

    /// The operator with which the innermost body does nothing to a variable but accumulate into it.
    pub fn reduction_of(&self, variable: usize) -> Option<Operator> {
        self.reduction_within(self.loops.len() - 1, variable)
    }

    pub(crate) fn reduction_within(&self, depth: usize, variable: usize) -> Option<Operator> {
        let sum = Node::Variable(variable);
        let is_own = |it: &Assignment| it.target == Target::Variable(variable);
        let operator = self.assignments(depth).find(|it| is_own(it))?.value.accumulates(&sum)?;
        // A running sum that is also used needs each of its values.
        let only_adds = |it: &Assignment| match is_own(it) {
            true => it.value.accumulates(&sum) == Some(operator) && it.reads(&sum) == 1,
            false => it.reads(&sum) == 0,
        };
        self.assignments(depth).all(only_adds).then_some(operator)
    }

    /// Where the arrays are taken to lie: one after another, each from the start of a line.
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
