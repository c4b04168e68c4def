//! Writes the output of `likwid-bench`. A line is left out if the kernel does not declare its
//! figure.

use eaves_bench::steady::RunResult;

use super::benchmark::Benchmark;
use super::properties::{Element, Properties};
use super::workgroups::Group;
use crate::layout::{RULE, printable, scientific};

const LINE_BYTES: f64 = 64.0;

fn lines(rows: &[(&str, Option<String>)]) -> String {
    let line =
        |(label, value): &(&str, Option<String>)| Some(format!("{label}{}\n", value.as_ref()?));
    rows.iter().filter_map(line).collect()
}

fn shown(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

/// The bytes per element that are loaded, and those that are stored.
#[derive(Clone, Copy)]
struct Traffic {
    loaded: u64,
    stored: u64,
}

impl Properties {
    /// Splits the bytes per element in the ratio of loads to stores.
    fn traffic(&self) -> Option<Traffic> {
        let (loads, stores) = self.loads.zip(self.stores)?;
        let loaded = (self.bytes * loads).checked_div(loads + stores)?;
        Some(Traffic { loaded, stored: self.bytes - loaded })
    }
}

pub fn properties(test: &Properties) -> String {
    let nonzero = |bytes: u64| shown(bytes).filter(|_| bytes > 0);
    let kind = match test.element {
        Element::Double => "Double precision float",
        Element::Single => "Single precision float",
        Element::Integer => "Integer",
    };
    lines(&[
        ("Name: ", shown(printable(&test.name))),
        ("Description: ", shown(printable(&test.description))),
        ("Number of streams: ", shown(test.streams)),
        ("Loop stride: ", shown(test.stride)),
        ("Data Type: ", shown(kind)),
        ("Flops per element: ", shown(test.flops)),
        ("Bytes per element: ", shown(test.bytes)),
        ("Load bytes per element: ", test.traffic().and_then(|it| nonzero(it.loaded))),
        ("Store bytes per element: ", test.traffic().and_then(|it| nonzero(it.stored))),
        ("Load Ops: ", test.loads.and_then(shown)),
        ("Store Ops: ", test.stores.and_then(shown)),
        ("Constant instructions: ", test.instructions.once.and_then(shown)),
        ("Loop instructions: ", test.instructions.in_loop.and_then(shown)),
        ("Loop micro Ops (μOPs): ", test.instructions.micro_operations.and_then(shown)),
    ])
}

impl Group {
    fn elements(&self) -> u64 {
        self.elements_each * self.threads.cpus.len() as u64
    }

    fn allocation(&self, test: &Benchmark) -> String {
        let (size, asked, length) =
            (test.properties.element.bytes() as u64, self.asked_elements, self.elements());
        let Self { domain, threads, .. } = self;
        let mut text = String::new();
        if asked != length {
            text += &format!(
                "Warning: Sanitizing vector length to a multiple of the loop stride {} and thread count {} from {asked} elements ({} bytes) to {length} elements ({} bytes)\n",
                test.properties.stride,
                threads.cpus.len(),
                asked * size,
                length * size,
            );
        }
        for stream in 0..test.properties.streams {
            let placed =
                threads.placements.iter().find(|placed| placed.array == test.array_of(stream));
            text += &format!(
                "Allocate: Process running on hwthread {} (Domain {}) - Vector length {length}/{} Offset {} Alignment 256\n",
                threads.cpus[0],
                printable(domain),
                length * size,
                placed.map_or(0, |placed| placed.shift),
            );
        }
        text + match (threads.cpus.len(), self.is_local) {
            (1, _) => "",
            (_, true) => {
                "Initialization: Each thread in domain initializes its own stream chunks\n"
            }
            (_, false) => "Initialization: First thread in domain initializes the whole stream\n",
        }
    }
}

pub fn result(test: &Benchmark, groups: &[Group], timed: &RunResult) -> String {
    let mut text: String = groups.iter().map(|group| group.allocation(test)).collect();
    let threads = groups.iter().enumerate().flat_map(|(number, group)| {
        group
            .threads
            .cpus
            .iter()
            .zip(0u64..)
            .map(move |(cpu, thread)| (number, thread, cpu, group.elements_each))
    });
    let count = threads.clone().count();
    text += &format!(
        "{RULE}LIKWID MICRO BENCHMARK\nTest: {}\n{RULE}",
        printable(&test.properties.name)
    );
    text += &format!("Using {} work groups\nUsing {count} threads\n{RULE}{RULE}", groups.len());
    for (global, (group, thread, cpu, length)) in threads.enumerate() {
        text += &format!(
            "Group: {group} Thread {thread} Global Thread {global} running on hwthread {cpu} - Vector length {length} Offset {}\n",
            thread * length
        );
    }
    format!("{text}{RULE}{}{RULE}", figures(&test.properties, groups, count as u128, timed))
}

fn figures(test: &Properties, groups: &[Group], threads: u128, timed: &RunResult) -> String {
    let (passes, cycles) = (u128::from(timed.passes), timed.seconds * timed.clock_hertz);
    let elements: u128 = groups.iter().map(|group| u128::from(group.elements())).sum();
    let (updates, trips) = (elements * passes, elements / u128::from(test.stride));
    let (flops, volume) = (updates * u128::from(test.flops), updates * u128::from(test.bytes));
    let footprint = (test.streams * test.element.bytes()) as u128;
    let millions = |amount: u128| shown(format!("{:.2}", amount as f64 / timed.seconds / 1e6));
    let per_update = cycles / updates as f64;
    let in_loop = |each: Option<u64>| Some(u128::from(each?) * trips * passes);
    let instructions = (in_loop(test.instructions.in_loop).zip(test.instructions.once))
        .map(|(in_loop, once)| in_loop + u128::from(once) * passes * threads);
    let ratio = test.traffic().filter(|it| it.loaded > 0 && it.stored > 0);
    lines(&[
        ("Cycles:\t\t\t", shown(format!("{cycles:.0}"))),
        ("CPU Clock:\t\t", shown(format!("{:.0}", timed.clock_hertz))),
        ("Cycle Clock:\t\t", shown(format!("{:.0}", timed.clock_hertz))),
        ("Time:\t\t\t", shown(scientific(timed.seconds) + " sec")),
        ("Iterations:\t\t", shown(passes * threads)),
        ("Iterations per thread:\t", shown(passes)),
        ("Inner loop executions:\t", shown(trips / threads)),
        ("Size (Byte):\t\t", shown(elements * footprint)),
        ("Size per thread:\t", shown(u128::from(groups[0].elements_each) * footprint)),
        ("Number of Flops:\t", shown(flops)),
        ("MFlops/s:\t\t", millions(flops)),
        ("Data volume (Byte):\t", shown(volume)),
        ("MByte/s:\t\t", millions(volume)),
        ("Cycles per update:\t", shown(format!("{per_update:.6}"))),
        (
            "Cycles per cacheline:\t",
            shown(format!("{:.6}", per_update * LINE_BYTES / test.element.bytes() as f64)),
        ),
        ("Loads per update:\t", test.loads.and_then(shown)),
        ("Stores per update:\t", test.stores.and_then(shown)),
        ("Load bytes per element:\t", test.traffic().and_then(|bytes| shown(bytes.loaded))),
        ("Store bytes per elem.:\t", test.traffic().and_then(|bytes| shown(bytes.stored))),
        (
            "Load/store ratio:\t",
            ratio.map(|Traffic { loaded, stored }| format!("{:.2}", loaded as f64 / stored as f64)),
        ),
        ("Instructions:\t\t", instructions.and_then(shown)),
        ("UOPs:\t\t\t", in_loop(test.instructions.micro_operations).and_then(shown)),
    ])
}
