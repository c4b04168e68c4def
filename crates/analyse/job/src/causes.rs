//! The cause and remedy of each figure that is missing somewhere in a job.

use eaves_result::Problem;

use crate::columns::{Columns, Rule};
use crate::job::Region;

/// Replaces the advice to add `--replay`, which a rank cannot follow. Documents store a remedy only
/// as text, so it is recognised by how it starts.
pub fn remedy_in_a_job(remedy: &str) -> &str {
    match remedy.starts_with("add --replay") {
        true => "a job cannot be replayed, so take times and hardware counts in a run of their own",
        false => remedy.split_once(", or add --replay").map_or(remedy, |(other, _)| other),
    }
}

/// Keeps the ranks' causes, and adds one for each figure that merging has left without a value.
pub fn explain_missing(columns: &mut Columns, rules: &[Rule], regions: &[Region]) {
    for (column, (figure, rule)) in columns.figures.values_mut().zip(rules).enumerate() {
        if let Some(problem) = &mut figure.problem.0 {
            problem.remedy = remedy_in_a_job(&problem.remedy).to_owned().into();
        }
        let lacks_total =
            regions.iter().any(|region| region.total.values.entries()[column].is_none());
        let was_read = || {
            regions
                .iter()
                .flat_map(|region| region.hosts.rows.iter().chain(&region.domains.rows))
                .any(|row| match rule {
                    Rule::Metric { formula, .. } => formula.inputs().any(|&input| {
                        rules[input].belongs_to_sockets() && row.value(input).is_some()
                    }),
                    _ => row.value(column).is_some(),
                })
        };
        let problem = match rule {
            Rule::Unknown => Problem::fixed(
                "its formula cannot be evaluated on the ranks' figures",
                "merge with the eaves that wrote the files",
            ),
            _ if rule.belongs_to_sockets() && !lacks_total => Problem::fixed(
                "it belongs to a socket, and so to no rank or thread",
                "none is needed: see the hosts and the total",
            ),
            _ if rule.belongs_to_sockets() && was_read() => Problem::fixed(
                "the rank that reads one of the sockets is missing, or was not in the region for as long as the others",
                "have each socket's first rank enter the region, and end the region with a barrier",
            ),
            _ if figure.problem.get().is_some() || !lacks_total => continue,
            Rule::ActiveTime => Problem::fixed(
                "not every rank has it, or the samples of their calls do not determine it to within 10%",
                "give every rank -m, and mark a region that encloses many of these calls",
            ),
            _ => Problem::fixed(
                "not every rank counted it, or its formula divides by zero",
                "give every rank the same groups",
            ),
        };
        figure.problem = Some(problem).into();
    }
}
