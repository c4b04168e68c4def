//! Shows the progress callbacks of `eaves_run` as a progress bar.

use std::sync::{Mutex, PoisonError};

use eaves_run::bench::Progress;
use indicatif::ProgressBar;

use crate::render::{printable, progress_bar};

const STEPS: usize = 1000;

/// A progress bar that appears only once there is progress to show.
#[derive(Default)]
pub struct LazyBar(Mutex<Option<ProgressBar>>);

impl LazyBar {
    pub fn show(&self, stage: &str, fraction_done: f64) {
        let mut bar = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bar.get_or_insert_with(|| progress_bar(stage, STEPS));
        let message = printable(stage);
        if bar.message() != message {
            bar.set_message(message);
        }
        bar.set_position((fraction_done * STEPS as f64) as u64);
    }

    /// Removes the bar from the terminal, so that a line can be printed.
    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Runs `work` with a progress bar, which is gone when it returns.
pub fn with_progress<T>(work: impl FnOnce(Progress) -> T) -> T {
    let bar = LazyBar::default();
    work(&|stage, fraction_done| bar.show(stage, fraction_done))
}
