//! Semantic analysis: resolves each name to its role, and rejects loop-carried dependences.

use std::collections::{HashMap, HashSet};

use eaves_result::Precision;

use super::error::{ParseError, error_at};
use super::settings::Settings;
use super::subscript::Constants;
use super::syntax::{Line, Node, NodeKind};
use crate::frame::{MAX_CONSTANTS, MAX_POINTERS, MAX_REDUCTIONS};
use crate::kernel::{Array, Binary, Element, Expr, Kernel, Layout, Statement, Unary};

/// The most operands and operations in one iteration, with `repeat` expanded.
const MAX_SIZE: usize = 4000;

#[derive(Clone, Copy)]
enum Role {
    Array(usize),
    Scalar(usize),
    /// A temporary, with the index of the statement that last assigned it.
    Temporary(usize),
    Reduction(usize),
}

struct Resolver {
    kernel: Kernel,
    constants: Constants,
    /// The names given with `-D`, which override `const`.
    defined: HashSet<String>,
    roles: HashMap<String, Role>,
    /// The index of the statement that holds each element's current value.
    loaded: HashMap<Element, usize>,
    size: usize,
}

pub fn resolve(lines: &[Line], settings: &Settings) -> Result<Kernel, ParseError> {
    let Settings { precision, line_bytes, .. } = *settings;
    let defines = settings.defines.iter().map(|(name, value)| (name.to_lowercase(), *value));
    let line = ("line".to_owned(), (line_bytes / precision.bytes()) as f64);
    let mut resolver = Resolver {
        kernel: Kernel {
            name: String::new(),
            summary: String::new(),
            source: String::new(),
            precision,
            line_bytes,
            arrays: Vec::new(),
            constants: Vec::new(),
            reductions: Vec::new(),
            body: Vec::new(),
        },
        defined: defines.clone().map(|(name, _)| name).collect(),
        constants: Constants { values: [line].into_iter().chain(defines).collect() },
        roles: HashMap::new(),
        loaded: HashMap::new(),
        size: 0,
    };
    resolver.lines(lines)?;
    if resolver.kernel.arrays.is_empty() {
        return error_at(0, "a kernel needs an array, as in a[i] = b[i] + c[i] * d[i]");
    }
    Ok(resolver.kernel)
}

/// If `value` combines `name` with other terms, returns those terms with their operators.
fn reduction<'a>(name: &str, value: &'a Node) -> Option<Vec<(Binary, &'a Node)>> {
    let is_it = |node: &Node| matches!(&node.kind, NodeKind::Name(found) if found == name);
    match &value.kind {
        _ if is_it(value) => Some(Vec::new()),
        NodeKind::Binary(Binary::Div, ..) => None,
        NodeKind::Binary(operator, left, right) if is_it(right) && *operator != Binary::Sub => {
            Some(vec![(*operator, left)])
        }
        NodeKind::Binary(operator, left, right) => {
            reduction(name, left).map(|terms| [terms, vec![(*operator, &**right)]].concat())
        }
        _ => None,
    }
}

impl Resolver {
    /// Counts one operand or operation against the size limit.
    fn count_node(&mut self, at: usize) -> Result<(), ParseError> {
        self.size += 1;
        match self.size {
            ..=MAX_SIZE => Ok(()),
            _ => error_at(at, "an iteration has at most 4,000 operands and operations"),
        }
    }

    fn push(&mut self, statement: Statement) -> usize {
        self.kernel.body.push(statement);
        self.kernel.body.len() - 1
    }

    fn lines(&mut self, lines: &[Line]) -> Result<(), ParseError> {
        lines.iter().try_for_each(|line| match line {
            Line::Const { at, name, value } => {
                self.count_node(*at)?;
                let is_set = self.constants.values.contains_key(name) && !self.defined.remove(name);
                if is_set || name == "i" || self.roles.contains_key(name) {
                    return error_at(*at, format!("{name} is already in use"));
                }
                let value = self.constants.value(value)?;
                self.constants.values.entry(name.clone()).or_insert(value);
                Ok(())
            }
            Line::Read(node @ Node { kind: NodeKind::Element(..), .. }) => {
                self.expr(node).map(drop)
            }
            Line::Read(node) => error_at(node.at, "expected an element, as in read a[i]"),
            Line::Assign(target, value) => self.assign(target, value),
            Line::Repeat(count, body) => match self.constants.value(count)? {
                times @ 1.0.. if times.fract() == 0.0 => (0..times as usize)
                    .try_for_each(|_| self.count_node(count.at).and_then(|()| self.lines(body))),
                _ => error_at(count.at, "expected a whole number from 1 up"),
            },
        })
    }

