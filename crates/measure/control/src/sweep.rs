//! Picks the best points of a sweep over clocks and core counts, and fits the power model of
//! Hofmann, Hager and Fey (arXiv:1803.01618) to them.

use eaves_machine::Power;
use eaves_result::Problem;
use schemars::JsonSchema;
use serde::Serialize;

use crate::least_squares::least_squares;

/// Above this parallel efficiency, its exponent has too little effect to be fitted.
const MAX_EFFICIENCY_FOR_ALPHA: f64 = 0.9;
const MAX_ALPHA_PERCENT: u32 = 200;

/// The time and energy of a run at one clock and core count.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct SweepPoint {
    /// The clock that was set. It is null where the clock was left alone.
    pub hertz: Option<u64>,
    pub cores: usize,
    pub seconds: f64,
    pub package_joules: f64,
    pub dram_joules: Option<f64>,
}

impl SweepPoint {
    /// The energy of the package, plus that of DRAM where it is known.
    pub fn joules(&self) -> f64 {
        self.package_joules + self.dram_joules.unwrap_or(0.0)
    }

    /// The energy-delay product, in joule-seconds.
    pub fn energy_delay(&self) -> f64 {
        self.joules() * self.seconds
    }
}

/// The index of the point with the lowest cost.
pub fn best(points: &[SweepPoint], cost: fn(&SweepPoint) -> f64) -> Option<usize> {
    (0..points.len()).min_by(|&a, &b| cost(&points[a]).total_cmp(&cost(&points[b])))
}

/// The fitted parameters of the power model, with the quality of the fit.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Fit {
    #[serde(flatten)]
    pub power: Power,
    /// The root-mean-square error, divided by the mean power.
    pub error: f64,
    /// Whether `alpha` was fitted. It is left at 0 if the program scaled too well.
    pub is_alpha_fitted: bool,
}

/// The inputs of the power model at one point.
#[derive(Clone, Copy)]
struct Sample {
    gigahertz: f64,
    cores: f64,
    /// The parallel efficiency, at most 1.
    efficiency: f64,
}

