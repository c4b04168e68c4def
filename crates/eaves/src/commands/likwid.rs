//! Gives LIKWID's commands the outputs that they share with eaves's own.

use eaves_likwid::Renderers;

use super::stat;
use crate::output::{OutputArgs, Stream};

pub const RENDERERS: Renderers = Renderers {
    plot: stat::plot,
    prometheus: stat::prometheus_sink,
    dry_run: |dry_run| OutputArgs::default().open(Stream::Stdout)?.write_or_drop(dry_run),
};
