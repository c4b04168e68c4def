//! What `eaves model` takes.

use std::path::PathBuf;

use crate::UsageError;
use crate::output::OutputArgs;

/// A range with more values than this is thinned out to half as many, evenly on a logarithmic scale.
const MOST_BY_DEFAULT: i64 = 48;
const MOST_POINTS: i64 = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    eaves model solver.c --function relax -D N=505\n  \
    eaves model jacobi.f90 -D n=4000 --machine haswell-ep-2695v3 --cores 7\n  \
    eaves model stencil.c --line 12 --sweep N=100..10000")]
pub struct Args {
    /// C or Fortran source, or a kernel file of Kerncraft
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
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = define)]
    pub defines: Vec<(String, String)>,
    /// Look for included files here too
    #[arg(short = 'I', value_name = "DIR")]
    pub include_directories: Vec<PathBuf>,
    /// A machine file of eaves or Kerncraft, or a bundled one such as haswell-ep-2695v3 [default: this host's]
    #[arg(short, long, value_name = "FILE|NAME")]
    pub machine: Option<PathBuf>,
    /// How many cores share the loop
    #[arg(short, long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub cores: u32,
    /// Predict for this clock, such as 3GHz, and not the machine file's
    #[arg(long, value_parser = clock)]
    pub clock: Option<f64>,
    /// In-core cycles per cache line of work, or where to get them: counts or llvm-mca [default: llvm-mca if it works]
    #[arg(long, value_name = "OL,NOL", value_parser = in_core)]
    pub incore: Option<InCoreChoice>,
    /// Take the traffic from the cache simulator, which also sees conflict misses
    #[arg(long)]
    pub simulate: bool,
    /// The compiler [default: $CC or cc; for Fortran $FC or gfortran]
    #[arg(long, visible_alias = "fc", value_name = "COMMAND", value_parser = shell_words)]
    pub cc: Option<Words>,
    /// Its flags [default: -O3 -fopenmp-simd, for the machine's processor]
    #[arg(long, visible_alias = "fflags", value_name = "FLAGS", allow_hyphen_values = true, value_parser = shell_words)]
    pub cflags: Option<Words>,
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
    /// For this host it also measures
    #[arg(long, value_name = "NAME=RANGE", value_parser = sweep)]
    pub sweep: Option<Sweep>,
    /// In a sweep, measure nothing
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

#[derive(Clone, Copy, PartialEq)]
pub enum InCoreChoice {
    Given(f64, f64),
    Counts,
    Analyser,
}

#[derive(Clone)]
pub struct Words(pub Vec<String>);

#[derive(Debug, Clone, PartialEq)]
pub struct Sweep {
    /// The sizes that take each value together. None for a sweep over cores.
    pub names: Vec<String>,
    /// Never empty.
    pub values: Vec<i64>,
}

impl Args {
    pub(super) fn check(&self) -> Result<(), UsageError> {
        match (self.stray.first(), self.defines.last()) {
            (None, _) => Ok(()),
            (Some(word), Some((name, _))) if whole(word).is_some() => Err(UsageError(format!(
                "a size is set with an equals sign, as in -D {name}={word}"
            ))),
            (Some(word), _) => {
                Err(UsageError(format!("one file is modelled at a time, and {word} is a second")))
            }
        }
    }
}

/// Such as `5000`, `5_000` or `5e3`.
fn whole(text: &str) -> Option<i64> {
    let digits = Some(text.trim().replace('_', "")).filter(|it| {
        it.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
    })?;
    let exponential = || {
        digits
            .parse::<f64>()
            .ok()
            .filter(|it| digits.contains(['e', 'E']) && it.fract() == 0.0 && it.abs() < 9e18)
    };
    digits.parse().ok().or_else(|| exponential().map(|it| it as i64))
}

fn name(text: &str) -> Result<String, String> {
    let name = text.trim().replace("->", ".").replace('%', ".");
    let is_fit = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_.[](),".contains(it));
    is_fit.then_some(name).ok_or_else(|| format!("`{text}` is not a name"))
}

