//! Fits a chart's axis to its values, and chooses round ticks.

use crate::render::NumberStyle;
use crate::render::machine::size;

/// With more ticks, their labels would overlap.
const MAX_TICKS: usize = 8;

#[derive(Clone)]
pub enum Axis {
    /// A linear axis from zero, with a name and a base unit.
    Linear(&'static str, &'static str),
    Logarithmic(&'static str, &'static str),
    /// A logarithmic axis with ticks at binary sizes.
    Bytes(&'static str),
    /// A linear axis from zero, with integer ticks.
    Count(&'static str),
    /// A linear axis with integer ticks, for a narrow range that is drawn without zero.
    Span(&'static str),
}

pub struct Tick {
    pub value: f64,
    pub label: String,
}

/// An axis that has been fitted to its values.
pub struct Scale {
    pub label: String,
    pub ticks: Vec<Tick>,
    is_logarithmic: bool,
    low: f64,
    high: f64,
}

/// The lowest and the highest finite value, or 0 and 1 if there are none.
pub fn extremes(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let values = values.filter(|value| value.is_finite());
    values.clone().reduce(f64::min).zip(values.reduce(f64::max)).unwrap_or((0.0, 1.0))
}

/// Yields 1, 2 and 5 times the powers of ten, starting at or below `least`.
fn round_numbers(least: f64) -> impl Iterator<Item = f64> {
    (least.log10().floor() as i32..)
        .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
}

/// Powers of ten that enclose the range, thinned out to at most [`MAX_TICKS`].
fn powers_of_ten(low: f64, high: f64) -> Vec<f64> {
    let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
    let step = ((last - first) as usize).div_ceil(MAX_TICKS - 1).max(1);
    (first..last + step as i32).step_by(step).map(|power| 10f64.powi(power)).collect()
}

impl Axis {
    pub(super) fn fit(&self, values: impl Iterator<Item = f64> + Clone) -> Scale {
        let is_logarithmic = matches!(self, Self::Logarithmic(..) | Self::Bytes(_));
        let (low, high) = extremes(values.filter(|&value| value > 0.0));
        let low = if low > 0.0 { low } else { high / 10.0 };
        let ticks: Vec<f64> = match self {
            Self::Linear(..) | Self::Count(_) => {
                let least = (high / 6.0).max(if let Self::Count(_) = self { 1.0 } else { 0.0 });
                let step = round_numbers(least).find(|&step| step >= least).unwrap_or(high);
                (0..=(high / step).ceil() as u32).map(|n| f64::from(n) * step).collect()
            }
            Self::Span(_) => {
                let least = ((high - low) / 6.0).max(1.0);
                let step = round_numbers(least).find(|&step| step >= least).unwrap_or(high);
                ((low / step) as u64..=(high / step).ceil() as u64)
                    .map(|n| n as f64 * step)
                    .collect()
            }
            Self::Logarithmic(..) => {
                let numbers: Vec<f64> =
                    round_numbers(low).take_while(|&tick| tick < 2.5 * high).collect();
                let first = numbers.iter().rposition(|&tick| tick <= low).unwrap_or(0);
                let last =
                    numbers.iter().position(|&tick| tick >= high).unwrap_or(numbers.len() - 1);
                match last - first < MAX_TICKS {
                    true => numbers[first..=last].to_vec(),
                    false => powers_of_ten(low, high),
                }
            }
            Self::Bytes(_) => {
                let (first, last) = (low.log2().floor() as i32, high.log2().ceil() as i32);
                let step = ((last - first) as usize).div_ceil(6).max(1);
                (first..=last).step_by(step).map(|power| 2f64.powi(power)).collect()
            }
        };
        let (low, high) = (ticks[0].min(low), ticks[ticks.len() - 1].max(high));
        let (label, text): (String, Box<dyn Fn(f64) -> String>) = match *self {
            Self::Bytes(name) => (name.into(), Box::new(|tick| size(Some(tick as u64)))),
            Self::Count(name) | Self::Span(name) => {
                (name.into(), Box::new(|tick| tick.to_string()))
            }
            Self::Linear(name, unit) | Self::Logarithmic(name, unit) => {
                let style = NumberStyle::rounded(unit, high / 2.0);
                let label =
                    if unit.is_empty() { name.into() } else { format!("{name} [{}]", style.unit) };
                (label, Box::new(move |tick| style.brief(tick)))
            }
        };
        let ticks = ticks.into_iter().map(|value| Tick { value, label: text(value) }).collect();
        Scale { label, ticks, is_logarithmic, low, high: if high > low { high } else { 2.0 * low } }
    }
}

impl Scale {
    /// The position from 0 to 1, or `None` if the value lies outside the axis.
    pub fn position(&self, value: f64) -> Option<f64> {
        let warp = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let position = (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low));
        (-1e-9..=1.0 + 1e-9).contains(&position).then_some(position.clamp(0.0, 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: [f64; 2]) -> String {
        let scale = axis.fit(values.into_iter());
        assert!(values.iter().all(|&value| scale.position(value).is_some()));
        scale.ticks.iter().fold(scale.label.clone(), |text, tick| format!("{text}, {}", tick.label))
    }

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        assert_eq!(
            labels(Axis::Linear("rate", "B/s"), [2e10, 1.9e11]),
            "rate [GB/s], 0, 50, 100, 150, 200"
        );
        assert_eq!(labels(Axis::Logarithmic("t", "s"), [1.2e-9, 15e-9]), "t [ns], 1, 2, 5, 10, 20");
        assert_eq!(labels(Axis::Bytes("size"), [1500.0, 4000.0]), "size, 1 KiB, 2 KiB, 4 KiB");
        let wide = |values| labels(Axis::Logarithmic("n", ""), values);
        assert_eq!(wide([3.0, 40_000.0]), "n, 1, 10, 100, 1000, 10000, 100000");
        assert_eq!(wide([1.0, 2e7]), "n, 1, 100, 10000, 1000000, 100000000");
        assert_eq!(labels(Axis::Count("threads"), [1.0, 2.0]), "threads, 0, 1, 2");
        assert_eq!(labels(Axis::Span("n"), [503.0, 518.0]), "n, 500, 505, 510, 515, 520");
        assert_eq!(labels(Axis::Bytes("size"), [1024.0, 1024.0]), "size, 1 KiB");
    }
}
