//! Moves the marks of a plot apart, so that none hides another.

/// The search for a free place tries this many directions on each of this many rings.
const DIRECTIONS: u32 = 12;
const RINGS: u32 = 30;
/// The distance between two rings, in pixels.
const RING_STEP: f64 = 6.0;

#[derive(Clone, Copy)]
pub struct Mark {
    pub x: f64,
    pub y: f64,
    pub radius: f64,
}

/// How far a mark has moved, in pixels.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Shift {
    pub across: f64,
    pub down: f64,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

/// The marks that have been placed so far.
pub struct MarkLayout {
    bounds: Bounds,
    placed: Vec<Mark>,
}

impl MarkLayout {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, placed: Vec::new() }
    }

    /// Moves a mark to the nearest free place. If there is none, it stays where it is.
    pub fn place(&mut self, mark: Mark) -> Shift {
        let Bounds { left, top, right, bottom } = self.bounds;
        let is_free = |shift: &Shift| {
            let (x, y) = (mark.x + shift.across, mark.y + shift.down);
            let hides =
                |other: &Mark| (other.x - x).hypot(other.y - y) < other.radius + mark.radius;
            (left..=right).contains(&x)
                && (top..=bottom).contains(&y)
                && !self.placed.iter().any(hides)
        };
        // A mark that moves leaves its true place visible. It tries downwards first, away from the roofs.
        let rings = (0..RINGS).map(|ring| mark.radius + RING_STEP * f64::from(ring + 1));
        let shifts = rings.flat_map(|distance| {
            (0..DIRECTIONS).map(move |turn| {
                let angle = std::f64::consts::TAU * f64::from(turn) / f64::from(DIRECTIONS);
                Shift {
                    across: (distance * angle.sin()).round(),
                    down: (distance * angle.cos()).round(),
                }
            })
        });
        let shift = [Shift::default()].into_iter().chain(shifts).find(is_free).unwrap_or_default();
        self.placed.push(Mark { x: mark.x + shift.across, y: mark.y + shift.down, ..mark });
        shift
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_at_one_place_move_apart() {
        let mut layout =
            MarkLayout::new(Bounds { left: 0.0, top: 0.0, right: 400.0, bottom: 400.0 });
        let mark = Mark { x: 395.0, y: 200.0, radius: 10.0 };
        let shifts: Vec<_> = (0..20).map(|_| layout.place(mark)).collect();
        assert_eq!(shifts[0], Shift::default());
        for (index, a) in shifts.iter().enumerate() {
            let is_apart = |b: &Shift| (a.across - b.across).hypot(a.down - b.down) >= 20.0;
            assert!(a.across <= 5.0 && shifts[..index].iter().all(is_apart));
        }
    }
}