pub fn define(text: &str) -> Result<(String, String), String> {
    let (named, value) = text.split_once('=').unwrap_or((text, "1"));
    let is_number_like = value.trim().starts_with(|first: char| first.is_ascii_digit());
    match whole(value) {
        None if is_number_like && value.contains(',') && value.contains('=') => {
            Err(format!("give each its own -D: -D {}", text.replace(',', " -D ")))
        }
        Some(number) => Ok((name(named)?, number.to_string())),
        None if is_number_like
            && (value.contains(',') || value.trim().ends_with(['k', 'K', 'M', 'G'])) =>
        {
            Err("write a size as 5000, 5_000 or 5e3".into())
        }
        None => Ok((name(named)?, value.trim().to_owned())),
    }
}

fn clock(text: &str) -> Result<f64, String> {
    Some(eaves_text::units::parse(text, "Hz").map_err(|error| error.to_string())?)
        .filter(|hertz| (1e6..=1e11).contains(hertz))
        .ok_or("expected a clock from 1 MHz to 100 GHz".into())
}

fn in_core(text: &str) -> Result<InCoreChoice, String> {
    let cycles =
        |text: &str| text.trim().parse::<f64>().ok().filter(|cycles| (0.0..=1e12).contains(cycles));
    match (text.trim().to_lowercase().as_str(), text.split_once(',').and_then(|(left, right)| cycles(left).zip(cycles(right)))) {
        ("counts", _) => Ok(InCoreChoice::Counts),
        ("llvm-mca" | "mca", _) => Ok(InCoreChoice::Analyser),
        (_, Some((overlap, non_overlap))) if overlap + non_overlap > 1e-3 => Ok(InCoreChoice::Given(overlap, non_overlap)),
        _ => Err("expected the overlapping and the non-overlapping cycles, such as 43,42; or counts; or llvm-mca".into()),
    }
}

pub fn shell_words(text: &str) -> Result<Words, String> {
    shlex::split(text).map(Words).ok_or("a quote is not closed".into())
}

fn sweep(text: &str) -> Result<Sweep, String> {
    let usage = || {
        "expected a name and a rising range of whole numbers from 1, such as N=100..1000, N=100..1000:50 or N=10,20,40".to_owned()
    };
    let (names, range) = text.split_once('=').ok_or_else(usage)?;
    let numbers = |text: &str, separator| {
        text.split(separator)
            .map(|part| whole(part).filter(|&it| it > 0))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(usage)
    };
    let spaced = range.replace("..", ":").replace('-', ":");
    let mut values = match numbers(&spaced, ':').as_deref() {
        Ok(&[first, last]) if last - first >= MOST_BY_DEFAULT => {
            let (steps, ratio) = (MOST_BY_DEFAULT / 2, last as f64 / first as f64);
            (0..steps)
                .map(|step| (first as f64 * ratio.powf(step as f64 / steps as f64)).round() as i64)
                .chain([last])
                .collect()
        }
        Ok(&[first, last]) => (first..=last).collect(),
        Ok(&[first, last, step]) => {
            (first..=last).step_by(step as usize).take(MOST_POINTS as usize + 1).collect()
        }
        _ => numbers(range, ',')?,
    };
    values.sort_unstable();
    values.dedup();
    let is_cores = ["cores", "threads"].iter().any(|word| names.trim().eq_ignore_ascii_case(word));
    match values.len() as i64 {
        0 => Err(usage()),
        1..=MOST_POINTS => Ok(Sweep {
            names: names.split(',').filter(|_| !is_cores).map(name).collect::<Result<_, _>>()?,
            values,
        }),
        _ => Err(format!("a sweep has at most {MOST_POINTS} points")),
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
        assert_eq!(sweep("Cores=1..2").unwrap().names, [""; 0]);
        for text in ["N", "N=", "N=5..3", "N=0..3", "=1..3", "N=1..9999:1", "N=1..2:0", "N=1.5..3"]
        {
            assert!(sweep(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_size_is_a_whole_number_and_anything_else_a_macro() {
        let value = |text| define(text).map(|(_, value)| value);
        assert_eq!(
            ["N=1e6", "N=1_000", "N", "T=float", "H=1.0"].map(|text| value(text).unwrap()),
            ["1000000", "1000", "1", "float", "1.0"]
        );
        assert!(value("N=1,000").is_err() && value("N=10M").is_err() && value("1=1").is_err());
    }
}
