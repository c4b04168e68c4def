//! Normalises loops such as `while (n--)`, `p != end` and `do … while` to counted loops.
//!
//! Each gets a synthetic counter, and its own variables become induction variables of that counter.

use super::interpreter::Interpreter;
use super::layout::Layout;
use super::symbolic::{Resolved, SymbolicInt};
use super::values::{Contents, Value};
use crate::syntax::{self, Expr, ExprKind, Name, Statement};
use crate::{Affine, MAX_DEPTH, Operator, Scalar, UnsupportedReason};

/// The names of the synthetic variables, which no source identifier can clash with.
const COUNTER: &str = "(counter)";
const LAST: &str = "(last)";

impl Interpreter<'_> {
    /// Rewrites the loop with a counter that starts at 0, and declares the counter in the current
    /// scope.
    pub(super) fn with_counter(&mut self, it: &syntax::Loop) -> Resolved<syntax::Loop> {
        let condition = it.condition.as_ref().filter(|_| self.depth < MAX_DEPTH);
        let condition = condition.ok_or(UnsupportedReason::UnknownTripCount)?;
        let advance = it.advance.iter().cloned().map(Statement::Evaluate);
        let own: Vec<Statement> = it.body.iter().cloned().chain(advance).collect();
        let effects = side_effects_of(condition);
        let body =
            if it.tests_after { [&own[..], &effects] } else { [&effects[..], &own] }.concat();

        let changed = self.changed_by(&body);
        let mut tested = Vec::new();
        condition.visit(&mut |part| tested.extend(part.name().and_then(|name| self.find(name))));
        let &variable = tested
            .iter()
            .find(|it| changed.contains(it))
            .ok_or(UnsupportedReason::UnknownTripCount)?;
        if let Contents::SymbolicInt(Err(missing @ UnsupportedReason::MissingSize(_))) =
            &self.variables[variable].contents
        {
            return Err(missing.clone());
        }

        let on_entry = self.contents_of(&changed);
        let outer_items = std::mem::take(&mut self.items);
        self.depth += 1;
        self.invalidate_loop_variant(&changed);
        let induction_variables = self.induction_variables([&body, &[]], &changed, &on_entry);
        self.invalidate_loop_variant(&changed);
        induction_variables
            .iter()
            .for_each(|it| _ = self.set_induction_variable(it, &Affine::default(), 1));
        if it.tests_after {
            self.scoped(|interpreter| interpreter.statements(&own));
        }
        let last = self.last_count(condition).and_then(|last| {
            last.combine(Operator::Add, &SymbolicInt::constant(it.tests_after.into()))
        });
        self.depth -= 1;
        self.items = outer_items;
        self.restore(&changed, &on_entry);

        let name = format!("the steps of {}", self.variables[variable].name).into();
        let counter = self.declare_hidden(COUNTER, &name, SymbolicInt::constant(0), it.line);
        let limit = Some(self.declare_hidden(LAST, &name, last?, it.line));
        let one = Expr::new(ExprKind::Integer(1), it.line);
        let advance = vec![Expr::assign(counter, Some(Operator::Add), one)];
        Ok(syntax::Loop { start: Vec::new(), condition: None, limit, advance, body, ..it.clone() })
    }

    fn declare_hidden(&mut self, key: &str, name: &Name, value: SymbolicInt, line: u32) -> Expr {
        let index = self.declare(&key.into(), Layout::Scalar(Scalar::LONG));
        (self.variables[index].name, self.variables[index].contents) =
            (name.clone(), Contents::SymbolicInt(Ok(value)));
        Expr::new(ExprKind::Name(key.into()), line)
    }

    /// The last iteration number of the current loop at which a condition holds.
    fn last_count(&mut self, condition: &Expr) -> Resolved<SymbolicInt> {
        let zero = Expr::new(ExprKind::Integer(0), condition.line);
        let (operator, left, right) = match &condition.form {
            ExprKind::Binary(Operator::And, left, right) => {
                return self.last_count(left)?.combine(Operator::Min, &self.last_count(right)?);
            }
            ExprKind::Binary(operator, left, right) if operator.is_logical() => {
                (*operator, &**left, &**right)
            }
            _ => (Operator::Unequal, condition, &zero),
        };
        let fallback_reason = |why| match why {
            UnsupportedReason::NonAffineUpdate(_) | UnsupportedReason::NotAffine => {
                UnsupportedReason::UnknownTripCount
            }
            other => other,
        };
        let (gap, sizes) = match (self.value(left)?, self.value(right)?) {
            (Value::Pointer(left), Value::Pointer(right)) => (
                left.offset_from(&right).ok_or(UnsupportedReason::UnknownTripCount)?,
                left.sizes | right.sizes,
            ),
            (Value::Number(left), Value::Number(right))
                if !left.term.scalar.common(right.term.scalar).is_floating() =>
            {
                let gap =
                    left.symbolic.and_then(|it| it.combine(Operator::Subtract, &right.symbolic?));
                let gap = gap.map_err(fallback_reason)?;
                (gap.affine().map_err(fallback_reason)?, gap.sizes)
            }
            _ => return Err(UnsupportedReason::UnknownTripCount),
        };
        let rate = gap.factors[self.depth - 1];
        // The loop continues while `left` is positive, and each iteration reduces it by `rate`.
        let mut left = gap.times(-rate.signum()).ok_or(UnsupportedReason::TooLarge)?;
        left.factors[self.depth - 1] = 0;
        let is_strict = match (operator, rate.signum()) {
            (Operator::Less, 1) | (Operator::Greater, -1) => true,
            (Operator::LessOrEqual, 1) | (Operator::GreaterOrEqual, -1) => false,
            (Operator::Unequal, 1 | -1) if left.constant % rate == 0 => true,
            _ => return Err(UnsupportedReason::UnknownTripCount),
        };
        if left.factors.iter().any(|factor| factor % rate != 0) {
            return Err(UnsupportedReason::NotAffine);
        }
        let last = Affine {
            factors: left.factors.map(|factor| factor / rate.abs()),
            constant: (left.constant - i64::from(is_strict)).div_euclid(rate.abs()),
        };
        Ok(SymbolicInt::new(last, sizes))
    }
}

/// The assignments in a condition, such as the `i--` of `i-- > 0`.
pub(super) fn side_effects_of(condition: &Expr) -> Vec<Statement> {
    let mut effects = Vec::new();
    condition.visit(&mut |part| {
        if matches!(part.form, ExprKind::Assign { .. }) {
            effects.push(Statement::Evaluate(part.clone()));
        }
    });
    effects
}
