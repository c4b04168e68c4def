//! The abstract syntax tree that the C and Fortran front ends share. Sizes are still symbolic here.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::constant::Constant;
use crate::{Operator, Scalar};

pub type Name = Rc<str>;

/// The maximum nesting depth of expressions, statements, types and macro arguments.
pub const MAX_NESTING: usize = 250;

#[derive(Default)]
pub struct TranslationUnit {
    pub globals: Vec<Declaration>,
    pub functions: Vec<Function>,
    pub records: HashMap<Name, Vec<Field>>,
    /// The macros and enumerators whose values are integer constants.
    pub constants: HashMap<Name, Constant>,
    /// Fortran's pointers and assumed-shape arrays, which need not be contiguous.
    pub maybe_strided: BTreeSet<Name>,
    pub warnings: Vec<String>,
}

/// A member of a C struct or of a Fortran derived type.
pub struct Field {
    pub name: Name,
    pub of_type: Type,
}

pub struct Function {
    /// The name, which is empty for statements outside any function, as in Kerncraft's kernel
    /// files.
    pub name: Name,
    pub file: Name,
    pub parameters: Vec<Name>,
    /// Whether every argument is passed as C passes it, or in Fortran as a bare address.
    pub has_plain_arguments: bool,
    /// The body, which starts with the declarations of the parameters.
    pub body: Vec<Statement>,
}

#[derive(Debug, Clone)]
pub enum Type {
    Scalar(Scalar),
    Pointer { to: Rc<Type>, may_alias: bool },
    Array { of: Rc<Type>, lower: Option<Rc<Expr>>, length: Option<Rc<Expr>> },
    Record(Name),
    Unknown(Name),
}

