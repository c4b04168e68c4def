//! Notices when a program spends time in code that windows have not seen enough of.

use std::collections::HashMap;

use eaves_sample::TimedSample;

/// Time is summed over pieces of code of this size.
const PIECE_BYTES: u64 = 2048;
/// A piece is worth a window once it has this much time, and this share of all time so far.
const MIN_SECONDS: f64 = 0.003;
const MIN_SHARE: f64 = 0.007;

#[derive(Default)]
pub struct UnknownCode {
    /// The time of each process's pieces, since a window was last opened for them.
    seconds: HashMap<(u32, u64), f64>,
    all_seconds: f64,
    /// The time of the last sample that has been added.
    pub until: f64,
}

/// Some code that needs a window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Need {
    /// The latest sample in it.
    pub sample: TimedSample,
    /// Its share of all time so far.
    pub share: f64,
}

fn piece(sample: &TimedSample) -> (u32, u64) {
    (sample.pid, sample.address / PIECE_BYTES)
}

impl Need {
    pub fn contains(&self, sample: &TimedSample) -> bool {
        piece(sample) == piece(&self.sample)
    }
}

impl UnknownCode {
    /// Adds the new samples. Of the code that they are in, it returns that which needs a window most.
    pub fn add(
        &mut self,
        samples: &[TimedSample],
        mut is_known: impl FnMut(&TimedSample) -> bool,
    ) -> Option<Need> {
        let (mut need, since): (Option<Need>, f64) = (None, self.until);
        for sample in samples.iter().filter(|sample| sample.time > since) {
            (self.all_seconds, self.until) = (self.all_seconds + sample.seconds, sample.time);
            if is_known(sample) {
                continue;
            }
            let seconds = self.seconds.entry(piece(sample)).or_default();
            *seconds += sample.seconds;
            let share = *seconds / self.all_seconds;
            if *seconds >= MIN_SECONDS && share >= need.map_or(MIN_SHARE, |it| it.share) {
                need = Some(Need { sample: *sample, share });
            }
        }
        need
    }

    /// Notes that a window has been opened for some code.
    pub fn serve(&mut self, need: Need) {
        self.seconds.remove(&piece(&need.sample));
    }
}

#[test]
fn a_late_phase_needs_a_window_once_it_matters() {
    let sample = |index: u32| TimedSample {
        in_parallel: 1.0,
        time: f64::from(1 + index),
        seconds: 0.001,
        pid: 1,
        tid: 1,
        address: if index < 1000 { 0 } else { PIECE_BYTES },
        location: eaves_sample::Location::Generated { address: 0 },
    };
    let (mut unknown, is_known) = (UnknownCode::default(), |it: &TimedSample| it.address == 0);
    let mut add = |count| unknown.add(&(0..count).map(sample).collect::<Vec<_>>(), is_known);
    assert_eq!(add(1007), None);
    assert_eq!(add(1008).map(|need| need.sample), Some(sample(1007)));
}
