//! A nest as a procedure of its own, in C or Fortran, for compiling and timing it.
//!
//! `eaves_nest(share, shares, view…, variables)` runs one of `shares` parts of the shared loop.
//! Each [`View`] is a pointer. `variables` has two doubles for each variable, and gets the results.
//! The second is for an imaginary part.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::scalar::Constant;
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
    /// Of the innermost loop.
    pub inner_lines: RangeInclusive<u32>,
}

struct Writer<'a> {
    nest: &'a Nest,
    views: Vec<View>,
    is_c: bool,
    text: String,
}

/// The pointers that the procedure takes, in order.
pub fn views(nest: &Nest) -> Vec<View> {
    let mut views = Vec::new();
    for &Access { array, scalar, .. } in &nest.accesses {
        if !views.contains(&View { array, scalar }) {
            views.push(View { array, scalar });
        }
    }
    views
}

/// Fortran comes out in free form, with long lines.
pub fn lift(nest: &Nest, language: Language) -> Lifted {
    let mut writer =
        Writer { nest, views: views(nest), is_c: language == Language::C, text: String::new() };
    if writer.is_c {
        writer.c_head()
    } else {
        writer.fortran_head()
    }
    writer.load_variables();
    let inner_lines = writer.loops(0);
    writer.store_variables();
    writer.line(if writer.is_c { "}" } else { "end subroutine" });
    Lifted { text: writer.text, inner_lines }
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
        Scalar::Complex(4) => "float _Complex",
        Scalar::Complex(_) => "double _Complex",
        Scalar::Integer(1) => "signed char",
        Scalar::Integer(2) => "short",
        Scalar::Integer(4) => "int",
        Scalar::Integer(_) => "long long",
        Scalar::Unsigned(1) => "unsigned char",
        Scalar::Unsigned(2) => "unsigned short",
        Scalar::Unsigned(4) => "unsigned",
        Scalar::Unsigned(_) => "unsigned long long",
    }
}

/// The name of the type, and that of the function that converts to it. Fortran has no unsigned
/// types, so a signed one holds their bits.
fn fortran_names(scalar: Scalar) -> [&'static str; 2] {
    match scalar {
        Scalar::Real(_) => ["real", "real"],
        Scalar::Complex(_) => ["complex", "cmplx"],
        Scalar::Integer(_) | Scalar::Unsigned(_) => ["integer", "int"],
    }
}

