//! Builds a loop nest into a standalone benchmark program, and times it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_result::statistics::median_by;
use eaves_source::kernel::{TypedArray, c_type, typed_arrays};
use eaves_source::{Access, Argument, Call, Nest, Scalar, gcd};
use schemars::JsonSchema;
use serde::Serialize;

use crate::code::CompiledCode;
use crate::tool::{self, ToolError};

const DRIVER: &str = include_str!("../c/driver.c");

/// The harness starts its own threads, so these variables keep OpenMP regions in it serial.
pub const ENVIRONMENT: [(&str, &str); 2] = [("OMP_NUM_THREADS", "1"), ("OMP_THREAD_LIMIT", "1")];

/// The name of the marker region in which the harness runs the nest for counting.
pub const REGION: &str = "nest";

/// Why a nest could not be built or timed.
#[derive(Debug, thiserror::Error)]
pub enum HarnessError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error("the file has a constructor")]
    Constructor,
    #[error("the benchmark program printed no times")]
    NoSamples,
}

/// The benchmark program. Its files are deleted when this is dropped.
pub struct Harness {
    directory: eaves_launch::Scratch,
}

/// The code that the harness calls.
pub enum Entry<'a> {
    /// The standalone copy of the nest.
    Copy,
    /// The user's own function, on one thread.
    Function { call: &'a Call, symbol: &'a str },
}

/// The measured time of one run of the nest.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Timing {
    /// The time of the fastest sample. The figures of a measured machine file are chosen the same way.
    pub seconds: f64,
    pub median_seconds: f64,
    pub samples: usize,
    /// The median of the core clocks that were measured after each sample.
    pub clock_hertz: f64,
}

/// The C code that declares the entry point and calls it.
struct EntryCode {
    declaration: String,
    call: String,
}

/// Equally spaced elements of one type that the harness initialises.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fill {
    element: &'static str,
    is_complex: bool,
    start: u64,
    stride: u64,
    count: u64,
}

/// The initial value of a variable or an argument, as its real and its imaginary part. A complex
/// number has a modulus of 1, so that repeated products stay finite.
fn initial_value(scalar: Scalar) -> [f64; 2] {
    match scalar {
        Scalar::Complex(_) => [0.6, 0.8],
        Scalar::Real(_) => [0.23, 0.0],
        Scalar::Integer(_) | Scalar::Unsigned(_) => [1.0, 0.0],
    }
}

fn call_of_copy(nest: &Nest, addresses: &[Range<u64>]) -> EntryCode {
    let typed_arrays = typed_arrays(nest);
    let pointer = |typed: &TypedArray| format!("memory + {}L, ", addresses[typed.array].start);
    EntryCode {
        declaration: format!(
            "void eaves_nest(long, long, {}double *);",
            "void *, ".repeat(typed_arrays.len())
        ),
        call: format!(
            "eaves_nest(share, shares, {}variables)",
            String::from_iter(typed_arrays.iter().map(pointer))
        ),
    }
}

fn call_of_function(call: &Call, symbol: &str, addresses: &[Range<u64>]) -> EntryCode {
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
    EntryCode {
        declaration: format!("void eaves_function({}) __asm__(\"{symbol}\");", types.join(", ")),
        call: format!("eaves_function({})", values.join(", ")),
    }
}

