//! `eaves sdk`: the header and library that marked programs are built with.

mod bindings;
mod likwid;
mod manual;
mod prefix;

use std::path::PathBuf;

use eaves_marker::SDK;

use prefix::Prefix;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    after_help = "Examples:\n  cc app.c $(eaves sdk --cflags --libs)\n  gfortran $(eaves sdk --fortran) app.f90 $(eaves sdk --libs)\n  eaves sdk install ~/.local"
)]
pub struct Args {
    /// Print the compiler's flags
    #[arg(long)]
    cflags: bool,
    /// Print the linker's flags
    #[arg(long)]
    libs: bool,
    /// Print the path of the Fortran module's source, to be compiled before the program's
    #[arg(long)]
    fortran: bool,
    /// With --libs: for a statically linked program, so that eaves sees its threads start
    #[arg(long = "static", requires = "libs")]
    is_static: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the header, the libraries, the bindings, man pages and shell completions under PREFIX
    #[command(
        after_help = "Examples:\n  eaves sdk install ~/.local\n  eaves sdk install ~/.local --likwid"
    )]
    Install {
        prefix: PathBuf,
        /// Also LIKWID's commands, headers and library, backed by eaves
        #[arg(long)]
        likwid: bool,
    },
}

pub fn run(args: Args, cli: fn() -> clap::Command) -> anyhow::Result<u8> {
    if let Some(Action::Install { prefix, likwid }) = args.action {
        install(&Prefix { path: prefix }, cli(), likwid)?;
        return Ok(0);
    }
    let dir = SDK.unpack()?;
    let mut flags = Vec::new();
    if args.cflags {
        flags.push(format!("-I{}", dir.join("include").display()));
    }
    if args.fortran {
        flags.push(dir.join(eaves_marker::FORTRAN_MODULE).display().to_string());
    }
    if args.libs {
        // Naming the symbol makes the flags work before the program's own files too.
        flags.push(format!("-L{} -Wl,-u,eaves_functions", dir.join("lib").display()));
        flags.extend(
            args.is_static.then(|| "-Wl,--wrap=pthread_create,-u,__wrap_pthread_create".into()),
        );
        flags.push("-leaves -pthread".into());
    }
    eaves_output::print(&(flags.join(" ") + "\n"))?;
    Ok(0)
}

fn install(prefix: &Prefix, cli: clap::Command, with_likwid: bool) -> anyhow::Result<()> {
    if with_likwid {
        likwid::check(prefix)?;
    }
    for file in SDK.files {
        prefix.write(file.path, file.contents)?;
    }
    bindings::install(prefix)?;
    manual::install(prefix, cli)?;
    if with_likwid { likwid::install(prefix) } else { Ok(()) }
}
