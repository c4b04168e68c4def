//! Loops that count in other ways than by `i++` in their head, such as `while (n--)`, `p != end`
//! and `do … while`. Each is given a counter of its own, which its variables then follow.

use super::values::{Held, Known, Value, Whole};
use super::{Obstacle, Walk};
use crate::lower::layout::Layout;
use crate::syntax::{self, Expr, Form, Name, Statement};
use crate::{Affine, MAX_DEPTH, Operator, Scalar};

/// No source can spell these.
const COUNTER: &str = "(counter)";
const LAST: &str = "(last)";

impl Walk<'_> {
    /// The same loop with a counter from 0, which is declared in the present scope.
    pub(super) fn with_counter(&mut self, it: &syntax::Loop) -> Known<syntax::Loop> {
        let condition = it.condition.as_ref().filter(|_| self.depth < MAX_DEPTH);
        let condition = condition.ok_or(Obstacle::Uncounted)?;
        let advance = it.advance.iter().cloned().map(Statement::Evaluate);
        let own: Vec<Statement> = it.body.iter().cloned().chain(advance).collect();
        let effects = effects_of(condition);
        let body =
            if it.tests_after { [&own[..], &effects] } else { [&effects[..], &own] }.concat();

        let changed = self.changed_by(&body);
        let mut tested = Vec::new();
        condition.visit(&mut |part| tested.extend(part.name().and_then(|name| self.find(name))));
        let &variable = tested.iter().find(|it| changed.contains(it)).ok_or(Obstacle::Uncounted)?;
        if let Held::Whole(Err(missing @ Obstacle::MissingSize(_))) = &self.variables[variable].held
        {
            return Err(missing.clone());
        }

        let on_entry = self.holdings(&changed);
        let outer_items = std::mem::take(&mut self.items);
        self.depth += 1;
        self.forget_changing(&changed);
        let followers = self.followers([&body, &[]], &changed, &on_entry);
        self.forget_changing(&changed);
        followers.iter().for_each(|it| _ = self.set_follower(it, &Affine::default(), 1));
        if it.tests_after {
            self.scoped(|walk| walk.statements(&own));
        }
        let last = self
            .last_count(condition)
            .and_then(|last| last.combine(Operator::Add, &Whole::constant(it.tests_after.into())));
        self.depth -= 1;
        self.items = outer_items;
        self.restore(&changed, &on_entry);

        let name = format!("the steps of {}", self.variables[variable].name).into();
        let counter = self.hidden(COUNTER, &name, Whole::constant(0), it.line);
        let limit = Some(self.hidden(LAST, &name, last?, it.line));
        let one = Expr::new(Form::Integer(1), it.line);
        let advance = vec![Expr::assign(counter, Some(Operator::Add), one)];
        Ok(syntax::Loop { start: Vec::new(), condition: None, limit, advance, body, ..it.clone() })
    }

    fn hidden(&mut self, key: &str, name: &Name, value: Whole, line: u32) -> Expr {
        let index = self.declare(&key.into(), Layout::Scalar(Scalar::LONG));
        (self.variables[index].name, self.variables[index].held) =
            (name.clone(), Held::Whole(Ok(value)));
        Expr::new(Form::Name(key.into()), line)
    }

    /// The last count of the innermost open loop at which a condition holds.
    fn last_count(&mut self, condition: &Expr) -> Known<Whole> {
        let zero = Expr::new(Form::Integer(0), condition.line);
        let (operator, left, right) = match &condition.form {
            Form::Binary(Operator::And, left, right) => {
                return self.last_count(left)?.combine(Operator::Min, &self.last_count(right)?);
            }
            Form::Binary(operator, left, right) if operator.is_logical() => {
                (*operator, &**left, &**right)
            }
            _ => (Operator::Unequal, condition, &zero),
        };
        let uncounted = |why| match why {
            Obstacle::Changes(_) | Obstacle::NotLinear => Obstacle::Uncounted,
            other => other,
        };
        let (gap, sizes) = match (self.value(left)?, self.value(right)?) {
            (Value::Pointer(left), Value::Pointer(right)) => {
                (left.beyond(&right).ok_or(Obstacle::Uncounted)?, left.sizes | right.sizes)
            }
            (Value::Number(left), Value::Number(right))
                if !left.term.scalar.common(right.term.scalar).is_floating() =>
            {
                let gap = left.whole.and_then(|it| it.combine(Operator::Subtract, &right.whole?));
                let gap = gap.map_err(uncounted)?;
                (gap.affine().map_err(uncounted)?, gap.sizes)
            }
            _ => return Err(Obstacle::Uncounted),
        };
        let pace = gap.factors[self.depth - 1];
        // The loop goes on while `left` is above 0, and it shrinks by `pace` each time.
        let mut left = gap.times(-pace.signum()).ok_or(Obstacle::TooLarge)?;
        left.factors[self.depth - 1] = 0;
        let is_strict = match (operator, pace.signum()) {
            (Operator::Less, 1) | (Operator::Greater, -1) => true,
            (Operator::LessOrEqual, 1) | (Operator::GreaterOrEqual, -1) => false,
            (Operator::Unequal, 1 | -1) if left.constant % pace == 0 => true,
            _ => return Err(Obstacle::Uncounted),
        };
        if left.factors.iter().any(|factor| factor % pace != 0) {
            return Err(Obstacle::NotLinear);
        }
        let last = Affine {
            factors: left.factors.map(|factor| factor / pace.abs()),
            constant: (left.constant - i64::from(is_strict)).div_euclid(pace.abs()),
        };
        Ok(Whole::new(last, sizes))
    }
}

/// The assignments in a condition, such as the `i--` of `i-- > 0`.
pub(super) fn effects_of(condition: &Expr) -> Vec<Statement> {
    let mut effects = Vec::new();
    condition.visit(&mut |part| {
        if matches!(part.form, Form::Assign { .. }) {
            effects.push(Statement::Evaluate(part.clone()));
        }
    });
    effects
}
