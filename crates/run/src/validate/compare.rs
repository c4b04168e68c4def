//! Sets what was counted against what is known.

use eaves_bench::Host;
use eaves_count::{Column, Group, Measurement, Plan};
use eaves_result::Level;
use eaves_result::{Figure, Origin, Problem};

use crate::validate::known::{Facts, Known};
use crate::validate::{Case, Error};

/// From this many trips on, a pass is as good as all loop.
const LONG_TRIPS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unavailable,
    Right,
    Off,
}

/// One figure of one group in one case. A quantity is given for one iteration.
#[derive(Debug, Clone)]
pub struct Row {
    pub group: String,
    pub figure: String,
    pub unit: String,
    /// Such as "triad, avx2, double".
    pub kernel: String,
    pub level: Level,
    pub expected: f64,
    pub measured: Result<f64, &'static Problem>,
    pub origin: Origin,
    /// As a share of what was expected, or for a 0 of what could have been.
    pub error: Option<f64>,
    pub tolerance: f64,
    pub caveats: Vec<String>,
}

impl Row {
    /// `figure` is for this many iterations, and `known` for one.
    fn new(
        group: &str,
        kernel: &str,
        level: Level,
        column: &Column,
        figure: Figure,
        known: Known,
        iterations: f64,
    ) -> Self {
        let measured = match figure {
            Figure::Known { value, .. } => Ok(value / iterations),
            Figure::Unavailable(cause) => Err(cause),
        };
        Self {
            group: group.into(),
            figure: column.name.clone(),
            unit: column.unit.clone(),
            kernel: kernel.into(),
            level,
            expected: known.value,
            measured,
            origin: figure.origin(),
            error: measured.ok().map(|measured| (measured - known.value) / known.scale),
            tolerance: known.tolerance,
            caveats: column.caveats.clone(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self.error {
            None => Verdict::Unavailable,
            Some(error) if error.abs() <= self.tolerance => Verdict::Right,
            Some(_) => Verdict::Off,
        }
    }
}

fn facts(host: &Host, case: &Case, has_victim_l3: bool) -> Result<Facts, Error> {
    let kernel = case.kernel(host)?;
    let (work, code) = (kernel.work(), case.routine(host, &kernel)?.code);
    let written =
        kernel.arrays.iter().filter(|array| array.is_written).count() * kernel.precision.bytes();
    let instructions = code.listing().iter().filter(|line| !line.ends_with(':')).count();
    Ok(Facts {
        cache: if let Level::Cache(level) = case.level { Some(level) } else { None },
        is_single: case.is_single,
        lanes: code.target().lanes(kernel.precision) as f64,
        flops: work.flops as f64,
        divides: if kernel.divides() { work.flops as f64 } else { 0.0 },
        loads: work.loads as f64,
        stores: work.stores as f64,
        bytes_in: (work.bytes + work.write_allocate_bytes) as f64 - written as f64,
        bytes_out: written as f64,
        line_bytes: kernel.line_bytes as f64,
        has_victim_l3,
        instructions: instructions as f64 / code.block_iterations as f64,
        trips: 1.0 / code.block_iterations as f64,
        is_long: case.iterations >= LONG_TRIPS * code.block_iterations,
    })
}

/// The group's rows and metrics whose value is known, each with whether it is a count.
fn expectations<'a>(group: &'a Group, facts: &Facts) -> Vec<(&'a str, Known, bool)> {
    let quantities = group
        .shown
        .iter()
        .filter_map(|quantity| Some((quantity.name, facts.of(quantity.name)?, true)));
    let metrics = group.metrics.iter().filter_map(|metric| {
        let value = metric.value(|name| Some(facts.of(name)?.value))?;
        let scale =
            if value == 0.0 { metric.value(|name| Some(facts.of(name)?.scale))? } else { value };
        let tolerances = metric.quantities().filter_map(|quantity| facts.of(quantity.name));
        let tolerance = tolerances.map(|known| known.tolerance).fold(0.0, f64::max);
        (scale != 0.0).then_some((metric.name.as_str(), Known { value, scale, tolerance }, false))
    });
    let mut all: Vec<_> = quantities.chain(metrics).collect();
    let mut seen = std::collections::HashSet::new();
    all.retain(|&(name, ..)| seen.insert(name));
    all
}

/// Whether any figure that the group needs has a known value in some case.
pub fn is_checkable(group: &Group) -> bool {
    group.quantities().any(|quantity| Facts::knows(quantity.name) && group.needs(quantity))
}

pub fn rows(
    host: &Host,
    plan: &Plan,
    cases: &[Case],
    measurement: &Measurement,
) -> Result<Vec<Row>, Error> {
    let caches = eaves_exact::Caches::of_host();
    let has_victim_l3 =
        caches.is_ok_and(|it| it.hierarchy.levels().iter().any(|level| level.victim));
    let mut rows = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let facts = facts(host, case, has_victim_l3)?;
        let region = measurement.regions.iter().find(|region| region.name == number.to_string());
        let region = region.ok_or(Error::NoRegion)?;
        let precision = if case.is_single { "single" } else { "double" };
        let kernel = format!("{}, {}, {precision}", case.kernel, host.targets[case.target].isa);
        for group in &plan.request.groups {
            for (name, known, is_count) in expectations(group, &facts) {
                let mut columns = measurement.columns.iter().zip(&region.total);
                let (column, &figure) =
                    columns.find(|(it, _)| it.name == name).expect("a run has its groups' figures");
                let iterations =
                    if is_count { case.iterations as f64 * case.passes as f64 } else { 1.0 };
                rows.push(Row::new(
                    &group.name,
                    &kernel,
                    case.level,
                    column,
                    figure,
                    known,
                    iterations,
                ));
            }
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use eaves_count::Library;

    use super::*;
    use crate::validate::known::tests::triad;

    fn verdict(group: &str, figure: &str, cache: Option<u32>, measured: f64) -> Verdict {
        let group = Library::new(&[]).load(group).unwrap();
        let (_, known, _) =
            expectations(&group, &triad(cache)).into_iter().find(|it| it.0 == figure).unwrap();
        let measured = Figure::new(measured, Origin::Measured);
        Row::new("", "", Level::Memory, &Column::default(), measured, known, 1.0).verdict()
    }

    #[test]
    fn the_miscounts_that_users_have_met_are_flagged() {
        use Verdict::{Off, Right};
        let flops = |measured| verdict("FLOPS_DP", "flops_dp", Some(1), measured);
        assert_eq!([2.0, 2.02, 1.0, 0.0, 2.2].map(flops), [Right, Right, Off, Off, Off]);
        let bytes = |measured| verdict("MEM", "mem_bytes", None, measured);
        assert_eq!([40.0, 43.0, 120.0, 32.0].map(bytes), [Right, Right, Off, Off]);
        let none = |measured| verdict("MEM", "mem_bytes", Some(2), measured);
        assert_eq!([0.5, 20.0].map(none), [Right, Off]);
        let intensity = |measured| verdict("MEM_DP", "dp_intensity", None, measured);
        assert_eq!([0.05, 0.025].map(intensity), [Right, Off]);
    }
}
