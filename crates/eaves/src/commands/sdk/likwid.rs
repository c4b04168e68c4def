//! What `--likwid` adds to a prefix. Nothing in it names the prefix, so it can be moved.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail};
use eaves_liblikwid::{DEFAULT_LIBRARY, FORTRAN_MODULE, LINKS, files};
use eaves_result::Problem;

use super::prefix::Prefix;
use crate::output::print_warnings;

/// Lists the symbolic links to install, each with its target.
fn links() -> impl Iterator<Item = (String, &'static str)> {
    let commands = eaves_likwid::names().map(|name| (format!("bin/likwid-{name}"), "eaves"));
    commands.chain(LINKS.map(|name| (name.to_owned(), DEFAULT_LIBRARY)))
}

/// Fails if the prefix holds LIKWID itself.
pub fn check(prefix: &Prefix) -> anyhow::Result<()> {
    let is_foreign_link = |(name, target): &(String, &str)| {
        let path = prefix.path.join(name);
        path.symlink_metadata().is_ok()
            && path.read_link().ok().as_deref() != Some(Path::new(target))
    };
    let is_foreign_file = |name: &&str| {
        std::fs::read(prefix.path.join(name))
            .is_ok_and(|old| !old.windows(5).any(|it| it == b"eaves"))
    };
    let file = files().map(|file| file.path).find(is_foreign_file).map(String::from);
    match links().find(is_foreign_link).map(|(name, _)| name).or(file) {
        Some(name) => bail!(Problem::new(
            format!("{} is not eaves's, and would be replaced", prefix.path.join(name).display()),
            "choose another prefix, or remove LIKWID from this one"
        )),
        None => Ok(()),
    }
}

pub fn install(prefix: &Prefix) -> anyhow::Result<()> {
    let own = std::fs::read("/proc/self/exe").context("cannot read eaves's own executable")?;
    prefix.write_executable("bin/eaves", &own)?;
    files().try_for_each(|file| prefix.write(file.path, file.contents).map(drop))?;
    links().try_for_each(|(name, target)| prefix.link(&name, target))?;
    match fortran_module(&prefix.path.join(FORTRAN_MODULE.path)) {
        Ok(module) => drop(prefix.write("include/likwid.mod", &module)?),
        Err(why) => print_warnings(&[format!(
            "there is no likwid.mod, as {why:#}; set FC and install again, or compile {}",
            FORTRAN_MODULE.path
        )]),
    }
    Ok(())
}

/// Each Fortran compiler has its own module format, so the user's compiler builds the module.
fn fortran_module(source: &Path) -> anyhow::Result<Vec<u8>> {
    let named = std::env::var("FC").unwrap_or_default();
    let mut words = named.split_whitespace();
    let (compiler, directory) = (words.next().unwrap_or("gfortran"), eaves_launch::scratch()?);
    let mut command = Command::new(compiler);
    command.args(words).arg("-c").arg(std::path::absolute(source)?).current_dir(directory.path());
    command.output().with_context(|| format!("{compiler} does not run"))?;
    std::fs::read(directory.path().join("likwid.mod"))
        .ok()
        .with_context(|| format!("{compiler} made none"))
}
