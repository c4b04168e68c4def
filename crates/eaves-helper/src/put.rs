//! Writes values in a safe order, and reads them back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::knob::{End, Knob};
use crate::{Kernel, Refusal};

/// How often to wait for queued requests: two seconds in all.
const PAUSES: usize = 400;
/// Drivers round a clock to their own steps.
const ROUNDING: f64 = 0.02;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Value {
    pub written: String,
    /// What the knob reads as afterwards.
    pub shown: String,
}

impl Value {
    pub fn plain(text: &str) -> Self {
        Self { written: text.into(), shown: text.into() }
    }
}

/// The kernel refused a value, or it reads back as another.
pub enum Miss {
    Failed(Refusal),
    Differs(Refusal),
}

/// Goes on after a miss, so that as much as possible is put back.
pub fn put(kernel: &dyn Kernel, values: &BTreeMap<Knob, Value>) -> BTreeMap<Knob, Miss> {
    let mut misses = BTreeMap::new();
    let mut write = |knob: Knob, value: &Value| {
        let is_there = !knob.is_request() && knob.read(kernel).is_ok_and(|now| now == value.shown);
        if !is_there && let Err(refusal) = knob.write(kernel, &value.written) {
            misses.insert(knob, Miss::Failed(refusal));
        }
    };
    for (&knob, value) in values {
        // A maximum must never pass below the minimum, so a minimum that falls goes first.
        if let Knob::Limit(clock, End::Max) = knob
            && let minimum = Knob::Limit(clock, End::Min)
            && let Some(new) = values.get(&minimum)
            && minimum.read(kernel).is_ok_and(|now| number(&now) > number(&value.written))
        {
            write(minimum, new);
        }
        write(knob, value);
    }

    let mut awaited: Vec<_> =
        values.iter().filter(|(knob, _)| !misses.contains_key(knob)).collect();
    for _ in 0..PAUSES {
        awaited.retain(|(knob, value)| !knob.read(kernel).is_ok_and(|now| now == value.shown));
        if !awaited.iter().any(|(knob, _)| knob.is_request()) {
            break;
        }
        kernel.pause();
    }
    let mut overshot = BTreeMap::new();
    for (&knob, Value { written, shown }) in awaited {
        let miss = match knob.read(kernel) {
            // A driver with a table keeps its ceiling raised once boost has been on.
            Ok(now) if written != shown && number(&now) > number(shown) => {
                overshot.insert(knob, Value::plain(shown));
                continue;
            }
            Ok(now)
                if knob.is_request() && (number(&now) / number(shown) - 1.0).abs() <= ROUNDING =>
            {
                continue;
            }
            Ok(now) => Miss::Differs(Refusal::new(
                format!("{knob} reads {now} after it was set to {shown}"),
                "look for what overrides it: the firmware, a thermal limit, or a service such as tuned",
            )),
            Err(refusal) => Miss::Failed(refusal),
        };
        misses.insert(knob, miss);
    }
    if !overshot.is_empty() {
        misses.extend(put(kernel, &overshot));
    }
    misses
}

fn number(text: &str) -> f64 {
    text.parse().unwrap_or(f64::NAN)
}