/// Fits P = base(f) + n (w0 + (w1 f + w2 f²) ε^α), where ε is the parallel efficiency. If the
/// uncore clock is fixed, the base power is a constant.
pub fn fit(points: &[SweepPoint], fixed_uncore_hertz: Option<u64>) -> Result<Fit, Problem> {
    let too_few = || {
        Problem::new(
            "a fit needs at least three clocks, each on one core and on two other core counts",
            "sweep more clocks and core counts",
        )
    };
    let sample = |point: &SweepPoint| {
        let serial = points.iter().find(|other| other.hertz == point.hertz && other.cores == 1)?;
        let cores = point.cores as f64;
        let efficiency = (serial.seconds / point.seconds / cores).min(1.0);
        Some(Sample { gigahertz: point.hertz? as f64 / 1e9, cores, efficiency })
    };
    let samples: Vec<Sample> =
        points.iter().map(sample).collect::<Option<_>>().ok_or_else(too_few)?;
    let watts: Vec<f64> = points.iter().map(|point| point.package_joules / point.seconds).collect();
    let base_terms = if fixed_uncore_hertz.is_some() { 1 } else { 3 };
    let with_alpha = |alpha: f64| {
        let column =
            |term: &dyn Fn(Sample) -> f64| samples.iter().copied().map(term).collect::<Vec<f64>>();
        let base = (0..base_terms).map(|power| column(&|sample| sample.gigahertz.powi(power)));
        let damping =
            |power, efficiency: f64| if power == 0 { 1.0 } else { efficiency.powf(alpha) };
        let core = (0..3).map(|power| {
            column(&|Sample { gigahertz, cores, efficiency }| {
                cores * gigahertz.powi(power) * damping(power, efficiency)
            })
        });
        least_squares(&base.chain(core).collect::<Vec<_>>(), &watts)
            .map(|solution| (alpha, solution))
    };
    // Without more points than parameters, any data would fit.
    with_alpha(0.0)
        .filter(|(_, solution)| points.len() > solution.weights.len() + 1)
        .ok_or_else(too_few)?;

    let is_alpha_fitted = samples.iter().any(|sample| sample.efficiency < MAX_EFFICIENCY_FOR_ALPHA);
    let alphas = (0..=if is_alpha_fitted { MAX_ALPHA_PERCENT } else { 0 })
        .map(|percent| f64::from(percent) / 100.0);
    let (alpha, solution) = alphas
        .filter_map(with_alpha)
        .min_by(|(_, a), (_, b)| a.squared_error.total_cmp(&b.squared_error))
        .ok_or_else(too_few)?;
    let (base, core) = solution.weights.split_at(base_terms as usize);
    let polynomial =
        |weights: &[f64]| std::array::from_fn(|power| weights.get(power).copied().unwrap_or(0.0));
    let clocks = || samples.iter().map(|sample| (sample.gigahertz * 1e9).round());
    let count = points.len() as f64;
    Ok(Fit {
        power: Power {
            base: polynomial(base),
            core: polynomial(core),
            alpha,
            min_clock_hertz: clocks().fold(f64::INFINITY, f64::min),
            max_clock_hertz: clocks().fold(0.0, f64::max),
            uncore_clock_hertz: fixed_uncore_hertz.map(|hertz| hertz as f64),
        },
        error: (solution.squared_error / count).sqrt() / (watts.iter().sum::<f64>() / count),
        is_alpha_fitted,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: [f64; 3] = [14.6, 1.1, 1.0];
    const CORE: [f64; 3] = [1.3, 0.8, 1.2];

    /// A program that scales with the clock and up to `saturation` cores.
    fn sweep(clocks: &[f64], saturation: usize, base: [f64; 3]) -> Vec<SweepPoint> {
        let point = |f: f64, cores: usize| {
            let speedup = cores.min(saturation) as f64;
            let dynamic = (CORE[1] * f + CORE[2] * f * f) * (speedup / cores as f64).powf(0.4);
            let watts =
                base[0] + base[1] * f + base[2] * f * f + cores as f64 * (CORE[0] + dynamic);
            let seconds = 10.0 / (f * speedup);
            SweepPoint {
                hertz: Some((f * 1e9) as u64),
                cores,
                seconds,
                package_joules: watts * seconds,
                dram_joules: None,
            }
        };
        clocks.iter().flat_map(|&f| [1, 2, 4, 8].map(|cores| point(f, cores))).collect()
    }

    fn is_near(found: [f64; 3], expected: [f64; 3]) -> bool {
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6)
    }

    #[test]
    fn the_parameters_that_made_the_points_are_found_again() {
        let Fit { power, error, is_alpha_fitted } =
            fit(&sweep(&[1.2, 1.6, 2.0, 2.7], 3, BASE), None).unwrap();
        assert!(
            is_near(power.base, BASE) && is_near(power.core, CORE) && error < 1e-9,
            "{power:?}"
        );
        assert_eq!(
            (power.alpha, is_alpha_fitted, power.min_clock_hertz, power.max_clock_hertz),
            (0.4, true, 1.2e9, 2.7e9)
        );

        let pinned =
            fit(&sweep(&[1.2, 2.0, 2.7], 8, [20.0, 0.0, 0.0]), Some(2_000_000_000)).unwrap();
        assert!(
            is_near(pinned.power.base, [20.0, 0.0, 0.0])
                && is_near(pinned.power.core, CORE)
                && !pinned.is_alpha_fitted
        );
    }

    #[test]
    fn too_few_points_give_no_fit() {
        assert!(fit(&sweep(&[1.2, 2.7], 3, BASE), None).is_err());
        let mut without_one_core = sweep(&[1.2, 2.0, 2.7], 3, BASE);
        without_one_core.retain(|point| point.cores > 1);
        assert!(fit(&without_one_core, None).is_err());
        assert!(fit(&[], None).is_err());
    }

    #[test]
    fn energy_is_least_at_saturation_and_a_clock_below_that_of_the_least_product() {
        // On 4 cores E ~ 19.8/f + 4.3 + 5.8 f, least at the root of 19.8/5.8, 1.85 GHz. E·t only falls.
        let points = sweep(&[1.2, 1.8, 2.7], 4, BASE);
        let [energy, product] = [SweepPoint::joules, SweepPoint::energy_delay]
            .map(|cost| &points[best(&points, cost).unwrap()]);
        assert_eq!(
            [energy, product].map(|point| (point.hertz, point.cores)),
            [(Some(1_800_000_000), 4), (Some(2_700_000_000), 4)]
        );
    }
}
