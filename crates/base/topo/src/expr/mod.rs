//! CPU expressions, which turn text such as `S0:0-3@S1:0-3` into an ordered list of CPUs.

mod error;
mod eval;
mod parse;

use crate::machine::{Limits, Machine};
use crate::read::NoCpus;
use crate::root::Root;
use error::LocatedError;

pub use error::ExprError;
pub use eval::Selection;

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error(transparent)]
    NoCpus(#[from] NoCpus),
}

/// Evaluates an expression, reading only what it needs: a plain list needs just the [`Limits`].
pub fn select(expression: &str, root: &Root) -> Result<Selection, SelectError> {
    if let Ok(terms) = parse::terms(expression)
        && let Some(cpus) = eval::plain(&terms, &Limits::read(root)?)
    {
        return Ok(Selection { cpus, warnings: Vec::new() });
    }
    Ok(Machine::read(root)?.select(expression)?)
}

impl Machine {
    pub fn select(&self, expression: &str) -> Result<Selection, ExprError> {
        let domains = self.domains();
        parse::terms(expression)
            .and_then(|terms| eval::evaluate(&terms, self, &domains))
            .map_err(|error: LocatedError| ExprError::new(expression, error, &domains))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Cpu, IdSet, Processor};

    /// Builds a machine with two sockets, four cores per socket and two threads per core.
    fn machine(allowed: &IdSet) -> Machine {
        let cpus = (0..16).map(|id| {
            let socket = Some(id % 8 / 4);
            let (core, allowed) = (Some(id % 8), allowed.contains(id));
            Cpu {
                id,
                socket,
                die: socket,
                cluster: None,
                core,
                numa: socket,
                llc: socket,
                kind: None,
                allowed,
            }
        });
        let limits = Limits {
            online: (0..16).collect(),
            offline: IdSet::default(),
            isolated: IdSet::default(),
            cpuset: None,
            allowed: allowed.clone(),
            allowed_nodes: None,
        };
        Machine {
            processor: Processor::default(),
            cpus: cpus.collect(),
            nodes: Vec::new(),
            caches: Vec::new(),
            devices: Vec::new(),
            limits,
            cpu_quota: None,
            unknown: Vec::new(),
        }
    }

    fn some_cpus() -> impl Strategy<Value = IdSet> {
        prop::collection::vec(0u32..16, 1..16).prop_map(IdSet::from_iter)
    }

    #[test]
    fn a_short_expression_cannot_select_without_bound() {
        let error = machine(&(0..16).collect()).select(&["0-15"; 20_000].join(",")).unwrap_err();
        assert!(error.to_string().contains("more than 262144") && error.to_string().len() < 500);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..eaves_testkit::seeded() })]

        #[test]
        fn any_text_selects_allowed_cpus_or_is_explained(
            allowed in some_cpus(),
            text in "((E|L|N|S|S0|M1|near|cores|scatter|a\\.0|[0-9]|4294967295|é|)[:::,@ -]?){0,7}",
        ) {
            match machine(&allowed).select(&text) {
                Ok(Selection { cpus, .. }) => {
                    prop_assert!(!cpus.is_empty() && cpus.iter().all(|&cpu| allowed.contains(cpu)));
                }
                Err(error) => prop_assert!(error.to_string().contains('^')),
            }
        }

        #[test]
        fn every_order_of_the_machine_has_each_allowed_cpu_once(allowed in some_cpus()) {
            let machine = machine(&allowed);
            for text in ["N", "S:scatter", "M:scatter", &format!("E:N:{}", allowed.len())] {
                let mut cpus = machine.select(text).unwrap().cpus;
                cpus.sort_unstable();
                prop_assert_eq!(cpus, allowed.iter().collect::<Vec<_>>());
            }
        }
    }
}
