//! The command-line arguments of `eaves model`, and the parsers of their values.

use std::path::PathBuf;

use eaves_model::define::{Define, size_name, whole_number};
use eaves_model::settings::{InCoreMethod, Input, Sweep, SweepVariable};
use eaves_run::model::{Measuring, Request};
use eaves_text::ValueError;

use crate::mistakes::UsageError;
use crate::output::OutputArgs;

/// A range with more values than this is thinned out to half as many, evenly on a logarithmic scale.
const MAX_UNTHINNED: i64 = 48;
const MAX_POINTS: i64 = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    eaves model solver.c --function relax -D N=505\n  \
    eaves model jacobi.f90 -D n=4000 --machine haswell-ep-2695v3 --cores 7\n  \
    eaves model stencil.c --line 12 --sweep N=100..10000")]
pub struct Args {
    /// A C or Fortran source file, or a Kerncraft kernel file
    pub file: PathBuf,
    #[arg(hide = true)]
    stray: Vec<String>,
    /// Only the loops of this function
    #[arg(short, long, value_name = "NAME")]
    pub function: Option<String>,
    /// Only the loop nest around this line
    #[arg(short, long)]
    pub line: Option<u32>,
    /// Set a size, which may be a macro, variable, parameter or member; or define any macro
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE")]
    pub defines: Vec<Define>,
    /// Look for included files here too
    #[arg(short = 'I', value_name = "DIR")]
    pub include_directories: Vec<PathBuf>,
    /// A machine file of eaves or Kerncraft, or a bundled one such as haswell-ep-2695v3 [default: this host's]
    #[arg(short, long, value_name = "FILE|NAME")]
    pub machine: Option<PathBuf>,
    /// Take the loops that cannot be modelled from this result of `eaves report --save`
    #[arg(long, value_name = "FILE", conflicts_with = "sweep")]
    pub report: Option<PathBuf>,
    /// How many cores share the loop
    #[arg(short, long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub cores: u32,
    /// Predict for this clock frequency, such as 3GHz, instead of the machine file's
    #[arg(long, value_parser = clock)]
    pub clock: Option<f64>,
    /// In-core cycles per cache line of work, or the method that finds them: counts or llvm-mca [default: llvm-mca if it knows the processor, else eaves's model of the core]
    #[arg(long, value_name = "OL,NOL", value_parser = in_core)]
    pub incore: Option<InCoreMethod>,
    /// Take the traffic from the cache simulator, which also sees conflict misses
    #[arg(long)]
    pub simulate: bool,
    /// The compiler [default: $CC or cc; for Fortran $FC or gfortran]
    #[arg(long, visible_alias = "fc", value_name = "COMMAND", value_parser = shell_words)]
    pub cc: Option<ShellWords>,
    /// The compiler's flags [default: -O3 -fopenmp-simd, for the machine's processor]
    #[arg(long, visible_alias = "fflags", value_name = "FLAGS", allow_hyphen_values = true, value_parser = shell_words)]
    pub cflags: Option<ShellWords>,
    /// Show the compiled loop that was analysed
    #[arg(long)]
    pub asm: bool,
    /// Plot energy against cores and clock
    #[arg(long)]
    pub energy: bool,
    /// Compile and run the loop, and show measured time and counted traffic beside the prediction
    #[arg(long)]
    pub validate: bool,
    /// Predict over a range and plot it, such as N=500..530, N=100..900:50, N,M=10,100 or cores=1..8.
    /// Without --machine, each point is also measured
    #[arg(long, value_name = "NAME=RANGE", value_parser = sweep)]
    pub sweep: Option<Sweep>,
    /// Do not measure the points of a sweep
    #[arg(long, requires = "sweep", conflicts_with = "validate")]
    pub predict_only: bool,
    /// When measuring, do not count the traffic
    #[arg(long, conflicts_with = "predict_only")]
    pub time_only: bool,
    /// Also draw the ECM picture, or the plots of --sweep and --energy, to FILE
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
}

/// A command line that was split into words as a shell does it.
#[derive(Clone)]
pub struct ShellWords(Vec<String>);

impl Args {
    /// Refuses a second positional argument. It is often the value in Kerncraft's `-D N 100`.
    pub(super) fn check(&self) -> Result<(), UsageError> {
        match (self.stray.first(), self.defines.last()) {
            (None, _) => Ok(()),
            (Some(word), Some(Define { name, .. })) if whole_number(word).is_some() => Err(
                UsageError(format!("a size is set with an equals sign, as in -D {name}={word}")),
            ),
            (Some(word), _) => Err(UsageError(format!(
                "only one file can be modelled at a time, and {word} is a second one"
            ))),
        }
    }

