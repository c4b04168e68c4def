//! Writes and reads the sample of a presence as text, for a rank's result. The text has the shift,
//! and then alternately the number of moments outside the region and inside it.

use std::fmt::Write;

use crate::Presence;

/// These limits keep the text to about a kilobyte, and the time's error to a few percent.
const MAX_RANGES: usize = 256;
const MAX_MOMENTS: u64 = 4096;

impl Presence {
    pub fn sample_text(&self) -> String {
        let mut short = self.clone();
        let count = |it: &Self| it.moments.iter().map(|range| range.end - range.start).sum::<u64>();
        while short.moments.len() > MAX_RANGES || count(&short) > MAX_MOMENTS {
            short.coarsen(short.shift + 1);
        }
        let (mut text, mut last) = (short.shift.to_string(), 0);
        for range in short.moments {
            let _ = write!(text, " {} {}", range.start - last, range.end - range.start);
            last = range.end;
        }
        text
    }

    /// Returns `None` unless the text has the form of [`Self::sample_text`].
    pub fn from_sample_text(time: f64, text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(|word| word.parse::<u64>().ok());
        let shift = numbers.next()?.filter(|&shift| shift < u64::BITS.into())? as u32;
        let (mut moments, mut end) = (Vec::new(), 0u64);
        while let Some(outside) = numbers.next() {
            let start = end.checked_add(outside?)?;
            end = start.checked_add(numbers.next()??)?;
            moments.push(start..end);
        }
        (end <= u64::MAX >> shift).then_some(Self { time, moments, shift })
    }
}
