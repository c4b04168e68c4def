//! Compares the measured counts with the expected ones.

use eaves_bench::Host;
use eaves_count::{Column, Group, Measurement, Plan};
use eaves_result::{Figure, Level, Origin, Precision};
use schemars::JsonSchema;
use serde::Serialize;

use super::case::Case;
use super::error::Error;
use super::expected::{Expected, KernelFacts};

/// With at least this many trips of the loop in a pass, the code around the loop is negligible.
const LONG_TRIPS: usize = 1000;

/// The outcome of one comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub enum Verdict {
    /// The figure could not be measured.
    #[serde(rename = "n/a")]
    Unavailable,
    /// The error is within the tolerance.
    #[serde(rename = "ok")]
    Right,
    /// The error exceeds the tolerance.
    #[serde(rename = "off")]
    Off,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unavailable => "n/a",
            Self::Right => "ok",
            Self::Off => "off",
        }
    }
}

/// One figure of one group in one case. A quantity is given for one iteration.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Row {
    pub group: String,
    pub figure: String,
    pub unit: String,
    /// The kernel with its ISA and precision, such as "triad, avx2, double".
    pub kernel: String,
    /// The level that the kernel's arrays fit into.
    pub level: Level,
    pub expected: f64,
    pub measured: Option<f64>,
    /// The error as a fraction of the expected value. If that is 0, it is a fraction of the value that
    /// the figure could have had.
    pub error: Option<f64>,
    /// The largest error that passes.
    pub tolerance: f64,
    pub verdict: Verdict,
    pub origin: Origin,
    /// The reason why the figure could not be measured.
    pub cause: Option<&'static str>,
    /// The ways in which the hardware events deviate from the figure's definition.
    pub caveats: Vec<String>,
}

impl Row {
    /// `figure` covers `iterations` iterations, and `expected` covers one.
    fn new(
        group: &str,
        kernel: &str,
        level: Level,
        column: &Column,
        figure: Figure,
        expected: Expected,
        iterations: f64,
    ) -> Self {
        let (measured, cause) = match figure {
            Figure::Known { value, .. } => (Some(value / iterations), None),
            Figure::Unavailable(problem) => (None, Some(&*problem.cause)),
        };
        let error = measured.map(|measured| (measured - expected.value) / expected.scale);
        Self {
            group: group.into(),
            figure: column.name.clone(),
            unit: column.unit.clone(),
            kernel: kernel.into(),
            level,
            expected: expected.value,
            measured,
            error,
            tolerance: expected.tolerance,
            verdict: match error {
                None => Verdict::Unavailable,
                Some(error) if error.abs() <= expected.tolerance => Verdict::Right,
                Some(_) => Verdict::Off,
            },
            origin: figure.origin(),
            cause,
            caveats: column.caveats.clone(),
        }
    }
}

fn facts(host: &Host, case: &Case, has_victim_l3: bool) -> Result<KernelFacts, Error> {
    let kernel = case.kernel(host)?;
    let (work, code) = (kernel.work(), case.routine(host, &kernel)?.code);
    let written =
        kernel.arrays.iter().filter(|array| array.is_written).count() * kernel.precision.bytes();
    let instructions = code.listing().iter().filter(|line| !line.ends_with(':')).count();
    Ok(KernelFacts {
        cache: if let Level::Cache(level) = case.level { Some(level) } else { None },
        is_single: case.precision == Precision::Single,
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

/// A figure of a group whose value is known.
struct Expectation<'a> {
    name: &'a str,
    expected: Expected,
    /// A count grows with the iterations, and a metric does not.
    is_count: bool,
}

fn expectations<'a>(group: &'a Group, facts: &KernelFacts) -> Vec<Expectation<'a>> {
    let quantities = group.shown.iter().filter_map(|quantity| {
        Some(Expectation {
            name: quantity.name,
            expected: facts.of(quantity.name)?,
            is_count: true,
        })
    });
    let metrics = group.metrics.iter().filter_map(|metric| {
        let value = metric.value(|name| Some(facts.of(name)?.value))?;
        let scale =
            if value == 0.0 { metric.value(|name| Some(facts.of(name)?.scale))? } else { value };
        let tolerances = metric.quantities().filter_map(|quantity| facts.of(quantity.name));
        let tolerance = tolerances.map(|expected| expected.tolerance).fold(0.0, f64::max);
        let expected = Expected { value, scale, tolerance };
        (scale != 0.0).then_some(Expectation { name: &metric.name, expected, is_count: false })
    });
    let mut all: Vec<_> = quantities.chain(metrics).collect();
    let mut seen = std::collections::HashSet::new();
    all.retain(|expectation| seen.insert(expectation.name));
    all
}

/// Whether any figure that the group needs has a known value in some case.
pub fn is_checkable(group: &Group) -> bool {
    group.quantities().any(|quantity| KernelFacts::knows(quantity.name) && group.needs(quantity))
}

/// Compares every case of one run, for every group of its plan.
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
        let kernel =
            format!("{}, {}, {}", case.kernel, host.targets[case.target].isa, case.precision);
        for group in &plan.request.groups {
            for Expectation { name, expected, is_count } in expectations(group, &facts) {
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
                    expected,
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
    use crate::validate::expected::tests::triad;

    fn verdict(group: &str, figure: &str, cache: Option<u32>, measured: f64) -> Verdict {
        let group = Library::new(&[]).load(group).unwrap();
        let Expectation { expected, .. } =
            expectations(&group, &triad(cache)).into_iter().find(|it| it.name == figure).unwrap();
        let measured = Figure::new(measured, Origin::Measured);
        Row::new("", "", Level::Memory, &Column::default(), measured, expected, 1.0).verdict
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