    /// `text` is the contents of the source file.
    pub(super) fn into_request(self, text: String) -> Request {
        Request {
            input: Input {
                file: self.file,
                text,
                function: self.function,
                line: self.line,
                defines: self.defines,
                include_directories: self.include_directories,
            },
            machine: self.machine,
            report: self.report,
            cores: self.cores,
            clock_hertz: self.clock,
            in_core: self.incore.unwrap_or_default(),
            simulate: self.simulate,
            compiler: self.cc.map(|ShellWords(words)| words),
            flags: self.cflags.map(|ShellWords(words)| words),
            sweep: self.sweep,
            measuring: match (self.validate, self.predict_only) {
                (true, _) => Measuring::Always,
                (_, true) => Measuring::Never,
                _ => Measuring::SweepsOnThisHost,
            },
            counts_traffic: !self.time_only,
        }
    }
}

fn clock(text: &str) -> Result<f64, ValueError> {
    Some(eaves_text::units::parse(text, "Hz").map_err(|error| ValueError::new(error.to_string()))?)
        .filter(|hertz| (1e6..=1e11).contains(hertz))
        .ok_or_else(|| ValueError::new("expected a clock from 1 MHz to 100 GHz"))
}

fn in_core(text: &str) -> Result<InCoreMethod, ValueError> {
    let cycles =
        |text: &str| text.trim().parse::<f64>().ok().filter(|cycles| (0.0..=1e12).contains(cycles));
    let pair = text.split_once(',').and_then(|(left, right)| cycles(left).zip(cycles(right)));
    match (text.trim().to_lowercase().as_str(), pair) {
        ("counts", _) => Ok(InCoreMethod::Counts),
        ("llvm-mca" | "mca", _) => Ok(InCoreMethod::LlvmMca),
        (_, Some((overlap, non_overlap))) if overlap + non_overlap > 1e-3 => {
            Ok(InCoreMethod::Given { overlap, non_overlap })
        }
        _ => Err(ValueError::new(
            "expected the overlapping and the non-overlapping cycles, such as 43,42; or counts; or llvm-mca",
        )),
    }
}

fn shell_words(text: &str) -> Result<ShellWords, ValueError> {
    shlex::split(text).map(ShellWords).ok_or_else(|| ValueError::new("a quote is not closed"))
}

fn sweep(text: &str) -> Result<Sweep, ValueError> {
    let usage = || {
        ValueError::new(
            "expected a name and a rising range of whole numbers from 1, such as N=100..1000, N=100..1000:50 or N=10,20,40",
        )
    };
    let (names, range) = text.split_once('=').ok_or_else(usage)?;
    let numbers = |text: &str, separator| {
        text.split(separator)
            .map(|part| whole_number(part).filter(|&it| it > 0))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(usage)
    };
    let spaced = range.replace("..", ":").replace('-', ":");
    let mut values = match numbers(&spaced, ':').as_deref() {
        Ok(&[first, last]) if last - first >= MAX_UNTHINNED => {
            let (steps, ratio) = (MAX_UNTHINNED / 2, last as f64 / first as f64);
            (0..steps)
                .map(|step| (first as f64 * ratio.powf(step as f64 / steps as f64)).round() as i64)
                .chain([last])
                .collect()
        }
        Ok(&[first, last]) => (first..=last).collect(),
        Ok(&[first, last, step]) => {
            (first..=last).step_by(step as usize).take(MAX_POINTS as usize + 1).collect()
        }
        _ => numbers(range, ',')?,
    };
    values.sort_unstable();
    values.dedup();
    let is_cores = ["cores", "threads"].iter().any(|word| names.trim().eq_ignore_ascii_case(word));
    match values.len() as i64 {
        0 => Err(usage()),
        1..=MAX_POINTS if is_cores => Ok(Sweep { variable: SweepVariable::Cores, values }),
        1..=MAX_POINTS => {
            let sizes = names.split(',').map(size_name).collect::<Result<_, _>>()?;
            Ok(Sweep { variable: SweepVariable::Sizes(sizes), values })
        }
        _ => Err(ValueError::new(format!("a sweep has at most {MAX_POINTS} points"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_people_write_them() {
        let values = |text| sweep(text).map(|it| it.values);
        for text in ["N=3..5", "N = 3:5", "N=3-5", "N=5,3,4", "N=3..5:1"] {
            assert_eq!(values(text), Ok(vec![3, 4, 5]), "{text}");
        }
        assert_eq!(values("N=1e3..3_000:1000"), Ok(vec![1000, 2000, 3000]));
        assert_eq!(
            values("N=1..16777216").unwrap(),
            (0..=24).map(|power| 1 << power).collect::<Vec<_>>()
        );
        assert_eq!(sweep("Cores=1..2").unwrap().variable, SweepVariable::Cores);
        for text in ["N", "N=", "N=5..3", "N=0..3", "=1..3", "N=1..9999:1", "N=1..2:0", "N=1.5..3"]
        {
            assert!(sweep(text).is_err(), "{text}");
        }
    }
}
