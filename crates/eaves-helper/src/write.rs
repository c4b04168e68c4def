//! Writes values in a safe order, and reads them back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;
use crate::knob::{Bound, Knob};
use crate::refusal::Refusal;

/// The kernel's default request, which means that no maximum is set.
pub const NO_LIMIT: &str = "2147483647";
/// The number of pauses to wait for queued requests, which makes two seconds in all.
const MAX_PAUSES: usize = 400;
/// The fraction by which a clock may read back differently, because drivers round it to their own
/// steps.
const ROUNDING_TOLERANCE: f64 = 0.02;

/// A value for a knob.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Value {
    pub written: String,
    /// The text that the knob is expected to read back.
    pub shown: String,
}

impl Value {
    pub fn plain(text: &str) -> Self {
        Self { written: text.into(), shown: text.into() }
    }
}

/// A write that did not take effect.
pub enum WriteError {
    /// The kernel refused the value.
    Failed(Refusal),
    /// The knob reads back as another value.
    Differs(Refusal),
}

/// Writes every value, and returns the errors. It continues after an error, so that an undo
/// restores as much as possible.
pub fn write_all(
    kernel: &dyn Kernel,
    values: &BTreeMap<Knob, Value>,
) -> BTreeMap<Knob, WriteError> {
    let mut errors = BTreeMap::new();
    let mut write = |knob: Knob, value: &Value| {
        let is_already_set =
            !knob.is_qos_request() && knob.read(kernel).is_ok_and(|now| now == value.shown);
        if !is_already_set && let Err(refusal) = knob.write(kernel, &value.written) {
            errors.insert(knob, WriteError::Failed(refusal));
        }
    };
    for (&knob, value) in values {
        // A maximum must never drop below the current minimum, so a falling minimum is written
        // first.
        if let Knob::Limit(clock, Bound::Max) = knob
            && let minimum = Knob::Limit(clock, Bound::Min)
            && let Some(new) = values.get(&minimum)
            && minimum.read(kernel).is_ok_and(|now| number(&now) > number(&value.written))
        {
            write(minimum, new);
        }
        match has_raised_ceiling(kernel, knob, value) {
            true => write(knob, &Value::plain(&value.shown)),
            false => write(knob, value),
        }
    }

    let mut awaited: Vec<_> =
        values.iter().filter(|(knob, _)| !errors.contains_key(knob)).collect();
    for _ in 0..MAX_PAUSES {
        awaited.retain(|(knob, value)| !knob.read(kernel).is_ok_and(|now| now == value.shown));
        if !awaited.iter().any(|(knob, _)| knob.is_qos_request()) {
            break;
        }
        kernel.pause();
    }
    for (&knob, Value { shown, .. }) in awaited {
        let error = match knob.read(kernel) {
            Ok(now)
                if knob.is_qos_request()
                    && (number(&now) / number(shown) - 1.0).abs() <= ROUNDING_TOLERANCE =>
            {
                continue;
            }
            Ok(now) => WriteError::Differs(Refusal::new(
                format!("{knob} reads {now} after it was set to {shown}"),
                "look for what overrides it: the firmware, a thermal limit, or a service such as tuned",
            )),
            Err(refusal) => WriteError::Failed(refusal),
        };
        errors.insert(knob, error);
    }
    errors
}

/// A driver with a frequency table keeps its ceiling raised once boost has been on, so lifting a limit would
/// overshoot. Reading the limit back cannot tell, because the kernel may still show an earlier request.
fn has_raised_ceiling(kernel: &dyn Kernel, knob: Knob, value: &Value) -> bool {
    let Knob::Limit(clock, Bound::Max) = knob else { return false };
    let ceiling = || kernel.read(&clock.file(Bound::Max, true));
    value.written == NO_LIMIT
        && Knob::Boost.read(kernel).is_ok()
        && ceiling().is_ok_and(|ceiling| number(&ceiling) > number(&value.shown))
}

fn number(text: &str) -> f64 {
    text.parse().unwrap_or(f64::NAN)
}
