//! Books the execution ports of a core, cycle by cycle.

/// A group of units that some instructions compete for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Port {
    Integer,
    /// The one that multiplies and divides integers.
    IntegerMultiply,
    Branch,
    Load,
    VectorLoad,
    Store,
    /// All units for vectors and floating-point numbers, of which the next five are parts.
    Vector,
    Arithmetic,
    Add,
    Multiply,
    Divide,
    Shuffle,
    /// The buffers of the cache misses in flight.
    Miss,
    PageWalk,
}

const PORTS: usize = Port::PageWalk as usize + 1;
/// Bookings further apart than this many cycles do not see each other.
const HORIZON: usize = 2048;

/// The cycles for which an instruction would keep all units of a port busy.
pub type Demand = (Port, f32);

pub struct Ports {
    /// A ring of cycles, each with its number and the share of each port that is taken.
    calendar: Vec<(usize, [f32; PORTS])>,
    /// For each port, a span of cycles that is known to be full.
    full: [(usize, usize); PORTS],
}

impl Default for Ports {
    fn default() -> Self {
        Self { calendar: vec![(0, [0.0; PORTS]); HORIZON], full: [(0, 0); PORTS] }
    }
}

impl Ports {
    /// Takes the first free time from `ready` on, and returns when that begins.
    pub fn book(&mut self, (port, mut needed): Demand, ready: f64) -> f64 {
        let (first, full) = (ready as usize, &mut self.full[port as usize]);
        let is_in_full = (full.0..=full.1).contains(&first);
        let (mut cycle, mut start) = (if is_in_full { full.1 } else { first }, None);
        loop {
            let (number, shares) = &mut self.calendar[cycle % HORIZON];
            if *number != cycle {
                (*number, *shares) = (cycle, [0.0; PORTS]);
            }
            let taken = &mut shares[port as usize];
            if *taken < 1.0 {
                let begin = *start.get_or_insert(ready.max(cycle as f64));
                (*taken, needed) = (*taken + needed, *taken + needed - 1.0);
                if needed <= 0.0 {
                    if cycle > first {
                        *full = (if is_in_full { full.0 } else { first }, cycle);
                    }
                    return begin;
                }
            }
            cycle += 1;
        }
    }
}

#[test]
fn a_late_instruction_leaves_earlier_cycles_to_younger_ones() {
    let mut ports = Ports::default();
    let starts = [10.0, 0.0, 0.0, 0.0, 10.0, 10.0].map(|ready| ports.book((Port::Add, 0.5), ready));
    assert_eq!(starts, [10.0, 0.0, 0.0, 1.0, 10.0, 11.0]);
    assert_eq!([0.0; 3].map(|ready| ports.book((Port::Divide, 4.5), ready)), [0.0, 4.0, 9.0]);
}
