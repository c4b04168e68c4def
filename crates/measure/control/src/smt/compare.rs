//! Chooses three placements of a program's threads, and judges from their runs whether SMT helps.

use schemars::JsonSchema;
use serde::Serialize;

use super::counts::Counts;
use eaves_result::Problem;
use eaves_result::statistics::Interval;

/// A relative difference below this is not worth reconfiguring the machine.
const NEGLIGIBLE: f64 = 0.02;

/// A choice of CPUs, with one thread on each.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Placement {
    /// The placement's name: `cores`, `packed` or `all`.
    pub name: &'static str,
    pub cpus: Vec<u32>,
    /// The number of cores that those CPUs belong to.
    pub cores: usize,
}

/// `cores` has one thread on each core, `packed` has as many threads on siblings, and `all` uses
/// every hardware thread. A single core has no `packed`. It returns `None` if no core has two
/// threads.
pub fn placements(cores: &[Vec<u32>]) -> Option<Vec<Placement>> {
    let mut fullest_first: Vec<&Vec<u32>> = cores.iter().collect();
    fullest_first.sort_by_key(|core| std::cmp::Reverse(core.len()));
    fullest_first.first().filter(|core| core.len() > 1)?;
    let placement = |name, cpus: Vec<u32>| Placement {
        name,
        cores: cores.iter().filter(|core| core.iter().any(|cpu| cpus.contains(cpu))).count(),
        cpus,
    };
    let packed = fullest_first.into_iter().flatten().copied().take(cores.len()).collect();
    let placements = [
        Some(placement("cores", cores.iter().map(|core| core[0]).collect())),
        (cores.len() > 1).then(|| placement("packed", packed)),
        Some(placement("all", cores.concat())),
    ];
    Some(placements.into_iter().flatten().collect())
}

/// The measurements of one run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Run {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The number of copies of the program that ran side by side.
    pub copies: usize,
    pub counts: Option<Counts>,
}

/// The statistics of one placement over all rounds.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub placement: Placement,
    pub seconds: Interval,
    pub runs_per_second: Interval,
    /// The throughput relative to that of `cores` in the same round.
    pub speedup: Interval,
    /// The CPU time divided by the elapsed time.
    pub busy_threads: f64,
    /// A thread's cycles for each of its instructions.
    pub cpi_thread: Option<f64>,
    /// A core's cycles for each instruction of all its threads.
    pub cpi_core: Option<f64>,
    /// The elapsed time in each round.
    pub each_seconds: Vec<f64>,
}

/// Whether using all hardware threads is faster than using one on each core.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Helps,
    Hurts,
    NoDifference,
    /// The confidence interval includes both no difference and one that matters.
    Undecided,
    /// The program did not run more threads on more CPUs.
    NotExercised,
}

impl Verdict {
    /// The verdict's name in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::Helps => "helps",
            Self::Hurts => "hurts",
            Self::NoDifference => "no_difference",
            Self::Undecided => "undecided",
            Self::NotExercised => "not_exercised",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    pub rounds: usize,
    pub placements: Vec<Summary>,
    pub verdict: Verdict,
}

