//! Extracts a nest as a standalone C or Fortran kernel, so that it can be compiled and timed.
//!
//! `eaves_nest(share, shares, array…, variables)` runs part `share` of `shares` of the parallel
//! loop. Each [`TypedArray`] is passed as a pointer. `variables` holds two doubles for each scalar
//! variable, the second for an imaginary part, and receives the results.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::constant::Constant;
use crate::{
    Access, Affine, Assignment, Language, LoopSchedule, Nest, Node, Operator, Scalar, Target, Term,
    Unary,
};

/// An array viewed as elements of one type. An array of structures can have several such views.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TypedArray {
    pub array: usize,
    pub scalar: Scalar,
}

/// The source code of an extracted nest.
pub struct Kernel {
    pub text: String,
    /// The lines of the innermost loop in `text`.
    pub inner_lines: RangeInclusive<u32>,
}

struct FortranNames {
    type_name: &'static str,
    /// The intrinsic that converts to the type.
    conversion: &'static str,
}

struct Writer<'a> {
    nest: &'a Nest,
    typed_arrays: Vec<TypedArray>,
    is_c: bool,
    text: String,
}

/// The pointer parameters of the kernel, in order.
pub fn typed_arrays(nest: &Nest) -> Vec<TypedArray> {
    let mut typed_arrays = Vec::new();
    for &Access { array, scalar, .. } in &nest.accesses {
        if !typed_arrays.contains(&TypedArray { array, scalar }) {
            typed_arrays.push(TypedArray { array, scalar });
        }
    }
    typed_arrays
}

/// Writes the kernel's source. Fortran is written in free form, with long lines.
pub fn extract(nest: &Nest, language: Language) -> Kernel {
    let mut writer = Writer {
        nest,
        typed_arrays: typed_arrays(nest),
        is_c: language == Language::C,
        text: String::new(),
    };
    if writer.is_c {
        writer.c_prologue()
    } else {
        writer.fortran_prologue()
    }
    writer.load_variables();
    let inner_lines = writer.loops(0);
    writer.store_variables();
    writer.line(if writer.is_c { "}" } else { "end subroutine" });
    Kernel { text: writer.text, inner_lines }
}

