//! A nest as a procedure of its own, in C or Fortran, for compiling and timing it.
//!
//! `eaves_nest(share, shares, view…, variables)` runs one of `shares` parts of the shared loop.
//! Each [`View`] is a pointer. `variables` has a double for each variable, and gets the results.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::{
    Access, Affine, Assignment, Language, Nest, Node, Operator, Scalar, Sharing, Target, Term,
    Unary,
};

/// An array as elements of one type. An array of structures can have several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View {
    pub array: usize,
    pub scalar: Scalar,
}

pub struct Lifted {
    pub text: String,
    pub views: Vec<View>,
    /// Of the innermost loop.
    pub inner_lines: RangeInclusive<u32>,
}

struct Writer<'a> {
    nest: &'a Nest,
    views: Vec<View>,
    is_c: bool,
    text: String,
}

/// Fortran comes out in free form, with long lines.
pub fn lift(nest: &Nest, language: Language) -> Lifted {
    let mut writer =
        Writer { nest, views: Vec::new(), is_c: language == Language::C, text: String::new() };
    for &Access { array, scalar, .. } in &nest.accesses {
        if !writer.views.contains(&View { array, scalar }) {
            writer.views.push(View { array, scalar });
        }
    }
    if writer.is_c {
        writer.c_head()
    } else {
        writer.fortran_head()
    }
    let inner_lines = writer.loops(0);
    let end = if writer.is_c { ";" } else { "" };
    for index in 0..nest.variables.len() {
        writer.line(format!("{} = v{index}{end}", writer.element("variables", &index.to_string())));
    }
    writer.line(if writer.is_c { "}" } else { "end subroutine" });
    Lifted { text: writer.text, views: writer.views, inner_lines }
}

/// Whether threads divide the lifted nest as they do the original. Otherwise each gets one equal part.
pub fn keeps_sharing(nest: &Nest) -> bool {
    let Sharing { depth, collapsed, chunk, is_dynamic, .. } = nest.sharing;
    collapsed == 0 && if chunk.is_some() { depth + 1 < nest.loops.len() } else { !is_dynamic }
}

pub fn c_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Real(4) => "float",
        Scalar::Real(_) => "double",
        Scalar::Integer(1) => "signed char",
        Scalar::Integer(2) => "short",
        Scalar::Integer(4) => "int",
        Scalar::Integer(_) => "long",
    }
}