/// Generates `nest.h`, which tells `driver.c` how to initialise and run this nest.
fn header(nest: &Nest, entry: &Entry, line_bytes: u64) -> String {
    let (addresses, typed_arrays) = (nest.addresses(line_bytes), typed_arrays(nest));
    let EntryCode { declaration, call } = match entry {
        Entry::Copy => call_of_copy(nest, &addresses),
        Entry::Function { call, symbol } => call_of_function(call, symbol, &addresses),
    };
    let mut fills = String::new();
    // If an array has members of several types, each member is filled separately.
    let fill = |access: &Access| {
        let is_mixed = typed_arrays.iter().filter(|typed| typed.array == access.array).count() > 1;
        let (range, bytes) = (&addresses[access.array], u64::from(access.scalar.bytes()));
        let record = access.offset.factors.into_iter().fold(0, gcd) as u64;
        let stride = match record {
            _ if !is_mixed => bytes,
            0 => range.end - range.start,
            _ => record,
        };
        let start = range.start + access.offset.constant.rem_euclid(stride as i64) as u64;
        let count = (range.end + stride - start - bytes) / stride;
        Fill {
            element: c_type(access.scalar),
            is_complex: access.scalar.is_complex(),
            start,
            stride,
            count,
        }
    };
    for Fill { element, is_complex, start, stride, count } in
        nest.accesses.iter().map(fill).collect::<BTreeSet<_>>()
    {
        let value = if is_complex { "ON_UNIT_CIRCLE" } else { "NEAR_ONE" };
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

/// Makes the listing's `main` local, so that it does not clash with the driver's. It also drops the
/// debugging information, because clang cannot always assemble its own.
fn linkable(listing: &str) -> Result<String, HarnessError> {
    if listing.contains(".init_array") {
        return Err(HarnessError::Constructor);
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
    /// Assembles the listing of `code` unchanged, so the timed code is the analysed code.
    /// `c_compiler` builds the driver, which is linked with the marker library in `sdk`.
    pub fn build(
        nest: &Nest,
        code: &CompiledCode,
        entry: &Entry,
        c_compiler: &[String],
        sdk: &Path,
        line_bytes: u64,
    ) -> Result<Self, HarnessError> {
        let harness = Self { directory: tool::scratch()? };
        let directory = harness.directory.path();
        let [listing, object, driver_source, driver] =
            ["nest.s", "nest.o", "driver.c", "driver.o"].map(|name| directory.join(name));
        tool::write(&listing, &linkable(&code.listing)?)?;
        tool::write(&directory.join("nest.h"), &header(nest, entry, line_bytes))?;
        tool::write(&driver_source, DRIVER)?;
        let plain = |words: &[String]| {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            command
        };
        tool::run(plain(&code.toolchain.compiler).arg("-c").arg(listing).arg("-o").arg(&object))?;
        tool::run(plain(c_compiler).args(["-O2", "-fPIC", "-pthread", "-c", "-I"]).args([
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
        tool::run(&mut link)?;
        Ok(harness)
    }

    fn program(&self) -> PathBuf {
        self.directory.path().join("nest")
    }

    fn command_line(&self, mode: &str, amount: f64, cpus: &[u32]) -> Vec<OsString> {
        let rest = [mode.to_owned(), amount.to_string()]
            .into_iter()
            .chain(cpus.iter().map(u32::to_string));
        [self.program().into()].into_iter().chain(rest.map(OsString::from)).collect()
    }

    /// Samples the nest's time for about `seconds`, with one pinned thread on each CPU.
    pub fn time(&self, cpus: &[u32], seconds: f64) -> Result<Timing, HarnessError> {
        let words = self.command_line("time", seconds, cpus);
        let output = tool::run(Command::new(&words[0]).args(&words[1..]).envs(ENVIRONMENT))?;
        let column = |index: usize| -> Vec<f64> {
            output.lines().filter_map(|line| line.split(' ').nth(index)?.parse().ok()).collect()
        };
        let median = |values| median_by(values, |&value| value).ok_or(HarnessError::NoSamples);
        let (times, clocks) = (column(0), column(1));
        Ok(Timing {
            seconds: times.iter().copied().fold(f64::INFINITY, f64::min),
            samples: times.len(),
            median_seconds: median(times)?,
            clock_hertz: median(clocks)?,
        })
    }

    /// A command line that warms the caches, and then runs the nest `runs` times within [`REGION`].
    pub fn marked_command(&self, cpus: &[u32], runs: u64) -> Vec<OsString> {
        self.command_line("count", runs as f64, cpus)
    }
}
