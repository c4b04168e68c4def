//! `eaves mpirun-rank`, which the launcher starts. It maps its host, or runs one rank.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use anyhow::Context;
use clap::Parser;
use eaves_launch::LaunchError;
use eaves_mpi::layout::{Expressions, HostMap};
use eaves_mpi::net::{Link, Orders, ToHead, ToRank, Word};
use eaves_topo::{Machine, Root};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::output::{print_error, print_warnings};
use eaves_run::rank;

pub const NAME: &str = "mpirun-rank";
const OWN_FAILURE: u8 = 125;

pub fn run() -> anyhow::Result<u8> {
    rank::shielded(|| {
        let link = Link::connect()?;
        link.send(
            &ToHead::Hello { rank: rank::current().cloned(), has_pmi: eaves_mpi::rank::has_pmi() },
            &[],
        )?;
        match link.receive() {
            Ok(ToRank::Map(expressions)) => {
                link.send(
                    &ToHead::Map(map(&expressions).map_err(|error| format!("{error:#}"))),
                    &[],
                )?;
                // So that the head has the map before the launcher ends.
                let _ = link.receive();
                Ok(0)
            }
            Ok(ToRank::Run(orders)) => run_rank(Arc::new(link), orders),
            // The head has called the job off, and says why.
            _ => Ok(OWN_FAILURE),
        }
    })
}

fn map(expressions: &Expressions) -> anyhow::Result<HostMap> {
    Ok(HostMap::new(eaves_mpi::rank::host_name(), &Machine::read(&Root::live())?, expressions)?)
}

fn run_rank(link: Arc<Link>, orders: Orders) -> anyhow::Result<u8> {
    for (name, value) in &orders.variables {
        // SAFETY: the only other threads are attempts to connect, which end in system calls on
        // numeric addresses and never read the environment.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
    let report_file = Arc::new(File::from(memfd_create("eaves-report", MFdFlags::MFD_CLOEXEC)?));
    let (head, file) = (Arc::clone(&link), Arc::clone(&report_file));
    let courier = move || head.send(&ToHead::SoFar, &drain(&file)?).context("lost `eaves mpirun`");
    rank::take_orders(&orders, Box::new(courier));
    let obeying = link.obey()?;
    let (status, error) = match carry_out(orders, &report_file) {
        Ok(status) => (status, None),
        Err(error) => (
            error.downcast_ref().map_or(OWN_FAILURE, LaunchError::status),
            Some(format!("{error:#}")),
        ),
    };
    let report = drain(&report_file)?;
    let was_sent = link.send(&ToHead::Done { status, error: error.clone() }, &report).is_ok();
    if !(was_sent && obeying.join().unwrap_or(false)) {
        print_warnings(error.as_slice());
        if !report.is_empty() {
            rescue(&report)
                .context("lost touch with `eaves mpirun`, and cannot save this rank's result")?;
        }
    }
    Ok(status)
}

fn drain(mut file: &File) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    file.set_len(0)?;
    Ok(bytes)
}

fn carry_out(orders: Orders, report_file: &File) -> anyhow::Result<u8> {
    let mut directories = Vec::new();
    let mut words: Vec<OsString> = vec!["eaves".into()];
    for word in orders.options {
        words.push(match word {
            Word::Plain(word) => word.into(),
            Word::Report => format!("--report-to={}", report_file.as_raw_fd()).into(),
            Word::File { name, text } => {
                let directory = eaves_launch::scratch()?;
                let path = directory.path().join(name);
                std::fs::write(&path, text)
                    .with_context(|| format!("cannot write {}", path.display()))?;
                directories.push(directory);
                path.into()
            }
        });
    }
    words.extend(["--".into()].into_iter().chain(orders.command));
    crate::Cli::try_parse_from(words)?.command.run()
}

/// Leaves the result for `eaves merge`.
fn rescue(report: &[u8]) -> anyhow::Result<()> {
    let name = format!("rank{}.json", rank::current().map_or(0, |rank| rank.rank));
    let fill = |file: &mut dyn Write| file.write_all(report);
    let Some(path) = eaves_output::save_copy(Some(".".as_ref()), name.as_ref(), &fill) else {
        print_error(&String::from_utf8_lossy(report));
        anyhow::bail!("no directory takes it, so it is above");
    };
    print_warnings(&[format!(
        "lost touch with `eaves mpirun`, so the result is in {}",
        path.display()
    )]);
    Ok(())
}