fn fortran_type(scalar: Scalar) -> String {
    format!("{}({})", if scalar.is_real() { "real" } else { "integer" }, scalar.bytes())
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.text, "{}", line.as_ref());
    }

    fn c_head(&mut self) {
        self.line(
            "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n#define MAX(a, b) ((a) > (b) ? (a) : (b))",
        );
        let parameter = |(index, view): (usize, &View)| {
            format!(
                "{} *{} a{index}, ",
                c_type(view.scalar),
                if self.nest.arrays[view.array].may_alias { "" } else { "restrict" }
            )
        };
        let parameters: String = self.views.iter().enumerate().map(parameter).collect();
        self.line(format!("void eaves_nest(long share, long shares, {parameters}double *variables) {{\nlong trips, first;"));
        for (index, &scalar) in self.nest.variables.iter().enumerate() {
            self.line(format!("{} v{index} = variables[{index}];", c_type(scalar)));
        }
    }

    fn fortran_head(&mut self) {
        let parameters: String = (0..self.views.len()).map(|index| format!("a{index}, ")).collect();
        self.line(format!("subroutine eaves_nest(share, shares, {parameters}variables) bind(c)\nimplicit integer(8) (i)"));
        self.line("integer(8), value :: share, shares\ninteger(8) :: trips, first\nreal(8) :: variables(0:*)");
        for (index, view) in self.views.clone().into_iter().enumerate() {
            self.line(format!("{} :: a{index}(0:*)", fortran_type(view.scalar)));
        }
        for (index, &scalar) in self.nest.variables.iter().enumerate() {
            self.line(format!("{} :: v{index}", fortran_type(scalar)));
        }
        for index in 0..self.nest.variables.len() {
            self.line(format!("v{index} = variables({index})"));
        }
    }

    fn element(&self, array: &str, index: &str) -> String {
        if self.is_c { format!("{array}[{index}]") } else { format!("{array}({index})") }
    }

    fn integer(&self, value: i64) -> String {
        format!("({value}{})", if self.is_c { "L" } else { "_8" })
    }

    fn affine(&self, affine: &Affine, divisor: i64) -> String {
        let used = affine.factors.iter().enumerate().filter(|(_, factor)| **factor != 0);
        let terms: String = used
            .map(|(depth, factor)| format!("{} * i{depth} + ", self.integer(factor / divisor)))
            .collect();
        format!("({terms}{})", self.integer(affine.constant / divisor))
    }

    fn extreme(&self, bounds: &[Affine], is_least: bool) -> String {
        let name = if is_least { "MIN" } else { "MAX" };
        bounds
            .iter()
            .map(|bound| self.affine(bound, 1))
            .reduce(|left, right| format!("{name}({left}, {right})"))
            .unwrap_or_default()
    }

    fn loops(&mut self, depth: usize) -> RangeInclusive<u32> {
        let (it, end) = (&self.nest.loops[depth], if self.is_c { ";" } else { "" });
        let (mut first, mut last, step) = (
            self.extreme(&it.first, it.step < 0),
            self.extreme(&it.last, it.step > 0),
            self.integer(it.step),
        );
        let is_inner = depth + 1 == self.nest.loops.len();
        let is_shared = depth == self.nest.sharing.depth;
        let chunk = self.nest.sharing.chunk.filter(|_| is_shared && keeps_sharing(self.nest));
        if is_shared {
            self.line(format!(
                "first = {first}{end}\ntrips = ({last} - first + {step}) / {step}{end}"
            ));
            first = format!("first + trips * share / shares * {step}");
            last = format!("first + (trips * (share + 1) / shares - 1) * {step}");
        }
        if let Some(chunk) = chunk {
            self.line(match self.is_c {
                true => format!(
                    "for (long ic = share * {chunk}; ic < trips; ic += shares * {chunk}) {{"
                ),
                false => format!("do ic = share * {chunk}, trips - 1, shares * {chunk}"),
            });
            first = format!("first + ic * {step}");
            last = format!("first + (MIN(ic + {chunk}, trips) - 1) * {step}");
        }
        if is_inner {
            self.pragmas();
        }
        let first_line = self.text.lines().count() as u32 + 1;
        self.line(match self.is_c {
            true => format!(
                "for (long i{depth} = {first}; i{depth} {} {last}; i{depth} += {step}) {{",
                if it.step > 0 { "<=" } else { ">=" }
            ),
            false => format!("do i{depth} = {first}, {last}, {step}"),
        });
        it.before.iter().for_each(|assignment| self.assignment(assignment));
        let inner = (!is_inner).then(|| self.loops(depth + 1));
        it.after.iter().for_each(|assignment| self.assignment(assignment));
        self.line(if self.is_c { "}" } else { "end do" });
        if chunk.is_some() {
            self.line(if self.is_c { "}" } else { "end do" });
        }
        inner.unwrap_or(first_line..=self.text.lines().count() as u32)
    }

    /// Those of the innermost loop that steer the compiler. OpenMP's clauses name variables, so they are made anew.
    fn pragmas(&mut self) {
        let inner = self.nest.inner();
        if inner.pragmas.iter().any(|it| it.starts_with("omp") && it.contains("simd")) {
            let clause = |index: usize| match self.nest.reduction_of(index) {
                Some(Operator::Min) => format!(" reduction(min: v{index})"),
                Some(Operator::Max) => format!(" reduction(max: v{index})"),
                Some(Operator::Multiply) => format!(" reduction(*: v{index})"),
                Some(_) => format!(" reduction(+: v{index})"),
                None => format!(" lastprivate(v{index})"),
            };
            let is_set =
                |index: &usize| inner.before.iter().any(|it| it.target == Target::Variable(*index));
            let clauses: String =
                (0..self.nest.variables.len()).filter(is_set).map(clause).collect();
            return self
                .line(format!("{}omp simd{clauses}", if self.is_c { "#pragma " } else { "!$" }));
        }
        let is_plain = |pragma: &&String| {
            ["GCC ", "clang loop", "unroll", "ivdep"].iter().any(|known| pragma.starts_with(known))
        };
        inner
            .pragmas
            .iter()
            .filter(is_plain)
            .for_each(|pragma| self.line(format!("#pragma {pragma}")));
    }

    fn access(&self, index: usize) -> String {
        let Access { array, scalar, offset, .. } = self.nest.accesses[index];
        let view = self.views.iter().position(|it| *it == View { array, scalar }).unwrap_or(0);
        self.element(&format!("a{view}"), &self.affine(&offset, scalar.bytes().into()))
    }

    fn assignment(&mut self, assignment: &Assignment) {
        let guard = assignment
            .guard
            .as_ref()
            .map_or(String::new(), |guard| format!("if ({}) ", self.truth(guard)));
        let target = match assignment.target {
            Target::Variable(index) => format!("v{index}"),
            Target::Store(index) => self.access(index),
        };
        self.line(format!(
            "{guard}{target} = {}{}",
            self.term(&assignment.value),
            if self.is_c { ";" } else { "" }
        ));
    }

    /// As a condition, which in Fortran is no number.
    fn truth(&self, term: &Term) -> String {
        match &term.node {
            _ if self.is_c => self.term(term),
            Node::Binary(operator @ (Operator::And | Operator::Or), parts) => {
                format!(
                    "({} {} {})",
                    self.truth(&parts[0]),
                    if *operator == Operator::And { ".and." } else { ".or." },
                    self.truth(&parts[1])
                )
            }
            Node::Binary(operator, parts) if operator.is_logical() => {
                format!(
                    "({} {} {})",
                    self.term(&parts[0]),
                    sign(*operator).replace('!', "/"),
                    self.term(&parts[1])
                )
            }
            _ => format!("({} /= 0)", self.term(term)),
        }
    }

    fn converted(&self, scalar: Scalar, text: &str) -> String {
        match self.is_c {
            true => format!("(({}){text})", c_type(scalar)),
            false => format!(
                "{}({text}, {})",
                if scalar.is_real() { "real" } else { "int" },
                scalar.bytes()
            ),
        }
    }

    fn term(&self, term: &Term) -> String {
        let parts: Vec<String> = match &term.node {
            Node::Binary(operator, _) if operator.is_logical() && !self.is_c => {
                return format!("merge(1, 0, {})", self.truth(term));
            }
            Node::Select(parts) => {
                vec![self.truth(&parts[0]), self.term(&parts[1]), self.term(&parts[2])]
            }
            _ => term.operands().iter().map(|operand| self.term(operand)).collect(),
        };
        let built_in = |name: &str| match (self.is_c, term.scalar) {
            (false, _) => format!("{}({})", name.trim_start_matches('f'), parts[0]),
            (true, Scalar::Integer(_)) => format!("__builtin_labs({})", parts[0]),
            (true, scalar) => format!(
                "__builtin_{name}{}({})",
                if scalar.bytes() == 4 { "f" } else { "" },
                parts[0]
            ),
        };
        match &term.node {
            Node::Real(value) if self.is_c => self.converted(term.scalar, &format!("{value:e}")),
            Node::Real(value) => format!("({value:e}_{})", term.scalar.bytes()),
            Node::Integer(affine) => self.converted(term.scalar, &self.affine(affine, 1)),
            Node::Variable(index) => format!("v{index}"),
            Node::Load(index) => self.access(*index),
            Node::Unary(Unary::Negate, _) => format!("(-{})", parts[0]),
            Node::Unary(Unary::Absolute, _) => built_in("fabs"),
            Node::Unary(Unary::SquareRoot, _) => built_in("sqrt"),
            Node::Unary(Unary::Convert, _) => self.converted(term.scalar, &parts[0]),
            Node::Binary(Operator::Min, _) => format!("MIN({})", parts.join(", ")),
            Node::Binary(Operator::Max, _) => format!("MAX({})", parts.join(", ")),
            Node::Binary(Operator::Remainder, _) if !self.is_c => {
                format!("mod({})", parts.join(", "))
            }
            Node::Binary(Operator::BitAnd, _) if !self.is_c => {
                format!("iand({})", parts.join(", "))
            }
            Node::Binary(operator, _) => format!("({} {} {})", parts[0], sign(*operator), parts[1]),
            Node::Select(_) if self.is_c => format!("({} ? {} : {})", parts[0], parts[1], parts[2]),
            Node::Select(_) => format!("merge({}, {}, {})", parts[1], parts[2], parts[0]),
        }
    }
}

fn sign(operator: Operator) -> &'static str {
    Operator::IN_C.iter().find(|(_, known)| *known == operator).map_or("", |(sign, _)| sign)
}
