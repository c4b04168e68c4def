//! What the C and Fortran readers both produce. Sizes are still names here.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::scalar::Constant;
use crate::{Operator, Scalar};

pub type Name = Rc<str>;

/// How deep expressions, statements, types and macro arguments may nest.
pub const MAX_NESTING: usize = 250;

#[derive(Default)]
pub struct Unit {
    pub globals: Vec<Declaration>,
    pub functions: Vec<Function>,
    pub records: HashMap<Name, Vec<(Name, Type)>>,
    /// Macros and enumerators that stand for a whole number.
    pub constants: HashMap<Name, Constant>,
    /// Fortran's pointers and assumed-shape arrays, which need not be contiguous.
    pub maybe_strided: BTreeSet<Name>,
    pub warnings: Vec<String>,
}

pub struct Function {
    /// Empty for statements outside any function, as in Kerncraft's kernel files.
    pub name: Name,
    pub file: Name,
    pub parameters: Vec<Name>,
    /// Whether each is passed as C passes it, or in Fortran by its address alone.
    pub has_plain_arguments: bool,
    /// It starts with the declarations of the parameters.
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
    pub form: Form,
    pub line: u32,
}

#[derive(Debug, Clone)]
pub enum Form {
    /// An `int` if that can hold it, and else a `long`.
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
    /// `gives_old` is for `i++`.
    Assign {
        target: Box<Expr>,
        operator: Option<Operator>,
        value: Box<Expr>,
        gives_old: bool,
    },
    Sequence(Vec<Expr>),
    /// Something that cannot be modelled, as a noun.
    Other(Name),
}

#[derive(Debug, Clone)]
pub enum Statement {
    Declare(Declaration),
    Evaluate(Expr),
    /// With a scope of its own.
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
    /// Calls that change no variable, by the function that is called. Only an outline has them.
    Calls(HashMap<Name, Vec<Expr>>),
    /// Something that cannot be modelled, as a noun. There may be loops within it.
    Other {
        what: Name,
        line: u32,
        within: Vec<Statement>,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Loop {
    pub start: Vec<Statement>,
    pub condition: Option<Expr>,
    /// Fortran's last value, which holds in either direction, in place of a condition.
    pub limit: Option<Expr>,
    /// For `do … while`.
    pub tests_after: bool,
    /// For an array assignment or a `forall`, which reads all its operands before it writes any.
    pub is_implied: bool,
    pub advance: Vec<Expr>,
    pub body: Vec<Statement>,
    /// Without `#pragma` or `!$`.
    pub pragmas: Vec<String>,
    pub line: u32,
    pub last_line: u32,
}

impl Form {
    pub fn constant(constant: Constant, line: u32) -> Self {
        let plain = Self::Integer(constant.bits);
        match Constant::signed(constant.bits) == constant {
            true => plain,
            false => Self::Cast(Type::Scalar(constant.scalar), Expr::new(plain, line).into()),
        }
    }

    /// The part `re` or `im`. Only that of an array's element can be assigned to.
    pub fn complex_part(number: Expr, part: &str) -> Self {
        match number.form {
            Self::Index(..) => Self::Member(number.into(), part.into()),
            _ => {
                Self::Call(if part == "im" { "__imag__" } else { "__real__" }.into(), vec![number])
            }
        }
    }

    /// A complex number of these parts.
    pub fn complex(real: Expr, imaginary: Expr) -> Self {
        Self::Call("__builtin_complex".into(), vec![real, imaginary])
    }
}

impl Expr {
    pub fn new(form: Form, line: u32) -> Self {
        Self { form, line }
    }

    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        let line = left.line;
        Self::new(Form::Binary(operator, left.into(), right.into()), line)
    }

    pub fn assign(target: Self, operator: Option<Operator>, value: Self) -> Self {
        let (line, target, value) = (target.line, target.into(), value.into());
        Self::new(Form::Assign { target, operator, value, gives_old: false }, line)
    }

    pub fn name(&self) -> Option<&Name> {
        match &self.form {
            Form::Name(name) => Some(name),
            _ => None,
        }
    }

    /// For `i++`, `i -= 2` and `i = i + 2`: the variable, the operator and the amount.
    pub fn as_increment(&self) -> Option<(&Name, Operator, &Expr)> {
        let Form::Assign { target, operator, value, .. } = &self.form else { return None };
        let name = target.name()?;
        let (operator, amount) = match (operator, &value.form) {
            (Some(operator), _) => (*operator, &**value),
            (None, Form::Binary(operator, left, right)) if left.name() == Some(name) => {
                (*operator, &**right)
            }
            (None, Form::Binary(Operator::Add, left, right)) if right.name() == Some(name) => {
                (Operator::Add, &**left)
            }
            _ => return None,
        };
        matches!(operator, Operator::Add | Operator::Subtract).then_some((name, operator, amount))
    }

    /// This and everything in it.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Expr)) {
        visitor(self);
        match &self.form {
            Form::Index(left, right)
            | Form::Binary(_, left, right)
            | Form::Assign { target: left, value: right, .. } => {
                left.visit(visitor);
                right.visit(visitor);
            }
            Form::Member(inner, _)
            | Form::Dereference(inner)
            | Form::Address(inner)
            | Form::Negate(inner)
            | Form::Cast(_, inner) => inner.visit(visitor),
            Form::Select(parts) => parts.iter().for_each(|part| part.visit(visitor)),
            Form::Call(_, parts) | Form::Sequence(parts) => {
                parts.iter().for_each(|part| part.visit(visitor))
            }
            Form::Integer(_)
            | Form::Real(..)
            | Form::Name(_)
            | Form::SizeOf(_)
            | Form::Other(_) => {}
        }
    }

    /// The variable that this very node assigns to, or hands out the address of.
    pub fn changed_name(&self) -> Option<&Name> {
        match &self.form {
            Form::Assign { target, .. } | Form::Address(target) => target.name(),
            _ => None,
        }
    }
}

impl Statement {
    /// With the statements of its block, branches or body replaced.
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

/// Every statement, also the nested ones.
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

/// Every expression in some statements.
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
