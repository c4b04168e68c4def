//! Builds a nest into a program of its own, and times it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_source::lift::{View, c_type, views};
use eaves_source::{Access, Argument, Call, Nest, Scalar, gcd};
use serde::Serialize;

use crate::code::Code;
use crate::toolchain;

const DRIVER: &str = include_str!("../c/driver.c");

/// The program starts its own threads, so an OpenMP region in it must start none.
pub const ENVIRONMENT: [(&str, &str); 2] = [("OMP_NUM_THREADS", "1"), ("OMP_THREAD_LIMIT", "1")];

/// The program, which is deleted when this is dropped.
pub struct Harness {
    directory: eaves_launch::Scratch,
}

/// What the program calls.
pub enum Entry<'a> {
    /// The lifted nest.
    Copy,
    /// The user's own function, on one thread.
    Function { call: &'a Call, symbol: &'a str },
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

/// The first value of a variable or an argument, as its real and its imaginary part. A complex
/// number has a modulus of 1, so that repeated products stay finite.
fn initial_value(scalar: Scalar) -> [f64; 2] {
    match scalar {
        Scalar::Complex(_) => [0.6, 0.8],
        Scalar::Real(_) => [0.23, 0.0],
        Scalar::Integer(_) | Scalar::Unsigned(_) => [1.0, 0.0],
    }
}

/// The declaration of the lifted nest, and a call to it.
fn call_of_copy(nest: &Nest, addresses: &[Range<u64>]) -> [String; 2] {
    let views = views(nest);
    let pointer = |view: &View| format!("memory + {}L, ", addresses[view.array].start);
    [
        format!("void eaves_nest(long, long, {}double *);", "void *, ".repeat(views.len())),
        format!(
            "eaves_nest(share, shares, {}variables)",
            String::from_iter(views.iter().map(pointer))
        ),
    ]
}

/// The declaration of the user's function, and a call to it.
fn call_of_function(call: &Call, symbol: &str, addresses: &[Range<u64>]) -> [String; 2] {
    let argument = |argument: &Argument| match *argument {
        Argument::Array { index, offset } => {
            ("void *", format!("memory + {}L + {offset}L", addresses[index].start))
        }
        Argument::Pointer => ("void *", "SPARE".to_owned()),
        Argument::Number(scalar, value) => {
            let [real, imaginary] = initial_value(scalar);
            let value = match value {
                Some(value) => format!("{}ULL", value.cast_unsigned()),
                None if scalar.is_complex() => format!("{real} + {imaginary}i"),
                None => real.to_string(),
            };
            match call.by_reference {
                true => ("void *", format!("&({}){{{value}}}", c_type(scalar))),
                false => (c_type(scalar), value),
            }
        }
    };
    let (types, values): (Vec<_>, Vec<_>) = call.arguments.iter().map(argument).unzip();
    [
        format!("void eaves_function({}) __asm__(\"{symbol}\");", types.join(", ")),
        format!("eaves_function({})", values.join(", ")),
    ]
}

fn header(nest: &Nest, entry: &Entry, line_bytes: u64) -> String {
    let (addresses, views) = (nest.addresses(line_bytes), views(nest));
    let [declaration, call] = match entry {
        Entry::Copy => call_of_copy(nest, &addresses),
        Entry::Function { call, symbol } => call_of_function(call, symbol, &addresses),
    };
    let mut fills = String::new();
    // Where an array has members of several types, each is filled by itself.
    let run = |access: &Access| {
        let is_mixed = views.iter().filter(|view| view.array == access.array).count() > 1;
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
        let value = if element.contains("Complex") { "ON_UNIT_CIRCLE" } else { "NEAR_ONE" };
        let _ = write!(
            fills,
            " FILL_ARRAY({element}, {value}, {start}L, {stride}L, {count}L, share, shares)"
        );
    }
    let values = nest.variables.iter().flat_map(|&scalar| initial_value(scalar));
    format!(
        "{declaration}\n#define TOTAL_BYTES {}UL\n#define VARIABLES {}\n#define INITIAL_VALUES {}0\n\
         #define FILL(share, shares){fills}\n#define RUN(share, shares, variables) {call}\n",
        addresses.last().map_or(0, |range| range.end),
        2 * nest.variables.len(),
        String::from_iter(values.map(|value| format!("{value}, "))),
    )
}

/// A listing whose `main` leaves room for the driver's. Its debugging information is dropped, as
/// clang cannot always assemble its own.
fn linkable(listing: &str) -> Result<String, String> {
    if listing.contains(".init_array") {
        return Err("the file has a constructor".into());
    }
    let mut is_debugging = false;
    let is_kept = |line: &&str| {
        let mut words = line.split_whitespace();
        match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
            (".loc" | ".file", _) | (".globl" | ".global", "main") => return false,
            (".section" | ".text" | ".data" | ".bss", name) => {
                is_debugging = name.starts_with(".debug")
            }
            _ => {}
        }
        !is_debugging
    };
    Ok(listing.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect())
}

impl Harness {
    /// The very listing of `code` is assembled. `c_compiler` builds the rest, with the marker library
    /// in `sdk`. Fails with the cause.
    pub fn build(
        nest: &Nest,
        code: &Code,
        entry: &Entry,
        c_compiler: &[String],
        sdk: &Path,
        line_bytes: u64,
    ) -> Result<Self, String> {
        let harness = Self { directory: toolchain::scratch()? };
        let directory = harness.directory.path();
        let [listing, object, driver_source, driver] =
            ["nest.s", "nest.o", "driver.c", "driver.o"].map(|name| directory.join(name));
        toolchain::write(&listing, &linkable(&code.listing)?)?;
        toolchain::write(&directory.join("nest.h"), &header(nest, entry, line_bytes))?;
        toolchain::write(&driver_source, DRIVER)?;
        let plain = |words: &[String]| {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            command
        };
        toolchain::run(
            plain(&code.toolchain.compiler).arg("-c").arg(listing).arg("-o").arg(&object),
        )?;
        toolchain::run(plain(c_compiler).args(["-O2", "-fPIC", "-pthread", "-c", "-I"]).args([
            sdk.join("include"),
            driver_source,
            "-o".into(),
            driver.clone(),
        ]))?;
        // The user's flags bring the libraries that the user's function needs, such as OpenMP's.
        let mut link = match entry {
            Entry::Copy => plain(c_compiler),
            Entry::Function { .. } => code.toolchain.command(directory),
        };
        link.args([driver, object, sdk.join("lib/libeaves.a")]);
        link.args(["-Wl,--gc-sections", "-pthread", "-lm", "-o"]).arg(harness.program());
        toolchain::run(&mut link)?;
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
        let output = toolchain::run(Command::new(&words[0]).args(&words[1..]).envs(ENVIRONMENT))?;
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
