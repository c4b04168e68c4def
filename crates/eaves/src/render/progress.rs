//! A progress bar on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The bar is drawn only when it advances, so no thread of its own disturbs a measurement. It clears
/// itself when dropped.
pub fn progress_bar(label: &str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:24!} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
        .with_message(super::printable(label));
    bar.tick();
    bar
}