/// Whether the kernel keeps the nest's loop schedule. If not, each thread gets one equal part.
pub fn keeps_schedule(nest: &Nest) -> bool {
    let LoopSchedule { depth, collapsed, chunk, is_dynamic, .. } = nest.schedule;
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

/// Fortran has no unsigned types, so a signed type of the same width holds their bits.
fn fortran_names(scalar: Scalar) -> FortranNames {
    let (type_name, conversion) = match scalar {
        Scalar::Real(_) => ("real", "real"),
        Scalar::Complex(_) => ("complex", "cmplx"),
        Scalar::Integer(_) | Scalar::Unsigned(_) => ("integer", "int"),
    };
    FortranNames { type_name, conversion }
}

fn fortran_type(scalar: Scalar) -> String {
    format!("{}({})", fortran_names(scalar).type_name, scalar.part().bytes())
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.text, "{}", line.as_ref());
    }

    fn c_prologue(&mut self) {
        self.line(
            "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n#define MAX(a, b) ((a) > (b) ? (a) : (b))",
        );
        let parameter = |(index, typed_array): (usize, &TypedArray)| {
            format!(
                "{} *{} a{index}, ",
                c_type(typed_array.scalar),
                if self.nest.arrays[typed_array.array].may_alias { "" } else { "restrict" }
            )
        };
        let parameters: String = self.typed_arrays.iter().enumerate().map(parameter).collect();
        self.line(format!("void eaves_nest(long share, long shares, {parameters}double *variables) {{\nlong trips, first;"));
        for (index, &scalar) in self.nest.variables.iter().enumerate() {
            self.line(format!("{} v{index};", c_type(scalar)));
        }
    }

    fn fortran_prologue(&mut self) {
        let parameters: String =
            (0..self.typed_arrays.len()).map(|index| format!("a{index}, ")).collect();
        self.line(format!("subroutine eaves_nest(share, shares, {parameters}variables) bind(c)\nimplicit integer(8) (i)"));
        self.line("integer(8), value :: share, shares\ninteger(8) :: trips, first\nreal(8) :: variables(0:*)");
        for (index, typed_array) in self.typed_arrays.clone().into_iter().enumerate() {
            self.line(format!("{} :: a{index}(0:*)", fortran_type(typed_array.scalar)));
        }
        for (index, &scalar) in self.nest.variables.iter().enumerate() {
            self.line(format!("{} :: v{index}", fortran_type(scalar)));
        }
    }

    fn set(&mut self, target: &str, value: &str) {
        self.line(format!("{target} = {value}{}", if self.is_c { ";" } else { "" }));
    }

    /// The elements of `variables` that hold a variable's real and imaginary parts.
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
            // The magnitude of this value is too large for a literal.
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

    fn min_or_max(&self, bounds: &[Affine], is_min: bool) -> String {
        let name = if is_min { "MIN" } else { "MAX" };
        bounds
            .iter()
            .map(|bound| self.affine(bound, 1))
            .reduce(|left, right| format!("{name}({left}, {right})"))
            .unwrap_or_default()
    }

    fn loops(&mut self, depth: usize) -> RangeInclusive<u32> {
        let (it, end) = (&self.nest.loops[depth], if self.is_c { ";" } else { "" });
        let (mut first, mut last, step) = (
            self.min_or_max(&it.first, it.step < 0),
            self.min_or_max(&it.last, it.step > 0),
            self.integer(it.step),
        );
        let is_inner = depth + 1 == self.nest.loops.len();
        let is_shared = depth == self.nest.schedule.depth;
        let chunk = self.nest.schedule.chunk.filter(|_| is_shared && keeps_schedule(self.nest));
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

    /// Writes the innermost loop's compiler directives. OpenMP clauses name the original variables,
    /// so they are regenerated.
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
                    Some(operator) => symbol(operator),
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
        let typed_array = self
            .typed_arrays
            .iter()
            .position(|it| *it == TypedArray { array, scalar })
            .unwrap_or(0);
        self.element(&format!("a{typed_array}"), &self.affine(&offset, scalar.bytes().into()))
    }

    fn assignment(&mut self, assignment: &Assignment) {
        let guard = assignment
            .guard
            .as_ref()
            .map_or(String::new(), |guard| format!("if ({}) ", self.condition(guard)));
        let target = match assignment.target {
            Target::Variable(index) => format!("v{index}"),
            Target::Store(index) => self.access(index),
        };
        self.set(&format!("{guard}{target}"), &self.term(&assignment.value));
    }

    /// Writes a term as a condition, which in Fortran must be logical and not numeric.
    fn condition(&self, term: &Term) -> String {
        match &term.node {
            _ if self.is_c => self.term(term),
            Node::Binary(operator @ (Operator::And | Operator::Or), parts) => {
                format!(
                    "({} {} {})",
                    self.condition(&parts[0]),
                    if *operator == Operator::And { ".and." } else { ".or." },
                    self.condition(&parts[1])
                )
            }
            Node::Binary(operator, parts) if operator.is_logical() => {
                format!(
                    "({} {} {})",
                    self.term(&parts[0]),
                    symbol(*operator).replace('!', "/"),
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
                format!(
                    "{}({text}, kind={})",
                    fortran_names(scalar).conversion,
                    scalar.part().bytes()
                )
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
        let symbol = if value < 0.0 { "-" } else { "" };
        match (self.is_c, value.is_finite()) {
            (true, true) => self.converted(scalar, &format!("{value:e}")),
            (true, false) => self.converted(scalar, &format!("{symbol}__builtin_inf()")),
            (false, true) => format!("({value:e}_{})", scalar.bytes()),
            (false, false) => format!("({symbol}huge(0.0_{}))", scalar.bytes()),
        }
    }

    fn integer_expression(&self, affine: &Affine, scalar: Scalar) -> String {
        let Some(bits) = affine.as_constant() else {
            return self.converted(scalar, &self.affine(affine, 1));
        };
        let bits = match scalar {
            // A size may be too large for its declared type.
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
            "" => format!("({left} {} {right})", symbol(operator)),
            _ => format!("{function}({left}, {right})"),
        }
    }

    fn term(&self, term: &Term) -> String {
        match &term.node {
            Node::Real(value) => self.real_constant(*value, term.scalar),
            Node::Integer(affine) => self.integer_expression(affine, term.scalar),
            Node::Variable(index) => format!("v{index}"),
            Node::Load(index) => self.access(*index),
            Node::Unary(operation, operand) => self.unary(*operation, operand, term.scalar),
            Node::Binary(operator, _) if operator.is_logical() && !self.is_c => {
                format!("merge(1_4, 0_4, {})", self.condition(term))
            }
            Node::Binary(operator, operands) => self.binary(*operator, operands, term.scalar),
            Node::Select(parts) => {
                let (test, [then, otherwise]) =
                    (self.condition(&parts[0]), [1, 2].map(|at| self.term(&parts[at])));
                match self.is_c {
                    true => format!("({test} ? {then} : {otherwise})"),
                    false => format!("merge({then}, {otherwise}, {test})"),
                }
            }
        }
    }
}

fn symbol(operator: Operator) -> &'static str {
    Operator::C_SPELLINGS
        .iter()
        .find(|(_, known)| *known == operator)
        .map_or("", |(symbol, _)| symbol)
}
