//! Checks that the rows of a machine file agree with each other.

use std::collections::HashSet;
use std::hash::Hash;

use eaves_result::{Level, OpenEnum};
use eaves_text::toml::Spanned;
use eaves_text::{ValueError, units};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::fields;
use crate::file::{Cache, MachineFile};
use crate::names::Operation;
use crate::power::Power;
use crate::transfer::{Rate, Transfer};

const MAX_CACHE_LEVEL: u32 = 9;
const MAX_CLOCK_HERTZ: f64 = 20e9;

#[derive(Debug, thiserror::Error)]
pub enum Inconsistency {
    #[error("an earlier row describes the same thing")]
    RepeatedRow,
    #[error("there are more sockets or NUMA nodes than cores")]
    TooFewCores,
    #[error("{cores} cores are more than the topology's {in_topology}")]
    TooManyCores { cores: u32, in_topology: u32 },
    #[error("caches must be listed in order, from level 1 to at most 9: expected {expected}")]
    CacheOrder { expected: u32 },
    #[error("the line size must be a power of two, and no larger than the cache")]
    LineSize,
    #[error("there is no cache {0} in this file")]
    UnknownCache(Level),
    #[error("a throughput of {per_cycle:e} {operation} instructions per cycle is impossible")]
    Throughput { per_cycle: f64, operation: OpenEnum<Operation> },
    #[error("`traffic` is `rate` plus the write-allocates, so it cannot be lower than `rate`")]
    TrafficBelowRate,
    #[error(transparent)]
    OutOfRange(#[from] ValueError),
    #[error("the cost of L1 comes from the instructions, so its row cannot set `rate` or `load`")]
    CostOfL1,
    #[error("a transfer needs a rate, or the cycles of a load")]
    NoCost,
    #[error("with_stores is only for L1")]
    StoresBeyondL1,
    #[error("only memory's rate can be \"saturated\"")]
    SaturatedCache,
    #[error("min_clock must not exceed max_clock, and max_clock must not exceed 20 GHz")]
    ClockRange,
}

/// An inconsistency, and the byte offset of the row that has it.
pub struct RowError {
    pub offset: usize,
    pub inconsistency: Inconsistency,
}

type Span = Spanned<IgnoredAny>;

/// The position of each row in the TOML text. A Kerncraft file has none.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RowSpans {
    caches: Vec<Span>,
    peaks: Vec<Span>,
    instructions: Vec<Span>,
    bandwidths: Vec<Span>,
    latencies: Vec<Span>,
    transfers: Vec<Span>,
    topology: Option<Span>,
    power: Option<Span>,
}

impl Inconsistency {
    fn at(self, span: Option<&Span>) -> RowError {
        RowError { offset: span.map_or(0, |span| span.span().start), inconsistency: self }
    }
}

fn require(condition: bool, otherwise: Inconsistency) -> Result<(), Inconsistency> {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Returns the first inconsistency.
pub fn check(file: &MachineFile, spans: &RowSpans) -> Result<(), RowError> {
    let topology = &file.topology;
    let check_cores = |cores| {
        let in_topology = topology.cores;
        require(cores <= in_topology, Inconsistency::TooManyCores { cores, in_topology })
    };
    let check_level =
        |level| require(file.levels().any(|it| it == level), Inconsistency::UnknownCache(level));

    require(
        topology.sockets.max(topology.numa_nodes) <= topology.cores,
        Inconsistency::TooFewCores,
    )
    .map_err(|error| error.at(spans.topology.as_ref()))?;
    let mut expected_level = 0;
    check_rows(
        &file.caches,
        &spans.caches,
        |row| row.level,
        |row| {
            expected_level += 1;
            check_cache(row, expected_level)
        },
    )?;
    check_rows(
        &file.peaks,
        &spans.peaks,
        |row| (&row.isa, row.precision, &row.mix, row.cores),
        |row| check_cores(row.cores).and(check_range(row.flops_per_second, "FLOP/s")),
    )?;
    check_rows(
        &file.instructions,
        &spans.instructions,
        |row| (&row.operation, &row.isa, row.precision),
        |row| {
            let (per_cycle, operation) = (row.per_cycle, row.operation.clone());
            let is_possible = fields::POSITIVE.contains(&per_cycle);
            require(is_possible, Inconsistency::Throughput { per_cycle, operation })
        },
    )?;
    check_rows(
        &file.bandwidths,
        &spans.bandwidths,
        |row| (row.level, &row.kernel, row.cores),
        |row| {
            check_level(row.level)?;
            check_cores(row.cores)?;
            require(row.traffic() >= row.bytes_per_second, Inconsistency::TrafficBelowRate)?;
            check_range(row.traffic(), "B/s")
        },
    )?;
    check_rows(
        &file.transfers,
        &spans.transfers,
        |row| row.level,
        |row| check_level(row.level).and(check_transfer(row)),
    )?;
    file.power.iter().try_for_each(check_power).map_err(|error| error.at(spans.power.as_ref()))?;
    check_rows(
        &file.latencies,
        &spans.latencies,
        |row| (row.level, row.cores),
        |row| check_level(row.level).and(check_cores(row.cores)),
    )
}

/// Checks each row, and that no two rows have the same key.
fn check_rows<'a, Row, Key: Hash + Eq>(
    rows: &'a [Row],
    spans: &[Span],
    key: impl Fn(&'a Row) -> Key,
    mut check_row: impl FnMut(&Row) -> Result<(), Inconsistency>,
) -> Result<(), RowError> {
    let mut seen = HashSet::new();
    rows.iter().enumerate().try_for_each(|(index, row)| {
        require(seen.insert(key(row)), Inconsistency::RepeatedRow)
            .and_then(|()| check_row(row))
            .map_err(|error| error.at(spans.get(index)))
    })
}

/// A figure that is computed from those of a Kerncraft file may be out of the range that can be read.
fn check_range(amount: f64, unit: &str) -> Result<(), Inconsistency> {
    units::parse(&format!("{amount} {unit}"), unit)?;
    Ok(())
}

fn check_cache(cache: &Cache, expected: u32) -> Result<(), Inconsistency> {
    let is_in_order = cache.level == expected && cache.level <= MAX_CACHE_LEVEL;
    require(is_in_order, Inconsistency::CacheOrder { expected })?;
    let has_valid_line = cache.line_bytes.is_power_of_two() && cache.line_bytes <= cache.bytes;
    require(has_valid_line, Inconsistency::LineSize)
}

fn check_transfer(transfer: &Transfer) -> Result<(), Inconsistency> {
    let has_cost = transfer.rate.is_some() || transfer.load_cycles > 0.0;
    if transfer.level == Level::Cache(1) {
        return require(!has_cost, Inconsistency::CostOfL1);
    }
    require(has_cost, Inconsistency::NoCost)?;
    require(!transfer.with_stores, Inconsistency::StoresBeyondL1)?;
    let is_saturated = transfer.rate == Some(Rate::Saturated);
    require(!is_saturated || transfer.level == Level::Memory, Inconsistency::SaturatedCache)
}

fn check_power(power: &Power) -> Result<(), Inconsistency> {
    let clocks = power.min_clock_hertz..=MAX_CLOCK_HERTZ;
    require(clocks.contains(&power.max_clock_hertz), Inconsistency::ClockRange)
}
