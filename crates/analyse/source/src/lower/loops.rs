//! Lowers loops: their bounds, their induction variables, and the full unrolling of short ones.

use super::interpreter::{Interpreter, Item, LoopItem};
use super::normalise::side_effects_of;
use super::symbolic::{Resolved, SymbolicInt};
use super::values::{Address, Contents, Value};
use crate::affine::MAX_MAGNITUDE;
use crate::syntax::{self, Expr, ExprKind, Statement};
use crate::worksharing::{CLAUSES, clause};
use crate::{Affine, Loop, MAX_DEPTH, Operator, UnsupportedReason};

/// An innermost loop with at most this trip count, such as one over x, y and z, is fully unrolled.
const MAX_UNROLLED_TRIPS: i64 = 8;

/// The loop variable, with its step.
struct LoopCounter<'a> {
    variable: usize,
    step: Resolved<SymbolicInt>,
    /// The other update expressions in the loop header.
    others: Vec<&'a Expr>,
}

/// A variable that changes by a constant in each iteration.
pub(super) struct InductionVariable {
    variable: usize,
    start: Contents,
    step: i64,
}

impl Interpreter<'_> {
    pub(super) fn loop_statement(&mut self, it: &syntax::Loop) {
        self.statements(&it.start);
        let Some(mut reason) = self.counted_loop(it, None) else { return };
        if reason == UnsupportedReason::UnknownTripCount {
            match self.with_counter(it) {
                Ok(counted) => {
                    self.counted_loop(&counted, Some(reason));
                    // The final test, which ends the loop, has side effects too.
                    let last_test = it.condition.iter().filter(|_| !it.tests_after);
                    return last_test.for_each(|test| self.statements(&side_effects_of(test)));
                }
                Err(why) => reason = why,
            }
        }
        let effects = it.condition.iter().flat_map(side_effects_of);
        let body = effects.chain(it.body.iter().cloned()).collect();
        self.counted_loop(&syntax::Loop { body, ..it.clone() }, Some(reason));
    }

    pub(super) fn contents_of(&self, variables: &[usize]) -> Vec<Contents> {
        variables.iter().map(|&index| self.variables[index].contents.clone()).collect()
    }

    pub(super) fn restore(&mut self, variables: &[usize], contents_of: &[Contents]) {
        for (&index, contents) in variables.iter().zip(contents_of) {
            self.variables[index].contents = contents.clone();
        }
    }

    /// Lowers a counted loop. If the header gives no trip count, the loop is recorded as
    /// unsupported with `fallback_reason`. Without a `fallback_reason`, nothing is recorded and the
    /// reason is returned.
    fn counted_loop(
        &mut self,
        it: &syntax::Loop,
        fallback_reason: Option<UnsupportedReason>,
    ) -> Option<UnsupportedReason> {
        let mut changed = self.changed_by(&it.body);
        let counter = self.counter(it).filter(|counter| {
            !changed.contains(&counter.variable)
                && it.condition.iter().all(|test| side_effects_of(test).is_empty())
        });
        let others =
            counter.as_ref().map_or(it.advance.iter().collect(), |counter| counter.others.clone());
        let advance: Vec<_> = others.into_iter().cloned().map(Statement::Evaluate).collect();
        changed.extend(self.changed_by(&advance));
        changed.sort_unstable();
        changed.dedup();
        let body = [&it.body[..], &advance];

        let on_entry = self.contents_of(&changed);
        let own: Vec<usize> = counter.iter().map(|counter| counter.variable).collect();
        let start = self.contents_of(&own);
        self.depth += 1;
        self.invalidate_loop_variant(&changed);
        let header = counter
            .as_ref()
            .ok_or(UnsupportedReason::UnknownTripCount)
            .and_then(|counter| self.header(it, counter));
        self.depth -= 1;
        let header = match (header, fallback_reason) {
            (Err(UnsupportedReason::UnknownTripCount), Some(why)) => Err(why),
            // A bound may change along with the counter, as in `i < j; i++, j--`.
            (
                Err(
                    why @ (UnsupportedReason::UnknownTripCount
                    | UnsupportedReason::NonAffineUpdate(_)),
                ),
                None,
            ) => {
                self.restore(&changed, &on_entry);
                self.restore(&own, &start);
                return Some(if it.limit.is_none() {
                    UnsupportedReason::UnknownTripCount
                } else {
                    why
                });
            }
            (header, _) => header,
        };
        let counted = counter.as_ref().map(|counter| counter.variable).zip(header.as_ref().ok());

        if let Some((variable, (header, sizes))) = counted
            && let Some(values) = self.unrolled_values(it, header, *sizes)
        {
            self.restore(&changed, &on_entry);
            for value in values {
                self.variables[variable].contents =
                    Contents::SymbolicInt(Ok(SymbolicInt::new(value, *sizes)));
                self.scoped(|interpreter| {
                    body.iter().for_each(|part| interpreter.statements(part))
                });
            }
            self.invalidate_loop_variant(&[variable]);
            return None;
        }

        // A condition around the loop is not part of the loop's work.
        let (outer_items, outer_guard) = (std::mem::take(&mut self.items), self.guard.take());
        let outer_deciding = std::mem::take(&mut self.deciding);
        self.depth += 1;
        let mut induction_variables = Vec::new();
        match (&counter, counted) {
            (_, Some((_, (header, _)))) => {
                induction_variables = self.induction_variables(body, &changed, &on_entry);
                self.invalidate_loop_variant(&changed);
                induction_variables.retain(|induction| {
                    matches!(&header.first[..], [first] if self.set_induction_variable(induction, first, header.step).is_some())
                });
            }
            (Some(counter), None) => self.invalidate(
                counter.variable,
                header.clone().err().unwrap_or(UnsupportedReason::UnknownTripCount),
            ),
            (None, None) => {}
        }
        let starts: Vec<Contents> = induction_variables
            .iter()
            .map(|it| self.variables[it.variable].contents.clone())
            .collect();
        self.scoped(|interpreter| body.iter().for_each(|part| interpreter.statements(part)));
        for (induction, start) in induction_variables.iter().zip(&starts) {
            if self.moved_by(induction.variable, start) != Some(induction.step) {
                let reason = UnsupportedReason::NonAffineUpdate(
                    self.variables[induction.variable].name.clone(),
                );
                self.items.clear();
                self.mark_unsupported(it.line, reason);
            }
        }
        self.depth -= 1;
        let is_conditional = outer_guard.is_some();
        self.guard = outer_guard;

        changed.extend(counter.map(|counter| counter.variable));
        self.invalidate_loop_variant(&changed);
        if let Some(trips) = header.as_ref().ok().and_then(|(header, _)| fixed_trips(header)) {
            for InductionVariable { variable, start, step } in induction_variables {
                if let Some(contents) =
                    Affine::constant(trips).times(step).and_then(|by| moved(&start, &by))
                {
                    self.variables[variable].contents = contents;
                }
            }
        }
        let body = std::mem::replace(&mut self.items, outer_items);
        let deciding = std::mem::replace(&mut self.deciding, outer_deciding);
        let sizes = header.as_ref().map_or(0, |(_, sizes)| *sizes);
        let header = header.map(|(header, _)| header);
        self.items.push(Item::Loop(
            LoopItem {
                header,
                sizes,
                deciding,
                line: it.line,
                last_line: it.last_line,
                is_implied: it.is_implied,
                is_conditional,
                body,
            }
            .into(),
        ));
        None
    }

    pub(super) fn invalidate_loop_variant(&mut self, variables: &[usize]) {
        for &index in variables {
            // A variable that lacks only its start value may be an induction variable once that is
            // given.
            if !matches!(
                self.variables[index].contents,
                Contents::SymbolicInt(Err(UnsupportedReason::MissingSize(_)))
            ) {
                self.invalidate(
                    index,
                    UnsupportedReason::NonAffineUpdate(self.variables[index].name.clone()),
                );
            }
        }
    }

    fn counter<'a>(&mut self, it: &'a syntax::Loop) -> Option<LoopCounter<'a>> {
        let is_tested = |name| {
            let mut found = it.limit.is_some();
            it.condition
                .iter()
                .for_each(|test| test.visit(&mut |part| found |= part.name() == Some(name)));
            found
        };
        let position = it
            .advance
            .iter()
            .position(|part| part.as_increment().is_some_and(|(name, ..)| is_tested(name)))?;
        let (name, operator, amount) = it.advance[position].as_increment()?;
        let step = self
            .symbolic(amount)
            .and_then(|amount| SymbolicInt::constant(0).combine(operator, &amount));
        let others = it
            .advance
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != position)
            .map(|(_, part)| part)
            .collect();
        Some(LoopCounter { variable: self.find_or_assume(name), step, others })
    }

    /// Computes the loop's bounds and the bit set of the sizes that they depend on. It also binds
    /// the counter to the loop's affine variable.
    fn header(&mut self, it: &syntax::Loop, counter: &LoopCounter) -> Resolved<(Loop, u64)> {
        let depth = Some(self.depth - 1)
            .filter(|&depth| depth < MAX_DEPTH)
            .ok_or(UnsupportedReason::TooDeep)?;
        let Contents::SymbolicInt(first) = self.variables[counter.variable].contents.clone() else {
            return Err(UnsupportedReason::UnknownTripCount);
        };
        // The counter's start value is not a problem size, even if it looks like one.
        let own = &self.variables[counter.variable].name;
        let named = self
            .sizes
            .iter()
            .enumerate()
            .filter(|(_, size)| size.name == **own)
            .map(|(bit, _)| 1u64 << bit)
            .sum::<u64>();
        let (first, stride) = (first?, counter.step.clone()?);
        let step = stride
            .as_constant()
            .filter(|&step| step != 0)
            .ok_or(UnsupportedReason::UnknownTripCount)?;
        self.variables[counter.variable].contents =
            Contents::SymbolicInt(Ok(SymbolicInt::new(Affine::variable(depth), 0)));
        let last = match (&it.limit, &it.condition) {
            (Some(limit), _) => self.symbolic(limit)?,
            (_, Some(condition)) => self.limit(condition, depth, step)?,
            _ => return Err(UnsupportedReason::UnknownTripCount),
        };
        let mut header = Loop {
            variable: self.variables[counter.variable].name.to_string(),
            line: it.line,
            last_line: it.last_line,
            first: first.bounds_of(step < 0)?.to_vec(),
            last: last.bounds_of(step > 0)?.to_vec(),
            step,
            pragmas: it
                .pragmas
                .iter()
                .map(|pragma| self.substitute_clause_values(pragma))
                .collect(),
            before: Vec::new(),
            after: Vec::new(),
        };
        let bounds = header.first.iter().chain(&header.last).map(|bound| bound.constant);
        if bounds.chain([step]).any(|it| it.unsigned_abs() > MAX_MAGNITUDE as u64) {
            return Err(UnsupportedReason::TooLarge);
        }
        if header.depends_on(depth) {
            return Err(UnsupportedReason::UnknownTripCount);
        }
        // Use the exact last value, so that the extents of the arrays are exact too.
        if let Some(trips @ 1..) = fixed_trips(&header) {
            header.last = vec![
                header.first[0]
                    .plus(&Affine::constant(trips - 1), step)
                    .ok_or(UnsupportedReason::TooLarge)?,
            ];
        }
        Ok((header, (first.sizes | last.sizes | stride.sizes) & !named))
    }

    /// Replaces the names in a directive's clauses by their values, where those are known.
    fn substitute_clause_values(&mut self, pragma: &str) -> String {
        let mut done = pragma.to_owned();
        for argument in CLAUSES.into_iter().filter_map(|name| clause(pragma, name)) {
            let name = argument.rsplit(',').next().unwrap_or(argument).trim();
            let is_known =
                self.find(name).is_some() || self.source.unit.constants.contains_key(name);
            if is_known && let Ok(value) = self.symbolic(&Expr::new(ExprKind::Name(name.into()), 0))
            {
                let value = value.as_constant().map_or(name.to_owned(), |it| it.to_string());
                let start = &argument[..argument.len() - name.len()];
                done = done.replace(argument, &format!("{start}{value}"));
            }
        }
        done
    }

    /// The last value of the loop variable for which a condition holds.
    fn limit(&mut self, condition: &Expr, depth: usize, step: i64) -> Resolved<SymbolicInt> {
        let ExprKind::Binary(operator, left, right) = &condition.form else {
            return Err(UnsupportedReason::UnknownTripCount);
        };
        if *operator == Operator::And {
            let tighter = if step > 0 { Operator::Min } else { Operator::Max };
            return self
                .limit(left, depth, step)?
                .combine(tighter, &self.limit(right, depth, step)?);
        }
        let (Value::Number(left), Value::Number(right)) = (self.value(left)?, self.value(right)?)
        else {
            return Err(UnsupportedReason::UnknownTripCount);
        };
        let (left, right) = (left.symbolic?, right.symbolic?);
        let counts = |side: &SymbolicInt| side.affine().is_ok_and(|it| it.factors[depth] == 1);
        let (own, bound, direction) =
            if counts(&left) { (left, right, 1) } else { (right, left, -1) };
        let is_strict = match (operator, direction * step.signum()) {
            (Operator::Less, 1) | (Operator::Greater, -1) => true,
            (Operator::LessOrEqual, 1) | (Operator::GreaterOrEqual, -1) => false,
            (Operator::Unequal, _) => true,
            _ => return Err(UnsupportedReason::UnknownTripCount),
        };
        let beside =
            own.combine(Operator::Subtract, &SymbolicInt::new(Affine::variable(depth), 0))?;
        let margin = SymbolicInt::constant(i64::from(is_strict) * step.signum());
        bound.combine(Operator::Subtract, &beside)?.combine(Operator::Subtract, &margin)
    }

    fn unrolled_values(&self, it: &syntax::Loop, header: &Loop, sizes: u64) -> Option<Vec<Affine>> {
        let is_given = self
            .sizes
            .iter()
            .enumerate()
            .any(|(bit, size)| sizes >> bit & 1 != 0 && self.given.contains_key(&size.name));
        let trips = fixed_trips(header)
            .filter(|trips| (1..=MAX_UNROLLED_TRIPS).contains(trips) && !is_given)
            .filter(|_| self.depth > 0 || it.is_implied)?;
        // Inner loops must have literal bounds and be just as short, as in a 3×3 filter.
        let mut inner_trips = 1;
        syntax::visit_statements(&it.body, &mut |statement| {
            if let Statement::Loop(inner) = statement {
                let bound = inner.limit.as_ref().or(
                    match inner.condition.as_ref().map(|test| &test.form) {
                        Some(ExprKind::Binary(_, _, bound)) => Some(bound),
                        _ => None,
                    },
                );
                let literal = match bound.map(|bound| &bound.form) {
                    Some(ExprKind::Integer(value)) => Some(*value),
                    Some(ExprKind::Name(name)) if !self.given.contains_key(&**name) => {
                        self.source.unit.constants.get(name).map(|it| it.bits)
                    }
                    _ => None,
                };
                inner_trips = literal
                    .filter(|value| (1..MAX_UNROLLED_TRIPS).contains(value))
                    .map_or(i64::MAX, |it| it.saturating_mul(inner_trips));
            }
        });
        (inner_trips <= MAX_UNROLLED_TRIPS * MAX_UNROLLED_TRIPS).then(|| {
            (0..trips)
                .filter_map(|trip| header.first[0].plus(&Affine::constant(trip), header.step))
                .collect()
        })
    }

    /// Interprets the body once, to find the incremented variables that change by a constant.
    pub(super) fn induction_variables(
        &mut self,
        body: [&[Statement]; 2],
        changed: &[usize],
        on_entry: &[Contents],
    ) -> Vec<InductionVariable> {
        let (mut incremented, mut assigned) = (Vec::new(), Vec::new());
        for part in body {
            syntax::visit_expressions(part, &mut |expr| match expr.as_increment() {
                Some((name, ..)) => incremented.extend(self.find(name)),
                None => assigned.extend(expr.changed_name().and_then(|name| self.find(name))),
            });
        }
        let candidates = changed.iter().zip(on_entry).filter(|(index, contents)| {
            incremented.contains(index)
                && !assigned.contains(index)
                && matches!(contents, Contents::SymbolicInt(Ok(_)) | Contents::Pointer(_))
        });
        let candidates: Vec<_> = candidates.collect();
        if candidates.is_empty() {
            return Vec::new();
        }
        candidates
            .iter()
            .for_each(|&(&index, contents)| self.variables[index].contents = contents.clone());
        self.scoped(|interpreter| body.iter().for_each(|part| interpreter.statements(part)));
        self.items.clear();
        let induction = |(&variable, start): (&usize, &Contents)| {
            Some(InductionVariable {
                variable,
                start: start.clone(),
                step: self.moved_by(variable, start)?,
            })
        };
        candidates.into_iter().filter_map(induction).collect()
    }

    /// Sets an induction variable to its value at the start of an arbitrary iteration.
    pub(super) fn set_induction_variable(
        &mut self,
        induction: &InductionVariable,
        first: &Affine,
        step: i64,
    ) -> Option<()> {
        let rate = (induction.step % step == 0).then_some(induction.step / step)?;
        let by = Affine::variable(self.depth - 1).plus(first, -1)?.times(rate)?;
        self.variables[induction.variable].contents = moved(&induction.start, &by)?;
        Some(())
    }
}

/// Adds `by` to an integer, or `by` bytes to a pointer.
fn moved(contents: &Contents, by: &Affine) -> Option<Contents> {
    Some(match contents {
        Contents::SymbolicInt(Ok(symbolic)) => {
            Contents::SymbolicInt(symbolic.combine(Operator::Add, &SymbolicInt::new(*by, 0)))
        }
        Contents::Pointer(address) => Contents::Pointer(Address {
            offset: address.offset.plus(by, 1)?,
            path: None,
            ..address.clone()
        }),
        _ => return None,
    })
}

/// The trip count, if it does not depend on the enclosing loops.
fn fixed_trips(header: &Loop) -> Option<i64> {
    let ([first], [last]) = (&header.first[..], &header.last[..]) else { return None };
    last.plus(first, -1)?.as_constant().map(|_| header.trips(&[]))
}