    fn assign(&mut self, target: &Node, value: &Node) -> Result<(), ParseError> {
        let NodeKind::Name(name) = &target.kind else {
            let element = self.element(target, true)?;
            let value = self.expr(value)?;
            let statement = self.push(Statement::Store(element, value));
            self.loaded.insert(element, statement);
            return Ok(());
        };
        let (at, role) = (target.at, self.roles.get(name).copied());
        if name == "i" || self.constants.values.contains_key(name) {
            return error_at(at, format!("{name} cannot be assigned to"));
        }
        let terms = reduction(name, value).filter(|terms| !terms.is_empty());
        if let (None | Some(Role::Reduction(_)), Some(terms)) = (role, terms) {
            return terms
                .into_iter()
                .try_for_each(|(operator, term)| self.reduce(at, name, operator, term));
        }
        let value = self.expr(value)?;
        match self.roles.get(name) {
            None | Some(Role::Temporary(_)) => {}
            Some(Role::Array(_)) => {
                return error_at(at, format!("{name} is an array: write {name}[i]"));
            }
            Some(_) => return loop_carried_dependence(at, name),
        }
        let statement = self.push(Statement::Let(value));
        self.roles.insert(name.clone(), Role::Temporary(statement));
        Ok(())
    }

    fn reduce(
        &mut self,
        at: usize,
        name: &str,
        operator: Binary,
        term: &Node,
    ) -> Result<(), ParseError> {
        let kind = if operator == Binary::Sub { Binary::Add } else { operator };
        let reductions = &mut self.kernel.reductions;
        let number = match self.roles.get(name) {
            Some(&Role::Reduction(number)) if reductions[number] == kind => number,
            Some(_) => return loop_carried_dependence(at, name),
            None if reductions.len() == MAX_REDUCTIONS => {
                return error_at(at, format!("a kernel has at most {MAX_REDUCTIONS} reductions"));
            }
            None => {
                reductions.push(kind);
                reductions.len() - 1
            }
        };
        self.roles.insert(name.to_owned(), Role::Reduction(number));
        let value = self.expr(term)?;
        self.push(Statement::Reduce(number, operator, value));
        Ok(())
    }

    fn expr(&mut self, node: &Node) -> Result<Expr, ParseError> {
        self.count_node(node.at)?;
        Ok(match &node.kind {
            NodeKind::Number(value) => Expr::Constant(self.constant(node.at, *value)?),
            NodeKind::Unary(Unary::Negate, operand)
                if matches!(operand.kind, NodeKind::Number(_)) =>
            {
                Expr::Constant(self.constant(node.at, self.constants.value(node)?)?)
            }
            NodeKind::Name(name) => self.name(node.at, name)?,
            NodeKind::Element(..) => {
                let element = self.element(node, false)?;
                if !self.loaded.contains_key(&element) {
                    self.kernel.arrays[element.array].is_read = true;
                    let statement = self.push(Statement::Load(element));
                    self.loaded.insert(element, statement);
                }
                Expr::Value(self.loaded[&element])
            }
            NodeKind::Unary(operator, operand) => {
                Expr::Unary(*operator, self.expr(operand)?.into())
            }
            NodeKind::Binary(operator, left, right) => {
                Expr::Binary(*operator, self.expr(left)?.into(), self.expr(right)?.into())
            }
        })
    }

    fn name(&mut self, at: usize, name: &str) -> Result<Expr, ParseError> {
        match (self.roles.get(name), self.constants.values.get(name)) {
            _ if name == "i" => error_at(at, "i may appear only in a subscript"),
            (_, Some(&value)) => self.constant(at, value).map(Expr::Constant),
            (Some(Role::Scalar(number)), _) => Ok(Expr::Constant(*number)),
            (Some(Role::Temporary(statement)), _) => Ok(Expr::Value(*statement)),
            (Some(Role::Reduction(_)), _) => loop_carried_dependence(at, name),
            (Some(Role::Array(_)), _) => {
                error_at(at, format!("{name} is an array: write {name}[i]"))
            }
            (None, None) => {
                // The value is below 1, so that repeated passes converge, and has a dense mantissa,
                // as real data does.
                let value = 0.7 - self.kernel.constants.len() as f64 / 101.0;
                let number = self.constant(at, value)?;
                self.roles.insert(name.to_owned(), Role::Scalar(number));
                Ok(Expr::Constant(number))
            }
        }
    }