fn fortran_type(scalar: Scalar) -> String {
    format!("{}({})", fortran_names(scalar)[0], scalar.part().bytes())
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
            self.line(format!("{} v{index};", c_type(scalar)));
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
    }

    fn set(&mut self, target: &str, value: &str) {
        self.line(format!("{target} = {value}{}", if self.is_c { ";" } else { "" }));
    }

    /// Where the caller keeps the two parts of a variable.
    fn slots(&self, variable: usize) -> [String; 2] {
        [0, 1].map(|part| self.element("variables", &(2 * variable + part).to_string()))
    }

    fn load_variables(&mut self) {
        for (index, &scalar) in self.nest.variables.iter().enumerate() {
            let [real, imaginary] = self.slots(index);
            let value =
                if scalar.is_complex() { self.pair(scalar, &real, &imaginary) } else { real };
            self.set(&format!("v{index}"), &value);
        }
    }

    fn store_variables(&mut self) {
        for (index, scalar) in self.nest.variables.iter().enumerate() {
            let ([real, imaginary], name) = (self.slots(index), format!("v{index}"));
            self.set(&real, &name);
            if scalar.is_complex() {
                self.set(&imaginary, &self.imaginary(&name));
            }
        }
    }

    fn element(&self, array: &str, index: &str) -> String {
        if self.is_c { format!("{array}[{index}]") } else { format!("{array}({index})") }
    }

    fn integer(&self, value: i64) -> String {
        let suffix = if self.is_c { "L" } else { "_8" };
        match value {
            // Its magnitude is no literal.
            i64::MIN => format!("({}{suffix} - 1)", value + 1),
            _ => format!("({value}{suffix})"),
        }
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
        if inner.is_simd() {
            let clause = |index: usize| {
                let name = match self.nest.reduction_of(index) {
                    None => return format!(" private(v{index})"),
                    Some(Operator::Min) => "min",
                    Some(Operator::Max) => "max",
                    Some(Operator::BitAnd) if !self.is_c => "iand",
                    Some(Operator::BitOr) if !self.is_c => "ior",
                    Some(Operator::BitXor) if !self.is_c => "ieor",
                    Some(operator) => sign(operator),
                };
                format!(" reduction({name}: v{index})")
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
        self.set(&format!("{guard}{target}"), &self.term(&assignment.value));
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
            false => {
                format!("{}({text}, kind={})", fortran_names(scalar)[1], scalar.part().bytes())
            }
        }
    }

    fn pair(&self, scalar: Scalar, real: &str, imaginary: &str) -> String {
        let [real, imaginary] = [real, imaginary].map(|it| self.converted(scalar.part(), it));
        match self.is_c {
            true => format!("__builtin_complex({real}, {imaginary})"),
            false => self.converted(scalar, &format!("{real}, {imaginary}")),
        }
    }

    fn imaginary(&self, text: &str) -> String {
        if self.is_c { format!("(__imag__ {text})") } else { format!("aimag({text})") }
    }

    fn real_constant(&self, value: f64, scalar: Scalar) -> String {
        let sign = if value < 0.0 { "-" } else { "" };
        match (self.is_c, value.is_finite()) {
            (true, true) => self.converted(scalar, &format!("{value:e}")),
            (true, false) => self.converted(scalar, &format!("{sign}__builtin_inf()")),
            (false, true) => format!("({value:e}_{})", scalar.bytes()),
            (false, false) => format!("({sign}huge(0.0_{}))", scalar.bytes()),
        }
    }

    fn whole_number(&self, affine: &Affine, scalar: Scalar) -> String {
        let Some(bits) = affine.as_constant() else {
            return self.converted(scalar, &self.affine(affine, 1));
        };
        let bits = match scalar {
            // A size may be too large for the type that the source gives it.
            Scalar::Integer(_) if Constant::wrapped(bits.into(), scalar).bits != bits => {
                return self.integer(bits);
            }
            _ => Constant::wrapped(bits.into(), Scalar::Integer(scalar.bytes())).bits,
        };
        self.converted(scalar, &self.integer(bits))
    }

    fn unary(&self, operation: Unary, operand: &Term, scalar: Scalar) -> String {
        let text = self.term(operand);
        let suffix = if scalar == Scalar::Real(4) { "f" } else { "" };
        match (operation, self.is_c) {
            (Unary::Negate, _) => format!("(-{text})"),
            (Unary::Absolute, true) if scalar.is_floating() => {
                format!("__builtin_fabs{suffix}({text})")
            }
            (Unary::Absolute, true) if scalar.bytes() == 8 => format!("__builtin_llabs({text})"),
            (Unary::Absolute, true) => format!("__builtin_abs({text})"),
            (Unary::Absolute, false) => format!("abs({text})"),
            (Unary::SquareRoot, true) => format!("__builtin_sqrt{suffix}({text})"),
            (Unary::SquareRoot, false) => format!("sqrt({text})"),
            (Unary::Conjugate, true) => format!("(~{text})"),
            (Unary::Conjugate, false) => format!("conjg({text})"),
            (Unary::Imaginary, _) => self.imaginary(&text),
            (Unary::Convert, false) if matches!(operand.scalar, Scalar::Unsigned(own) if own < scalar.bytes()) =>
            {
                format!(
                    "ibits({}, 0, {})",
                    self.converted(scalar, &text),
                    8 * operand.scalar.bytes()
                )
            }
            (Unary::Convert, _) => self.converted(scalar, &text),
        }
    }

    fn binary(&self, operator: Operator, operands: &[Term; 2], scalar: Scalar) -> String {
        let [left, right] = operands.each_ref().map(|operand| self.term(operand));
        let function = match operator {
            Operator::Pair => return self.pair(scalar, &left, &right),
            Operator::Min => "MIN",
            Operator::Max => "MAX",
            _ if self.is_c => "",
            Operator::Remainder => "mod",
            Operator::BitAnd => "iand",
            Operator::BitOr => "ior",
            Operator::BitXor => "ieor",
            Operator::ShiftLeft => "shiftl",
            Operator::ShiftRight if matches!(scalar, Scalar::Integer(_)) => "shifta",
            Operator::ShiftRight => "shiftr",
            _ => "",
        };
        match function {
            "" => format!("({left} {} {right})", sign(operator)),
            _ => format!("{function}({left}, {right})"),
        }
    }

    fn term(&self, term: &Term) -> String {
        match &term.node {
            Node::Real(value) => self.real_constant(*value, term.scalar),
            Node::Integer(affine) => self.whole_number(affine, term.scalar),
            Node::Variable(index) => format!("v{index}"),
            Node::Load(index) => self.access(*index),
            Node::Unary(operation, operand) => self.unary(*operation, operand, term.scalar),
            Node::Binary(operator, _) if operator.is_logical() && !self.is_c => {
                format!("merge(1_4, 0_4, {})", self.truth(term))
            }
            Node::Binary(operator, operands) => self.binary(*operator, operands, term.scalar),
            Node::Select(parts) => {
                let (test, [then, otherwise]) =
                    (self.truth(&parts[0]), [1, 2].map(|at| self.term(&parts[at])));
                match self.is_c {
                    true => format!("({test} ? {then} : {otherwise})"),
                    false => format!("merge({then}, {otherwise}, {test})"),
                }
            }
        }
    }
}

fn sign(operator: Operator) -> &'static str {
    Operator::IN_C.iter().find(|(_, known)| *known == operator).map_or("", |(sign, _)| sign)
}
