//! Runs llvm-mca, LLVM's machine code analyser, and parses its report.

use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_result::Architecture;
use indexmap::IndexMap;

use crate::tool::{self, ToolError};

/// Why llvm-mca gave no usable report.
#[derive(Debug, thiserror::Error)]
pub enum McaError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error("cannot parse the report of {}", .0.display())]
    Unreadable(PathBuf),
}

/// The figures for one pass through a region of code.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// The cycles for which each resource is busy, by the resource's name.
    pub pressure: IndexMap<String, f64>,
    /// The cycles that the front end needs to dispatch the micro-operations.
    pub dispatch: f64,
    /// The latency of each instruction.
    pub latencies: Vec<f64>,
}

/// Returns the program that `LLVM_MCA` names, or else the newest llvm-mca in `PATH`.
pub fn find() -> Option<PathBuf> {
    if let Some(named) = std::env::var_os("LLVM_MCA").filter(|it| !it.is_empty()) {
        return Some(named.into());
    }
    let directories: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let names =
        (11..40).rev().map(|version| format!("llvm-mca-{version}")).chain(["llvm-mca".into()]);
    names
        .flat_map(|name| directories.iter().map(move |directory| directory.join(&name)))
        .find(|path| path.is_file())
}

/// Whether llvm-mca has a model of this host. For a newer host it silently uses Sandy Bridge's.
pub fn knows_host(program: &Path) -> bool {
    let version = tool::run(Command::new(program).arg("--version")).unwrap_or_default();
    let host = version.lines().find_map(|line| line.trim().strip_prefix("Host CPU: "));
    !matches!(host, Some("(unknown)" | "generic" | "x86-64"))
}

/// Analyses several regions of code in one run, and returns a report for each.
pub fn run<const N: usize>(
    program: &Path,
    architecture: Architecture,
    cpu: &str,
    regions: [&[String]; N],
    directory: &Path,
) -> Result<[Report; N], McaError> {
    let triple = match architecture {
        Architecture::X86_64 => "x86_64-linux-gnu",
        Architecture::Aarch64 => "aarch64-linux-gnu",
    };
    let region =
        |region: &&[String]| format!("# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END\n", region.join("\n"));
    let input = directory.join("loop.s");
    tool::write(&input, &regions.iter().map(region).collect::<String>())?;
    let output = tool::run(
        Command::new(program)
            .args([format!("-mtriple={triple}"), format!("-mcpu={cpu}")])
            .arg(input),
    )?;
    let reports: Option<Vec<Report>> =
        output.split("Code Region").skip(1).map(Report::parse).collect();
    let is_complete = |reports: &Vec<Report>| {
        reports.iter().map(|it| it.latencies.len()).eq(regions.iter().map(|it| it.len()))
    };
    reports
        .filter(is_complete)
        .and_then(|reports| reports.try_into().ok())
        .ok_or_else(|| McaError::Unreadable(program.into()))
}

impl Report {
    /// Parses the text for one region. Returns `None` if any of its figures is unreadable.
    pub fn parse(text: &str) -> Option<Self> {
        let figure = |label: &str| amount(text.lines().find_map(|line| line.strip_prefix(label))?);
        let after = |heading: &'static str| {
            text.lines()
                .skip_while(move |line| !line.contains(heading))
                .skip(1)
                .take_while(|line| !line.trim().is_empty())
        };
        let name = |line: &str| {
            let (number, name) = line.split_once("- ")?;
            // The units of one resource are numbered like `[6.0]` and `[6.1]`.
            Some(
                number
                    .trim_end_matches([' ', ']'])
                    .split_once('.')
                    .map_or(name.trim().to_owned(), |(_, unit)| format!("{}.{unit}", name.trim())),
            )
        };
        let names: Vec<String> = after("Resources:").map(name).collect::<Option<_>>()?;
        let cycles: Vec<f64> = after("Resource pressure per iteration")
            .nth(1)?
            .split_whitespace()
            .map(|it| if it == "-" { Some(0.0) } else { amount(it) })
            .collect::<Option<_>>()?;
        let dispatch = figure("Total uOps:")? / figure("Iterations:")? / figure("Dispatch Width:")?;
        (names.len() == cycles.len() && dispatch.is_finite()).then_some(())?;
        Some(Self {
            pressure: names.into_iter().zip(cycles).filter(|(_, cycles)| *cycles > 0.0).collect(),
            dispatch,
            latencies: instruction_rows(text)
                .map(|line| amount(line.split_whitespace().nth(1)?))
                .collect::<Option<_>>()?,
        })
    }
}

fn amount(word: &str) -> Option<f64> {
    word.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)
}

fn instruction_rows(text: &str) -> impl Iterator<Item = &str> {
    let is_header = |line: &&str| line.starts_with("[1]") && line.ends_with("Instructions:");
    text.lines()
        .skip_while(move |line| !is_header(line))
        .skip(1)
        .take_while(|line| !line.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const REGION: &str = "Iterations: 100\nTotal uOps: 300\nDispatch Width: 6\n\n\
        [1] [2] Instructions:\n 1 10 vaddpd\n\nResources:\n[0] - P0\n[1.1] - Load\n\n\
        Resource pressure per iteration:\n[0] [1.1]\n - 0.25\n";

    #[test]
    fn a_figure_that_cannot_be_read_is_not_zero() {
        let pressure = [("Load.1".into(), 0.25)].into();
        let expected = Report { pressure, dispatch: 0.5, latencies: vec![10.0] };
        assert_eq!(Report::parse(REGION), Some(expected));
        for (good, bad) in
            [("0.25", "0,25"), ("0.25", "inf"), (" - 0", " 0"), ("100", "0"), (" 10 ", " -1 ")]
        {
            assert_eq!(Report::parse(&REGION.replace(good, bad)), None, "{bad}");
        }
    }
}
