//! Builds a nest into a program of its own, and times it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_loops::lift::{Lifted, c_type, lift};
use eaves_loops::{Access, Nest, gcd};
use serde::Serialize;

use crate::toolchain::{self, Toolchain};

const DRIVER: &str = include_str!("../c/driver.c");

/// The program, which is deleted when this is dropped.
pub struct Harness {
    directory: eaves_launch::Scratch,
}

/// For one run of the nest.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Timing {
    /// Of the fastest sample, like the figures of a measured machine file.
    pub seconds: f64,
    pub median_seconds: f64,
    pub samples: usize,
    pub clock_hertz: f64,
}

fn header(nest: &Nest, lifted: &Lifted, line_bytes: u64) -> String {
    let addresses = nest.addresses(line_bytes);
    let (mut fills, mut parameters, mut arguments) = (String::new(), String::new(), String::new());
    for view in &lifted.views {
        let _ = write!(arguments, "memory + {}L, ", addresses[view.array].start);
        parameters += "void *, ";
    }
    // Where an array has members of several types, each is filled by itself.
    let run = |access: &Access| {
        let is_mixed = lifted.views.iter().filter(|view| view.array == access.array).count() > 1;
        let (range, bytes) = (&addresses[access.array], u64::from(access.scalar.bytes()));
        let record = access.offset.factors.into_iter().fold(0, gcd) as u64;
        let stride = match record {
            _ if !is_mixed => bytes,
            0 => range.end - range.start,
            _ => record,
        };
        let start = range.start + access.offset.constant.rem_euclid(stride as i64) as u64;
        (c_type(access.scalar), start, stride, (range.end + stride - start - bytes) / stride)
    };
    for (element, start, stride, count) in nest.accesses.iter().map(run).collect::<BTreeSet<_>>() {
        let _ =
            write!(fills, " FILL_ARRAY({element}, {start}L, {stride}L, {count}L, share, shares)");
    }
    let values: String = nest
        .variables
        .iter()
        .map(|scalar| if scalar.is_real() { "0.23, " } else { "1, " })
        .collect();
    format!(
        "void eaves_nest(long, long, {parameters}double *);\n#define TOTAL_BYTES {}UL\n#define VARIABLES {}\n#define INITIAL_VALUES {values}0\n\
         #define FILL(share, shares){fills}\n#define RUN(share, shares, variables) eaves_nest(share, shares, {arguments}variables)\n",
        addresses.last().map_or(0, |range| range.end),
        nest.variables.len(),
    )
}

impl Harness {
    /// The nest gets the user's compiler and flags. `c_compiler` builds the rest, with the marker
    /// library in `sdk`. Fails with the cause.
    pub fn build(
        nest: &Nest,
        toolchain: &Toolchain,
        c_compiler: &[String],
        sdk: &Path,
        line_bytes: u64,
    ) -> Result<Self, String> {
        let harness = Self { directory: toolchain::scratch()? };
        let (directory, lifted) = (harness.directory.path(), lift(nest, toolchain.language));
        toolchain::run(
            toolchain
                .command_for(&lifted, directory)?
                .0
                .args(["-c", "-fPIC", "-o"])
                .arg(directory.join("nest.o")),
        )?;
        toolchain::write(&directory.join("nest.h"), &header(nest, &lifted, line_bytes))?;
        toolchain::write(&directory.join("driver.c"), DRIVER)?;
        let mut link = Command::new(&c_compiler[0]);
        link.args(&c_compiler[1..]).args(["-O2", "-pthread", "-I"]).arg(sdk.join("include"));
        link.args([
            directory.join("driver.c"),
            directory.join("nest.o"),
            sdk.join("lib/libeaves.a"),
        ]);
        toolchain::run(link.args(["-lm", "-o"]).arg(harness.program()))?;
        Ok(harness)
    }

    fn program(&self) -> PathBuf {
        self.directory.path().join("nest")
    }

    fn words(&self, mode: &str, amount: f64, cpus: &[u32]) -> Vec<OsString> {
        let rest = [mode.to_owned(), amount.to_string()]
            .into_iter()
            .chain(cpus.iter().map(u32::to_string));
        [self.program().into()].into_iter().chain(rest.map(OsString::from)).collect()
    }

    /// With one thread on each CPU, for about so many seconds.
    pub fn time(&self, cpus: &[u32], seconds: f64) -> Result<Timing, String> {
        let words = self.words("time", seconds, cpus);
        let output = toolchain::run(Command::new(&words[0]).args(&words[1..]))?;
        let column = |index: usize| {
            let mut values: Vec<f64> = output
                .lines()
                .filter_map(|line| line.split(' ').nth(index)?.parse().ok())
                .collect();
            values.sort_by(f64::total_cmp);
            values
        };
        match (&column(0)[..], &column(1)[..]) {
            (times @ [fastest, ..], clocks @ [_, ..]) => Ok(Timing {
                seconds: *fastest,
                median_seconds: times[times.len() / 2],
                samples: times.len(),
                clock_hertz: clocks[clocks.len() / 2],
            }),
            _ => Err("the nest's program gave no times".into()),
        }
    }

    /// A command that warms the caches, and then runs the nest so often in a region named `nest`.
    pub fn marked_command(&self, cpus: &[u32], runs: u64) -> Vec<OsString> {
        self.words("count", runs as f64, cpus)
    }
}
