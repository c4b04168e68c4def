//! Lowers all statements except loops. Branches become predicated assignments.

use super::expressions::Condition;
use super::interpreter::{Interpreter, Item};
use super::locations::Location;
use super::symbolic::Resolved;
use super::values::{Contents, Number};
use crate::syntax::{self, Declaration, Expr, ExprKind, Statement};
use crate::{Operator, UnsupportedLoop, UnsupportedReason};

impl Interpreter<'_> {
    pub(super) fn mark_unsupported(&mut self, line: u32, reason: UnsupportedReason) {
        self.items.push(Item::Unsupported(UnsupportedLoop { line, reason }));
    }

    pub(super) fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
        self.steps += 1;
        match statement {
            Statement::Declare(declared) => _ = self.declaration(declared, true),
            Statement::Evaluate(expr) => self.evaluate(expr),
            Statement::Calls(run) => {
                let watched = self.watched.as_ref().and_then(|callee| run.get(&callee.name));
                watched.into_iter().flatten().for_each(|call| self.evaluate(call));
            }
            Statement::Block(within) => self.scoped(|interpreter| interpreter.statements(within)),
            Statement::If { condition, then, otherwise } => self.branch(condition, then, otherwise),
            Statement::Loop(it) => self.scoped(|interpreter| interpreter.loop_statement(it)),
            Statement::Return { value, line } => {
                value.iter().for_each(|value| self.evaluate(value));
                self.mark_unsupported(*line, UnsupportedReason::Return);
            }
            Statement::Other { what, line, within } => {
                self.mark_unsupported(*line, UnsupportedReason::Other(what.clone()));
                self.statements(within);
                self.invalidate_changed(within);
            }
        }
    }

    /// The variables in scope that the statements modify.
    pub(super) fn changed_by(&mut self, statements: &[Statement]) -> Vec<usize> {
        let mut changed: Vec<usize> = syntax::changed_names(statements)
            .into_iter()
            .filter_map(|name| self.find(name))
            .collect();
        // Members count too, such as the `n` of `list->n++`.
        syntax::visit_expressions(statements, &mut |expr| {
            if let ExprKind::Assign { target, .. } = &expr.form
                && let ExprKind::Member(record, _) = &target.form
                && match &record.form {
                    ExprKind::Dereference(pointer) => {
                        pointer.name().is_some_and(|name| self.find(name).is_some())
                    }
                    _ => record.name().is_some_and(|name| self.find(name).is_some()),
                }
                && let Ok(Location::Variable(index)) = self.location(target)
            {
                changed.push(index);
            }
        });
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    fn invalidate_changed(&mut self, statements: &[Statement]) {
        for index in self.changed_by(statements) {
            self.invalidate(
                index,
                UnsupportedReason::NonAffineUpdate(self.variables[index].name.clone()),
            );
        }
    }

    pub(super) fn evaluate(&mut self, expr: &Expr) {
        let Err(reason) = self.value(expr) else { return };
        expr.visit(&mut |part| {
            if let Some(index) = part.changed_name().and_then(|name| self.find(name)) {
                self.invalidate(index, reason.clone());
            }
        });
        self.mark_unsupported(expr.line, reason);
    }

    pub(super) fn declaration(&mut self, declared: &Declaration, takes_value: bool) -> usize {
        let layout = self.layout(&declared.of_type);
        let index = self.declare(&declared.name, layout);
        if let Some(value) = declared.value.as_ref().filter(|_| takes_value)
            && let Err(reason) = self
                .value(value)
                .and_then(|value| self.write(&Location::Variable(index), value, declared.line))
        {
            self.invalidate(index, reason.clone());
            self.mark_unsupported(declared.line, reason);
        }
        index
    }

    fn branch(&mut self, test: &Expr, then: &[Statement], otherwise: &[Statement]) {
        let condition = self.condition(test);
        let is_decided = condition.as_ref().ok().and_then(Condition::as_constant);

        // A loop is worth modelling even if its branch is not taken at these sizes.
        if let Some(holds) =
            is_decided.filter(|&holds| !syntax::has_loops(if holds { otherwise } else { then }))
        {
            self.deciding |= condition.as_ref().map_or(0, Condition::sizes);
            return self.statements(if holds { then } else { otherwise });
        }
        let (outer, start) = (self.guard.clone(), self.items.len());
        let guards = match condition
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|it| self.guards(it.number.clone()))
        {
            Ok(guards) => guards.map(|guard| Some(guard.term)),
            Err(reason) => {
                self.mark_unsupported(test.line, reason);
                [outer.clone(), outer.clone()]
            }
        };
        let guard_items = self.items.len();
        let changed = [self.changed_by(then), self.changed_by(otherwise)].concat();
        let before = self.contents_of(&changed);
        let [after_then, after_otherwise] =
            [(then, &guards[0]), (otherwise, &guards[1])].map(|(part, guard)| {
                self.restore(&changed, &before);
                self.guard.clone_from(guard);
                self.statements(part);
                self.contents_of(&changed)
            });
        self.guard = outer;

        let mut all_known = true;
        for ((&index, then), otherwise) in changed.iter().zip(after_then).zip(after_otherwise) {
            let joined = match (then, otherwise, &condition, is_decided) {
                (contents, _, _, Some(true)) | (_, contents, _, Some(false)) => Some(contents),
                (
                    Contents::SymbolicInt(then),
                    Contents::SymbolicInt(otherwise),
                    Ok(condition),
                    _,
                ) => condition.pick(&then, &otherwise).ok().map(|it| Contents::SymbolicInt(Ok(it))),
                (Contents::Pointer(then), Contents::Pointer(otherwise), ..)
                    if then.offset_from(&otherwise) == Some(Default::default()) =>
                {
                    Some(Contents::Pointer(then))
                }
                _ => None,
            };
            all_known &= joined.is_some();
            match joined {
                Some(contents) => self.variables[index].contents = contents,
                None => self.invalidate(
                    index,
                    UnsupportedReason::NonAffineUpdate(self.variables[index].name.clone()),
                ),
            }
        }
        // A branch such as `if (end > n) end = n` only computes a loop bound, and is not counted as
        // work.
        let sets_bound = |item: &Item| matches!(item, Item::Assignment(it) if matches!(it.target, crate::Target::Variable(index) if changed.contains(&index)));
        match all_known && self.items[guard_items..].iter().all(sets_bound) {
            true if guards[0].is_some() => self.items.truncate(start),
            _ => self.items.push(Item::Note(format!(
                "The code under the condition at line {} is counted as if it always ran.",
                test.line
            ))),
        }
    }

    /// The predicates of the `then` branch and of the `else` branch.
    fn guards(&mut self, condition: Number) -> Resolved<[Number; 2]> {
        let holds = self.store_in_temporary(condition)?;
        let fails = holds.clone().binary(Operator::Equal, Number::literal(0));
        let mut within = |own: Number| match self.guard.clone() {
            Some(term) => {
                self.store_in_temporary(Number::computed(term).binary(Operator::And, own))
            }
            None => Ok(own),
        };
        Ok([within(holds)?, within(fails)?])
    }
}
