//! Summarises a caller for the propagation of sizes to its callees.
//!
//! A main program is interpreted once for each function that it calls, so its calls to the other
//! functions must cost nothing.

use std::collections::HashMap;

use crate::Source;
use crate::syntax::{Expr, ExprKind, Name, Statement};

/// Merges each run of calls that modify no variable into one [`Statement::Calls`].
pub fn summarise_calls(source: &Source, statements: &[Statement]) -> Vec<Statement> {
    let mut done = Vec::new();
    for statement in statements {
        if let Statement::Evaluate(call) = statement
            && let Some(name) = plain_callee(source, call)
        {
            match done.last_mut() {
                Some(Statement::Calls(run)) => run.entry(name).or_default().push(call.clone()),
                _ => done.push(Statement::Calls(HashMap::from([(name, vec![call.clone()])]))),
            }
            continue;
        }
        done.push(statement.with_parts(|part| summarise_calls(source, part)));
    }
    done
}

fn plain_callee(source: &Source, call: &Expr) -> Option<Name> {
    let ExprKind::Call(name, arguments) = &call.form else { return None };
    let callee = source.defined.get(&(name.clone(), arguments.len()));
    let last = callee.and_then(|&index| source.unit.functions[index].body.last());
    // A callee that returns a value may be inlined.
    let mut is_plain = !matches!(last, Some(Statement::Return { value: Some(_), .. }));
    for argument in arguments {
        argument.visit(&mut |it| {
            is_plain &= it.changed_name().is_none()
                && !matches!(it.form, ExprKind::Assign { .. } | ExprKind::Call(..))
        });
    }
    is_plain.then(|| name.clone())
}
