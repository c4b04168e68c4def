//! Finds the MPI library of a program that is not itself linked to one, such as a script or a user of
//! PETSc or mpi4py.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use eaves_launch::Program;

use super::Kind;

const MAX_WORDS: usize = 4096;
const MAX_PROGRAMS: usize = 64;
/// Prints the file of mpi4py's extension, and imports nothing that would start MPI.
const FIND_MPI4PY: &str = "import importlib.util as u; print(u.find_spec('mpi4py.MPI').origin)";

/// The MPI that the programs named in the command, or in its scripts, would load. Returns `None` if
/// they would load none, or different ones.
pub fn indirect_mpi(command: &[OsString]) -> Option<Kind> {
    let mut queue: Vec<String> =
        command.iter().flat_map(|word| words(&word.to_string_lossy())).collect();
    let (mut known, mut programs) = (BTreeSet::new(), BTreeSet::new());
    let mut next = 0;
    while let Some(word) = queue.get(next).filter(|_| known.len() < MAX_WORDS).cloned() {
        next += 1;
        if !known.insert(word.clone()) {
            continue;
        }
        if programs.len() < MAX_PROGRAMS {
            programs.extend(Program::find(&[(&word).into()]).map(|program| program.image()));
        }
        let script = Some(Path::new(&word)).filter(|path| path.is_file()).map(eaves_text::read);
        if let Some(Ok(text)) =
            script.filter(|text| !text.as_ref().is_ok_and(|it| it.contains('\0')))
        {
            let code = text
                .lines()
                .filter(|line| line.starts_with("#!") || !line.trim_start().starts_with('#'));
            queue.extend(code.flat_map(words));
        }
    }
    let names_mpi4py = known.iter().any(|word| word.starts_with("mpi4py"));
    programs.extend(known.iter().filter(|_| names_mpi4py).filter_map(|it| mpi4py_of(it)));

    let mut kinds = programs.iter().filter_map(|file| loaded_by(file));
    kinds.next().filter(|&first| kinds.all(|other| other == first))
}

fn words(text: &str) -> Vec<String> {
    let is_part = |character: char| character.is_alphanumeric() || "/._-+".contains(character);
    text.split(|character| !is_part(character))
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn output_of(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    String::from_utf8(output.stdout).ok()
}

/// The file of mpi4py's extension. Returns `None` also if the word does not name a Python.
fn mpi4py_of(python: &str) -> Option<PathBuf> {
    let is_version = |rest: &&str| rest.chars().all(|it| it.is_ascii_digit() || it == '.');
    python.rsplit('/').next()?.strip_prefix("python").filter(is_version)?;
    Some(output_of(Command::new(python).args(["-c", FIND_MPI4PY]))?.trim_end().into())
}

/// The MPI that a file loads, directly or through other libraries.
fn loaded_by(file: &Path) -> Option<Kind> {
    let libraries = output_of(Command::new("ldd").arg("--").arg(file))?;
    libraries.lines().find_map(|line| Kind::of_library(line.split_whitespace().next()?))
}
