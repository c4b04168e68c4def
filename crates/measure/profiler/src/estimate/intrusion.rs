//! Estimates how much eaves delays a program by displacing or stopping its threads, to take and read samples.

/// The delay for each second in which the program is busy.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Intrusion {
    pub share: f64,
    pub error: f64,
}

impl Intrusion {
    /// Takes eaves's CPU time, the time for which the program's threads were preempted, their CPU time, and
    /// the time in which any of them ran.
    pub fn new([own, preempted]: [f64; 2], cpu_seconds: f64, busy_seconds: f64) -> Self {
        if busy_seconds <= 0.0 {
            return Self::default();
        }
        let (taken, threads) =
            (own.min(preempted) / busy_seconds, (cpu_seconds / busy_seconds).max(1.0));
        // Threads that meet at barriers all lose what one has lost. Independent ones share the loss.
        let (most, least) = (taken.min(1.0), taken.min(1.0) / threads);
        Self { share: (most + least) / 2.0, error: (most - least) / 2.0 }
    }
}

#[test]
fn only_cpu_time_that_the_program_has_lost_delays_it() {
    let of = |seconds, cpu_seconds| Intrusion::new(seconds, cpu_seconds, 4.0);
    assert_eq!([of([1.0, 0.0], 4.0), of([0.0, 1.0], 4.0)], [Intrusion::default(); 2]);
    assert_eq!(of([1.0, 2.0], 4.0), Intrusion { share: 0.25, error: 0.0 });
    assert_eq!(of([1.0, 2.0], 8.0), Intrusion { share: 0.1875, error: 0.0625 });
}
