//! Loops: their bounds, and the variables that move along with them.

use super::counting::effects_of;
use super::values::{Held, Known, Place, Value, Whole};
use super::{Item, LoopItem, Obstacle, Walk};
use crate::affine::MAX_MAGNITUDE;
use crate::sharing::{CLAUSES, clause};
use crate::syntax::{self, Expr, Form, Statement};
use crate::{Affine, Loop, MAX_DEPTH, Operator};

/// An innermost loop of so few trips, such as one over x, y and z, is taken as written out.
const MOST_UNROLLED: i64 = 8;

/// The variable that a loop counts with.
struct Counter<'a> {
    variable: usize,
    step: Known<Whole>,
    /// What else the loop's head advances.
    others: Vec<&'a Expr>,
}

/// A variable that moves by a constant in each iteration.
pub(super) struct Follower {
    variable: usize,
    start: Held,
    step: i64,
}

impl Walk<'_> {
    pub(super) fn any_loop(&mut self, it: &syntax::Loop) {
        self.statements(&it.start);
        let Some(mut obstacle) = self.counted_loop(it, None) else { return };
        if obstacle == Obstacle::Uncounted {
            match self.with_counter(it) {
                Ok(counted) => {
                    self.counted_loop(&counted, Some(obstacle));
                    // The test that ends the loop has its effects too.
                    let last_test = it.condition.iter().filter(|_| !it.tests_after);
                    return last_test.for_each(|test| self.statements(&effects_of(test)));
                }
                Err(why) => obstacle = why,
            }
        }
        let effects = it.condition.iter().flat_map(effects_of);
        let body = effects.chain(it.body.iter().cloned()).collect();
        self.counted_loop(&syntax::Loop { body, ..it.clone() }, Some(obstacle));
    }

    pub(super) fn holdings(&self, variables: &[usize]) -> Vec<Held> {
        variables.iter().map(|&index| self.variables[index].held.clone()).collect()
    }

    pub(super) fn restore(&mut self, variables: &[usize], holdings: &[Held]) {
        for (&index, held) in variables.iter().zip(holdings) {
            self.variables[index].held = held.clone();
        }
    }

    /// A loop whose head does not count is noted only with a reason in `uncounted`. Without one,
    /// nothing is done, and the obstacle is given back.
    fn counted_loop(&mut self, it: &syntax::Loop, uncounted: Option<Obstacle>) -> Option<Obstacle> {
        let mut changed = self.changed_by(&it.body);
        let counter = self.counter(it).filter(|counter| {
            !changed.contains(&counter.variable)
                && it.condition.iter().all(|test| effects_of(test).is_empty())
        });
        let others =
            counter.as_ref().map_or(it.advance.iter().collect(), |counter| counter.others.clone());
        let advance: Vec<_> = others.into_iter().cloned().map(Statement::Evaluate).collect();
        changed.extend(self.changed_by(&advance));
        changed.sort_unstable();
        changed.dedup();
        let body = [&it.body[..], &advance];

        let on_entry = self.holdings(&changed);
        let own: Vec<usize> = counter.iter().map(|counter| counter.variable).collect();
        let start = self.holdings(&own);
        self.depth += 1;
        self.forget_changing(&changed);
        let header = counter
            .as_ref()
            .ok_or(Obstacle::Uncounted)
            .and_then(|counter| self.header(it, counter));
        self.depth -= 1;
        let header = match (header, uncounted) {
            (Err(Obstacle::Uncounted), Some(why)) => Err(why),
            // A bound may move along with the counter, as in `i < j; i++, j--`.
            (Err(why @ (Obstacle::Uncounted | Obstacle::Changes(_))), None) => {
                self.restore(&changed, &on_entry);
                self.restore(&own, &start);
                return Some(if it.limit.is_none() { Obstacle::Uncounted } else { why });
            }
            (header, _) => header,
        };
        let counted = counter.as_ref().map(|counter| counter.variable).zip(header.as_ref().ok());

        if let Some((variable, (header, sizes))) = counted
            && let Some(values) = self.unrolled_values(it, header, *sizes)
        {
            self.restore(&changed, &on_entry);
            for value in values {
                self.variables[variable].held = Held::Whole(Ok(Whole::new(value, *sizes)));
                self.scoped(|walk| body.iter().for_each(|part| walk.statements(part)));
            }
            self.forget_changing(&[variable]);
            return None;
        }

        // A condition around the loop is no part of its work.
        let (outer_items, outer_guard) = (std::mem::take(&mut self.items), self.guard.take());
        let outer_deciding = std::mem::take(&mut self.deciding);
        self.depth += 1;
        let mut followers = Vec::new();
        match (&counter, counted) {
            (_, Some((_, (header, _)))) => {
                followers = self.followers(body, &changed, &on_entry);
                self.forget_changing(&changed);
                followers.retain(|follower| {
                    matches!(&header.first[..], [first] if self.set_follower(follower, first, header.step).is_some())
                });
            }
            (Some(counter), None) => {
                self.forget(counter.variable, header.clone().err().unwrap_or(Obstacle::Uncounted))
            }
            (None, None) => {}
        }
        let starts: Vec<Held> =
            followers.iter().map(|it| self.variables[it.variable].held.clone()).collect();
        self.scoped(|walk| body.iter().for_each(|part| walk.statements(part)));
        for (follower, start) in followers.iter().zip(&starts) {
            if self.moved_by(follower.variable, start) != Some(follower.step) {
                let obstacle = Obstacle::Changes(self.variables[follower.variable].name.clone());
                self.items.clear();
                self.block(it.line, obstacle);
            }
        }
        self.depth -= 1;
        let is_conditional = outer_guard.is_some();
        self.guard = outer_guard;

        changed.extend(counter.map(|counter| counter.variable));
        self.forget_changing(&changed);
        if let Some(trips) = header.as_ref().ok().and_then(|(header, _)| fixed_trips(header)) {
            for Follower { variable, start, step } in followers {
                if let Some(held) =
                    Affine::constant(trips).times(step).and_then(|by| moved(&start, &by))
                {
                    self.variables[variable].held = held;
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

    pub(super) fn forget_changing(&mut self, variables: &[usize]) {
        for &index in variables {
            // One that lacks only its start may well move in step, once it has that.
            if !matches!(self.variables[index].held, Held::Whole(Err(Obstacle::MissingSize(_)))) {
                self.forget(index, Obstacle::Changes(self.variables[index].name.clone()));
            }
        }
    }

    fn counter<'a>(&mut self, it: &'a syntax::Loop) -> Option<Counter<'a>> {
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
        let step =
            self.whole(amount).and_then(|amount| Whole::constant(0).combine(operator, &amount));
        let others = it
            .advance
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != position)
            .map(|(_, part)| part)
            .collect();
        Some(Counter { variable: self.find_or_assume(name), step, others })
    }

    /// Also gives the sizes that it depends on, and leaves the counter standing for its loop.
    fn header(&mut self, it: &syntax::Loop, counter: &Counter) -> Known<(Loop, u64)> {
        let depth =
            Some(self.depth - 1).filter(|&depth| depth < MAX_DEPTH).ok_or(Obstacle::TooDeep)?;
        let Held::Whole(first) = self.variables[counter.variable].held.clone() else {
            return Err(Obstacle::Uncounted);
        };
        // A start is no size, whatever it looks like.
        let own = &self.variables[counter.variable].name;
        let named = self
            .sizes
            .iter()
            .enumerate()
            .filter(|(_, size)| size.0 == **own)
            .map(|(bit, _)| 1u64 << bit)
            .sum::<u64>();
        let (first, stride) = (first?, counter.step.clone()?);
        let step = stride.as_constant().filter(|&step| step != 0).ok_or(Obstacle::Uncounted)?;
        self.variables[counter.variable].held =
            Held::Whole(Ok(Whole::new(Affine::variable(depth), 0)));
        let last = match (&it.limit, &it.condition) {
            (Some(limit), _) => self.whole(limit)?,
            (_, Some(condition)) => self.limit(condition, depth, step)?,
            _ => return Err(Obstacle::Uncounted),
        };
        let mut header = Loop {
            variable: self.variables[counter.variable].name.to_string(),
            line: it.line,
            last_line: it.last_line,
            first: first.bounds_of(step < 0)?.to_vec(),
            last: last.bounds_of(step > 0)?.to_vec(),
            step,
            pragmas: it.pragmas.iter().map(|pragma| self.with_numbers(pragma)).collect(),
            before: Vec::new(),
            after: Vec::new(),
        };
        let bounds = header.first.iter().chain(&header.last).map(|bound| bound.constant);
        if bounds.chain([step]).any(|it| it.unsigned_abs() > MAX_MAGNITUDE as u64) {
            return Err(Obstacle::TooLarge);
        }
        if header.depends_on(depth) {
            return Err(Obstacle::Uncounted);
        }
        // The value that it really ends on, so that the arrays' extents come out right.
        if let Some(trips @ 1..) = fixed_trips(&header) {
            header.last = vec![
                header.first[0]
                    .plus(&Affine::constant(trips - 1), step)
                    .ok_or(Obstacle::TooLarge)?,
            ];
        }
        Ok((header, (first.sizes | last.sizes | stride.sizes) & !named))
    }

    /// A directive with the values of the names in its clauses, where they are known.
    fn with_numbers(&mut self, pragma: &str) -> String {
        let mut done = pragma.to_owned();
        for argument in CLAUSES.into_iter().filter_map(|name| clause(pragma, name)) {
            let name = argument.rsplit(',').next().unwrap_or(argument).trim();
            let is_known =
                self.find(name).is_some() || self.source.unit.constants.contains_key(name);
            if is_known && let Ok(value) = self.whole(&Expr::new(Form::Name(name.into()), 0)) {
                let value = value.as_constant().map_or(name.to_owned(), |it| it.to_string());
                let start = &argument[..argument.len() - name.len()];
                done = done.replace(argument, &format!("{start}{value}"));
            }
        }
        done
    }

    /// The last value for which a condition holds.
    fn limit(&mut self, condition: &Expr, depth: usize, step: i64) -> Known<Whole> {
        let Form::Binary(operator, left, right) = &condition.form else {
            return Err(Obstacle::Uncounted);
        };
        if *operator == Operator::And {
            let tighter = if step > 0 { Operator::Min } else { Operator::Max };
            return self
                .limit(left, depth, step)?
                .combine(tighter, &self.limit(right, depth, step)?);
        }
        let (Value::Number(left), Value::Number(right)) = (self.value(left)?, self.value(right)?)
        else {
            return Err(Obstacle::Uncounted);
        };
        let (left, right) = (left.whole?, right.whole?);
        let counts = |side: &Whole| side.affine().is_ok_and(|it| it.factors[depth] == 1);
        let (own, bound, direction) =
            if counts(&left) { (left, right, 1) } else { (right, left, -1) };
        let is_strict = match (operator, direction * step.signum()) {
            (Operator::Less, 1) | (Operator::Greater, -1) => true,
            (Operator::LessOrEqual, 1) | (Operator::GreaterOrEqual, -1) => false,
            (Operator::Unequal, _) => true,
            _ => return Err(Obstacle::Uncounted),
        };
        let beside = own.combine(Operator::Subtract, &Whole::new(Affine::variable(depth), 0))?;
        let margin = Whole::constant(i64::from(is_strict) * step.signum());
        bound.combine(Operator::Subtract, &beside)?.combine(Operator::Subtract, &margin)
    }

    fn unrolled_values(&self, it: &syntax::Loop, header: &Loop, sizes: u64) -> Option<Vec<Affine>> {
        let is_given = self
            .sizes
            .iter()
            .enumerate()
            .any(|(bit, size)| sizes >> bit & 1 != 0 && self.given.contains_key(&size.0));
        let trips = fixed_trips(header)
            .filter(|trips| (1..=MOST_UNROLLED).contains(trips) && !is_given)
            .filter(|_| self.depth > 0 || it.is_implied)?;
        // Within it there may only be loops with literal bounds that are as short, as in a 3×3 filter.
        let mut inner_trips = 1;
        syntax::visit_statements(&it.body, &mut |statement| {
            if let Statement::Loop(inner) = statement {
                let bound = inner.limit.as_ref().or(
                    match inner.condition.as_ref().map(|test| &test.form) {
                        Some(Form::Binary(_, _, bound)) => Some(bound),
                        _ => None,
                    },
                );
                let literal = match bound.map(|bound| &bound.form) {
                    Some(Form::Integer(value)) => Some(*value),
                    Some(Form::Name(name)) if !self.given.contains_key(&**name) => {
                        self.source.unit.constants.get(name).map(|it| it.bits)
                    }
                    _ => None,
                };
                inner_trips = literal
                    .filter(|value| (1..MOST_UNROLLED).contains(value))
                    .map_or(i64::MAX, |it| it.saturating_mul(inner_trips));
            }
        });
        (inner_trips <= MOST_UNROLLED * MOST_UNROLLED).then(|| {
            (0..trips)
                .filter_map(|trip| header.first[0].plus(&Affine::constant(trip), header.step))
                .collect()
        })
    }

    /// Tries the body once, and sees which of the variables that it increments move by a constant.
    pub(super) fn followers(
        &mut self,
        body: [&[Statement]; 2],
        changed: &[usize],
        on_entry: &[Held],
    ) -> Vec<Follower> {
        let (mut incremented, mut assigned) = (Vec::new(), Vec::new());
        for part in body {
            syntax::visit_expressions(part, &mut |expr| match expr.as_increment() {
                Some((name, ..)) => incremented.extend(self.find(name)),
                None => assigned.extend(expr.changed_name().and_then(|name| self.find(name))),
            });
        }
        let candidates = changed.iter().zip(on_entry).filter(|(index, held)| {
            incremented.contains(index)
                && !assigned.contains(index)
                && matches!(held, Held::Whole(Ok(_)) | Held::Pointer(_))
        });
        let candidates: Vec<_> = candidates.collect();
        if candidates.is_empty() {
            return Vec::new();
        }
        candidates.iter().for_each(|&(&index, held)| self.variables[index].held = held.clone());
        self.scoped(|walk| body.iter().for_each(|part| walk.statements(part)));
        self.items.clear();
        let follower = |(&variable, start): (&usize, &Held)| {
            Some(Follower { variable, start: start.clone(), step: self.moved_by(variable, start)? })
        };
        candidates.into_iter().filter_map(follower).collect()
    }

    /// Gives it the value that it has at the start of any iteration.
    pub(super) fn set_follower(
        &mut self,
        follower: &Follower,
        first: &Affine,
        step: i64,
    ) -> Option<()> {
        let pace = (follower.step % step == 0).then_some(follower.step / step)?;
        let by = Affine::variable(self.depth - 1).plus(first, -1)?.times(pace)?;
        self.variables[follower.variable].held = moved(&follower.start, &by)?;
        Some(())
    }
}

/// A pointer moves by bytes.
fn moved(held: &Held, by: &Affine) -> Option<Held> {
    Some(match held {
        Held::Whole(Ok(whole)) => Held::Whole(whole.combine(Operator::Add, &Whole::new(*by, 0))),
        Held::Pointer(place) => {
            Held::Pointer(Place { offset: place.offset.plus(by, 1)?, path: None, ..place.clone() })
        }
        _ => return None,
    })
}

/// Where they do not depend on the loops around.
fn fixed_trips(header: &Loop) -> Option<i64> {
    let ([first], [last]) = (&header.first[..], &header.last[..]) else { return None };
    last.plus(first, -1)?.as_constant().map(|_| header.trips(&[]))
}
