//! Statements other than loops.

use super::expressions::Condition;
use super::places::Location;
use super::values::{Held, Known, Number};
use super::{Item, Obstacle, Refusal, Walk};
use crate::Operator;
use crate::syntax::{self, Declaration, Expr, Form, Statement};

impl Walk<'_> {
    pub(super) fn block(&mut self, line: u32, obstacle: Obstacle) {
        self.items.push(Item::Blocked(Refusal { line, obstacle }));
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
                let watched = self.watched.as_ref().and_then(|(name, _)| run.get(name));
                watched.into_iter().flatten().for_each(|call| self.evaluate(call));
            }
            Statement::Block(within) => self.scoped(|walk| walk.statements(within)),
            Statement::If { condition, then, otherwise } => self.branch(condition, then, otherwise),
            Statement::Loop(it) => self.scoped(|walk| walk.any_loop(it)),
            Statement::Return { value, line } => {
                value.iter().for_each(|value| self.evaluate(value));
                self.block(*line, Obstacle::Return);
            }
            Statement::Other { what, line, within } => {
                self.block(*line, Obstacle::Other(what.clone()));
                self.statements(within);
                self.forget_all(within);
            }
        }
    }

    /// The variables in scope that some statements change.
    pub(super) fn changed_by(&mut self, statements: &[Statement]) -> Vec<usize> {
        let mut changed: Vec<usize> = syntax::changed_names(statements)
            .into_iter()
            .filter_map(|name| self.find(name))
            .collect();
        // And members, such as the `n` of `list->n++`.
        syntax::visit_expressions(statements, &mut |expr| {
            if let Form::Assign { target, .. } = &expr.form
                && let Form::Member(record, _) = &target.form
                && match &record.form {
                    Form::Dereference(pointer) => {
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

    fn forget_all(&mut self, statements: &[Statement]) {
        for index in self.changed_by(statements) {
            self.forget(index, Obstacle::Changes(self.variables[index].name.clone()));
        }
    }

    pub(super) fn evaluate(&mut self, expr: &Expr) {
        let Err(obstacle) = self.value(expr) else { return };
        expr.visit(&mut |part| {
            if let Some(index) = part.changed_name().and_then(|name| self.find(name)) {
                self.forget(index, obstacle.clone());
            }
        });
        self.block(expr.line, obstacle);
    }

    pub(super) fn declaration(&mut self, declared: &Declaration, takes_value: bool) -> usize {
        let layout = self.layout(&declared.of_type);
        let index = self.declare(&declared.name, layout);
        if let Some(value) = declared.value.as_ref().filter(|_| takes_value)
            && let Err(obstacle) = self
                .value(value)
                .and_then(|value| self.write(&Location::Variable(index), value, declared.line))
        {
            self.forget(index, obstacle.clone());
            self.block(declared.line, obstacle);
        }
        index
    }

    fn branch(&mut self, test: &Expr, then: &[Statement], otherwise: &[Statement]) {
        let condition = self.condition(test);
        let is_decided = condition.as_ref().ok().and_then(Condition::as_constant);

        // A loop is worth modelling even where these sizes would pass it by.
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
            Err(obstacle) => {
                self.block(test.line, obstacle);
                [outer.clone(), outer.clone()]
            }
        };
        let guard_items = self.items.len();
        let changed = [self.changed_by(then), self.changed_by(otherwise)].concat();
        let before = self.holdings(&changed);
        let [after_then, after_otherwise] =
            [(then, &guards[0]), (otherwise, &guards[1])].map(|(part, guard)| {
                self.restore(&changed, &before);
                self.guard.clone_from(guard);
                self.statements(part);
                self.holdings(&changed)
            });
        self.guard = outer;

        let mut all_known = true;
        for ((&index, then), otherwise) in changed.iter().zip(after_then).zip(after_otherwise) {
            let joined = match (then, otherwise, &condition, is_decided) {
                (held, _, _, Some(true)) | (_, held, _, Some(false)) => Some(held),
                (Held::Whole(then), Held::Whole(otherwise), Ok(condition), _) => {
                    condition.pick(&then, &otherwise).ok().map(|it| Held::Whole(Ok(it)))
                }
                (Held::Pointer(then), Held::Pointer(otherwise), ..)
                    if then.beyond(&otherwise) == Some(Default::default()) =>
                {
                    Some(Held::Pointer(then))
                }
                _ => None,
            };
            all_known &= joined.is_some();
            match joined {
                Some(held) => self.variables[index].held = held,
                None => self.forget(index, Obstacle::Changes(self.variables[index].name.clone())),
            }
        }
        // Such as `if (end > n) end = n`, which is a bound and no work.
        let sets_bound = |item: &Item| matches!(item, Item::Assignment(it) if matches!(it.target, crate::Target::Variable(index) if changed.contains(&index)));
        match all_known && self.items[guard_items..].iter().all(sets_bound) {
            true if guards[0].is_some() => self.items.truncate(start),
            _ => self.items.push(Item::Note(format!(
                "All that the condition at line {} guards is counted, as if it always ran.",
                test.line
            ))),
        }
    }

    /// When the first branch runs, and when the second.
    fn guards(&mut self, condition: Number) -> Known<[Number; 2]> {
        let holds = self.kept(condition)?;
        let fails = holds.clone().binary(Operator::Equal, Number::literal(0));
        let mut within = |own: Number| match self.guard.clone() {
            Some(term) => self.kept(Number::computed(term).binary(Operator::And, own)),
            None => Ok(own),
        };
        Ok([within(holds)?, within(fails)?])
    }
}
