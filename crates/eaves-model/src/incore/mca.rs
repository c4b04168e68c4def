//! Runs llvm-mca, and reads its report.

use std::path::{Path, PathBuf};
use std::process::Command;

use eaves_machine::Architecture;

use crate::toolchain;

/// For one trip through a piece of code.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// The cycles that each resource is busy.
    pub pressure: Vec<(String, f64)>,
    /// The cycles that dispatching takes.
    pub dispatch: f64,
    /// By instruction.
    pub latencies: Vec<f64>,
}

/// `LLVM_MCA` if that is set, or else the newest in `PATH`.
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

/// One report for each piece.
pub fn run(
    program: &Path,
    architecture: Architecture,
    cpu: &str,
    pieces: &[&[String]],
    directory: &Path,
) -> Result<Vec<Report>, String> {
    let triple = match architecture {
        Architecture::X86_64 => "x86_64-linux-gnu",
        Architecture::Aarch64 => "aarch64-linux-gnu",
    };
    let region =
        |piece: &&[String]| format!("# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END\n", piece.join("\n"));
    let input = directory.join("loop.s");
    toolchain::write(&input, &pieces.iter().map(region).collect::<String>())?;
    let output = toolchain::run(
        Command::new(program)
            .args([format!("-mtriple={triple}"), format!("-mcpu={cpu}")])
            .arg(input),
    )?;
    let reports: Option<Vec<Report>> = output.split("Code Region").skip(1).map(parse).collect();
    let is_complete = |reports: &Vec<Report>| {
        reports.iter().map(|it| it.latencies.len()).eq(pieces.iter().map(|it| it.len()))
    };
    reports
        .filter(is_complete)
        .ok_or_else(|| format!("the report of {} is not as expected", program.display()))
}

fn parse(text: &str) -> Option<Report> {
    let figure = |label: &str| {
        text.lines().find_map(|line| line.strip_prefix(label))?.trim().parse::<f64>().ok()
    };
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
    let cycles = after("Resource pressure per iteration")
        .nth(1)?
        .split_whitespace()
        .map(|it| it.parse().unwrap_or(0.0));
    Some(Report {
        pressure: names.into_iter().zip(cycles).filter(|(_, cycles)| *cycles > 0.0).collect(),
        dispatch: figure("Total uOps:")? / figure("Iterations:")? / figure("Dispatch Width:")?,
        latencies: instruction_rows(text)
            .map(|line| line.split_whitespace().nth(1)?.parse().ok())
            .collect::<Option<_>>()?,
    })
}

fn instruction_rows(text: &str) -> impl Iterator<Item = &str> {
    let is_header = |line: &&str| line.starts_with("[1]") && line.ends_with("Instructions:");
    text.lines()
        .skip_while(move |line| !is_header(line))
        .skip(1)
        .take_while(|line| !line.trim().is_empty())
}