#[derive(Debug, Clone)]
pub struct Declaration {
    pub name: Name,
    pub of_type: Type,
    pub value: Option<Expr>,
    pub line: u32,
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub form: ExprKind,
    pub line: u32,
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    /// An `int` if the value fits, and otherwise a `long`.
    Integer(i64),
    Real(f64, Scalar),
    Name(Name),
    Index(Box<Expr>, Box<Expr>),
    Member(Box<Expr>, Name),
    Dereference(Box<Expr>),
    Address(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Select(Box<[Expr; 3]>),
    Call(Name, Vec<Expr>),
    Cast(Type, Box<Expr>),
    SizeOf(Type),
    /// An assignment, compound assignment or increment. `is_postfix` marks `i++`, which yields the
    /// old value.
    Assign {
        target: Box<Expr>,
        operator: Option<Operator>,
        value: Box<Expr>,
        is_postfix: bool,
    },
    Sequence(Vec<Expr>),
    /// An unsupported construct, described by a noun phrase.
    Other(Name),
}

#[derive(Debug, Clone)]
pub enum Statement {
    Declare(Declaration),
    Evaluate(Expr),
    /// A block with its own scope.
    Block(Vec<Statement>),
    If {
        condition: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    Loop(Box<Loop>),
    Return {
        value: Option<Expr>,
        line: u32,
    },
    /// Consecutive calls that modify no variable, by callee. Only call summaries contain these.
    Calls(HashMap<Name, Vec<Expr>>),
    /// An unsupported statement, described by a noun phrase. It may contain loops.
    Other {
        what: Name,
        line: u32,
        within: Vec<Statement>,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Loop {
    /// The initialisation, such as `int i = 0`.
    pub start: Vec<Statement>,
    pub condition: Option<Expr>,
    /// The end value of a Fortran `do` loop, which replaces the condition and works in either
    /// direction.
    pub limit: Option<Expr>,
    /// Whether the condition is tested after the body, as in `do … while`.
    pub tests_after: bool,
    /// Whether this is an array assignment or a `forall`, which reads all operands before it
    /// writes.
    pub is_implied: bool,
    /// The update expressions, such as `i++`.
    pub advance: Vec<Expr>,
    pub body: Vec<Statement>,
    /// The loop's directives, without `#pragma` or `!$`.
    pub pragmas: Vec<String>,
    pub line: u32,
    pub last_line: u32,
}

impl ExprKind {
    pub fn constant(constant: Constant, line: u32) -> Self {
        let plain = Self::Integer(constant.bits);
        match Constant::signed(constant.bits) == constant {
            true => plain,
            false => Self::Cast(Type::Scalar(constant.scalar), Expr::new(plain, line).into()),
        }
    }

    /// Selects the part `re` or `im`. The result is assignable only if `number` is an array
    /// element.
    pub fn complex_part(number: Expr, part: &str) -> Self {
        match number.form {
            Self::Index(..) => Self::Member(number.into(), part.into()),
            _ => {
                Self::Call(if part == "im" { "__imag__" } else { "__real__" }.into(), vec![number])
            }
        }
    }

    /// Builds a complex number from its parts.
    pub fn complex(real: Expr, imaginary: Expr) -> Self {
        Self::Call("__builtin_complex".into(), vec![real, imaginary])
    }
}

impl Expr {
    pub fn new(form: ExprKind, line: u32) -> Self {
        Self { form, line }
    }

    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        let line = left.line;
        Self::new(ExprKind::Binary(operator, left.into(), right.into()), line)
    }

    pub fn assign(target: Self, operator: Option<Operator>, value: Self) -> Self {
        let (line, target, value) = (target.line, target.into(), value.into());
        Self::new(ExprKind::Assign { target, operator, value, is_postfix: false }, line)
    }

    pub fn name(&self) -> Option<&Name> {
        match &self.form {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Matches `i++`, `i -= 2` and `i = i + 2`, and returns the variable, the operator and the
    /// amount.
    pub fn as_increment(&self) -> Option<(&Name, Operator, &Expr)> {
        let ExprKind::Assign { target, operator, value, .. } = &self.form else { return None };
        let name = target.name()?;
        let (operator, amount) = match (operator, &value.form) {
            (Some(operator), _) => (*operator, &**value),
            (None, ExprKind::Binary(operator, left, right)) if left.name() == Some(name) => {
                (*operator, &**right)
            }
            (None, ExprKind::Binary(Operator::Add, left, right)) if right.name() == Some(name) => {
                (Operator::Add, &**left)
            }
            _ => return None,
        };
        matches!(operator, Operator::Add | Operator::Subtract).then_some((name, operator, amount))
    }

    /// Visits this expression and its subexpressions in pre-order.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Expr)) {
        visitor(self);
        match &self.form {
            ExprKind::Index(left, right)
            | ExprKind::Binary(_, left, right)
            | ExprKind::Assign { target: left, value: right, .. } => {
                left.visit(visitor);
                right.visit(visitor);
            }
            ExprKind::Member(inner, _)
            | ExprKind::Dereference(inner)
            | ExprKind::Address(inner)
            | ExprKind::Negate(inner)
            | ExprKind::Cast(_, inner) => inner.visit(visitor),
            ExprKind::Select(parts) => parts.iter().for_each(|part| part.visit(visitor)),
            ExprKind::Call(_, parts) | ExprKind::Sequence(parts) => {
                parts.iter().for_each(|part| part.visit(visitor))
            }
            ExprKind::Integer(_)
            | ExprKind::Real(..)
            | ExprKind::Name(_)
            | ExprKind::SizeOf(_)
            | ExprKind::Other(_) => {}
        }
    }

    /// The variable that this node itself assigns to or takes the address of.
    pub fn changed_name(&self) -> Option<&Name> {
        match &self.form {
            ExprKind::Assign { target, .. } | ExprKind::Address(target) => target.name(),
            _ => None,
        }
    }
}

impl Statement {
    /// A copy in which `new` has replaced the statements of the block, the branches or the loop
    /// body.
    pub fn with_parts(&self, new: impl Fn(&[Self]) -> Vec<Self>) -> Self {
        match self {
            Self::Block(part) => Self::Block(new(part)),
            Self::If { condition, then, otherwise } => Self::If {
                condition: condition.clone(),
                then: new(then),
                otherwise: new(otherwise),
            },
            Self::Loop(it) => Self::Loop(Loop { body: new(&it.body), ..(**it).clone() }.into()),
            other => other.clone(),
        }
    }
}

/// Visits every statement, including the nested ones.
pub fn visit_statements<'a>(statements: &'a [Statement], visitor: &mut impl FnMut(&'a Statement)) {
    for statement in statements {
        visitor(statement);
        let parts: [&[Statement]; 2] = match statement {
            Statement::Block(within) | Statement::Other { within, .. } => [within, &[]],
            Statement::If { then, otherwise, .. } => [then, otherwise],
            Statement::Loop(it) => [&it.start, &it.body],
            _ => continue,
        };
        parts.into_iter().for_each(|part| visit_statements(part, visitor));
    }
}

pub fn has_loops(statements: &[Statement]) -> bool {
    let mut found = false;
    visit_statements(statements, &mut |it| found |= matches!(it, Statement::Loop(_)));
    found
}

/// Visits every expression in the statements.
pub fn visit_expressions<'a>(statements: &'a [Statement], visitor: &mut impl FnMut(&'a Expr)) {
    visit_statements(statements, &mut |statement| match statement {
        Statement::Declare(Declaration { value: Some(it), .. })
        | Statement::Evaluate(it)
        | Statement::If { condition: it, .. }
        | Statement::Return { value: Some(it), .. } => it.visit(visitor),
        Statement::Loop(it) => {
            it.condition
                .iter()
                .chain(&it.limit)
                .chain(&it.advance)
                .for_each(|it| it.visit(visitor));
        }
        _ => {}
    });
}

pub fn changed_names(statements: &[Statement]) -> BTreeSet<&Name> {
    let mut names = BTreeSet::new();
    visit_expressions(statements, &mut |expr| names.extend(expr.changed_name()));
    names
}