impl Comparison {
    /// `runs` has each placement's runs in order. Only complete rounds count.
    pub fn new(placements: &[Placement], runs: &[Vec<Run>]) -> Result<Self, Problem> {
        let rounds = runs.iter().map(Vec::len).min().unwrap_or(0);
        let rate = |run: &Run| run.copies as f64 / run.seconds;
        let summary = |(placement, own): (&Placement, &Vec<Run>)| {
            let own = &own[..rounds];
            let total = |of: fn(&Run) -> Option<f64>| own.iter().map(of).sum::<Option<f64>>();
            let busy_threads =
                total(|run| Some(run.cpu_seconds))? / total(|run| Some(run.seconds))?;
            let counts = total(|run| Some(run.counts?.cycles))
                .zip(total(|run| Some(run.counts?.instructions)));
            let cpi_thread = counts.map(|(cycles, instructions)| cycles / instructions);
            Some(Summary {
                seconds: Interval::of(own.iter().map(|run| run.seconds))?,
                runs_per_second: Interval::of(own.iter().map(rate))?,
                speedup: Interval::of(
                    own.iter().zip(&runs[0]).map(|(run, first)| rate(run) / rate(first)),
                )?,
                cpi_core: cpi_thread
                    .map(|cpi| cpi / (busy_threads / placement.cores as f64).max(1.0)),
                each_seconds: own.iter().map(|run| run.seconds).collect(),
                placement: placement.clone(),
                busy_threads,
                cpi_thread,
            })
        };
        let placements: Option<Vec<Summary>> = placements.iter().zip(runs).map(summary).collect();
        let placements = placements.ok_or(Problem::new(
            "fewer than two rounds were finished",
            "let the comparison run to its end",
        ))?;
        let (cores, all) = (&placements[0], &placements[placements.len() - 1]);
        let more_threads = all.placement.cpus.len() as f64 / cores.placement.cpus.len() as f64;
        let verdict = match all.speedup {
            _ if all.busy_threads < cores.busy_threads * (1.0 + (more_threads - 1.0) / 5.0) => {
                Verdict::NotExercised
            }
            Interval { low, high, .. } if low >= 1.0 - NEGLIGIBLE && high <= 1.0 + NEGLIGIBLE => {
                Verdict::NoDifference
            }
            Interval { low, .. } if low > 1.0 => Verdict::Helps,
            Interval { high, .. } if high < 1.0 => Verdict::Hurts,
            _ => Verdict::Undecided,
        };
        Ok(Self { rounds, placements, verdict })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(cores: &[&[u32]]) -> Vec<(Vec<u32>, usize)> {
        let cores: Vec<Vec<u32>> = cores.iter().map(|core| core.to_vec()).collect();
        placements(&cores)
            .unwrap_or_default()
            .into_iter()
            .map(|placement| (placement.cpus, placement.cores))
            .collect()
    }

    #[test]
    fn packing_keeps_the_threads_and_halves_the_cores() {
        let four = placed(&[&[0, 4], &[1, 5], &[2, 6], &[3, 7]]);
        assert_eq!(
            four,
            [(vec![0, 1, 2, 3], 4), (vec![0, 4, 1, 5], 2), (vec![0, 4, 1, 5, 2, 6, 3, 7], 4)]
        );
        assert_eq!(placed(&[&[0], &[1], &[2, 3]])[1], (vec![2, 3, 0], 2));
        assert_eq!(placed(&[&[0, 1]]), [(vec![0], 1), (vec![0, 1], 1)]);
        assert_eq!(placed(&[&[0], &[1]]), []);
    }

    /// Compares the times of one core on one thread and on two, of which `busy` do work.
    fn compared(one: &[f64], two: &[f64], busy: f64) -> Comparison {
        let runs = |times: &[f64], busy: f64| {
            let run = |&seconds: &f64| {
                let counts = Some(Counts { instructions: 1e9, cycles: 2e9 * seconds * busy });
                Run { seconds, cpu_seconds: seconds * busy, copies: 1, counts }
            };
            times.iter().map(run).collect()
        };
        Comparison::new(&placements(&[vec![0, 1]]).unwrap(), &[runs(one, 1.0), runs(two, busy)])
            .unwrap()
    }

    #[test]
    fn a_thread_slows_down_while_its_core_speeds_up() {
        let all = &compared(&[1.0, 1.0], &[0.75, 0.75], 2.0).placements[1];
        assert_eq!((all.cpi_thread, all.cpi_core), (Some(3.0), Some(1.5)));
        assert!((all.speedup.value - 4.0 / 3.0).abs() < 1e-12);
    }

    #[test]
    fn the_verdict_claims_no_more_than_the_runs_show() {
        let verdict = |two: [f64; 3], busy| compared(&[1.0, 2.0, 3.0], &two, busy).verdict;
        // The machine drifts threefold, and pairing by round still finds 10%.
        assert_eq!(verdict([0.9, 1.81, 2.7], 2.0), Verdict::Helps);
        assert_eq!(verdict([1.1, 2.21, 3.3], 2.0), Verdict::Hurts);
        assert_eq!(verdict([1.001, 2.0, 2.999], 2.0), Verdict::NoDifference);
        assert_eq!(verdict([0.7, 2.1, 2.7], 2.0), Verdict::Undecided);
        assert_eq!(verdict([1.0, 2.0, 3.0], 1.0), Verdict::NotExercised);
    }
}
