//! The quantities that a report counts for each region, and their conversion for the profile.

use eaves_count::{Column, Group, Measurement, Source};
use eaves_profile::{Region, RegionThread, region};
use eaves_result::Problem;

const WORK: [&str; 5] = ["flops_dp", "flops_sp", "flops_x87", "load_bytes", "store_bytes"];
/// These are counted twice: by hardware where it can, and always by simulation.
const TRAFFIC: [&str; 3] = ["l2_bytes", "l3_bytes", "mem_bytes"];
const READ_TRAFFIC: [&str; 3] = ["l2_load_bytes", "l3_load_bytes", "mem_read_bytes"];

/// The group that a measurement must count in order to become a profile.
pub fn group() -> Group {
    let traffic = TRAFFIC.iter().flat_map(|&name| [name.into(), format!("simulated_{name}")]);
    let mut names: Vec<String> = WORK.map(String::from).into();
    names.extend(traffic.chain(READ_TRAFFIC.map(String::from)).chain(region::mix_names()));
    Group::parse("REPORT", None, format!("show = {names:?}").as_bytes())
        .expect("those quantities exist")
}

/// Converts a measurement's regions. `cache_levels` is the number of simulated levels, or 0.
pub fn of(measurement: &Measurement, cache_levels: usize) -> Vec<Region> {
    let names: Vec<_> =
        measurement.columns.iter().map(|it| figure_name(it, cache_levels)).collect();
    let [seconds, load_bytes] = ["seconds", "load_bytes"].map(|name| position(measurement, name));
    let thread = |thread: &eaves_count::Thread| {
        let value = |column: Option<usize>| thread.figures[column?].value();
        RegionThread { seconds: value(seconds), load_bytes: value(load_bytes) }
    };
    let convert = |region: &eaves_count::Region| {
        let figures = names.iter().zip(&region.total);
        Region {
            name: region.name.clone(),
            scope: region.scope,
            figures: figures.filter_map(|(name, &figure)| Some((name.clone()?, figure))).collect(),
            threads: region.threads.iter().map(thread).collect(),
        }
    };
    measurement.regions.iter().map(convert).collect()
}

/// The reason why no source could count FLOPs or simulate traffic, if that is so.
pub fn why_uncounted(measurement: &Measurement) -> Option<&'static Problem> {
    ["flops_dp", "simulated_mem_bytes"].into_iter().find_map(|name| {
        let column = position(measurement, name)?;
        let has_no_source = measurement.columns[column].source.is_none();
        measurement.regions[0].total[column].cause().filter(|_| has_no_source)
    })
}

pub fn elapsed_seconds(measurement: &Measurement) -> Option<f64> {
    measurement.regions[0].total[position(measurement, "seconds")?].value()
}

fn position(measurement: &Measurement, name: &str) -> Option<usize> {
    measurement.columns.iter().position(|column| column.name == name)
}

/// A column's name in the profile. It has none if its cache level does not exist, or if it only
/// repeats a simulated column.
fn figure_name(column: &Column, cache_levels: usize) -> Option<String> {
    match column.name.strip_prefix("simulated_") {
        Some("l2_bytes") if cache_levels == 1 => None,
        Some("l3_bytes") if (1..3).contains(&cache_levels) => None,
        Some(name) => Some(name.into()),
        None if !TRAFFIC.contains(&column.name.as_str()) => Some(column.name.clone()),
        None => (column.source == Some(Source::Pmu)).then(|| format!("measured_{}", column.name)),
    }
}