    fn constant(&mut self, at: usize, value: f64) -> Result<usize, ParseError> {
        let is_single = self.kernel.precision == Precision::Single;
        let value = if is_single { f64::from(value as f32) } else { value };
        let constants = &mut self.kernel.constants;
        if let Some(number) = constants.iter().position(|known| known.to_bits() == value.to_bits())
        {
            return Ok(number);
        }
        if constants.len() == MAX_CONSTANTS {
            return error_at(
                at,
                format!("a kernel has at most {MAX_CONSTANTS} numbers and scalars"),
            );
        }
        constants.push(value);
        Ok(constants.len() - 1)
    }

    fn element(&mut self, node: &Node, is_store: bool) -> Result<Element, ParseError> {
        let NodeKind::Element(name, subscript) = &node.kind else {
            return error_at(node.at, "expected an element, such as a[i]");
        };
        let (array, offset) = match &subscript.kind {
            NodeKind::Element(indices, inner) => {
                if self.constants.subscript(inner)? != (1, 0) {
                    return error_at(inner.at, "an array of indices is read as k[i]");
                }
                // Arrays are numbered in textual order, so the outer array comes first.
                let known = self.roles.get(indices).copied();
                let next = self.kernel.arrays.len() + usize::from(!self.roles.contains_key(name));
                let number = if let Some(Role::Array(number)) = known { number } else { next };
                let array = self.array(node.at, name, Layout::Indexed(number), false, 0)?;
                self.array(subscript.at, indices, Layout::Strided(1), true, 0)?;
                (array, 0)
            }
            _ => {
                let (stride, offset) = self.constants.subscript(subscript)?;
                (self.array(node.at, name, Layout::Strided(stride), false, offset)?, offset)
            }
        };
        let entry = &mut self.kernel.arrays[array];
        entry.is_written |= is_store;
        let stride = entry.stride() as i64;
        let phases: HashSet<i64> =
            entry.offsets.iter().map(|offset| offset.rem_euclid(stride)).collect();
        if entry.is_written && phases.len() < entry.offsets.len() {
            let problem = "is written, so no two iterations may touch the same element of it";
            return error_at(node.at, format!("{name} {problem}; write to another array"));
        }
        Ok(Element { array, offset })
    }

    fn array(
        &mut self,
        at: usize,
        name: &str,
        layout: Layout,
        holds_indices: bool,
        offset: i64,
    ) -> Result<usize, ParseError> {
        let arrays = &mut self.kernel.arrays;
        let number = match self.roles.get(name) {
            Some(Role::Array(number)) => *number,
            None if name != "i" && !self.constants.values.contains_key(name) => {
                if arrays.len() == MAX_POINTERS {
                    return error_at(at, format!("a kernel has at most {MAX_POINTERS} arrays"));
                }
                let (name, offsets) = (name.to_owned(), Vec::new());
                let (is_read, is_written) = (holds_indices, false);
                arrays.push(Array { name, layout, holds_indices, is_read, is_written, offsets });
                arrays.len() - 1
            }
            _ => return error_at(at, format!("{name} is a scalar, and takes no subscript")),
        };
        self.roles.insert(name.to_owned(), Role::Array(number));
        let array = &mut arrays[number];
        if array.holds_indices != holds_indices {
            return error_at(at, format!("{name} cannot hold both indices and numbers"));
        }
        if array.layout != layout {
            return error_at(at, format!("the subscripts of {name} may differ only by a constant"));
        }
        if let Err(place) = array.offsets.binary_search(&offset) {
            array.offsets.insert(place, offset);
        }
        Ok(number)
    }
}

fn loop_carried_dependence<T>(at: usize, name: &str) -> Result<T, ParseError> {
    let problem = "carries a value from one iteration to the next, which only a reduction may do";
    error_at(at, format!("{name} {problem}: {name} += …, {name} *= …, or {name} = max({name}, …)"))
}
